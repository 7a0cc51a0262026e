"""Reading people's logs and message lists, and writing files safely."""

import json
from collections.abc import Iterable
from contextlib import suppress
from io import StringIO
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from toolkit.errors import ToolkitError
from toolkit.formats import detect, history, history_of, wire_for
from toolkit.formats.jsontext import Json, as_dict, dumps, loads, plain
from toolkit.guards.keys import redact, refresh

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

MAX_BYTES = 256_000_000
_EXPECTED = "a saved transcript, a list of messages, a request body or JSON Lines of either"


def from_messages(
    kind: type["Transcript"], given: Iterable[Any] | Json, api: str | None
) -> "Transcript":
    if isinstance(given, str | bytes | Path) or not isinstance(given, Iterable):
        raise ToolkitError(
            f"Expected a list of messages or a request body, not {type(given).__name__}. "
            "Use Transcript.load for a file, and json.loads for JSON text."
        )
    if isinstance(given, dict) and not _is_request(given):
        raise ToolkitError("That dict has no 'messages' or 'input'. Put one message in a list.")
    refresh()
    copy = plain(given if isinstance(given, dict) else list(given))
    given = loads(redact(dumps(copy).decode()))
    wire = wire_for(api) if api else detect(given)
    if isinstance(given, dict) and not isinstance(given.get(wire.HISTORY), str | list):
        raise ToolkitError(
            f"A {wire.TITLE} request holds its history as a list in {wire.HISTORY!r}."
        )
    messages = history_of(given, wire) if isinstance(given, dict) else list(given)
    fields = {name: value for name, value in as_dict(given).items() if name != wire.HISTORY}
    return kind(wire.API, tuple(history.entry(wire, m) for m in messages), (), fields)


def load(kind: type["Transcript"], path: str | Path, api: str | None) -> "Transcript":
    from toolkit.logs import saved

    document = read(path)
    return (
        saved.unpack(kind, document, path)
        if saved.is_saved(document)
        else from_messages(kind, document, api)
    )


def load_all(kind: type["Transcript"], path: str | Path, api: str | None) -> list["Transcript"]:
    return [load(kind, path, api)]


def save(chat: "Transcript", path: str | Path) -> None:
    from toolkit.logs import saved

    text = saved.pack(chat)
    loads(text, "The transcript could not be opened again, so it was not saved. It")
    write(path, text)


def read(path: str | Path) -> Json | list[Any]:
    """The saved transcript, request body or message list that a file holds."""
    try:
        with Path(path).expanduser().open("rb") as file:
            too_big = Path(file.name).stat().st_size > MAX_BYTES
            data = b"" if too_big else file.read(MAX_BYTES)
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise ToolkitError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ToolkitError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    if too_big:
        raise ToolkitError(f"{path} is over {MAX_BYTES // 10**6} MB. Keep one conversation in it.")
    return parse(text, str(path))


def parse(text: str, name: str) -> Json | list[Any]:
    lines = [(n, line) for n, line in enumerate(StringIO(text, None), 1) if line.strip()]
    if not lines:
        raise ToolkitError(f"{name} is empty. Expected {_EXPECTED}.")
    if not (start := lines[0][1].strip()).startswith(("{", "[")):
        raise ToolkitError(
            f"{name} starts with {start[:12]!r}, not with {{ or [. Remove whatever is around the "
            f"JSON, such as a comment or a code fence. Expected {_EXPECTED}."
        )
    try:
        records = [loads(text, name)]
    except ToolkitError as error:
        if not start.endswith(("}", "]")):
            raise ToolkitError(f"{error} Repair it there, or save it again.") from None
        records = [loads(line, f"Line {n} of {name}") for n, line in lines]
    if len(records) == 1 and "format" in as_dict(records[0]) and "version" in records[0]:
        return dict(records[0])
    if len(records) == 1 and isinstance(records[0], list):
        records = records[0]
    conversation = _conversation([_unwrapped(record) for record in records], name)
    return _answered(conversation, as_dict(records[-1]).get("response") if records else None)


def _unwrapped(record: Any) -> Any:
    """Logs often wrap a request or a message in a line with a timestamp."""
    if "role" in as_dict(record):
        return record
    inner = (as_dict(record).get(key) for key in ("request", "body", "message"))
    return next((value for value in inner if _is_request(value) or _is_message(value)), record)


def _answered(request: Json | list[Any], response: Any) -> Json | list[Any]:
    """A response that was logged beside the last request is the last turn."""
    if isinstance(request, dict) and as_dict(response):
        wire = detect(request)
        with suppress(ToolkitError):  # an error body adds no turn
            return request | {
                wire.HISTORY: history_of(request, wire) + wire.read_reply(response).messages
            }
    return request


def _conversation(records: list[Any], name: str) -> Json | list[Any]:
    whole = [record for record in records if _is_request(record) or isinstance(record, list)]
    if any(map(_is_message, records)) or not records:
        return records
    if not whole:
        raise ToolkitError(f"{name} holds no messages. Expected {_EXPECTED}.")
    # Each request repeats the one before it, so the last is the whole conversation.
    for number, (before, after) in enumerate(pairwise(whole), 2):
        if not _continues(before, after):
            raise ToolkitError(
                f"{name} holds more than one conversation: request {number} does not continue "
                "the one before it. Keep the lines of one conversation."
            )
    last: Json | list[Any] = whole[-1]
    return last


def _continues(before: Json | list[Any], after: Json | list[Any]) -> bool:
    """By what was said: cache marks move, and a system prompt may hold the time."""
    wire = detect(after)
    old, new = (history_of(r, wire) if isinstance(r, dict) else r for r in (before, after))
    changed = (map(wire.read_message, (a, b)) for a, b in zip(old, new, strict=False) if a != b)
    return len(old) <= len(new) and all(a == b or a.role == b.role == "system" for a, b in changed)


def _is_request(value: Any) -> bool:
    return isinstance(value, dict) and (
        "messages" in value or ("input" in value and "type" not in value)
    )


def _is_message(value: Any) -> bool:
    return (
        isinstance(value, dict) and ("role" in value or "type" in value) and not _is_request(value)
    )


def write(path: str | Path, text: str) -> None:
    """Write beside the file and swap, so that a failed write leaves the old file whole."""
    target = Path(path).expanduser().resolve()
    data = redact(text).encode()
    if len(data) > MAX_BYTES:
        raise ToolkitError(f"The file would be over {MAX_BYTES // 10**6} MB. Save a fork(n) of it.")
    draft = target.parent / f".{uuid4().hex}.tmp"
    try:
        draft.touch(target.stat().st_mode if target.exists() else 0o666)
        draft.write_bytes(data)
        draft.replace(target)
    except OSError as error:
        raise ToolkitError(
            f"Cannot write {path}: {error.strerror}. Nothing was changed; try another path."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()
