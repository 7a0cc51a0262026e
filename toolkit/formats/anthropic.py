"""Anthropic Messages: calls and results are content blocks, and results go in a user message."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.formats import base
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts, loads
from toolkit.formats.values import Call, Definition, Ending, Fragment, Result, Turn, Usage

API = "anthropic"
TITLE = "Messages"
PROVIDER = "anthropic"
PATH = "/v1/messages"
HISTORY = "messages"
SYSTEM = "system"
OUTPUT: tuple[str | int, ...] = ("content",)
DEFAULTS: Json = {"max_tokens": 8192}
STREAM: Json = {"stream": True}

# `input` has to be an object, so arguments that are not one are kept as text under this key.
INVALID_JSON = "INVALID_JSON"
# The service adds stop reasons over time; one that is not listed counts as cut off.
_ENDINGS: dict[str, Ending] = {
    "end_turn": "complete",
    "stop_sequence": "complete",
    "tool_use": "complete",
    "pause_turn": "paused",
    "compaction": "paused",
    "refusal": "refused",
}
_MODES = {"auto": "auto", "none": "none", "required": "any"}


def write_tool(tool: Definition) -> Json:
    written = {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
    return written | ({"strict": True} if tool.strict else {})


def write_choice(choice: str | Json | None, parallel: bool | None) -> Json:
    if isinstance(choice, str):
        choice = {"type": _MODES[choice]} if choice in _MODES else {"type": "tool", "name": choice}
    if parallel is False and as_dict(choice).get("type") != "none":
        choice = (choice or {"type": "auto"}) | {"disable_parallel_tool_use": True}
    return {"tool_choice": choice} if choice else {}


def write_turn(turn: Turn) -> list[Json]:
    if not turn.calls:
        return [{"role": turn.role, "content": turn.text}]
    said = [{"type": "text", "text": turn.text}] if turn.text.strip() else []
    return [{"role": turn.role, "content": said + [_write_call(call) for call in turn.calls]}]


def write_results(results: Sequence[Result], calls: Sequence[Call]) -> list[Json]:
    blocks = [
        {"type": "tool_result", "tool_use_id": result.call_id, "content": result.content}
        | ({"is_error": True} if result.is_error else {})
        for result in results
    ]
    return [{"role": "user", "content": blocks}]


def with_calls(message: Json, calls: Sequence[Call]) -> Json:
    fresh = map(_write_call, calls)
    content = [
        block | next(fresh) if as_dict(block).get("type") == "tool_use" else block
        for block in message["content"]
    ]
    return message | {"content": content}


def write_input(arguments: str) -> Json:
    with suppress(ToolkitError):
        if isinstance(value := loads(arguments or "{}"), dict):
            return value
    return {INVALID_JSON: arguments}


def _write_call(call: Call) -> Json:
    arguments = write_input(call.arguments)
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _read_call(block: Json) -> Call:
    given = block.get("input")
    arguments = base.read_arguments(as_dict(given).get(INVALID_JSON, given))
    return Call(as_text(block.get("id")), as_text(block.get("name")), arguments)


def read_message(message: Any) -> Turn:
    if not isinstance(message, dict):
        return Turn("unknown", as_text(message))
    content = message.get("content")
    text, opaque = base.read_content(content, skip=("tool_use", "tool_result"))
    calls, results = [], []
    for block in dicts(content):
        if block.get("type") == "tool_use":
            calls.append(_read_call(block))
        elif block.get("type") == "tool_result":
            said, attached = base.read_content(block.get("content"))
            failed = block.get("is_error") is True or block.get("status") == "failed"
            results.append(Result(as_text(block.get("tool_use_id")), said, failed))
            opaque += attached
    role = base.read_role(message)
    role = "tool" if results and role == "user" else role
    return Turn(role, text, tuple(calls), tuple(results), opaque)


def read_reply(body: Any) -> base.Reply:
    if not base.has_list(body, "content", "stop_reason"):
        raise base.not_a_reply(TITLE, body)
    reason = as_text(body.get("stop_reason"))
    ending = _ENDINGS.get(reason, "cut_off")
    # The service refuses empty text, and a turn that broke off in the middle of thinking.
    blocks = [b for b in dicts(body["content"]) if b.get("type") != "text" or b.get("text")]
    while ending == "cut_off" and blocks and blocks[-1].get("type") == "thinking":
        blocks.pop()
    message = {"role": "assistant", "content": blocks}
    if any(b.get("type") == "tool_use" and not isinstance(b.get("input"), dict) for b in blocks):
        message = with_calls(message, read_message(message).calls)
    keep = blocks and reason != "schema_enforcement_failed"
    usage = body.get("usage")
    cached = base.count(usage, "cache_read_input_tokens", "cache_creation_input_tokens")
    tokens = Usage(base.count(usage, "input_tokens") + cached, base.count(usage, "output_tokens"))
    return base.Reply([message] if keep else [], ending, reason, tokens)


def fold(events: Iterable[Json], on_fragment: base.OnFragment) -> Json:
    body: Json = {}
    blocks: dict[str, Json] = {}
    inputs: dict[str, list[str]] = {}
    for event in events:
        kind, delta = event.get("type"), as_dict(event.get("delta"))
        slot = as_text(event.get("index"))
        if kind == "message_start":
            body = dict(as_dict(event.get("message")))
        elif kind == "message_delta":
            counted = {k: v for k, v in as_dict(event.get("usage")).items() if v is not None}
            body |= delta | {"usage": as_dict(body.get("usage")) | counted}
        elif kind == "content_block_start":
            blocks[slot] = dict(as_dict(event.get("content_block")))
        elif kind == "content_block_delta" and slot in blocks:
            if "partial_json" not in delta:
                _extend(blocks[slot], delta, on_fragment)
                continue
            text = as_text(delta["partial_json"])
            inputs.setdefault(slot, []).append(text)
            if text:
                name = as_text(blocks[slot].get("name"))
                on_fragment(Fragment(text, list(inputs).index(slot), name))
    for slot, pieces in inputs.items():
        if arguments := "".join(pieces):
            blocks[slot]["input"] = write_input(arguments)
    content = as_list(body.get("content")) + list(blocks.values())
    return body | {"content": content, "stop_reason": body.get("stop_reason") or base.DROPPED}


def _extend(block: Json, delta: Json, on_fragment: base.OnFragment) -> None:
    for key, value in delta.items():
        if key == "citation":
            block["citations"] = [*as_list(block.get("citations")), value]
        elif key != "type" and isinstance(value, str):
            block[key] = as_text(block.get(key)) + value
            if key == "text":
                on_fragment(Fragment(value))
