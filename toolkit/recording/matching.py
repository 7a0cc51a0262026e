"""What a recording keeps of a request and its reply, and when two requests are the same."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from difflib import unified_diff
from os.path import commonprefix
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.formats import wire_for
from toolkit.formats.jsontext import Json, loads
from toolkit.guards.keys import redact, remember_named
from toolkit.recording.http import RoundTrip

_MOST_LINES, _WIDTH, _LEAD_IN = 40, 200, 40


def read_request(trip: RoundTrip) -> tuple[str, Any]:
    """The endpoint and the body. Servers differ in what stands before the endpoint."""
    path = wire_for(trip.api).PATH if trip.api else trip.request.url.path
    remember_named(trip.client, trip.request.headers)
    body = redact(trip.body.decode(errors="replace"))
    with suppress(ToolkitError):
        body = loads(body)
    return f"{trip.request.method} {path}", body


def comparable(endpoint: str, body: Any, ignore: list[re.Pattern[str]]) -> str:
    """JSON text that is equal for requests that match."""
    if isinstance(body, dict):
        # The kit now adds these two, and version 1 recordings were made without them.
        body = dict(body)
        if body.get("store") is False:
            del body["store"]
        if isinstance(body.get("container"), str):
            del body["container"]
    return json.dumps([endpoint, _without(body, ignore) if ignore else body], sort_keys=True)


def _without(value: Any, ignore: list[re.Pattern[str]]) -> Any:
    if isinstance(value, dict):
        return {name: _without(item, ignore) for name, item in value.items()}
    if isinstance(value, list):
        return [_without(item, ignore) for item in value]
    if isinstance(value, str):
        for pattern in ignore:
            value = pattern.sub("", value)
    return value


def diff_with_nearest(request: str, recorded: Iterable[str]) -> list[str]:
    """A short unified diff. Each request is given as `comparable` text."""
    asked = _lines(request)
    known = set(asked)
    nearest = min(map(_lines, recorded), key=lambda lines: len(known ^ set(lines)), default=[])
    diff = list(unified_diff(nearest, asked, "recorded", "yours", n=2, lineterm=""))
    shown = diff[:_MOST_LINES]
    return [_shortened(line, shown) for line in shown] + ["..."] * (len(diff) > _MOST_LINES)


def _lines(request: str) -> list[str]:
    endpoint, body = json.loads(request)
    return [endpoint, *json.dumps(body, indent=1, ensure_ascii=False).split("\n")]


def _shortened(line: str, diff: list[str]) -> str:
    """Of a long line, keep the place where it parts from its counterpart."""
    if len(line) <= _WIDTH:
        return line
    others = (other[1:] for other in diff if {line[0], other[0]} == {"-", "+"})
    shared = max((len(commonprefix([line[1:], other])) for other in others), default=0)
    start = max(1, shared - _LEAD_IN)
    rest = line[start:]
    return line[0] + "..." * (start > 1) + rest[:_WIDTH] + "..." * (len(rest) > _WIDTH)


def read_reply(trip: RoundTrip) -> str:
    """The reply without keys, even one that a stream spells out over several events."""
    lines = redact(trip.reply).split("\n")
    events, fields = {}, defaultdict[tuple[Any, ...], list[Json]](list)
    for number, line in enumerate(lines):
        if line.startswith("data:"):
            with suppress(ValueError):
                events[number] = json.loads(line.removeprefix("data:"))
                _collect_text(events[number], (), fields)
    found = False
    for (*_, name), holders in fields.items():
        whole = "".join(holder[name] for holder in holders)
        if (clean := redact(whole)) != whole:
            found = True
            for holder in holders:
                holder[name] = ""
            holders[0][name] = clean
    if found:
        for number, event in events.items():
            lines[number] = f"data: {json.dumps(event)}"
    return "\n".join(lines)


def _collect_text(value: Any, place: tuple[Any, ...], fields: dict[Any, list[Json]]) -> None:
    """Group the pieces of each field. Indexes tell apart calls whose pieces are interleaved."""
    if isinstance(value, list):
        for item in value:
            _collect_text(item, place, fields)
    elif isinstance(value, dict):
        place += tuple(str(item) for name, item in value.items() if name.endswith("index"))
        for name, item in value.items():
            if isinstance(item, str):
                fields[*place, name].append(value)
            else:
                _collect_text(item, (*place, name), fields)
