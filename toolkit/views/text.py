"""A transcript without markup: as plain text, and as a table."""

from collections.abc import Iterator
from hashlib import sha256
from textwrap import indent
from typing import TYPE_CHECKING, Any

from toolkit.formats.values import Call, Result
from toolkit.guards.keys import sendable
from toolkit.views import narration
from toolkit.views.annotations import Annotation
from toolkit.views.markup import clip, counted
from toolkit.views.outline import Limits, NumberedTurn, Outline, number_turns

if TYPE_CHECKING:
    import pandas

    from toolkit.transcript import Transcript

_LIMITS = Limits()
_COLUMNS = {"turn": int, **dict.fromkeys(("role", "kind", "call_id", "name", "content"), str)}
_TIMINGS = {"started": float, "seconds": float}
_NO_CALL, _NO_RESULT = Call("", "", ""), Result("", "")


def as_text(chat: "Transcript") -> str:
    return outline_text(Outline(chat))


def outline_text(outline: Outline) -> str:
    facts = (outline.chat.wire.TITLE, outline.source, narration.status(outline), outline.size)
    blocks = [f"Transcript ({'; '.join(facts)})", *_annotations(outline.annotations)]
    blocks += [part if isinstance(part, str) else _turn(part) for part in outline.excerpt]
    text = "\n".join(filter(None, [*blocks, narration.outcome(outline)]))
    if "left out." in text or "characters not shown]" in text:
        # So that a test which compares this text also notices a change in what it hides.
        digest = sha256(b"".join(entry.raw for entry in outline.chat.entries)).hexdigest()
        text += f"\n(digest of all messages: {digest[:12]})"
    return text


def _turn(turn: NumberedTurn) -> str:
    step = f" (step {turn.step})" if turn.step else ""
    heading = f"{turn.number}. {turn.speaker} {turn.action}".rstrip() + step
    return "\n".join([heading, *(indent(line, "   ") for line in _lines(turn))])


def _lines(turn: NumberedTurn) -> Iterator[str]:
    said, most = turn.said, _LIMITS.calls
    for call, result in zip(turn.results[:most], said.results, strict=False):
        pictures = [counted(len(result.images), "picture")] if result.images else []
        about = ", ".join([clip(call.call.id, 80), *call.flags, *pictures])
        content = clip(result.content, _LIMITS.share(len(turn.results)))
        yield f"[{call.label}] result ({about}): {content}"
    if turn.unread:
        yield f"({clip(turn.unread)})"
    if said.images:
        yield f"({counted(len(said.images), 'picture')})"
    if said.text:
        yield ("User: " if said.role == "tool" else "") + clip(said.text, _LIMITS.text)
    for call in turn.calls[:most]:
        about = ", ".join(filter(None, [clip(call.call.id, 80), call.state]))
        arguments = clip(call.call.arguments, _LIMITS.share(len(turn.calls)))
        yield f"[{call.label}] {clip(call.call.name, 80)} {arguments} ({about})"
    for calls, noun in ((turn.results, "more result"), (turn.calls, "more call")):
        if calls[most:]:
            yield f"{counted(len(calls) - most, noun)} left out."
    yield from _annotations(turn.annotations)


def _annotations(annotations: list[Annotation]) -> Iterator[str]:
    for found in annotations[: _LIMITS.annotations]:
        fix = f" Fix: {clip(found.fix, 600)}" if found.fix else ""
        yield f"! {clip(found.title)}: {clip(found.text, 600)}{fix}"
    if rest := len(annotations[_LIMITS.annotations :]):
        yield f"! {counted(rest, 'more note')} left out."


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
