"""`record` and `replay`."""

import json
import re
import threading
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from difflib import unified_diff
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from toolkit import settings
from toolkit.errors import ToolkitError
from toolkit.formats.base import DROPPED
from toolkit.formats.jsontext import as_dict, as_text
from toolkit.formats.values import SOURCE_HEADER
from toolkit.guards import keys
from toolkit.logs import files, saved
from toolkit.logs.saved import Recording
from toolkit.logs.sorting import HttpExchange, is_stream, read_outcome, wire_at
from toolkit.recording.http import Handler, RoundTrip, handlers, placeholder_keys
from toolkit.sim.service import Answer

_OLD_DEFAULT_COMMAND = "run the record() block again"  # in version 1 files
_RETRIES = "x-stainless-retry-count"  # a header that both SDKs send
_TEXT_FIELD = re.compile(r'"(\w+)": ?"((?:[^"\\\n]|\\.)*+)"')
# A diff shows a long text a sentence at a time, so that a change in its middle can be seen.
_DIFF_LINE = re.compile(r".{1,150}?(?:\\n|\. |$)|.{150}", re.MULTILINE)
_MOST_DIFF_LINES = 40


@contextmanager
def replay(path: str | Path, ignore: Iterable[str | re.Pattern[str]] = ()) -> Iterator[Recording]:
    """Answer every SDK request in the block from the recording. None reaches a server.

    `ignore` holds regular expressions for text that may differ from the recording, such as a date.
    Inside the block `Model(api)`, `connect` and `model_name` mean what they did when recording.
    """
    try:
        patterns = [re.compile(one) for one in ([ignore] if isinstance(ignore, str) else ignore)]
    except (re.error, TypeError) as error:
        raise ToolkitError(f"Give `ignore` a list of regular expressions: {error}.") from None
    path = Path(path).expanduser()
    recording = saved.load_recording(path)
    models = {
        provider.model_setting: recording.default_models.get(name, provider.default_model)
        for name, provider in settings.PROVIDERS.items()
    }
    with Tape(path, recording, patterns), placeholder_keys(), settings.override(models):
        yield recording


@contextmanager
def record(
    path: str | Path, *, command: str = "", server: str = "", resume: bool = False
) -> Iterator[Recording]:
    """Save every SDK request in the block with its reply. A paid one is on disk as it arrives.

    `command` says how to remake the file, and `server` describes what answered. With `resume`,
    the real replies from before are replayed, and only the other requests are sent.
    """
    with Recorder(Path(path).expanduser(), command, server, resume) as recorder:
        try:
            yield recorder.recording
        except BaseException as error:
            error.add_note(recorder.unchanged("the block did not finish"))
            raise
    recorder.save()


def current() -> "Tape | None":
    """The tape that is being recorded or replayed, if there is one."""
    return next((handler for handler in handlers if isinstance(handler, Tape)), None)


