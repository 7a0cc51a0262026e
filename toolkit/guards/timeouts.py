"""Stopping code that runs too long, on the thread where it runs.

On the main thread of Linux and macOS, which is where cells run, an alarm interrupts almost
anything. Elsewhere Python can stop only Python code: a wait is stopped when it ends.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from time import perf_counter
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")
# How long stopped code has for its `finally` blocks, before it is stopped again.
GRACE_SECONDS = 0.5
IN_BROWSER = sys.platform == "emscripten"
if IN_BROWSER:
    from toolkit.guards import browser


class TimedOut(BaseException):
    """Not an `Exception`, so that the usual handlers let it through."""


class TimeLimit:
    """`TimeLimit(5).run(work)` gives what `work()` returns, or raises `TimedOut`.

    Limits can be nested. `expired` says whether it was this one that ran out.
    """

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self.expired = False
        self._running = False

    def run(self, work: Callable[[], T]) -> T:
        if self.seconds is None:
            return work()
        self._caller = sys._getframe()
        self._deadline = perf_counter() + self.seconds
        tracer = sys.gettrace()
        with self._timer(self.seconds):
            try:
                self._running = True
                return work()
            finally:
                self._running = False
                if sys.gettrace() is not tracer:
                    sys.settrace(tracer)

    def _timer(self, seconds: float) -> AbstractContextManager[None]:
        if IN_BROWSER:
            return browser.polling(self._poll)
        if hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread():
            return self._alarm(seconds)
        return self._watchdog(seconds)

    @contextmanager
    def _alarm(self, seconds: float) -> Iterator[None]:
        outer_seconds, outer_interval = signal.getitimer(signal.ITIMER_REAL)
        if 0 < outer_seconds < seconds:  # an outer limit ends first
            yield
            return
        outer_handler = signal.signal(signal.SIGALRM, self._on_alarm)
        began = perf_counter()
        signal.setitimer(signal.ITIMER_REAL, min(seconds, threading.TIMEOUT_MAX), GRACE_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, outer_handler)
            if outer_seconds:
                left = max(outer_seconds - (perf_counter() - began), 0.001)
                signal.setitimer(signal.ITIMER_REAL, left, outer_interval)

    def _on_alarm(self, signum: int, frame: FrameType | None) -> None:
        if not self._running:
            return
        if self.expired:
            # It caught the first one. The next line that it runs, in its handler, raises again.
            sys.settrace(self._check_clock)
            while frame and frame is not self._caller:
                frame.f_trace = self._check_clock
                frame = frame.f_back
        self.expired = True
        raise TimedOut

    def _check_clock(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line" and self._running and perf_counter() >= self._deadline:
            self.expired = True
            raise TimedOut
        return self._check_clock

    def _poll(self) -> None:
        late = perf_counter() - self._deadline
        if self._running and late >= (GRACE_SECONDS if self.expired else 0):
            self.expired = True
            raise TimedOut

    @contextmanager
    def _watchdog(self, seconds: float) -> Iterator[None]:
        target = threading.get_ident()
        finished, lock = threading.Event(), threading.Lock()

        def watch() -> None:
            wait = min(seconds, threading.TIMEOUT_MAX)
            while not finished.wait(wait):
                with lock:
                    if self._running:
                        self.expired = True
                        raise_in_thread(target)
                wait = GRACE_SECONDS

        threading.Thread(target=watch, name="time limit", daemon=True).start()
        try:
            yield
        finally:
            with lock:  # so that nothing is raised here once the work is over
                finished.set()


def raise_in_thread(thread: int) -> None:
    """Have `TimedOut` raised in another thread, as soon as it next runs Python code."""
    import ctypes

    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(TimedOut))
