"""Turning messages into stored entries, and reading the end of a history."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from toolkit.jsontext import dumps
from toolkit.turns import Call, Ending, Entry, Result, Status, Turn
from toolkit.wire.base import PORTABLE_ID, PORTABLE_NAME, Wire

STATUS_AFTER: dict[Ending, Status] = {
    "complete": "answered",
    "paused": "awaiting_model",
    "cut_off": "cut_off",
    "refused": "refused",
}


def entry(wire: Wire, message: Any) -> Entry:
    return Entry(dumps(message), wire.read_message(message))


def annotated(stored: Entry, **facts: Any) -> Entry:
    return Entry(stored.raw, replace(stored.turn, **facts))


def result_entries(wire: Wire, results: Sequence[Result], calls: Sequence[Call]) -> list[Entry]:
    """Write results, keeping the error flags and traces that the wire has no field for."""
    if not results:
        return []
    messages = wire.write_results(results, calls)
    size = len(results) // len(messages)
    return [
        Entry(dumps(message), Turn("tool", results=tuple(results[n * size : (n + 1) * size])))
        for n, message in enumerate(messages)
    ]


def repaired(
    calls: Sequence[Call], taken: set[str], portable: bool = False
) -> tuple[tuple[Call, ...], tuple[str, ...]]:
    """Give each call an id of its own and a name that can be sent back. Adds to `taken`."""
    fixed, notes = [], []
    for call in calls:
        illegal = portable and not PORTABLE_ID.fullmatch(call.id)
        if not call.id or call.id in taken or illegal:
            fresh = next(i for n in count(len(taken) + 1) if (i := f"fix{n:06}") not in taken)
            fault = "was repeated" if call.id in taken else "is not accepted by every service"
            fault = f"Call id {call.id!r} {fault}" if call.id else "A call had no id"
            notes.append(f"{fault}; repaired to {fresh!r}.")
            call = replace(call, id=fresh)
        if not PORTABLE_NAME.fullmatch(call.name):
            # Not the nearest legal spelling: that might run a tool which the model never named.
            legal = "_".join(["invalid", *PORTABLE_NAME.findall(call.name)])[:64]
            notes.append(f"Tool name {call.name!r} cannot be sent back; repaired to {legal!r}.")
            call = replace(call, name=legal)
        taken.add(call.id)
        fixed.append(call)
    return tuple(fixed), tuple(notes)


def last_round(entries: Sequence[Entry]) -> tuple[list[Turn], list[Turn]]:
    """The model's messages at the end of a history, and the results that follow them."""
    reply_end = len(entries)
    while reply_end and (turn := entries[reply_end - 1].turn).role == "tool" and not turn.text:
        reply_end -= 1
    start = reply_end
    while start and entries[start - 1].turn.role == "assistant":
        start -= 1
    return [e.turn for e in entries[start:reply_end]], [e.turn for e in entries[reply_end:]]


def unanswered(turns: Sequence[Turn]) -> list[Call]:
    calls: list[Call | None] = []
    places: dict[str, list[int]] = {}
    for turn in turns:
        for call in turn.calls:
            places.setdefault(call.id, []).append(len(calls))
            calls.append(call)
        for result in turn.results:
            if places.get(result.call_id):
                calls[places[result.call_id].pop()] = None
    return [call for call in calls if call]


def only_reasons(turn: Turn) -> bool:
    """A reasoning item is valid only in front of the item that it led to."""
    return turn.opaque == ("reasoning",) and not turn.text and not turn.calls
