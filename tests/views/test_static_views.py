import random
import threading

import pandas
import pytest
import traffic
from helpers import APIS, client_for, completion, every_api, play, serving
from showing import (
    TOOLS,
    Reading,
    all_html,
    answers,
    asks,
    long_history,
    says,
    static,
    stock,
    words,
)

from toolkit import Model, Registry, ToolkitError, Transcript, run, sim, steps
from toolkit.guards import keys
from toolkit.views import as_html, as_page, as_text
from toolkit.views.outline import Outline, number_turns

TWO_CALLS = [sim.call("stock", '{"item":"bolts"}'), sim.call("divide", '{"by":0}')]


def assert_shown(chat, *phrases):
    for shown in static(chat):
        assert [phrase for phrase in phrases if phrase not in shown] == []


def marks(chat):
    return [
        (s.number, mark.level, mark.title) for s in Outline(chat).turns for mark in s.annotations
    ]


@every_api
def test_every_turn_has_its_speaker_step_and_source(api):
    chat = play(api, TOOLS, TWO_CALLS, "Done.")
    assert [(s.number, s.speaker, s.step) for s in number_turns(chat)] == [
        (1, "User", 1),
        (2, "Model", 2),
        (3, "Your code", 3),
        (4, "Model", 4),
    ]
    assert_shown(chat, "Go.", "4 bolts", "Done.", "simulated", "answered", "step 1", "step 4")
    assert marks(chat) == []


def test_results_are_tied_by_id_and_not_by_position():
    history = [says("Go"), asks("x", "y"), answers("y"), answers("x"), answers("x"), answers("z")]
    results = number_turns(Transcript.from_messages(history))[2].results
    assert [call.label for call in results] == ["B", "A", "A", "?"]
    assert results[3].flags == ["answers no call"]


def test_a_reused_id_is_tied_to_the_latest_call_and_labels_go_past_z():
    history = [says("Go"), *[asks("x"), answers("x")] * 28]
    turns = number_turns(Transcript.from_messages(history))
    assert [turn.results[0].label for turn in turns[-5::2]] == ["Z", "AA", "AB"]


@every_api
def test_a_traceback_is_named_but_not_shown(api):
    chat = play(api, TOOLS, TWO_CALLS, "Done.")
    assert "showing.py" in chat.results[1].trace.traceback
    assert_shown(chat, "error", "ZeroDivisionError")
    assert all("showing.py" not in shown for shown in static(chat))


@every_api
def test_repairs_cuts_and_timeouts_are_marked(api):
    release = threading.Event()
    tools = Registry([stock], max_result_chars=300)
    tools.add(lambda: release.wait(), name="hang", description="Hang.", timeout=0.01)
    calls = [sim.call("stock", item="x" * 998, id="same"), sim.call("hang", id="same")]
    chat = play(api, tools, calls, "Done.")
    release.set()
    assert marks(chat) == [(2, "note", "Repaired")]
    assert [call.flags for call in number_turns(chat)[2].results] == [
        ["cut from 1,000 characters"],
        ["error", "timed out"],
    ]
    assert_shown(chat, "Repaired", "cut from 1,000 characters")


@every_api
@pytest.mark.parametrize(
    ("reply", "phrases"),
    [
        (sim.cut_off(sim.call("stock", '{"item": "bo')), ["Cut off", "chat.say('Try again')"]),
        (sim.refusal(), ["Refused", "chat.say(...)"]),
        (sim.forever(sim.call("stock", item="x")), ["round limit", "run(model, tools, chat)"]),
    ],
)
def test_an_unfinished_run_says_what_to_do_next(api, reply, phrases):
    assert_shown(run(Model(api, script=[reply]), TOOLS, "Go.", max_rounds=2), *phrases)


@every_api
def test_a_dropped_stream_is_not_blamed_on_the_token_limit(api):
    chat = play(api, TOOLS, sim.dropped(sim.call("stock", item="bolts")), stream=True)
    assert_shown(chat, "The stream ended", "chat.say('Try again')")
    assert "token limit" not in as_text(chat)


def test_a_broken_history_is_not_said_to_be_ready_to_send():
    text = as_text(Transcript.from_messages([says("Go."), asks("a"), says("Well?")]))
    assert text.endswith("As it stands, the request is refused.")


@every_api
def test_a_failed_request_is_marked_at_the_turn_it_carried(api):
    with pytest.raises(Exception, match="scripted") as caught:
        play(api, TOOLS, TWO_CALLS, sim.http_error(400))
    assert marks(caught.value.transcript) == [(3, "error", "Request 2 failed with status 400")]


