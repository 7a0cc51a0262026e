import enum
import json
import re
from pathlib import Path
from typing import Literal

import ipywidgets as w
import pydantic
import pytest
from driving import Screen
from helpers import assert_sendable, client_for, every_api, play
from showing import answers, asks, says, trimmed_log, view, words

from toolkit import Inspector, Model, Registry, ToolkitError, Transcript, check, run, sim
from toolkit.guards import keys
from toolkit.inspector.still import VIEWS, steppable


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


def test_stepping_stops_at_both_ends(tools):
    screen = Screen(play("anthropic", tools, BOLTS_AND_NUTS, "Done."), turn=1)
    seen = []
    for label in ["Next ›"] * 3 + ["‹ Back"]:
        screen.press(label)
        seen.append((screen.inspector.turn, "Next ›" not in screen.buttons()))
    assert seen == [(2, False), (3, False), (4, True), (3, False)]
    screen.send("go", "2")
    assert "Next: your code, step 3." in screen.text()


def test_a_broken_message_list_opens_at_its_fault():
    orphan = {"role": "tool", "tool_call_id": "x", "content": "4"}
    hello = {"role": "user", "content": "Hello"}
    screen = Screen([hello, orphan, hello, orphan | {"tool_call_id": "y"}, hello])
    assert (screen.inspector.turn, "orphan-result" in screen.text()) == (2, True)
    screen.press("Next problem")
    assert screen.inspector.turn == 4
    screen.press("Next problem")
    assert screen.inspector.turn == 2


@every_api
def test_driving_takes_one_step_for_each_press(api, tools, ran):
    screen = Screen(model=echoing(api), tools=tools, system="Be brief.")
    screen.fill("Question", "How many?")
    states = []
    for label in ("Ask", "Send request 1", "Run 2 calls", "Send request 2"):
        screen.press(label)
        states.append((len(screen.chat.exchanges), len(ran)))
    assert states == [(0, 0), (1, 0), (1, 2), (2, 2)]
    assert (screen.chat.answer, screen.chat.system) == ("Saw 4 bolts", "Be brief.")
    assert_sendable(screen.chat)
    screen.fill("Question", "And now?")
    screen.press("Ask in a new run")
    assert [
        len(chat.turns) - (api == "openai-chat") for chat in screen.inspector.branches.values()
    ] == [
        4,
        1,
    ]


@every_api
def test_each_call_is_approved_or_denied_and_nothing_runs_until_then(api, tools, ran):
    script = [[sim.call("order", item=item) for item in ("bolts", "nuts")], "Done."]
    screen = Screen("Order.", Model(api, script=script), tools)
    screen.press("Run to the end")
    screen.fill("Reason", "Too dear.")
    screen.press("Deny A", "Approve B")
    assert ran == []
    screen.press("Run to the end")
    assert (ran, screen.chat.answer) == (["nuts"], "Done.")
    assert "Too dear." in screen.chat.results[0].content


def test_the_calls_to_approve_are_shown_whole(tools):
    orders = [sim.call("order", item="bolts " * 999 + end) for end in ("in brass", "in gold")]
    screen = Screen(play("anthropic", tools, orders), tools=tools)
    assert re.findall(r"in brass|in gold|Approve [AB]", screen.text(".tcl-decisions")) == [
        "in brass",
        "Approve A",
        "in gold",
        "Approve B",
    ]


def test_a_double_click_is_one_click(tools, ran):
    screen = Screen("Go.", echoing("anthropic"), tools)
    screen.is_frozen = True
    for label, expected in [("Send", (1, 0)), ("Run 2", (1, 2)), ("Send", (2, 2))]:
        screen.press(label, label)
        screen.look()
        assert (len(screen.chat.exchanges), len(ran)) == expected
        assert screen.text(".tcl-notice") == ""


@every_api
def test_an_error_is_shown_and_the_run_goes_on_without_repeating_a_tool(api, tools, ran):
    model = Model(api, script=[BOLTS_AND_NUTS, sim.http_error(400), "Done."])
    screen = Screen("Go.", model, tools)
    screen.press("Run to the end")
    assert "BadRequestError." in screen.text(".tcl-notice")
    screen.press("Send request 3")
    assert screen.text(".tcl-notice") == ""
    assert (screen.chat.answer, len(ran)) == ("Done.", 2)


