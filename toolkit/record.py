"""What a transcript holds, and every way of reading it. `Transcript` adds the operations."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from toolkit import history
from toolkit.jsontext import Json, dumps, loads
from toolkit.turns import Call, Entry, Exchange, Result, Status, Turn
from toolkit.wire import join_turns, wire_for
from toolkit.wire.base import Wire, read_content


@dataclass(frozen=True)
class Pause:
    """A stop for approval. Call ids repeat across runs, so the token tells pauses apart."""

    token: str = field(repr=False)
    ids: tuple[str, ...]
    decisions: Mapping[str, str | None]  # None approves; text is the reason for a denial

    def denial(self, call_id: str) -> str:
        """What the model is told about this call if it was denied, and otherwise nothing."""
        if (reason := self.decisions.get(call_id)) is None:
            return ""
        because = f" Reason: {reason}" if reason else ""
        return f"The user denied this call, so it did not run. Do not retry.{because}"


@dataclass(frozen=True, repr=False)
class Record:
    api: str
    entries: tuple[Entry, ...] = ()
    log: tuple[Exchange, ...] = ()
    # The system prompt where it is no message, and the rest of an imported request body.
    request_fields: Json = field(default_factory=dict, hash=False)
    halt: Status | None = None  # a status that the messages cannot show
    pause: Pause | None = field(default=None, hash=False)
    notes: tuple[str, ...] = ()  # what a conversion left behind

    @property
    def wire(self) -> Wire:
        return wire_for(self.api)

    @property
    def messages(self) -> list[Any]:
        """A copy of the history, exactly as it is sent."""
        return [loads(entry.raw) for entry in self.entries]

    @property
    def exchanges(self) -> list[Exchange]:
        """Each request body, status and reply."""
        return [replace(exchange, history=self.entries) for exchange in self.log]

    @property
    def system(self) -> str:
        if self.wire.SYSTEM:
            return read_content(self.request_fields.get(self.wire.SYSTEM))[0]
        return "".join(entry.turn.text for entry in self.entries[:1] if entry.turn.role == "system")

    @property
    def settings(self) -> Json:
        """A copy of the latest request's other fields: the model, the tools and so on."""
        return dict(loads(self.log[-1].settings if self.log else dumps(self.request_fields)))

    @property
    def turns(self) -> list[Turn]:
        """The history by speaker. A reply that added no message is a turn that covers none."""
        turns = join_turns((entry.turn for entry in self.entries), {e.sent for e in self.log})
        silent = [
            Turn("assistant", ending=e.ending, source=e.source, start=e.sent, stop=e.sent)
            for e in self.log
            if not e.added and not e.failed
        ]
        return sorted(silent + turns, key=lambda turn: turn.start)

    @property
    def calls(self) -> list[Call]:
        return [call for entry in self.entries for call in entry.turn.calls]

    @property
    def results(self) -> list[Result]:
        return [result for entry in self.entries for result in entry.turn.results]

    @property
    def pending(self) -> list[Call]:
        """Every call without a result."""
        return history.unanswered([entry.turn for entry in self.entries])

    @property
    def open_calls(self) -> list[Call]:
        """The pending calls that can still be answered: those of the last reply."""
        reply, results = history.last_round(self.entries)
        return history.unanswered(reply + results)

    @property
    def waiting(self) -> list[Call]:
        """The calls that need a decision."""
        undecided = set(self.pause.ids).difference(self.pause.decisions) if self.pause else set()
        return [call for call in self.open_calls if call.id in undecided]

    @property
    def source(self) -> str:
        """Simulated, recorded or live; several, if the run changed models; empty if imported."""
        sources = [entry.turn.source for entry in self.entries] + [e.source for e in self.log]
        return " and ".join(dict.fromkeys(filter(None, sources)))

    @property
    def status(self) -> Status:
        if self.halt:
            return self.halt
        reply, results = history.last_round(self.entries)
        ending = reply[-1].ending if reply else "paused"
        if ending not in ("cut_off", "refused"):
            if history.unanswered(reply + results):
                return "needs_approval" if self.pause and self.waiting else "wants_tools"
            if results or (reply and history.only_reasons(reply[-1])):
                return "awaiting_model"
        return history.STATUS_AFTER[ending]