@every_api
def test_approval_shows_its_decisions_and_never_its_token(api):
    tools = Registry()
    tools.add(stock, approval=True)
    chat = play(api, tools, [sim.call("stock", item=item) for item in "abc"])
    chat = chat.approve(chat.calls[0].id).deny(chat.calls[1].id)
    assert [call.state for call in Outline(chat).turn(2).calls] == [
        "approved",
        "denied",
        "needs approval",
    ]
    assert_shown(chat, "chat.approve()")
    assert all(chat.pause.token not in shown for shown in [as_text(chat), *all_html(chat)])


@every_api
def test_open_calls_are_a_fault_except_in_a_run_in_progress(api):
    chat = next(steps(Model(api, script=[TWO_CALLS]), TOOLS, "Go."))
    assert marks(chat) == []
    assert set(Outline(Transcript.from_messages(chat.messages, api)).errors) == {2}
    request = {"model": "any", chat.wire.HISTORY: chat.messages}
    assert set(Outline(Transcript.from_messages(request, api)).errors) == {2}


def test_a_problem_is_shown_at_its_turn_with_the_fix():
    chat = Transcript.from_messages([says("Hi", "system"), says("Go"), asks("x"), says("Well?")])
    ((turn, level, title),) = marks(chat)
    assert (turn, level, "unanswered-call" in title) == (2, "error", True)
    assert_shown(chat, "Fix:", "no result")


def test_what_a_compatible_server_accepted_is_no_error():
    history = Transcript.from_messages([says("Go"), answers("x")])
    assert Outline(history).errors
    client = client_for("openai-chat", serving(completion(content="Done.")))
    chat = run(Model("openai-chat", "local", client=client), TOOLS, history)
    assert {level for _, level, _ in marks(chat)} == {"note"}
    assert_shown(chat, "live", "This server allows it")


@every_api
@pytest.mark.parametrize(
    ("text", "flagged"),
    [
        ('{"name":"stock","parameters":{"sku":"A1"}}', True),
        ('Sure.\n```json\n{"arguments": {}, "name": "stock"}\n```', True),
        ("<tool_call>stock</tool_call>", True),
        ('[stock(item="bolts")]', True),
        ('{"name": "Ada", "age": 36}', False),
        ("print(stock)", False),
    ],
)
def test_a_call_written_as_text_is_pointed_out(api, text, flagged):
    chat = play(api, TOOLS, text)
    assert all(("unparsed call" in shown) == flagged for shown in static(chat))


def test_a_conversion_shows_what_it_left_behind():
    assert_shown(play("anthropic", TOOLS, "Hello.").to("openai-chat"), "Not carried over")


@every_api
def test_markup_stays_text_and_keys_stay_out(api, monkeypatch):
    key = "FAKE-CANARY-0001"
    nasty = f"<script>alert(1)</script><img src=x> $5 and $6 \x1b[31m {key}"
    script = [[nasty, sim.call("stock", item=nasty, id="a"), sim.call("divide", nasty)], nasty]
    tools = Registry()
    tools.add(stock, description=nasty)
    chat = run(Model(api, script=script), tools, nasty, system=nasty)
    keys.remember(monkeypatch, [key])
    for html in all_html(chat):
        assert Reading(html).tags <= {"div", "span", "b", "small", "details", "summary"}
    assert as_page(chat).count("<script") == 1
    assert "mathjax_ignore" in as_html(chat)
    assert_shown(chat, "<script>alert(1)</script><img src=x> $5 and $6", keys.MASK)
    for shown in [as_text(chat), as_page(chat), chat.to_frame().to_csv(), *all_html(chat)]:
        assert "CANARY" not in shown
    assert "\x1b" not in as_text(chat)


def test_a_key_is_removed_before_the_text_is_clipped(monkeypatch):
    chats = [
        Transcript.from_messages([says("x" * n + "FAKE-CANARY-0001" + "y" * 99)])
        for n in (392, 1992)
    ]
    keys.remember(monkeypatch, ["FAKE-CANARY-0001"])
    assert all("FAKE" not in html for chat in chats for html in [as_text(chat), *all_html(chat)])


@every_api
def test_two_runs_look_the_same(api):
    one, other = (play(api, TOOLS, TWO_CALLS, "Done.") for _ in range(2))
    assert one.results[0].trace != other.results[0].trace
    assert (as_text(one), as_html(one)) == (as_text(other), as_html(other))


