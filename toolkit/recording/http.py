"""The one interception of HTTP: a stack of handlers around every request to a model.

Both SDKs, and the frameworks built on them, end in `Client.send` or `AsyncClient.send`.
"""

import os
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self

from toolkit import settings
from toolkit.errors import ToolkitError, through_sdk
from toolkit.formats.jsontext import loads
from toolkit.formats.values import SOURCE_HEADER
from toolkit.guards.keys import redact, remember_named
from toolkit.logs.sorting import HttpExchange, wire_at
from toolkit.sim.service import Answer

PLACEHOLDER_KEY = "simulated"
_PROVIDER_HOSTS = [provider.host for provider in settings.PROVIDERS.values()]
# An answer that sends the request as it is, without asking the outer handlers.
SEND = Answer(0, {}, b"")


class Handler:
    """Inside `with handler:` its methods are called for the model requests of every thread.

    Any but `finish` may raise to stop the request. Other HTTP traffic is never shown to it.
    """

    def see(self, trip: "RoundTrip") -> None:
        """A request was made. Every handler sees it, whoever answers."""

    def answer(self, trip: "RoundTrip") -> Answer | None:
        """Answer in place of the server, or leave it to the next handler out with None."""
        return None

    def admit(self, trip: "RoundTrip") -> None:
        """No handler answered, so the request is about to go to its client's transport."""

    def finish(self, trip: "RoundTrip") -> None:
        """The response has been read or closed, or the request has failed."""

    def __enter__(self) -> Self:
        _intercept("httpx2")
        _intercept("httpx")  # the SDKs accept its clients too, and some frameworks give them one
        handlers.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        handlers.remove(self)


# Outermost first. Process-wide, because a framework may send from any thread.
handlers: list[Handler] = []


class RoundTrip:
    """One request, and as much of its response as has come. An SDK's retry is another one."""

    def __init__(self, library: Any, client: Any, request: Any) -> None:
        self.library, self.client, self.request = library, client, request
        self.body = b""
        with suppress(library.RequestNotRead):  # an upload, which reading would use up
            self.body = request.content
        from_sdk = re.search("OpenAI|Anthropic", request.headers.get("user-agent", ""))
        # The path is not enough: a tool may well post to some other service's /v1/messages.
        asks_a_model = request.method == "POST" and (from_sdk or b'"model"' in self.body)
        self.wire = wire_at(request.url.path) if asks_a_model else None
        self.loopback = request.url.host in ("127.0.0.1", "localhost", "::1")
        shown = self.wire or from_sdk or request.url.host in _PROVIDER_HOSTS
        self.handlers = handlers[::-1] if shown else []
        self.answered_by: Handler | None = None
        self.status: int | None = None
        self.headers: Any = {}
        self.chunks: list[bytes] = []
        self.error = ""

    @property
    def live(self) -> bool:
        """Whether it would use a network. The simulator's clients and mocks do not."""
        in_process = (self.library.MockTransport, self.library.ASGITransport)
        return not any(isinstance(part, in_process) for part in vars(self.client).values())

    def exchange(self) -> HttpExchange:
        """What was sent and received, without keys or headers."""
        remember_named(self.client, self.request.headers)
        body = redact(self.body.decode(errors="replace"))
        with suppress(ToolkitError):
            body = loads(body)
        response = self.library.Response(200, headers=self.headers, content=iter(self.chunks))
        parts: list[str] = []
        with suppress(self.library.DecodingError):  # a compressed stream that was cut short
            parts.extend(response.iter_text())
        # Servers differ in what stands before a model's endpoint.
        endpoint = f"{self.request.method} {self.wire.PATH if self.wire else self.request.url.path}"
        source = self.headers.get(SOURCE_HEADER)
        if source not in ("simulated", "recorded"):
            source = "live" if self.status else ""
        reply = redact("".join(parts)) or None
        return HttpExchange(endpoint, body, self.status, reply, self.error, source)

    def begin(self) -> Any:
        """A handler's response, or None if the request is to be sent."""
        for handler in self.handlers:
            handler.see(self)
        for handler in self.handlers:
            if (answer := handler.answer(self)) is SEND:
                break
            if answer:
                self.answered_by = handler
                fields = {"headers": answer.headers, "content": answer.content}
                return self.library.Response(answer.status, request=self.request, **fields)
        key = self.request.headers.get("x-api-key") or self.request.headers.get("authorization", "")
        if self.request.url.host in _PROVIDER_HOSTS and key.endswith(PLACEHOLDER_KEY):
            raise ToolkitError(
                "Nothing was sent: this client was made without a key, inside simulate() or "
                "replay(). Use it inside the block, or make another with your key."
            )
        for handler in self.handlers:
            handler.admit(self)
        return None

    def follow(self, response: Any, copying: type["_CopyingStream"]) -> Any:
        if not self.handlers:
            return response
        self.status, self.headers = response.status_code, response.headers.copy()
        if response.is_closed:
            self.headers.pop("content-encoding", None)  # what was read is already decoded
            self.chunks.append(response.content)
            self.finish()
        else:
            response.stream = copying(response.stream, self)
        return response

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except GeneratorExit:  # the reader has all that it wants
            raise
        except BaseException as error:
            self.error = f"{type(error).__name__}: {error}"
            self.finish()
            if type(error) is ToolkitError:
                raise through_sdk(error) from None
            raise

    def finish(self) -> None:
        while self.handlers:
            self.handlers.pop(0).finish(self)


