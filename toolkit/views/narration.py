"""Who acts next, which of the four steps that is, and why. The words are in wording.toml."""

from typing import NamedTuple

from toolkit.formats.base import DROPPED
from toolkit.views.markup import WORDING, counted
from toolkit.views.outline import Outline

_UNFINISHED = ("cut_off", "refused")


class Move(NamedTuple):
    actor: str
    steps: list[int]
    why: str
    how: str = ""

    @property
    def headline(self) -> str:
        return f"Next: {self.actor}, step {' or '.join(map(str, self.steps))}."


def next_move(outline: Outline, number: int) -> Move:
    """What follows turn `number`."""
    move = Move(**WORDING["moves"][_situation(outline, number)])
    if number < outline.last and (step := outline.turn(number + 1).step) in move.steps:
        move = move._replace(steps=[step])
    calls = len(outline.turn(number).calls) if number else 0
    return move._replace(why=move.why.format(calls=counted(calls, "call")))


def _situation(outline: Outline, number: int) -> str:
    if not outline.last:
        return "opening"
    turn, is_last = outline.turn(number), number == outline.last
    if is_last and outline.is_broken and outline.status == "awaiting_model":
        return "broken"
    if is_last and outline.status in ("needs_approval", "round_limit", *_UNFINISHED):
        return (
            DROPPED if any(e.reason == DROPPED for e in outline.chat.log[-1:]) else outline.status
        )
    if turn.said.ending in _UNFINISHED:
        return "unfinished_calls" if turn.calls else turn.said.ending
    if turn.step == 2:
        return "calls"
    if is_last and outline.status == "wants_tools":
        return "wants_tools"
    if turn.step == 4 and turn.said.ending != "paused":
        return "answered"
    if not is_last and outline.turn(number + 1).step == 1:
        return "user_again"
    return "question" if turn.step == 1 else "history"


def outcome(outline: Outline) -> str:
    """How a static view ends: what to do next, unless the run is done."""
    if outline.status == "answered" or not outline.last:
        return ""
    move = next_move(outline, outline.last)
    return f"{move.headline} {move.why} {move.how}".rstrip()
