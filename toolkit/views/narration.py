"""Who acts next, which of the four steps that is, and why."""

from typing import NamedTuple

from toolkit.formats.base import DROPPED
from toolkit.views.markup import counted
from toolkit.views.outline import Outline

_RESUME = "Go on with run(model, tools, chat)."
_HOW = {
    "awaiting_model": _RESUME,
    "wants_tools": _RESUME,
    "round_limit": _RESUME,
    "needs_approval": "Pass chat.approve() or chat.deny(reason=...) to run().",
    "cut_off": "Raise the token limit, then pass chat.say('Try again') to run().",
    DROPPED: "Pass chat.say('Try again') to run().",
    "refused": "Pass chat.say(...) to run().",
}


class Move(NamedTuple):
    actor: str
    steps: tuple[int, ...]
    why: str

    @property
    def headline(self) -> str:
        return f"Next: {self.actor}, step {' or '.join(map(str, self.steps))}."


_OPENING = Move("the user", (1,), "A run begins with a question.")
_BROKEN = Move(
    "the model, once you fix the errors", (2, 4), "As it stands, the request is refused."
)
_STOPS = {
    "needs_approval": Move(
        "your code, once you decide",
        (3,),
        "A call needs approval. Nothing runs until you approve or deny it.",
    ),
    "round_limit": Move(
        "the model, if you go on", (2, 4), "The run used up max_rounds before the model answered."
    ),
    "cut_off": Move("the user", (1,), "The reply was cut off, so the loop stops and no call runs."),
    "refused": Move("the user", (1,), "The model refused, so the loop stops."),
}


def next_move(outline: Outline, number: int) -> Move:
    """What follows turn `number`."""
    if not outline.last:
        return _OPENING
    turn = outline.turn(number)
    after = outline.turn(number + 1) if number < outline.last else None
    if not after and outline.is_broken and outline.status == "awaiting_model":
        return _BROKEN
    if not after and outline.status in _STOPS:
        return _STOPS[outline.status]
    if turn.said.ending in _STOPS and not turn.calls:
        return _STOPS[turn.said.ending]
    if turn.step == 2 and turn.said.ending in _STOPS:
        why = "The reply did not finish, so each call is answered with an error and none runs."
        return Move("your code", (3,), why)
    if turn.step == 2:
        asked = counted(len(turn.calls), "call")
        why = f"The model runs nothing itself. It asked for {asked} and needs a result for each id."
        return Move("your code", (3,), why)
    if not after and outline.status == "wants_tools":
        return Move("your code", (3,), "Some calls have no result yet, and each id needs one.")
    if turn.step == 4 and turn.said.ending != "paused":
        why = (
            "The reply has no call in it, so the loop ends. Another question would start it again."
        )
        return Move("the user", (1,), why)
    if after and after.step == 1:
        return Move("the user", (1,), "The user adds a turn before the model replies.")
    steps = (after.step,) if after and after.step in (2, 4) else (2, 4)
    if turn.step == 1:
        why = "It reads the question and the tool definitions, then asks for a call or answers."
    else:
        why = "It remembers nothing, so it is sent the whole history again and decides what to do."
    return Move("the model", steps, why)


def outcome(outline: Outline) -> str:
    """How a static view ends: what to do next, unless the run is done."""
    if outline.status == "answered" or not outline.last:
        return ""
    move = next_move(outline, outline.last)
    if move is _BROKEN:
        return f"{move.headline} {move.why}"
    dropped = outline.status == "cut_off" and any(
        e.reason == DROPPED for e in outline.chat.log[-1:]
    )
    return f"{move.headline} {move.why} {_HOW[DROPPED if dropped else outline.status]}"


def status(outline: Outline) -> str:
    return outline.status.replace("_", " ") if outline.last else "no question yet"
