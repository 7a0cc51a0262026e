"""A transcript as a tidy table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from toolkit.record import Record
from toolkit.secrets import sendable

if TYPE_CHECKING:
    import pandas

COLUMNS = ["turn", "role", "kind", "call_id", "name", "content", "is_error"]
TIMINGS = ["started", "seconds"]


def as_frame(chat: Record, timings: bool = False) -> "pandas.DataFrame":
    """One row for each text, call and result. The system prompt is turn 0 in every format."""
    import pandas

    frame = pandas.DataFrame(list(_rows(chat)), columns=COLUMNS + TIMINGS)
    frame = frame.astype({"turn": int, "is_error": bool} | dict.fromkeys(TIMINGS, float))
    return frame if timings else frame[COLUMNS]


def _rows(chat: Record) -> Iterator[tuple[Any, ...]]:
    names: dict[str, str] = {}
    turns = chat.turns
    if not chat.wire.SYSTEM and turns and turns[0].role == "system":
        del turns[0]
    if chat.system:
        yield _row(0, "system", "text", "", "", chat.system)
    for number, turn in enumerate(turns, 1):
        for result in turn.results:
            trace, name = result.trace, names.get(result.call_id, "")
            row = _row(number, "tool", "result", result.call_id, name, result.content)
            seconds = None if trace.started is None else trace.seconds
            yield *row[:-3], result.is_error, trace.started, seconds
        if turn.text:
            yield _row(
                number, "user" if turn.role == "tool" else turn.role, "text", "", "", turn.text
            )
        for call in turn.calls:
            names[call.id] = call.name
            yield _row(number, turn.role, "call", call.id, call.name, call.arguments)


def _row(number: int, *texts: str) -> tuple[Any, ...]:
    return number, *map(sendable, texts), False, None, None
