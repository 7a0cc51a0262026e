"""A learner's copy of the course: laying it out, and putting one lesson back."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from toolkit.course import folder as kit
from toolkit.errors import ToolkitError
from toolkit.logs import files

_PARTS = ("notebooks", "data", "docs")
_LEFT_BY_A_RUN = (".", "__pycache__", "outbox")
_PYTEST_INI = """\
[pytest]
# toolkit.offline keeps the notebooks on the simulator, whatever .env says.
addopts = --nbval --nbval-current-env -p toolkit.offline
"""
_GITIGNORE = ".env\n.ipynb_checkpoints/\n__pycache__/\noutbox/\n"
_PYTEST_FILES = ("pyproject.toml", "pytest.toml", ".pytest.ini", "setup.cfg", "tox.ini")


def lay_out(folder: Path) -> tuple[int, int]:
    """Add each file that the folder lacks. Returns how many were added, and how many kept."""
    contents = {path.relative_to(kit.ROOT): path.read_bytes() for path in _shipped()}
    contents[Path(".gitignore")] = _GITIGNORE.encode()
    # `pytest notebooks` finds this one, which leaves any settings of the folder's own in force.
    contents[Path("notebooks/pytest.ini")] = _PYTEST_INI.encode()
    if not any((folder / name).exists() for name in _PYTEST_FILES):
        contents[Path("pytest.ini")] = f"{_PYTEST_INI}testpaths = notebooks\n".encode()
    added = sum(_create(folder / name, content) for name, content in contents.items())
    return added, len(contents) - added


def _shipped() -> Iterator[Path]:
    yield kit.ROOT / ".env.example"
    for part in _PARTS:
        yield from (path for path in belonging(kit.ROOT / part, "**/*") if path.is_file())


def belonging(folder: Path, pattern: str) -> list[Path]:
    """The matches, less hidden files and whatever running a lesson leaves behind."""
    return sorted(
        path
        for path in folder.glob(pattern)
        if not any(part.startswith(_LEFT_BY_A_RUN) for part in path.relative_to(folder).parts)
    )


def _create(path: Path, content: bytes) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), path.open("xb") as file:
        file.write(content)
        return True
    return False


def current() -> Path | None:
    """The copy of the course that the working directory is in."""
    here = Path.cwd()
    return next((f for f in (here, *here.parents) if any(f.glob("notebooks/[01]?_*.ipynb"))), None)


def reset(wanted: str) -> tuple[Path, Path | None]:
    """Restore a lesson. Returns its path, and that of the learner's version if it differed."""
    if not (folder := current()):
        raise ToolkitError("There is no notebooks folder here. Go to your copy of the course.")
    name = _lesson_named(wanted)
    original = _original(name)
    lesson, copy = folder / "notebooks" / name, None
    if lesson.exists() and (theirs := lesson.read_bytes()) != original:
        places = (folder / "my-work" / f"{lesson.stem}-{n}.ipynb" for n in count(1))
        copy = next(place for place in places if _create(place, theirs))
    files.write(lesson, original.decode())
    return lesson, copy


def _lesson_named(wanted: str) -> str:
    stems = {
        path.stem
        for part in ("notebooks", ".originals")
        for path in belonging(kit.ROOT / part, "*.ipynb")
    }
    stem = Path(wanted).name.removesuffix(".ipynb").zfill(2)
    matches = {stem} & stems or {known for known in stems if known.startswith(f"{stem}_")}
    if len(matches) != 1:
        raise ToolkitError(f"Name one lesson, not {wanted!r}: {', '.join(sorted(stems))}.")
    return f"{matches.pop()}.ipynb"


def _original(name: str) -> bytes:
    if not kit.IS_CHECKOUT:
        return (kit.ROOT / "notebooks" / name).read_bytes()
    # A checkout's notebooks are the ones that get edited. Without git, start.py's copy serves.
    with suppress(OSError, subprocess.CalledProcessError):
        show = ["git", "show", f"HEAD:./notebooks/{name}"]
        return subprocess.run(show, cwd=kit.ROOT, capture_output=True, check=True).stdout
    with suppress(FileNotFoundError):
        return (kit.ROOT / ".originals" / name).read_bytes()
    raise ToolkitError(f"There is no original of {name} here. Download the course again for one.")
