"""The kit's own files, a transcript and a recording. Neither repeats the history that requests do.

docs/files.md and docs/experiments.md describe them.
"""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from difflib import SequenceMatcher
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from toolkit.errors import ToolkitError
from toolkit.formats import history, wire_for
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, as_list, dumps, loads
from toolkit.formats.values import Edit, Entry, Exchange, Pause, Status, Turn
from toolkit.logs import files
from toolkit.logs.sorting import HttpExchange

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

TRANSCRIPT, RECORDING, VERSION = "tool-calling-lab/transcript", "tool-calling-lab recording", 2
PARTIAL = ".partial"
# A recording's slices can copy slices, so a small file could otherwise fill the memory.
MAX_MESSAGES = 20_000_000

_TURN, _EXCHANGE = TypeAdapter(Turn), TypeAdapter(Exchange)
# What a message cannot show by itself.
_ANNOTATED: Json = dict.fromkeys(["ending", "source", "notes"], True)
_ANNOTATED["results"] = {"__all__": {"is_error", "trace"}}
# An exchange refers to these. Its other fields are saved as they are.
_SHARED = {"settings", "history_field", "body", "edits", "history"}


@contextmanager
def _reading(document: Json, name: str | Path) -> Iterator[None]:
    """Refuse a newer version, and report any fault in the block as damage."""
    if (version := document.get("version")) not in (1, VERSION):
        raise ToolkitError(f"{name} is in format version {version!r}. Upgrade tool-calling-lab.")
    try:
        yield
    except (ValueError, LookupError, TypeError) as error:
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, ValidationError):
            cause = "at " + ".".join(map(str, error.errors()[0]["loc"]))
        raise ToolkitError(f"{name} is damaged ({cause}). Restore it, or make it again.") from None


class _File(BaseModel, extra="forbid"):
    format: str
    version: int
    api: str
    messages: list[Any]
    other_messages: list[Any] = []
    annotations: list[Json]
    request_fields: Json
    settings: list[Json]
    exchanges: list[Json]
    halt: Status | None
    pause: Pause | None
    notes: tuple[str, ...]


def pack(chat: "Transcript") -> str:
    messages = chat.messages
    settings = {raw: n for n, raw in enumerate(dict.fromkeys(e.settings for e in chat.log))}
    numbers = {entry.raw: n for n, entry in enumerate(chat.entries)}
    edited = (raw for exchange in chat.log for edit in exchange.edits for raw in edit.messages)
    others = [raw for raw in dict.fromkeys(edited) if raw not in numbers]
    numbers |= {raw: n for n, raw in enumerate(others, len(messages))}
    exchanges = []
    for exchange in chat.log:
        saved = _EXCHANGE.dump_python(exchange, exclude=_SHARED, exclude_defaults=True)
        saved |= {"settings": settings[exchange.settings], "reply": exchange.reply}
        if exchange.edits:
            saved["edits"] = [(*e[:2], [numbers[m] for m in e.messages]) for e in exchange.edits]
        with suppress(LookupError, TypeError):  # it has no output
            holder, key, output = _output(chat.wire, saved["reply"], exchange, messages)
            if dumps(holder[key]) == dumps(output):
                holder[key], saved["output_in_messages"] = None, True
        exchanges.append(saved)
    turns = (entry.turn for entry in chat.entries)
    return _File(
        format=TRANSCRIPT,
        version=VERSION,
        api=chat.api,
        messages=messages,
        other_messages=list(map(loads, others)),
        annotations=[
            _TURN.dump_python(t, include=_ANNOTATED, exclude_defaults=True) for t in turns
        ],
        request_fields=chat.request_fields,
        settings=list(map(loads, settings)),
        exchanges=exchanges,
        halt=chat.halt,
        pause=chat.pause,
        notes=chat.notes,
    ).model_dump_json(exclude_defaults=True)


def unpack(kind: type["Transcript"], document: Json, name: str) -> "Transcript":
    with _reading(document, name):
        file = _File.model_validate(document)
        wire = wire_for(file.api)
        pairs = zip(file.messages, file.annotations, strict=True)
        entries = tuple(_entry(wire, message, annotation) for message, annotation in pairs)
        stored = dict(enumerate(map(dumps, file.messages + file.other_messages)))
        settings = dict(enumerate(map(dumps, file.settings)))
        log = []
        for saved in file.exchanges:
            edits = [
                Edit(a, b, tuple(stored[n] for n in ns)) for a, b, ns in saved.get("edits", [])
            ]
            if saved.get("lead") is not None:  # version 1's only edit
                edits = [Edit(0, 1, tuple(map(dumps, saved["lead"])))]
            shared = {"settings": settings[saved["settings"]], "history_field": wire.HISTORY}
            exchange = _EXCHANGE.validate_python(saved | shared | {"edits": edits})
            bounds = [0, *(bound for edit in edits for bound in edit[:2])]
            bounds += [exchange.sent, exchange.sent + exchange.added, len(entries)]
            if bounds != sorted(bounds):
                raise IndexError("an exchange refers to missing messages")
            if saved.get("output_in_messages"):
                holder, key, output = _output(wire, saved["reply"], exchange, file.messages)
                holder[key] = output
            log.append(replace(exchange, body=dumps(saved["reply"])))
    fields = file.request_fields
    return kind(file.api, entries, tuple(log), fields, file.halt, file.pause, file.notes)


