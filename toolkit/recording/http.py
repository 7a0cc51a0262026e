"""The one interception of HTTP: a stack of handlers around every request to a model.

Both SDKs, and the frameworks built on them, end in `Client.send` or `AsyncClient.send`.
"""

import re
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple, Self

from toolkit import settings
from toolkit.errors import ToolkitError
from toolkit.formats import WIRES
from toolkit.formats.values import SOURCE_HEADER, Source
from toolkit.guards.keys import remember_headers

_PROVIDER_HOSTS = [provider.host for provider in settings.PROVIDERS.values()]
_SDK_AGENT = re.compile("OpenAI|Anthropic")


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    content: bytes


# An answer that sends the request as it is, without asking the outer handlers.
SEND = Answer(0, {}, b"")


class RoundTrip:
    """One request, and as much of its response as has come. An SDK's retry is another one."""

    def __init__(self, library: Any, client: Any, request: Any) -> None:
        self.library, self.client, self.request = library, client, request
        self.body = b""
        with suppress(library.RequestNotRead):  # an upload, which reading would use up
            self.body = request.content
        self.from_sdk = bool(_SDK_AGENT.search(request.headers.get("user-agent", "")))
        self.api = self._api()  # empty for any but the three endpoints
        self.answered_by: Handler | None = None
        self.status: int | None = None
        self.headers: Any = {}
        self.error = ""
        self.chunks: list[bytes] = []

    def _api(self) -> str:
        # A tool may well post to some other service's /v1/messages.
        if self.request.method == "POST" and (self.from_sdk or b'"model"' in self.body):
            for wire in WIRES.values():
                if self.request.url.path.endswith(wire.PATH):
                    return wire.API
        return ""

    @property
    def live(self) -> bool:
        """Whether it would use a network. The simulator's clients and mocks do not."""
        in_process = (self.library.MockTransport, self.library.ASGITransport)
        return not any(isinstance(part, in_process) for part in vars(self.client).values())

    @property
    def source(self) -> Source:
        label: Source = self.headers.get(SOURCE_HEADER)
        if label in ("simulated", "recorded"):
            return label
        return "" if self.status is None else "live"

    @property
    def reply(self) -> str:
        response = self.library.Response(200, headers=self.headers, content=iter(self.chunks))
        parts: list[str] = []
        with suppress(self.library.DecodingError):  # a compressed stream that was cut short
            parts.extend(response.iter_text())
        return "".join(parts)


class Handler:
    """Inside `with handler:` its methods are called for the model requests of every thread.

    Any but `finish` may raise to stop the request. Other HTTP traffic is never shown to it.
    """

    def see(self, trip: RoundTrip) -> None:
        """A request was made. Every handler sees it, whoever answers."""

    def answer(self, trip: RoundTrip) -> Answer | None:
        """Answer in place of the server, or leave it to the next handler out with None."""
        return None

    def admit(self, trip: RoundTrip) -> None:
        """No handler answered, so the request is about to go to its client's transport."""

    def finish(self, trip: RoundTrip) -> None:
        """The response has been read or closed, or the request has failed."""

    def __enter__(self) -> Self:
        _install()
        handlers.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        handlers.remove(self)


# Outermost first. Process-wide, because a framework may send from any thread.
handlers: list[Handler] = []


@cache
def _install() -> None:
    # The SDKs also accept a client from httpx, which some frameworks give them.
    for library in {import_module(name) for name in ("httpx2", "httpx") if find_spec(name)}:
        _intercept(library)


def _intercept(library: Any) -> None:
    send, send_async = library.Client.send, library.AsyncClient.send

    @wraps(send)
    def intercepted(client: Any, request: Any, **options: Any) -> Any:
        if not (passage := _Passage.of(library, client, request)):
            return send(client, request, **options)
        with passage.noting_failure():
            response = passage.answer() or send(client, request, **options)
        return passage.follow(response)

    @wraps(send_async)
    async def intercepted_async(client: Any, request: Any, **options: Any) -> Any:
        if not (passage := _Passage.of(library, client, request)):
            return await send_async(client, request, **options)
        with passage.noting_failure():
            response = passage.answer() or await send_async(client, request, **options)
        return passage.follow(response)

    library.Client.send = intercepted
    library.AsyncClient.send = intercepted_async


class _Passage:
    """Takes one round trip through the handlers that were open when it began."""

    def __init__(self, trip: RoundTrip) -> None:
        self.trip, self.handlers = trip, handlers[::-1]

    @classmethod
    def of(cls, library: Any, client: Any, request: Any) -> Self | None:
        if not handlers:
            return None
        trip = RoundTrip(library, client, request)
        for_a_model = trip.api or trip.from_sdk or request.url.host in _PROVIDER_HOSTS
        return cls(trip) if for_a_model else None

    def answer(self) -> Any:
        """A handler's response, or None if the request is to be sent."""
        trip = self.trip
        remember_headers(trip.client, trip.request.headers)
        for handler in self.handlers:
            handler.see(trip)
        for handler in self.handlers:
            if (answer := handler.answer(trip)) is SEND:
                break
            if answer:
                trip.answered_by = handler
                return trip.library.Response(
                    answer.status,
                    headers=answer.headers,
                    content=answer.content,
                    request=trip.request,
                )
        for handler in self.handlers:
            handler.admit(trip)
        return None

    def follow(self, response: Any) -> Any:
        trip = self.trip
        trip.status, trip.headers = response.status_code, response.headers.copy()
        if response.is_closed:
            trip.headers.pop("content-encoding", None)  # what was read is already decoded
            trip.chunks.append(response.content)
            self.finish()
        else:
            response.stream = _copying_stream(trip.library)(response.stream, self)
        return response

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except GeneratorExit:  # the reader has all that it wants
            raise
        except BaseException as error:
            self.trip.error = f"{type(error).__name__}: {error}"
            self.finish()
            if type(error) is ToolkitError:
                raise _past_the_sdk(error) from None
            raise

    def finish(self) -> None:
        waiting, self.handlers = self.handlers, []
        # Again, because an `auth` hook adds its header only as the request is sent.
        remember_headers(self.trip.client, self.trip.request.headers)
        for handler in waiting:
            handler.finish(self.trip)


class _CopyingStream:
    """Passes each chunk on as it comes, and keeps a copy."""

    def __init__(self, stream: Any, passage: _Passage) -> None:
        self._stream, self._passage = stream, passage

    def __iter__(self) -> Iterator[bytes]:
        with self._passage.noting_failure():
            for chunk in self._stream:
                self._passage.trip.chunks.append(chunk)
                yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._passage.noting_failure():
            async for chunk in self._stream:
                self._passage.trip.chunks.append(chunk)
                yield chunk

    def close(self) -> None:
        self._stream.close()
        self._passage.finish()

    async def aclose(self) -> None:
        self._passage.finish()  # first, as a cancelled task gets no further than an await
        await self._stream.aclose()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@cache
def _copying_stream(library: Any) -> Any:
    """Each library insists on its own base classes."""
    bases = (_CopyingStream, library.SyncByteStream, library.AsyncByteStream)
    return type("CopyingStream", bases, {})


def _past_the_sdk(error: ToolkitError) -> BaseException:
    """The anthropic SDK retries any error but its own, then reports it as a lost connection."""
    if (anthropic := sys.modules.get("anthropic")) is None:
        return error
    bases = (ToolkitError, anthropic.AnthropicError)
    kind: type[ToolkitError] = type("ToolkitError", bases, {"__module__": ToolkitError.__module__})
    return kind(*error.args)
