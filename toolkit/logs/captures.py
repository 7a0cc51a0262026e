"""Other programs' logs of HTTP traffic: vcrpy cassettes, HAR files and JSON Lines."""

import re
from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import httpx2

from toolkit.formats import anthropic, openai_chat, openai_responses, wire_for
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts, is_object, loads, plain
from toolkit.formats.requests import detect
from toolkit.formats.values import SOURCE_HEADER, Source
from toolkit.guards.keys import remember_named
from toolkit.logs import files
from toolkit.logs.files import Log, not_understood
from toolkit.logs.frameworks import is_framework, is_message, reply_body
from toolkit.logs.sorting import HttpExchange, error_text, is_stream, wire_at

_SESSION = ("session", "session_id", "sessionId", "conversation_id", "thread_id", "agentId")
_PAIRING = ("request_id", "requestId", "custom_id", "trace_id", "run_id", *_SESSION)
_OUTCOME = ("response", "reply", "status", "status_code", "error")
_STATUS_IN_TEXT = re.compile(r"(?:\w+: )?(?:Error code: )?([45]\d\d)\b")


def read_capture(log: Log) -> Iterator[HttpExchange]:
    """The model requests in a cassette or a HAR file."""
    room = files.MAX_BYTES
    documents = dicts(log.records)
    entries = [e for har in documents for e in dicts(as_dict(har.get("log")).get("entries"))]
    entries.sort(key=lambda entry: as_text(entry.get("startedDateTime")))
    entries += [entry for cassette in documents for entry in dicts(cassette.get("interactions"))]
    for number, entry in enumerate(entries, 1):
        request, response = as_dict(entry.get("request")), as_dict(entry.get("response"))
        url = as_text(request.get("uri") or request.get("url"))
        status = response.get("status", response.get("status_code"))
        status = as_dict(status).get("code", status)
        is_post = as_text(request.get("method")).upper() == "POST"
        if not wire_at(url) or not is_post or status in range(300, 400):
            log.skipped += 1
            continue
        what = f"Request {number} in {log.name}"
        remember_named(log, _headers(request))
        sent, reply = _body(request, room, what), _body(response, room, what)
        room -= len(sent) + len(reply)
        if not sent or not isinstance(body := loads(sent, what), dict) or type(status) is not int:
            raise not_understood(f"{what} was saved without its body or its status.")
        error = "" if status > 0 else as_text(response.get("_error")) or "No reply arrived."
        is_simulated = _headers(response).get(SOURCE_HEADER) == "simulated"
        source: Source = "simulated" if is_simulated else "recorded"
        yield HttpExchange(url, body, max(status, 0) or None, reply or None, error, source)


def _body(side: Json, room: int, what: str) -> str:
    names = ("parsed_body", "body", "content", "postData")
    held: Any = next(filter(None, map(side.get, names)), None)
    is_wrapped = isinstance(held, dict) and not side.get("parsed_body")
    body = (held.get("string") or held.get("text")) if is_wrapped else held
    try:
        if as_dict(held).get("encoding") == "base64":
            body = b64decode(as_text(body))
        if not isinstance(body, bytes):
            return as_text(plain(body))
        with suppress(UnicodeDecodeError):  # recorders keep the header even where they decompress
            return body.decode()
        response = httpx2.Response(200, headers=_headers(side), content=iter([body]))
        data = bytearray()
        for chunk in response.iter_bytes():
            data += chunk
            if len(data) > room:
                raise ValueError("the file is over the size limit once it is decompressed")
        return data.decode()
    except (httpx2.DecodingError, ValueError) as error:
        advice = "If it is compressed with br, install brotli; with zstd, backports.zstd."
        raise not_understood(f"{what} cannot be decoded: {error}. {advice}") from None


def _headers(side: Json) -> dict[str, str]:
    """A cassette maps each name to a list of values; a HAR file lists names with values."""
    given = side.get("headers")
    pairs = as_dict(given).items() or [(h.get("name"), h.get("value")) for h in dicts(given)]
    return {str(name).lower(): str((as_list(value) or [value])[0]) for name, value in pairs}


def find_request(line: Any) -> Json | None:
    if isinstance(line, list) and any(map(is_message, line)):
        return {detect(line).HISTORY: line}
    holds_a_message = is_message(line) or is_message(as_dict(line).get("message"))
    return None if holds_a_message else _find(line, _is_request)


def _is_request(value: Json) -> bool:
    if "messages" in value or not isinstance(value.get("input"), str | list):
        return isinstance(value.get("messages"), list)
    # Tools and embeddings have an "input" too.
    if "model" in value:
        return "embed" not in as_text(value["model"])
    has_items = any(map(is_message, as_list(value["input"])))
    return has_items or value.keys() <= {"input", "instructions", "tools"}


