"""The saved form of a transcript. docs/files.md describes it."""

from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError

from toolkit.errors import ToolkitError
from toolkit.formats import history, wire_for
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, dumps, loads
from toolkit.formats.values import (
    Edit,
    Ending,
    Entry,
    Exchange,
    Pause,
    Source,
    Status,
    Trace,
    Usage,
)

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

FORMAT = "tool-calling-lab/transcript"
VERSION = 1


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


class _Exchange(_Shape):
    settings: NonNegativeInt
    sent: NonNegativeInt
    added: NonNegativeInt
    status: int | None
    reply: Any
    output_in_messages: bool = False
    ending: Ending
    reason: str
    failed: bool = False
    usage: Usage
    source: Source
    lead: list[Any] | None = None


class _File(_Shape):
    format: str
    version: int
    api: str
    messages: list[Any]
    annotations: list[_Annotation]
    request_fields: Json
    settings: list[Json]
    exchanges: list[_Exchange]
    halt: Status | None
    pause: Pause | None
    notes: tuple[str, ...]


_COPIED = ("sent", "added", "status", "ending", "reason", "failed", "usage", "source")


def is_saved(document: Any) -> bool:
    return as_dict(document).get("format") == FORMAT


def pack(chat: "Transcript") -> str:
    messages = chat.messages
    settings = {raw: n for n, raw in enumerate(dict.fromkeys(e.settings for e in chat.log))}
    exchanges = []
    for exchange in chat.log:
        reply, said = exchange.reply, messages[exchange.sent : exchange.sent + exchange.added]
        holder, key = _output_place(chat.wire, reply if said else None)
        if shared := bool(holder) and holder.get(key) == _output(chat.wire, said):
            holder[key] = None
        exchanges.append(
            _Exchange(
                settings=settings[exchange.settings],
                reply=reply,
                output_in_messages=shared,
                lead=list(map(loads, exchange.edits[0].messages)) if exchange.edits else None,
                **{name: getattr(exchange, name) for name in _COPIED},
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
        annotations=annotations,
        request_fields=chat.request_fields,
        settings=list(map(loads, settings)),
        exchanges=exchanges,
        halt=chat.halt,
        pause=chat.pause,
        notes=chat.notes,
    ).model_dump_json(exclude_defaults=True)


def unpack(kind: type["Transcript"], document: Any, path: str | Path) -> "Transcript":
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ToolkitError(
            f"{path} was saved in format version {version}, and this kit reads up to {VERSION}. "
            "Upgrade tool-calling-lab to open it."
        )
    try:
        return _unpacked(kind, _File.model_validate(document))
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except ToolkitError as error:
        cause = str(error).rstrip(".")
    raise ToolkitError(f"{path} is damaged ({cause}). Restore it from a copy, or save it again.")


def _unpacked(kind: type["Transcript"], file: _File) -> "Transcript":
    wire = wire_for(file.api)
    _require(file.version == VERSION, "there is no such version")
    _require(len(file.messages) == len(file.annotations), "messages and annotations do not match")
    entries = tuple(
        _entry(wire, *pair) for pair in zip(file.messages, file.annotations, strict=True)
    )
    settings = list(map(dumps, file.settings))
    log = []
    for saved in file.exchanges:
        end = saved.sent + saved.added
        _require(end <= len(entries), "an exchange refers to missing messages")
        _require(any(file.settings[saved.settings :][:1]), "an exchange has no settings")
        if saved.output_in_messages:
            holder, key = _output_place(wire, saved.reply)
            _require(bool(holder and saved.added), "a reply has no place for its messages")
            holder[key] = _output(wire, file.messages[saved.sent : end])
        log.append(
            Exchange(
                settings[saved.settings],
                wire.HISTORY,
                body=dumps(saved.reply),
                edits=() if saved.lead is None else (Edit(0, 1, tuple(map(dumps, saved.lead))),),
                **{name: getattr(saved, name) for name in _COPIED},
            )
        )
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
