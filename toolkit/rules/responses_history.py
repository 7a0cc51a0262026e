"""The history rules of Responses."""

from typing import Any

from toolkit.formats.jsontext import Json, as_text
from toolkit.rules import shapes, stamps
from toolkit.rules.problems import Place, found, path_of
from toolkit.rules.shapes import CONTENT, Findings, Shape, dig, numbered

_ROLES = ("system", "developer", "user", "assistant")
_CALLS = ("function_call", "custom_tool_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_OUTPUT = '{"type": "function_call_output", "call_id": ..., "output": "..."}'
_ITEMS = {
    "message": Shape({"role": str, "content": CONTENT}, '{"role": "user", "content": "..."}'),
    "function_call": Shape(
        {"call_id": str, "name": str, "arguments": object},
        '{"type": "function_call", "call_id": ..., "name": ..., "arguments": "..."}',
    ),
    "function_call_output": Shape({"output": CONTENT}, _OUTPUT),
    "custom_tool_call_output": Shape({"call_id": str, "output": CONTENT}, _OUTPUT),
}
_PARTS = {
    kind: Shape({"text": str}, f'{{"type": "{kind}", "text": "..."}}')
    for kind in ("input_text", "output_text")
}
_KEYS = {"type", "id", "status", "role", "content", "phase", "call_id", "name", "namespace"}
_KEYS |= {"arguments", "output", "caller", "async", "created_by", "tool_calls"}
_FOREIGN_PARTS = ("text", "image_url", "image", "tool_use", "tool_result")


def check_history(items: list[Any], request: Json) -> Findings:
    for index, item in enumerate(items):
        yield from _check_item(item, ("input", index))
    # The calls and reasoning of earlier turns may be on the server, where we cannot see them.
    whole = not (request.get("previous_response_id") or request.get("conversation"))
    whole = whole and not any(_kind(item) == "item_reference" for _, item in numbered(items))
    yield from _check_pairs(items, whole)
    yield from _check_ids(items, whole)
    yield from _check_reasoning(items, request)


def _kind(item: Any) -> str:
    only_id = isinstance(item, dict) and "id" in item and "role" not in item
    return as_text(dig(item, "type")) or ("item_reference" if only_id else "message")


def _check_item(item: Any, place: Place) -> Findings:
    kind = _kind(item)
    if kind in _ITEMS:
        yield from shapes.check_shape(item, _ITEMS[kind], place)
        yield from shapes.check_keys(item, _KEYS, place)
    if kind == "message" and isinstance(dig(item, "role"), str):
        yield from shapes.check_one_of(item["role"], _ROLES, (*place, "role"))
        yield from shapes.check_content(
            item.get("content"), _PARTS, _FOREIGN_PARTS, (*place, "content")
        )
        if calls := item.get("tool_calls"):
            yield shapes.wrong((*place, "tool_calls"), calls, "each call as a function_call item")
    elif kind in _OUTPUTS:
        yield from shapes.check_content(
            item.get("output"), _PARTS, _FOREIGN_PARTS, (*place, "output")
        )
    elif kind == "function_call" and not isinstance(item.get("arguments"), str | None):
        yield found("object-arguments", (*place, "arguments"))
    if (length := len(as_text(dig(item, "call_id")))) > 64:
        yield found("call-id-too-long", (*place, "call_id"), length=length, limit=64)


def _check_pairs(items: list[Any], whole: bool) -> Findings:
    """An output may come any time after its call, and may answer a built-in tool's call."""
    calls: dict[str, Place] = {}
    waiting: dict[str, tuple[Place, str]] = {}
    answered: dict[str, Place] = {}
    item_ids = {
        as_text(item["id"]): as_text(item.get("call_id"))
        for _, item in numbered(items)
        if item.get("id")
    }
    for index, item in numbered(items):
        kind, call_id, place = _kind(item), as_text(item.get("call_id")), ("input", index)
        if kind in _OUTPUTS:
            if not call_id and item.get("name"):
                continue  # an output that names its tool may stand alone
            if call_id in answered:
                yield found("duplicate-result", place, id=call_id, first=path_of(answered[call_id]))
            elif call_id in item_ids and call_id not in calls:
                why = "that is the call's item `id`, and results pair on its `call_id`"
                advice = "Quote the call's `call_id` in the result."
                yield found("orphan-result", place, id=call_id, why=why, advice=advice)
                waiting.pop(item_ids[call_id], None)  # one mistake, so one problem
            elif whole and call_id not in calls:
                yield shapes.orphan(place, call_id, None)
            else:
                answered[call_id] = place
                waiting.pop(call_id, None)
        elif kind in _CALLS:
            if call_id in calls:
                yield found("duplicate-call-id", place, id=call_id, first=path_of(calls[call_id]))
            calls[call_id] = place
            answered.pop(call_id, None)
            if not item.get("async"):
                waiting[call_id] = (place, as_text(item.get("name")))
        elif call_id:
            calls.setdefault(call_id, place)
    yield from shapes.unanswered(waiting, "")


def _check_ids(items: list[Any], whole: bool) -> Findings:
    seen: dict[str, Place] = {}
    for index, item in numbered(items):
        item_id, place = as_text(item.get("id")), ("input", index)
        if item_id in seen:
            yield found("duplicate-item", place, id=item_id, first=path_of(seen[item_id]))
        elif item_id:
            seen[item_id] = place
            reasoning = stamps.reasoning_behind(item_id)
            if whole and reasoning and reasoning not in seen:
                kind = _kind(item)
                yield found("missing-reasoning", place, id=item_id, kind=kind, reasoning=reasoning)


def _check_reasoning(items: list[Any], request: Json) -> Findings:
    stored = request.get("store") is not False
    for index, item in numbered(items):
        item_id, place = as_text(item.get("id")), ("input", index)
        if item.get("type") != "reasoning" or not item_id:
            continue
        if not stored and not item.get("encrypted_content"):
            yield found("item-not-stored", place, id=item_id)
        following = items[index + 1] if index + 1 < len(items) else None
        kind, following_id = _kind(following), as_text(dig(following, "id"))
        from_model = dig(following, "role") == "assistant" or kind not in ("message", *_OUTPUTS)
        another = following_id and stamps.reasoning_behind(following_id) != item_id
        if not from_model or (another and stamps.is_issued(item_id)):
            yield found("dangling-reasoning", place, id=item_id, why="")
        elif stored and not following_id:
            # Recorded as refused for a message. Without a request, `store` is unknown.
            sure = kind == "message" and "model" in request
            why = ": the next item has lost the id by which the server knows it"
            yield found("dangling-reasoning", place, id=item_id, why=why, sure=sure)
