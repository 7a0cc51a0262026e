"""A check that says "Correct." to a changed solution has a gap, unless the change is harmless.

Harmless changes are listed in still_right.toml, each with its reason. `pytest -s` prints counts.
"""

import tomllib
from pathlib import Path

import pytest
from mutants import mutants

from toolkit import course

STILL_RIGHT = tomllib.loads(Path(__file__).with_name("still_right.toml").read_text("utf-8"))
EXERCISES = course.exercises()


def fate(exercise, source):
    try:
        work = exercise.load(source)
    except Exception:
        return "unloadable"
    return "survived" if exercise.check(work) else "rejected"


@pytest.mark.filterwarnings("ignore")  # such as a coroutine that a mutant never awaits
@pytest.mark.parametrize("name", EXERCISES)
def test_each_mutant_is_rejected_or_is_still_right(name):
    exercise = EXERCISES[name]
    assert fate(exercise, exercise.source) == "survived"
    fates = {"rejected": [], "unloadable": [], "survived": []}
    for label, source in mutants(exercise.source):
        fates[fate(exercise, source)].append(label)
    print(name, {kind: len(labels) for kind, labels in fates.items()})
    assert sorted(set(fates["survived"])) == sorted(STILL_RIGHT.get(name, {}))


def test_each_reason_is_given_for_an_exercise():
    assert STILL_RIGHT.keys() <= EXERCISES.keys()
    assert all(reason for listed in STILL_RIGHT.values() for reason in listed.values())


def test_each_kind_of_change_is_made():
    source = "try:\n    x = f(a, b) < 3\nexcept Exception:\n    raise"
    labels = {label for label, _ in mutants(source)}
    assert labels >= {
        "drop x = f(a, b) < 3",
        "f(a, b) < 3 -> f(a, b) <= 3",
        "3 -> 4",
        "except Exception -> KeyError",
        "f(a, b) -> f(b, a)",
    }
