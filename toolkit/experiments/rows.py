"""What an experiment is given, and how one run becomes one row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, NamedTuple

from toolkit.errors import ToolError, next_steps
from toolkit.formats.jsontext import Json, as_dict
from toolkit.formats.values import Call
from toolkit.guards.keys import sendable
from toolkit.model import Model
from toolkit.registry import Registry
from toolkit.transcript import Transcript

COLUMNS = {
    "variant": "str",
    "question": "str",
    "repeat": "int64",
    "tool": "str",
    "arguments": "str",
    "valid": "boolean",
    "right_tool": "boolean",
    "right": "boolean",
    "ever_right": "boolean",
    "rounds": "Int64",
    "input_tokens": "Int64",
    "output_tokens": "Int64",
    "seconds": "float64",
    "status": "str",
    "source": "str",
    "error": "str",
    "transcript": "object",
}


class Question(NamedTuple):
    """`tool` is the right tool's name, or None if none should be called.

    `arguments` holds values that the call must have, or is a function that judges them.
    """

    text: str
    tool: str | None | EllipsisType = ...
    arguments: Mapping[str, Any] | Callable[[Json], object] | None = None


class Variant(NamedTuple):
    """For a variant that changes the model or the system prompt. Otherwise give its Registry."""

    tools: Registry
    model: Model | None = None
    system: str | None = None


@dataclass
class Trial:
    """One run. Its worker fills it in as it goes, so a row can be made at any moment."""

    variant: str
    question: Question
    repeat: int
    model: Model
    tools: Registry
    system: str | None
    chat: Transcript | None = None
    status: str = "not_run"
    error: str | None = None
    seconds: float | None = None

    def fail(self, error: BaseException) -> None:
        said = " ".join([f"{type(error).__name__}: {error}", *next_steps(error)])
        self.status, self.error = "failed", sendable(said)

    @property
    def finished(self) -> bool:
        return self.status not in ("not_run", "stopped", "failed")


def row(trial: Trial) -> Json:
    facts: Json = {}
    if chat := trial.chat:
        replies = [exchange for exchange in chat.log if not exchange.failed]
        facts = {
            "rounds": len(replies),
            "input_tokens": sum(reply.usage.input_tokens for reply in replies),
            "output_tokens": sum(reply.usage.output_tokens for reply in replies),
            # How long a replay takes says nothing about the model.
            "seconds": None if "recorded" in chat.source else trial.seconds,
            "source": chat.source,
            "transcript": chat,
        }
        try:
            facts |= _scores(trial, chat) if replies else {}
        except Exception as error:  # the user's judge; paid rows are worth more than its traceback
            trial.fail(error)
    labels = {"variant": trial.variant, "question": trial.question.text, "repeat": trial.repeat}
    return labels | facts | {"status": trial.status, "error": trial.error}


def _scores(trial: Trial, chat: Transcript) -> Json:
    first, *later = (turn for turn in chat.turns if turn.role == "assistant")
    given = [_arguments(call, trial.tools) for call in first.calls]
    whole = first.ending not in ("cut_off", "refused")
    scores = {
        "tool": ", ".join(call.name for call in first.calls) or "(none)",
        "arguments": ", ".join(call.arguments for call in first.calls),
        "valid": (whole and None not in given) if given else None,
    }
    wanted = trial.question.tool
    if wanted is ...:
        return scores
    right_tool = {call.name for call in first.calls} == {wanted} - {None}
    right = whole and right_tool and all(_is_right(call, trial) for call in first.calls)
    finished = (turn for turn in (first, *later) if turn.ending not in ("cut_off", "refused"))
    ever = right or any(_is_right(call, trial) for turn in finished for call in turn.calls)
    # A run that broke off might yet have got there.
    known = ever or trial.finished
    return scores | {
        "right_tool": right_tool,
        "right": right,
        "ever_right": ever if known else None,
    }


def _arguments(call: Call, tools: Registry) -> Json | None:
    """What the function would be given, defaults included; None if the call is invalid."""
    try:
        tool = tools.find(call.name)
        given = tool.parse(call.arguments)
    except ToolError:
        return None
    properties = as_dict(tool.accepts.get("properties")).items()
    return {name: p["default"] for name, p in properties if "default" in as_dict(p)} | given


def _is_right(call: Call, trial: Trial) -> bool:
    given, wanted = _arguments(call, trial.tools), trial.question.arguments or {}
    if call.name != trial.question.tool or given is None:
        return False
    if callable(wanted):
        return bool(wanted(given))
    return all(name in given and given[name] == value for name, value in wanted.items())