def test_a_key_in_an_error_stays_out_of_the_widget(tools, monkeypatch):
    model = echoing("anthropic")
    keys.remember(monkeypatch, ["FAKE-CANARY-0001"])
    monkeypatch.setattr(model, "reply", lambda *_: {}["<b>FAKE-CANARY-0001"])
    screen = Screen("Go.", model, tools)
    screen.press("Send request")
    assert "<b>[key removed]" in screen.text()
    assert "CANARY" not in str(screen.inspector._screen.get_state())


@every_api
def test_what_if_keeps_the_original_and_compares_the_branches(api, tools, ran):
    screen = Screen("Go.", echoing(api), tools, view="whatif")
    screen.press("Run to the end")
    first = screen.chat
    screen.fill("to", "none left")
    screen.press("Branch", "Run to the end")
    assert re.findall("<bdi>(.*?)</bdi>", screen.html) == ["Saw 4 bolts", "Saw none left"]
    screen.press("Branch as an error", "Run to the end")
    assert screen.chat.answer == "Saw Error: stock failed."
    screen.choose("Change", "arguments of A")
    assert json.loads(screen.value("to")) == {"item": "bolts"}
    screen.fill("to", '{"item": "pins"}')
    screen.press("Branch", "Run to the end")
    assert (sorted(ran), len(screen.inspector.branches)) == (["bolts", "nuts", "pins"], 4)
    assert_sendable(screen.chat)
    screen.choose("Branch", "Original")
    assert screen.chat is first


def test_an_approval_does_not_carry_over_to_edited_arguments(tools, ran):
    approved = play("anthropic", tools, sim.call("order", item="bolts")).approve()
    screen = Screen(approved, tools=tools, view="whatif")
    screen.choose("Change", "arguments of A")
    screen.fill("to", '{"item": "gold"}')
    screen.press("Branch")
    assert (screen.chat.status, ran) == ("needs_approval", [])


def test_what_if_edits_the_call_on_screen_when_a_later_one_reuses_its_id():
    call = {"id": "x", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
    one_round = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "x", "content": "4"},
    ]
    screen = Screen([{"role": "user", "content": "Go"}, *one_round * 2], view="whatif", turn=3)
    screen.fill("to", "5")
    screen.press("Branch")
    assert [result.content for result in screen.chat.results] == ["5"]
    assert len(screen.inspector.original.results) == 2


@every_api
def test_playing_the_model(api, tools, ran):
    screen = Screen(Transcript(api).say("How many?"), tools=tools)
    screen.press("Play the model")
    assert "Count an item." in screen.text()
    screen.fill("item", "bolts")
    screen.press("Add a parallel call", "Make 2 calls")
    assert (ran, [result.is_error for result in screen.chat.results]) == (
        ["bolts"],
        [False, True],
    )
    screen.press("Answer")
    assert "Type your answer first." in screen.text()
    screen.fill("Or answer", "Four.")
    screen.press("Answer")
    assert screen.chat.answer == "Four."
    assert "in the model's place" in repr(screen.chat)
    assert_sendable(screen.chat)


@every_api
def test_playing_an_earlier_turn_hides_what_followed_and_makes_a_branch(api, tools):
    chat = play(api, tools, BOLTS_AND_NUTS, "The real answer.")
    screen = Screen(chat, tools=tools, view="play", turn=2)
    assert "go to a question or a result" in screen.text()
    screen.press("Next ›")
    assert "4 nuts" in screen.text()
    assert "The real answer." not in screen.text()
    screen.fill("Or answer", "Mine.")
    screen.press("Answer")
    assert [branch.answer for branch in screen.inspector.branches.values()] == [
        chat.answer,
        "Mine.",
    ]
    assert screen.chat.results == chat.results
    assert_sendable(screen.chat)


def test_the_player_sees_no_traceback(tools):
    tools.add(lambda: 1 / 0, name="fail", description="Fail.")
    screen = Screen(play("anthropic", tools, sim.call("fail"), "Sorry."), tools=tools, view="turns")
    assert "Traceback" in screen.text()
    screen.press("Play the model")
    assert "traceback" not in screen.text().lower()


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

    screen = Screen("Go.", tools=Registry([ship], strict=strict), view="play")
    for label, text in {"code": "007", "n": "2", "to": '{"town": "Hay"}'}.items():
        screen.fill(label, text)
    for label, choice in {"size": "L", "rush": "false", "floor": "0"}.items():
        screen.choose(label, choice)
    screen.press("Make 1 call")
    assert json.loads(screen.chat.results[0].content) == ["007", 2, "LARGE", "Hay", False, 0]


