import asyncio
import dataclasses
import datetime
import decimal
import json
import subprocess
import sys
import threading
from typing import Literal

import numpy as np
import pandas as pd
import pydantic
import pytest
from helpers import every_api, play, result_of

from toolkit import Registry, ToolError, sim


@every_api
@pytest.mark.parametrize(
    ("name", "arguments", "says"),
    [
        ("order", '{"count": 1', "not valid JSON"),
        ("order", "[1]", "one JSON object"),
        ("order", '{"count": NaN}', "Invalid arguments"),
        ("order", "{}", '"count" is a required property'),
        ("order", '{"count": 1, "rush": 2}', "rush"),
        ("order", '{"count": true}', 'count: true is not of type "integer"'),
        ("order", '{"count": "21"}', 'count: "21" is not of type "integer"'),
        ("order", '{"count": 1, "size": "XL"}', 'size: "XL" is not one of "S", "M"'),
        ("oder", "{}", "no tool named 'oder'. Available tools: order"),
        ("or.der", '{"count": 1}', "Available tools: order"),
    ],
)
def test_a_bad_call_does_not_run(api, name, arguments, says):
    ran = []

    def order(count: int, size: Literal["S", "M"] | None = None):
        ran.append(count)

    result = result_of(api, Registry([order]), name, arguments)
    assert (ran, result.is_error) == ([], True)
    assert says in result.content
    assert name != "order" or "count (integer)" in result.content


@every_api
def test_empty_arguments_mean_none(api):
    def now():
        return "noon"

    assert play(api, Registry([now]), sim.call("now", ""), "Done.").results[0].content == "noon"


@every_api
@pytest.mark.parametrize("is_async", [False, True])
def test_a_failure_touches_that_call_alone(api, is_async):
    release = threading.Event()

    def act(how: str):
        if how == "raise":
            raise KeyError("shelf")
        if how == "exit":
            sys.exit(3)
        if how == "refuse":
            raise ToolError("Try B.")
        return release.wait() if how == "hang" else how

    async def act_later(how: str):
        return await asyncio.Event().wait() if how == "hang" else act(how)

    tools = Registry(timeout=1)
    tools.add(act_later if is_async else act, name="act")
    calls = [sim.call("act", how=how) for how in ("hang", "raise", "exit", "refuse", "fine")]
    chat = play(api, tools, calls, "Done.")
    release.set()
    hung, raised, exited, refused, fine = chat.results
    assert [r.is_error for r in chat.results] == [True] * 4 + [False]
    assert "timed out after 1 s and was stopped" in hung.content
    assert "KeyError: 'shelf'" in raised.content
    assert "SystemExit" in exited.content
    assert (refused.content, fine.content) == ("Error: Try B.", "fine")
    assert 'raise KeyError("shelf")' in raised.trace.traceback
    assert "Traceback" not in json.dumps(chat.exchanges[-1].request)


def test_calls_run_at_the_same_time():
    barrier = threading.Barrier(32)

    def meet():
        return barrier.wait(20) >= 0

    async def meet_later():
        return await asyncio.wait_for(gate.wait(), 20) >= 0

    gate = asyncio.Barrier(32)
    calls = [sim.call("meet"), sim.call("meet_later")] * 32
    chat = play("anthropic", Registry([meet, meet_later], concurrent=True), calls, "Done.")
    assert [r.content for r in chat.results] == ["true"] * 64


def test_an_async_tool_that_blocks_the_loop_does_not_stop_the_next():
    release = threading.Event()

    async def block():
        release.wait()

    async def stock():
        return 4

    tools = Registry([stock])
    tools.add(block, timeout=0.3)
    chat = play("anthropic", tools, sim.call("block"), sim.call("stock"), "Done.")
    release.set()
    assert [r.is_error for r in chat.results] == [True, False]


def test_async_tools_work_inside_a_running_loop():
    async def stock():
        return 4

    async def cell():
        return result_of("anthropic", Registry([stock]), "stock").content

    assert asyncio.run(cell()) == "4"


