import signal
import sqlite3
import threading
import time
from pathlib import Path

import openai
import pandas
import pytest
from helpers import client_for, completion, every_api, serving
from live_server import HANG, QUESTION, stock_tools

from toolkit import Model, Registry, ToolkitError, run, sim
from toolkit.experiments import Question, Variant, experiment, plot, rates
from toolkit.recording import record, replay

RIGHT = sim.call("count_stock", shelf="A1")
ASKED = Question(QUESTION, "count_stock", {"shelf": "A1"})
SCORES = ["valid", "right_tool", "right", "ever_right"]


def scored(script, question=ASKED, tools=None, api="openai-chat"):
    tools = stock_tools() if tools is None else tools
    frame = experiment(Model(api, script=script), {"v": tools}, [question], max_rounds=3)
    return frame.astype(object).where(frame.notna(), None).iloc[0]


def many(count, api="openai-chat", **options):
    return experiment(Model(api), {"v": stock_tools()}, [ASKED], repeats=count, **options)


@every_api
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([RIGHT, "Four."], [True, True, True, True]),
        ([sim.call("count_stock", shelf="B2"), "Four."], [True, True, False, False]),
        ([sim.call("count_stock", shelf=1), RIGHT, "Four."], [False, True, False, True]),
        ([sim.call("count"), "Sorry."], [False, False, False, False]),
        ([[RIGHT, sim.call("count")], "Four."], [False, False, False, True]),
        (["I cannot."], [None, False, False, False]),
        ([sim.cut_off(RIGHT)], [False, True, False, False]),
        ([sim.http_error(500)], [None, None, None, None]),
        ([sim.call("count"), sim.http_error(500)], [False, False, False, None]),
    ],
)
def test_scores(api, script, expected):
    assert list(scored(script, api=api)[SCORES]) == expected


def test_the_other_ways_to_say_what_is_right():
    def weigh(unit: str = "kg") -> int:
        """Weigh it."""
        return 1

    assert scored(["Hello."], Question("Hi", None)).right is True
    assert scored([RIGHT, "Four."], Question("Hi", None)).right is False
    assert scored([RIGHT, "Four."], "Hi").right is None
    judged = Question("Hi", "count_stock", lambda given: given["shelf"].startswith("B"))
    assert scored([RIGHT, "Four."], judged).right is False
    by_default = Question("Hi", "weigh", {"unit": "kg"})
    assert scored([sim.call("weigh"), "One."], by_default, Registry([weigh])).right is True


def test_a_judge_that_raises_loses_no_row():
    row = scored([RIGHT, "Four."], Question("Hi", "count_stock", lambda given: given["nope"]))
    assert (row.status, row.error, row.transcript.answer) == ("failed", "KeyError: 'nope'", "Four.")


def test_a_row_for_each_combination_with_its_transcript():
    variants = {
        "plain": stock_tools(),
        "other": Variant(stock_tools(), Model("anthropic"), system="Be brief."),
    }
    frame = experiment(Model("openai-chat"), variants, [ASKED, "Hello"], repeats=2, max_rounds=2)
    assert len(frame.drop_duplicates(["variant", "question", "repeat"])) == len(frame) == 8
    row = frame[frame.variant == "other"].iloc[0]
    chat = row.transcript
    assert (chat.api, chat.system, row.rounds, row.tool) == (
        "anthropic",
        "Be brief.",
        2,
        RIGHT.name,
    )
    assert row.input_tokens == sum(e.usage.input_tokens for e in chat.exchanges) > 0
    assert (row.source, row.status, frame.attrs["live_requests"]) == ("simulated", "answered", 0)
    assert frame.seconds.notna().all()


def test_a_tool_that_needs_approval_does_not_run():
    ran, tools = [], Registry()
    tools.add(lambda: ran.append(1), name="send", description="Send it.", approval=True)
    row = scored([sim.call("send"), "Sent."], Question("Send", "send"), tools)
    assert (row.status, row.right, ran) == ("needs_approval", True, [])


def test_a_large_live_experiment_is_refused_unasked(server):
    with pytest.raises(ToolkitError, match="max_requests=51"):
        many(51)
    assert not server.seen


@every_api
def test_retries_count_against_the_cap_which_is_stated_first(server, capsys, api):
    stated = []
    server.faults = [lambda: stated.append(capsys.readouterr().out), None, *[429] * 20]
    frame = many(5, api, max_requests=6, workers=1)
    assert "At most 6 requests" in stated[0]
    assert len(server.seen) == frame.attrs["live_requests"] == 6
    assert list(frame.status) == ["round_limit", "round_limit", "failed", "stopped", "not_run"]
    printed = capsys.readouterr()
    assert "cap of 6" in printed.out and "/5" in printed.err
    assert rates(frame).loc["v", "runs"] == 2