@cache
def _intercept(name: str) -> None:
    if not find_spec(name):
        return
    library = import_module(name)
    send, send_async = library.Client.send, library.AsyncClient.send
    # Each library insists on its own base classes.
    copying = type("Stream", (_CopyingStream, library.SyncByteStream, library.AsyncByteStream), {})

    @wraps(send)
    def intercepted(client: Any, request: Any, **options: Any) -> Any:
        trip = RoundTrip(library, client, request)
        with trip.noting_failure():
            response = trip.begin() or send(client, request, **options)
        return trip.follow(response, copying)

    @wraps(send_async)
    async def intercepted_async(client: Any, request: Any, **options: Any) -> Any:
        trip = RoundTrip(library, client, request)
        with trip.noting_failure():
            response = trip.begin() or await send_async(client, request, **options)
        return trip.follow(response, copying)

    library.Client.send = intercepted
    library.AsyncClient.send = intercepted_async


class _CopyingStream:
    """Passes each chunk on as it comes, and keeps a copy."""

    def __init__(self, stream: Any, trip: RoundTrip) -> None:
        self._stream, self._trip = stream, trip

    def __iter__(self) -> Iterator[bytes]:
        with self._trip.noting_failure():
            for chunk in self._stream:
                self._trip.chunks.append(chunk)
                yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._trip.noting_failure():
            async for chunk in self._stream:
                self._trip.chunks.append(chunk)
                yield chunk

    def close(self) -> None:
        self._stream.close()
        self._trip.finish()

    async def aclose(self) -> None:
        self._trip.finish()  # first, as a cancelled task gets no further than an await
        await self._stream.aclose()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def placeholder_keys() -> Iterator[None]:
    """Let clients be made with no key, for a block in which a handler answers everything."""
    # A bare OpenAI() insists on a key, and looks for it only in the environment.
    providers = (provider.key_settings for provider in settings.PROVIDERS.values())
    missing = [names[0] for names in providers if not any(map(os.environ.get, names))]
    empty = [name for name in missing if name in os.environ]  # these hide a key in `.env`
    os.environ.update(dict.fromkeys(missing, PLACEHOLDER_KEY))
    try:
        with settings.override({"TOOLKIT_LIVE": "0", "TOOLKIT_INTERCEPTED": "1"}):
            yield
    finally:
        for name in missing:
            if os.environ.get(name) == PLACEHOLDER_KEY:
                del os.environ[name]
        os.environ.update({name: "" for name in empty if name not in os.environ})
