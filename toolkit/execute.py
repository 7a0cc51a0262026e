"""Running the calls of one reply. Whatever happens, each call gets one result."""

import inspect
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

from toolkit.errors import TimedOut, ToolError, keep_transcript
from toolkit.formats.jsontext import canonical
from toolkit.formats.values import APPROVED, ERROR_PREFIX, Call, Image, Result, Trace
from toolkit.guards.keys import sendable
from toolkit.guards.timeouts import GRACE_SECONDS, TimeLimit
from toolkit.registry import Registry, Tool
from toolkit.transcript import Transcript

if TYPE_CHECKING:
    from toolkit.guards.approvals import Ticket
    from toolkit.guards.background import Task

_CHECK_FIRST = "Check before repeating it, or tell the user."
# Calls that could not be stopped. Process-wide, as a cell that is run again makes a new registry.
_unstopped: dict[tuple[str, str], list[Callable[[], bool]]] = {}


def run_calls(chat: Transcript, tools: Registry) -> Transcript:
    """Run the open calls in the model's order, and add their results.

    Calls of `concurrent` tools overlap. Any other waits for those before it, and runs alone.
    """
    tickets = chat.tickets(use_approval=True)
    began = perf_counter()
    jobs = [Job(call, tools, tickets.get(n), began) for n, call in enumerate(chat.open_calls)]
    overlapping: list[Job] = []
    try:
        for job in jobs:
            if job.tool and job.tool.concurrent:
                overlapping.append(job)
            else:
                _wait_for(overlapping)
            job.start()
        _wait_for(overlapping)
    except BaseException as error:
        keep_transcript(error, _with_results(chat, jobs))
        raise
    return _with_results(chat, jobs)


def _wait_for(jobs: list["Job"]) -> None:
    for job in sorted(jobs, key=lambda job: job.deadline):
        job.stop_at_deadline()
    for job in jobs:
        job.collect()
    jobs.clear()


def _with_results(chat: Transcript, jobs: list["Job"]) -> Transcript:
    answers = [job.result or job.interrupt() for job in jobs]
    notes = [job.note for job in jobs if job.note]
    for note in notes:
        print(note)
    return chat.with_results(answers, notes)


