"""The kit's exceptions, and how the work survives any other."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

_HOW_TO_RECOVER = (
    "Nothing is lost: `from toolkit import recover; chat = recover()` gives the transcript so "
    "far. To go on, call run() as before, with chat in place of the question."
)
# Process-wide, because a cell that raised leaves no variable to hold it.
_last_stopped: "Transcript | None" = None


class ToolkitError(ValueError):
    """The kit cannot go on. The message names the cause and the next step."""


class ToolError(Exception):
    """Raise this in a tool to send its message to the model as an error result."""


class TimedOut(BaseException):
    """A time limit ran out. Not an `Exception`, so that the usual handlers let it through."""


def through_sdk(error: ToolkitError) -> ToolkitError:
    """The same error, fit to raise inside an SDK's request.

    The anthropic SDK retries any error but its own, then reports it as a lost connection.
    """
    if (anthropic := sys.modules.get("anthropic")) is None:
        return error
    bases = (ToolkitError, anthropic.AnthropicError)
    kind: type[ToolkitError] = type("ToolkitError", bases, {"__module__": __name__})
    return kind(*error.args)


def recover() -> "Transcript":
    """The transcript of the last run that an error or an interrupt stopped."""
    if _last_stopped is None:
        raise ToolkitError("No run has been stopped by an error or an interrupt in this kernel.")
    return _last_stopped


def keep_transcript(error: BaseException, chat: "Transcript") -> None:
    """Put the work so far in `error.transcript`, and where `recover` finds it."""
    global _last_stopped
    vars(error)["transcript"] = chat
    _last_stopped = chat
    if _HOW_TO_RECOVER not in getattr(error, "__notes__", ()):
        error.add_note(_HOW_TO_RECOVER)


def next_steps(error: BaseException) -> list[str]:
    """An error's notes, for a caller that already shows the transcript."""
    return [note for note in getattr(error, "__notes__", ()) if note != _HOW_TO_RECOVER]
