"""Where the course's `notebooks/`, `data/` and `docs/` are."""

from pathlib import Path

_BESIDE_PACKAGE = Path(__file__).resolve().parents[2]
_IN_WHEEL = _BESIDE_PACKAGE / "toolkit_course"

IS_CHECKOUT = not _IN_WHEEL.is_dir()
ROOT = _BESIDE_PACKAGE if IS_CHECKOUT else _IN_WHEEL


def find_data() -> Path:
    """The learner's own copy, at or above the working directory, or else the kit's."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        # Plenty of projects have a data folder; these two files mark ours.
        if all((folder / "data" / name).is_file() for name in ("pods.csv", "abn_register.csv")):
            return folder / "data"
    return ROOT / "data"


DATA = find_data()
