"""Saving and loading transcripts, and telling which kind of log a file or a list holds."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.errors import ToolkitError
from toolkit.formats import history, wire_for
from toolkit.formats.jsontext import Json, as_dict, dumps, loads, plain
from toolkit.formats.requests import detect, history_of
from toolkit.guards.keys import redact, refresh
from toolkit.logs import files, frameworks, lines, recordings, saved
from toolkit.logs.captures import Capture
from toolkit.logs.exchanges import HttpExchange, api_at, not_understood
from toolkit.logs.files import write
from toolkit.logs.saved import pack, unpack
from toolkit.logs.sorting import conversations

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

__all__ = ["HttpExchange", "api_at", "conversations", "pack", "unpack", "write"]


def from_messages(
    kind: type["Transcript"], given: Iterable[Any] | Json, api: str | None
) -> "Transcript":
    if isinstance(given, str | bytes | Path) or not isinstance(given, Iterable):
        raise ToolkitError(
            f"Expected a list of messages or a request body, not {type(given).__name__}. "
            "Use Transcript.load for a file, and json.loads for JSON text."
        )
    if not isinstance(given, dict):
        given = list(map(frameworks.as_data, given))
    elif isinstance(given.get("messages"), list):
        given = given | {"messages": list(map(frameworks.as_data, given["messages"]))}
    elif "messages" not in given and ("input" not in given or "type" in given):
        raise ToolkitError("That dict has no 'messages' or 'input'. Put one message in a list.")
    refresh()
    given = loads(redact(dumps(plain(given)).decode()))
    wire = wire_for(api) if api else detect(given)
    if isinstance(given, dict) and not isinstance(given.get(wire.HISTORY), str | list):
        raise ToolkitError(
            f"A {wire.TITLE} request holds its history as a list in {wire.HISTORY!r}."
        )
    messages = history_of(given, wire) if isinstance(given, dict) else list(given)
    fields = {name: value for name, value in as_dict(given).items() if name != wire.HISTORY}
    if frameworks.needs_reading(messages):
        wire, entries, found, notes = frameworks.read_history(messages, api)
        return kind(wire.API, tuple(entries), (), found, notes=tuple(notes))
    return kind(wire.API, tuple(history.entry(wire, m) for m in messages), (), fields)


def load(kind: type["Transcript"], path: str | Path, api: str | None) -> "Transcript":
    chats = load_all(kind, path, api)
    if len(chats) > 1:
        raise ToolkitError(
            f"{path} holds more than one conversation. Transcript.load_all(path) gives all "
            f"{len(chats)}, and Inspector(Transcript.load_all(path)) lets you choose."
        )
    return chats[0]


def load_all(kind: type["Transcript"], path: str | Path, api: str | None) -> list["Transcript"]:
    name = str(path)
    records: list[Any]
    if name.endswith(recordings.PARTIAL):  # an unfinished recording is no whole JSON value
        records, notes = [{"format": recordings.FORMAT}], ["The recording was not finished."]
    else:
        records, notes = files.parse(files.read_text(path), name)
    first = as_dict(records[0])
    others = 0
    if first.get("format") == saved.FORMAT:
        chats = [unpack(kind, as_dict(record), name) for record in records]
    elif first.get("format") == recordings.FORMAT:
        chats = conversations(kind, recordings.exchanges(path))
    elif "interactions" in first or "entries" in as_dict(first.get("log")):
        capture = Capture(first, name)
        chats = conversations(kind, capture.exchanges)
        others = capture.others + len(records) - 1
    elif len(records) == 1 and _is_history(records[0]):
        chats = [from_messages(kind, records[0], api)]
    else:
        if len(records) == 1 and isinstance(records[0], list):
            records = records[0]
        if spans := frameworks.find_spans(records):
            exchanges, rewritten = frameworks.read_spans(spans, name)
            chats = conversations(kind, exchanges)
            notes += rewritten
        else:
            chats, others = _from_lines(kind, records, name, api)
    if not chats:
        raise not_understood(f"{name} holds no messages or requests that can be read here.")
    if others:
        notes.append(f"Records that are no request, reply or message were left out: {others}.")
    return [replace(chat, notes=(*chat.notes, *notes)) for chat in chats]


def _is_history(record: Any) -> bool:
    """A list of messages is taken as it stands, with any stray item that a service would refuse."""
    if not isinstance(record, list) or any(map(lines.find_request, record)):
        return False
    return not record or any(frameworks.is_message(m) or "parts" in as_dict(m) for m in record)


def _from_lines(
    kind: type["Transcript"], records: list[Any], name: str, api: str | None
) -> tuple[list["Transcript"], int]:
    if not any(map(lines.find_request, records)):
        histories, others = lines.read_histories(records, name)
        chats = []
        for messages, model in histories:
            chat = from_messages(kind, messages, api)
            chats.append(replace(chat, request_fields={"model": model}) if model else chat)
        return chats, others
    exchanges, others = lines.read_exchanges(records, name, api)
    only = exchanges[0]
    if exchanges == [HttpExchange(only.request, api=only.api)]:
        return [from_messages(kind, only.request, api)], others
    return conversations(kind, map(frameworks.as_sent, exchanges)), others


def save(chat: "Transcript", path: str | Path) -> None:
    text = pack(chat)
    loads(text, "The transcript could not be opened again, so it was not saved. It")
    write(path, text)
