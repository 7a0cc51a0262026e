"""A copy of the course: laying it out, adding a lesson, and putting one back."""

import json
import re
import subprocess
from contextlib import suppress
from itertools import count
from pathlib import Path

from toolkit.course import folder as kit
from toolkit.errors import ToolkitError
from toolkit.templates import render

_LEFT_BY_A_RUN = re.compile(r"\..*|__pycache__|outbox|my-work|transcript-.*html|.*\.(env|partial)")
_PYTEST_FILES = ("pyproject.toml", "pytest.toml", ".pytest.ini", "setup.cfg", "tox.ini")


def material(course: Path) -> dict[Path, bytes]:
    """The files that make up a course. Hidden ones, such as `.env` and progress, are no part."""
    contents = {}
    for part in ("notebooks", "data", "docs"):
        for path in sorted((course / part).rglob("*")):
            name = path.relative_to(course)
            if path.is_file() and not any(map(_LEFT_BY_A_RUN.fullmatch, name.parts)):
                contents[name] = path.read_bytes()
    return contents


def lay_out(course: Path, folder: Path) -> tuple[int, int]:
    """Add each file of the course that the folder lacks. Returns how many were added, and kept."""
    contents = material(course)
    contents[Path(".env.example")] = (kit.ROOT / ".env.example").read_bytes()
    contents[Path(".gitignore")] = render("cli/templates/gitignore").encode()
    # `pytest notebooks` finds this one, which leaves any settings of the folder's own in force.
    settings = render("cli/templates/pytest.ini")
    contents.setdefault(Path("notebooks/pytest.ini"), settings.encode())
    if not any((folder / name).exists() for name in _PYTEST_FILES):
        contents[Path("pytest.ini")] = f"{settings}testpaths = notebooks\n".encode()
    added = sum(_add(folder, name, content) for name, content in contents.items())
    return added, len(contents) - added


def new_lesson(folder: Path, title: str) -> list[Path]:
    """Write the next lesson and its exercise. Returns both paths."""
    words = re.findall(r"[^\W_]+", title.lower())
    if not words or not title.isprintable():
        raise ToolkitError('Give a title in words, on one line, such as "Our invoices".')
    numbered = [*folder.glob("notebooks/[0-9][0-9]_*"), *folder.glob("notebooks/exercises/*.py")]
    taken = [int(digits) for path in numbered for digits in re.findall(r"\d\d", path.name)[:1]]
    number = f"{max(taken, default=0) + 1:02}"
    if len(number) > 2:
        raise ToolkitError("Lesson numbers end at 99. Give the last lesson a lower one first.")
    heading = json.dumps(f"# {number} · {title}\n", ensure_ascii=False)
    names = {
        "lesson.ipynb": Path(f"notebooks/{number}_{'_'.join(words)[:50]}.ipynb"),
        "exercises.py": Path(f"notebooks/exercises/lesson{number}.py"),
    }
    for template, name in names.items():
        text = render(f"cli/templates/{template}.jinja", number=number, heading=heading)
        _add(folder, name, text.encode())
    return [folder / name for name in names.values()]


def reset(folder: Path, wanted: str) -> tuple[Path, Path | None]:
    """Restore a lesson. Returns its path, and that of the learner's version if it differed."""
    name = _lesson_named(folder, wanted)
    original = _original(folder, name)
    lesson, copy = folder / "notebooks" / name, None
    if lesson.exists() and (theirs := lesson.read_bytes()) != original:
        places = (folder / "my-work" / f"{lesson.stem}-{n}.ipynb" for n in count(1))
        copy = next(place for place in places if _create(place, theirs))
    lesson.write_bytes(original)
    return lesson, copy


def _add(folder: Path, name: Path, content: bytes) -> bool:
    """Create a file unless it is there. A new lesson is also kept for `reset`."""
    added = _create(folder / name, content)
    if added and name.parent == Path("notebooks") and name.suffix == ".ipynb":
        (folder / ".originals").mkdir(exist_ok=True)
        (folder / ".originals" / name.name).write_bytes(content)
    return added


def _create(path: Path, content: bytes) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), path.open("xb") as file:
        file.write(content)
        return True
    return False


def _lesson_named(folder: Path, wanted: str) -> str:
    lessons = [*folder.glob("notebooks/*.ipynb"), *folder.glob(".originals/*.ipynb")]
    stems = {path.stem for path in lessons}
    stem = Path(wanted).name.removesuffix(".ipynb").zfill(2)
    matches = {stem} & stems or {known for known in stems if known.startswith(f"{stem}_")}
    if len(matches) != 1:
        raise ToolkitError(f"Name one lesson, not {wanted!r}: {', '.join(sorted(stems))}.")
    return f"{matches.pop()}.ipynb"


def _original(folder: Path, name: str) -> bytes:
    """The lesson as it last arrived: by `git clone` or `git pull`, `init` or `new-lesson`."""
    kept = folder / ".originals" / name
    with suppress(OSError, subprocess.CalledProcessError):
        # The reflog tells what was cloned or pulled from what the learner has committed.
        arrivals = ["--grep-reflog=^clone:", "--grep-reflog=^pull.*: Fast-forward"]
        since = [f"--max-age={int(kept.stat().st_mtime)}"] if kept.exists() else []
        commit = _git(folder, "log", "--walk-reflogs", "-1", "--format=%H", *arrivals, *since)
        if commit:
            return _git(folder, "show", f"{commit.decode().strip()}:./notebooks/{name}")
    # Version 1.0's `init` kept no originals.
    for path in (kept, kit.ROOT / "notebooks" / name):
        if path.exists() and path != folder / "notebooks" / name:
            return path.read_bytes()
    raise ToolkitError(f"There is no original of {name} here. Download the course again for one.")


def _git(folder: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=True).stdout
