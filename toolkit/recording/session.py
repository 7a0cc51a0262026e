"""`record` and `replay`: what holds inside the block, and what is written after it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit import settings
from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import as_dict, as_text
from toolkit.recording import file
from toolkit.recording.file import Recording

if TYPE_CHECKING:
    from toolkit.recording.tape import Tape

_open: list["Tape"] = []


def current() -> "Tape | None":
    """The tape that is being recorded or replayed, if there is one."""
    return _open[-1] if _open else None


@contextmanager
def replay(path: str | Path) -> Iterator[Recording]:
    """Answer every SDK request in the block from the recording. None reaches a server.

    Inside the block `Model(api)`, `connect` and `model_name` mean what they did when recording.
    """
    path = Path(path).expanduser()
    recording = file.load(path)
    pinned = {"TOOLKIT_LIVE": "0"}
    for provider, known in settings.PROVIDERS.items():
        pinned[known.model_setting] = recording.default_models.get(provider, known.default_model)
        if not any(map(os.environ.get, known.key_settings)):
            pinned[known.key_settings[0]] = "replay"  # a bare OpenAI() insists on a key
    with _playing(path, recording, live=False), _environment(pinned):
        yield recording


@contextmanager
def record(
    path: str | Path, *, command: str = "", server: str = "", resume: bool = False
) -> Iterator[Recording]:
    """Save every SDK request in the block, with its reply, when the block ends.

    `command` says how to remake the file, and `server` describes what answered. With `resume`,
    what was recorded before is replayed and only new requests are sent.
    """
    path = Path(path).expanduser()
    partial = path.with_name(f"{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ToolkitError(f"Cannot write {path}: {error.strerror}. Try another path.") from None
    old = file.load(path) if path.exists() else Recording()
    start = (file.load(partial) if partial.exists() else old) if resume else Recording()
    recording = start.model_copy(deep=True)
    # A wrong key or a busy server is worth another try. A refused request would be refused again.
    recording.takes = [take for take in recording.takes if take.status <= 400]
    recording.command = command or start.command or "run the record() block again"
    recording.default_models = {name: settings.model_name(name) for name in settings.PROVIDERS}
    kept = f"What was recorded is in {partial.name}: go on with record(..., resume=True)."

    def save(target: Path) -> None:
        models = (as_text(as_dict(take.request).get("model")) for take in recording.takes)
        recording.model = ", ".join(dict.fromkeys(filter(None, models)))
        if tape.servers:
            recording.date = date.today().isoformat()
            servers = sorted(tape.servers.union(filter(None, start.server.split(", "))))
            recording.server = server or ", ".join(servers)
        file.save(recording, target)

    with _playing(path, recording, live=True) as tape:
        try:
            yield recording
        except BaseException as error:
            if tape.servers:
                save(partial)
                error.add_note(f"{path.name} is unchanged. {kept}")
            raise
    if not tape.whole:
        save(partial)
        print(f"{path.name} is unchanged, as not every run finished. {kept}")
    elif not recording.takes:
        raise ToolkitError(f"The block made no request, so {path.name} was not written.")
    elif _worth(recording) < _worth(old):
        raise ToolkitError(
            f"{path.name} is unchanged: the new replies were all errors or simulated. Check "
            "TOOLKIT_LIVE and your key, or delete the file if you do mean to replace it."
        )
    else:
        save(path)
        partial.unlink(missing_ok=True)


def _worth(recording: Recording) -> int:
    """Real replies cost money and cannot be made again, so lesser ones never replace them."""
    return max((2 - take.simulated for take in recording.takes if take.status < 400), default=0)


@contextmanager
def _playing(path: Path, recording: Recording, *, live: bool) -> Iterator["Tape"]:
    from vcr.patch import patch_cassette

    from toolkit.recording.tape import Tape

    if _open:
        raise ToolkitError(f"{_open[-1].path} is still in use. Recordings cannot be nested.")
    _open.append(tape := Tape(path.name, recording, live=live))
    try:
        with patch_cassette(tape):
            yield tape
    finally:
        _open.remove(tape)


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