def test_three_widgets_whatever_the_history_or_the_schema():
    wide = {"type": "object", "properties": {f"p{n}": {"type": "integer"} for n in range(90)}}
    tools = Registry()
    tools.add_schema(
        {"name": "wide", "description": "Wide.", "parameters": wide}, lambda **given: given
    )
    history = [{"role": ("user", "assistant")[n % 2], "content": "Hi"} for n in range(2_001)]
    alive = w.widgets.widget._instances
    before = set(alive)
    screen = Screen(history, Model("openai-chat"), tools, view="play")
    screen.fill("p89", "1")
    screen.press("Make 1 call")
    assert json.loads(screen.chat.results[0].content) == {"p89": 1}
    assert len(set(alive) - before) == 3
    screen.inspector.close()
    assert set(alive) <= before


@pytest.mark.parametrize("view", VIEWS)
def test_a_saved_notebook_keeps_the_view_that_was_asked_for(view, tools):
    chat = play("anthropic", tools, BOLTS_AND_NUTS, "Done.")
    bundle, _ = Inspector(chat, tools=tools, view=view)._repr_mimebundle_()
    assert f"<b>{VIEWS[view]}</b>" in bundle["text/html"]
    assert "simulated" in bundle["text/html"]
    assert bundle["text/plain"] == repr(chat)
    assert "application/vnd.jupyter.widget-view+json" in bundle


def test_saving_a_page_overwrites_nothing(tools):
    Path("transcript-1.html").write_text("mine", encoding="utf-8")
    Screen(play("anthropic", tools, "Hello there.")).press("Save page")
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


ORDERS = [sim.call("order", item=item) for item in ("bolts", "nuts")]


def test_each_button_says_what_it_will_do_and_a_decision_can_be_changed(tools, ran):
    screen = Screen(play("anthropic", tools, ORDERS), tools=tools)
    screen.fill("Reason", "Too dear.")
    for label, button in [
        ("Deny all 2", "Answer 2 calls as denied"),
        ("Approve B", "Run 1 call and deny 1"),
        ("Approve A", "Run 2 calls"),
        ("Deny B", "Run 1 call and deny 1"),
    ]:
        screen.press(label)
        assert button in screen.buttons()
    screen.press("Run 1 call")
    assert ran == ["bolts"]
    assert "denied" in screen.chat.results[1].content
    assert "Too dear." not in screen.chat.results[1].content


def test_a_reason_does_not_stay_for_the_next_call(tools):
    screen = Screen("Go.", Model("anthropic", script=ORDERS), tools)
    screen.press("Run to the end")
    screen.fill("Reason", "Too dear.")
    screen.press("Deny A", "Run to the end")
    assert ("Approve B" in screen.buttons(), screen.value("Reason")) == (True, "")


def test_decisions_pressed_on_a_stale_screen_count_but_a_stale_run_does_not(tools, ran):
    screen = Screen(play("anthropic", tools, ORDERS), tools=tools)
    screen.is_frozen = True
    screen.press("Deny A", "Deny B")
    screen.look()
    screen.press("Approve A", "Answer 2 calls as denied")
    screen.look()
    assert (ran, "The run changed" in screen.text(".tcl-notice")) == ([], True)
    assert "Run 1 call and deny 1" in screen.buttons()


def test_a_stale_approval_never_reaches_another_branchs_call(tools):
    screen = Screen(play("anthropic", tools, ORDERS[0]), tools=tools, view="whatif")
    screen.choose("Change", "arguments of A")
    screen.fill("to", '{"item": "gold"}')
    screen.is_frozen = True
    screen.press("Branch", "Approve A")
    assert [chat.status for chat in screen.inspector.branches.values()] == ["needs_approval"] * 2


def test_one_editors_text_is_never_put_into_another(tools):
    screen = Screen(play("anthropic", tools, BOLTS_AND_NUTS, "Done."), view="whatif")
    screen.is_frozen = True
    screen.choose("Change", "result of B")
    screen.press("Branch")
    assert list(screen.inspector.branches) == ["Original"]


TOOL_USE = {"type": "tool_use", "id": "t", "name": "stock", "input": {}}
BROKEN = {"id": "a", "type": "function", "function": {"name": "stock", "arguments": '{"it'}}


@pytest.mark.parametrize(
    ("messages", "api", "turn"),
    [
        ([says("Go"), asks("a", "b"), answers("a")], "openai-chat", 2),
        ([says("Go"), says([TOOL_USE], "assistant"), answers("t")], "anthropic", 3),
        ([says("Go"), asks() | {"tool_calls": [BROKEN]}, answers("a")], "openai-chat", 2),
    ],
    ids=["one of two answered", "wrong result role", "broken arguments"],
)
def test_an_imported_log_shows_what_check_finds_at_the_turn_to_blame(messages, api, turn):
    screen = Screen(messages, view="turns")
    (problem,) = check(messages)
    assert screen.chat.api == api
    if problem.severity == "warning":
        screen.press("Next problem")
    assert screen.inspector.turn == turn
    assert problem.rule in screen.text(f".tcl-now .tcl-{problem.severity}")


