"""The one reading of a transcript that every view draws: numbered turns and labelled calls."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from toolkit.formats import APIS
from toolkit.formats.history import pair_calls
from toolkit.formats.jsontext import as_text, dicts, loads
from toolkit.formats.values import Call, Result, Turn
from toolkit.views import annotations
from toolkit.views.annotations import Annotation
from toolkit.views.markup import counted, numbered
from toolkit.views.requests import Requests, definitions

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

PAGE = 16  # turns in the Inspector at a time
_STATIC_ROWS = 150  # one for each turn, call, result, annotation and paragraph
_SPEAKERS = {"system": "System prompt", "user": "User", "assistant": "Model", "tool": "Your code"}
_PROVIDER_RAN = re.compile(r"\w+_(tool_use|tool_result|call)|mcp_list_tools|tool_search_output")


class Limits(NamedTuple):
    """How much of one turn is shown. Sizes are in characters."""

    text: int = 2_000
    calls: int = 48
    annotations: int = 6
    json: int = 3_000
    picture: int = 400_000

    def share(self, among: int) -> int:
        """Characters for each call or result of a batch."""
        return max(self.text // 10, min(self.text, 3 * self.text // max(1, among)))


@dataclass(slots=True)
class LabelledCall:
    """A call and its result. A broken history may lack either."""

    number: int  # 0 for a result that answers no call
    call: Call
    result: Result | None = None
    state: str = ""  # why there is no result
    origin: str = ""  # of the result: "ran", "edited" or "did not run"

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
        """What went wrong with the result."""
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
class NumberedTurn:
    number: int  # the system prompt is 0 in every format
    said: Turn
    calls: list[LabelledCall] = field(default_factory=list)
    results: list[LabelledCall] = field(default_factory=list)
    annotations: list[Annotation] = field(default_factory=list)

    @property
    def speaker(self) -> str:
        return _SPEAKERS.get(self.said.role, "Unknown speaker")

    @property
    def unread(self) -> str:
        names = ", ".join(dict.fromkeys(self.said.opaque))
        return names and f"with {names}, passed on unread"

    @property
    def step(self) -> int:
        """Which of the four steps this is, or 0."""
        return {"user": 1, "assistant": 2 if self.calls else 4, "tool": 3}.get(self.said.role, 0)

    @property
    def action(self) -> str:
        """What the speaker does, to follow the speaker's name."""
        if self.step == 4:
            endings = {"cut_off": "is cut off", "refused": "refuses", "paused": "pauses"}
            return endings.get(self.said.ending, "answers" if self.said.text else "gives no text")
        return {
            1: "asks; your code sends this with the tool definitions",
            2: f"asks for {counted(len(self.calls), 'call')}",
            3: f"sends {counted(len(self.results), 'result') if self.results else 'a reply'} back",
        }.get(self.step, "is sent with every request" if self.said.role == "system" else "")


# Turns to show, with a sentence in place of each stretch that is left out.
Selection = list[NumberedTurn | str]


def number_turns(chat: "Transcript") -> list[NumberedTurn]:
    said = chat.turns
    if chat.wire.SYSTEM and chat.system:
        said.insert(0, Turn("system", chat.system))
    prompted = bool(chat.system) if chat.wire.SYSTEM else bool(said) and said[0].role == "system"
    turns = [NumberedTurn(number, turn) for number, turn in enumerate(said, 0 if prompted else 1)]
    answered: dict[int, LabelledCall] = {}
    latest: dict[str, LabelledCall] = {}
    total = 0
    for pair in pair_calls(said):
        if pair.call:
            total += 1
            call = LabelledCall(total, pair.call, pair.result, "" if pair.result else "no result")
            latest[pair.call.id] = answered[id(pair.result)] = call
            turns[pair.call_index].calls.append(call)
        elif result := pair.result:  # a second answer, or an answer to nothing
            known = latest.get(result.call_id, LabelledCall(0, Call(result.call_id, "", "")))
            answered[id(result)] = LabelledCall(known.number, known.call, result)
    for turn in turns:
        turn.results = [answered[id(result)] for result in turn.said.results]
    return turns


