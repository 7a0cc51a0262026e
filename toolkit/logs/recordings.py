"""A recording on disk: request and reply bodies, and where they came from. Never a header.

Each request repeats the history, so a file holds only what it adds to an earlier one, its base.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import Json, as_dict, as_list, dumps, loads
from toolkit.logs import files
from toolkit.logs.exchanges import HttpExchange, api_at

FORMAT, VERSION = "tool-calling-lab recording", 2
PARTIAL = ".partial"
# Ranges can copy ranges, so a small file could otherwise fill the memory.
MAX_MESSAGES = 20_000_000


class Take(BaseModel):
    """One request and its reply."""

    endpoint: str
    request: Any
    status: int
    content_type: str
    reply: str
    simulated: bool


class Recording(BaseModel):
    model: str = ""
    server: str = ""
    date: str = ""
    command: str = ""
    # What `Model(api)` meant while recording, by provider, so that it means the same on replay.
    default_models: dict[str, str] = {}
    takes: list[Take] = []

    def __repr__(self) -> str:
        return (
            f"Recording of {len(self.takes)} request{'s' * (len(self.takes) != 1)}\n"
            f"  model:   {self.model}\n  server:  {self.server}\n"
            f"  date:    {self.date}\n  command: {self.command}"
        )

    __str__ = __repr__


def load(path: Path) -> Recording:
    if not path.is_file():
        raise ToolkitError(f"There is no recording at {path}. Make one with record().")
    text = files.read_text(path)
    if path.suffix == PARTIAL and not text.rstrip().endswith("\n]}"):
        text = text[: text.rfind("\n")].rstrip(",") + "]}"  # a kill can cut the last line
    document = as_dict(loads(text, str(path)))
    if document.get("format") != FORMAT:
        raise ToolkitError(f"{path} is not a recording. Give a file that record() wrote.")
    if document.get("version") not in (1, VERSION):
        raise ToolkitError(
            f"{path} is a version {document.get('version')!r} recording, and this kit reads up to "
            f"version {VERSION}. Update the kit, or record again under another name."
        )
    takes: list[Take] = []
    room = MAX_MESSAGES
    try:
        for stored in document["takes"]:
            takes.append(_unpacked(stored, takes, room))
            room -= len(_history(takes[-1].request))
        return Recording.model_validate(document | {"takes": takes})
    except (ValueError, LookupError, TypeError):
        raise ToolkitError(
            f"{path} is damaged at takes.{len(takes)}, or too large. Delete it and record again."
        ) from None


def exchanges(path: str | Path) -> Iterator[HttpExchange]:
    """The requests to the three endpoints, for opening a recording as transcripts."""
    for take in load(Path(path).expanduser()).takes:
        if (api := api_at(take.endpoint.split(" ")[-1])) and isinstance(take.request, dict):
            source: Any = "simulated" if take.simulated else "recorded"
            yield HttpExchange(take.request, take.status, take.reply, source=source, api=api)


def save(recording: Recording, path: Path) -> None:
    files.write(path, Writer().opening(recording).removesuffix(",\n") + "\n]}\n")


class Writer:
    """Writes one take to a line, so that a file can grow and a diff shows which takes changed."""

    def __init__(self) -> None:
        self._requests: list[Json] = []
        self._last_seen: dict[bytes, int] = {}  # the latest request that held each message

    def opening(self, recording: Recording) -> str:
        """The whole file but its closing brackets."""
        fields = {"format": FORMAT, "version": VERSION} | recording.model_dump(exclude={"takes"})
        head = json.dumps(fields, indent=1, ensure_ascii=False).removesuffix("\n}")
        return f'{head},\n "takes": [\n' + "".join(map(self.line, recording.takes))

    def line(self, take: Take) -> str:
        stored, request = dict(take), as_dict(take.request)
        messages = dict.fromkeys(dumps(message) for message in _history(request))
        # A list within the history would be read back as a range.
        if self._requests and request and not any(text[:1] == b"[" for text in messages):
            shared = Counter(self._last_seen[text] for text in messages if text in self._last_seen)
            base = max(shared, key=shared.__getitem__, default=len(self._requests) - 1)
            stored |= {"base": base} | _difference(request, self._requests[base])
        self._last_seen.update(dict.fromkeys(messages, len(self._requests)))
        self._requests.append(request)
        return dumps(stored).decode() + ",\n"


def _history_field(request: Json) -> str:
    return "messages" if "messages" in request else "input"


def _history(request: Any) -> list[Any]:
    return as_list(as_dict(request).get(_history_field(as_dict(request))))


def _difference(request: Json, base: Json) -> Json:
    """The fields that differ, with `[start, stop]` for each stretch of the base's history."""
    # Compared as JSON, because Python holds that True == 1 == 1.0.
    same = [name for name in request if name in base and dumps(request[name]) == dumps(base[name])]
    changed = {name: value for name, value in request.items() if name not in same}
    known = [dumps(message) for message in _history(base)]
    first_place = {text: place for place, text in reversed(list(enumerate(known)))}
    history: list[Any] = []
    for message in as_list(changed.get(_history_field(request))):
        text = dumps(message)
        stretch = history[-1] if history and isinstance(history[-1], list) else None
        if stretch and known[stretch[1] : stretch[1] + 1] == [text]:
            stretch[1] += 1
        elif text in first_place:
            history.append([first_place[text], first_place[text] + 1])
        else:
            history.append(message)
    if history:
        changed[_history_field(request)] = history
    return {"same": same, "request": changed}


def _unpacked(stored: Any, earlier: list[Take], room: int) -> Take:
    take = Take.model_validate(stored)
    if "base" not in stored:
        return take
    base = earlier[stored["base"]].request
    request = {name: base[name] for name in stored["same"]} | take.request
    history: list[Any] = []
    for item in _history(request):
        history += _history(base)[item[0] : item[1]] if isinstance(item, list) else [item]
        if len(history) > room:
            raise ValueError
    take.request = request | {_history_field(request): history} if history else request
    return take
