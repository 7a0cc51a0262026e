import enum
import json
import re
from pathlib import Path
from typing import Literal

import ipywidgets as w
import pydantic
import pytest
from helpers import assert_sendable, every_api, play

from toolkit import Inspector, Model, Registry, ToolkitError, Transcript, sim
from toolkit.guards import keys
from toolkit.inspector import inspector as module


@pytest.fixture(autouse=True)
def _no_waiting_between_clicks(monkeypatch):
    monkeypatch.setattr(module, "DOUBLE_CLICK_SECONDS", 0)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    def stock(item: str) -> str:
        """Count an item."""
        ran.append(item)
        return f"4 {item}"

    tools = Registry([stock])
    tools.add(stock, name="order", approval=True)
    return tools


BOLTS_AND_NUTS = [sim.call("stock", item="bolts"), sim.call("stock", item="nuts")]


def echoing(api):
    return Model(api, script=[BOLTS_AND_NUTS, lambda results: f"Saw {results[0].content}"])


def visible(widget):
    if "tcl-hidden" not in widget._dom_classes:
        yield widget
        for child in getattr(widget, "children", ()):
            yield from visible(child)


def control(inspector, label):
    (found,) = [c for c in visible(inspector) if getattr(c, "description", "").startswith(label)][
        :1
    ]
    assert not found.disabled
    return found


def press(inspector, *labels):
    for label in labels:
        buttons = [c for c in visible(inspector) if isinstance(c, w.Button) and not c.disabled]
        next(button for button in buttons if button.description.startswith(label)).click()


def screen(inspector):
    return "".join(c.value for c in visible(inspector) if isinstance(c, w.HTML))


def test_stepping_stops_at_both_ends(tools):
    inspector = Inspector(play("anthropic", tools, BOLTS_AND_NUTS, "Done."), turn=1)
    seen = []
    for label in ["Next ›"] * 3 + ["‹ Back"]:
        press(inspector, label)
        seen.append((inspector.turn, inspector._next.disabled))
    assert seen == [(2, False), (3, False), (4, True), (3, False)]
    control(inspector, "Turn 3 of 4").value = 2
    assert "Next: your code, step 3." in screen(inspector)


def test_a_broken_message_list_opens_at_its_fault():
    orphan = {"role": "tool", "tool_call_id": "x", "content": "4"}
    hello = {"role": "user", "content": "Hello"}
    inspector = Inspector([hello, orphan, hello, orphan | {"tool_call_id": "y"}, hello])
    assert (inspector.turn, "orphan-result" in screen(inspector)) == (2, True)
    press(inspector, "Next problem")
    assert inspector.turn == 4
    press(inspector, "Next problem")
    assert inspector.turn == 2


@every_api
def test_driving_takes_one_step_for_each_press(api, tools, ran):
    inspector = Inspector(model=echoing(api), tools=tools, system="Be brief.")
    control(inspector, "Question").value = "How many?"
    states = []
    for label in ("Ask", "Send request 1", "Run 2 calls", "Send request 2"):
        press(inspector, label)
        states.append((len(inspector.chat.exchanges), len(ran)))
    assert states == [(0, 0), (1, 0), (1, 2), (2, 2)]
    assert (inspector.chat.answer, inspector.chat.system) == ("Saw 4 bolts", "Be brief.")
    assert_sendable(inspector.chat)
    control(inspector, "Question").value = "And now?"
    press(inspector, "Ask in a new run")
    assert [len(chat.turns) - (api == "openai-chat") for chat in inspector.branches.values()] == [
        4,
        1,
    ]


@every_api
def test_each_call_is_approved_or_denied_and_nothing_runs_until_then(api, tools, ran):
    script = [[sim.call("order", item=item) for item in ("bolts", "nuts")], "Done."]
    inspector = Inspector("Order.", Model(api, script=script), tools)
    press(inspector, "Run to the end")
    control(inspector, "Reason").value = "Too dear."
    press(inspector, "Deny", "Approve")
    assert ran == []
    press(inspector, "Run to the end")
    assert (ran, inspector.chat.answer) == (["nuts"], "Done.")
    assert "Too dear." in inspector.chat.results[0].content


def test_the_call_to_approve_is_shown_whole(tools):
    orders = [sim.call("order", item="bolts " * 999 + end) for end in ("in brass", "in gold")]
    inspector = Inspector(play("anthropic", tools, orders), tools=tools)
    for index, expected in enumerate([(True, False), (False, True), (True, True)]):
        control(inspector, "Call").index = index
        assert ("in brass" in screen(inspector), "in gold" in screen(inspector)) == expected


