"""OpenAI Chat Completions: calls ride on the assistant message; each result is a message."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.formats import base
from toolkit.formats.jsontext import Json, as_dict, as_text, dicts, loads
from toolkit.formats.values import Call, Definition, Ending, Fragment, Result, Turn, Usage

API = "openai-chat"
TITLE = "Chat Completions"
PROVIDER = "openai"
PATH = "/chat/completions"
HISTORY = "messages"
SYSTEM = ""
OUTPUT: tuple[str | int, ...] = ("choices", 0, "message")
DEFAULTS: Json = {}
STREAM: Json = {"stream": True, "stream_options": {"include_usage": True}}

# Calls arrive under "stop" and under no reason at all, so only the bad endings are listed.
_ENDINGS: dict[str, Ending] = {
    "length": "cut_off",
    "max_tokens": "cut_off",
    "model_length": "cut_off",
    "error": "cut_off",
    "abort": "cut_off",
    "insufficient_system_resource": "cut_off",
    base.DROPPED: "cut_off",
    "content_filter": "refused",
}
_READ_FIELDS = ("role", "content", "tool_calls", "refusal")
# Stream fields that repeat whole in each chunk. Any other text arrives in pieces.
_LABELS = ("role", "id", "type", "name", "format", "channel")


def write_tool(tool: Definition) -> Json:
    function: Json = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function | ({"strict": True} if tool.strict else {})}


def write_choice(choice: str | Json | None, parallel: bool | None) -> Json:
    if base.is_tool_name(choice):
        choice = {"type": "function", "function": {"name": choice}}
    return base.openai_choice(choice, parallel)


def write_turn(turn: Turn) -> list[Json]:
    if not turn.calls:
        return [{"role": turn.role, "content": turn.text}]
    message = {"role": turn.role, "content": turn.text or None}
    return [message | {"tool_calls": [_write_call({}, call) for call in turn.calls]}]


def write_results(results: Sequence[Result], calls: Sequence[Call]) -> list[Json]:
    return [{"role": "tool", "tool_call_id": r.call_id, "content": r.content} for r in results]


def with_calls(message: Json, calls: Sequence[Call]) -> Json:
    pairs = zip(dicts(message["tool_calls"]), calls, strict=True)
    return message | {"tool_calls": [_write_call(old, call) for old, call in pairs]}


def _write_call(old: Json, call: Call) -> Json:
    kind, field = ("custom", "input") if call.free_text else ("function", "arguments")
    body = as_dict(old.get(kind)) | {"name": call.name, field: call.arguments}
    return old | {"id": call.id, "type": kind, kind: body}


def _read_call(call: Json) -> Call:
    call_id = as_text(call.get("id"))
    # Some servers fill every unused field with blanks, so being present means nothing.
    if (custom := as_dict(call.get("custom"))).get("name") or call.get("type") == "custom":
        return Call(call_id, as_text(custom.get("name")), as_text(custom.get("input")), True)
    function = as_dict(call.get("function"))
    arguments = base.read_arguments(function.get("arguments"))
    return Call(call_id, as_text(function.get("name")), arguments)


def read_message(message: Any) -> Turn:
    if not isinstance(message, dict):
        return Turn("unknown", as_text(message))
    content = message.get("content")
    if message.get("role") in ("tool", "function"):
        return base.read_unflagged_result(message.get("tool_call_id"), content)
    text, opaque = base.read_content(content)
    refusal = as_text(message.get("refusal"))
    return Turn(
        base.read_role(message),
        text or refusal,
        calls=tuple(map(_read_call, dicts(message.get("tool_calls")))),
        opaque=opaque + tuple(k for k, v in message.items() if v and k not in _READ_FIELDS),
        ending="refused" if refusal or base.has_refusal(content) else "complete",
    )


def read_reply(body: Any) -> base.Reply:
    choice = next(iter(dicts(as_dict(body).get("choices"))), {})
    if not isinstance(choice.get("message"), dict):
        raise base.not_a_reply(TITLE, body)
    message = choice["message"] | {"role": "assistant"}
    if as_dict(message.get("function_call")).get("name") and not message.get("tool_calls"):
        message["tool_calls"] = [{"function": message.pop("function_call")}]
    if calls := dicts(message.get("tool_calls")):
        message = with_calls(message, list(map(_read_call, calls)))
    else:
        # The service refuses an empty list of calls, and null content without calls.
        message.pop("tool_calls", None)
        message["content"] = message.get("content") or ""
    reason = as_text(choice.get("finish_reason"))
    ending = "refused" if message.get("refusal") else _ENDINGS.get(reason, "complete")
    usage = body.get("usage")
    tokens = Usage(base.count(usage, "prompt_tokens"), base.count(usage, "completion_tokens"))
    return base.Reply([message], ending, reason, tokens)


def fold(events: Iterable[Json], on_fragment: base.OnFragment) -> Json:
    body: Json = {}
    message: Json = {"role": "assistant", "content": None}
    calls: list[Json] = []
    slots: dict[str, int] = {}
    reason = base.DROPPED
    for chunk in events:
        body |= {key: value for key, value in chunk.items() if value is not None}
        for choice in dicts(chunk.get("choices")):
            if choice.get("index"):
                continue
            if reason == base.DROPPED or reason not in _ENDINGS:  # a later "stop" mends nothing
                reason = as_text(choice.get("finish_reason")) or reason
            delta = dict(as_dict(choice.get("delta")))
            pieces = dicts(delta.pop("tool_calls", None))
            _extend(message, delta)
            if text := base.read_content(delta.get("content"))[0]:
                on_fragment(Fragment(text))
            for piece in pieces:
                if _is_repeat(piece, calls, slots):
                    continue
                number = _place(piece, calls, slots)
                _extend(calls[number], {k: v for k, v in piece.items() if k != "index"})
                if text := as_text(as_dict(piece.get("function")).get("arguments")):
                    on_fragment(Fragment(text, number, _read_call(calls[number]).name))
    message |= {"tool_calls": calls} if calls else {}
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return body | {"object": "chat.completion", "choices": [choice]}


def _is_repeat(piece: Json, calls: list[Json], slots: dict[str, int]) -> bool:
    """Some servers close a call by sending all of it again."""
    number = slots.get(as_text(piece.get("index")))
    if number is None or not piece.get("id"):
        return False
    call = _read_call(piece)
    return call == _read_call(calls[number]) and _is_whole(call.arguments)


def _is_whole(arguments: str) -> bool:
    with suppress(ToolkitError):
        return arguments.rstrip().endswith("}") and isinstance(loads(arguments), dict)
    return False


def _place(piece: Json, calls: list[Json], slots: dict[str, int]) -> int:
    """Find the call that a piece belongs to. Servers omit or reuse the index, and repeat ids."""
    slot, call_id = as_text(piece.get("index")), piece.get("id")
    number = slots.get(slot, -1 if slot else len(calls) - 1)
    if number >= 0:
        known = calls[number]
        if call_id and known.get("id") and call_id != known["id"]:
            # No call begins without a name, so a nameless piece with a new id carries one on.
            fresh = -1 if as_dict(piece.get("function")).get("name") else number
            number = next((n for n, call in enumerate(calls) if call.get("id") == call_id), fresh)
        elif _starts_another(as_dict(known.get("function")), as_dict(piece.get("function"))):
            number = -1
    if number < 0:
        number = len(calls)
        calls.append({})
    slots[slot] = number
    return number


def _starts_another(known: Json, piece: Json) -> bool:
    if not (piece.get("name") and known.get("name")):
        return False
    before, after = (as_text(part.get("arguments")).strip() for part in (known, piece))
    return piece["name"] != known["name"] or (after.startswith("{") and _is_whole(before))


def _extend(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        old: Any = whole.get(key)
        if key == "content" and old and value and type(old) is not type(value):
            old, value = (_as_parts(content) for content in (old, value))
        if isinstance(old, dict) and isinstance(value, dict):
            _extend(old, value)
        elif isinstance(value, str | list) and type(old) is type(value) and key not in _LABELS:
            whole[key] += value
        elif value or old is None:
            whole[key] = value


def _as_parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": as_text(content)}]
