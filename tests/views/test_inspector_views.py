import base64
import io
import json
import random
import re
from dataclasses import replace

import pytest
from helpers import every_api, play
from PIL import Image
from showing import TOOLS, VIEWS, all_html, long_history, says, trimmed_log, view, words

from toolkit import Model, Registry, Result, Transcript, run, sim, steps
from toolkit.formats.values import Trace, Usage
from toolkit.views.narration import next_move
from toolkit.views.outline import Outline
from toolkit.views.panes import draw

CALLS = [sim.call("stock", item="bolts"), sim.call("divide", by=0)]


def test_each_turn_says_who_acts_next():
    outline = Outline(play("anthropic", TOOLS, CALLS, "Done."))
    assert [next_move(outline, turn).headline for turn in (1, 2, 3, 4)] == [
        "Next: the model, step 2.",
        "Next: your code, step 3.",
        "Next: the model, step 4.",
        "Next: the user, step 1.",
    ]
    assert next_move(Outline(outline.chat.fork(1)), 1).steps == [2, 4]


@every_api
def test_the_overview_sends_to_the_tools_only_the_calls_that_ran(api):
    chat = play(api, TOOLS, [sim.call("missing"), *CALLS], sim.call("stock"), "Done.")
    shown = view("overview", chat)
    assert "runs B C" in shown
    assert shown.count("no tool runs") == 1
    assert "To send" not in shown
    assert "To send" in view("overview", chat.say("More?"))


def test_the_overview_of_a_large_batch_keeps_its_failures():
    chat = play("anthropic", TOOLS, [CALLS[0]] * 31 + [CALLS[1]], "Done.")
    assert "AF error divide failed" in view("overview", chat)


def test_only_the_live_turns_view_has_the_traceback():
    chat = play("anthropic", TOOLS, CALLS, "Done.")
    assert "return 1 / by" in view("turns", chat)
    assert all("showing.py" not in view(name, chat, medium="still") for name in VIEWS)


@every_api
def test_the_json_view_is_the_exact_request_and_reply(api):
    chat = play(api, TOOLS, CALLS, "Done.")
    for turn, exchange in [(1, 0), (2, 0), (3, 1), (4, 1)]:
        shown = re.sub(r"\[\d+ in all\]", "", view("json", chat, turn))
        request, reply = re.fullmatch(
            r".*? shaded (.*) Reply status 200 · \w+ (.*)", shown
        ).groups()
        assert json.loads(request) == chat.exchanges[exchange].request
        assert json.loads(reply) == chat.exchanges[exchange].reply


def test_an_imported_history_is_not_given_requests_that_nobody_recorded():
    assert "No request is on record" in view("json", long_history(1))
    assert "worked out from the history" in view("sent", long_history(1))


@every_api
def test_what_was_sent_tells_new_from_resent(api):
    chat = run(Model(api, script=[CALLS, "Done."]), TOOLS, "Go.", system="Be brief.")

    def tags(turn):
        return re.findall(r"(new|resent) (Tool def|System|\d)", view("sent", chat, turn))

    assert tags(1) == [("new", "Tool def"), ("new", "System"), ("new", "1")]
    assert [tag for tag, _ in tags(4)] == ["resent", "resent", "resent", "new", "new"]
    assert all(f"{e.usage.input_tokens:,} tokens" in view("sent", chat) for e in chat.exchanges)


def test_the_timeline_places_each_call_by_its_start_and_length():
    chat = next(steps(Model("anthropic", script=[[CALLS[0]] * 3]), TOOLS, "Go."))
    traces = [Trace(0, 0.5, 1.5), Trace(0.5, 1.5, 1.5, timed_out=True), Trace()]
    chat = chat.with_results(
        [Result(c.id, "", not t.seconds, t) for c, t in zip(chat.calls, traces, strict=True)]
    )
    bars = re.findall(
        r"margin-left:([\d.]+)%;width:([\d.]+)%", draw("timeline", Outline(chat), 2, "live")
    )
    assert bars == [("0.0", "25.0"), ("25.0", "75.0")]
    for phrase in ("batch took 2 s", "500 ms", "1.5 s timed out", "did not run"):
        assert phrase in view("timeline", chat)


@every_api
def test_three_formats_stand_side_by_side(api):
    shown = view("formats", play(api, TOOLS, CALLS, "Done."))
    results = shown[shown.index("turn 3") : shown.index("turn 4")]
    order = [
        "Chat Completions",
        '"tool_call_id"',
        "Responses",
        '"function_call_output"',
        "Messages",
        '"is_error"',
    ]
    assert sorted(order, key=results.index) == order


