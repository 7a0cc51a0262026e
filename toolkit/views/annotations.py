"""What is worth noticing in a transcript, and at which message."""

import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from toolkit import rules
from toolkit.formats.base import DROPPED
from toolkit.formats.values import Turn
from toolkit.views.markup import WORDING

if TYPE_CHECKING:
    from toolkit.transcript import Transcript


class Annotation(NamedTuple):
    level: Literal["error", "warning", "note"]
    title: str
    text: str
    fix: str = ""
    rule: str = ""  # if `check` found it


# Notes on a turn. They are saved with it, and are how every view knows of an edit.
EDITED_RESULT = "The result of {} was edited."
EDITED_ARGUMENTS = "The arguments of {} were edited."

_CALL_TAG = re.compile(
    r"<tool_call>|<function[=_]|<invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>|```tool_c"
)
_NAME_KEY = re.compile(r"""["'](?:name|tool|function|tool_name)["']\s*:\s*["']""")
_ARGUMENTS_KEY = re.compile(r"""["'](?:arguments|parameters|args|input)["']\s*:\s*["'{]""")
_PYTHON_CALL = re.compile(r"[\s`\[]*([\w-]+)\(")


def of_turn(turn: Turn, offered: Collection[str], reason: str) -> Iterator[Annotation]:
    """`reason` is why the reply ended, if the turn is a reply that is on record."""
    for note in turn.notes:
        yield Annotation("note", "Repaired" if "repaired" in note else "Note", note)
    warnings = WORDING["warnings"]
    if turn.ending in warnings:
        yield Annotation("warning", **warnings[DROPPED if reason == DROPPED else turn.ending])
    if turn.role == "assistant" and not turn.calls and _looks_like_a_call(turn.text, offered):
        yield Annotation("warning", **warnings["unparsed"])


def _looks_like_a_call(text: str, offered: Collection[str]) -> bool:
    called = _PYTHON_CALL.match(text)
    return bool(
        _CALL_TAG.search(text)
        or (_NAME_KEY.search(text) and _ARGUMENTS_KEY.search(text))
        or (called and called[1] in offered and text.rstrip("`]\n ").endswith(")"))
    )


def from_check(chat: "Transcript") -> Iterator[tuple[int | None, Annotation]]:
    """What `check` finds, each at the message that it names."""
    # In a run of your own, what a compatible server has accepted is no error.
    accepted = max(
        (e.sent for e in chat.log if e.source in ("live", "recorded") and not e.failed), default=0
    )
    for problem in rules.check(chat):
        title = f"{problem.severity.title()} at {problem.path or 'the request'} ({problem.rule})"
        found = Annotation(problem.severity, title, problem.message, problem.fix, problem.rule)
        if found.level == "error" and accepted > (problem.index or 0):
            text = f"{problem.message} This server allows it; the official service may not."
            found = found._replace(level="note", title=f"Not portable ({problem.rule})", text=text)
        yield problem.index, found
