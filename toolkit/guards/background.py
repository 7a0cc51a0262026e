"""The event loop that async tools share. It has its own thread, as a kernel's loop is busy."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from toolkit.guards import threads

_loop: asyncio.AbstractEventLoop | None = None
_lock = threading.Lock()


def wait_for(
    awaitable: Awaitable[Any], patience: float, on_start: Callable[[Callable[[], Any]], None]
) -> Any:
    """Await on the shared loop, from another thread. `on_start` is given a way to cancel.

    A tool that blocks the loop must not take the others with it: when the loop does not pick
    this one up within `patience` seconds, a new loop takes over.
    """
    began, claim = threading.Event(), threading.Lock()

    async def guarded() -> tuple[Any, BaseException | None]:
        if not claim.acquire(blocking=False):
            return None, None
        began.set()
        try:
            return await awaitable, None
        except BaseException as error:  # SystemExit would otherwise stop the loop itself
            return None, error

    loop = _shared()
    future = asyncio.run_coroutine_threadsafe(guarded(), loop)
    if not began.wait(patience) and claim.acquire(blocking=False):
        _shared(stuck=loop)
        return wait_for(awaitable, patience, on_start)
    on_start(future.cancel)
    value, error = future.result()
    if error:
        raise error
    return value


def _shared(stuck: asyncio.AbstractEventLoop | None = None) -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None or _loop is stuck:
            _loop = asyncio.new_event_loop()
            _loop.set_default_executor(_DaemonThreads())
            threading.Thread(target=_serve, args=[_loop], name="async tools", daemon=True).start()
        return _loop


class _DaemonThreads(ThreadPoolExecutor):
    """For `asyncio.to_thread`. The loop accepts only this class of executor."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def work() -> None:
            try:
                future.set_result(fn(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        threads.start(work)
        return future


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