@pytest.mark.parametrize("name", ["overview", "turns", "formats"])
def test_a_long_history_is_paged_around_the_cursor(name):
    chat = long_history(300, "4")
    assert "First words" in view(name, chat, 1)
    assert "Last words" in view(name, chat)
    middle = view(name, chat, 300)
    assert "words" not in middle
    assert "left out" in middle


@every_api
@pytest.mark.parametrize("name", [name for name in VIEWS if name != "timeline"])
def test_a_still_is_the_same_on_every_run(api, name):
    one, other = (Outline(play(api, TOOLS, CALLS, "Done.")) for _ in range(2))
    assert draw(name, one, 4, "still") == draw(name, other, 4, "still")


def test_a_history_with_no_turn_says_so():
    assert "no turn" in view("json", Transcript.from_messages([says("Hi", "system")]))


def png(size):
    data = io.BytesIO()
    Image.frombytes("L", (size, size), random.Random(1).randbytes(size * size)).save(data, "PNG")
    return data.getvalue()


@every_api
def test_a_picture_is_drawn_and_its_base64_is_kept_out_of_the_json(api):
    tools = Registry()
    tools.add(lambda: ["A chart.", png(40)], name="chart", description="Draw.")
    outline = Outline(play(api, tools, sim.call("chart"), "Done."))
    encoded = base64.b64encode(png(40)).decode()
    for name in VIEWS:
        html = draw(name, outline, 3, "live")
        assert html.count(f'<img src="data:image/png;base64,{encoded}"') == (
            name in ("overview", "turns")
        )
        assert encoded[:100] not in words(html)
    assert "characters of base64" in view("json", outline.chat)
    assert "1 picture" in repr(outline.chat)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://example.com/a.png", "not fetched"),
        ("data:image/svg+xml;base64,PHN2Zy8+", "not drawn"),
        ('data:image/png;base64,AAAA" title="x', "not drawn"),
    ],
)
def test_a_picture_that_could_fetch_or_run_anything_is_only_named(url, shown):
    chat = Transcript.from_messages([says([{"type": "image_url", "image_url": {"url": url}}])])
    assert not any("<img" in html for html in all_html(chat))
    assert shown in view("turns", chat)


def test_what_was_sent_draws_the_cache():
    chat = play("anthropic", TOOLS, CALLS, "Done.")
    assert "cache" not in view("sent", chat)
    log = [replace(exchange, usage=Usage(2_000, 10, 1_000, 500)) for exchange in chat.log]
    chat = replace(chat, log=tuple(log))
    assert "1,000 read from the cache · 500 written to the cache" in view("sent", chat)
    html = draw("sent", Outline(chat), 4, "live")
    assert re.search(
        r"height:6px[^>]*><div [^>]*width:50.0%[^>]*></div><div [^>]*width:25.0%", html
    )


SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "tides"}}
ITEM = {"type": "web_search_call", "id": "ws_1", "action": {"query": "tides"}}


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("anthropic", [says([SEARCH, {"type": "text", "text": "At six."}], "assistant")]),
        ("openai-responses", [ITEM, says("At six.", "assistant")]),
    ],
)
def test_what_the_provider_ran_is_shown_as_its_own(api, reply):
    chat = Transcript.from_messages([says("When?"), *reply], api)
    for name in ("overview", "turns"):
        assert re.search(r'by the provider web_search\w* {"query":"tides"}', view(name, chat))


def test_each_request_of_a_log_says_what_it_dropped_with_its_model_usage_and_error(tmp_path):
    chat = trimmed_log(tmp_path)
    outline = Outline(chat)
    assert (outline.opening_turn, outline.last) == (5, 5)
    for name in ("overview", "turns", "json", "sent"):
        assert "It dropped turns 1 to 2." in view(name, chat)
        assert "No call precedes it" in view(name, chat)
    assert "small-model · read 12 tokens, wrote 3" in view("sent", chat, 1)
    assert re.findall(r"(dropped|resent|new) \d", view("sent", chat)) == [
        *["dropped"] * 2,
        "resent",
        *["new"] * 2,
    ]
    assert "First" not in view("json", chat)
    assert sum(outline.requests.sizes[2]) == sum(len(e.raw) for e in chat.entries[2:])
