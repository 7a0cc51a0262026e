"""Where the course's own `notebooks/`, `data/` and `docs/` are: in the wheel, or the checkout."""

from pathlib import Path

_BESIDE_PACKAGE = Path(__file__).resolve().parent.parent
_IN_WHEEL = _BESIDE_PACKAGE / "toolkit_course"

IS_CHECKOUT = not _IN_WHEEL.is_dir()
ROOT = _BESIDE_PACKAGE if IS_CHECKOUT else _IN_WHEEL
