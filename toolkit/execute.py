"""Running the calls of one reply. Whatever happens, each call gets one result."""

import inspect
import math
import traceback
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from toolkit.errors import ToolError, keep_transcript
from toolkit.formats.jsontext import canonical
from toolkit.formats.values import APPROVED, ERROR_PREFIX, Call, Image, Result, Trace
from toolkit.guards.keys import sendable
from toolkit.guards.timeouts import GRACE_SECONDS, TimedOut, TimeLimit
from toolkit.registry import Registry, Tool
from toolkit.transcript import Transcript

if TYPE_CHECKING:
    from toolkit.guards.approvals import Ledger
    from toolkit.guards.background import Task

_PACKAGE = str(Path(__file__).parent)
_CHECK_FIRST = "Check before repeating it, or tell the user."
# What Python says when an object is used away from the thread or event loop that made it.
_WRONG_PLACE = ("different loop", "different event loop", "loop is closed", "that same thread")
# Calls that could not be stopped. Process-wide, as a cell that is run again makes a new registry.
_still_running: dict[tuple[str, str], "Task"] = {}


def run_calls(chat: Transcript, tools: Registry) -> Transcript:
    """Run the open calls in the model's order, and add their results.

    Calls of `concurrent` tools overlap. Any other waits for those before it, and runs alone.
    """
    ledger = chat.ledger()
    if ledger:
        ledger.open()
    began = perf_counter()
    jobs = [Job(call, tools, began, ledger, number) for number, call in enumerate(chat.open_calls)]
    overlapping: list[Job] = []
    try:
        for job in jobs:
            if not job.concurrent:
                _wait_for(overlapping)
            job.start(chat.pause.denial(job.call.id) if chat.pause else "")
            overlapping.append(job)
            if not job.concurrent:
                _wait_for(overlapping)
        _wait_for(overlapping)
    except BaseException as error:
        for job in jobs:
            job.interrupt()
        keep_transcript(error, _with_results(chat, jobs))
        raise
    return _with_results(chat, jobs)


def _wait_for(jobs: list["Job"]) -> None:
    for job in sorted(jobs, key=lambda job: job.deadline):
        job.wait()
    for job in jobs:
        job.collect()
    jobs.clear()


def _with_results(chat: Transcript, jobs: list["Job"]) -> Transcript:
    results = [job.result for job in jobs if job.result]
    return chat.with_results(results, [job.note for job in jobs if job.note])


