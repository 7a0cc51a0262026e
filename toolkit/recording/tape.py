"""`record` and `replay`."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile

from toolkit import settings
from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import as_dict, as_text
from toolkit.formats.values import SOURCE_HEADER
from toolkit.guards import keys
from toolkit.logs import files, recordings
from toolkit.logs.recordings import Recording, Take
from toolkit.recording.agents import without_keys
from toolkit.recording.http import Handler, RoundTrip, handlers
from toolkit.recording.matching import comparable, diff_with_nearest, read_reply, read_request
from toolkit.sim.service import Answer

_OLD_DEFAULT_COMMAND = "run the record() block again"  # in version 1 files
_END_OF_STREAM = re.compile(r'\[DONE]|"finish_reason": ?"|"message_stop"|"response\.(in)?complete')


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
    recording = recordings.load(path)
    models = {
        provider.model_setting: recording.default_models.get(name, provider.default_model)
        for name, provider in settings.PROVIDERS.items()
    }
    with Tape(path, recording, patterns), without_keys(), settings.override(models):
        yield recording


@contextmanager
def record(
    path: str | Path, *, command: str = "", server: str = "", resume: bool = False
) -> Iterator[Recording]:
    """Save every SDK request in the block with its reply. A paid one is on disk as it arrives.

    `command` says how to remake the file, and `server` describes what answered. With `resume`,
    what was recorded before is replayed and only new requests are sent.
    """
    with Recorder(Path(path).expanduser(), command, server, resume) as recorder:
        try:
            yield recorder.recording
        except BaseException as error:
            error.add_note(f"{recorder.path.name} is unchanged.{recorder.how_to_resume()}")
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
        self._played: Counter[bytes] = Counter()
        self._takes: defaultdict[bytes, list[Take]] = defaultdict(list)
        for take in recording.takes:
            self._takes[self._digest(take.endpoint, take.request)].append(take)

    def answer(self, trip: RoundTrip) -> Answer | None:
        if not _is_recorded(trip):
            return None
        endpoint, body = read_request(trip)
        digest = self._digest(endpoint, body)
        with self._lock:
            takes, turn = self._takes[digest], self._played[digest]
            self._played[digest] += turn < len(takes)
        if turn >= len(takes):
            return self._miss(endpoint, body, len(takes))
        take = takes[turn]
        headers = {
            "content-type": take.content_type.split(";")[0],  # whatever it was, it is UTF-8 now
            SOURCE_HEADER: "simulated" if take.simulated else "recorded",
            "x-should-retry": "false",
        }
        return Answer(take.status, headers, take.reply.encode())

    def _digest(self, endpoint: str, body: object) -> bytes:
        return sha256(comparable(endpoint, body, self._ignore).encode()).digest()

    def _miss(self, endpoint: str, body: object, times: int) -> Answer | None:
        if times:
            lines = [f"{self.path.name} holds this request only {times} time{'s' * (times > 1)}."]
        else:
            asked = comparable(endpoint, body, self._ignore)
            takes = self.recording.takes
            recorded = (comparable(take.endpoint, take.request, self._ignore) for take in takes)
            lines = [f"{self.path.name} has no recording of this request. Against the nearest one:"]
            lines += diff_with_nearest(asked, recorded)
        remake = self.recording.command
        if remake in ("", _OLD_DEFAULT_COMMAND):
            remake = "run this block once with record in place of replay."
        lines.append(f"Nothing was sent. Undo the change, or record again: {remake}")
        raise ToolkitError("\n".join(lines))


class Recorder(Tape):
    """Adds each paid reply to NAME.partial, which goes only once NAME is at least as good."""

    def __init__(self, path: Path, command: str, server: str, resume: bool) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise ToolkitError(
                f"Cannot write {path}: {error.strerror}. Try another path."
            ) from None
        self._partial = path.with_name(path.name + recordings.PARTIAL)
        self._old = recordings.load(path) if path.exists() else Recording()
        self._unfinished = recordings.load(self._partial) if self._partial.exists() else Recording()
        earlier = self._unfinished if self._unfinished.takes else self._old
        start = earlier if resume else Recording()
        # A wrong key or a busy server is worth another try. A refused request is refused again.
        takes = [take for take in start.takes if take.status == 400 or _succeeded(take)]
        recording = start.model_copy(update={"takes": takes})
        recording.command = command or start.command
        recording.default_models = {name: settings.model_name(name) for name in settings.PROVIDERS}
        super().__init__(path, recording, [])
        self._carried = list(takes if resume else self._unfinished.takes)
        self._writer: recordings.Writer | None = None
        self._description = server
        self._servers = set(filter(None, start.server.split(", ")))
        self._connection_failed, self._write_error = False, ""

    def _miss(self, endpoint: str, body: object, times: int) -> None:
        return None

    def admit(self, trip: RoundTrip) -> None:
        if self._write_error:
            raise ToolkitError(f"Nothing was sent, as its reply would be lost. {self._write_error}")

    def finish(self, trip: RoundTrip) -> None:
        if trip.answered_by is self or not _is_recorded(trip):
            return
        self._connection_failed |= bool(trip.error)
        if trip.status is None or 300 <= trip.status < 400:
            return
        endpoint, body = read_request(trip)
        take = Take(
            endpoint=endpoint,
            request=body,
            status=trip.status,
            content_type=trip.headers.get("content-type", "application/json"),
            reply=read_reply(trip),
            simulated=trip.source == "simulated",
        )
        if trip.error and "event-stream" not in take.content_type:
            return  # half of a JSON body is of no use
        retried = trip.request.headers.get("x-stainless-retry-count", "0") != "0"
        with self._lock:
            self._add(take, retried)
            self._describe("the simulator" if take.simulated else trip.request.url.netloc.decode())
            if _paid(take):
                self._append_to_partial(take)

    def _add(self, take: Take, retried: bool) -> None:
        digest = self._digest(take.endpoint, take.request)
        failed = [earlier for earlier in self._takes[digest] if earlier.status >= 400]
        if retried and failed:
            # The caller never saw the failure, and the client that replays may not retry.
            vars(failed[-1]).update(vars(take))
        else:
            self._takes[digest].append(take)
            self._played[digest] += 1
            self.recording.takes.append(take)

    def _describe(self, server: str) -> None:
        self._servers.add(server)
        self.recording.server = self._description or ", ".join(sorted(self._servers))
        self.recording.date = date.today().isoformat()

    def _append_to_partial(self, take: Take) -> None:
        try:
            if self._writer is None:
                writer = recordings.Writer()
                carried = self.recording.model_copy(update={"takes": self._carried})
                files.write(self._partial, writer.opening(carried))
                self._writer = writer
            with self._partial.open("ab") as file:
                file.write(self._writer.line(take).encode())
        except (OSError, ToolkitError) as error:  # the caller still gets the reply that it paid for
            self._write_error = f"Cannot write {self._partial}: {error}"

    def how_to_resume(self) -> str:
        kept = f" The replies so far are in {self._partial.name}: use record(..., resume=True)."
        return kept if self._partial.exists() else ""

    def save(self) -> None:
        name, takes = self.path.name, self.recording.takes
        if not self.whole:
            print(f"{name} is unchanged, as not every run finished.{self.how_to_resume()}")
            return
        if not takes:
            raise ToolkitError(f"The block made no request, so {name} was not written.")
        if self._is_worse_than(self._old):
            raise ToolkitError(
                f"{name} is unchanged: the new run has errors or simulated replies in place of "
                "real ones. Check TOOLKIT_LIVE and your key, or delete the file if you do mean "
                f"to replace it.{self.how_to_resume()}"
            )
        models = (as_text(as_dict(take.request).get("model")) for take in takes)
        self.recording.model = ", ".join(dict.fromkeys(filter(None, models)))
        recordings.save(self.recording, self.path)
        if not self._is_worse_than(self._unfinished):
            self._partial.unlink(missing_ok=True)

    def _is_worse_than(self, other: Recording) -> bool:
        """A shorter run may replace a longer one, but not if something went wrong in it."""
        new, old = self.recording.takes, other.takes
        if not any(map(_succeeded, new)) and any(map(_succeeded, old)):
            return True
        flawed = self._connection_failed or not all(map(_paid, new))
        return flawed and sum(map(_paid, new)) < sum(map(_paid, old))


def _is_recorded(trip: RoundTrip) -> bool:
    """Not a framework's telemetry, and not a sign-in, whose reply is a secret."""
    return bool(trip.api) or "x-stainless-retry-count" in trip.request.headers


def _succeeded(take: Take) -> bool:
    cut = "event-stream" in take.content_type and not _END_OF_STREAM.search(take.reply)
    return take.status < 400 and not cut


def _paid(take: Take) -> bool:
    return _succeeded(take) and not take.simulated
