"""Where the sample data is."""

from pathlib import Path

from toolkit import kit


def find_data() -> Path:
    """The learner's own copy, at or above the working directory, or else the kit's."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        # Plenty of projects have a data folder; these two files mark ours.
        if all((folder / "data" / name).is_file() for name in ("pods.csv", "abn_register.csv")):
            return folder / "data"
    return kit.ROOT / "data"


DATA = find_data()
