"""Saying what went wrong with a call or a run, in words that a model or a person can act on."""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from traceback import TracebackException
from typing import Any

from toolkit.errors import ToolError, ToolkitError
from toolkit.formats.jsontext import Json, as_dict, as_list, dicts, dumps
from toolkit.formats.values import Status, Turn

_RESUME = "Go on with run(model, tools, chat)."
_NO_ANSWER = {
    "awaiting_model": f"the model has not replied yet. {_RESUME}",
    "wants_tools": f"the model is waiting for tool results. {_RESUME}",
    "needs_approval": "a call needs approval. Pass chat.approve() or chat.deny() to run().",
    "round_limit": f"the run used up max_rounds. {_RESUME}",
    "cut_off": "the reply did not finish{reason}. Raise the token limit if it was that, then "
    "pass chat.say('Try again') to run().",
    "refused": "the model refused, and is likely to again while that stays in the history. Go back "
    "to before the question, and ask another way: pass chat.fork({asked}).say(...) to run().",
    "schema_enforcement_failed": "the model's output did not match your schema, so it was "
    "discarded. Pass chat.say('Try again') to run(), or simplify the schema.",
    "answered": "the model finished without any text. Pass chat.say(...) to run() to ask for some.",
}
_MOST_FAULTS = 8
_PACKAGE = str(Path(__file__).parent.parent)
# What Python says when an object is used away from the thread or event loop that made it.
_WRONG_PLACE = ("different loop", "different event loop", "loop is closed", "that same thread")
_EXACT_DIGITS = 15  # what a float always holds


def no_answer(status: Status, reason: str, turns: list[Turn]) -> ToolkitError:
    """`reason` is the service's own word for how its last reply ended."""
    reason = reason if status == "cut_off" else ""
    asked = max((turn.start for turn in turns if turn.role == "user"), default=0)
    advice = _NO_ANSWER.get(reason) or _NO_ANSWER[status]
    advice = advice.format(reason=reason and f" ({reason})", asked=asked)
    return ToolkitError(f"There is no answer (status {status!r}): {advice}")


def describe_failure(error: BaseException, tool: str, in_background: bool) -> tuple[str, str, str]:
    """What to send the model, the traceback, and any advice for the person."""
    advice = "Try other arguments or another tool, or tell the user."
    if isinstance(error, ToolError):
        return str(error) or f"{tool} failed. {advice}", "", ""
    report = TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not _is_plumbing(frame.filename)]
    note = ""
    if in_background and any(sign in str(report) for sign in _WRONG_PLACE):
        advice = "Do not retry; tell the user."
        note = (
            f"{tool} is async or concurrent, so it cannot use a client or connection that a "
            "cell made. Make that inside the tool."
        )
    cause = f"{type(error).__name__}: {str(report).rstrip('.')}"
    return f"{tool} failed: {cause}. {advice}", "".join(report.format()), note


def _is_plumbing(filename: str) -> bool:
    parts = Path(filename).parts
    return filename.startswith(_PACKAGE) or parts[-3:-1] == ("concurrent", "futures")


def rounded_decimals(text: str, values: Any) -> list[str]:
    """The JSON numbers that became a Decimal or an int, and may have lost digits on the way."""
    numbers: list[str] = []
    json.loads(text, parse_float=numbers.append)
    received = {float(Decimal(value)) for value in _decimals(values)}
    rounded = []
    for number in numbers:
        digits = "".join(map(str, Decimal(number).as_tuple().digits)).rstrip("0")
        too_long = len(digits) > _EXACT_DIGITS or abs(float(number)) >= 10**_EXACT_DIGITS
        if too_long and float(number) in received:
            rounded.append(number)
    return rounded


def _decimals(value: Any) -> Iterator[Decimal | int]:
    if isinstance(value, Decimal | int):
        yield value
    elif isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _decimals(item)


def invalid_arguments(tool: str, schema: Json, errors: Iterable[Any]) -> ToolError:
    """Each error is a sentence, one of pydantic's errors, or one of the validator's."""
    faults = [fault for error in errors for fault in _faults(error)]
    required = as_list(schema.get("required"))
    expected = ", ".join(
        f"{name} ({_kind(one)}{'' if name in required else ', optional'})"
        for name, one in as_dict(schema.get("properties")).items()
    )
    return ToolError(
        f"Invalid arguments for {tool}: {'; '.join(faults[:_MOST_FAULTS])}. "
        f"It takes {expected or 'no arguments'}. It did not run; fix the call and try again."
    )


def _faults(error: Any) -> Iterator[str]:
    if isinstance(error, str):
        yield error
        return
    if isinstance(error, dict):
        yield _at(error["loc"], error["msg"])
        return
    # An optional value is `anyOf` it or null. The useful complaint is the first branch's.
    branches = [b for b in getattr(error.kind, "context", None) or () if not _wants_null(b)]
    if len(branches) == 1:
        for inner in branches[0]:
            yield from _faults(inner)
    elif options := getattr(error.kind, "options", None):
        given = dumps(error.instance).decode()
        yield _at(error.instance_path, f"{given:.80} is not one of {_listed(options)}")
    else:
        text = error.message
        yield _at(error.instance_path, text if len(text) < 300 else f"{text[:80]}...{text[-200:]}")


def _wants_null(branch: list[Any]) -> bool:
    return [getattr(error.kind, "types", None) for error in branch] == [["null"]]


def _at(path: Any, fault: str) -> str:
    return f"{'.'.join(map(str, path))}: {fault}" if path else fault


def _listed(values: list[Any]) -> str:
    return ", ".join(dumps(value).decode() for value in values)


def _kind(schema: Any) -> str:
    schema = as_dict(schema)
    if "enum" in schema:
        return f"one of {_listed(schema['enum'])}"
    kind = schema.get("type") or [_kind(branch) for branch in dicts(schema.get("anyOf"))] or "any"
    return kind if isinstance(kind, str) else " or ".join(kind)
