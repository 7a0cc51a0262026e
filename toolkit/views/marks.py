"""What is worth noticing in a transcript, and at which message."""

import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from toolkit import rules
from toolkit.formats.base import DROPPED
from toolkit.formats.values import Result, Turn
from toolkit.views.scenes import Mark

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

_CALL_TAG = re.compile(
    r"<tool_call>|<function[=_]|<invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>|```tool_c"
)
_NAME_KEY = re.compile(r"""["'](?:name|tool|function|tool_name)["']\s*:\s*["']""")
_ARGUMENTS_KEY = re.compile(r"""["'](?:arguments|parameters|args|input)["']\s*:\s*["'{]""")
_PYTHON_CALL = re.compile(r"[\s`\[]*([\w-]+)\(")
_ENDINGS = {
    "cut_off": Mark(
        "warning",
        "Cut off",
        "The reply ended before it was complete, so no call in it may run.",
        "Raise the token limit, or ask for less.",
    ),
    DROPPED: Mark(
        "warning",
        "Cut off",
        "The stream ended before the reply was complete, so no call in it may run.",
        "Try again.",
    ),
    "refused": Mark(
        "warning", "Refused", "The model declined to go on.", "Ask in another way, or stop here."
    ),
}
_UNPARSED = Mark(
    "warning",
    "Looks like an unparsed call",
    "This is text, not a tool call, so nothing ran.",
    "Check that the request offers tools, and that the server parses this model's calls.",
)


def turn_marks(turn: Turn, offered: Collection[str], reason: str) -> Iterator[Mark]:
    """`reason` is why the reply ended, if the turn is a reply that is on record."""
    for note in turn.notes:
        yield Mark("note", "Repaired" if "repaired" in note else "Note", note)
    if turn.ending in _ENDINGS:
        yield _ENDINGS[DROPPED if reason == DROPPED else turn.ending]
    if turn.role == "assistant" and not turn.calls and _looks_like_a_call(turn.text, offered):
        yield _UNPARSED


def _looks_like_a_call(text: str, offered: Collection[str]) -> bool:
    called = _PYTHON_CALL.match(text)
    return bool(
        _CALL_TAG.search(text)
        or (_NAME_KEY.search(text) and _ARGUMENTS_KEY.search(text))
        or (called and called[1] in offered and text.rstrip("`]\n ").endswith(")"))
    )


def failures(chat: "Transcript") -> Iterator[tuple[int, Mark]]:
    """Each failed request, at the last message that it carried."""
    for number, exchange in enumerate(chat.log, 1):
        if exchange.failed:
            status = f" with status {exchange.status}" if exchange.status else ""
            yield (
                exchange.sent - 1,
                Mark("error", f"Request {number} failed{status}", exchange.reason),
            )


def problems(chat: "Transcript") -> Iterator[tuple[int | None, Mark]]:
    """What `check` finds, at the message that it names."""
    wire, messages = chat.wire, chat.messages
    fields = {} if chat.log else chat.request_fields
    # A request body was sent as it stands. Anywhere else, open calls are a run in progress.
    if "model" not in fields and (calls := chat.open_calls):
        messages += wire.write_results([Result(call.id, "...") for call in calls], calls)
    accepted = max((e.sent + e.added for e in chat.log if not e.failed), default=0)
    tolerated = set()
    for problem in rules.check(fields | {wire.HISTORY: messages}, chat.api):
        index, level = problem.index, problem.severity
        if index is not None and index >= len(chat.entries):
            continue
        if index is None or index >= accepted:
            title = f"{level.title()} at {problem.path or 'the request'} ({problem.rule})"
            yield index, Mark(level, title, problem.message, problem.fix)
        elif problem.rule not in tolerated:
            tolerated.add(problem.rule)
            text = f"{problem.message} This server allows it; the official service may not."
            yield index, Mark("note", f"Not portable ({problem.rule})", text, problem.fix)
