"""Calls run as you would call them, and a timeout stops them."""

import asyncio
import contextlib
import itertools
import re
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from helpers import every_api, play, result_of
from matplotlib import pyplot

from toolkit import Registry, sim
from toolkit.errors import TimedOut
from toolkit.guards.timeouts import TimeLimit


@every_api
def test_calls_share_the_callers_connection_and_do_not_undo_each_other(api):
    database = sqlite3.connect(":memory:")
    database.execute("create table notes (text)")

    def save(text: str):
        database.execute("insert into notes values (?)", [text])
        time.sleep(0.02)
        database.commit()
        return "saved"

    def discard():
        database.rollback()
        return "discarded"

    calls = [sim.call("save", text="a"), sim.call("discard")]
    chat = play(api, Registry([save, discard]), calls, "Done.")
    assert [result.content for result in chat.results] == ["saved", "discarded"]
    assert database.execute("select * from notes").fetchall() == [("a",)]


@every_api
def test_each_call_has_pyplot_to_itself(api):
    pyplot.switch_backend("agg")

    def draw(title: str):
        pyplot.figure()
        pyplot.title(title)
        time.sleep(0.01)
        drawn = pyplot.gca().get_title()
        pyplot.close()
        return drawn

    chat = play(api, Registry([draw]), [sim.call("draw", title=t) for t in "abc"], "Done.")
    assert [result.content for result in chat.results] == list("abc")


@every_api
def test_other_calls_wait_for_concurrent_ones_and_run_alone(api):
    events, barrier = [], threading.Barrier(2)

    def read(name: str):
        barrier.wait(20)
        time.sleep(0.02)
        events.append("read")

    async def back_up():
        await asyncio.sleep(0.02)
        events.append("back up")

    def clear():
        events.append("clear")

    tools = Registry([back_up, clear])
    tools.add(read, concurrent=True)
    reads = [sim.call("read", name=name) for name in "ab"]
    play(api, tools, [*reads, sim.call("back_up"), sim.call("clear"), *reads], "Done.")
    assert events == ["read", "read", "back up", "clear", "read", "read"]


def spin():
    while True:
        pass


def stubborn():
    while True:
        try:
            time.sleep(60)
        except BaseException:
            continue


def read_a_socket():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.recv(1)


def trickle():
    while True:
        time.sleep(0.01)
        yield 1


HANGS = {
    "sleep": lambda: time.sleep(60),
    "socket": read_a_socket,
    "loop": spin,
    "stubborn loop": stubborn,
    "regex": lambda: re.match(r"(a+)+$", "a" * 64 + "b"),
    "lock": lambda: threading.Event().wait(),
    "process": lambda: subprocess.run([sys.executable, "-c", "import time; time.sleep(60)"]),
}


@every_api
@pytest.mark.parametrize("how", HANGS)
def test_a_timeout_stops_the_call(api, how):
    effects = []

    def pay():
        try:
            HANGS[how]()
            effects.append("paid")
        finally:
            effects.append("tidied")

    result = result_of(api, Registry([pay], timeout=0.1), "pay")
    assert "timed out after 0.1 s and was stopped" in result.content
    assert (result.is_error, result.trace.timed_out) == (True, True)
    assert effects == ["tidied"] or (how == "stubborn loop" and "paid" not in effects)


@pytest.mark.parametrize("concurrent", [False, True])
@pytest.mark.parametrize("wrap", [lambda items: items, lambda items: {"rows": items}])
def test_an_endless_generator_is_stopped(concurrent, wrap):
    def rows():
        return wrap(trickle())

    tools = Registry([rows], timeout=0.2, concurrent=concurrent)
    assert result_of("anthropic", tools, "rows").trace.timed_out


def test_an_endless_iterator_written_in_c_is_stopped():
    def count():
        return itertools.count()

    assert result_of("anthropic", Registry([count], timeout=0.2), "count").trace.timed_out


@pytest.mark.parametrize("concurrent", [False, True])
def test_an_endless_loop_in_an_async_tool_is_stopped(concurrent):
    ended = threading.Event()

    async def think():
        try:
            spin()
        finally:
            ended.set()

    tools = Registry([think], timeout=0.5, concurrent=concurrent)
    assert result_of("anthropic", tools, "think").trace.timed_out
    assert ended.wait(20)


def test_an_endless_loop_is_stopped_off_the_main_thread_too():
    with ThreadPoolExecutor() as pool:
        result = pool.submit(result_of, "anthropic", Registry([spin], timeout=0.1), "spin")
    assert "was stopped" in result.result().content


