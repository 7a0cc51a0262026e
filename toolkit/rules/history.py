"""The rules for a history: calls and their results, ids, reasoning and thinking."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple

from toolkit.errors import ToolkitError
from toolkit.formats.base import Wire
from toolkit.formats.history import pair_calls
from toolkit.formats.jsontext import Json, as_dict, as_text, dicts, loads
from toolkit.formats.values import Call, Result, Turn
from toolkit.rules import stamps
from toolkit.rules.problems import Finding, Findings, Place, found, path_of
from toolkit.rules.shapes import dig, select

_CALLS = ("function_call", "custom_tool_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")


class Part(NamedTuple):
    """One piece of a history. An "open" part is a call that may be answered late, or never."""

    kind: Literal["call", "open", "result", "other"]
    place: Place
    value: Json
    speaker: Any  # neighbours with the same speaker form one turn
    id: str = ""
    turn: int = 0

    @property
    def name(self) -> str:
        inner = self.value.get("function") or self.value.get("custom") or self.value
        return as_text(dig(inner, "name"))

    def as_turn(self) -> Turn:
        if self.kind == "result":
            return Turn("tool", results=(Result(self.id, ""),))
        calls = () if self.kind == "other" else (Call(self.id, "", ""),)
        return Turn("assistant", calls=calls)


def _chat_parts(place: Place, message: Json) -> Iterator[Part]:
    if message.get("role") == "tool":
        yield Part("result", place, message, "tool", as_text(message.get("tool_call_id")))
        return
    yield Part("other", place, message, place)
    for here, call in select(message, "tool_calls.*", place):
        yield Part("call", here, as_dict(call), place, as_text(dig(call, "id")))


def _responses_parts(place: Place, item: Json) -> Iterator[Part]:
    kind, call_id = item.get("type"), as_text(item.get("call_id"))
    if kind in _OUTPUTS:
        if call_id or not item.get("name"):  # an output that names its tool may stand alone
            yield Part("result", place, item, "tool", call_id)
    elif kind in _CALLS and not item.get("async"):
        yield Part("call", place, item, "model", call_id)
    elif call_id:
        yield Part("open", place, item, "model", call_id)


def _anthropic_parts(place: Place, message: Json) -> Iterator[Part]:
    role, content = message.get("role"), message.get("content")
    speaker = "model" if role == "assistant" else "user"
    if role == "system" or (content and isinstance(content, str)):
        yield Part("other", place, message, speaker)
    for here, block in select(message, "content.*", place):
        kind = dig(block, "type")
        if kind == "tool_use":
            yield Part("call", here, block, "model", as_text(block.get("id")))
        elif kind == "tool_result":
            yield Part("result", here, block, "user", as_text(block.get("tool_use_id")))
            if block.get("status") == "running":
                yield Part("open", here, block, "user", as_text(block.get("tool_use_id")))
        else:
            yield Part("other", here, as_dict(block), speaker)


_READERS = {
    "openai-chat": _chat_parts,
    "openai-responses": _responses_parts,
    "anthropic": _anthropic_parts,
}


def check_history(request: Json, wire: Wire) -> Findings:
    messages = [(at, one) for at, one in select(request, f"{wire.HISTORY}.*") if as_dict(one)]
    pieces = (part for place, message in messages for part in _READERS[wire.API](place, message))
    turns = enumerate(groupby(pieces, lambda part: part.speaker))
    parts = [part._replace(turn=turn) for turn, (_, group) in turns for part in group]
    if wire.API == "anthropic":
        yield from _check_anthropic(messages)
    elif wire.API == "openai-responses":
        yield from _check_responses(messages, request)
    yield from _check_calls(parts, wire)
    yield from _check_pairs(parts, request, wire)


def _is_whole(request: Json) -> bool:
    """False if earlier turns are on the server, where their calls cannot be seen."""
    kept = request.get("previous_response_id") or request.get("conversation")
    referred = any(item.get("type") == "item_reference" for item in dicts(request.get("input")))
    return not (kept or referred or dig(request, "thread", "type") == "continue")


def _check_calls(parts: list[Part], wire: Wire) -> Findings:
    seen: dict[Any, Part] = {}
    for call in (part for part in parts if part.kind == "call"):
        # On Chat Completions an id has to be unique only within its message.
        first = seen.setdefault((call.id, call.speaker), call)
        if first is not call:
            repeated = first.turn == call.turn or first.name == call.name
            rule = "duplicate-call-id" if repeated else "reused-call-id"
            yield found(rule, call.place, id=call.id, first=path_of(first.place))
        path = "function.arguments" if wire.API == "openai-chat" else "arguments"
        for place, arguments in select(call.value, path, call.place):
            if not isinstance(arguments, str):
                yield found("object-arguments", place)
                continue
            try:
                loads(arguments, f"The text of the arguments for {call.name}")
            except ToolkitError as error:
                yield found("broken-arguments", place, why=error)


def _check_pairs(parts: list[Part], request: Json, wire: Wire) -> Findings:
    # To a service, the calls that share an id within one turn are one call.
    parts = list({(p.turn, p.id) if p.kind == "call" else p[:2]: p for p in parts}.values())
    any_time, whole = wire.API == "openai-responses", _is_whole(request)
    item_ids = {as_text(part.value.get("id")): part for part in parts if part.kind == "call"}
    openers = {part.turn: part for part in reversed(parts) if part.kind == "other"}
    answers: dict[str, Part] = {}
    waiting: dict[Place, Part] = {}
    for pair in pair_calls(map(Part.as_turn, parts)):
        call = parts[pair.call_index] if pair.call else None
        if call and call.kind == "call":
            waiting[call.place] = call
        if not pair.result:
            continue
        result = parts[pair.result_index]
        earlier, answers[result.id] = answers.get(result.id), result
        if call and (any_time or call.kind == "open" or result.turn == call.turn + 1):
            waiting.pop(call.place, None)
            opener = openers.get(result.turn)
            if call.kind == "call" and opener and opener.place < result.place:
                yield _out_of_order(result, opener)
        elif call:
            yield _orphan(result, "late", called_in=call.place[1])
        elif earlier and (any_time or earlier.turn == result.turn):
            yield found(
                "duplicate-result", result.place, id=result.id, first=path_of(earlier.place)
            )
        elif any_time and result.id and result.id in item_ids:
            waiting.pop(item_ids[result.id].place, None)  # one mistake, so one problem
            yield _orphan(result, "item id")
        elif whole:
            yield _orphan(result, "answered" if earlier else "no call")
    for _, group in groupby(waiting.values(), lambda call: call.turn):
        calls = list(group)
        ids = ", ".join(call.id for call in calls[:20])
        for call in calls:
            yield found("unanswered-call", call.place, id=call.id, ids=ids, name=call.name)


def _orphan(result: Part, case: str, **facts: Any) -> Finding:
    return found("orphan-result", result.place, id=result.id or '""', case=case, **facts)


def _out_of_order(result: Part, opener: Part) -> Finding:
    if opener.value.get("role") == "system":
        return found("system-between-call-and-result", opener.place)
    return found("text-before-result", result.place, id=result.id, first=path_of(opener.place))


def _check_responses(items: list[tuple[Place, Json]], request: Json) -> Findings:
    seen: dict[str, Place] = {}
    whole = _is_whole(request)
    for number, (place, item) in enumerate(items, 1):
        item_id, kind = as_text(item.get("id")), item.get("type", "message")
        if "async_" in item or (kind == "reasoning" and item.get("status", "") is None):
            yield found("dumped-item", place)
        if not item_id:
            continue
        if seen.setdefault(item_id, place) != place:
            yield found("duplicate-item", place, id=item_id, first=path_of(seen[item_id]))
        elif whole and (reasoning := stamps.reasoning_behind(item_id)) and reasoning not in seen:
            yield found("missing-reasoning", place, id=item_id, kind=kind, reasoning=reasoning)
        if kind == "reasoning":
            following = items[number][1] if number < len(items) else {}
            yield from _check_reasoning(item, following, place, request)


def _check_reasoning(item: Json, following: Json, place: Place, request: Json) -> Findings:
    item_id, next_id = as_text(item["id"]), as_text(following.get("id"))
    stored, kind = request.get("store") is not False, following.get("type", "message")
    if not stored and not item.get("encrypted_content"):
        yield found("item-not-stored", place, id=item_id)
    from_model = following.get("role") == "assistant" or kind not in ("message", *_OUTPUTS)
    of_another_reply = next_id and stamps.reasoning_behind(next_id) != item_id
    if not from_model or (of_another_reply and stamps.is_issued(item_id)):
        yield found("dangling-reasoning", place, id=item_id)
    elif stored and not next_id:
        # Recorded as refused for a message. Without a request, `store` is unknown.
        sure = kind == "message" and "model" in request
        yield found("dangling-reasoning", place, id=item_id, case="lost id", sure=sure)


def _check_anthropic(messages: list[tuple[Place, Json]]) -> Findings:
    for place, message in messages:
        role, content = message.get("role"), message.get("content")
        is_prefill = role == "assistant" and place == messages[-1][0]
        if role == "system" and content and place[1] == 0:
            yield found("system-message-first", place)
        elif content in ("", []) and role != "system" and not is_prefill:
            yield found("empty-message", (*place, "content"))
        for here, block in select(message, "content.*", place):
            if stamps.is_altered(as_dict(block)):
                yield found("thinking-modified", here)
