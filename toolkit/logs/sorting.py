"""Sorting HTTP exchanges into conversations.

A request carries on the conversation whose latest reply it repeats. Each conversation is filed
under clues to that reply, so finding it is a lookup, however many conversations there are.
"""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from toolkit.errors import ToolkitError
from toolkit.formats import history
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import (
    Json,
    as_dict,
    as_text,
    canonical,
    dumps,
    loads,
    whole_characters,
)
from toolkit.formats.requests import WIRES, history_of
from toolkit.formats.streams import fold
from toolkit.formats.values import Edit, Entry, Exchange, Source, Turn
from toolkit.guards.keys import redact, redact_bytes, refresh, sendable

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

# A shorter reply, such as "Done.", may well be said in two conversations.
DISTINCT_TEXT = 40

Clue = tuple[str | int, ...]


@dataclass(slots=True)
class HttpExchange:
    """A request and its reply, whoever kept them. With no outcome, none was logged."""

    endpoint: str  # such as "POST /v1/messages"
    request: Any
    status: int | None = None
    reply: Any = None  # JSON, as a value or as text, or the text of an event stream
    error: str = ""  # what the client raised
    source: Source = ""


class Message(NamedTuple):
    raw: bytes
    turn: Turn
    key: int  # a hash of what it says, which survives a framework's way of writing it again


Located = list[tuple[int, Message]]


class Context(NamedTuple):
    """Hashes of what led up to a reply, from the surest description to the loosest."""

    everything: int  # the model, the system prompt, the tools and the history
    history: int
    question: int  # only the last question or result; 0 if there is none


def wire_at(url: str) -> Wire | None:
    """The format that is spoken at a URL or path, or None if it is other traffic."""
    path = url.partition("?")[0].rstrip("/")
    return next((wire for wire in WIRES.values() if path.endswith(wire.PATH)), None)


def is_stream(reply: Any) -> bool:
    return isinstance(reply, str) and bool(re.match(r"\s*(data|event|id|retry|):", reply))


def conversations(kind: type["Transcript"], log: Iterable[HttpExchange]) -> list["Transcript"]:
    """One transcript for each conversation. Give the exchanges in the order they were sent."""
    refresh()
    sorter = Sorter()
    for http in log:
        if (wire := wire_at(http.endpoint)) and isinstance(http.request, dict):
            sorter.add(http, wire)
    return [conversation.transcript(kind) for conversation in sorter.conversations]


class Sorter:
    def __init__(self) -> None:
        self.conversations: list[Conversation] = []
        self._filed: defaultdict[Hashable, list[Conversation]] = defaultdict(list)
        self._replies: set[int] = set()
        self._read: Callable[..., Message] = cache(_read_message)  # requests repeat their history

    def add(self, http: HttpExchange, wire: Wire) -> None:
        sent = [self._read(dumps(message), wire) for message in history_of(http.request, wire)]
        held = _held_by_server(http.request)
        contexts = _contexts(http.request, sent, wire)
        conversation, position = self._find(_clues_in(sent, contexts, held, self._replies), wire)
        conversation.carry_on(sent, position)

        exchange, said = read_outcome(http, wire, len(conversation.history))
        reply = [self._read(dumps(message), wire) for message in said]
        self._replies.update(message.key for message in reply)
        conversation.add(exchange, sent, reply)
        for clue in _clues_to(exchange, reply, contexts[-1], http.request):
            conversation.clues.add(clue)
            self._filed[wire.API, clue].append(conversation)

    def _find(self, clues: Iterable[tuple[Clue, int]], wire: Wire) -> tuple["Conversation", int]:
        for clue, position in clues:
            candidates = self._filed.get((wire.API, clue), [])
            while candidates and clue not in candidates[-1].clues:  # it has moved on since
                candidates.pop()
            if candidates:
                return candidates[-1], position
        self.conversations.append(Conversation(wire))
        return self.conversations[-1], -1


def _clues_to(
    exchange: Exchange, reply: list[Message], before: Context, request: Json
) -> Iterator[Clue]:
    """The ways in which a later request can show that it follows this exchange."""
    if exchange.failed:
        yield from [("retry of", before.everything), ("retry of", before.history)]
        return
    yield "held as", as_text(as_dict(exchange.reply).get("id"))
    if request.get("conversation"):
        yield "held as", _held_by_server(request)
    if not reply:
        yield from (("unlogged reply to", context) for context in before)
        return
    # Agents often leave out a reply's reasoning and text, but they must send its calls back.
    _, turn, key = next((message for message in reply if message.turn.calls), reply[-1])
    yield from (("reply", key, context) for context in (*before, "anywhere"))
    yield from _even_if_rewritten(turn, before)
    yield from (("result of", call.id) for message in reply for call in message.turn.calls)