def test_a_double_click_is_one_click(tools, ran, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(module, "DOUBLE_CLICK_SECONDS", 0.5)
    monkeypatch.setattr(module, "monotonic", lambda: now[0])

    def slow_reply(results):
        now[0] += 30  # the second click has waited in the kernel's queue all this time
        return BOLTS_AND_NUTS

    inspector = Inspector("Go.", Model("anthropic", script=[slow_reply, "Done."]), tools)
    button = control(inspector, "Send request")
    for expected in [(1, 0), (1, 2), (2, 2)]:
        button.click()
        button.click()
        assert (len(inspector.chat.exchanges), len(ran)) == expected
        now[0] += 1


@every_api
def test_an_error_is_shown_and_the_run_goes_on_without_repeating_a_tool(api, tools, ran):
    model = Model(api, script=[BOLTS_AND_NUTS, sim.http_error(400), "Done."])
    inspector = Inspector("Go.", model, tools)
    press(inspector, "Run to the end")
    assert "<b>BadRequestError.</b>" in screen(inspector)
    press(inspector, "Send request 3")
    assert "<b>BadRequestError.</b>" not in screen(inspector)
    assert (inspector.chat.answer, len(ran)) == ("Done.", 2)


def test_a_key_in_an_error_stays_out_of_the_widget(tools, monkeypatch):
    model = echoing("anthropic")
    keys.remember(monkeypatch, ["FAKE-CANARY-0001"])
    monkeypatch.setattr(model, "reply", lambda *_: {}["<b>FAKE-CANARY-0001"])
    inspector = Inspector("Go.", model, tools)
    press(inspector, "Send request")
    assert "&lt;b&gt;[key removed]" in screen(inspector)


@every_api
def test_what_if_keeps_the_original_and_compares_the_branches(api, tools, ran):
    inspector = Inspector("Go.", echoing(api), tools, view="whatif")
    press(inspector, "Run to the end")
    first = inspector.chat
    control(inspector, "to").value = "none left"
    press(inspector, "Branch", "Run to the end")
    assert re.findall("<bdi>(.*?)</bdi>", screen(inspector)) == ["Saw 4 bolts", "Saw none left"]
    press(inspector, "Branch as an error", "Run to the end")
    assert inspector.chat.answer == "Saw Error: stock failed."
    control(inspector, "Change").index = 1
    assert json.loads(control(inspector, "to").value) == {"item": "bolts"}
    control(inspector, "to").value = '{"item": "pins"}'
    press(inspector, "Branch", "Run to the end")
    assert (sorted(ran), len(inspector.branches)) == (["bolts", "nuts", "pins"], 4)
    assert_sendable(inspector.chat)
    inspector._branch.index = 0
    assert inspector.chat is first


def test_an_approval_does_not_carry_over_to_edited_arguments(tools, ran):
    approved = play("anthropic", tools, sim.call("order", item="bolts")).approve()
    inspector = Inspector(approved, tools=tools, view="whatif")
    control(inspector, "Change").index = 1
    control(inspector, "to").value = '{"item": "gold"}'
    press(inspector, "Branch", "Run 1 call")
    assert (inspector.chat.status, ran) == ("needs_approval", [])


def test_what_if_edits_the_call_on_screen_when_a_later_one_reuses_its_id():
    call = {"id": "x", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
    one_round = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "x", "content": "4"},
    ]
    inspector = Inspector(
        [{"role": "user", "content": "Go"}, *one_round * 2], view="whatif", turn=3
    )
    control(inspector, "to").value = "5"
    press(inspector, "Branch")
    assert [result.content for result in inspector.chat.results] == ["5"]
    assert len(inspector.original.results) == 2


@every_api
def test_playing_the_model(api, tools, ran):
    inspector = Inspector(Transcript(api).say("How many?"), tools=tools)
    press(inspector, "Play the model")
    assert "Count an item." in screen(inspector)
    control(inspector, "item").value = "bolts"
    press(inspector, "Add a parallel call", "Make 2 calls")
    assert (ran, [result.is_error for result in inspector.chat.results]) == (
        ["bolts"],
        [False, True],
    )
    press(inspector, "Answer")
    assert "Type your answer first." in screen(inspector)
    control(inspector, "Or answer").value = "Four."
    press(inspector, "Answer")
    assert inspector.chat.answer == "Four."
    assert "in the model's place" in repr(inspector.chat)
    assert_sendable(inspector.chat)


