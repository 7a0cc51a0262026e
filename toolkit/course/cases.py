"""Running one case of a check, so that accidents stay small. This is not a security boundary."""

import inspect
import io
import linecache
import sysconfig
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from textwrap import shorten
from typing import Any

from toolkit import settings
from toolkit.errors import TimedOut
from toolkit.guards import background
from toolkit.guards.timeouts import TimeLimit
from toolkit.recording.http import Handler, RoundTrip

PACKAGE = "_course_exercises"  # what the files in `exercises/` are imported under
_LIBRARIES = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))
_MOST_PRINTED = 1000
_MOST_LINES = 10


class Wrong(BaseException):
    """Names a mistake. It is no `Exception`, so that the learner's own handlers let it through.

    After `raise Wrong(...) from error`, the card shows that error too.
    """


def expect(condition: object, mistake: str) -> None:
    """Fail the case unless `condition` holds. Backticks in `mistake` mark code."""
    if not condition:
        raise Wrong(mistake)


class _Offline(Handler):
    """The work may hold a live client that an earlier cell made."""

    def answer(self, trip: RoundTrip) -> None:
        expect(not trip.live, "It tried a live request. Use the client or model that it is passed.")


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: _MOST_PRINTED - self.tell()])
        return len(text)

    def opening(self) -> str:
        lines = self.getvalue().rstrip().splitlines()
        if len(lines) > _MOST_LINES or self.tell() == _MOST_PRINTED:
            lines[_MOST_LINES:] = ["..."]
        return "\n".join(lines)


def run_case(
    case: Callable[[Any], object], work: Any, seconds: float
) -> tuple[BaseException | None, str]:
    """Run a case offline. Returns what it raised, if anything, and the start of what it printed."""

    def call() -> None:
        outcome = case(work)
        if inspect.iscoroutine(outcome):
            background.run(outcome)

    printed = _Printed()
    try:
        with (
            settings.override({"TOOLKIT_LIVE": "0"}),
            _Offline(),
            redirect_stdout(printed),
            redirect_stderr(printed),
        ):
            TimeLimit(seconds).run(call)
    except KeyboardInterrupt:
        raise
    except TimedOut:
        endless = Wrong(f"It was still running after {seconds:g} s. Is there an endless loop?")
        return endless, printed.opening()
    except BaseException as error:
        return error, printed.opening()
    return None, printed.opening()


def explain(error: BaseException) -> list[str]:
    """The mistake, and then the exception behind it, with the learner's line that raised it."""
    if isinstance(error, Wrong):
        cause = error.__cause__ or error.__context__
        return [str(error)[:1500], *(explain(cause) if cause else [])]
    if isinstance(error, SystemExit):
        return ["It tried to exit Python. Return a value instead."]
    what = shorten(f"{type(error).__name__}: {error}"[:2000], 400).removesuffix(":")
    body = getattr(error, "body", None)
    if isinstance(body, dict) and hasattr(error, "status_code"):
        said = body["error"] if isinstance(body.get("error"), dict) else body
        return [f"The service answered {error.status_code}: {said.get('message')}"]
    if isinstance(error, NameError) and error.name in ("true", "false", "null"):
        what += ". That is JSON's spelling, not Python's. Parse JSON text with `json.loads`."
    elif isinstance(error, NameError) and not isinstance(error, UnboundLocalError):
        what += ". If the kernel has restarted, choose Run > Run All Above Selected Cell."
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        file = frame.f_code.co_filename
        line = linecache.getline(file, number).strip()
        is_check = frame.f_globals.get("__package__") == PACKAGE
        if line and not is_check and not file.startswith(_LIBRARIES):
            return [f"The line `{line}` raised {what}"]
    return [f"Trying your work raised {what}"]