class Job:
    """One call, from its arguments to its result."""

    def __init__(
        self, call: Call, tools: Registry, began: float, ledger: "Ledger | None", number: int
    ) -> None:
        self.call = call
        self.result: Result | None = None
        self.note = ""
        self.deadline = math.inf
        self.concurrent = call.name in tools and tools.find(call.name).concurrent
        self._tools = tools
        self._batch_began = began
        self._ledger = ledger
        self._number = number
        self._claimed = False
        self._task: Task | None = None
        self._trace = Trace()
        self._ended: float | None = None

    def start(self, denial: str) -> None:
        """Run a plain function here, to its end. Start any other call in the background."""
        try:
            if self._reuse_earlier_run(denied=bool(denial)):
                return
            if denial:
                raise ToolError(denial)
            if self.call.hosted:
                if self._claim():
                    self._finish(APPROVED)
                return
            self._run(self._tools.find(self.call.name))
        except (KeyboardInterrupt, TimedOut):
            raise
        except BaseException as error:
            self._fail(error)

    def _run(self, tool: Tool) -> None:
        invoke = tool.bind(self.call.arguments)
        if tool.approval and not self._ledger:
            raise ToolError("This call needs approval and has none, so it did not run.")
        if _still_running and (earlier := _still_running.get(self._key())) and earlier.running:
            raise ToolError("The same call is still running, so it was not started again.")
        if not self._claim():
            return
        self._trace = Trace(perf_counter() - self._batch_began, timeout=tool.timeout)
        self.deadline = perf_counter() + (tool.timeout or math.inf)
        if self.concurrent or inspect.iscoroutinefunction(invoke):
            from toolkit.guards.background import Task

            self._task = Task()
            if inspect.iscoroutinefunction(invoke):
                self._task.start_async(invoke)
            else:
                self._task.start(lambda: _complete(invoke()))
            self._task.outcome.add_done_callback(self._note_end)
            return
        limit = TimeLimit(tool.timeout)
        try:
            self._succeed(limit.run(lambda: _complete(invoke())))
        except TimedOut:
            if not limit.expired:
                raise
            self._time_out()

    def wait(self) -> None:
        if self._task:
            self._task.wait(self.deadline)
            if not self._task.outcome.done():
                self._task.stop()

    def collect(self) -> None:
        """Take the outcome of a call in the background, once `wait` is over."""
        if not self._task or self.result:
            return
        self._task.wait(self.deadline + GRACE_SECONDS)
        outcome = self._task.outcome
        if outcome.done() and not outcome.exception():
            self._succeed(outcome.result())
        elif self._task.stopped:
            self._time_out()
        elif isinstance(error := outcome.exception(), KeyboardInterrupt):
            raise error
        elif error:
            self._fail(error)

    def interrupt(self) -> None:
        if self._task and self._task.outcome.done():
            if not isinstance(self._task.outcome.exception(), KeyboardInterrupt):
                self.collect()
        elif self._task:
            self._task.stop()
            _still_running[self._key()] = self._task
        if self.result or self._reuse_earlier_run(denied=False):
            return
        if self._trace.started is None:
            self._finish("The run was interrupted before this call ran.", failed=True)
        else:
            cause = f"The run was interrupted while {self.call.name} was running"
            self._finish(f"{cause}, so its outcome is unknown. {_CHECK_FIRST}", failed=True)

    def _claim(self) -> bool:
        """Under an approval, take this call's one run, unless someone else just has."""
        if not self._ledger:
            return True
        if not self._ledger.covers(self._number):
            raise ToolError(
                "This approval was already used, for other calls, so this call did not run. "
                "Make it again to ask for a new approval."
            )
        self._claimed = self._ledger.claim(self._number)
        return self._claimed or not self._reuse_earlier_run(denied=False)

    def _reuse_earlier_run(self, denied: bool) -> bool:
        if not self._ledger or self._claimed:
            return False
        if not (run := self._ledger.earlier_run(self._number, self.call.id)):
            return False
        if denied:
            self.result = run.report(self.call.id, "before the user denied it")
        elif self.call.hosted or (run.result and run.function != self._function()):
            message = "This call already ran under this approval, with another registry's tool"
            self.result = Result.error(self.call.id, f"{message}. It was not run again.")
        else:
            self.result = run.result or run.report(self.call.id, "earlier")
        self.note = f"{self.call.name} already ran under this approval, and was not run again."
        print(self.note)
        return True

    def _function(self) -> str:
        return self._tools.find(self.call.name).fingerprint if self.call.name in self._tools else ""

    def _key(self) -> tuple[str, str]:
        return self._tools.find(self.call.name).author, canonical(self.call.arguments)

    def _note_end(self, _: object) -> None:
        self._ended = perf_counter()

    def _succeed(self, value: Any) -> None:
        if type(value) is str:
            self._finish(value)
            return
        from toolkit.formats.results import encode

        try:
            limit = TimeLimit(self._trace.timeout)  # the value may hold a generator
            text, images = limit.run(lambda: encode(value))
        except TimedOut:
            if not limit.expired:
                raise
            self._time_out()
        except Exception as error:
            fault = f"{self.call.name} ran, but its result cannot be sent as JSON"
            self._fail(error, fault, "Do not repeat the call; tell the user.")
        else:
            self._finish(text, images=images)

    def _fail(self, error: BaseException, fault: str = "", advice: str = "") -> None:
        fault = fault or f"{self.call.name} failed"
        advice = advice or "Try other arguments or another tool, or tell the user."
        if isinstance(error, ToolError):
            self._finish(str(error) or f"{fault}. {advice}", failed=True)
            return
        report = traceback.TracebackException.from_exception(error)
        while len(report.stack) > 1 and report.stack[0].filename.startswith(_PACKAGE):
            del report.stack[0]
        self._trace = replace(self._trace, traceback=sendable("".join(report.format())))
        if self._task and any(sign in str(report) for sign in _WRONG_PLACE):
            advice = "Do not retry; tell the user."
            self.note = (
                f"{self.call.name} is async or concurrent, so it cannot use a client or "
                "connection that a cell made. Make that inside the tool."
            )
            print(self.note)
        cause = f"{type(error).__name__}: {str(report).rstrip('.')}"
        self._finish(f"{fault}: {cause}. {advice}", failed=True)

    def _time_out(self) -> None:
        self._trace = replace(self._trace, timed_out=True)
        state = "was stopped. What it had done by then stands"
        if self._task and self._task.running:
            _still_running[self._key()] = self._task
            state = "may still be running. Do not assume that it failed"
        late = f"{self.call.name} timed out after {self._trace.timeout:g} s"
        self._finish(f"{late} and {state}. {_CHECK_FIRST}", failed=True)

    def _finish(self, text: str, failed: bool = False, images: tuple[Image, ...] = ()) -> None:
        trace = self._trace
        if trace.started is not None:
            ended = (self._ended or perf_counter()) - self._batch_began
            trace = replace(trace, seconds=ended - trace.started)
        # Keys go first: a cut through the middle of one would leave its first half.
        text = sendable(ERROR_PREFIX + text if failed else text)
        if len(text) > self._tools.max_result_chars:
            trace = replace(trace, cut_from=len(text))
            text = _cut(text, self._tools.max_result_chars)
        self.result = Result(self.call.id, text, failed, trace, images)
        if self._ledger and self._claimed:
            self._ledger.finish(self._number, self._function(), self.result)


def _complete(value: Any) -> Any:
    """A coroutine or a generator has not done its work yet."""
    if inspect.isawaitable(value):
        from toolkit.guards import background

        value = background.run(value)
    if isinstance(value, Iterator) and not isinstance(value, BytesIO):
        from toolkit.formats.results import read_all

        value = read_all(value)
    return value


def _cut(text: str, limit: int) -> str:
    notice = f"\n[Result cut: it had {len(text):,} characters. Ask for less to see the rest.]"
    return text[: max(limit - len(notice), limit // 2)] + notice