def _clues_in(
    sent: list[Message], contexts: list[Context], held: str, known_replies: set[int]
) -> Iterator[tuple[Clue, int]]:
    """A request's clues, surest first. What is new in it comes after the position given."""
    if held:
        yield ("held as", held), -1
    replies = [(n, message) for n, message in enumerate(sent) if message.turn.role == "assistant"]
    for n, (_, turn, key) in reversed(replies):
        yield from ((("reply", key, context), n) for context in contexts[n])
        if turn.calls or len(turn.text) >= DISTINCT_TEXT or not contexts[n].question:
            yield ("reply", key, "anywhere"), n
    for n, (_, turn, key) in replies:
        if key not in known_replies:
            yield from ((clue, n) for clue in _even_if_rewritten(turn, contexts[n]))
    for n, _ in reversed(replies):
        if n and sent[n - 1].turn.role != "assistant":
            yield from ((("unlogged reply to", context), n - 1) for context in contexts[n])
    if not any(message.turn.calls for message in sent):  # cut between a call and its result
        yield from ((("result of", r.call_id), -1) for m in sent for r in m.turn.results)
    yield from ((("retry of", context), -1) for before in reversed(contexts) for context in before)


def _even_if_rewritten(reply: Turn, before: Context) -> Iterator[Clue]:
    yield "reply calling", before.history, *(call.name for call in reply.calls)
    yield from (("reply with id", before.history, call.id) for call in reply.calls[:1])


def _contexts(request: Json, sent: list[Message], wire: Wire) -> list[Context]:
    """The context before each message, and after the last."""
    prompts = [message.key for message in sent if message.turn.role == "system"]
    setup = hash(dumps([prompts, *map(request.get, ("model", "tools", wire.SYSTEM))]))
    so_far = hash(_held_by_server(request))
    contexts = [Context(hash((setup, so_far)), so_far, 0)]
    for _, turn, key in sent:
        if turn.role != "system":  # a prompt may hold the time
            so_far = hash((so_far, key))
        asks = turn.role not in ("system", "assistant")
        contexts.append(Context(hash((setup, so_far)), so_far, key) if asks else contexts[-1])
    return contexts


def _held_by_server(request: Json) -> str:
    """The name of the history that a request leaves out, because the server has it."""
    named = request.get("conversation") or request.get("previous_response_id")
    named = named or as_dict(request.get("thread")).get("previous_message_id")
    return as_text(as_dict(named).get("id", named) or None)


