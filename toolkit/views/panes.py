"""The read-only views. Each gathers what its template needs, for one turn of an outline."""

import sys
from itertools import groupby
from typing import Any, Literal

from markupsafe import Markup

from toolkit.formats.jsontext import loads
from toolkit.views.annotations import EDITED_ARGUMENTS
from toolkit.views.markup import render
from toolkit.views.outline import LabelledCall, Limits, NumberedTurn, Outline, Selection

# "live" is the Inspector's pane, "still" a notebook's saved output, and "page" a file to share.
Medium = Literal["live", "still", "page"]

VIEWS = {
    "overview": "Overview",
    "turns": "Turns",
    "json": "JSON",
    "sent": "What was sent",
    "timeline": "Timeline",
    "formats": "Three formats",
}
_LIMITS = {
    "live": Limits(text=6_000, calls=128, annotations=20, json=12_000),
    "still": Limits(),
    "page": Limits(*[sys.maxsize] * 5),
}
_MESSAGES, _FORMAT_ROWS = 40, 8
# A page holds every request. Past this many, each shows only what is new, or it would be huge.
_WHOLE_REQUESTS = 20


def draw(view: str, outline: Outline, number: int, medium: Medium) -> Markup:
    """One view at turn `number`."""
    if not outline.last and view != "overview":
        return render("nothing")
    gather = {"overview": _turns, "turns": _turns, "json": _json, "formats": _formats}
    return render(
        view,
        outline=outline,
        number=number,
        current=None if medium == "still" else number,
        limits=_LIMITS[medium],
        is_live=medium == "live",  # only then do tracebacks show, as they hold file paths
        is_brief=_is_brief(outline, medium),
        **(gather[view](outline, number, medium) if view in gather else {}),
    )


def _is_brief(outline: Outline, medium: Medium) -> bool:
    return medium == "page" and len(outline.requests.all) > _WHOLE_REQUESTS


def _turns(outline: Outline, number: int, medium: Medium) -> dict[str, Selection]:
    if medium == "page":
        return {"selection": list(outline.turns)}
    return {"selection": outline.page(number) if medium == "live" else outline.excerpt}


def _json(outline: Outline, number: int, medium: Medium) -> dict[str, Any]:
    turn = outline.turn(number)
    shown = []
    for request in [one for one in outline.requests.at(turn) if one.is_recorded][-3:]:
        exchange = request.exchange
        first = max(0, exchange.sent - _MESSAGES)
        if _is_brief(outline, medium):
            first = max(first, request.sent_before)
        reply = outline.turn(outline.number_at(exchange.sent)) if exchange.added else None
        edited = outline.messages(reply) if reply and _was_edited(reply) else None
        shown.append((request, first, outline.requests.messages(request, first), edited))
    nearby = outline.turns[max(0, number - _MESSAGES) : number + 2]
    return {"turn": turn, "requests": shown, "ids": _by_quoted_id(nearby)}


def _was_edited(turn: NumberedTurn) -> bool:
    return any(EDITED_ARGUMENTS.format(call.id) in turn.said.notes for call in turn.said.calls)


def _by_quoted_id(turns: list[NumberedTurn]) -> dict[str, LabelledCall]:
    return {f'"{call.call.id}"': call for turn in turns for call in turn.calls if call.call.id}


def _formats(outline: Outline, number: int, medium: Medium) -> dict[str, Any]:
    chats = [chat for chat, _ in outline.conversions]
    own = _sides(outline.turns)
    sides = [_sides(turns) for _, turns in outline.conversions]
    at = next(row for row, turns in enumerate(own) if turns[-1].number >= number)
    size = len(own) if medium == "page" else _FORMAT_ROWS
    first = at // size * size
    rows = []
    for row, turns in enumerate(own[first : first + size], first):
        cells = []
        for chat, side in zip(chats, sides, strict=True):
            same = side[row] if row < len(side) else []
            stored = chat.entries[same[0].said.start : same[-1].said.stop] if same else ()
            nearby = [turn for group in side[max(0, row - 1) : row + 1] for turn in group]
            cells.append((chat, [loads(entry.raw) for entry in stored], _by_quoted_id(nearby)))
        rows.append((turns, cells))
    lost = dict.fromkeys(note for chat in chats for note in chat.notes[len(outline.chat.notes) :])
    return {"chats": chats, "rows": rows, "is_first": not first, "lost": list(lost)}


def _sides(turns: list[NumberedTurn]) -> list[list[NumberedTurn]]:
    """Formats split turns differently, but all alternate between your side and the model's."""
    spoken = (turn for turn in turns if turn.number)
    return [list(side) for _, side in groupby(spoken, lambda turn: turn.said.role == "assistant")]