def read_exchanges(log: Log, api: str | None) -> list[HttpExchange]:
    """An application's own log of requests and replies, on one line each or on two."""
    exchanges: list[HttpExchange] = []
    unanswered: dict[str, HttpExchange] = {}
    for number, record in enumerate(log.records, 1):
        what = f"Record {number} of {log.name}"
        line, request = as_dict(record), find_request(record)
        pairing = next((as_text(line[key]) for key in _PAIRING if line.get(key)), "")
        if request is not None:
            if is_framework(as_list(request.get("messages"))):
                raise not_understood(f"{what} has a framework's messages, not what was sent.")
            body = {key: value for key, value in request.items() if key not in _OUTCOME}
            exchanges.append(HttpExchange("", body))
            unanswered[pairing] = exchanges[-1]
        pairing = pairing if pairing in unanswered else ""
        if pairing in unanswered and _read_outcome(line, unanswered[pairing], what):
            del unanswered[pairing]
        elif _find(line, _wire_of):
            raise not_understood(
                f"{what} is a reply, but which request it answers is not clear. "
                "Log each reply whole, with its request or with the same request_id."
            )
        elif request is None:
            log.skipped += 1
    _tell_formats(exchanges, api)
    return exchanges


def _tell_formats(exchanges: list[HttpExchange], api: str | None) -> None:
    """Plain text reads as Chat Completions, unless the model's other exchanges show Messages."""
    wires = [_wire_of(exchange.reply) or detect(exchange.request) for exchange in exchanges]
    models = [as_text(exchange.request.get("model")) for exchange in exchanges]
    on_messages = {model for model, wire in zip(models, wires, strict=True) if wire is anthropic}
    for exchange, model, wire in zip(exchanges, models, wires, strict=True):
        if wire is openai_chat and model in on_messages and not _wire_of(exchange.reply):
            wire = anthropic
        wire = wire_for(api or wire.API)
        if wire.HISTORY not in exchange.request:
            raise not_understood(f"A logged {wire.TITLE} request has no {wire.HISTORY!r}.")
        if "role" in as_dict(exchange.reply) and not _wire_of(exchange.reply):
            exchange.reply = reply_body(wire, exchange.reply)
        exchange.endpoint = wire.PATH


def _read_outcome(line: Json, exchange: HttpExchange, what: str) -> bool:
    """Fill in the status, reply and error that a line reports. False if it reports none."""
    response = line.get("response", line.get("reply"))
    error = error_text(line.get("error"))
    places = (line, as_dict(response), as_dict(line.get("error")))
    codes = [place.get(key) for place in places for key in ("status", "status_code")]
    codes += [int(match[1])] if (match := _STATUS_IN_TEXT.match(error)) else []
    status = next((code for code in codes if isinstance(code, int) and code >= 200), None)
    refused = bool(error) or (status or 200) >= 400
    reply = _find(line, _wire_of) or _find(line, lambda value: value.get("role") == "assistant")
    if reply is None and response:
        reply = as_dict(response).get("body", response)
        if not (refused or is_stream(reply) or _find(reply, lambda value: value.get("error"))):
            raise not_understood(f"{what} has a response that is in none of the three formats.")
    if reply or refused:
        exchange.status, exchange.reply, exchange.error = status, reply, error
    return bool(reply or refused)


def read_histories(log: Log) -> list[tuple[list[Any], Json]]:
    """A log with a message on each line: each session's messages, and its model."""
    sessions: defaultdict[str, tuple[list[Any], Json]] = defaultdict(lambda: ([], {}))
    last_parts: dict[str, Any] = {}
    for number, line in enumerate(log.records, 1):
        labels = as_dict(line)
        found = _find(line, lambda value: is_message(value) or _wire_of(value))
        if found is None:
            if re.search("tool|function", as_text(labels.get("type") or labels.get("event"))):
                raise not_understood(f"Record {number} of {log.name} is a tool's, but no message.")
            log.skipped += 1
            continue
        session = as_text([labels.get(key) for key in (*_SESSION, "isSidechain")])
        messages, fields = sessions[session]
        wire = _wire_of(found)
        if wire and found.get("model"):
            fields["model"] = found["model"]
        # Claude Code gives a line to each block of a reply, and to each result of a batch.
        blocks = dicts(found.get("content"))
        is_result = found is not line and blocks and blocks[-1].get("type") == "tool_result"
        part_of = blocks and ("results" if is_result else wire and found.get("id"))
        if part_of and part_of == last_parts.get(session) and messages:
            messages[-1]["content"] += blocks
        else:
            messages += wire.read_reply(found).messages if wire else [found]
        last_parts[session] = part_of
    return list(sessions.values())


def _wire_of(reply: Any) -> Wire | None:
    """The format of a reply's body. None if it is no such thing."""
    reply = as_dict(reply)
    if isinstance(reply.get("choices"), list):
        return openai_chat
    if isinstance(reply.get("output"), list) and reply.keys() & {"object", "usage", "model"}:
        return openai_responses
    return anthropic if isinstance(reply.get("content"), list) and "stop_reason" in reply else None


def _find(value: Any, is_wanted: Callable[[Json], object], depth: int = 2) -> Json | None:
    """Logs wrap what they hold, under any name, and sometimes as JSON text."""
    if isinstance(value, str) and is_object(value):
        value = loads(value)
    if not isinstance(value, dict):
        return None
    if is_wanted(value):
        return value
    inside = (_find(item, is_wanted, depth - 1) for item in value.values() if depth)
    return next(filter(None, inside), None)
