"""The three wire formats, and the values that they are read into."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.formats import anthropic, openai_chat, openai_responses
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts
from toolkit.formats.values import Turn

_MODULES: tuple[Wire, ...] = (openai_chat, openai_responses, anthropic)
WIRES = {wire.API: wire for wire in _MODULES}
APIS = tuple(WIRES)

_ANTHROPIC_BLOCKS = (
    "tool_use",
    "thinking",
    "redacted_thinking",
    "image",
    "document",
)
_RESPONSES_ITEM = re.compile(
    r"message|reasoning|compaction|item_reference|mcp_\w+|(?!tool_call)\w+_(call|output)"
)
_ANTHROPIC_FIELDS = ("system", "thinking", "output_config", "stop_sequences")


def wire_for(api: str) -> Wire:
    if not isinstance(api, str) or api not in WIRES:
        raise ToolkitError(f"Unknown format {api!r}. Use one of: {', '.join(map(repr, WIRES))}.")
    return WIRES[api]


def detect(request_or_messages: Json | list[Any]) -> Wire:
    """Tell the format by the marks it leaves. Plain text turns read as Chat Completions."""
    request = as_dict(request_or_messages)
    if "input" in request and "messages" not in request:
        return openai_responses
    votes = dict.fromkeys(WIRES, 0)
    results = dict.fromkeys(WIRES, 0)
    for message in dicts(request.get("messages", request_or_messages)):
        kind = "" if request or "stop_reason" in message else as_text(message.get("type"))
        parts = [as_text(part.get("type")) for part in dicts(message.get("content"))]
        votes[openai_chat.API] += "tool_calls" in message
        votes[anthropic.API] += "stop_reason" in message or any(
            part in _ANTHROPIC_BLOCKS for part in parts
        )
        votes[openai_responses.API] += is_responses_item(kind) and not kind.endswith("_output")
        votes[openai_responses.API] += not request and any(
            part.startswith(("input_text", "input_image", "output_")) for part in parts
        )
        results[openai_chat.API] += message.get("role") == "tool"
        results[anthropic.API] += "tool_result" in parts
        results[openai_responses.API] += kind.endswith("_output")
    # The service wrote the calls, but a person wrote the results, perhaps in the wrong format.
    if not any(votes.values()):
        votes = results
    tools = dicts(request.get("tools"))
    votes[openai_chat.API] += any("function" in tool for tool in tools)
    votes[anthropic.API] += any("input_schema" in tool for tool in tools)
    votes[openai_responses.API] += "messages" not in request and any(
        "parameters" in tool for tool in tools
    )
    votes[anthropic.API] += any(name in request for name in _ANTHROPIC_FIELDS)
    votes[anthropic.API] += as_text(request.get("model")).startswith("claude")
    return WIRES[max(votes, key=votes.__getitem__)]


def is_responses_item(kind: str) -> bool:
    return bool(_RESPONSES_ITEM.fullmatch(kind))


def history_of(request: Json, wire: Wire) -> list[Any]:
    history = request.get(wire.HISTORY)
    return wire.write_turn(Turn("user", history)) if isinstance(history, str) else as_list(history)


def join_turns(parts: Iterable[Turn], breaks: Collection[int] = ()) -> list[Turn]:
    """Join one-message turns into whole ones: a reply, or a batch of results, can span several.

    A new turn always begins at the message indexes in `breaks`.
    """
    begins, previous = 0, None

    def turn_start(numbered: tuple[int, Turn]) -> int:
        nonlocal begins, previous
        index, part = numbered
        if part.role != previous or part.role not in ("assistant", "tool") or index in breaks:
            begins = index
        previous = part.role
        return begins

    groups = groupby(enumerate(parts), turn_start)
    return [_joined(start, [part for _, part in group]) for start, group in groups]


def _joined(start: int, parts: list[Turn]) -> Turn:
    results = [result for part in parts for result in part.results]
    images = [image for part in parts for image in part.images]
    for number, result in enumerate(results if images else ()):
        if apart := tuple(image for image in images if image.call_id == result.call_id != ""):
            results[number] = replace(result, images=apart)
    return replace(
        parts[-1],
        text="\n".join(part.text for part in parts if part.text),
        calls=tuple(call for part in parts for call in part.calls),
        results=tuple(results),
        images=tuple(image for image in images if not image.call_id),
        opaque=tuple(name for part in parts for name in part.opaque),
        notes=tuple(note for part in parts for note in part.notes),
        start=start,
        stop=start + len(parts),
    )


def read_turns(messages: Iterable[Any], wire: Wire) -> list[Turn]:
    return join_turns(map(wire.read_message, messages))