@every_api
@pytest.mark.parametrize("kind", ["concurrent", "blocking async", "to_thread"])
def test_a_call_that_cannot_be_stopped_says_so_and_is_not_started_again(api, kind):
    gate, ended, events = threading.Lock(), threading.Event(), []
    gate.acquire()

    def pay(to: str):
        events.append("started")
        try:
            gate.acquire()
            events.append("paid")
        finally:
            ended.set()

    async def blocking(to: str):
        pay(to)

    async def threaded(to: str):
        await asyncio.to_thread(pay, to)

    tools = Registry(timeout=0.5, concurrent=kind == "concurrent")
    tools.add({"concurrent": pay, "blocking async": blocking}.get(kind, threaded), name="pay")
    call = sim.call("pay", to=api)
    first, second = play(api, tools, call, call, "Done.").results
    gate.release()
    assert "may still be running" in first.content
    assert "not started again" in second.content
    assert ended.wait(20)
    assert events == ["started"]


def test_an_outer_time_limit_passes_through_a_run():
    outer = TimeLimit(0.2)
    with pytest.raises(TimedOut) as caught:
        outer.run(lambda: result_of("anthropic", Registry([spin]), "spin"))
    assert outer.expired
    assert hasattr(caught.value, "transcript")


def test_an_outer_time_limit_outlasts_an_inner_one():
    def twice():
        with pytest.raises(TimedOut):
            inner.run(spin)
        spin()

    outer, inner = TimeLimit(1), TimeLimit(0.01)
    with pytest.raises(TimedOut):
        outer.run(twice)
    assert inner.expired and outer.expired


def test_an_interrupt_tells_the_truth_about_each_call():
    ran = []

    def act(how: str):
        ran.append(how)
        if how == "stop":
            raise KeyboardInterrupt
        return how

    with pytest.raises(KeyboardInterrupt) as caught:
        play("anthropic", Registry([act]), [sim.call("act", how=h) for h in ("a", "stop", "b")])
    done, unknown, not_run = (result.content for result in caught.value.transcript.results)
    assert (ran, done) == (["a", "stop"], "a")
    assert "unknown" in unknown
    assert "before this call ran" in not_run


@every_api
def test_the_person_is_told_to_make_an_async_client_in_the_tool(api, capsys):
    async def cell():
        answer = asyncio.get_running_loop().create_future()

        async def fetch():
            return await answer

        return play(api, Registry([fetch]), sim.call("fetch"), "Done.")

    chat = asyncio.run(cell())
    assert "Do not retry" in chat.results[0].content
    assert "Make that inside the tool" in capsys.readouterr().out


@pytest.mark.parametrize("how", ["returns", "raises", "retries"])
def test_a_tool_that_catches_the_timeout_has_still_timed_out(how):
    attempts = []

    def pay():
        for _ in range(5 if how == "retries" else 1):
            try:
                attempts.append(how)
                time.sleep(60)
            except:  # noqa: E722
                if how == "raises":
                    raise OSError("Try again.") from None
        return "It failed."

    result = result_of("anthropic", Registry([pay], timeout=0.1), "pay")
    assert (result.trace.timed_out, attempts) == (True, [how])


def test_a_stopped_call_still_tidies_up():
    events, lock = [], threading.Lock()

    @contextlib.contextmanager
    def transaction():
        try:
            yield
        finally:
            events.append("rolled back")

    def pay():
        with lock, transaction():
            time.sleep(60)

    assert result_of("anthropic", Registry([pay], timeout=0.1), "pay").trace.timed_out
    assert (events, lock.locked()) == (["rolled back"], False)


@pytest.mark.parametrize("kind", ["pool", "thread"])
def test_work_that_was_handed_to_a_thread_is_not_called_stopped(kind):
    release = threading.Event()

    def pay(way: str):
        if way == "pool":
            ThreadPoolExecutor().submit(release.wait).result()
        else:
            (thread := threading.Thread(target=release.wait)).start()
            thread.join()

    call = sim.call("pay", way=kind)
    first, second = play("anthropic", Registry([pay], timeout=0.3), call, call, "Done.").results
    release.set()
    assert "may still be running" in first.content
    assert "not started again" in second.content


def test_a_shells_children_are_stopped_with_it():
    def build():
        subprocess.run("sleep 600 & echo $! > pid; wait", shell=True)

    assert result_of("anthropic", Registry([build], timeout=1), "build").trace.timed_out
    with contextlib.suppress(psutil.NoSuchProcess):
        child = psutil.Process(int(Path("pid").read_text()))
        assert all(p.status() == "zombie" for p in psutil.wait_procs([child], timeout=2)[1])
