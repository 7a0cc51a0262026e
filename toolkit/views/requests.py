"""What each request carried: what was new, what was sent again, and what was left out."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from toolkit.formats.base import read_tool
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dumps, loads
from toolkit.formats.values import Definition, Edit, Exchange
from toolkit.views.annotations import Annotation
from toolkit.views.markup import counted, numbered

if TYPE_CHECKING:
    from toolkit.transcript import Transcript
    from toolkit.views.outline import NumberedTurn

# With one of these fields, the server holds the earlier history.
SERVER_STATE = ("previous_response_id", "conversation", "thread")


def definitions(tools: object) -> list[Definition]:
    return [tool for tool in map(read_tool, as_list(tools)) if tool]


@dataclass
class Request:
    number: int
    exchange: Exchange
    is_recorded: bool  # or else worked out from the history
    fields: Json  # the body without its history
    previous: "Request | None"

    @property
    def sent_before(self) -> int:
        return self.previous.exchange.sent if self.previous else 0

    @property
    def tools(self) -> list[Definition]:
        return definitions(self.fields.get("tools"))

    def is_new(self, field: str) -> bool:
        return not self.previous or self.previous.fields.get(field) != self.fields.get(field)

    def treatment(self, index: int) -> str:
        """What this request did with message `index` of the history."""
        for edit in self.exchange.edits:
            if edit.start <= index < edit.stop:
                if edit.messages:
                    return "changed"
                return "on the server" if any(map(self.fields.get, SERVER_STATE)) else "dropped"
        return "new" if index >= self.sent_before else "resent"


class Requests:
    """The recorded requests, and an implied one for each reply that has no record."""

    def __init__(
        self, chat: "Transcript", turns: list["NumberedTurn"], number_at: Callable[[int], int]
    ) -> None:
        self._chat, self._turns, self._number_at = chat, turns, number_at

    @cached_property
    def all(self) -> list[Request]:
        chat = self._chat
        answered = {exchange.sent for exchange in chat.log if not exchange.failed}
        settings = dumps(chat.request_fields)
        exchanges = [(exchange, True) for exchange in chat.log] + [
            (Exchange(settings, chat.wire.HISTORY, turn.said.start), False)
            for turn in self._turns
            if turn.said.role == "assistant" and turn.said.start not in answered
        ]
        parse = cache(loads)  # the requests of a run mostly share their settings
        requests: list[Request] = []
        for exchange, is_recorded in sorted(exchanges, key=lambda pair: pair[0].sent):
            fields, previous = as_dict(parse(exchange.settings)), requests[-1] if requests else None
            requests.append(Request(len(requests) + 1, exchange, is_recorded, fields, previous))
        return requests

    def at(self, turn: "NumberedTurn") -> list[Request]:
        """The request that brought or carried a turn, with any failed tries at it."""
        size = turn.said.start if turn.said.role == "assistant" else turn.said.stop
        first = bisect_left(self.all, size, key=_sent)
        if first == len(self.all):
            return []
        return self.all[first : bisect_right(self.all, _sent(self.all[first]), key=_sent)]

    def annotations(self) -> Iterator[tuple[int, Annotation]]:
        """Failures and changes, each at the last message that its request carried."""
        for request in self.all if self._chat.log else ():
            exchange, name = request.exchange, f"Request {request.number}"
            if exchange.failed:
                status = f" with status {exchange.status}" if exchange.status else ""
                failure = Annotation("error", f"{name} failed{status}", exchange.reason)
                yield exchange.sent - 1, failure
            if changes := self.changes(request):
                yield exchange.sent - 1, Annotation("note", f"{name} differs", changes)

    def changes(self, request: Request) -> str:
        """How the request differed from the history, in words."""
        return " ".join(self._change(request, edit) for edit in request.exchange.edits)

    def _change(self, request: Request, edit: Edit) -> str:
        if edit.start == edit.stop:
            return f"It had {counted(len(edit.messages), 'message')} that the history lacks."
        first, last = self._number_at(edit.start), self._number_at(edit.stop - 1)
        what = numbered(first, last, "turn") if last else "the system prompt"
        if (treatment := request.treatment(edit.start)) == "on the server":
            return f"It left {what} for the server to remember."
        return f"It {treatment} {what}." if last else "It had another system prompt, or none."

    def messages(self, request: Request, first: int) -> list[tuple[Any, bool]]:
        """What it carried from message `first` on, and whether each was not sent before."""
        exchange = request.exchange
        stored = self._chat.entries[first : exchange.sent]
        sent = [(entry.raw, n >= request.sent_before) for n, entry in enumerate(stored, first)]
        for edit in reversed(exchange.edits):
            if edit.stop > first or edit.start == first:
                place = slice(max(0, edit.start - first), edit.stop - first)
                sent[place] = [(raw, True) for raw in edit.messages]
        return [(loads(raw), is_new) for raw, is_new in sent]

    @cached_property
    def sizes(self) -> list[tuple[int, int, int, int]]:
        """For each request, its bytes of tools, system prompt, old turns and new turns."""
        before = [0, *accumulate(len(entry.raw) for entry in self._chat.entries)]
        prompt = 0 if self._turns[0].number else self._turns[0].said.stop

        @cache
        def size_of(settings: bytes, field: str) -> int:
            return len(as_text(as_dict(loads(settings)).get(field)).encode())

        def carried(exchange: Exchange, start: int, stop: int) -> int:
            size = before[max(start, stop)] - before[start]
            for edit in exchange.edits:
                size -= max(0, before[min(edit.stop, stop)] - before[max(edit.start, start)])
                size += sum(map(len, edit.messages)) if start <= edit.start < stop else 0
            return size

        sizes = []
        for request in self.all:
            exchange, old = request.exchange, max(prompt, request.sent_before)
            tools = size_of(exchange.settings, "tools")
            system = size_of(exchange.settings, self._chat.wire.SYSTEM)
            system += carried(exchange, 0, prompt)
            new = carried(exchange, old, exchange.sent)
            sizes.append((tools, system, carried(exchange, prompt, old), new))
        return sizes

    @cached_property
    def largest(self) -> int:
        return max(1, *map(sum, self.sizes))

    @cached_property
    def tokens(self) -> tuple[int, int]:
        """How many the model read and wrote, in all."""
        usages = [exchange.usage for exchange in self._chat.log]
        return sum(u.input_tokens for u in usages), sum(u.output_tokens for u in usages)


def _sent(request: Request) -> int:
    return request.exchange.sent
