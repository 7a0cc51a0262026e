"""A conversation as a value: every operation returns a new transcript."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

from toolkit.errors import ToolkitError
from toolkit.formats import history, join_turns, wire_for
from toolkit.formats.base import Wire, read_content
from toolkit.formats.jsontext import Json, dumps, loads
from toolkit.formats.values import Call, Entry, Exchange, Pause, Result, Status, Turn
from toolkit.guards.keys import redact_bytes, sendable

if TYPE_CHECKING:
    import pandas

    from toolkit.guards.approvals import Ticket


@dataclass(frozen=True, repr=False)
class Transcript:
    """The history in the provider's own JSON, with every request and reply that made it."""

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
            if not e.added and not e.failed and e.status is not None
        ]
        return sorted(silent + turns, key=lambda turn: turn.start)

    @property
    def calls(self) -> list[Call]:
        return [call for entry in self.entries for call in entry.turn.calls]

    @property
    def results(self) -> list[Result]:
        return [result for turn in self.turns for result in turn.results]

    @property
    def pending(self) -> list[Call]:
        """Every call without a result."""
        return history.unanswered([entry.turn for entry in self.entries])

    @property
    def open_calls(self) -> list[Call]:
        """The pending calls that can still be answered: those of the last reply."""
        return list(self._open_calls)

    @cached_property
    def _open_calls(self) -> list[Call]:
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

    @cached_property
    def status(self) -> Status:
        if self.halt:
            return self.halt
        reply, results = history.last_round(self.entries)
        ending = reply[-1].ending if reply else "paused"
        if ending not in ("cut_off", "refused"):
            if self._open_calls:
                return "needs_approval" if self.pause and self.waiting else "wants_tools"
            if results or (reply and history.only_reasons(reply[-1])):
                return "awaiting_model"
        return history.STATUS_AFTER[ending]

    @classmethod
    def from_messages(cls, messages: Iterable[Any] | Json, api: str | None = None) -> "Transcript":
        """Take anyone's message list or request body, even a broken one."""
        from toolkit import logs

        return logs.from_messages(cls, messages, api)

    @classmethod
    def load(cls, path: str | Path, api: str | None = None) -> "Transcript":
        """Open the one conversation in a saved transcript, a recording or a log."""
        from toolkit import logs

        return logs.load(cls, path, api)

    @classmethod
    def load_all(cls, path: str | Path, api: str | None = None) -> list["Transcript"]:
        """Open every conversation in a file."""
        from toolkit import logs

        return logs.load_all(cls, path, api)

    def save(self, path: str | Path) -> None:
        """Write the whole transcript as JSON or, if `path` ends in .html, as a page to share."""
        from toolkit import logs, views

        if Path(path).suffix.lower() in (".html", ".htm"):
            logs.write(path, views.as_page(self))
        else:
            logs.save(self, path)

    def to(self, api: str) -> "Transcript":
        """The same history in another format. `.notes` lists what could not be carried over."""
        from toolkit.formats.convert import convert

        return self if api == self.api else convert(self, wire_for(api))

    def to_frame(self, timings: bool = False) -> "pandas.DataFrame":
        """One row for each text, call and result."""
        from toolkit import views

        return views.as_frame(self, timings)

    @property
    def answer(self) -> str:
        """The final text. Without one this raises, and says how to go on."""
        status = self.status
        turns = self.turns
        if status == "answered" and turns[-1].role == "assistant":
            parts = [entry.turn for entry in self.entries[turns[-1].start : turns[-1].stop]]
            if texts := [part.text for part in parts if part.text and not part.commentary]:
                return "\n".join(texts)
        from toolkit.formats.faults import no_answer

        raise no_answer(status, self.log[-1].reason if self.log else "", turns)

    def say(self, text: str) -> Self:
        """Add a user turn. Calls that are still open are first answered as not run."""
        if not isinstance(text, str) or not text.strip():
            raise ToolkitError(f"A user turn needs some text, not {text!r:.80}.")
        chat = self.settled("the user spoke before it ran")
        said = self.wire.write_turn(Turn("user", sendable(text)))
        entries = (*chat.entries, *(history.entry(self.wire, message) for message in said))
        return replace(chat, entries=entries, halt=None)

    def fork(self, n: int) -> Self:
        """The transcript as it stood after `n` messages. A negative `n` counts from the end."""
        size = len(self.entries)
        if not isinstance(n, int) or abs(n) > size:
            raise ToolkitError(f"Cannot fork at {n!r}: give a number of messages from 0 to {size}.")
        if n == size:
            return self
        entries = self.entries[:n]
        log = tuple(
            replace(exchange, added=min(exchange.added, len(entries) - exchange.sent))
            for exchange in self.log
            if exchange.sent < len(entries)
        )
        return replace(self, entries=entries, log=log, halt=None, pause=None)

    def approve(self, id: str | None = None) -> Self:
        """Approve one waiting call, or all of them. Nothing runs until you pass this to `run`."""
        return self._decided(id, None)

    def deny(self, id: str | None = None, reason: str = "") -> Self:
        """Refuse one waiting call, or all of them. The model is told the reason."""
        return self._decided(id, sendable(str(reason)))

    def _decided(self, id: str | None, denial: str | None) -> Self:
        if not self.pause:
            raise ToolkitError(f"No call is waiting for approval: the status is {self.status!r}.")
        if id is not None and id not in self.pause.ids:
            raise ToolkitError(
                f"No call with id {id!r} is waiting. Waiting: {', '.join(self.pause.ids)}. "
                "Leave the id out to decide them all, and give a reason as reason=..."
            )
        ids = [id] if id else [call.id for call in self.waiting] or self.pause.ids
        decisions = {**self.pause.decisions, **dict.fromkeys(ids, denial)}
        return replace(self, pause=replace(self.pause, decisions=decisions))

    def paused_for(self, ids: Collection[str]) -> Self:
        if not ids or (self.pause and set(ids) <= set(self.pause.ids)):
            return self
        pause = self.pause or Pause(uuid4().hex, (), {})
        return replace(self, pause=replace(pause, ids=tuple(dict.fromkeys([*pause.ids, *ids]))))

    def with_system(self, system: str) -> Self:
        if not isinstance(system, str):
            raise ToolkitError(f"Give the system prompt as text, not {type(system).__name__}.")
        system = sendable(system)
        if system == self.system:
            return self
        if self.wire.SYSTEM:
            return replace(self, request_fields=self.request_fields | {self.wire.SYSTEM: system})
        # The prompt is message 0 here, so earlier exchanges must remember what they began with.
        had_one = bool(self.entries) and self.entries[0].turn.role == "system"
        old = self.entries[0].raw if had_one else None
        log = tuple(exchange.before_change(0, old) for exchange in self.log)
        first = history.entry(self.wire, self.wire.write_turn(Turn("system", system))[0])
        rest = self.entries[1:] if had_one else self.entries
        return replace(self, entries=(first, *rest), log=log)

    def without_keys(self) -> Self:
        """A history can be older than the client whose key it holds."""
        entries = []
        for entry in self.entries:
            if (raw := redact_bytes(entry.raw)) != entry.raw:
                entry = history.rewritten(self.wire, entry, loads(raw))
            entries.append(entry)
        fields = loads(redact_bytes(dumps(self.request_fields)))
        return replace(self, entries=tuple(entries), request_fields=fields)

    def with_reply(self, messages: Sequence[Json], exchange: Exchange) -> Self:
        """Add what the model said. Calls in an unfinished reply are answered as not run."""
        taken = {call.id for entry in self.entries for call in entry.turn.calls}
        added = []
        for message in messages:
            entry = history.entry(self.wire, message)
            calls, notes = history.repaired(entry.turn.calls, taken)
            if notes:
                entry = history.entry(self.wire, self.wire.with_calls(message, calls))
            added.append(
                history.annotated(
                    entry, ending=exchange.ending, source=exchange.source, notes=notes
                )
            )
        chat = replace(
            self,
            entries=(*self.entries, *added),
            log=(*self.log, replace(exchange, added=len(added))),
            halt=None if added else history.STATUS_AFTER[exchange.ending],
        )
        return chat.settled() if exchange.ending in ("cut_off", "refused") else chat

    def with_results(self, results: Sequence[Result], notes: Sequence[str] = ()) -> Self:
        """Answer open calls. With any results that they had, the batch is in the calls' order."""
        reply, answered = history.last_round(self.entries)
        calls = [call for turn in reply for call in turn.calls]
        entries = self.entries
        kept = len(entries) - len(answered)
        if results and answered and all(exchange.sent <= kept for exchange in self.log):
            (earlier,) = join_turns(answered)
            pairs = history.pair_calls([*reply, earlier, Turn("tool", results=tuple(results))])
            results = [pair.result for pair in pairs if pair.result]
            notes = [*earlier.notes, *notes]
            entries = entries[:kept]
        added = history.result_entries(self.wire, results, calls)
        if added and notes:
            added[0] = history.annotated(added[0], notes=tuple(notes))
        return replace(self, entries=(*entries, *added), pause=None)

    def tickets(self, use_approval: bool = False) -> dict[int, "Ticket"]:
        """Under a pause, each open call's right to run once, by its number."""
        if not self.pause:
            return {}
        from toolkit.guards import approvals

        return approvals.tickets(self.pause, self.open_calls, use_approval)

    def settled(self, why: str = "") -> Self:
        """A history that can be sent: no open calls, and no reasoning that leads nowhere."""
        chat = self
        while chat.entries and history.only_reasons(chat.entries[-1].turn):
            chat = chat.fork(-1)
        if not (calls := chat.open_calls):
            return chat
        if chat.status == "cut_off":
            why = "your reply was cut off, so its arguments may be incomplete"
        elif chat.status == "refused":
            why = "your reply ended in a refusal"
        not_run = f"This call was not run: {why}. Make it again if it is still needed."
        results = [Result.error(call.id, not_run) for call in calls]
        for number, ticket in chat.tickets().items():
            if ticket.used:
                results[number] = ticket.earlier_result()
            elif ticket.refusal:
                results[number] = Result.error(calls[number].id, ticket.refusal)
        return chat.with_results(results)

    def __repr__(self) -> str:
        from toolkit import views

        return views.as_text(self)

    def _repr_html_(self) -> str:
        from toolkit import views

        return views.as_html(self)