def _entry(wire: Wire, message: Any, annotation: Json) -> Entry:
    raw, turn = history.entry(wire, message)
    read = _TURN.dump_python(turn)
    pairs = zip(read["results"], annotation.get("results", []), strict=True)
    results = [result | {"is_error": False} | outcome for result, outcome in pairs]
    plain = {"ending": "complete", "source": "", "notes": ()}
    return Entry(raw, _TURN.validate_python(read | plain | annotation | {"results": results}))


def _output(wire: Wire, reply: Any, exchange: Exchange, messages: list[Any]) -> tuple[Any, ...]:
    """Where a reply holds what the model said, and the same as the history has it."""
    *path, key = wire.OUTPUT
    said = messages[exchange.sent : exchange.sent + exchange.added]
    forms = {"output": said, "message": said[0], "content": as_dict(said[0]).get("content")}
    return reduce(getitem, path, reply), key, forms[str(key)]


class Recording(BaseModel):
    model: str = ""
    server: str = ""
    date: str = ""
    command: str = ""
    # What `Model(api)` meant while recording, by provider, so that it means the same on replay.
    default_models: dict[str, str] = {}
    takes: list[HttpExchange] = []

    def __repr__(self) -> str:
        return (
            f"Recording of {len(self.takes)} request{'s' * (len(self.takes) != 1)}\n"
            f"  model:   {self.model}\n  server:  {self.server}\n"
            f"  date:    {self.date}\n  command: {self.command}"
        )

    __str__ = __repr__


def load_recording(path: Path) -> Recording:
    if not path.is_file():
        raise ToolkitError(f"There is no recording at {path}. Make one with record().")
    text = files.read_text(path)
    if path.suffix == PARTIAL and not text.rstrip().endswith("\n]}"):
        text = text[: text.rfind("\n")].rstrip(",") + "]}"  # a kill can cut the last line
    document = as_dict(loads(text, str(path)))
    if document.get("format") != RECORDING:
        raise ToolkitError(f"{path} is not a recording. Give a file that record() wrote.")
    with _reading(document, path):
        recording = Recording.model_validate(document)
        room = MAX_MESSAGES
        for take, stored in zip(recording.takes, document["takes"], strict=True):
            take.source = "simulated" if stored["simulated"] else "recorded"
            take.status = int(stored["status"])
            if "base" not in stored:
                continue
            base = recording.takes[stored["base"]].request
            take.request = {name: base[name] for name in stored["same"]} | take.request
            messages: list[Any] = []
            for item in _history(take.request):
                messages += _history(base)[slice(*item)] if isinstance(item, list) else [item]
                if len(messages) > room:
                    raise ValueError("it is too large")
            room -= len(messages)
            take.request = _with_history(take.request, messages)
    return recording


def save_recording(recording: Recording, path: Path) -> None:
    files.write(path, RecordingWriter().opening(recording).removesuffix(",\n") + "\n]}\n")


class RecordingWriter:
    """Writes a take to a line, holding only what its request adds to an earlier one, its base."""

    def __init__(self) -> None:
        self._requests: list[Json] = []
        self._last_seen: dict[bytes, int] = {}  # the latest request that held each message

    def opening(self, recording: Recording) -> str:
        """The whole file but its closing brackets, so that it can grow."""
        fields = {"format": RECORDING, "version": VERSION} | recording.model_dump(exclude={"takes"})
        head = json.dumps(fields, indent=1, ensure_ascii=False).removesuffix("\n}")
        return f'{head},\n "takes": [\n' + "".join(map(self.line, recording.takes))

    def line(self, take: HttpExchange) -> str:
        stored = {name: getattr(take, name) for name in ("endpoint", "request", "status", "reply")}
        request = as_dict(take.request)
        texts = list(map(dumps, _history(request)))
        # A list within the history would be read back as a slice.
        if self._requests and request and not any(text.startswith(b"[") for text in texts):
            shared = Counter(
                self._last_seen[t] for t in dict.fromkeys(texts) if t in self._last_seen
            )
            base = max(shared, key=shared.__getitem__, default=len(self._requests) - 1)
            stored |= {"base": base} | _difference(request, self._requests[base])
        self._last_seen.update(dict.fromkeys(texts, len(self._requests)))
        self._requests.append(request)
        return dumps(stored | {"simulated": take.source == "simulated"}).decode() + ",\n"


def _difference(request: Json, base: Json) -> Json:
    """The fields that differ, with `[start, stop]` for each slice of the base's history."""
    # Compared as JSON, because Python holds that True == 1 == 1.0.
    same = [name for name in request if name in base and dumps(request[name]) == dumps(base[name])]
    old, new = _history(base), _history(request)
    matcher = SequenceMatcher(None, list(map(dumps, old)), list(map(dumps, new)))
    messages: list[Any] = []
    for tag, start, stop, first, last in matcher.get_opcodes():
        messages += [[start, stop]] if tag == "equal" else new[first:last]
    fields = _with_history(request, messages).items()
    return {"same": same, "request": {name: value for name, value in fields if name not in same}}


def _history(request: Json) -> list[Any]:
    return as_list(request["messages"] if "messages" in request else as_dict(request).get("input"))


def _with_history(request: Json, messages: list[Any]) -> Json:
    field = "messages" if "messages" in request else "input"
    return request | {field: messages} if messages else request
