"""Reading a file's records within the limits on size and nesting, and writing files safely."""

import json
import re
from codecs import getincrementaldecoder
from pathlib import Path
from typing import Any
from uuid import uuid4

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import loads
from toolkit.guards.keys import redact, sendable

MAX_BYTES = 256_000_000
MAX_DEPTH = 200  # as for JSON
MAX_ALIAS_GROWTH = 10

# Within one JSON value, a comma would stand between these brackets.
_BETWEEN_RECORDS = re.compile(r"(?<=[}\]])[ \t]*+(?=\n\s*+[{\[])")


class Log:
    """The values in a file of JSON, JSON Lines or a cassette's YAML, and what was left out."""

    def __init__(self, path: str | Path) -> None:
        self.name = str(path)
        self.records: list[Any] = []
        self.notes: list[str] = []
        self.skipped = 0  # records that are about something else
        text = read_text(path)
        start = text.lstrip()[:12].partition("\n")[0]
        if not start:
            raise ToolkitError(f"{path} is empty. Check the path, and that the log was flushed.")
        if start.startswith(("{", "[")):
            self._read_json(text)
        elif re.search("^interactions:", text, re.MULTILINE):
            self._read_yaml(text)
        else:
            raise not_understood(
                f"{path} starts with {start!r}, so it is neither JSON nor a vcrpy cassette. "
                "Remove whatever is around the JSON, such as a comment or a code fence."
            )

    def _read_json(self, text: str) -> None:
        pieces = _BETWEEN_RECORDS.split(text)
        for number, piece in enumerate(pieces):
            try:
                self.records.append(loads(piece))
            except ToolkitError as error:
                if 0 < number == len(pieces) - 1 and "EOF while parsing" in str(error):
                    self.notes.append("The file's last record is cut short, and was left out.")
                else:  # fail again, with the lines counted from the top of the file
                    loads("\n" * "".join(pieces[:number]).count("\n") + piece, self.name)

    def _read_yaml(self, text: str) -> None:
        """Plain data only: no tag can run code, and no alias can blow the file up."""
        import yaml

        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # not every build has the fast one
        opened: list[Any] = []
        sizes: dict[str | None, int] = {}  # of what each anchor names
        room = MAX_ALIAS_GROWTH * len(text)
        try:
            for event in yaml.parse(text, loader):
                if isinstance(event, yaml.CollectionStartEvent):
                    opened.append(event)
                elif isinstance(event, yaml.CollectionEndEvent):
                    start = opened.pop()
                    sizes[start.anchor] = event.end_mark.index - start.start_mark.index
                elif isinstance(event, yaml.AliasEvent):
                    room -= sizes.get(event.anchor, len(text))
                    if room < 0 or any(outer.anchor for outer in opened):
                        raise ValueError("its aliases are nested, or repeat it over ten times")
                if len(opened) > MAX_DEPTH:
                    raise ValueError(f"it is nested over {MAX_DEPTH} levels deep")
            self.records.append(yaml.load(text, loader))
        except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
            cause = " ".join(str(error).split())
            raise not_understood(f"{self.name} is not plain YAML: {cause}.") from None


def not_understood(cause: str) -> ToolkitError:
    advice = "To see any agent as it runs, put it inside `with watch() as runs:`."
    return ToolkitError(f"{sendable(cause)} {advice}")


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
        raise ToolkitError(f"Cannot write {path}: {error.strerror}. Try another path.") from error
    finally:
        if draft.exists():
            draft.unlink()
