"""A request and its reply as they crossed the wire, whoever logged them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import httpx2

from toolkit.errors import ToolkitError
from toolkit.formats import APIS, wire_for
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts, dumps, loads
from toolkit.formats.streams import fold
from toolkit.formats.values import Ending, Exchange, Source
from toolkit.guards.keys import redact, sendable


@dataclass(frozen=True, slots=True)
class HttpExchange:
    """With no status, reply or error, it is a request whose outcome was not logged."""

    request: Json
    status: int | None = None
    reply: Any = None  # JSON, as a value or as text, or the text of an event stream
    error: str = ""  # what the client raised
    source: Source = ""
    api: str | None = None  # told from the request if it is not known


def api_at(url: str) -> str | None:
    """The format that is spoken at a URL or path, or None if it is other traffic."""
    path = url.partition("?")[0].rstrip("/")
    return next((api for api in APIS if path.endswith(wire_for(api).PATH)), None)


def not_understood(cause: str) -> ToolkitError:
    return ToolkitError(
        f"{sendable(cause)} To see any agent as it runs, put it inside `with watch() as runs:`."
    )


def is_stream(reply: Any) -> bool:
    """Whether a body is the text of an event stream, or a list of its events."""
    if isinstance(reply, str):
        return reply.lstrip().startswith(("data:", "event:", "id:", ":"))
    marks = {"choices", "delta"}
    return isinstance(reply, list) and any(as_dict(event).keys() & marks for event in reply)


def reply_body(wire: Wire, message: Json, ending: Ending = "complete") -> Json:
    """A body around the model's message, for a log that kept only the message."""
    turn = wire.read_message(message)
    if wire.API == "openai-responses":
        return {"output": [message]}
    if wire.API == "anthropic":
        usual = "tool_use" if turn.calls else "end_turn"
        reason = {"cut_off": "max_tokens", "refused": "refusal"}.get(ending, usual)
        content = as_list(message.get("content")) or [{"type": "text", "text": turn.text}]
        return {"content": content, "stop_reason": reason}
    usual = "tool_calls" if turn.calls else "stop"
    reason = {"cut_off": "length", "refused": "content_filter"}.get(ending, usual)
    return {"choices": [{"message": message, "finish_reason": reason}]}


def read_outcome(http: HttpExchange, wire: Wire, blank: Exchange) -> tuple[Exchange, list[Json]]:
    """Fill in how a request ended. Also gives the messages that its reply added."""
    body = _read_body(http.reply, wire)
    status = None if body is None and http.status == 200 else http.status  # not logged
    exchange = replace(blank, status=status, body=dumps(body), source=http.source)
    error = http.error or _error_in(body)
    if not error and (status or 200) >= 300:
        error = as_text(body)[:2000] or "The reply was empty."
    if not error and (status or body is not None):
        try:
            reply = wire.read_reply(body)
        except ToolkitError as unreadable:
            error = str(unreadable)
        else:
            exchange = replace(exchange, status=status or 200, added=len(reply.messages))
            exchange = replace(exchange, ending=reply.ending, reason=reply.reason)
            return replace(exchange, usage=reply.usage), reply.messages
    return replace(exchange, failed=bool(error), reason=sendable(error)), []


def _read_body(reply: Any, wire: Wire) -> Any:
    """A body as JSON without keys or, from a proxy or a sign-in page, as text."""
    if is_stream(reply):
        events = dicts(reply) or list(_events(reply))
        errors = [{"error": event["error"]} for event in events if event.get("error")]
        reply = fold(wire, events, lambda _: None) | (errors[0] if errors else {})
    with suppress(ValueError, RecursionError):
        reply = json.loads(reply) if isinstance(reply, str) else reply
    # Through UTF-16, to rejoin a character whose two halves came in two events.
    text = json.dumps(reply, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return loads(redact(text.decode("utf-16", "replace")), "A reply")


def _events(stream: str) -> Iterator[Json]:
    """The events up to "[DONE]", or up to where the stream broke off."""
    response = httpx2.Response(
        200,
        headers={"content-type": "text/event-stream"},
        text=stream + "\n\n",
        request=httpx2.Request("POST", "/"),
    )
    with suppress(ValueError, RecursionError):
        for event in httpx2.EventSource(response, max_event_size=None):
            if event.data:
                yield as_dict(event.json())


def _error_in(body: Any) -> str:
    error = as_dict(body).get("error")
    return as_text(as_dict(error).get("message") or error or None)
