"""How a time limit stops code: at an alarm, from another thread, or in a browser."""

import inspect
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, NoReturn

from toolkit.errors import TimedOut
from toolkit.settings import IN_BROWSER

if TYPE_CHECKING:
    from toolkit.guards.timeouts import TimeLimit

# A browser has neither signals nor threads. There, running code checks the limits that it is under.
_checks: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("checks", default=())
_polled: set["TimeLimit"] = set()
_monitoring: Any = getattr(sys, "monitoring", None)  # new in Python 3.12
_TOOL_ID = 4  # one of those that Python leaves free
# The standard library has the event loop, and this folder does the stopping.
_MUST_FINISH = (str(Path(threading.__file__).parent), str(Path(__file__).parent), "<frozen")


def interrupt(limit: "TimeLimit", frame: FrameType | None) -> NoReturn:
    """Raise in the code that the alarm found running. It may tidy up, but it may not carry on."""
    for waiting in _frames(frame, limit):
        _stop_awaited(waiting.f_locals.get("self"), limit)

    def on_line(frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line" and limit.running:
            raise TimedOut
        return on_line

    def stop_for_good(frame: FrameType | None) -> NoReturn:
        """If this is caught too, the first line of the handler raises again, outside its `try`."""
        sys.settrace(on_line)
        for running in _frames(frame, limit):
            running.f_trace = on_line
        raise TimedOut

    def on_call(frame: FrameType, event: str, argument: Any) -> None:
        finalising = (
            frame.f_code.co_flags & inspect.CO_GENERATOR or frame.f_code.co_name == "__del__"
        )
        if event in ("call", "c_call") and limit.running and not (sys.exception() or finalising):
            stop_for_good(frame)

    if limit.expired:
        stop_for_good(frame)
    limit.expired = True
    sys.setprofile(on_call)
    raise TimedOut


def _frames(frame: FrameType | None, limit: "TimeLimit") -> Iterator[FrameType]:
    while frame and frame is not limit.caller:
        yield frame
        frame = frame.f_back


def _stop_awaited(awaited: object, limit: "TimeLimit") -> None:
    """Ending a wait does not end what it was waiting for."""
    if isinstance(awaited, subprocess.Popen):
        import psutil

        with suppress(psutil.Error, AttributeError):  # it has ended, or has not yet started
            process = psutil.Process(awaited.pid)
            for one in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    one.kill()
    elif isinstance(awaited, Future) and not awaited.cancel():
        limit.leftovers.append(lambda: not awaited.done())
    elif isinstance(awaited, threading.Thread):
        limit.leftovers.append(lambda: awaited.ident in sys._current_frames())


@contextmanager
def watchdog(limit: "TimeLimit", seconds: float, grace: float) -> Iterator[None]:
    target = threading.get_ident()
    finished, lock = threading.Event(), threading.Lock()

    def watch() -> None:
        wait = seconds
        while not finished.wait(wait):
            with lock:
                if limit.running:
                    limit.expired = True
                    raise_in_thread(target)
            wait = grace

    threading.Thread(target=watch, name="time limit", daemon=True).start()
    try:
        yield
    finally:
        with lock:  # so that nothing is raised here once the work is over
            finished.set()


def raise_in_thread(thread: int) -> None:
    """Have `TimedOut` raised in another thread, as soon as it next runs Python code."""
    import ctypes

    send = ctypes.pythonapi.PyThreadState_SetAsyncExc
    # Until some thread takes such an exception, Python 3.11 hangs any thread that is being traced.
    # So this one takes a harmless one. The other still gets its own when it wakes.
    with suppress(InterruptedError):
        send(ctypes.c_ulong(thread), ctypes.py_object(TimedOut))
        send(ctypes.c_ulong(threading.get_ident()), ctypes.py_object(InterruptedError))
        time.sleep(0)


@contextmanager
def polling(limit: "TimeLimit", seconds: float, grace: float) -> Iterator[None]:
    deadline = time.perf_counter() + seconds

    def check() -> None:
        late = time.perf_counter() - deadline
        if limit.running and late >= (grace if limit.expired else 0):
            limit.expired = True
            raise TimedOut

    outer = _checks.set((*_checks.get(), check))
    _polled.add(limit)
    _monitoring.set_events(_TOOL_ID, _monitoring.events.JUMP | _monitoring.events.PY_START)
    try:
        yield
    finally:
        _checks.reset(outer)
        _polled.remove(limit)
        if not _polled:  # Monitoring slows everything down.
            _monitoring.set_events(_TOOL_ID, 0)


def _on_event(code: CodeType, *_: object) -> object:
    if code.co_filename.startswith(_MUST_FINISH):
        return _monitoring.DISABLE
    for check in _checks.get():
        check()
    return None


def _sleep(seconds: float, real_sleep: Callable[[float], None] = time.sleep) -> None:
    """`time.sleep`, in slices, so that a limit can end it."""
    end = time.perf_counter() + seconds
    while True:
        real_sleep(min(seconds, 0.05))
        for check in _checks.get():
            check()
        if (seconds := end - time.perf_counter()) <= 0:
            return


if IN_BROWSER:
    vars(time)["sleep"] = _sleep
    _monitoring.use_tool_id(_TOOL_ID, "time limits")
    _monitoring.register_callback(_TOOL_ID, _monitoring.events.JUMP, _on_event)
    _monitoring.register_callback(_TOOL_ID, _monitoring.events.PY_START, _on_event)
