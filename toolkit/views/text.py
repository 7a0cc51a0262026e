"""A transcript without markup: as plain text, and as a table."""

from collections.abc import Iterator
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from toolkit.formats.values import Call, Result
from toolkit.guards.keys import sendable
from toolkit.views.markup import environment
from toolkit.views.narration import outcome
from toolkit.views.outline import Limits, Outline, number_turns

if TYPE_CHECKING:
    import pandas

    from toolkit.transcript import Transcript

_COLUMNS = {"turn": int, **dict.fromkeys(("role", "kind", "call_id", "name", "content"), str)}
_TIMINGS = {"started": float, "seconds": float}
_NO_CALL, _NO_RESULT = Call("", "", ""), Result("", "")


def as_text(chat: "Transcript") -> str:
    return outline_text(Outline(chat))


def outline_text(outline: Outline) -> str:
    template = environment().get_template("views/templates/transcript.txt")
    text = template.render(outline=outline, limits=Limits(), outcome=outcome(outline))
    text = text.removesuffix("\n")
    if "left out." in text or "characters not shown]" in text:
        # So that a test which compares this text also notices a change in what it hides.
        digest = sha256(b"".join(entry.raw for entry in outline.chat.entries)).hexdigest()
        text += f"\n(digest of all messages: {digest[:12]})"
    return text


def as_frame(chat: "Transcript", timings: bool = False) -> "pandas.DataFrame":
    """One row for each text, call and result."""
    import pandas

    kinds = _COLUMNS | {"is_error": bool} | _TIMINGS
    frame = pandas.DataFrame(list(_rows(chat)), columns=list(kinds)).astype(kinds)
    return frame if timings else frame.drop(columns=list(_TIMINGS))


def _rows(chat: "Transcript") -> Iterator[tuple[Any, ...]]:
    for turn in number_turns(chat):
        number, said = turn.number, turn.said
        for answered, result in zip(turn.results, said.results, strict=True):
            yield _row(number, "tool", "result", result.content, answered.call, result)
        if said.text:
            yield _row(number, "user" if said.role == "tool" else said.role, "text", said.text)
        for call in said.calls:
            yield _row(number, said.role, "call", call.arguments, call)


def _row(
    number: int, role: str, kind: str, text: str, call: Call = _NO_CALL, result: Result = _NO_RESULT
) -> tuple[Any, ...]:
    trace = result.trace
    timing = (None, None) if trace.started is None else (trace.started, trace.seconds)
    return number, role, kind, *map(sendable, (call.id, call.name, text)), result.is_error, *timing
