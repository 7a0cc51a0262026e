"""Where the course's `notebooks/`, `data/` and `docs/` are."""

from pathlib import Path

_BESIDE_PACKAGE = Path(__file__).resolve().parents[2]
_IN_WHEEL = _BESIDE_PACKAGE / "toolkit_course"
# Plenty of projects have notebooks and data. Any one of these marks a folder as ours.
_MARKS = (".originals", "notebooks/00_start_here.ipynb", "data/abn_register.csv")

IS_CHECKOUT = not _IN_WHEEL.is_dir()
ROOT = _BESIDE_PACKAGE if IS_CHECKOUT else _IN_WHEEL


def current() -> Path | None:
    """The copy of the course that the working directory is in."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if any((folder / mark).exists() for mark in _MARKS):
            return folder
    return None


def find_data() -> Path:
    """The data of the current copy, or else the kit's."""
    own = (current() or ROOT) / "data"
    return own if own.is_dir() else ROOT / "data"


DATA = find_data()
