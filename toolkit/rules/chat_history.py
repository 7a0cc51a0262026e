"""The history rules of Chat Completions."""

from typing import Any

from toolkit.formats.jsontext import Json, as_dict, as_text
from toolkit.rules import shapes
from toolkit.rules.problems import Place, found, path_of
from toolkit.rules.shapes import Findings, Shape, dig, numbered

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_MESSAGE = Shape({"role": str}, '{"role": "user", "content": "..."}')
_RESULT = Shape({"tool_call_id": str}, '{"role": "tool", "tool_call_id": ..., "content": "..."}')
_CALL = Shape(
    {"id": str, "type": str, "function.name": str, "function.arguments": object},
    '{"id": ..., "type": "function", "function": {"name": ..., "arguments": "..."}}',
)
_CUSTOM_CALL = Shape(
    {"id": str, "custom.name": str, "custom.input": str},
    '{"id": ..., "type": "custom", "custom": {"name": ..., "input": "..."}}',
)
_PARTS = {"text": Shape({"text": str}, '{"type": "text", "text": "..."}')}
_FOREIGN_PARTS = ("tool_use", "tool_result", "image", "input_text", "input_image", "output_text")
_INSTEAD_OF_CONTENT = ("tool_calls", "function_call", "audio", "refusal")
# The SDK's own reply objects carry `annotations` and `parsed`, and the service accepts them.
_KEYS = {"role", "content", "name", "tool_call_id", "annotations", "parsed", *_INSTEAD_OF_CONTENT}


def check_history(messages: list[Any], request: Json) -> Findings:
    for index, message in enumerate(messages):
        yield from _check_message(message, ("messages", index))
    yield from _check_pairs(messages)


def _check_message(message: Any, place: Place) -> Findings:
    yield from shapes.check_shape(message, _MESSAGE, place)
    if not isinstance(role := dig(message, "role"), str):
        return
    yield from shapes.check_one_of(role, _ROLES, (*place, "role"))
    content, calls = message.get("content"), message.get("tool_calls")
    if content is not None:
        yield from shapes.check_shape(message, Shape({"content": shapes.CONTENT}, ""), place)
        yield from shapes.check_content(content, _PARTS, _FOREIGN_PARTS, (*place, "content"))
    elif role != "function" and not any(map(message.get, _INSTEAD_OF_CONTENT)) and calls != []:
        yield found("null-content", (*place, "content"))
    if role == "tool":
        yield from shapes.check_shape(message, _RESULT, place)
        for number, part in numbered(content):
            if part.get("type") in ("image_url", "input_audio", "file"):
                yield found("media-in-result", (*place, "content", number))
    if calls is not None:
        yield from _check_calls(calls, (*place, "tool_calls"))
    yield from shapes.check_keys(message, _KEYS, place)


def _check_calls(calls: Any, place: Place) -> Findings:
    if not isinstance(calls, list):
        yield shapes.wrong(place, calls, "a list of calls")
        return
    if not calls:
        yield found("empty-calls", place)
    elif len(calls) > 128:
        yield found("too-many", place, length=len(calls))
    for number, call in enumerate(calls):
        here = (*place, number)
        shape = _CUSTOM_CALL if dig(call, "type") == "custom" else _CALL
        yield from shapes.check_shape(call, shape, here)
        function = as_dict(dig(call, "function"))
        yield from shapes.check_name(function.get("name"), 64, (*here, "function", "name"))
        if not isinstance(function.get("arguments"), str | None):
            yield found("object-arguments", (*here, "function", "arguments"))
        if (length := len(as_text(dig(call, "id")))) > 40:
            yield found("call-id-too-long", (*here, "id"), length=length, limit=40)


def _check_pairs(messages: list[Any]) -> Findings:
    """Ids only have to match within one batch: a turn of calls and the results after it."""
    calls: dict[str, tuple[Place, str]] = {}
    answered: dict[str, Place] = {}
    earlier: dict[str, int] = {}
    for index, message in numbered([*messages, {}]):
        place: Place = ("messages", index)
        if message.get("role") == "tool":
            call_id = as_text(message.get("tool_call_id"))
            if call_id in answered:
                yield found("duplicate-result", place, id=call_id, first=path_of(answered[call_id]))
            elif call_id in calls:
                answered[call_id] = place
            else:
                yield shapes.orphan(place, call_id, earlier.get(call_id))
            continue
        where = f" before message {index}" if index < len(messages) else ""
        yield from shapes.unanswered({c: calls[c] for c in calls if c not in answered}, where)
        calls, answered = {}, {}
        for number, call in numbered(message.get("tool_calls")):
            call_id, here = as_text(call.get("id")), (*place, "tool_calls", number)
            if call_id in calls:
                yield found("duplicate-call-id", here, id=call_id, first=path_of(calls[call_id][0]))
            name = dig(call, "function", "name") or dig(call, "custom", "name")
            calls[call_id], earlier[call_id] = (here, as_text(name)), index
