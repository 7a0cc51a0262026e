"""Running a learner's work so that its accidents stay small. This is not a security boundary."""

import asyncio
import ctypes
import inspect
import io
import os
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, NoReturn
from unittest.mock import patch

_TICK = 0.05
_MOST_PRINTED, _MOST_LINES = 1000, 10


class Wrong(BaseException):
    """Names a mistake. It is no `Exception`, so that the learner's own handlers let it through."""


class _Stop(BaseException):
    pass


class _Park(BaseException):
    """For a loop that catches everything: the thread goes to sleep while making the exception."""

    def __init__(self) -> None:
        threading.Event().wait()


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: _MOST_PRINTED - self.tell()])
        return len(text)

    def opening(self) -> str:
        lines = self.getvalue().splitlines()
        cut = len(lines) > _MOST_LINES or self.tell() == _MOST_PRINTED
        return "\n".join(lines[:_MOST_LINES] + ["..."] * cut)


def contain(job: Callable[[], Any], seconds: float) -> tuple[BaseException | None, str]:
    """Run `job` offline. Returns what it raised, if anything, and the start of what it printed."""
    raised: list[BaseException] = []

    def work() -> None:
        try:
            if inspect.iscoroutine(outcome := job()):
                asyncio.run(outcome)
        except BaseException as error:
            raised.append(error)

    thread, printed = threading.Thread(target=work, daemon=True), _Printed()
    with (
        patch.dict(os.environ, TOOLKIT_LIVE="0"),
        # The work may also hold a live client that an earlier cell made.
        patch("httpx2.HTTPTransport.handle_request", _refuse),
        patch("httpx2.AsyncHTTPTransport.handle_async_request", _refuse),
        redirect_stdout(printed),
        redirect_stderr(printed),
    ):
        thread.start()
        try:
            finished = _wait(thread, seconds)
        finally:
            _stop(thread)
    if not finished:
        raised[:] = [Wrong(f"It was still running after {seconds:g} s. Is there an endless loop?")]
    return next(iter(raised), None), printed.opening()


def _refuse(*_: Any) -> NoReturn:
    raise Wrong("It tried to make a live request. Use the client or model that it is passed.")


def _wait(thread: threading.Thread, seconds: float) -> bool:
    while thread.is_alive() and seconds > 0:
        thread.join(_TICK)
        # An SDK takes seconds to import on a slow laptop, and that is not the learner's doing.
        frame = sys._current_frames().get(thread.ident or 0)
        stack = traceback.walk_stack(frame) if frame else ()
        if not any("importlib._bootstrap" in f.f_code.co_filename for f, _ in stack):
            seconds -= _TICK
    return not thread.is_alive()


def _stop(thread: threading.Thread) -> None:
    for signal in (_Stop, _Stop, _Park):
        if thread.is_alive():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident or 0), ctypes.py_object(signal)
            )
            thread.join(0.5)
