"""Reading a streamed reply, so that whatever goes wrong, what came is kept."""

import math
import re
from collections.abc import Iterator
from importlib import import_module
from time import monotonic
from typing import TYPE_CHECKING, Any

import httpx2

from toolkit.errors import ToolkitError
from toolkit.formats.base import OnFragment
from toolkit.formats.jsontext import Json, as_dict
from toolkit.formats.streams import fold
from toolkit.formats.values import Fragment
from toolkit.guards import keys

if TYPE_CHECKING:
    from toolkit.sdk import Request


def read_stream(request: "Request", stream: Any, on_fragment: OnFragment | None) -> None:
    response = request.response
    # A sign-in page, or a server that ignores `stream`, sends one whole body.
    labelled = re.search("event-?stream", response.headers.get("content-type", ""))
    if not labelled and response.read().lstrip().startswith((b"{", b"<")):
        request.read_body()
        return
    events = _Events(stream, request.wire.PROVIDER)

    def pass_on(fragment: Fragment) -> None:
        try:
            if on_fragment and not events.error:
                on_fragment(fragment)
        except (Exception, KeyboardInterrupt) as error:
            events.error = error

    fragments = _WithoutKeys(pass_on)
    request.keep(fold(request.wire, events.read(), fragments.add))
    fragments.flush()
    if events.error:
        raise events.error


class _Events(httpx2.SyncByteStream):
    """The SDK's events, until `error` is set.

    The SDK hides pings, so this also wraps the bytes that the SDK reads, to time out on them.
    """

    def __init__(self, stream: Any, provider: str) -> None:
        self.error: BaseException | None = None
        self._stream = stream
        self._sdk = import_module(provider)
        self._bytes = stream.response.stream
        stream.response.stream = self
        timeouts = stream.response.request.extensions.get("timeout", {})
        self._patience = timeouts.get("read") or math.inf
        self._last_event = monotonic()

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._bytes:
            yield chunk
            if monotonic() - self._last_event > self._patience:
                raise httpx2.ReadTimeout("The server sent only pings.")

    def close(self) -> None:
        self._bytes.close()

    def read(self) -> Iterator[Json]:
        try:
            for event in map(as_dict, self._stream):
                if event.get("type") not in ("ping", "keepalive"):
                    yield event
                    self._last_event = monotonic()
                if self.error:
                    return
        except (httpx2.TimeoutException, self._sdk.APITimeoutError):
            self.error = self._sdk.APITimeoutError(self._stream.response.request)
        except (httpx2.TransportError, self._sdk.APIConnectionError):
            pass  # the reply has no ending, so it reads as cut off
        except ValueError as error:
            self.error = ToolkitError(
                f"An event in the server's stream is not JSON in UTF-8 ({error}), so nothing in "
                "the reply was run. Check the server, or any proxy in front of it."
            )
        except (Exception, KeyboardInterrupt) as error:
            self.error = error


class _WithoutKeys:
    """Passes fragments on, but holds back those that may be the start of a key."""

    def __init__(self, on_fragment: OnFragment) -> None:
        self._on_fragment = on_fragment
        self._keys = keys.known()
        self._held: dict[int | None, list[Fragment]] = {}

    def add(self, fragment: Fragment) -> None:
        held = self._held.setdefault(fragment.call, [])
        held.append(fragment)
        text = "".join(piece.text for piece in held)
        if any(key in text for key in self._keys):
            text = keys.redact(text)
            held[:] = [fragment._replace(text=text)]
        if not any(text.endswith(key[:n]) for key in self._keys for n in range(1, len(key))):
            self._release(fragment.call)

    def flush(self) -> None:
        for call in list(self._held):
            self._release(call)

    def _release(self, call: int | None) -> None:
        for fragment in self._held.pop(call):
            self._on_fragment(fragment)