def test_a_failed_run_says_what_to_do(server, capsys):
    server.faults = [401]
    frame = experiment(Model("anthropic"), {"one": stock_tools()}, [QUESTION])
    assert frame["error"][0].endswith("Check ANTHROPIC_API_KEY in .env.")
    assert frame["error"][0] in capsys.readouterr().out


def test_the_cap_holds_across_threads_and_ends_with_the_experiment(server):
    model = Model("anthropic")
    experiment(model, {"v": stock_tools()}, [ASKED], repeats=9, max_rounds=2, max_requests=11)
    assert len(server.seen) == 11
    assert run(model, stock_tools(), QUESTION).status == "answered"


def test_workers_run_together_and_no_more_than_asked(server):
    together, ahead, done = threading.Barrier(3, timeout=30), [], []

    def count_stock(shelf: str) -> int:
        """Count the stock on a shelf."""
        together.wait()
        ahead.append(len(server.seen) - len(done))
        together.wait()
        done.append(shelf)
        return 4

    variants = {"v": Registry([count_stock], concurrent=True)}
    frame = experiment(Model("openai-chat"), variants, [ASKED], repeats=6, workers=3)
    assert not any(chat.results[0].is_error for chat in frame.transcript)
    assert ahead == [3] * 6


def test_an_interrupt_keeps_the_rows_and_starts_nothing_more(server, capsys):
    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        server.released.wait()

    server.faults = [None, None, interrupt, HANG]
    frame = many(5, workers=1)
    assert list(frame.status) == ["round_limit"] * 2 + ["stopped", "not_run", "not_run"]
    assert "interrupted" in capsys.readouterr().out
    assert len(server.seen) == 3


def test_rows_replay_as_recorded_when_variants_begin_with_the_same_request(capsys):
    def variant(count):
        tools = Registry()
        tools.add(lambda: count, name="count", description="Count.")
        return tools

    def calling(n):
        call = {"id": f"c{n}", "type": "function", "function": {"name": "count", "arguments": "{}"}}
        return completion(tool_calls=[call]), completion(content=f"Answer {n}")

    handler = serving(*(body for n in range(8) for body in calling(n)))
    model = Model("openai-chat", client=client_for("openai-chat", handler))
    for use in (record, replay):
        capsys.readouterr()
        with use("tape.json"):
            frame = experiment(model, {n: variant(n) for n in range(8)}, ["Go"], max_rounds=2)
        assert [chat.answer for chat in frame.transcript] == [f"Answer {n}" for n in range(8)]
    assert set(frame.source) == {"recorded"} and frame.seconds.isna().all()
    assert (frame.attrs["live_requests"], *capsys.readouterr()) == (0, "", "")


def test_an_unfinished_experiment_does_not_replace_a_recording(server):
    with record("tape.json"):
        many(2)
    old = Path("tape.json").read_bytes()
    server.faults = [None, 401]
    with record("tape.json"):
        many(2)
    assert Path("tape.json").read_bytes() == old
    with record("tape.json", resume=True):
        assert list(many(2).status) == ["round_limit"] * 2


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"questions": QUESTION}, "as a list"),
        ({"questions": ASKED}, "as a list"),
        ({"questions": []}, "empty"),
        ({"questions": [("Hi", "count_stock")]}, "A question is text"),
        ({"questions": [Question("Hi", "count_stok")]}, "no variant offers"),
        ({"questions": [Question("Hi", arguments={"a": 1})]}, "needs a tool's name"),
        ({"variants": [stock_tools()]}, "by name"),
        ({"variants": {"v": [len]}}, "needs a Registry"),
        ({"model": "openai-chat"}, "a Model"),
        ({"repeats": 0}, "repeats"),
        ({"max_requests": None}, "max_requests"),
    ],
)
def test_bad_input(change, said):
    given = {"model": Model("openai-chat"), "variants": {"v": stock_tools()}, "questions": [ASKED]}
    with pytest.raises(ToolkitError, match=said):
        experiment(**given | change)


def outcomes(yes, total, repeats=1, variant="v"):
    rows = [(variant, f"q{n}", n < yes, "recorded") for n in range(total)] * repeats
    return pandas.DataFrame(rows, columns=["variant", "question", "right", "source"])


