"""The cassette that vcrpy plays into the SDKs' transport: what matches, and what is kept."""

import json
import re
import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from typing import Any
from urllib.parse import urlsplit

import httpx2
from vcr.cassette import Cassette
from vcr.patch import PATCHER_NAMES

from toolkit.errors import ToolkitError
from toolkit.formats import WIRES
from toolkit.formats.jsontext import Json, loads
from toolkit.formats.values import SOURCE_HEADER
from toolkit.guards.keys import redact, remember
from toolkit.recording.diff import against_nearest
from toolkit.recording.file import Recording, Take
from toolkit.recording.sdk_errors import unwrapped_error

_PATHS = tuple(wire.PATH for wire in WIRES.values())
_OTHER_LIBRARIES = [name for name in PATCHER_NAMES if name not in ("httpx", "httpx2")]
_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_FRAGMENT = re.compile(
    r'("(?:content|text|delta|arguments|partial_json|thinking)": ?")((?:[^"\\]|\\.)*+)'
)


class Tape(Cassette):  # type: ignore[misc]
    """Each take is played once, and identical requests get theirs in the recorded order."""

    def __init__(self, name: str, recording: Recording, *, live: bool) -> None:
        super().__init__(name, record_mode="new_episodes", skip_patchers=_OTHER_LIBRARIES)
        self.recording, self.live = recording, live
        self.whole = True  # False if the block's work was cut short without an exception
        self.servers: set[str] = set()
        self._lock = threading.Lock()
        self._played: Counter[str] = Counter()
        self._takes: defaultdict[str, list[Take]] = defaultdict(list)
        for take in recording.takes:
            self._takes[_key(take.endpoint, take.request)].append(take)

    def can_play_response_for(self, request: Any) -> bool:
        return _is_for_a_model(request)

    def play_response(self, request: Any) -> Json | None:
        """None sends the request on to its server."""
        key = _key(*_read(request))
        with self._lock:
            takes, turn = self._takes.get(key, []), self._played[key]
            if turn < len(takes):
                self._played[key] += 1
                return _response(takes[turn])
        if self.live:
            return None
        raise unwrapped_error(self._miss(key, len(takes)))

    def append(self, request: Any, response: Json) -> None:
        if not _is_for_a_model(request):
            return
        headers = [(name, v.encode()) for name, vs in response["headers"].items() for v in vs]
        status, content = response["status"]["code"], response["body"]["string"]
        decoded = httpx2.Response(status, headers=headers, content=content)
        if decoded.has_redirect_location:
            return
        endpoint, body = _read(request)
        take = Take(
            endpoint=endpoint,
            request=body,
            status=status,
            content_type=decoded.headers.get("content-type", "application/json"),
            reply=_without_keys(decoded.text),
            simulated=decoded.headers.get(SOURCE_HEADER) == "simulated",
        )
        key = _key(endpoint, body)
        retried = request.headers.get("x-stainless-retry-count", "0") != "0"
        with self._lock:
            self.servers.add("the simulator" if take.simulated else _server(request))
            failed = [earlier for earlier in self._takes[key] if earlier.status >= 400]
            if retried and failed:
                # The caller never saw the failure, and the client that replays may not retry.
                vars(failed[-1]).update(vars(take))
            else:
                self._takes[key].append(take)
                self.recording.takes.append(take)
                self._played[key] += 1

    def _miss(self, key: str, times: int) -> str:
        ending = "Nothing was sent. Undo the change, or record again"
        ending += f": {self.recording.command}" if self.recording.command else "."
        if times:
            return (
                f"{self.path} holds this request {times} time{'s' * (times != 1)}, and it has now "
                f"been made once more. {ending}"
            )
        heading = f"{self.path} has no recording of this request. Against the nearest one:"
        return "\n".join([heading, *against_nearest(key, self._takes), ending])


def _is_for_a_model(request: Any) -> bool:
    """A tool's own requests are left alone, and so is a sign-in, whose reply is a secret."""
    return "x-stainless-retry-count" in request.headers or request.path.endswith(_PATHS)


def _read(request: Any) -> tuple[str, Any]:
    """The endpoint and the body. Servers differ in what stands before the endpoint."""
    remember(Tape, [str(request.headers.get(name, "")).split(" ")[-1] for name in _KEY_HEADERS])
    path = next((path for path in _PATHS if request.path.endswith(path)), request.path)
    text = redact((request.body or b"").decode(errors="replace"))
    try:
        return f"{request.method} {path}", loads(text)
    except ToolkitError:
        return f"{request.method} {path}", text


def _server(request: Any) -> str:
    return str(urlsplit(request.uri).netloc.rpartition("@")[2])


def _key(endpoint: str, body: Any) -> str:
    return json.dumps([endpoint, body], sort_keys=True)


def _without_keys(reply: str) -> str:
    """A stream can spell a key out over several events. Those are joined, so that it is seen."""
    pieces = _FRAGMENT.split(redact(reply))
    parts = pieces[2::3]

    def has_key(start: int, stop: int) -> bool:
        return redact(text := "".join(parts[start:stop])) != text

    while has_key(0, len(parts)):
        stop = bisect_left(range(len(parts)), True, key=lambda n: has_key(0, n))
        start = bisect_left(range(stop), True, key=lambda n: not has_key(n, stop)) - 1
        parts[start:stop] = [redact("".join(parts[start:stop]))] + [""] * (stop - start - 1)
    pieces[2::3] = parts
    return "".join(pieces)


def _response(take: Take) -> Json:
    headers = {
        "content-type": [take.content_type],
        SOURCE_HEADER: ["simulated" if take.simulated else "recorded"],
        "x-should-retry": ["false"],
    }
    status = {"code": take.status, "message": ""}
    return {"status": status, "headers": headers, "body": {"string": take.reply.encode()}}
