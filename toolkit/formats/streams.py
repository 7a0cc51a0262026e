"""Folding the events of a streamed reply into the body that a plain request would have got."""

from collections.abc import Callable, Iterable
from typing import Any

from toolkit.formats import anthropic, base, openai_chat, openai_responses
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, canonical, dicts, is_object
from toolkit.formats.values import Call, Fragment

# Chat Completions fields that repeat whole in each chunk. Any other text arrives in pieces.
_LABELS = ("role", "id", "type", "format", "channel")
_FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def fold(wire: base.Wire, events: Iterable[Json], on_fragment: base.OnFragment) -> Json:
    """The reply's body. If the events end early, it holds what came, and reads as cut off."""
    return _FOLDS[wire.API](events, on_fragment)


def _identity(call: Call) -> tuple[str, str, str]:
    return call.id, call.name, canonical(call.arguments)


def _without_repeats(parts: list[Any], read: Callable[[Json], Iterable[Call]]) -> list[Any]:
    """Some servers close a call by sending all of it again, under the same id."""
    kept = []
    seen: set[tuple[str, str, str]] = set()
    for part in parts:
        calls = {_identity(call) for call in read(part) if call.id}
        if not calls & seen:
            kept.append(part)
        seen |= calls
    return kept


def _fold_chat(events: Iterable[Json], on_fragment: base.OnFragment) -> Json:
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
            # A later "stop" does not mend a reply that was cut off.
            if reason == base.DROPPED or openai_chat.ENDINGS.get(reason) == "complete":
                reason = as_text(choice.get("finish_reason")) or reason
            delta = dict(as_dict(choice.get("delta")))
            pieces = dicts(delta.pop("tool_calls", None))
            _extend(message, delta)
            if text := base.read_content(delta.get("content"))[0]:
                on_fragment(Fragment(text))
            for piece in pieces:
                if _is_repeat(piece, calls):
                    continue
                number = _place(piece, calls, slots)
                _extend(calls[number], {k: v for k, v in piece.items() if k != "index"})
                if text := as_text(as_dict(piece.get("function")).get("arguments")):
                    on_fragment(Fragment(text, number, openai_chat.read_call(calls[number]).name))
    if calls:
        message["tool_calls"] = _without_repeats(calls, lambda call: [openai_chat.read_call(call)])
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return body | {"object": "chat.completion", "choices": [choice]}


def _is_repeat(piece: Json, calls: list[Json]) -> bool:
    if not piece.get("id") or not is_object(_arguments(piece)):
        return False
    again = openai_chat.read_call(piece)
    return any(
        known.get("id") == piece["id"]
        and again.name in ("", openai_chat.read_call(known).name)
        and canonical(_arguments(known)) == canonical(again.arguments)
        for known in calls
    )


def _place(piece: Json, calls: list[Json], slots: dict[str, int]) -> int:
    """Find the call that a piece belongs to. Servers omit or reuse the index, and repeat ids."""
    slot, call_id = as_text(piece.get("index")), piece.get("id")
    name = openai_chat.read_call(piece).name
    number = slots.get(slot, -1 if slot else len(calls) - 1)
    if number >= 0:
        known = calls[number]
        if call_id and known.get("id") and call_id != known["id"]:
            # No call begins without a name, so a nameless piece with a new id carries one on.
            fresh = -1 if name else number
            number = next((n for n, call in enumerate(calls) if call.get("id") == call_id), fresh)
        elif name and is_object(_arguments(known)):
            known_name = openai_chat.read_call(known).name
            # Where calls have ids, a name that comes alone is the rest of this one's.
            has_own_name = known_name not in ("", name) and not known.get("id")
            if call_id and _arguments(piece) and known_name == name and _arguments(known) == "{}":
                known["function"]["arguments"] = ""  # a placeholder, until the real ones came
            elif has_own_name or _arguments(piece).startswith("{"):
                number = -1
    if number < 0:
        number = len(calls)
        calls.append({})
    slots[slot] = number
    return number


def _arguments(call: Json) -> str:
    return as_text(as_dict(call.get("function")).get("arguments")).strip()