@every_api
def test_playing_an_earlier_turn_hides_what_followed_and_makes_a_branch(api, tools):
    chat = play(api, tools, BOLTS_AND_NUTS, "The real answer.")
    inspector = Inspector(chat, tools=tools, view="play", turn=2)
    assert "go to a question or a result" in screen(inspector)
    press(inspector, "Next ›")
    assert "4 nuts" in screen(inspector)
    assert "The real answer." not in screen(inspector)
    control(inspector, "Or answer").value = "Mine."
    press(inspector, "Answer")
    assert [branch.answer for branch in inspector.branches.values()] == [chat.answer, "Mine."]
    assert inspector.chat.results == chat.results
    assert_sendable(inspector.chat)


def test_the_player_sees_no_traceback(tools):
    tools.add(lambda: 1 / 0, name="fail", description="Fail.")
    inspector = Inspector(
        play("anthropic", tools, sim.call("fail"), "Sorry."), tools=tools, view="turns"
    )
    assert "Traceback" in screen(inspector)
    inspector.view = "play"
    assert "traceback" not in screen(inspector).lower()


class Size(enum.Enum):
    SMALL = "S"
    LARGE = "L"


class Address(pydantic.BaseModel):
    town: str


@pytest.mark.parametrize("strict", [False, True])
def test_the_form_follows_the_schema(strict):
    def ship(
        code: str,
        n: int,
        size: Size,
        to: Address,
        rush: bool | None = None,
        floor: Literal[0, 1] = 1,
    ):
        """Ship it."""
        return [code, n, size.name, to.town, rush, floor]

    inspector = Inspector("Go.", tools=Registry([ship], strict=strict), view="play")
    for label, text in {"code": "007", "n": "2", "to": '{"town": "Hay"}'}.items():
        control(inspector, label).value = text
    for label, choice in {"size": "L", "rush": "false", "floor": "0"}.items():
        control(inspector, label).label = choice
    press(inspector, "Make 1 call")
    assert json.loads(inspector.chat.results[0].content) == ["007", 2, "LARGE", "Hay", False, 0]


def test_at_most_sixty_widgets_whatever_the_history_or_the_schema():
    wide = {"type": "object", "properties": {f"p{n}": {"type": "integer"} for n in range(90)}}
    tools = Registry()
    tools.add_schema(
        {"name": "wide", "description": "Wide.", "parameters": wide}, lambda **given: given
    )
    history = [{"role": ("user", "assistant")[n % 2], "content": "Hi"} for n in range(2_001)]
    alive = w.widgets.widget._instances
    before = set(alive)
    inspector = Inspector(history, Model("openai-chat"), tools, view="play")
    control(inspector, "others").value = '{"p89": 1}'
    press(inspector, "Make 1 call")
    assert json.loads(inspector.chat.results[0].content) == {"p89": 1}
    assert len(set(alive) - before) <= 60
    inspector.close()
    assert set(alive) <= before


@pytest.mark.parametrize("view", module.VIEWS)
def test_a_saved_notebook_keeps_the_view_that_was_asked_for(view, tools):
    chat = play("anthropic", tools, BOLTS_AND_NUTS, "Done.")
    bundle = Inspector(chat, tools=tools, view=view)._repr_mimebundle_()
    assert f"<b>{module.VIEWS[view]}</b>" in bundle["text/html"]
    assert "simulated" in bundle["text/html"]
    assert bundle["text/plain"] == repr(chat)
    assert "application/vnd.jupyter.widget-view+json" in bundle


def test_saving_a_page_overwrites_nothing(tools):
    Path("transcript-1.html").write_text("mine", encoding="utf-8")
    press(Inspector(play("anthropic", tools, "Hello there.")), "Save page")
    assert Path("transcript-1.html").read_text(encoding="utf-8") == "mine"
    assert "Hello there." in Path("transcript-2.html").read_text(encoding="utf-8")


CHAT = Transcript("anthropic").say("Hi")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({}, "nothing to inspect"),
        ({"chat": "run.json"}, "Transcript.load"),
        ({"chat": CHAT, "view": "graph"}, "overview, turns"),
        ({"chat": CHAT, "view": "play"}, "tools=tools"),
        ({"chat": CHAT, "turn": 2}, "no turn 2"),
        ({"chat": CHAT, "tools": [print]}, "Registry"),
    ],
)
def test_bad_arguments_say_what_to_do(arguments, advice):
    with pytest.raises(ToolkitError, match=advice):
        Inspector(**arguments)


def test_a_model_of_another_format_is_refused_at_once():
    with pytest.raises(ToolkitError, match=r"\.to\('openai-chat'\)"):
        Inspector(CHAT, Model("openai-chat"))