@pytest.mark.parametrize(
    "chat",
    [
        long_history(1_000),
        long_history(60, "x" * 50_000),
        Transcript.from_messages([says("Go"), asks(*map(str, range(2_000))), says("Last words")]),
    ],
    ids=["many turns", "huge results", "many calls"],
)
def test_a_long_history_is_bounded_and_says_what_is_left_out(chat):
    assert len(as_text(chat)) < 60_000
    assert max(map(len, all_html(chat))) < 200_000
    for shown in (as_text(chat), words(as_html(chat))):
        assert "left out" in shown
        assert "Last words" in shown


def test_a_fault_in_the_middle_of_a_long_history_is_kept_in_view():
    messages = long_history(500).messages
    del messages[501]
    assert "orphan-result" in as_text(Transcript.from_messages(messages))


def test_the_page_holds_every_turn_whole_and_fetches_nothing(tmp_path):
    long_history(40, "x" * 5_000).save(tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text(encoding="utf-8")
    assert page.count("x" * 5_000) >= 2 * 40  # each result, and its JSON
    assert not Reading(page).tags & {"link", "img", "iframe"}
    assert "default-src 'none'" in page


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])
def test_a_page_grows_in_step_with_its_run(api):
    model = Model(api, script=[sim.forever(sim.call("stock", item="x" * 200))])
    short, long = (len(as_page(run(model, TOOLS, "Go.", max_rounds=n))) for n in (24, 72))
    assert long < 3.3 * short


def test_a_change_in_what_the_text_hides_still_changes_the_text():
    one, other = (long_history(1, "x" * 9_000 + end) for end in "ab")
    assert as_text(one) != as_text(other)


def test_the_frame_is_the_same_in_every_format():
    script = [["Looking.", *TWO_CALLS], "Done."]
    frames = [run(Model(api, script=script), TOOLS, "Go.", system="Hi.").to_frame() for api in APIS]
    assert frames[0][["turn", "role", "kind", "name", "is_error"]].values.tolist() == [
        [0, "system", "text", "", False],
        [1, "user", "text", "", False],
        [2, "assistant", "text", "", False],
        [2, "assistant", "call", "stock", False],
        [2, "assistant", "call", "divide", False],
        [3, "tool", "result", "stock", False],
        [3, "tool", "result", "divide", True],
        [4, "assistant", "text", "", False],
    ]
    for frame in frames[1:]:
        pandas.testing.assert_frame_equal(*(f.drop(columns="call_id") for f in (frame, frames[0])))


def test_timings_are_in_the_frame_only_on_request():
    chat = play("anthropic", TOOLS, [sim.call("stock", item="x"), sim.call("missing")], "Done.")
    assert "seconds" not in chat.to_frame()
    assert chat.to_frame(timings=True).seconds.notna().tolist() == [0, 0, 0, 1, 0, 0]
    assert Transcript("anthropic").to_frame().dtypes.equals(chat.to_frame().dtypes)


def damaged(value, rng):
    if rng.random() < 0.06:
        return rng.choice([None, 7, "", "<i>", [], {}, [None], {"type": []}])
    if isinstance(value, dict):
        return {key: damaged(item, rng) for key, item in value.items() if rng.random() > 0.05}
    if isinstance(value, list):
        items = [damaged(item, rng) for item in value if rng.random() > 0.1]
        return rng.sample(items, len(items)) if rng.random() < 0.3 else items
    return value


@every_api
def test_any_broken_history_displays(api):
    model = Model(api, script=[TWO_CALLS, TWO_CALLS, "Done."])
    request = run(model, TOOLS, "Go.", system="Hi.").exchanges[-1].request
    rng, field = random.Random(5), Transcript(api).wire.HISTORY
    for _ in range(40):
        body = {name: damaged(value, rng) for name, value in request.items()}
        body[field] = body[field] if isinstance(body[field], list) else []
        if not any(isinstance(m, dict) and m.get("role") == "user" for m in body[field]):
            continue  # which is refused as no history at all
        chat = Transcript.from_messages(body, api)
        assert all("i" not in Reading(html).tags for html in all_html(chat))
        assert as_text(chat).startswith("Transcript")
        assert len(chat.to_frame()) >= len(chat.calls) + len(chat.results)


def test_recorded_traffic_displays_and_accepted_requests_show_no_fault():
    for record in traffic.exchanges():
        try:
            chat = Transcript.from_messages(record["request"], record["api"])
        except ToolkitError:  # no history at all
            assert record["status"] != 200, record["id"]
            continue
        assert "Transcript" in words(as_html(chat))
        if record["official"] and record["status"] == 200:
            assert Outline(chat).errors == [], record["id"]
