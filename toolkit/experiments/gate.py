"""The cap on live requests. It sits under the SDK, so that retries count too."""

import threading
from contextvars import ContextVar
from typing import Any

from toolkit.recording.sdk_errors import unwrapped_error

_current: ContextVar[tuple["Gate", bool] | None] = ContextVar("gate", default=None)


class Gate:
    def __init__(self, cap: int) -> None:
        self.cap, self.sent = cap, 0
        self.closed_because, self.interrupted = "", False
        self._lock = threading.Lock()

    def guard(self, client: Any, live: bool) -> None:
        """From now on, whatever this thread sends through the client has to pass."""
        _current.set((self, live))
        with self._lock:
            # The hook stays on the client, where it ignores all other threads.
            if _admit not in (hooks := client._client.event_hooks["request"]):
                hooks.append(_admit)

    def interrupt(self) -> None:
        self.closed_because, self.interrupted = "The experiment was interrupted.", True

    def admit(self, live: bool) -> None:
        with self._lock:
            if live and self.sent >= self.cap and not self.closed_because:
                self.closed_because = f"The cap of {self.cap} live requests was reached."
            if self.closed_because:
                raise unwrapped_error(self.closed_because)
            self.sent += live


def _admit(_request: Any) -> None:
    if current := _current.get():
        gate, live = current
        gate.admit(live)
