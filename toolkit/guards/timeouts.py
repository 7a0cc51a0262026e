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
from typing import TypeVar

from toolkit.errors import TimedOut
from toolkit.settings import IN_BROWSER

T = TypeVar("T")
# How long stopped code has for its `finally` blocks, before it is stopped again.
GRACE_SECONDS = 0.5


class TimeLimit:
    """`TimeLimit(5).run(work)` gives what `work()` returns, or raises `TimedOut`.

    Limits can be nested. `expired` says whether it was this one that ran out.
    """

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self.running = False
        self.expired = False
        self.leftovers: list[Callable[[], bool]] = []  # each says whether it is still running

    def run(self, work: Callable[[], T]) -> T:
        if self.seconds is None:
            return work()
        self.caller = sys._getframe()
        tracer, profiler = sys.gettrace(), sys.getprofile()
        with self._timer(min(self.seconds, threading.TIMEOUT_MAX)):
            try:
                self.running = True
                value = work()
            finally:
                self.running = False
                if self.expired:
                    sys.settrace(tracer)
                    sys.setprofile(profiler)
        if self.expired:  # the work caught it, and was cut short all the same
            raise TimedOut
        return value

    def _timer(self, seconds: float) -> AbstractContextManager[None]:
        on_main_thread = threading.current_thread() is threading.main_thread()
        if on_main_thread and hasattr(signal, "setitimer") and not IN_BROWSER:
            return self._alarm(seconds)
        from toolkit.guards import stopping

        timer = stopping.polling if IN_BROWSER else stopping.watchdog
        return timer(self, seconds, GRACE_SECONDS)

    @contextmanager
    def _alarm(self, seconds: float) -> Iterator[None]:
        outer_seconds, outer_interval = signal.getitimer(signal.ITIMER_REAL)
        if 0 < outer_seconds < seconds:  # an outer limit ends first
            yield
            return
        outer_handler = signal.signal(signal.SIGALRM, self._on_alarm)
        began = perf_counter()
        signal.setitimer(signal.ITIMER_REAL, seconds, GRACE_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, outer_handler)
            if outer_seconds:
                left = max(outer_seconds - (perf_counter() - began), 0.001)
                signal.setitimer(signal.ITIMER_REAL, left, outer_interval)

    def _on_alarm(self, signum: int, frame: FrameType | None) -> None:
        if self.running:
            from toolkit.guards import stopping

            stopping.interrupt(self, frame)