class Conversation:
    """Everything that was said, once each, and what each request carried."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.history: list[Message] = []
        self.requests: list[tuple[Exchange, list[Message]]] = []
        self.reply = range(0)  # where the latest reply is in the history
        self.clues: set[Clue] = set()
        self.notes: defaultdict[int, list[str]] = defaultdict(list)

    def carry_on(self, sent: list[Message], position: int) -> None:
        """Add what follows the reply at `position`, in place of what a failed request added."""
        if position >= 0:
            self._follow_new_ids(sent[position:])
        reply = [self.history[index] for index in self.reply]
        keys, ids = {m.key for m in reply}, {call.id for m in reply for call in m.turn.calls}
        del self.history[self.reply.stop :]
        for message in sent[position + 1 :]:
            is_prompt = self.history and message is sent[0] and message.turn.role == "system"
            is_reply = message.key in keys or any(call.id in ids for call in message.turn.calls)
            if not is_prompt and not is_reply:
                self.history.append(message)
        if sent and self.history and sent[0].turn.role == self.history[0].turn.role == "system":
            self.history[0] = sent[0]

    def _follow_new_ids(self, sent: list[Message]) -> None:
        """Some agents send calls back under ids of their own, which the results then name."""
        sent_back = [call.id for message in sent for call in message.turn.calls]
        if any(call.id in sent_back for i in self.reply for call in self.history[i].turn.calls):
            return
        for index in self.reply:
            raw, turn, _ = self.history[index]
            if 0 < len(turn.calls) <= len(sent_back):
                calls = [replace(call, id=sent_back.pop(0)) for call in turn.calls]
                for old, new in zip(turn.calls, calls, strict=True):
                    self.notes[index].append(f"Call id {old.id!r} was sent back as {new.id!r}.")
                renamed = self.wire.with_calls(loads(raw), calls)
                self.history[index] = _read_message(dumps(renamed), self.wire)

    def add(self, exchange: Exchange, sent: list[Message], reply: list[Message]) -> None:
        for n in reversed(range(len(self.requests))):
            failed, its_messages = self.requests[n]
            if failed.sent <= exchange.sent:
                break
            # Its retry added less to the history than it did.
            self.requests[n] = replace(failed, sent=exchange.sent), its_messages
        self.requests.append((exchange, sent))
        if not exchange.failed:
            self.history += reply
            self.reply = range(exchange.sent, len(self.history))
            self.clues.clear()

    def transcript(self, kind: type["Transcript"]) -> "Transcript":
        indexes: defaultdict[int, list[int]] = defaultdict(list)
        for index, message in enumerate(self.history):
            indexes[message.key].append(index)
        entries = [Entry(message.raw, message.turn) for message in self.history]
        found = [_locate(sent, exchange.sent, indexes) for exchange, sent in self.requests]
        for index, message in chain.from_iterable(found):
            # Keep each message as it was last sent, unless that loses its thinking.
            if index >= 0 and message.turn.opaque == entries[index].turn.opaque:
                entries[index] = Entry(message.raw, message.turn)
        log = []
        for (exchange, _), located in zip(self.requests, found, strict=True):
            log.append(replace(exchange, edits=tuple(_edits(located, exchange.sent, entries))))
            for index in range(exchange.sent, exchange.sent + exchange.added):
                facts = {"ending": exchange.ending, "source": exchange.source}
                notes = tuple(self.notes[index])
                entries[index] = history.annotated(entries[index], notes=notes, **facts)
        last = log[-1]
        is_silent = last.status and not last.failed and not last.added
        halt = history.STATUS_AFTER[last.ending] if is_silent else None
        return kind(self.wire.API, tuple(entries), tuple(log), loads(last.settings), halt)


def _locate(sent: list[Message], stop: int, indexes: dict[int, list[int]]) -> Located:
    """Each message with its latest possible index in the history, or with -1 if it has none."""
    located = []
    for message in reversed(sent):
        if earlier := bisect_left(indexes[message.key], stop):
            stop = indexes[message.key][earlier - 1]
        located.append((stop if earlier else -1, message))
    return located[::-1]


def _edits(located: Located, size: int, entries: list[Entry]) -> Iterator[Edit]:
    """Where a request differed from the first `size` entries."""
    start = 0
    others: list[bytes] = []
    for index, message in located:
        if index < 0 or message.raw != entries[index].raw:
            others.append(message.raw)
            continue
        if others or index > start:
            yield Edit(start, index, tuple(others))
        start, others = index + 1, []
    if others or size > start:
        yield Edit(start, size, tuple(others))


def _read_message(raw: bytes, wire: Wire) -> Message:
    raw = redact_bytes(raw)
    turn = wire.read_message(loads(raw))
    calls = tuple((call.id, call.name, canonical(call.arguments)) for call in turn.calls)
    # Agents often drop thinking from a reply, and it is still the same reply.
    opaque = () if turn.role == "assistant" and (turn.text or calls) else turn.opaque
    said = (turn.role, turn.text.strip(), calls, turn.results, turn.images, opaque)
    return Message(raw, turn, hash(said))


def read_outcome(http: HttpExchange, wire: Wire, sent: int) -> tuple[Exchange, list[Json]]:
    """How a request ended, and the messages that its reply added."""
    settings = dumps({name: value for name, value in http.request.items() if name != wire.HISTORY})
    body = _read_body(http.reply, wire)
    status = None if body is None and http.status == 200 else http.status  # it was not logged
    exchange = Exchange(redact_bytes(settings), wire.HISTORY, sent, status, dumps(body))
    exchange = replace(exchange, source=http.source)
    error = http.error or error_text(as_dict(body).get("error"))
    if not error and (status or 200) >= 300:
        error = as_text(body)[:2000] or "The reply was empty, or was not logged."
    if not error and (status or body is not None):
        try:
            reply = wire.read_reply(_with_whole_counts(body))
            exchange = replace(exchange, ending=reply.ending, reason=reply.reason)
            added, status = len(reply.messages), status or 200
            return replace(exchange, status=status, added=added, usage=reply.usage), reply.messages
        except ToolkitError as unreadable:
            error = str(unreadable)
    return replace(exchange, failed=bool(error), reason=sendable(error)), []


def _read_body(reply: Any, wire: Wire) -> Any:
    """A body as JSON without keys or, from a proxy or a sign-in page, as text."""
    if is_stream(reply):
        events = []
        with suppress(ValueError, RecursionError):  # at "[DONE]", or where the stream broke off
            for data in re.findall(r"^data: *(\S.*)", reply, re.MULTILINE):
                events.append(as_dict(json.loads(data)))
        errors = ({"error": event["error"]} for event in events if event.get("error"))
        reply = fold(wire, events, lambda _: None) | next(errors, {})
    with suppress(ValueError, RecursionError):
        reply = json.loads(reply) if isinstance(reply, str) else reply
    return loads(redact(whole_characters(json.dumps(reply, ensure_ascii=False))), "A reply")


def _with_whole_counts(body: Any) -> Any:
    """Some exporters write a count of tokens as text, or with a decimal point."""
    if not as_dict(body).get("usage"):
        return body
    usage = re.sub(rb'(?<=tokens":)("?)(\d+)(\.0)?\1(?=[,}])', rb"\2", dumps(body["usage"]))
    return body | {"usage": loads(usage)}


def error_text(error: Any) -> str:
    return as_text(as_dict(error).get("message") or error or None)
