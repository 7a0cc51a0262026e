"""Sorting a list of HTTP exchanges into conversations.

Each exchange leaves anchors: marks by which the request that carries it on can be known, such as
"this reply, after this history". A request looks its own marks up, surest first, so the work
grows with the size of the log and not with the number of conversations.
"""

from bisect import bisect_left, insort
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from toolkit.formats import history, wire_for
from toolkit.formats.base import DROPPED, Wire
from toolkit.formats.jsontext import Json, as_dict, as_text, canonical, dumps, loads
from toolkit.formats.requests import detect, history_of
from toolkit.formats.values import Edit, Entry, Exchange, Turn
from toolkit.guards.keys import redact_bytes, refresh
from toolkit.logs.exchanges import HttpExchange, read_outcome

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

# A shorter reply, such as "Done.", may well be said in two conversations.
DISTINCT_TEXT = 40


class Message(NamedTuple):
    """A message, with hashes that survive a framework's way of writing it again."""

    raw: bytes
    turn: Turn
    key: int  # what it says, with its ids
    content: int  # what it says without its ids, and the opaque parts that it carries
    shape: int  # who speaks, which tools it calls and which calls it answers


def conversations(
    kind: type["Transcript"], exchanges: Iterable[HttpExchange]
) -> list["Transcript"]:
    """One transcript for each conversation. Give the exchanges in the order they were sent."""
    refresh()
    sorter = Sorter()
    for exchange in exchanges:
        sorter.add(exchange)
    return [conversation.transcript(kind) for conversation in sorter.conversations]


