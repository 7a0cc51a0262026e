"""Reading a request in whichever format it was written: which that is, its history, its choice."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from toolkit.formats import anthropic, openai_chat, openai_responses
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts
from toolkit.formats.values import Turn

_MODULES: tuple[Wire, ...] = (openai_chat, openai_responses, anthropic)
WIRES = {wire.API: wire for wire in _MODULES}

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


@dataclass(frozen=True, slots=True)
class Choice:
    mode: Literal["auto", "none", "required"]
    names: tuple[str, ...]  # the only tools that may be called; empty means all
    parallel: bool


def read_choice(request: Json) -> Choice:
    given = request.get("tool_choice") or "auto"
    choice = given if isinstance(given, dict) else {"type": given}
    allowed = as_dict(choice.get("allowed_tools")) or choice
    kind = allowed.get("mode") if choice.get("type") == "allowed_tools" else choice.get("type")
    named = [
        as_dict(tool.get("function") or tool.get("custom")) or tool
        for tool in dicts(allowed.get("tools")) or [choice]
    ]
    serial = request.get("parallel_tool_calls") is False or choice.get("disable_parallel_tool_use")
    return Choice(
        "auto" if kind == "auto" else "none" if kind == "none" else "required",
        tuple(as_text(tool["name"]) for tool in named if "name" in tool),
        not serial,
    )


def portable_choice(options: Json, force: bool) -> tuple[str | Json | None, bool | None]:
    """Turn options into what `Wire.write_choice` takes. Without `force`, a forced choice lapses."""
    given, choice = options.get("tool_choice"), read_choice(options)
    parallel = options.get("parallel_tool_calls") if choice.parallel else False
    lapsed = choice.mode == "required" and not force
    kind = given.get("type") if isinstance(given, dict) else given
    if kind == "allowed_tools" and lapsed:
        inner = as_dict(given).get("allowed_tools")
        relaxed = {"allowed_tools": inner | {"mode": "auto"}} if inner else {"mode": "auto"}
        return as_dict(given) | relaxed, parallel
    if given is None or lapsed:
        return None, parallel
    if kind in ("auto", "none", "required", "any"):
        return choice.mode, parallel
    return (choice.names[0] if kind in ("function", "tool") and choice.names else given), parallel
