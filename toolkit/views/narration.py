"""Who acts next, which of the four steps that is, and why."""

from typing import NamedTuple

from toolkit.formats.base import DROPPED
from toolkit.views.story import Story
from toolkit.views.words import counted

STEPS = {
    1: "You send the question and the tool definitions",
    2: "The model asks for a call",
    3: "Your code runs it and sends the result",
    4: "The model answers",
}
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


def next_move(story: Story, number: int) -> Move:
    """What follows turn `number`."""
    if not story.last:
        return _OPENING
    scene = story.scene(number)
    after = story.scene(number + 1) if number < story.last else None
    if not after and story.is_broken and story.status == "awaiting_model":
        return _BROKEN
    if not after and story.status in _STOPS:
        return _STOPS[story.status]
    if scene.turn.ending in _STOPS and not scene.calls:
        return _STOPS[scene.turn.ending]
    if scene.step == 2 and scene.turn.ending in _STOPS:
        why = "The reply did not finish, so each call is answered with an error and none runs."
        return Move("your code", (3,), why)
    if scene.step == 2:
        asked = counted(len(scene.calls), "call")
        why = f"The model runs nothing itself. It asked for {asked} and needs a result for each id."
        return Move("your code", (3,), why)
    if not after and story.status == "wants_tools":
        return Move("your code", (3,), "Some calls have no result yet, and each id needs one.")
    if scene.step == 4 and scene.turn.ending != "paused":
        why = (
            "The reply has no call in it, so the loop ends. Another question would start it again."
        )
        return Move("the user", (1,), why)
    if after and after.step == 1:
        return Move("the user", (1,), "The user adds a turn before the model replies.")
    steps = (after.step,) if after and after.step in (2, 4) else (2, 4)
    if scene.step == 1:
        why = "It reads the question and the tool definitions, then asks for a call or answers."
    else:
        why = "It remembers nothing, so it is sent the whole history again and decides what to do."
    return Move("the model", steps, why)


def outcome(story: Story) -> str:
    """How a static view ends: what to do next, unless the run is done."""
    if story.status == "answered" or not story.last:
        return ""
    move = next_move(story, story.last)
    if move is _BROKEN:
        return f"{move.headline} {move.why}"
    dropped = story.status == "cut_off" and any(e.reason == DROPPED for e in story.chat.log[-1:])
    return f"{move.headline} {move.why} {_HOW[DROPPED if dropped else story.status]}"


def status(story: Story) -> str:
    return story.status.replace("_", " ") if story.last else "no question yet"
