"""The history rules of Anthropic Messages."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from toolkit.formats.jsontext import Json, as_text, dicts
from toolkit.rules import shapes, stamps
from toolkit.rules.problems import Place, found, path_of
from toolkit.rules.shapes import CONTENT, Findings, Shape, dig, numbered

_MESSAGE = Shape({"role": str, "content": CONTENT}, '{"role": "user", "content": "..."}')
_BLOCKS = {
    "text": Shape({"text": str}, '{"type": "text", "text": "..."}'),
    "tool_use": Shape(
        {"id": str, "name": str, "input": dict},
        '{"type": "tool_use", "id": ..., "name": ..., "input": {...}}',
    ),
    "tool_result": Shape(
        {"tool_use_id": str}, '{"type": "tool_result", "tool_use_id": ..., "content": "..."}'
    ),
    "thinking": Shape({"thinking": str, "signature": str}, "it arrived, with its signature"),
}
_FOREIGN = ("image_url", "input_text", "input_image", "output_text", "function_call_output")
_WRONG_ROLE = {"user": ("tool_use",), "assistant": ("tool_result",), "system": ("tool_result",)}
# The fields of a whole reply, and of OpenAI's messages. Betas add other keys, so those pass.
_STRAY = ("id", "type", "model", "usage", "stop_reason", "name", "tool_calls", "tool_call_id")


def check_history(messages: list[Any], request: Json) -> Findings:
    for index, message in enumerate(messages):
        yield from _check_message(message, ("messages", index), index == len(messages) - 1)
    for number, block in numbered(request.get("system")):
        if block.get("text") == "":
            yield found("empty-text", ("system", number))
    if messages and dig(messages[0], "role") == "system" and dig(messages[0], "content"):
        yield found("system-message-first", ("messages", 0))
    yield from _check_call_ids(messages)
    # A thread keeps the earlier turns, and so the calls, on the server.
    yield from _check_pairs(messages, request, whole=dig(request, "thread", "type") != "continue")


def _check_message(message: Any, place: Place, last: bool) -> Findings:
    yield from shapes.check_shape(message, _MESSAGE, place)
    if not isinstance(role := dig(message, "role"), str):
        return
    yield from shapes.check_one_of(role, tuple(_WRONG_ROLE), (*place, "role"))
    if key := next((key for key in _STRAY if key in message), None):
        yield found("stray-key", (*place, key), key=key)
    content = message.get("content")
    if content in ("", []) and (role == "user" or (role == "assistant" and not last)):
        yield found("empty-message", (*place, "content"))
    foreign = _FOREIGN + _WRONG_ROLE.get(role, ())
    yield from shapes.check_content(content, _BLOCKS, foreign, (*place, "content"))
    for number, block in numbered(content):
        yield from _check_block(block, (*place, "content", number))


def _check_block(block: Json, place: Place) -> Findings:
    kind = block.get("type")
    if kind == "text" and block.get("text") == "":
        yield found("empty-text", place)
    elif kind == "thinking" and stamps.is_altered(block):
        yield found("thinking-modified", place)
    elif kind in ("tool_use", "tool_result"):
        key = "id" if kind == "tool_use" else "tool_use_id"
        if isinstance(block.get(key), str) and not shapes.IDENTIFIER.fullmatch(block[key]):
            yield found("call-id-pattern", (*place, key), id=block[key])
    if kind == "tool_result":
        content = block.get("content")
        if content is not None:
            yield from shapes.check_shape(block, Shape({"content": CONTENT}, ""), place)
            yield from shapes.check_content(content, _BLOCKS, _FOREIGN, (*place, "content"))
            for number, part in numbered(content):
                if part.get("type") == "text" and part.get("text") == "":
                    yield found("empty-text", (*place, "content", number), sure=False)
        if block.get("status") is not None and block.get("is_error") is not None:
            yield found("status-with-is-error", place)
        elif block.get("is_error") and not content:
            yield found("empty-error-result", place)


def _blocks(index: int, message: Json) -> Iterator[tuple[Place, Json]]:
    content = message.get("content")
    if content and isinstance(content, str):
        yield ("messages", index, "content"), {"type": "text"}
    yield from ((("messages", index, "content", n), block) for n, block in numbered(content))


def _turns(messages: list[Any]) -> Iterator[tuple[Any, int, list[tuple[Place, Json]]]]:
    """Role, first index and blocks. The service merges consecutive messages of one role."""
    for role, group in groupby(numbered(messages), lambda pair: pair[1].get("role")):
        merged = list(group)
        yield role, merged[0][0], [block for pair in merged for block in _blocks(*pair)]


def _check_call_ids(messages: list[Any]) -> Findings:
    seen: dict[str, tuple[Place, int, Any]] = {}
    for _, start, blocks in _turns(messages):
        for place, block in blocks:
            if block.get("type") != "tool_use":
                continue
            call_id, name = as_text(block.get("id")), block.get("name")
            first, turn, tool = seen.setdefault(call_id, (place, start, name))
            if first != place:
                rule = "duplicate-call-id" if turn == start or tool == name else "reused-call-id"
                yield found(rule, place, id=call_id, first=path_of(first))


def _check_pairs(messages: list[Any], request: Json, whole: bool) -> Findings:
    can_wait = any(as_text(t.get("type")).startswith("wait_") for t in dicts(request.get("tools")))
    waiting: dict[str, tuple[Place, str]] = {}
    running: set[str] = set()
    earlier: dict[str, int] = {}
    for role, start, blocks in _turns(messages):
        if role == "system":
            if waiting:
                place = ("messages", start)
                yield found("system-between-call-and-result", place, id=next(iter(waiting)))
            continue
        answered: dict[str, Place] = {}
        made: dict[str, tuple[Place, str]] = {}
        other: Place | None = None
        for here, block in blocks:
            if block.get("type") == "tool_use" and role == "assistant":
                call_id = as_text(block.get("id"))
                made[call_id], earlier[call_id] = (here, as_text(block.get("name"))), int(here[1])
            if block.get("type") != "tool_result" or role != "user":
                other = other or here
                continue
            call_id = as_text(block.get("tool_use_id"))
            if waiting.pop(call_id, None):
                if other:
                    yield found("text-before-result", here, id=call_id, first=path_of(other))
            elif call_id in running:
                running.remove(call_id)
            elif call_id in answered:
                yield found("duplicate-result", here, id=call_id, first=path_of(answered[call_id]))
            elif whole:
                yield shapes.orphan(here, call_id, earlier.get(call_id))
            answered.setdefault(call_id, here)
            if block.get("status") == "running":
                running.add(call_id)
                if not can_wait and ("tools" in request or "model" in request):
                    yield found("running-without-wait", here)
        yield from shapes.unanswered(waiting, f" in message {start}")
        waiting = made
    yield from shapes.unanswered(waiting, "")
