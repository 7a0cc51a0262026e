"""What a lesson asks of the course: who will answer, its exercises, and how far you have got."""

import sys
from collections.abc import Iterator
from difflib import get_close_matches
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType

from toolkit import settings
from toolkit.course import folder, outcomes, tracebacks
from toolkit.course.cases import PACKAGE, Wrong, expect
from toolkit.course.engine import Card, Exercise
from toolkit.course.folder import DATA
from toolkit.errors import ToolkitError
from toolkit.rules.models import MODELS

__all__ = [
    "DATA",
    "Exercise",
    "Wrong",
    "begin",
    "exercise",
    "exercises",
    "expect",
    "model_that_refuses",
    "progress",
]


def begin() -> None:
    """Say whether this lesson is simulated or live. A provider without a key stays simulated."""
    tracebacks.install()
    settings.simulate_without_key = True
    if any(settings.wants_live(name) for name in settings.PROVIDERS):
        print(*map(_mode_of, settings.PROVIDERS))
    else:
        print("Simulated: the real SDKs, a simulated service. No key, no network, no cost.")


def _mode_of(name: str) -> str:
    provider = settings.PROVIDERS[name]
    if settings.is_live(name):
        return f"{provider.title}: LIVE on {settings.model_name(name)}; requests may cost money."
    why = f", as {provider.key_settings[0]} is not set" if settings.wants_live(name) else ""
    return f"{provider.title}: simulated{why}."


def model_that_refuses(feature: str) -> str:
    """The name of a model with this restriction, so that no lesson has to hold one."""
    for name, traits in MODELS.items():
        if feature in traits.refuses:
            return str(name)
    raise ToolkitError(f"No model is known to refuse {feature!r}. Try 'forced choice'.")


def exercise(name: str, beside: Path | None = None) -> Exercise:
    """The exercise with this name, from `exercises/` beside the notebook, or else from the kit.

    `beside` is the notebook's folder, if that is not the working directory.
    """
    tracebacks.install()  # After a restart, this may be the first cell that runs.
    for found in _load(beside, mentioning=str(name)):
        if found.name == name:
            return found
    nearest = get_close_matches(str(name), exercises(beside), cutoff=0)
    raise ToolkitError(
        f"There is no exercise {name!r}. The nearest are {', '.join(nearest)}. One of your own "
        "goes in the list `EXERCISES` of a file in `exercises/`, beside the notebook."
    )


def exercises(beside: Path | None = None) -> dict[str, Exercise]:
    """Every exercise that `exercise` can find, by name."""
    found: dict[str, Exercise] = {}
    for one in _load(beside):
        found.setdefault(one.name, one)
    return dict(sorted(found.items()))


def progress() -> Card:
    """The exercises that you have passed in this copy of the course, and those that are left."""
    noted = outcomes.read_own()
    passed = [name for name in sorted(noted) if noted[name].passed]
    left = [name for name in exercises() if name not in passed]
    lines = [f"Passed: `{name}`" for name in passed]
    for name in left:
        if name in noted and noted[name].failing:
            lines.append(f"Not yet: `{name}`, at the case: {noted[name].failing}")
    if left:
        lines.append(f"Next: `{left[0]}`")
    return Card("help", f"You have passed {len(passed)} of {len(passed + left)}.", tuple(lines))


def _load(beside: Path | None, mentioning: str = "") -> Iterator[Exercise]:
    """Files are read afresh, so that an edit to a check needs no restart."""
    notebooks = [beside or Path.cwd(), outcomes.own_copy() / "notebooks", folder.ROOT / "notebooks"]
    places = list(dict.fromkeys(path.resolve() / "exercises" for path in notebooks))
    for number, place in enumerate(places):
        for loaded in [name for name in sys.modules if name.startswith(PACKAGE)]:
            del sys.modules[loaded]
        # As a package, so that a file can say `from .shared import ...`.
        sys.modules[PACKAGE] = ModuleType(PACKAGE)
        sys.modules[PACKAGE].__path__ = [str(path) for path in places[number:]]
        invalidate_caches()
        for path in sorted(place.glob("[!.]*.py")):
            source = path.read_bytes()
            if b"EXERCISES" in source and mentioning.encode() in source:
                yield from getattr(import_module(f"{PACKAGE}.{path.stem}"), "EXERCISES", ())
