"""One transcript, read once for all the views, and the parts of it that fit on a screen."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from toolkit.formats import WIRES
from toolkit.formats.base import read_tool
from toolkit.formats.convert import convert
from toolkit.formats.jsontext import as_list, dumps
from toolkit.formats.values import Definition, Exchange
from toolkit.views import marks
from toolkit.views.scenes import Mark, Scene, Tie, read_scenes
from toolkit.views.words import counted, numbered

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

PAGE = 16  # turns in the Inspector at a time
_ROWS = 150  # in a static view: one for each turn, call, result, mark and paragraph

# Turns to show, with a sentence in place of each stretch that is left out.
Selection = list[Scene | str]


class Limits(NamedTuple):
    """How much of one turn is shown."""

    text: int = 2_000
    ties: int = 48
    marks: int = 6
    json: int = 3_000

    def share(self, ties: list[Tie]) -> int:
        """Characters for each call or result: many of them have to share."""
        return max(self.text // 10, min(self.text, 3 * self.text // max(1, len(ties))))


class Story:
    def __init__(self, chat: "Transcript") -> None:
        self.chat, self.status = chat, chat.status
        self.scenes = read_scenes(chat)
        self.last = self.scenes[-1].number if self.scenes else 0
        self.tools = definitions(chat.settings.get("tools"))
        self.marks = [Mark("note", "Converted", note) for note in chat.notes]
        self._mark_scenes()
        self._mark_open_calls()

    def _mark_scenes(self) -> None:
        offered = {tool.name for tool in self.tools}
        owners: dict[int | None, list[Mark]] = {}
        reasons = {exchange.sent: exchange.reason for exchange in self.chat.log}
        for scene in self.scenes:
            scene.marks += marks.turn_marks(scene.turn, offered, reasons.get(scene.turn.start, ""))
            owners |= dict.fromkeys(range(scene.turn.start, scene.turn.stop), scene.marks)
        problems = list(marks.problems(self.chat))
        self.is_broken = any(mark.level == "error" for _, mark in problems)
        for index, mark in (*problems, *marks.failures(self.chat)):
            owners.get(index, self.marks).append(mark)

    def _mark_open_calls(self) -> None:
        pause, open_ids = self.chat.pause, {call.id for call in self.chat.open_calls}
        for tie in (tie for scene in self.scenes[-2:] for tie in scene.calls):
            if tie.result or tie.call.id not in open_ids:
                continue
            if not pause or tie.call.id not in pause.ids:
                tie.state = "no result yet"
            elif tie.call.id not in pause.decisions:
                tie.state = "needs approval"
            else:
                tie.state = "approved" if pause.decisions[tie.call.id] is None else "denied"

    def scene(self, number: int) -> Scene:
        return self.scenes[number - self.scenes[0].number]

    @cached_property
    def source(self) -> str:
        return self.chat.source or ("imported" if self.last > 1 else "not sent yet")

    @cached_property
    def size(self) -> str:
        calls = sum(len(scene.calls) for scene in self.scenes)
        return f"{counted(self.last, 'turn')}, {counted(calls, 'call')}"

    @cached_property
    def faults(self) -> list[int]:
        """The turns with an error of the protocol: a broken rule or a failed request."""
        return [s.number for s in self.scenes if any(mark.level == "error" for mark in s.marks)]

    @cached_property
    def troubles(self) -> list[int]:
        """The turns with anything wrong, a failed call included."""
        return [
            scene.number
            for scene in self.scenes
            if any(mark.level != "note" for mark in scene.marks)
            or any(tie.flags for tie in scene.results)
        ]

    @cached_property
    def requests(self) -> list[Exchange]:
        """The recorded requests, and one with no status for each reply that has no record."""
        chat, known = (
            self.chat,
            {exchange.sent for exchange in self.chat.log if not exchange.failed},
        )
        settings = dumps(chat.request_fields)
        implied = [
            Exchange(settings, chat.wire.HISTORY, scene.turn.start)
            for scene in self.scenes
            if scene.turn.role == "assistant" and scene.turn.start not in known
        ]
        return sorted([*chat.log, *implied], key=lambda exchange: exchange.sent)

    def requests_at(self, number: int) -> range:
        """The request that brought or carried a turn, with any failed tries at it."""
        turn, sizes = self.scene(number).turn, [exchange.sent for exchange in self.requests]
        first = bisect_left(sizes, turn.start if turn.role == "assistant" else turn.stop)
        return range(first, bisect_left(sizes, sizes[first] + 1) if sizes[first:] else first)

    @cached_property
    def formats(self) -> list[tuple["Transcript", list[Scene]]]:
        """The history in each of the three formats."""
        chat = self.chat
        chats = [chat if api == chat.api else convert(chat, wire) for api, wire in WIRES.items()]
        return [(other, self.scenes if other is chat else read_scenes(other)) for other in chats]

    def page(self, number: int) -> Selection:
        first = (max(number, 1) - 1) // PAGE * PAGE + 1
        shown = range(first if first > 1 else 0, first + PAGE)
        return self._selected(shown, "Step or slide to reach them.")

    def up_to(self, number: int) -> Selection:
        """A page that ends at turn `number`, with no word of what follows."""
        selection = self._selected(range(number - PAGE, number + 1), "Step back to reach them.")
        return selection if number == self.last else selection[:-1]

    def excerpt(self) -> Selection:
        """All of a short history. Of a long one: its opening, its first faults and its end."""
        ends = [self.last, *range(3), *self.faults[:5], *range(self.last - 1, 0, -1)]
        shown, rows = set[int](), 0
        for number in ends if self.scenes else ():
            if number not in shown and self.scenes[0].number <= number <= self.last:
                rows += self._height(self.scene(number))
                if rows > _ROWS:
                    break
                shown.add(number)
        return self._selected(shown, "Inspector(chat) shows every turn.")

    def _height(self, scene: Scene) -> int:
        limits, stored = Limits(), self.chat.entries[scene.turn.start : scene.turn.stop]
        paragraphs = min(sum(len(entry.raw) for entry in stored) // 600, 8)
        ties = min(len(scene.calls) + len(scene.results), limits.ties)
        return 1 + paragraphs + ties + min(len(scene.marks), limits.marks)

    def _selected(self, numbers: Iterable[int], remedy: str) -> Selection:
        selection: Selection = []
        due = self.scenes[0].number if self.scenes else 1
        for number in (*sorted(n for n in numbers if due <= n <= self.last), self.last + 1):
            if number > due:
                selection.append(f"{numbered(due, number - 1)} left out. {remedy}")
            if number <= self.last:
                selection.append(self.scene(number))
            due = number + 1
        return selection


def definitions(tools: object) -> list[Definition]:
    return [tool for tool in map(read_tool, as_list(tools)) if tool]
