"""Time limits in a browser, which has neither signals nor threads to interrupt code with.

Each loop, call and sleep polls the limits that it runs under, and so does any task that it starts.
"""

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import CodeType
from typing import Any

_monitoring: Any = vars(sys)["monitoring"]  # new in Python 3.12
_TOOL_ID = 4  # one of those that Python leaves free
# The standard library has the event loop, and this folder does the stopping.
_MUST_FINISH = (str(Path(asyncio.__file__).parents[1]), str(Path(__file__).parent), "<frozen")
_polls: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("polls", default=())
_polls_of_every_task: list[Callable[[], None]] = []
_real_sleep = time.sleep


@contextmanager
def polling(poll: Callable[[], None]) -> Iterator[None]:
    """Inside the block, `poll` is called often. It stops the code by raising."""
    outer = _polls.set((*_polls.get(), poll))
    _polls_of_every_task.append(poll)
    _monitoring.set_events(_TOOL_ID, _monitoring.events.JUMP | _monitoring.events.PY_START)
    try:
        yield
    finally:
        _polls.reset(outer)
        _polls_of_every_task.remove(poll)
        if not _polls_of_every_task:  # Monitoring slows everything down.
            _monitoring.set_events(_TOOL_ID, 0)


def _on_event(code: CodeType, *_: object) -> object:
    if code.co_filename.startswith(_MUST_FINISH):
        return _monitoring.DISABLE
    for poll in _polls.get():
        poll()
    return None


def _sleep_in_slices(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while True:
        _real_sleep(min(seconds, 0.05))
        for poll in _polls.get():
            poll()
        seconds = end - time.perf_counter()
        if seconds <= 0:
            return


vars(time)["sleep"] = _sleep_in_slices
_monitoring.use_tool_id(_TOOL_ID, "time limits")
_monitoring.register_callback(_TOOL_ID, _monitoring.events.JUMP, _on_event)
_monitoring.register_callback(_TOOL_ID, _monitoring.events.PY_START, _on_event)
