"""Anthropic Messages: calls and results are content blocks, and results go in a user message."""

from collections.abc import Sequence
from typing import Any

from toolkit.formats import base
from toolkit.formats.jsontext import Json, as_dict, as_text, dicts, is_object, loads
from toolkit.formats.values import Call, Definition, Ending, Image, Result, Turn, Usage

API = "anthropic"
TITLE = "Messages"
PROVIDER = "anthropic"
PATH = "/v1/messages"
HISTORY = "messages"
SYSTEM = "system"
OUTPUT: tuple[str | int, ...] = ("content",)
TOOL_EXTRAS: tuple[str, ...] = (
    "allowed_callers",
    "cache_control",
    "defer_loading",
    "eager_input_streaming",
    "input_examples",
)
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
THINKING = ("thinking", "redacted_thinking")
_MODES = {"auto": "auto", "none": "none", "required": "any"}


def write_tool(tool: Definition) -> Json:
    written: Json = {
        "name": tool.name,
        "description": tool.description,
        "input_schema": tool.schema,
    }
    if tool.strict:
        written["strict"] = True
    return written | base.write_extras(tool, TOOL_EXTRAS)


def write_choice(choice: str | Json | None, parallel: bool | None) -> Json:
    if isinstance(choice, str):
        choice = {"type": _MODES[choice]} if choice in _MODES else {"type": "tool", "name": choice}
    if parallel is False and as_dict(choice).get("type") != "none":
        choice = (choice or {"type": "auto"}) | {"disable_parallel_tool_use": True}
    return {"tool_choice": choice} if choice else {}


def write_turn(turn: Turn) -> list[Json]:
    if not turn.calls:
        return [{"role": turn.role, "content": _write_content(turn.text, turn.images)}]
    said = [{"type": "text", "text": turn.text}] if turn.text.strip() else []
    return [{"role": turn.role, "content": said + [_write_call(call) for call in turn.calls]}]


def write_results(results: Sequence[Result], calls: Sequence[Call]) -> list[Json]:
    blocks = []
    for result in results:
        block: Json = {"type": "tool_result", "tool_use_id": result.call_id}
        block["content"] = _write_content(result.content, result.images)
        if result.is_error:
            block["is_error"] = True
        blocks.append(block)
    return [{"role": "user", "content": blocks}]


def _write_content(text: str, images: Sequence[Image]) -> str | list[Json]:
    return base.write_content(text, images, "text", _write_image)


def _write_image(image: Image) -> Json:
    if image.url:
        return {"type": "image", "source": {"type": "url", "url": image.url}}
    source = {"type": "base64", "media_type": image.media_type, "data": image.data}
    return {"type": "image", "source": source}


def with_calls(message: Json, calls: Sequence[Call]) -> Json:
    fresh = map(_write_call, calls)
    content = [
        block | next(fresh) if as_dict(block).get("type") == "tool_use" else block
        for block in message["content"]
    ]
    return message | {"content": content}


def write_input(arguments: str) -> Json:
    arguments = arguments or "{}"
    return dict(loads(arguments)) if is_object(arguments) else {INVALID_JSON: arguments}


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
            images = base.read_images(block.get("content"))
            results.append(Result(as_text(block.get("tool_use_id")), said, failed, images=images))
            opaque += attached
    role = base.read_role(message)
    role = "tool" if results and role == "user" else role
    return Turn(role, text, tuple(calls), tuple(results), opaque, images=base.read_images(content))


def read_reply(body: Any) -> base.Reply:
    if not base.has_list(body, "content", "stop_reason"):
        raise base.not_a_reply(TITLE, body)
    reason = as_text(body.get("stop_reason"))
    ending = _ENDINGS.get(reason, "cut_off")
    # The service refuses empty text, and a turn that broke off in the middle of thinking.
    blocks = [b for b in dicts(body["content"]) if b.get("type") != "text" or b.get("text")]
    if ending in ("cut_off", "refused"):
        blocks = [b for b in blocks if b.get("type") != "thinking" or b.get("signature")]
        while blocks and blocks[-1].get("type") in THINKING:
            blocks.pop()
    message = {"role": "assistant", "content": blocks}
    if any(b.get("type") == "tool_use" and not isinstance(b.get("input"), dict) for b in blocks):
        message = with_calls(message, read_message(message).calls)
    keep = blocks and reason != "schema_enforcement_failed"
    usage = body.get("usage")
    read = base.count(usage, "cache_read_input_tokens")
    written = base.count(usage, "cache_creation_input_tokens")
    sent = base.count(usage, "input_tokens") + read + written
    tokens = Usage(sent, base.count(usage, "output_tokens"), read, written)
    return base.Reply([message] if keep else [], ending, reason, tokens)
