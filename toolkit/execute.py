"""Running the calls of one reply, all at once. Whatever happens, each call gets one result."""

import inspect
import math
import threading
import traceback
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

from toolkit.errors import ToolError
from toolkit.formats import results as encoding
from toolkit.formats.values import ERROR_PREFIX, Call, Pause, Result, Trace
from toolkit.guards import threads
from toolkit.guards.keys import sendable
from toolkit.registry import Registry
from toolkit.tool import Tool

# Approved calls by pause, so that a cell which is run twice gets the first run's result.
_approved: dict[tuple[str, int, int], "_Job"] = {}


class Batch:
    def __init__(self, tools: Registry, calls: Sequence[Call], pause: Pause | None) -> None:
        self._tools, self._calls, self._pause = tools, calls, pause
        self._jobs: dict[int, _Job] = {}
        self._results: dict[int, Result] = {}
        self._began = perf_counter()

    def run(self) -> None:
        for number, call in enumerate(self._calls):
            try:
                self._jobs[number] = self._job(call, number)
                self._jobs[number].start()
            except ToolError as error:
                self._results[number] = self._result(call, str(error), True)
        for number, job in sorted(self._jobs.items(), key=lambda item: item[1].deadline):
            if not job.wait():
                self._results[number] = self._unfinished(number, job.timeout_message(), True)
        if any(job.take_interrupt() for job in self._jobs.values()):
            raise KeyboardInterrupt

    def results(self) -> list[Result]:
        """One result for each call, in order, however far `run` got."""
        return [self._results.get(n) or self._collect(n) for n in range(len(self._calls))]

    def _job(self, call: Call, number: int) -> "_Job":
        tool = self._tools.find(call.name)
        if not self._pause or call.id not in self._pause.decisions.keys() & self._pause.ids:
            if tool.approval:
                tool.parse(call.arguments)
                raise ToolError("This call needs approval and has none, so it did not run.")
            return _Job(tool, call)
        if denial := self._pause.denial(call.id):
            raise ToolError(denial)
        # By place, not by id: a change of format can rename ids, and an import can repeat them.
        twins = sum(other.id == call.id for other in self._calls[:number])
        key = (self._pause.token, self._pause.ids.index(call.id), twins)
        return _approved.setdefault(key, _Job(tool, call))

    def _collect(self, number: int) -> Result:
        call, job = self._calls[number], self._jobs.get(number)
        if job is None:
            return self._result(call, "The run was interrupted before this call ran.", True)
        if not job.done.is_set():
            return self._unfinished(number, job.interrupt_message(), False)
        return self._result(call, job.text, job.failed, **job.facts(self._began))

    def _unfinished(self, number: int, message: str, timed_out: bool) -> Result:
        job = self._jobs[number]
        facts = job.facts(self._began)
        job.given_up = message
        job.cancel()
        return self._result(self._calls[number], message, True, timed_out=timed_out, **facts)

    def _result(self, call: Call, text: str, failed: bool, **facts: Any) -> Result:
        # Keys go first: a cut through the middle of one would leave its first half.
        text, limit = (
            sendable(ERROR_PREFIX + text if failed else text),
            self._tools.max_result_chars,
        )
        if len(text) > limit:
            text, facts["cut_from"] = encoding.cut(text, limit), len(text)
        return Result(call.id, text, failed, Trace(**facts))


class _Job:
    """One call, on a thread of its own."""

    def __init__(self, tool: Tool, call: Call) -> None:
        self._tool, self._call = tool, call
        self._once = threading.Lock()
        self._started = perf_counter()
        self._ended: float | None = None
        self._ran = self._interrupted = False
        self._traceback = ""
        self.deadline = self._started + (tool.timeout or math.inf)
        self.done = threading.Event()
        self.text, self.failed, self.given_up = "", True, ""
        self.cancel: Callable[[], Any] = lambda: None

    def start(self) -> None:
        if self._once.acquire(blocking=False):
            threads.start(self._work)

    def wait(self) -> bool:
        # In slices, because Windows cannot interrupt a wait.
        while not self.done.wait(min(0.2, max(0, self.deadline - perf_counter()))):
            if perf_counter() >= self.deadline:
                return False
        return True

    def take_interrupt(self) -> bool:
        interrupted, self._interrupted = self._interrupted, False
        return interrupted

    def facts(self, batch_began: float) -> dict[str, Any]:
        if self.done.is_set() and not self._ran:
            return {"traceback": self._traceback}
        return {
            "started": max(0.0, self._started - batch_began),
            "seconds": (self._ended or perf_counter()) - self._started,
            "timeout": self._tool.timeout,
            "traceback": self._traceback,
        }

    def timeout_message(self) -> str:
        return (
            f"{self._call.name} timed out after {self._tool.timeout:g} s and may still be running. "
            "Do not assume that it failed: check before repeating it, or tell the user."
        )

    def interrupt_message(self) -> str:
        return (
            f"The run was interrupted while {self._call.name} was running, so its outcome is "
            "unknown. Check before repeating it."
        )

    def _work(self) -> None:
        advice = "Try other arguments or another tool, or tell the user."
        fault = f"{self._call.name} failed"
        try:
            invoke = self._tool.bind(self._call.arguments)
            self._ran = True
            value = invoke()
            if inspect.isawaitable(value):
                from toolkit.guards import background

                patience = min(2, (self._tool.timeout or math.inf) / 4)
                value = background.wait_for(value, patience, lambda f: setattr(self, "cancel", f))
            if inspect.isgenerator(value):  # its body has not run yet
                value = list(value)
            fault = f"{self._call.name} ran, but its result cannot be sent as JSON"
            advice = "Do not repeat the call; tell the user."
            self.text, self.failed = encoding.encode(value), False
        except ToolError as error:
            self.text = str(error) or f"{fault}. {advice}"
        except KeyboardInterrupt:
            self.text, self._interrupted = self.interrupt_message(), True
        except BaseException as error:
            own_frames = error.__traceback__ and error.__traceback__.tb_next
            report = traceback.TracebackException(type(error), error, own_frames)
            self._traceback = sendable("".join(report.format()))
            cause = f"{type(error).__name__}: {str(report).rstrip('.')}"
            self.text = self.given_up or f"{fault}: {cause}. {advice}"
        finally:
            self._ended = perf_counter()
            self.done.set()
