"""Turns as every view shows them: numbered, with each call tied to its result."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from toolkit.formats.values import Call, Result, Turn
from toolkit.views.words import counted

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

_SPEAKERS = {
    "system": "System prompt",
    "user": "User",
    "assistant": "Model",
    "tool": "Your code",
    "unknown": "Unknown speaker",
}


class Mark(NamedTuple):
    """Something to notice about a turn or a run."""

    level: Literal["error", "warning", "note"]
    title: str
    text: str
    fix: str = ""


@dataclass(slots=True)
class Tie:
    """A call and its result. A broken history may lack either."""

    number: int  # 0 for a result that answers no call
    call: Call
    result: Result | None = None
    state: str = ""  # why there is no result

    @property
    def label(self) -> str:
        """A, B, ... Z, AA: shorter than an id, and the same in every format."""
        number, letters = self.number, ""
        while number:
            number, last = divmod(number - 1, 26)
            letters = chr(ord("A") + last) + letters
        return letters or "?"

    @property
    def flags(self) -> list[str]:
        """What is unusual about the result."""
        if not self.result:
            return []
        trace = self.result.trace
        facts = {
            "error": self.result.is_error,
            "timed out": trace.timed_out,
            f"cut from {trace.cut_from or 0:,} characters": bool(trace.cut_from),
            "answers no call": not self.number,
        }
        return [flag for flag, holds in facts.items() if holds]


@dataclass(slots=True)
class Scene:
    number: int  # the system prompt is 0 in every format
    turn: Turn
    calls: list[Tie] = field(default_factory=list)
    results: list[Tie] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    @property
    def speaker(self) -> str:
        return _SPEAKERS[self.turn.role]

    @property
    def unread(self) -> str:
        names = ", ".join(dict.fromkeys(self.turn.opaque))
        return names and f"with {names}, passed on unread"

    @property
    def step(self) -> int:
        """Which of the four steps this is, or 0."""
        return {"user": 1, "assistant": 2 if self.calls else 4, "tool": 3}.get(self.turn.role, 0)

    @property
    def action(self) -> str:
        """What the speaker does, to follow the speaker's name."""
        if self.step == 4:
            endings = {"cut_off": "is cut off", "refused": "refuses", "paused": "pauses"}
            return endings.get(self.turn.ending, "answers" if self.turn.text else "gives no text")
        return {
            1: "asks; your code sends this with the tool definitions",
            2: f"asks for {counted(len(self.calls), 'call')}",
            3: f"sends {counted(len(self.results), 'result') if self.results else 'a reply'} back",
        }.get(self.step, "is sent with every request" if self.turn.role == "system" else "")


def read_scenes(chat: "Transcript") -> list[Scene]:
    turns = chat.turns
    if chat.wire.SYSTEM and chat.system:
        turns.insert(0, Turn("system", chat.system))
    prompted = bool(chat.system) if chat.wire.SYSTEM else bool(turns) and turns[0].role == "system"
    scenes, latest, total = [], dict[str, Tie](), 0
    unanswered: dict[str, list[Tie]] = {}
    for number, turn in enumerate(turns, 0 if prompted else 1):
        scene = Scene(number, turn)
        for result in turn.results:
            if waiting := unanswered.get(result.call_id):
                tie = waiting.pop()
            else:
                known = latest.get(result.call_id, Tie(0, Call(result.call_id, "", "")))
                tie = Tie(known.number, known.call)
            tie.result, tie.state = result, ""
            scene.results.append(tie)
        for call in turn.calls:
            total += 1
            latest[call.id] = Tie(total, call, state="no result")
            scene.calls.append(latest[call.id])
        # Calls that share an id are answered in order, the latest reply's first.
        for tie in reversed(scene.calls):
            unanswered.setdefault(tie.call.id, []).append(tie)
        scenes.append(scene)
    return scenes