class Outline:
    def __init__(self, chat: "Transcript") -> None:
        self.chat = chat
        self.status = chat.status
        self.turns = number_turns(chat)
        self.last = self.turns[-1].number if self.turns else 0
        self.status_words = self.status.replace("_", " ") if self.last else "no question yet"
        self.batches = [turn for turn in self.turns if turn.results]
        self.tools = definitions(chat.settings.get("tools"))
        self.requests = Requests(chat, self.turns, self.number_at)
        self.annotations = [Annotation("note", "Note", note) for note in chat.notes]
        self._annotate()
        self._describe_results()
        self._describe_open_calls()

    def _annotate(self) -> None:
        offered = {tool.name for tool in self.tools}
        reasons = {exchange.sent: exchange.reason for exchange in self.chat.log}
        for turn in self.turns:
            reason = reasons.get(turn.said.start, "")
            turn.annotations += annotations.of_turn(turn.said, offered, reason)
        problems = list(annotations.from_check(self.chat))
        self.is_broken = any(problem.level == "error" for _, problem in problems)
        for index, found in (*self.requests.annotations(), *problems):
            if index is not None and 0 <= index < len(self.chat.entries):
                self.turn(self.number_at(index)).annotations.append(found)
            else:
                self.annotations.append(found)

    def _describe_results(self) -> None:
        # Only the kit's own runs have timings, so an error in another program's log tells nothing.
        is_own = any(result.trace.started is not None for result in self.chat.results)
        for turn in self.batches:
            for call, result in zip(turn.results, turn.said.results, strict=True):
                if annotations.EDITED_RESULT.format(result.call_id) in turn.said.notes:
                    call.origin = "edited"
                elif result.is_error and result.trace.started is None:
                    declined = is_own or re.search("not run|no tool named", result.content)
                    call.origin = "did not run" if declined else "ran"
                else:
                    call.origin = "ran"

    def _describe_open_calls(self) -> None:
        pause = self.chat.pause
        for call in self.open_calls:
            if not pause or call.call.id not in pause.ids:
                call.state = "no result yet"
            elif call.call.id not in pause.decisions:
                call.state = "needs approval"
            else:
                call.state = "approved" if pause.decisions[call.call.id] is None else "denied"

    def turn(self, number: int) -> NumberedTurn:
        return self.turns[number - self.turns[0].number]

    def number_at(self, index: int) -> int:
        """The turn that holds message `index`."""
        place = bisect_right(self.turns, index, key=lambda turn: turn.said.start)
        return self.turns[place - 1].number

    def batch_at(self, number: int) -> int:
        """The batch that a turn asks for or holds, or else the nearest before it; from 1."""
        return max(1, bisect_right(self.batches, number + 1, key=lambda turn: turn.number))

    def messages(self, turn: NumberedTurn) -> list[Any]:
        return [loads(entry.raw) for entry in self.chat.entries[turn.said.start : turn.said.stop]]

    def provider_work(self, turn: NumberedTurn) -> list[tuple[str, str]]:
        """The name and JSON of each tool use or result that the provider handled itself."""
        kinds = set(filter(_PROVIDER_RAN.fullmatch, turn.said.opaque))
        messages = dicts(self.messages(turn)) if kinds else []
        parts = [part for message in messages for part in [message, *dicts(message.get("content"))]]
        work = []
        for part in parts:
            if as_text(part.get("type")) in kinds:
                details = (part.get(key) for key in ("input", "action", "arguments", "code"))
                gist = next(filter(None, details), part.get("content") or part.get("status"))
                work.append((as_text(part.get("name") or part["type"]), as_text(gist)))
        return work

    @cached_property
    def open_calls(self) -> list[LabelledCall]:
        ids = {call.id for call in self.chat.open_calls}
        calls = [call for turn in self.turns[-2:] for call in turn.calls]
        return [call for call in calls if not call.result and call.call.id in ids]

    @cached_property
    def source(self) -> str:
        return self.chat.source or (
            "imported" if self.last > 1 or self.chat.log else "not sent yet"
        )

    @cached_property
    def size(self) -> str:
        calls = sum(len(turn.calls) for turn in self.turns)
        return f"{counted(self.last, 'turn')}, {counted(calls, 'call')}"

    @cached_property
    def errors(self) -> list[int | None]:
        """The turn of each broken rule and failed request; None where it is in no turn."""
        places = [(None, self.annotations), *((t.number, t.annotations) for t in self.turns)]
        return [number for number, found in places for one in found if one.level == "error"]

    @cached_property
    def troubles(self) -> list[int]:
        """The turns with anything wrong, a failed call included."""
        return [
            turn.number
            for turn in self.turns
            if any(found.level != "note" for found in turn.annotations)
            or any(call.flags for call in turn.results)
        ]

    @property
    def opening_turn(self) -> int:
        """Where a reader wants to start: at a failure that ended the run, or the first error."""
        if self.last and self.chat.log and self.chat.log[-1].failed:
            return max(1, self.number_at(self.chat.log[-1].sent - 1))
        return next(filter(None, self.errors), self.last)

    @cached_property
    def conversions(self) -> list[tuple["Transcript", list[NumberedTurn]]]:
        """The history in each of the three formats."""
        chats = map(self.chat.to, APIS)
        return [(chat, self.turns if chat is self.chat else number_turns(chat)) for chat in chats]

    def page(self, number: int) -> Selection:
        first = (max(number, 1) - 1) // PAGE * PAGE + 1
        shown = range(first if first > 1 else 0, first + PAGE)
        return self._selected(shown, "Step or slide to reach them.")

    @cached_property
    def excerpt(self) -> Selection:
        """All of a short history. Of a long one: its opening, its first errors and its end."""
        faults = [number for number in dict.fromkeys(self.errors) if number][:5]
        wanted = dict.fromkeys([self.last, *range(3), *faults, *range(self.last - 1, 0, -1)])
        shown, rows = [], 0
        for number in wanted if self.turns else ():
            if self.turns[0].number <= number <= self.last:
                rows += self._height(self.turn(number))
                if rows > _STATIC_ROWS:
                    break
                shown.append(number)
        return self._selected(shown, "Inspector(chat) shows every turn.")

    def _height(self, turn: NumberedTurn) -> int:
        stored = self.chat.entries[turn.said.start : turn.said.stop]
        paragraphs = min(sum(len(entry.raw) for entry in stored) // 600, 8)
        calls = min(len(turn.calls) + len(turn.results), Limits().calls)
        return 1 + paragraphs + calls + min(len(turn.annotations), Limits().annotations)

    def _selected(self, numbers: Iterable[int], remedy: str) -> Selection:
        selection: Selection = []
        due = self.turns[0].number if self.turns else 1
        for number in (*sorted(n for n in numbers if due <= n <= self.last), self.last + 1):
            if number > due:
                selection.append(f"{numbered(due, number - 1)} left out. {remedy}")
            if number <= self.last:
                selection.append(self.turn(number))
            due = number + 1
        return selection
