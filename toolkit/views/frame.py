"""A transcript as a tidy table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from toolkit.formats.values import Call, Result
from toolkit.guards.keys import sendable
from toolkit.views.scenes import read_scenes

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

if TYPE_CHECKING:
    import pandas

_COLUMNS = {
    "turn": int,
    "role": str,
    "kind": str,
    "call_id": str,
    "name": str,
    "content": str,
    "is_error": bool,
}
_TIMINGS = {"started": float, "seconds": float}
_NO_CALL, _NO_RESULT = Call("", "", ""), Result("", "")


def as_frame(chat: "Transcript", timings: bool = False) -> "pandas.DataFrame":
    """One row for each text, call and result."""
    import pandas

    kinds = _COLUMNS | _TIMINGS
    frame = pandas.DataFrame(list(_rows(chat)), columns=list(kinds)).astype(kinds)
    return frame if timings else frame.drop(columns=list(_TIMINGS))


def _rows(chat: "Transcript") -> Iterator[tuple[Any, ...]]:
    for scene in read_scenes(chat):
        number, turn = scene.number, scene.turn
        for tie, result in zip(scene.results, turn.results, strict=True):
            yield _row(number, "tool", "result", result.content, tie.call, result)
        if turn.text:
            yield _row(number, "user" if turn.role == "tool" else turn.role, "text", turn.text)
        for call in turn.calls:
            yield _row(number, turn.role, "call", call.arguments, call)


def _row(
    number: int, role: str, kind: str, text: str, call: Call = _NO_CALL, result: Result = _NO_RESULT
) -> tuple[Any, ...]:
    trace = result.trace
    timing = (None, None) if trace.started is None else (trace.started, trace.seconds)
    return number, role, kind, *map(sendable, (call.id, call.name, text)), result.is_error, *timing