class Conversation:
    """Everything that was said, once each, and which part of it each request carried."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.history: list[Message] = []
        self.indexes: defaultdict[int, list[int]] = defaultdict(list)  # by a message's key
        self.requests: list[tuple[Exchange, list[Message], list[int]]] = []
        self.notes: defaultdict[int, list[str]] = defaultdict(list)  # by index
        self.round = 0  # anchors from earlier rounds no longer count

    def append(self, message: Message) -> int:
        self.indexes[message.key].append(len(self.history))
        self.history.append(message)
        return len(self.history) - 1

    def place(self, sent: list[Message], position: int, index: int) -> list[int]:
        """Find each message's index, given that `sent[position]` is `history[index]`.

        New messages after that one are added. New ones before it are edits, and get -1.
        """
        places = [-1] * len(sent)
        limit = index
        for number in reversed(range(position)):
            known = self.indexes.get(sent[number].key, [])
            if before := bisect_left(known, limit):
                limit = places[number] = known[before - 1]
        if position >= 0:
            places[position] = index
        if self._opens_with_the_prompt(sent, position):
            places[0] = 0

        # What follows in the history is the rest of a reply, or a request that failed.
        unconfirmed: defaultdict[int, deque[int]] = defaultdict(deque)
        for later in range(index + 1, len(self.history)):
            unconfirmed[self.history[later].shape].append(later)
        for number in range(position + 1, len(sent)):
            if places[number] < 0:
                alike = unconfirmed[sent[number].shape]
                places[number] = alike.popleft() if alike else self.append(sent[number])

        for message, place in zip(sent, places, strict=True):
            if place >= 0 and message is not self.history[place]:
                self._update(place, message)
        return places

    def _opens_with_the_prompt(self, sent: list[Message], position: int) -> bool:
        """A system prompt may change with each request, as when it holds the time."""
        if not sent or not self.history or self.history[0].turn.role != "system":
            return False
        return sent[0].turn.role == "system" and (position > 0 or sent[0] is self.history[0])

    def _update(self, index: int, message: Message) -> None:
        """Keep a message as it was last sent, unless that changes what the model said."""
        old = self.history[index]
        if old.turn.role == "assistant":
            pairs = list(zip(old.turn.calls, message.turn.calls, strict=False))
            renamed = [(call.id, again.id) for call, again in pairs if call.id != again.id]
            self.notes[index] += [f"Call id {a!r} was sent back as {b!r}." for a, b in renamed]
            if old.content != message.content:
                if not renamed or old.shape != message.shape:
                    return
                # The results will name the new ids.
                calls = [replace(call, id=again.id) for call, again in pairs]
                message = _read(dumps(self.wire.with_calls(loads(old.raw), calls)), self.wire)
        self.history[index] = message
        if message.key != old.key:
            insort(self.indexes[message.key], index)

    def transcript(self, kind: type["Transcript"]) -> "Transcript":
        entries = [Entry(message.raw, message.turn) for message in self.history]
        log = []
        for exchange, sent, places in self.requests:
            log.append(replace(exchange, edits=tuple(self._edits(exchange.sent, sent, places))))
            for index in range(exchange.sent, exchange.sent + exchange.added):
                facts: Json = {"ending": exchange.ending, "source": exchange.source}
                facts["notes"] = tuple(self.notes[index])
                entries[index] = history.annotated(entries[index], **facts)
        last = log[-1]
        is_silent = last.status and not last.failed and not last.added
        halt = history.STATUS_AFTER[last.ending] if is_silent else None
        return kind(self.wire.API, tuple(entries), tuple(log), loads(last.settings), halt)

    def _edits(self, size: int, sent: list[Message], places: list[int]) -> Iterator[Edit]:
        start = 0
        others: list[bytes] = []
        for message, place in zip(sent, places, strict=True):
            if place < start or message.raw != self.history[place].raw:
                others.append(message.raw)
                continue
            if others or place > start:
                yield Edit(start, place, tuple(others))
            start = place + 1
            others = []
        if others or size > start:
            yield Edit(start, size, tuple(others))


class Context(NamedTuple):
    """What led up to a reply, from the surest description to the loosest."""

    exact: int  # the model, the system prompt, the tools and the history
    history: int
    last_message: int


class Sorter:
    def __init__(self) -> None:
        self.conversations: list[Conversation] = []
        # For each anchor: who left it, in which round, and at which index of their history.
        self._anchors: defaultdict[Hashable, list[tuple[Conversation, int, int]]]
        self._anchors = defaultdict(list)
        self._messages: dict[tuple[str, bytes], Message] = {}
        self._settings: dict[bytes, bytes] = {}
        self._replies: set[int] = set()

    def add(self, http: HttpExchange) -> None:
        request = http.request
        wire = wire_for(http.api) if http.api else detect(request)
        sent = [self._message(message, wire) for message in history_of(request, wire)]
        contexts = list(_contexts(request, sent, wire))
        conversation, position, index = self._find(request, sent, contexts, wire)
        places = conversation.place(sent, position, index)

        settings = dumps({name: value for name, value in request.items() if name != wire.HISTORY})
        if settings not in self._settings:
            self._settings[settings] = redact_bytes(settings)
        blank = Exchange(self._settings[settings], wire.HISTORY, len(conversation.history))
        exchange, said = read_outcome(http, wire, blank)
        reply = [self._message(message, wire) for message in said]
        for message in reply:
            conversation.append(message)
            self._replies.add(message.key)
        conversation.requests.append((exchange, sent, places))

        may_be_retried = exchange.failed or exchange.reason == DROPPED
        if not may_be_retried:
            conversation.round += 1
        anchors = list(_reply_anchors(exchange, reply, contexts[-1]))
        asked = [place for message, place in zip(sent, places, strict=True) if _asks(message)]
        if asked and asked[-1] >= 0 and (may_be_retried or not reply):
            outcome = "failed" if may_be_retried else "no reply"
            anchors += [((context, outcome), asked[-1]) for context in contexts[-1]]
        for anchor, index in anchors:
            self._anchors[anchor].append((conversation, conversation.round, index))

    def _find(
        self, request: Json, sent: list[Message], contexts: list[Context], wire: Wire
    ) -> tuple[Conversation, int, int]:
        """The conversation that a request carries on, and one message's place in each."""
        for anchor, position in self._marks(request, sent, contexts):
            waiting = self._anchors.get(anchor, [])
            while waiting:
                conversation, left_in, index = waiting[-1]
                if left_in == conversation.round and conversation.wire is wire:
                    return conversation, position, index
                waiting.pop()
        self.conversations.append(Conversation(wire))
        return self.conversations[-1], -1, -1

    def _marks(
        self, request: Json, sent: list[Message], contexts: list[Context]
    ) -> Iterator[tuple[Hashable, int]]:
        """The anchors that a request could be answering, each with its position in the request."""
        if held := _held_by_server(request):
            yield held, -1
        latest_first = list(enumerate(sent))[::-1]
        replies = [(n, message) for n, message in latest_first if message.turn.role == "assistant"]
        for n, message in replies:
            yield from (((context, message.key), n) for context in contexts[n + 1])
            is_first = contexts[n + 1].last_message == 0
            if is_first or message.turn.calls or len(message.turn.text) >= DISTINCT_TEXT:
                yield message.key, n
        # A reply that the agent rewrote still has the names of its calls, or the first one's id.
        for n, message in reversed(replies):
            if message.key not in self._replies:
                marks = [message.shape, *(call.id for call in message.turn.calls[:1])]
                yield from (((contexts[n + 1].history, mark), n) for mark in marks)
        for sureness in range(len(Context._fields)):
            for n, message in latest_first:
                if _asks(message):
                    yield (contexts[n + 1][sureness], "failed"), n
                if _asks(message) and n + 1 < len(sent):
                    yield (contexts[n + 1][sureness], "no reply"), n
        # A history that was cut between a call and its result.
        if not any(message.turn.calls for message in sent):
            results = (result for message in sent for result in message.turn.results)
            yield from ((("call", result.call_id), -1) for result in results)

    def _message(self, message: Any, wire: Wire) -> Message:
        """Requests repeat their history, so each distinct message is read only once."""
        seen = (wire.API, dumps(message))
        if seen not in self._messages:
            self._messages[seen] = _read(redact_bytes(seen[1]), wire)
        return self._messages[seen]


