"""Saving and loading transcripts, and telling which kind of log a file or a list holds."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.errors import ToolkitError
from toolkit.formats import history, wire_for
from toolkit.formats.jsontext import Json, as_dict, dicts, dumps, loads, plain
from toolkit.formats.requests import detect, history_of
from toolkit.guards.keys import redact, refresh
from toolkit.logs import captures, frameworks, saved
from toolkit.logs.files import Log, not_understood, write
from toolkit.logs.saved import pack, unpack
from toolkit.logs.sorting import HttpExchange, conversations

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

__all__ = ["HttpExchange", "conversations", "pack", "unpack", "write"]


def from_messages(
    kind: type["Transcript"], given: Iterable[Any] | Json, api: str | None
) -> "Transcript":
    if isinstance(given, str | bytes | Path) or not isinstance(given, Iterable):
        raise ToolkitError(
            f"Expected a list of messages or a request body, not {type(given).__name__}. "
            "Use Transcript.load for a file, and json.loads for JSON text."
        )
    if not isinstance(given, dict):
        given = list(map(_as_data, given))
    elif isinstance(given.get("messages"), list):
        given = given | {"messages": list(map(_as_data, given["messages"]))}
    elif "messages" not in given and ("input" not in given or "type" in given):
        raise ToolkitError("That dict has no 'messages' or 'input'. Put one message in a list.")
    refresh()
    given = loads(redact(dumps(plain(given)).decode()))
    wire = wire_for(api) if api else detect(given)
    if isinstance(given, dict) and not isinstance(given.get(wire.HISTORY), str | list):
        raise ToolkitError(f"A {wire.TITLE} request holds its history as a list, {wire.HISTORY!r}.")
    messages = history_of(given, wire) if isinstance(given, dict) else list(given)
    if frameworks.is_framework(messages):
        wire, entries, fields, notes = frameworks.read_history(messages, api)
        return kind(wire.API, tuple(entries), (), fields, notes=tuple(notes))
    fields = {name: value for name, value in as_dict(given).items() if name != wire.HISTORY}
    return kind(wire.API, tuple(history.entry(wire, m) for m in messages), (), fields)


def _as_data(message: Any) -> Any:
    """A LangChain object's fields, but for a tool's artifact, which can be anything."""
    is_langchain = hasattr(message, "additional_kwargs") and hasattr(message, "model_dump")
    return message.model_dump(exclude={"artifact"}) if is_langchain else message


def load(kind: type["Transcript"], path: str | Path, api: str | None) -> "Transcript":
    chats = load_all(kind, path, api)
    if len(chats) > 1:
        raise ToolkitError(
            f"{path} holds more than one conversation. Transcript.load_all(path) gives all "
            f"{len(chats)}, and Inspector(Transcript.load_all(path)) lets you choose."
        )
    return chats[0]


def load_all(kind: type["Transcript"], path: str | Path, api: str | None) -> list["Transcript"]:
    if str(path).endswith(saved.PARTIAL):  # an unfinished recording is no whole JSON value
        chats = conversations(kind, saved.load_recording(Path(path).expanduser()).takes)
        notes = ["The recording was not finished."]
    else:
        log = Log(path)
        chats, notes = _read(kind, log, api), log.notes
        if log.skipped:
            notes.append(f"Records with no request, reply or message were left out: {log.skipped}.")
    if not chats:
        raise not_understood(f"{path} holds no messages, and no request to a model.")
    return [replace(chat, notes=(*chat.notes, *dict.fromkeys(notes))) for chat in chats]


def _read(kind: type["Transcript"], log: Log, api: str | None) -> list["Transcript"]:
    first = as_dict(log.records[0])
    if first.get("format") == saved.TRANSCRIPT:
        return [unpack(kind, as_dict(record), log.name) for record in log.records]
    if first.get("format") == saved.RECORDING:
        return conversations(kind, saved.load_recording(Path(log.name).expanduser()).takes)
    if "interactions" in first or "entries" in as_dict(first.get("log")):
        return conversations(kind, list(captures.read_capture(log)))
    if len(log.records) == 1 and isinstance(items := log.records[0], list):
        # A list of messages is taken as it stands, with any stray item that a service would refuse.
        has_messages = any(frameworks.is_message(item) or "parts" in item for item in dicts(items))
        if (has_messages or not items) and not any(map(captures.find_request, items)):
            return [from_messages(kind, items, api)]
        log.records = items
    if spans := frameworks.find_spans(log.records):
        return conversations(kind, frameworks.read_spans(spans, log))
    requests = list(filter(None, map(captures.find_request, log.records)))
    if not requests:
        sessions = captures.read_histories(log)
        chats = [(from_messages(kind, said, api), fields) for said, fields in sessions]
        return [replace(c, request_fields=c.request_fields | fields) for c, fields in chats]
    if len(log.records) == 1 and frameworks.is_framework(requests[0].get("messages", [])):
        return [from_messages(kind, requests[0], api)]  # a graph's state
    only, *others = exchanges = captures.read_exchanges(log, api)
    if not others and only == HttpExchange(only.endpoint, only.request):
        return [from_messages(kind, only.request, api)]
    return conversations(kind, exchanges)


def save(chat: "Transcript", path: str | Path) -> None:
    text = pack(chat)
    loads(text, "The transcript could not be opened again, so it was not saved. It")
    write(path, text)
