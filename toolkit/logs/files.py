"""Reading a file's values within the limits on size and nesting, and writing files safely."""

import json
import re
from codecs import getincrementaldecoder
from pathlib import Path
from typing import Any
from uuid import uuid4

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import loads
from toolkit.guards.keys import redact
from toolkit.logs.exchanges import not_understood

MAX_BYTES = 256_000_000
MAX_DEPTH = 200  # as for JSON
MAX_ALIAS_GROWTH = 10

# Within one JSON value, a comma would stand between these brackets.
_BETWEEN_RECORDS = re.compile(r"(?<=[}\]])[ \t]*+(?=\n\s*+[{\[])")
_CASSETTE = re.compile(r"^interactions:", re.MULTILINE)


def parse(text: str, name: str) -> tuple[list[Any], list[str]]:
    """The values in a file of JSON, JSON Lines or a cassette's YAML, and notes."""
    start = text.lstrip()[:12].partition("\n")[0]
    if not start:
        raise ToolkitError(f"{name} is empty. Check the path, and that the log was flushed.")
    if not start.startswith(("{", "[")):
        if _CASSETTE.search(text):
            return [_load_yaml(text, name)], []
        raise not_understood(
            f"{name} starts with {start!r}, so it is neither JSON nor a vcrpy cassette. "
            "Remove whatever is around the JSON, such as a comment or a code fence."
        )
    pieces = _BETWEEN_RECORDS.split(text)
    records = []
    for number, piece in enumerate(pieces):
        try:
            records.append(loads(piece, name))
        except ToolkitError as error:
            # The parser counts lines from the start of the piece.
            above = sum(earlier.count("\n") for earlier in pieces[:number])
            place = re.search(r"at line (\d+)", str(error))
            line = above + int(place[1]) if place else above + 1
            if records and piece is pieces[-1] and "EOF while parsing" in str(error):
                return records, ["The file's last record is cut short, and was left out."]
            cause = re.sub(r"at line \d+", f"at line {line}", str(error))
            raise ToolkitError(f"{cause} Repair it there, or save it again.") from None
    return records, []


def read_text(path: str | Path) -> str:
    try:
        with Path(path).expanduser().open("rb") as file:
            size = Path(file.name).stat().st_size  # 0 for a pipe
            if size > MAX_BYTES:
                raise ToolkitError(f"{path} is over {MAX_BYTES // 10**6} MB. Split it up.")
            data = file.read(size or MAX_BYTES)
        # Incremental, so that a file which was cut in the middle of a character still opens.
        text: str = getincrementaldecoder(json.detect_encoding(data))().decode(data)
    except OSError as error:
        raise ToolkitError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise ToolkitError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _load_yaml(text: str, name: str) -> Any:
    """Plain data only: no tag can run code, and no alias can blow the file up."""
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # not every build has the fast one
    anchored: dict[str | None, tuple[int, int]] = {}  # each anchor's size and depth
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor, and where it began
    depths = [0]
    size = 0
    try:
        for event in yaml.parse(text, loader):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, size))
                depths.append(0)
                size += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, began = opened.pop()
                depth = depths.pop() + 1
                anchored[anchor] = (size - began, depth)
                depths[-1] = max(depths[-1], depth)
            elif isinstance(event, yaml.ScalarEvent):
                anchored[event.anchor] = (len(event.value) + 1, 0)
                size += len(event.value) + 1
            elif isinstance(event, yaml.AliasEvent):
                # An alias to a collection that is still open makes it contain itself.
                repeated, depth = anchored.get(event.anchor, (0, MAX_DEPTH))
                size += repeated
                depths[-1] = max(depths[-1], depth)
            if len(opened) + depths[-1] > MAX_DEPTH:
                raise not_understood(f"{name} is nested over {MAX_DEPTH} levels deep.")
            if size > MAX_ALIAS_GROWTH * len(text):
                raise not_understood(f"{name} has aliases that repeat it over ten times.")
        return yaml.load(text, loader)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise not_understood(f"{name} is not plain YAML: {' '.join(str(error).split())}.") from None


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