def _extend(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        old: Any = whole.get(key)
        if key == "content" and old and value and type(old) is not type(value):
            old, value = _as_parts(old), _as_parts(value)
        if isinstance(old, dict) and isinstance(value, dict):
            _extend(old, value)
        elif isinstance(old, list) and isinstance(value, list):
            whole[key] = _extend_list(old, value)
        elif isinstance(old, str) and isinstance(value, str) and key not in _LABELS:
            # A name may come in pieces, or again with each piece of the arguments.
            repeated = key == "name" and value.startswith(old)
            whole[key] = value if repeated else old + value
        elif value or old is None:
            whole[key] = value


def _extend_list(items: list[Any], more: list[Any]) -> list[Any]:
    """The pieces of one item, such as a reasoning detail, share its index and type."""
    for item in more:
        piece, last = as_dict(item), as_dict(items[-1] if items else None)
        same = all(piece.get(key) == last.get(key) for key in ("index", "type"))
        if same and "index" in piece and "data" not in piece:
            _extend(last, piece)
        else:
            items.append(item)
    return items


def _as_parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": as_text(content)}]


def _fold_responses(events: Iterable[Json], on_fragment: base.OnFragment) -> Json:
    body: Json = {}
    items: dict[str, Json] = {}
    numbers: dict[str, int] = {}
    for event in events:
        kind, delta = event.get("type"), as_text(event.get("delta"))
        slot = as_text(event.get("output_index"))
        if kind in _FINAL_EVENTS:
            final = as_dict(event.get("response"))
            status = final.get("status") or kind.removeprefix("response.")
            output = _without_repeats(
                dicts(final.get("output")) or list(items.values()),
                lambda item: openai_responses.read_message(item).calls,
            )
            return final | {"status": status, "output": output}
        if kind == "response.created":
            body = as_dict(event.get("response"))
        elif kind in ("response.output_item.added", "response.output_item.done"):
            items[slot] = dict(as_dict(event.get("item")))
        elif kind == "response.function_call_arguments.delta" and slot in items:
            item = items[slot]
            item["arguments"] = as_text(item.get("arguments")) + delta
            number = numbers.setdefault(slot, len(numbers))
            on_fragment(Fragment(delta, number, as_text(item.get("name"))))
        elif kind == "response.output_text.delta":
            if slot in items:
                text = base.read_content(items[slot].get("content"))[0] + delta
                items[slot]["content"] = [{"type": "output_text", "text": text, "annotations": []}]
            on_fragment(Fragment(delta))
        elif kind == "error":
            body["error"] = event
    output = [
        item | {"status": "incomplete"} if item.get("status") == "in_progress" else item
        for item in items.values()
    ]
    details = None if body.get("error") else {"reason": base.DROPPED}
    return body | {"status": "incomplete", "incomplete_details": details, "output": output}


def _fold_messages(events: Iterable[Json], on_fragment: base.OnFragment) -> Json:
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
                _extend_block(blocks[slot], delta, on_fragment)
                continue
            text = as_text(delta["partial_json"])
            inputs.setdefault(slot, []).append(text)
            if text:
                name = as_text(blocks[slot].get("name"))
                on_fragment(Fragment(text, list(inputs).index(slot), name))
    for slot, pieces in inputs.items():
        if arguments := "".join(pieces):
            blocks[slot]["input"] = anthropic.write_input(arguments)
    content = _without_repeats(
        as_list(body.get("content")) + list(blocks.values()),
        lambda block: anthropic.read_message({"content": [block]}).calls,
    )
    return body | {"content": content, "stop_reason": body.get("stop_reason") or base.DROPPED}


def _extend_block(block: Json, delta: Json, on_fragment: base.OnFragment) -> None:
    for key, value in delta.items():
        if key == "citation":
            block["citations"] = [*as_list(block.get("citations")), value]
        elif key != "type" and isinstance(value, str):
            block[key] = as_text(block.get(key)) + value
            if key == "text":
                on_fragment(Fragment(value))


_FOLDS = {
    openai_chat.API: _fold_chat,
    openai_responses.API: _fold_responses,
    anthropic.API: _fold_messages,
}
