"""The saved form of a transcript. docs/files.md describes it."""

from dataclasses import replace
from functools import reduce
from operator import getitem
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, NonNegativeInt, TypeAdapter, ValidationError

from toolkit.errors import ToolkitError
from toolkit.formats import history, wire_for
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, dumps, loads
from toolkit.formats.values import Edit, Ending, Entry, Exchange, Pause, Source, Status, Trace

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

FORMAT = "tool-calling-lab/transcript"
VERSION = 2

_EXCHANGE = TypeAdapter(Exchange)
# These are stored once and referred to. An exchange's other fields are saved as they are.
_SHARED = {"settings", "history_field", "body", "edits", "history"}


class _Shape(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Outcome(_Shape):
    is_error: bool
    trace: Trace = Trace()


class _Annotation(_Shape):
    ending: Ending = "complete"
    source: Source = ""
    notes: tuple[str, ...] = ()
    results: list[_Outcome] = []


class _Exchange(BaseModel, extra="allow"):
    settings: NonNegativeInt
    reply: Any
    output_in_messages: bool = False
    edits: list[tuple[NonNegativeInt, NonNegativeInt, list[NonNegativeInt]]] = []
    lead: list[Any] | None = None  # version 1's only edit: what stood for the first message


class _File(_Shape):
    format: str
    version: int
    api: str
    messages: list[Any]
    other_messages: list[Any] = []
    annotations: list[_Annotation]
    request_fields: Json
    settings: list[Json]
    exchanges: list[_Exchange]
    halt: Status | None
    pause: Pause | None
    notes: tuple[str, ...]


def pack(chat: "Transcript") -> str:
    messages = chat.messages
    settings = {raw: n for n, raw in enumerate(dict.fromkeys(e.settings for e in chat.log))}
    stored = [entry.raw for entry in chat.entries]
    edited = (raw for exchange in chat.log for edit in exchange.edits for raw in edit.messages)
    in_history = set(stored)
    others = [raw for raw in dict.fromkeys(edited) if raw not in in_history]
    numbers = {raw: n for n, raw in enumerate(stored + others)}
    exchanges = []
    for exchange in chat.log:
        reply = exchange.reply
        said = messages[exchange.sent : exchange.sent + exchange.added]
        holder, key = _output_place(chat.wire, reply if said else None)
        is_shared = bool(holder) and dumps(holder.get(key)) == dumps(_output(chat.wire, said))
        if is_shared:
            holder[key] = None
        exchanges.append(
            _Exchange(
                settings=settings[exchange.settings],
                reply=reply,
                output_in_messages=is_shared,
                edits=[(e.start, e.stop, [numbers[m] for m in e.messages]) for e in exchange.edits],
                **_EXCHANGE.dump_python(exchange, exclude=_SHARED, exclude_defaults=True),
            )
        )
    annotations = [
        _Annotation(
            ending=turn.ending,
            source=turn.source,
            notes=turn.notes,
            results=[_Outcome(is_error=r.is_error, trace=r.trace) for r in turn.results],
        )
        for _, turn in chat.entries
    ]
    return _File(
        format=FORMAT,
        version=VERSION,
        api=chat.api,
        messages=messages,
        other_messages=list(map(loads, others)),
        annotations=annotations,
        request_fields=chat.request_fields,
        settings=list(map(loads, settings)),
        exchanges=exchanges,
        halt=chat.halt,
        pause=chat.pause,
        notes=chat.notes,
    ).model_dump_json(exclude_defaults=True)


def unpack(kind: type["Transcript"], document: Json, name: str) -> "Transcript":
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ToolkitError(
            f"{name} was saved in format version {version}, and this kit reads up to {VERSION}. "
            "Upgrade tool-calling-lab to open it."
        )
    try:
        return _unpacked(kind, _File.model_validate(document))
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except ToolkitError as error:
        cause = str(error).rstrip(".")
    raise ToolkitError(f"{name} is damaged ({cause}). Restore it from a copy, or save it again.")


def _unpacked(kind: type["Transcript"], file: _File) -> "Transcript":
    wire = wire_for(file.api)
    _require(file.version >= 1, "there is no such version")
    _require(len(file.messages) == len(file.annotations), "messages and annotations do not match")
    pairs = zip(file.messages, file.annotations, strict=True)
    entries = tuple(_entry(wire, message, known) for message, known in pairs)
    stored = [entry.raw for entry in entries] + list(map(dumps, file.other_messages))
    settings = list(map(dumps, file.settings))
    log = []
    for saved in file.exchanges:
        _require(saved.settings < len(settings), "an exchange has no settings")
        shared = {"settings": settings[saved.settings], "history_field": wire.HISTORY}
        exchange = _EXCHANGE.validate_python(as_dict(saved.model_extra) | shared)
        end = exchange.sent + exchange.added
        _require(0 <= exchange.sent <= end <= len(entries), "an exchange has missing messages")
        if saved.output_in_messages:
            holder, key = _output_place(wire, saved.reply)
            _require(bool(holder and exchange.added), "a reply has no place for its messages")
            holder[key] = _output(wire, file.messages[exchange.sent : end])
        edits = _edits(saved, exchange.sent, stored)
        log.append(replace(exchange, body=dumps(saved.reply), edits=edits))
    return kind(
        file.api, entries, tuple(log), file.request_fields, file.halt, file.pause, file.notes
    )


def _entry(wire: Wire, message: Any, known: _Annotation) -> Entry:
    entry = history.entry(wire, message)
    _require(len(entry.turn.results) == len(known.results), "results and annotations do not match")
    results = tuple(
        replace(result, is_error=outcome.is_error, trace=outcome.trace)
        for result, outcome in zip(entry.turn.results, known.results, strict=True)
    )
    return history.annotated(
        entry, results=results, ending=known.ending, source=known.source, notes=known.notes
    )


def _edits(saved: _Exchange, sent: int, stored: list[bytes]) -> tuple[Edit, ...]:
    if saved.lead is not None:
        return (Edit(0, 1, tuple(map(dumps, saved.lead))),)
    bounds = [bound for start, stop, _ in saved.edits for bound in (start, stop)] + [sent]
    _require(bounds == sorted(bounds), "an exchange's edits are out of order")
    numbers = [number for _, _, numbers in saved.edits for number in numbers]
    _require(all(number < len(stored) for number in numbers), "an edit has missing messages")
    return tuple(
        Edit(start, stop, tuple(stored[number] for number in numbers))
        for start, stop, numbers in saved.edits
    )


def _output_place(wire: Wire, reply: Any) -> tuple[Json, str]:
    """The object in a reply that holds what the model said, and the key that it is under."""
    *path, key = wire.OUTPUT
    try:
        return as_dict(reduce(getitem, path, reply)), str(key)
    except (LookupError, TypeError):
        return {}, str(key)


def _output(wire: Wire, said: list[Any]) -> Any:
    forms = {"output": said, "message": said[0], "content": as_dict(said[0]).get("content")}
    return forms[str(wire.OUTPUT[-1])]


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ToolkitError(fault)
