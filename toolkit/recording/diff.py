"""How a request differs from the nearest one that was recorded."""

import json
from collections.abc import Iterable
from difflib import unified_diff
from os.path import commonprefix

_MOST_LINES, _WIDTH, _LEAD_IN = 40, 200, 40


def against_nearest(request: str, recorded: Iterable[str]) -> list[str]:
    """A short unified diff. Each request is the JSON text of an endpoint and a body."""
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