class Tape(Handler):
    """Plays each take once. Identical requests get theirs in the recorded order."""

    def __init__(self, path: Path, recording: Recording, ignore: list[re.Pattern[str]]) -> None:
        if other := current():
            raise ToolkitError(f"{other.path.name} is still in use. Recordings cannot be nested.")
        keys.refresh()
        self.path: Path = path
        self.recording, self._ignore = recording, ignore
        self.whole = True  # False if the block's work was cut short without an exception
        self._lock = threading.Lock()
        self._unplayed: defaultdict[bytes, deque[HttpExchange]] = defaultdict(deque)
        for take in recording.takes:
            self._unplayed[self._digest(take)].append(take)

    def answer(self, trip: RoundTrip) -> Answer | None:
        if not _is_recorded(trip):
            return None
        asked = trip.exchange()
        with self._lock:
            unplayed = self._unplayed[self._digest(asked)]
            if not unplayed:
                return self._miss(asked)
            take = unplayed.popleft()
        kind = "text/event-stream" if is_stream(take.reply) else "application/json"
        headers = {"content-type": kind, SOURCE_HEADER: take.source, "x-should-retry": "false"}
        return Answer(take.status or 200, headers, as_text(take.reply).encode())

    def _comparable(self, take: HttpExchange, indent: int | None = None) -> str:
        """Text that is equal for requests that match."""
        body = _without(take.request, self._ignore) if self._ignore else take.request
        if isinstance(body, dict):
            # The kit now sends these two, and version 1 recordings were made without them.
            body = body | {"store": body.get("store") or None}
            body["container"] = as_dict(body.get("container")) or None
            body = {name: value for name, value in body.items() if value is not None}
        return take.endpoint + json.dumps(body, sort_keys=True, indent=indent, ensure_ascii=False)

    def _digest(self, take: HttpExchange) -> bytes:
        return sha256(self._comparable(take).encode()).digest()

    def _miss(self, asked: HttpExchange) -> Answer | None:
        takes = self.recording.takes
        yours, *recorded = (_DIFF_LINE.findall(self._comparable(t, 1)) for t in [asked, *takes])
        if times := recorded.count(yours):
            lines = [f"{self.path.name} holds this request only {times} time{'s' * (times > 1)}."]
        else:
            nearest = min(recorded, key=lambda lines: len({*yours} ^ {*lines}), default=[])
            lines = [f"{self.path.name} has no recording of this request. Against the nearest one:"]
            lines += unified_diff(nearest, yours, "recorded", "yours", n=2, lineterm="")
        remake = self.recording.command.removeprefix(_OLD_DEFAULT_COMMAND)
        remake = remake or "run this block once with record in place of replay."
        lines[_MOST_DIFF_LINES:] = [f"Nothing was sent. Undo the change, or record again: {remake}"]
        raise ToolkitError("\n".join(lines))


class Recorder(Tape):
    """Adds each paid reply to NAME.partial, which goes only once NAME is at least as good."""

    def __init__(self, path: Path, command: str, server: str, resume: bool) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise ToolkitError(f"Cannot write {path}: {error.strerror}. Try another.") from None
        self._partial = path.with_name(path.name + saved.PARTIAL)
        self._old, self._unfinished = (
            saved.load_recording(file) if file.exists() else Recording()
            for file in (path, self._partial)
        )
        earlier = self._unfinished if self._unfinished.takes else self._old
        # A wrong key or a busy server is worth another try. A refused request is refused again.
        real = [take for take in earlier.takes if resume and take.source != "simulated"]
        kept = [take for take in real if take.status == 400 or _succeeded(take)]
        recording = earlier.model_copy(update={"takes": kept}) if kept else Recording()
        recording.command = command or (earlier.command if resume else "")
        recording.default_models = {name: settings.model_name(name) for name in settings.PROVIDERS}
        super().__init__(path, recording, [])
        self._carried = list(recording.takes if resume else self._unfinished.takes)
        self._server = server
        self._writer: saved.RecordingWriter | None = None
        self._lost_connection, self._write_error = False, ""

    def _miss(self, asked: HttpExchange) -> None:
        return None

    def admit(self, trip: RoundTrip) -> None:
        if self._write_error:
            raise ToolkitError(f"Nothing was sent, as its reply would be lost. {self._write_error}")

    def finish(self, trip: RoundTrip) -> None:
        if trip.answered_by is self or not _is_recorded(trip):
            return
        take = trip.exchange()
        self._lost_connection |= bool(take.error)
        if is_stream(take.reply):
            take.reply, take.error = _without_split_keys(take.reply), ""  # it may be whole anyway
        elif take.error or take.status in range(300, 400):
            return  # half of a JSON body is of no use, and a redirect is followed
        host = "the simulator" if take.source == "simulated" else trip.request.url.netloc.decode()
        with self._lock:
            self._add(take, host, is_retry=trip.request.headers.get(_RETRIES, "0") != "0")
            if _paid(take):
                self._append_to_partial(take)

    def _add(self, take: HttpExchange, host: str, is_retry: bool) -> None:
        recording = self.recording
        # The caller never saw a retried failure, and the client that replays may not retry.
        for n in reversed(range(len(recording.takes)) if is_retry else []):
            if _refused(recording.takes[n]) and recording.takes[n].request == take.request:
                del recording.takes[n]
                break
        recording.takes.append(take)
        hosts = {host, *filter(None, recording.server.split(", "))}
        recording.server = self._server or ", ".join(sorted(hosts))
        recording.date = date.today().isoformat()

    def _append_to_partial(self, take: HttpExchange) -> None:
        try:
            if self._writer is None:
                writer = saved.RecordingWriter()
                carried = self.recording.model_copy(update={"takes": self._carried})
                files.write(self._partial, writer.opening(carried))
                self._writer = writer
            with self._partial.open("ab") as file:
                file.write(self._writer.line(take).encode())
        except (OSError, ToolkitError) as error:  # the caller still gets the reply that it paid for
            self._write_error = f"Cannot write {self._partial}: {error}"

    def unchanged(self, why: str) -> str:
        kept = f" The replies so far are in {self._partial.name}: use record(..., resume=True)."
        return f"{self.path.name} is unchanged, as {why}.{kept if self._partial.exists() else ''}"

    def save(self) -> None:
        if not self.whole:
            print(self.unchanged("not every run finished"))
            return
        if not self.recording.takes:
            raise ToolkitError(self.unchanged("the block made no request"))
        if self._is_worse_than(self._old):
            why = "the new run has errors or simulated replies in place of real ones. Check "
            why += "TOOLKIT_LIVE and your key, or delete the file if you do mean to replace it"
            raise ToolkitError(self.unchanged(why))
        models = (as_text(as_dict(take.request).get("model")) for take in self.recording.takes)
        self.recording.model = ", ".join(dict.fromkeys(filter(None, models)))
        saved.save_recording(self.recording, self.path)
        if not self._is_worse_than(self._unfinished):
            self._partial.unlink(missing_ok=True)

    def _is_worse_than(self, other: Recording) -> bool:
        """A shorter run may replace a longer one, but not if something went wrong in it."""
        new, old = self.recording.takes, other.takes
        if not any(map(_succeeded, new)) and any(map(_succeeded, old)):
            return True
        flawed = self._lost_connection or not all(map(_paid, new))
        return flawed and sum(map(_paid, new)) < sum(map(_paid, old))


