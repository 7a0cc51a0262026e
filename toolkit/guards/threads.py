"""Daemon threads, reused when idle. Python waits for a real pool at exit, hung tools included."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import Thread, current_thread

_Inbox = SimpleQueue[Callable[[], object]]
_idle: deque[tuple[Thread, _Inbox]] = deque()


def start(work: Callable[[], object]) -> None:
    """Begin `work` at once, however many others are running. It must not raise."""
    # The copied context sends a tool's prints to the cell that is running.
    work = partial(copy_context().run, work)
    with suppress(IndexError):
        thread, inbox = _idle.pop()
        if thread.is_alive():  # threads do not survive a fork
            inbox.put(work)
            return
    inbox = SimpleQueue()
    inbox.put(work)
    Thread(target=_serve, args=[inbox], name="tool", daemon=True).start()


def _serve(inbox: _Inbox) -> None:
    while True:
        inbox.get()()
        _idle.append((current_thread(), inbox))