def test_either_fix_for_a_call_without_a_result_works():
    history = [says("Go"), asks("a", "b"), answers("a"), says("Well?")]
    assert "with the results that it has" in Screen(history).text(".tcl-error")
    for fixed in ([*history[:3], answers("b"), history[3]], [history[0], history[3]]):
        assert Screen(fixed).text(".tcl-error") == ""


@pytest.mark.parametrize("changed", [[37], [0], [2, 700, 1_490]])
def test_a_comparison_marks_the_difference_wherever_it_lies(changed):
    items = [{"item": f"part{n}", "left": n} for n in range(max(40, changed[-1] + 10))]
    screen = Screen([says("Go"), asks("a"), answers("a", json.dumps(items))], view="whatif")
    assert screen.field("to")["rows"] == "6"
    for place in changed:
        items[place]["item"] = "gone"
    screen.fill("to", json.dumps(items))
    screen.press("Branch")
    marked = screen.text("mark")
    assert all(f"part{place}" in marked for place in changed)
    assert marked.count("gone") == len(changed)
    assert "part20" not in screen.text(".tcl-pane")


@every_api
def test_all_views_agree_about_an_edit_and_the_order_is_kept(api, tools):
    chat = play(api, tools, BOLTS_AND_NUTS, "Done.")
    screen = Screen(chat, echoing(api), tools, view="whatif")
    screen.fill("to", "none")
    screen.press("Branch")
    assert re.search("runs B .*A edited none", view("overview", screen.chat))
    assert view("timeline", screen.chat).count("edited, so it did not run") == 1
    screen.choose("Change", "arguments of A")
    screen.fill("to", '{"item": "pins"}')
    screen.press("Branch", "Run to the end")
    assert "bolts" not in view("json", screen.chat, 2)
    assert [result.content for result in screen.chat.results] == ["4 pins", "4 nuts"]
    assert len(screen.chat.messages) == len(chat.messages)
    assert screen.chat.exchanges[0].reply == chat.exchanges[0].reply
    assert_sendable(screen.chat)


@every_api
@pytest.mark.parametrize("target", ["system prompt", "question", "description of stock"])
def test_what_if_changes_what_the_model_is_given(api, target, tools):
    chat = run(echoing(api), tools, "Go.", system="Be brief.")
    screen = Screen(chat, echoing(api), tools, view="whatif")
    screen.choose("Change", target)
    screen.fill("to", "Quite different")
    screen.press("Branch", "Run to the end")
    assert screen.chat.answer == chat.answer
    assert all("Quite different" in str(e.request) for e in screen.chat.exchanges)
    assert len(screen.chat.exchanges) == 2
    assert "Quite" in screen.text("mark")
    assert "Quite different" not in str(tools.schemas(api))
    assert_sendable(screen.chat)


def test_a_wrong_argument_keeps_the_form_and_shows_the_error():
    def book(name: str, nights: int) -> str:
        """Book a room."""
        return "Booked."

    screen = Screen("Go.", tools=Registry([book]), view="play")
    screen.fill("name", "Lee")
    screen.fill("nights", "two")
    screen.press("Make 1 call")
    assert (screen.value("name"), screen.value("nights")) == ("Lee", "two")
    assert "Invalid arguments" in screen.text(".tcl-notice")
    screen.fill("nights", "2")
    screen.press("Make 1 call")
    assert (screen.value("name"), screen.chat.results[1].content) == ("", "Booked.")


def test_held_calls_can_be_sent_alone_or_removed(tools, ran):
    screen = Screen("Go.", tools=tools, view="play")
    for item in ("bolts", "pins", "nuts"):
        screen.fill("item", item)
        screen.press("Add a parallel call")
    screen.press("Remove call 2", "Make only the 2 held calls")
    assert (ran, len(screen.chat.calls), screen.text(".tcl-held")) == (["bolts", "nuts"], 2, "")