# Wilson intervals, to four places.
@pytest.mark.parametrize(
    ("yes", "total", "interval"),
    [(81, 263, [0.2553, 0.3662]), (15, 148, [0.0624, 0.1605]), (0, 20, [0, 0.1611])],
)
@pytest.mark.parametrize("repeats", [1, 3])
def test_the_interval_is_wilsons_and_repeats_do_not_narrow_it(yes, total, interval, repeats):
    row = rates(outcomes(yes, total, repeats)).loc["v"]
    assert [row.low, row.high] == pytest.approx(interval, abs=1e-4)
    assert (row.yes, row.runs, row.questions) == (yes * repeats, total * repeats, total)


def test_rates_refuses_what_it_cannot_count():
    unscored = experiment(Model("openai-chat"), {"v": stock_tools()}, ["Hello"])
    with pytest.raises(ToolkitError, match="right answer"):
        rates(unscored)
    with pytest.raises(ToolkitError, match="yes-or-no"):
        rates(unscored, "rounds")


def test_the_plot_draws_each_interval_and_names_its_source():
    results = pandas.concat([outcomes(3, 10, variant="$a^$"), outcomes(9, 10, variant="b")])
    figure = plot(results)
    figure.savefig("plot.png")
    (axes,) = figure.axes
    drawn = [list(segment[:, 0]) for segment in axes.collections[0].get_segments()]
    assert drawn == rates(results)[["low", "high"]].to_numpy().tolist()
    assert [label.get_text() for label in axes.get_yticklabels()] == ["$a^$  3/10", "b  9/10"]
    assert axes.get_title("left") == "Recorded replies"


def test_requests_overlap_while_plain_tools_run_on_the_callers_thread(server):
    server.faults = [threading.Barrier(3, timeout=30).wait] * 3
    database = sqlite3.connect(":memory:")

    def count_stock(shelf: str) -> int:
        """Count the stock on a shelf."""
        return database.execute("select 4").fetchone()[0]

    variants = {"v": Registry([count_stock])}
    frame = experiment(Model("anthropic"), variants, [ASKED], repeats=6, workers=3, max_rounds=2)
    assert [chat.results[0].content for chat in frame.transcript] == ["4"] * 6
    assert set(frame.status) == {"answered"}


def test_a_plain_tool_runs_alone_even_beside_concurrent_ones():
    running, crowded = [], []

    def variant(concurrent):
        def count_stock(shelf: str) -> None:
            """Count the stock on a shelf."""
            running.append(concurrent)
            time.sleep(0.01)
            crowded.append(False in running and len(running) > 1)
            running.remove(concurrent)

        return Registry([count_stock], concurrent=concurrent)

    model = Model("openai-chat", script=[RIGHT])
    experiment(model, {"plain": variant(False), "other": variant(True)}, [ASKED], repeats=8)
    assert crowded == [False] * 16


def test_a_timeout_stops_a_plain_tool():
    woke, tools = [], Registry(timeout=0.05)
    tools.add(lambda: woke.append(time.sleep(60)), name="nap", description="Nap.")
    frame = experiment(Model("anthropic", script=[sim.call("nap")]), {"v": tools}, ["Go", "Again"])
    assert [chat.results[0].trace.timed_out for chat in frame.transcript] == [True, True]
    assert not woke


@pytest.mark.parametrize(("workers", "in_browser"), [(1, False), (4, True)])
def test_no_thread_is_started_with_one_worker_or_in_a_browser(monkeypatch, workers, in_browser):
    model, tools = Model("openai-chat", script=[RIGHT]), stock_tools()
    monkeypatch.setattr(threading.Thread, "start", None)
    monkeypatch.setattr("toolkit.experiments.IN_BROWSER", in_browser)
    frame = experiment(model, {"v": tools}, [ASKED], repeats=2, workers=workers, progress=True)
    assert [chat.results[0].content for chat in frame.transcript] == ["4", "4"]


@pytest.mark.parametrize("own_client", [False, True])
def test_switching_live_off_stops_the_spending(server, monkeypatch, capsys, own_client):
    model = Model("openai-chat", client=openai.OpenAI() if own_client else None)
    server.faults = [None, lambda: monkeypatch.setenv("TOOLKIT_LIVE", "0")]
    frame = experiment(model, {"v": stock_tools()}, [ASKED], repeats=4, workers=1)
    assert list(frame.status) == ["round_limit"] * 2 + ["not_run"] * 2
    assert len(server.seen) == 2 and "switched off" in capsys.readouterr().out


def test_an_interrupt_while_requests_overlap_starts_nothing_more(server):
    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    both_sent = threading.Barrier(2, action=interrupt, timeout=30)
    server.faults = [lambda: (both_sent.wait(), server.released.wait())] * 2
    assert list(many(4, workers=2).status) == ["stopped"] * 2 + ["not_run"] * 2
    assert len(server.seen) == 2