class Job:
    """One call, from its arguments to its result. It has a ticket if its batch was paused."""

    def __init__(self, call: Call, tools: Registry, ticket: "Ticket | None", began: float) -> None:
        self.call = call
        self.tool = tools.find(call.name) if call.name in tools else None
        self.result: Result | None = None
        self.note = ""  # for the person, not for the model
        self.deadline = math.inf
        self._tools = tools
        self._ticket = ticket
        self._batch_began = began
        self._trace = Trace()
        self._thread: Task | None = None  # if the call is concurrent
        self._tasks: list[Task] = []  # that thread, and any coroutine

    def start(self) -> None:
        """Run the call here, to its end, or start it on a thread if it is concurrent."""
        try:
            if self._ticket and self._ticket.used:
                self._report_earlier_run(self._ticket)
            elif self._ticket and self._ticket.refusal:
                raise ToolError(self._ticket.refusal)
            elif not self.call.hosted:
                self._run(self._tools.find(self.call.name))
            elif self._claim():
                self._finish(APPROVED)
        except (KeyboardInterrupt, TimedOut):
            raise
        except BaseException as error:
            self._fail(error)

    def _run(self, tool: Tool) -> None:
        invoke = tool.bind(self.call.arguments)
        if tool.approval and not self._ticket:
            raise ToolError("This call needs approval and has none, so it did not run.")
        if _unstopped and any(running() for running in _unstopped.get(self._key(), ())):
            raise ToolError("The same call is still running, so it was not started again.")
        if not self._claim():
            return
        self._trace = Trace(perf_counter() - self._batch_began, timeout=tool.timeout)
        self.deadline = perf_counter() + (tool.timeout or math.inf)
        if tool.concurrent:
            self._thread = self._new_task().start(lambda: self._work(invoke), tool.timeout)
            return
        limit = TimeLimit(tool.timeout)
        try:
            self._finish(*limit.run(lambda: self._work(invoke)))
        except (TimedOut, Exception):
            if not limit.expired:
                raise
            self._time_out(limit.leftovers)

    def _work(self, invoke: Callable[[], Any]) -> tuple[str, tuple[Image, ...]]:
        try:
            value = invoke()
            if inspect.isawaitable(value):
                value = self._new_task().start_async(value).result()
            if type(value) is str:
                return value, ()
            if _is_plain(value):
                return json.dumps(value, ensure_ascii=False), ()
            from toolkit.formats.results import encode

            return encode(value, self.call.name)
        finally:
            seconds = perf_counter() - self._batch_began - (self._trace.started or 0)
            self._trace = replace(self._trace, seconds=seconds)

    def _new_task(self) -> "Task":
        from toolkit.guards.background import Task

        self._tasks.append(Task())
        return self._tasks[-1]

    def stop_at_deadline(self) -> None:
        if self._thread and not self._thread.wait(self.deadline):
            self._stop()

    def collect(self) -> None:
        """Take the outcome of a concurrent call."""
        if self.result or not self._thread:
            return
        if self._thread.stopped:
            self._time_out()
        elif isinstance(error := self._thread.outcome.exception(), KeyboardInterrupt):
            raise error
        elif error:
            self._fail(error)
        else:
            self._finish(*self._thread.outcome.result())

    def interrupt(self) -> Result:
        """The result of a call that the run stopped before or during."""
        outcome = self._thread.outcome if self._thread else None
        if outcome and outcome.done() and not isinstance(outcome.exception(), KeyboardInterrupt):
            self.collect()
        elif self._trace.started is None and self._ticket and self._ticket.used:
            self._report_earlier_run(self._ticket)
        if self.result:
            return self.result
        if self._trace.started is None:
            return self._finish("The run was interrupted before this call ran.", failed=True)
        self._stop()
        cause = f"The run was interrupted while {self.call.name} was running"
        return self._finish(f"{cause}, so its outcome is unknown. {_CHECK_FIRST}", failed=True)

    def _stop(self) -> None:
        for task in self._tasks:
            task.stop()
            _unstopped.setdefault(self._key(), []).append(task.is_running)

    def _key(self) -> tuple[str, str]:
        return self._tools.find(self.call.name).author, canonical(self.call.arguments)

    def _claim(self) -> bool:
        """Take the call's one run under its approval, unless another process just has."""
        if self._ticket and not self._ticket.claim(self.tool.function if self.tool else None):
            self._report_earlier_run(self._ticket)
        return self.result is None

    def _report_earlier_run(self, ticket: "Ticket") -> None:
        self.result = ticket.earlier_result(self.tool.function if self.tool else None)
        self.note = f"{self.call.name} already ran under this approval, and was not run again."

    def _fail(self, error: BaseException) -> None:
        from toolkit.formats.faults import describe_failure

        text, traceback, self.note = describe_failure(error, self.call.name, bool(self._tasks))
        self._trace = replace(self._trace, traceback=sendable(traceback))
        self._finish(text, failed=True)

    def _time_out(self, leftovers: Sequence[Callable[[], bool]] = ()) -> None:
        state = "was stopped. What it had done by then stands"
        for task in self._tasks:
            task.wait(self.deadline + GRACE_SECONDS)
        checks = [*leftovers, *(task.is_running for task in self._tasks)]
        if any(running() for running in checks):
            _unstopped[self._key()] = checks
            state = "may still be running. Do not assume that it failed"
        seconds = self._trace.timeout or 0
        self._trace = replace(self._trace, timed_out=True, seconds=self._trace.seconds or seconds)
        late = f"{self.call.name} timed out after {seconds:g} s"
        self._finish(f"{late} and {state}. {_CHECK_FIRST}", failed=True)

    def _finish(self, text: str, images: tuple[Image, ...] = (), failed: bool = False) -> Result:
        # Keys go first: a cut through the middle of one would leave its first half.
        text = sendable(ERROR_PREFIX + text if failed else text)
        if len(text) > self._tools.max_result_chars:
            from toolkit.formats.results import cut

            self._trace = replace(self._trace, cut_from=len(text))
            text = cut(text, self._tools.max_result_chars)
        self.result = Result(self.call.id, text, failed, self._trace, images)
        if self._ticket:
            self._ticket.note_result(self.result)
        return self.result


def _is_plain(value: Any, depth: int = 8) -> bool:
    """Whether it is JSON as it stands, and no provider's image block."""
    if type(value) is dict and depth and "image" not in str(value.get("type")):
        return all(type(key) is str and _is_plain(item, depth - 1) for key, item in value.items())
    if type(value) is list and depth:
        return all(_is_plain(item, depth - 1) for item in value)
    if type(value) is float:
        return math.isfinite(value)
    return type(value) in (str, int, bool, type(None))
