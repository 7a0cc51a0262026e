"""When a lesson's cell fails, show the learner's own lines and how to go on. `%tb` has the rest."""

import linecache
import sys
import traceback
from types import TracebackType
from typing import Any

from toolkit.course.cases import Wrong
from toolkit.errors import ToolkitError

_MOST_FRAMES = 3
_FULL = "%tb shows the full traceback."


def install() -> None:
    """Shorten the tracebacks of this kernel. Outside IPython, do nothing."""
    ipython = sys.modules.get("IPython")
    if ipython and (shell := ipython.get_ipython()):
        shell.set_custom_exc((Exception, KeyboardInterrupt, Wrong), show_error)


def show_error(
    shell: Any, kind: type, error: Any, tb: TracebackType, tb_offset: Any = None
) -> None:
    lines = _explain(error, tb, shell.user_global_ns)
    error._render_traceback_ = lambda: lines  # IPython's hook for an exception's own display
    shell.showtraceback((kind, error, tb))
    del error._render_traceback_


def _explain(error: BaseException, tb: TracebackType, notebook: dict[str, Any]) -> list[str]:
    if isinstance(error, Wrong):
        return [str(error)]
    if isinstance(error, KeyboardInterrupt):
        return [*getattr(error, "__notes__", ()), "Interrupted. Run the cell again to start over."]
    own_lines = [
        f"line {number}: {linecache.getline(frame.f_code.co_filename, number).strip()}"
        for frame, number in traceback.walk_tb(tb)
        if frame.f_globals is notebook
    ]
    message = "".join(traceback.format_exception_only(error)).rstrip()
    return [*own_lines[-_MOST_FRAMES:], message, _next_step(error)]


def _next_step(error: BaseException) -> str:
    if isinstance(error, ToolkitError):  # Its message has the next step.
        return _FULL
    if isinstance(error, NameError):
        return "Misspelt? If not, a cell has not run: choose Run > Run All Above Selected Cell."
    return f"Fix that line, or undo your change above and run from there. {_FULL}"