def test_a_hung_tool_does_not_keep_the_process_alive():
    program = """
import asyncio, threading
from toolkit import Model, Registry, run, sim
def hang(): threading.Event().wait()
async def hang_in_pool(): await asyncio.to_thread(hang)
script = [[sim.call("hang"), sim.call("hang_in_pool")], "Done."]
tools = Registry([hang, hang_in_pool], timeout=0.3, concurrent=True)
print(run(Model("openai-chat", script=script), tools, "Go").answer)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert done.stdout.strip() == b"Done."


@dataclasses.dataclass
class Point:
    x: float


class Reading(pydantic.BaseModel):
    value: float
    day: datetime.date


DAY = datetime.date(2027, 1, 2)


@every_api
@pytest.mark.parametrize(
    ("value", "sent"),
    [
        ('say "hi" <b>', 'say "hi" <b>'),
        ("", ""),
        ("a\udc80", "a?"),
        ({"n": 1}, '{"n": 1}'),
        (0, "0"),
        (None, "null"),
        ({DAY: decimal.Decimal("1.10"), 2: "Å"}, '{"2027-01-02": "1.10", "2": "Å"}'),
        ({"b", "a"}, '["a", "b"]'),
        ([float("nan"), float("inf"), decimal.Decimal("NaN")], "[null, null, null]"),
        ([np.int64(1), np.float32("nan"), np.bool_(True), np.eye(1)], "[1, null, true, [[1.0]]]"),
        (np.array(["2027-01-02", "NaT"], "datetime64[ns]"), '["2027-01-02T00:00:00", null]'),
        (Point(float("nan")), '{"x": null}'),
        (Reading(value=float("nan"), day=DAY), '{"value": null, "day": "2027-01-02"}'),
        (pd.DataFrame({"a": [0.1 + 0.2, None]}), '[{"a": 0.30000000000000004}, {"a": null}]'),
        (pd.DataFrame({"a": [1]}, index=[2024]), '[{"index": 2024, "a": 1}]'),
        (pd.DataFrame({"a": [1.5]}).dtypes, '{"a": "float64"}'),
        ({None: 3, "": 4}, '{"null": 3, "": 4}'),
        ({1: "a", "1": "b"}, '[[1, "a"], ["1", "b"]]'),
        (pd.DataFrame({"a": [1]}, index=["x"]), '[{"index": "x", "a": 1}]'),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), '{"columns": ["a", "a"], "rows": [[1, 2]]}'),
        (
            pd.Series({"a": pd.Timestamp(DAY), "b": pd.NaT}),
            '{"a": "2027-01-02T00:00:00", "b": null}',
        ),
        (range(2), "[0, 1]"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_a_tool_returns_is_sent_whole(api, value, sent):
    def give():
        return value

    result = result_of(api, Registry([give]), "give")
    assert (result.content, result.is_error) == (sent, False)


def test_every_row_of_a_frame_is_sent():
    def table():
        return pd.DataFrame({"n": range(1000)})

    assert len(json.loads(result_of("anthropic", Registry([table]), "table").content)) == 1000


def test_a_value_that_json_cannot_hold_says_that_the_tool_ran():
    loop = []
    loop.append(loop)
    for value in (object(), loop):
        tools = Registry()
        tools.add(lambda value=value: value, name="give")
        assert "give ran, but" in result_of("anthropic", tools, "give").content


@every_api
@pytest.mark.parametrize(("options", "limit"), [({}, 50_000), ({"max_result_chars": 500}, 500)])
def test_a_long_result_is_cut_and_says_so(api, options, limit):
    def dump():
        return "x" * 1_000_000

    chat = play(api, Registry([dump], **options), sim.call("dump"), "Done.")
    (result,) = chat.results
    assert len(result.content) == limit
    assert "cut: it had 1,000,000 characters" in result.content
    assert "1,000,000" in chat._repr_html_()


def test_a_generator_that_raises_is_a_tool_that_failed():
    def rows():
        yield 1
        raise OSError("disk gone")

    assert (
        "rows failed: OSError: disk gone"
        in result_of("anthropic", Registry([rows]), "rows").content
    )