def _is_recorded(trip: RoundTrip) -> bool:
    """Not a framework's telemetry, and not a sign-in, whose reply is a secret."""
    return bool(trip.wire) or _RETRIES in trip.request.headers


def _refused(take: HttpExchange) -> bool:
    return (take.status or 200) >= 400


def _succeeded(take: HttpExchange) -> bool:
    """Whether a whole reply came: not an error, a network's sign-in page or a broken stream."""
    if not (wire := wire_at(take.endpoint)) or not isinstance(take.request, dict):
        return not _refused(take)
    outcome, _ = read_outcome(take, wire, sent=0)
    return not outcome.failed and outcome.reason != DROPPED and take.reply is not None


def _paid(take: HttpExchange) -> bool:
    return take.source != "simulated" and _succeeded(take)


def _without(value: Any, ignore: list[re.Pattern[str]]) -> Any:
    if isinstance(value, dict):
        return {name: _without(item, ignore) for name, item in value.items()}
    if isinstance(value, list):
        return [_without(item, ignore) for item in value]
    for pattern in ignore if isinstance(value, str) else ():
        value = pattern.sub("", value)
    return value


def _without_split_keys(stream: str) -> str:
    """Remove a key that a stream spells out over several events."""
    fields: defaultdict[tuple[str, ...], list[re.Match[str]]] = defaultdict(list)
    for line in re.finditer(".+", stream):
        # Indexes tell apart calls whose pieces are interleaved.
        indexes = re.findall(r'index": ?(\d+)', line[0])
        for piece in _TEXT_FIELD.finditer(stream, *line.span()):
            fields[piece[1], *indexes].append(piece)
    changes: dict[int, str] = {}
    for (name, *_), pieces in fields.items():
        whole = "".join(piece[2] for piece in pieces)
        if (clean := keys.redact(whole)) != whole:
            changes |= {piece.start(): f'"{name}": ""' for piece in pieces}
            changes[pieces[0].start()] = f'"{name}": "{clean}"'
    return _TEXT_FIELD.sub(lambda piece: changes.get(piece.start(), piece[0]), stream)
