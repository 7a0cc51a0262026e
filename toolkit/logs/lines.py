"""An application's own log: a line for each request, reply or message, among other events."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from toolkit.formats import wire_for
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, is_object, loads
from toolkit.formats.requests import detect
from toolkit.logs.exchanges import HttpExchange, api_at, is_stream, not_understood, reply_body
from toolkit.logs.frameworks import is_message

_SESSION = ("session", "session_id", "sessionId", "conversation_id", "thread_id", "agentId")
_PAIRING = ("request_id", "requestId", "custom_id", "trace_id", "run_id", *_SESSION)
_OUTCOME = ("response", "reply", "status", "status_code", "error")
_STATUS_IN_TEXT = re.compile(r"(?:\w+: )?(?:Error code: )?([45]\d\d)\b")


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


def read_exchanges(lines: list[Any], name: str, api: str | None) -> tuple[list[HttpExchange], int]:
    """The exchanges, whether on one line each or on two, and the number of other lines."""
    exchanges: list[HttpExchange] = []
    unanswered: dict[str, int] = {}
    others = 0
    for number, line in enumerate(lines, 1):
        request = find_request(line)
        line = as_dict(line)
        pairing = next((as_text(line[key]) for key in _PAIRING if line.get(key)), "")
        if request is not None:
            url = as_text(line.get("url") or as_dict(line.get("request")).get("url"))
            body = {key: value for key, value in request.items() if key not in _OUTCOME}
            unanswered[pairing] = len(exchanges)
            exchanges.append(HttpExchange(body, api=api or api_at(url)))
        pairing = pairing if pairing in unanswered else ""
        if pairing in unanswered and (outcome := _outcome(line, f"Record {number} of {name}")):
            index = unanswered.pop(pairing)
            exchanges[index] = replace(exchanges[index], **outcome)
        elif _find(line, _wire_of):
            raise not_understood(
                f"Record {number} of {name} is a reply, but which request it answers is not "
                "clear. Log each reply whole, with its request or with the same request_id."
            )
        elif request is None:
            others += 1
    return list(_with_formats(exchanges)), others


def _outcome(line: Json, what: str) -> Json:
    """The status, reply and error that a line reports. Empty if it is about something else."""
    response = line.get("response", line.get("reply"))
    error = line.get("error") or None
    told = as_text(as_dict(error).get("message") or error)
    places = (line, as_dict(response), as_dict(error))
    codes = [place.get(key) for place in places for key in ("status", "status_code")]
    status = next((code for code in codes if isinstance(code, int) and code >= 200), None)
    if not status and (match := _STATUS_IN_TEXT.match(told)):
        status = int(match[1])
    reply = _find(line, _wire_of) or _find(line, lambda value: value.get("role") == "assistant")
    if reply is None and response:
        reply = as_dict(response).get("body", response)
        is_refusal = told or (status or 200) >= 400 or _find(reply, lambda v: v.get("error"))
        if not is_refusal and not is_stream(reply):
            raise not_understood(f"{what} has a response that is in none of the three formats.")
    if reply is None and not told and (status or 200) >= 400:
        told = "The reply was not logged."
    return {"status": status, "reply": reply, "error": told} if reply or told else {}


def _with_formats(exchanges: list[HttpExchange]) -> Iterator[HttpExchange]:
    """An opening request may show no mark of its format, so a model's requests decide together."""

    def group(exchange: HttpExchange) -> tuple[str, bool]:
        return as_text(exchange.request.get("model")), "messages" in exchange.request

    pooled: defaultdict[tuple[str, bool], Json] = defaultdict(dict)
    shown: dict[tuple[str, bool], Wire] = {}
    for exchange in exchanges:
        pool = pooled[group(exchange)]
        pool |= {key: value for key, value in exchange.request.items() if key != "messages"}
        if "messages" in exchange.request:
            pool.setdefault("messages", []).extend(exchange.request["messages"])
        if wire := _wire_of(exchange.reply):
            shown[group(exchange)] = wire
    usual = {key: shown.get(key) or detect(pool) for key, pool in pooled.items()}
    for exchange in exchanges:
        api = exchange.api or (_wire_of(exchange.reply) or usual[group(exchange)]).API
        wire, reply = wire_for(api), exchange.reply
        if wire.HISTORY not in exchange.request:
            raise not_understood(f"A logged {wire.TITLE} request has no {wire.HISTORY!r}.")
        if "role" in as_dict(reply) and not _wire_of(reply):  # only its message was logged
            reply = reply_body(wire, reply)
        yield replace(exchange, api=api, reply=reply)


def read_histories(lines: list[Any], name: str) -> tuple[list[tuple[list[Any], str]], int]:
    """Each session's messages with its model, and the number of other lines."""
    histories: defaultdict[str, list[Any]] = defaultdict(list)
    models: dict[str, str] = {}
    reply_ids: dict[str, Any] = {}
    others = 0
    for number, line in enumerate(lines, 1):
        labels = as_dict(line)
        found = _find(line, lambda value: is_message(value) or _wire_of(value))
        if found is None:
            if re.search("tool|function", as_text(labels.get("type") or labels.get("event"))):
                raise not_understood(f"Record {number} of {name} is about a tool, but no message.")
            others += 1
            continue
        session = as_text([labels.get(key) for key in (*_SESSION, "isSidechain")])
        messages = histories[session]
        if wire := _wire_of(found):
            models[session] = as_text(found.get("model"))
            said = wire.read_reply(found).messages
            # One reply may be logged a block at a time.
            joins = bool(found.get("id")) and found["id"] == reply_ids.get(session)
        else:
            said = [found]
            joins = found is not line and all(map(_is_results, [found, *messages[-1:]]))
        reply_ids[session] = found.get("id") if wire else None
        if joins and messages and said and as_list(messages[-1].get("content")):
            messages[-1]["content"] += as_list(said[0].get("content"))
        else:
            messages += said
    return [(messages, models.get(key, "")) for key, messages in histories.items()], others


def _is_results(message: Json) -> bool:
    blocks = as_list(message.get("content"))
    return bool(blocks) and as_dict(blocks[-1]).get("type") == "tool_result"


def _wire_of(reply: Any) -> Wire | None:
    """The format of a reply's body. None if it is no such thing."""
    reply = as_dict(reply)
    if isinstance(reply.get("choices"), list):
        return wire_for("openai-chat")
    if isinstance(reply.get("output"), list) and reply.keys() & {"object", "usage", "model"}:
        return wire_for("openai-responses")
    if isinstance(reply.get("content"), list) and "stop_reason" in reply:
        return wire_for("anthropic")
    return None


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
