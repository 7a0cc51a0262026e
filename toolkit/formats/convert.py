"""Rewriting a history in another format."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from toolkit.formats import history
from toolkit.formats.base import Wire
from toolkit.formats.values import ERROR_PREFIX, Entry, Pause, Result, Turn

if TYPE_CHECKING:
    from toolkit.transcript import Transcript


def convert(chat: "Transcript", target: Wire) -> "Transcript":
    entries: list[Entry] = []
    lost: Counter[str] = Counter()
    systems = [chat.system] if chat.wire.SYSTEM and chat.system else []
    new_ids: dict[str, list[str]] = {}
    taken: set[str] = set()
    after_built_in = False
    for turn in chat.turns:
        lost.update(f"a part of type {name!r}" for name in turn.opaque)
        if turn.role == "unknown":
            lost["a message with no known role"] += 1
        elif turn.role == "system":
            systems.append(turn.text)
            lost["the place of a later system message (it joined the prompt)"] += bool(entries)
        else:
            calls, notes = history.repaired(turn.calls, taken, portable=True)
            new_ids |= {old.id: [] for old in turn.calls}
            for old, new in zip(turn.calls, calls, strict=True):
                new_ids[old.id].append(new.id)
                lost["the kind of a free-text call (it became a function call)"] += old.free_text
                lost["who runs a call to a hosted tool (it became yours)"] += old.hosted
            kept = [r for r in turn.results if r.call_id in new_ids or not after_built_in]
            lost["the result of a built-in tool"] += len(turn.results) - len(kept)
            after_built_in = any(name.endswith("_call") for name in turn.opaque)
            results = [_carried(result, new_ids) for result in kept]
            entries += history.result_entries(target, results, ())
            calls = tuple(replace(call, free_text=False, hosted=False) for call in calls)
            entries += _spoken(replace(turn, calls=calls, notes=turn.notes + notes), target)
    fields = {}
    if system := "\n\n".join(filter(None, systems)):
        if target.SYSTEM:
            fields[target.SYSTEM] = system
        else:
            entries[:0] = _spoken(Turn("system", system), target)
    lost["the log of earlier requests and replies"] += bool(chat.log)
    lost.update(f"the request field {f!r}" for f in chat.request_fields if f != chat.wire.SYSTEM)
    notes = tuple(
        f"Not carried over from {chat.wire.TITLE}: {what}" + (f" ({n} times)." if n > 1 else ".")
        for what, n in (+lost).items()
    )
    pause = chat.pause and _moved(chat.pause, new_ids)
    # A last reply with nothing in it has no message here, so its status has to be kept apart.
    silent = not entries or entries[-1].turn.role != "assistant"
    ended = silent and chat.status in ("cut_off", "refused", "answered")
    halt = chat.status if ended else chat.halt
    return type(chat)(target.API, tuple(entries), (), fields, halt, pause, chat.notes + notes)


def _carried(result: Result, new_ids: dict[str, list[str]]) -> Result:
    ids = new_ids.get(result.call_id) or [result.call_id]
    marked = not result.is_error or result.content.startswith(ERROR_PREFIX)
    content = result.content if marked else ERROR_PREFIX + result.content
    return replace(result, call_id=ids.pop(0) if len(ids) > 1 else ids[0], content=content)


def _spoken(turn: Turn, target: Wire) -> list[Entry]:
    if not turn.text.strip() and not turn.calls and not turn.images:
        return []
    messages = target.write_turn(replace(turn, role="user") if turn.role == "tool" else turn)
    return [
        history.annotated(
            history.entry(target, message),
            ending=turn.ending,
            source=turn.source,
            notes=() if number else turn.notes,
        )
        for number, message in enumerate(messages)
    ]


def _moved(pause: Pause, new_ids: dict[str, list[str]]) -> Pause:
    moved = {old: new_ids.get(old, [old])[0] for old in pause.ids}
    decisions = {moved.get(old, old): decision for old, decision in pause.decisions.items()}
    return Pause(pause.token, tuple(moved.values()), decisions)