def _reply_anchors(
    exchange: Exchange, reply: list[Message], context: Context
) -> Iterator[tuple[Hashable, int]]:
    end = exchange.sent + len(reply) - 1
    if not exchange.failed:
        yield ("reply", as_text(as_dict(exchange.reply).get("id"))), end
        if b'"conversation"' in exchange.settings:
            yield _held_by_server(loads(exchange.settings)), end
    if not reply:
        return
    # Agents often leave out a reply's reasoning and text, but they must send its calls back.
    number = next((n for n, message in enumerate(reply) if message.turn.calls), len(reply) - 1)
    message, index = reply[number], exchange.sent + number
    yield from (((before, message.key), index) for before in context)
    yield message.key, index
    yield (context.history, message.shape), index
    yield from (((context.history, call.id), index) for call in message.turn.calls[:1])
    yield from ((("call", call.id), end) for message in reply for call in message.turn.calls)


def _held_by_server(request: Json) -> tuple[str, str] | None:
    """The name of the history that a request leaves out, because the server has it."""
    if named := request.get("conversation"):
        return "conversation", as_text(as_dict(named).get("id", named))
    thread = as_dict(request.get("thread"))
    previous = request.get("previous_response_id") or thread.get("previous_message_id")
    return ("reply", as_text(previous)) if previous else None


def _contexts(request: Json, sent: list[Message], wire: Wire) -> Iterator[Context]:
    """The context before the first message, and after each one."""
    fields = [request.get(name) for name in ("model", "tools", wire.SYSTEM)]
    setup = hash((dumps(fields), *(m.key for m in sent if m.turn.role == "system")))
    held = _held_by_server(request)
    chain = hash((wire.API, held))
    context = Context(hash((setup, chain)), chain, 0)
    yield context
    for message in sent:
        if message.turn.role != "system":
            chain = hash((chain, message.key))
        if _asks(message):
            context = Context(hash((setup, chain)), chain, hash((wire.API, held, message.key)))
        yield context


def _asks(message: Message) -> bool:
    return message.turn.role not in ("assistant", "system")


def _read(raw: bytes, wire: Wire) -> Message:
    turn = wire.read_message(loads(raw))
    names = tuple(call.name for call in turn.calls)
    arguments = tuple(canonical(call.arguments) for call in turn.calls)
    results = tuple((result.content, result.images) for result in turn.results)
    said = (turn.role, turn.text.strip(), names, arguments, results, turn.images)
    answered = tuple(result.call_id for result in turn.results)
    # Agents often drop thinking from a reply, and it is still the same reply.
    opaque = () if turn.role == "assistant" and (turn.text or turn.calls) else turn.opaque
    key = hash((said, opaque, answered, tuple(call.id for call in turn.calls)))
    shape = hash((turn.role, names, answered, opaque))
    return Message(raw, turn, key, hash((said, turn.opaque)), shape)
