"""What the checks note in a learner's copy of the course, and the instructor's table of it."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter

from toolkit import settings, templates
from toolkit.course import folder
from toolkit.errors import ToolkitError

FILE = ".progress.json"
_MOST_BYTES = 100_000


class Outcome(BaseModel):
    """All that is noted of an exercise. The learner's work is not."""

    passed: bool = False
    failing: str = ""  # the label of the case
    hints: int = Field(default=0, ge=0, le=99)
    saw_solution: bool = False

    @property
    def mark(self) -> str:
        state = "+" if self.passed else "x" if self.failing else "."
        return f"{state}{self.hints or ''}{'s' if self.saw_solution else ''}"


_NOTES: TypeAdapter[dict[str, Outcome]] = TypeAdapter(
    Annotated[dict[str, Outcome], Field(max_length=200)]
)


def own_copy() -> Path:
    return folder.current() or Path.cwd()


def note(
    name: str, passed: bool = False, failing: str = "", hints: int = 0, saw_solution: bool = False
) -> None:
    """Add to what is noted of an exercise. A pass stands, whatever is tried afterwards."""
    # pytest sets this variable, and the kernels that nbval starts inherit it.
    if "PYTEST_VERSION" in os.environ or settings.read().get("TOOLKIT_PROGRESS") == "0":
        return
    noted = read_own()
    outcome = noted.setdefault(name, Outcome())
    outcome.passed |= passed
    outcome.failing = "" if outcome.passed else failing or outcome.failing
    outcome.hints = max(outcome.hints, hints)
    outcome.saw_solution |= saw_solution
    draft = own_copy() / f"{FILE}.{os.getpid()}.partial"
    with suppress(OSError):  # a check still works in a folder that is read-only
        draft.write_bytes(_NOTES.dump_json(noted, indent=1))
        draft.replace(own_copy() / FILE)


def read_own() -> dict[str, Outcome]:
    try:
        return _read(own_copy() / FILE)
    except (OSError, ValueError):
        return {}


def _read(path: Path) -> dict[str, Outcome]:
    """The file is a learner's, so it could be a link, a pipe or endless."""
    if not stat.S_ISREG(path.lstat().st_mode):
        raise ValueError("not a plain file")
    flags = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)  # Windows has neither
    with os.fdopen(os.open(path, os.O_RDONLY | flags), "rb") as file:
        return _NOTES.validate_json(file.read(_MOST_BYTES))


def table(folders: Iterable[Path]) -> str:
    """Learners against exercises, as text that is safe to print.

    Each folder is a copy of the course, or holds copies one or two levels down.
    """
    learners: dict[str, dict[str, Outcome]] = {}
    unreadable = []
    for given in folders:
        for copy in _copies_in(given):
            learner = _plain(str(copy))
            learners[learner] = {}
            try:
                with suppress(FileNotFoundError):
                    learners[learner] = _read(copy / FILE)
            except (OSError, ValueError):
                unreadable.append(learner)
    names = sorted({name for noted in learners.values() for name in noted})
    values = {"learners": learners, "names": names, "unreadable": unreadable}
    return templates.render("course/progress.txt", **values, file=FILE, plain=_plain).rstrip()


def _copies_in(given: Path) -> list[Path]:
    if not given.is_dir():
        raise ToolkitError(f"{_plain(str(given))} is not a folder. Name learners' folders.")
    found = []
    for copy in sorted([given, *given.glob("*"), *given.glob("*/*")]):
        # A link could lead to another learner's copy.
        is_inside = os.path.realpath(copy) == str(given.resolve() / copy.relative_to(given))
        is_locked = os.path.isdir(copy) and not os.access(copy, os.X_OK)  # noqa: PTH112
        if is_inside and (is_locked or os.path.lexists(copy / FILE)):
            found.append(copy)
    return found or [given]


def _plain(text: str) -> str:
    """Cut short, and with terminal escapes spelled out."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text[:120])
