"""Turning messages into stored entries, and reading the end of a history."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from toolkit.formats.base import PORTABLE_ID, PORTABLE_NAME, Wire
from toolkit.formats.jsontext import dumps
from toolkit.formats.values import Call, Ending, Entry, Result, Status, Turn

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


def rewritten(wire: Wire, stored: Entry, message: Any, *notes: str) -> Entry:
    """Another message in the place of a stored one, from the same source and with its notes."""
    old = stored.turn
    new = entry(wire, message)
    return annotated(new, ending=old.ending, source=old.source, notes=(*old.notes, *notes))


def result_entries(wire: Wire, results: Sequence[Result], calls: Sequence[Call]) -> list[Entry]:
    """Write results, keeping the error flags and traces that the wire has no field for."""
    if not results:
        return []
    entries = []
    originals = iter(results)
    for message in wire.write_results(results, calls):
        stored = entry(wire, message)
        # A picture is kept only with the message that holds it.
        kept = [replace(next(originals), images=read.images) for read in stored.turn.results]
        entries.append(annotated(stored, results=tuple(kept)))
    return entries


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
        if not PORTABLE_NAME.fullmatch(call.name) and (portable or not call.hosted):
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


@dataclass(slots=True)
class CallPair:
    """A call with its result, and the index of each one's turn. Either may be missing."""

    call: Call | None = None
    call_index: int = -1
    result: Result | None = None
    result_index: int = -1


def pair_calls(turns: Iterable[Turn]) -> list[CallPair]:
    """Match each result to an open call with its id, in the order of the history.

    Where calls share an id, a result answers the latest reply, and its calls in order.
    """
    pairs: list[CallPair] = []
    open_pairs: dict[str, deque[CallPair]] = defaultdict(deque)
    reply: dict[str, list[CallPair]] = defaultdict(list)
    for index, turn in enumerate(turns):
        for call in turn.calls:
            pairs.append(CallPair(call, index))
            reply[call.id].append(pairs[-1])
        if turn.role == "assistant" and not turn.results:
            continue  # one reply can span several messages
        for call_id, waiting in reply.items():
            open_pairs[call_id].extendleft(reversed(waiting))
        reply.clear()
        for result in turn.results:
            if open_pairs[result.call_id]:
                pair = open_pairs[result.call_id].popleft()
            else:
                pairs.append(pair := CallPair())
            pair.result, pair.result_index = result, index
    return pairs


def unanswered(turns: Iterable[Turn]) -> list[Call]:
    return [pair.call for pair in pair_calls(turns) if pair.call and not pair.result]


def only_reasons(turn: Turn) -> bool:
    """A reasoning item is valid only in front of the item that it led to."""
    return turn.opaque == ("reasoning",) and not turn.text and not turn.calls
