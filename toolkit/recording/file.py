"""A recording on disk: request and reply bodies, and where they came from. Never a header."""

import json
from codecs import BOM_UTF8
from pathlib import Path

from pydantic import BaseModel, JsonValue, ValidationError

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import as_dict, loads
from toolkit.logs import files

FORMAT, VERSION = "tool-calling-lab recording", 1


class Take(BaseModel):
    """One request and its reply."""

    endpoint: str
    request: JsonValue
    status: int
    content_type: str
    reply: str
    simulated: bool


class Recording(BaseModel):
    format: str = FORMAT
    version: int = VERSION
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
    if path.stat().st_size > files.MAX_BYTES:
        raise ToolkitError(
            f"{path} is too large to be a recording. Give a file that record() wrote."
        )
    document = as_dict(loads(path.read_bytes().removeprefix(BOM_UTF8), str(path)))
    if document.get("format") != FORMAT:
        raise ToolkitError(f"{path} is not a recording. Give a file that record() wrote.")
    if document.get("version") != VERSION:
        raise ToolkitError(
            f"{path} is a version {document.get('version')!r} recording, and this kit reads "
            f"version {VERSION}. Update the kit, or record again under another name."
        )
    try:
        return Recording.model_validate(document)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise ToolkitError(f"{path} is damaged at {place}. Delete it and record again.") from None


def save(recording: Recording, path: Path) -> None:
    """One take to a line, so that the file is small and a diff shows which takes changed."""
    head = json.dumps(recording.model_dump(exclude={"takes"}), indent=1, ensure_ascii=False)
    takes = ",\n".join(take.model_dump_json() for take in recording.takes)
    files.write(path, f'{head[:-2]},\n "takes": [\n{takes}\n]}}\n')
