"""Work that goes on beside the caller: functions on threads, and coroutines on a shared loop.

The loop has a thread of its own, as a kernel's loop is busy with the cell. All the threads are
daemons, so that a hung tool cannot keep Python from exiting.
"""

import asyncio
import math
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any

from toolkit.errors import TimedOut
from toolkit.guards.stopping import raise_in_thread
from toolkit.guards.timeouts import TimeLimit
from toolkit.settings import IN_BROWSER

_parent: ContextVar["Task | None"] = ContextVar("parent", default=None)
# Process-wide, so that an async client which one tool made still works in the next.
_loop: asyncio.AbstractEventLoop | None = None
_loop_lock = threading.Lock()


class Task:
    """One piece of work. `outcome` gets what it returned or raised."""

    def __init__(self) -> None:
        self.outcome: Future[Any] = Future()
        self.outcome.set_running_or_notify_cancel()
        self._children: list[Task] = []
        self._lock = threading.Lock()
        self._thread: int | None = None  # where its code is running
        self._coroutine: asyncio.Task[None] | None = None
        self.stopped = False

    def is_running(self) -> bool:
        return not self.outcome.done() or any(child.is_running() for child in self._children)

    def start(self, work: Callable[[], Any], seconds: float | None = None) -> "Task":
        if IN_BROWSER:
            # With no threads, the page's loop runs it during any `time.sleep`. Nothing else runs
            # while it is busy, so it has to stop itself after `seconds`.
            asyncio.get_event_loop().call_soon(self._call, lambda: TimeLimit(seconds).run(work))
        else:
            # The copied context sends a tool's prints to the cell that is running.
            threading.Thread(
                target=copy_context().run, args=[self._call, work], daemon=True
            ).start()
        return self

    def start_async(self, awaitable: Awaitable[Any]) -> "Task":
        asyncio.run_coroutine_threadsafe(self._await(awaitable), _shared_loop())
        return self

    def wait(self, deadline: float = math.inf) -> bool:
        """Whether it has ended, with its children, when `time.perf_counter()` reaches this."""
        while not self.outcome.done() and (left := deadline - time.perf_counter()) > 0:
            if IN_BROWSER:
                time.sleep(0.005)
                continue
            with suppress(TimeoutError):  # in slices, as only the main thread's wait can be broken
                self.outcome.exception(min(left, 0.1))
        if self.stopped:
            for child in self._children:
                child.wait(deadline)
            return not self.is_running()
        return self.outcome.done()

    def result(self) -> Any:
        """Wait for what it returns. An interrupt or a time limit stops it."""
        try:
            self.wait()
        except BaseException:
            self.stop()
            raise
        return self.outcome.result()

    def stop(self) -> None:
        """Ask it to stop. Code that waits outside Python stops only when that wait is over."""
        global _loop
        with self._lock:
            if self.stopped:
                return
            self.stopped = True
            if self._coroutine:
                loop = self._coroutine.get_loop()
                loop.call_soon_threadsafe(self._coroutine.cancel)
                holds_loop = asyncio.current_task(loop) is self._coroutine
            if self._thread and not IN_BROWSER and (not self._coroutine or holds_loop):
                raise_in_thread(self._thread)
                if self._coroutine and loop is _loop:
                    _loop = None  # so that other tools need not wait for it
        for child in self._children:
            child.stop()

    def _call(self, work: Callable[[], Any]) -> None:
        try:
            try:
                self._begin()
                value = work()
            finally:
                self._end()
        except BaseException as error:
            self.stopped |= isinstance(error, TimedOut)
            self.outcome.set_exception(error)
        else:
            self.outcome.set_result(value)

    async def _await(self, awaitable: Awaitable[Any]) -> None:
        _parent.set(self)
        self._coroutine = asyncio.current_task()
        try:
            try:
                self._begin()
                value = await awaitable
            finally:
                self._end()
        except BaseException as error:  # SystemExit would otherwise stop the loop itself
            self.outcome.set_exception(error)
        else:
            self.outcome.set_result(value)

    def _begin(self) -> None:
        with self._lock:
            if self.stopped:
                raise TimedOut
            self._thread = threading.get_ident()

    def _end(self) -> None:
        with self._lock:
            self._thread = None


def run(awaitable: Awaitable[Any]) -> Any:
    """Await from plain code, even inside a kernel."""
    return Task().start_async(awaitable).result()


class _ChildThreads(ThreadPoolExecutor):
    """Makes `asyncio.to_thread` start a child of the task, which is stopped with it."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        child = Task().start(lambda: fn(*args, **kwargs))
        if parent := _parent.get():
            parent._children.append(child)
        return child.outcome


def _shared_loop() -> asyncio.AbstractEventLoop:
    global _loop
    if IN_BROWSER:
        return asyncio.get_event_loop()
    with _loop_lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            _loop.set_default_executor(_ChildThreads())
            threading.Thread(target=_serve, args=[_loop], name="async tools", daemon=True).start()
        return _loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt, TimedOut):
            loop.run_forever()