def test_what_a_tool_prints_is_shown_without_keys(monkeypatch):
    keys.remember(monkeypatch, ["FAKE-CANARY-0001"])
    tools = Registry()
    tools.add(lambda: print("<i>using FAKE-CANARY-0001"), name="noisy", description="Print.")
    screen = Screen("Go.", Model("anthropic", script=[sim.call("noisy"), "Done."]), tools)
    screen.press("Run to the end")
    assert "<i>using [key removed]" in screen.text(".tcl-notice")


def test_an_interrupted_request_is_not_said_to_be_unsent(tools):
    def interrupted(request):
        raise KeyboardInterrupt

    screen = Screen("Go.", Model("anthropic", client=client_for("anthropic", interrupted)), tools)
    screen.press("Send request 1 (live)")
    assert "Interrupted" in screen.text(".tcl-notice")
    assert "Request 1 failed" in screen.text(".tcl-pane")
    assert not re.search("not sent yet|To send", screen.text())


def test_a_list_of_conversations_has_a_chooser_and_opens_on_the_400(tools, tmp_path):
    chats = [play("anthropic", tools, "Hello."), trimmed_log(tmp_path)]
    screen = Screen(chats, Model("anthropic"), tools)
    assert list(screen.inspector.branches) == ["1. Go.", "2. First"]
    assert "failed with status 400" in screen.text(".tcl-now")
    assert 'pass Model("openai-chat")' in screen.text(".tcl-drive")
    screen.choose("Conversation", "1.")
    assert screen.chat is screen.inspector.original is chats[0]


def test_going_on_from_a_log_keeps_its_model_and_settings_or_says_what_differs(tools, tmp_path):
    log = trimmed_log(tmp_path)

    def sent(*labels, name=None, **options):
        screen = Screen(log, Model("openai-chat", name, script=["Fine."], **options), tools)
        screen.press(*labels)
        said = screen.text(".tcl-settings")
        screen.press("Send request")
        request = screen.chat.exchanges[-1].request
        return request["model"], request.get("temperature"), said

    model, temperature, said = sent()
    assert (model, temperature) == ("small-model", 0.5)
    assert "gone: stock, order; the whole history will be sent" in said
    model, temperature, said = sent(name="large-model", temperature=1)
    assert (model, temperature) == ("large-model", 1)
    assert "model was small-model and will be large-model; temperature was 0.5 and" in said
    model, temperature, said = sent("Use my Model's settings")
    assert (model, temperature) == (Model("openai-chat").name, None)
    assert "temperature was 0.5 and will be unset" in said


def test_without_tools_a_request_offers_those_of_the_log_and_none_runs(tools):
    chat = play("anthropic", tools, "Hello.").say("How many?")
    screen = Screen(chat, Model("anthropic", script=[sim.forever(BOLTS_AND_NUTS)]))
    screen.press("Run to the end")
    assert screen.chat.settings["tools"] == chat.settings["tools"]
    assert (screen.chat.results, "pass tools=" in screen.text(".tcl-drive")) == ([], True)


def test_the_still_follows_the_run_and_an_export_can_step_through_it(tools):
    tools.add(lambda: 1 / 0, name="fail", description="Fail.")
    screen = Screen(
        "Go.", Model("anthropic", script=[sim.call("fail"), ORDERS]), tools, view="sent"
    )
    screen.press("Run to the end")
    still = screen.inspector._screen.still
    assert "ZeroDivisionError" in words(still["html"])
    assert "Run the cell to bring the controls back" in words(still["html"])
    assert screen.chat.pause.token not in str(still)
    assert "test_inspector.py" not in str(still)
    assert re.search("Turn 4 of 4.*Back.*Next.*Timeline.*needs approval", words(steppable(still)))
    assert steppable({"metadata": {}}) is None


def test_the_playground_runs_none_of_your_tools_until_asked(monkeypatch):
    path = Path(__file__).parents[2] / "notebooks" / "playground.ipynb"
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    monkeypatch.setattr("toolkit.course.begin", lambda: None)
    monkeypatch.setattr("toolkit.settings.simulate_without_key", True)
    names, called = {}, []
    for cell in cells:
        exec("".join(cell["source"]), names)
        if "SHELF = " in "".join(cell["source"]):
            names["SHELF"] = WatchedShelf(names["SHELF"], called)
    assert (called, [len(chat.calls) for chat in names["runs"]]) == ([], [1, 1])
    screen = Screen(names["QUESTION"], names["model"], names["tools"])
    screen.press("Send request 1", "Run 2 calls")
    assert called == ["Emma", "Dracula"]


class WatchedShelf(dict):
    def __init__(self, books, called):
        super().__init__(books)
        self.called = called

    def __contains__(self, title):
        self.called.append(title)
        return super().__contains__(title)
