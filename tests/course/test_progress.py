import json
import os
from pathlib import Path

import pytest

from toolkit import ToolkitError, course, settings
from toolkit.course import engine
from toolkit.course.outcomes import FILE, table

RIGHT = {"A": True, "B": False, "C": False, "D": True, "E": False}
WRONG = RIGHT | {"B": True}


@pytest.fixture
def sit_down(tmp_path, monkeypatch):
    """Become a learner in their own copy, and not under test."""
    monkeypatch.delenv("PYTEST_VERSION")
    monkeypatch.setattr(engine, "_hints_given", engine.Counter())

    def as_learner(name):
        copy = tmp_path / "homes" / name / "course"
        (copy / "notebooks").mkdir(parents=True)
        (copy / "notebooks" / "00_start_here.ipynb").touch()
        monkeypatch.chdir(copy / "notebooks")
        return copy

    return as_learner


def row(text, learner):
    return next(line for line in text.splitlines() if learner in line).split()[1:]


def test_nothing_is_noted_under_test(tmp_path):
    judging = course.exercise("09_endings")
    assert judging.check(RIGHT) and judging.hint().lines and judging.solution().code
    assert list(tmp_path.iterdir()) == []


def test_nothing_is_noted_when_switched_off_or_not_attempted(sit_down):
    copy = sit_down("ada")
    course.exercise("09_endings").check({"A": ...})
    with settings.override({"TOOLKIT_PROGRESS": "0"}):
        course.exercise("09_endings").check(RIGHT)
    assert not (copy / FILE).exists()


def test_a_learner_sees_what_they_have_passed_and_a_pass_stands(sit_down):
    sit_down("ada")
    judging = course.exercise("09_endings")
    judging.check(WRONG)
    assert "Not yet: `09_endings`, at the case: stream B" in repr(course.progress())
    judging.check(RIGHT)
    judging.check(WRONG)
    assert "You have passed 1 of" in repr(course.progress())
    assert "Passed: `09_endings`" in repr(course.progress())


def test_a_spoiled_file_does_not_stop_a_check(sit_down):
    copy = sit_down("ada")
    (copy / FILE).write_text("{")
    assert course.exercise("09_endings").check(RIGHT)
    assert json.loads((copy / FILE).read_text())["09_endings"]["passed"] is True


def test_the_table_has_learners_against_exercises(sit_down, tmp_path):
    judging = course.exercise("09_endings")
    sit_down("ada")
    judging.check(RIGHT)
    course.exercise("08_choices").solution()
    sit_down("grace")
    judging.check(WRONG)
    judging.hint()
    judging.hint()
    sit_down("edsger")
    shown = table(sorted((tmp_path / "homes").iterdir()))
    assert [row(shown, name) for name in ("ada", "grace", "edsger")] == [
        [".s", "+"],
        [".", "x2"],
        [".", "."],
    ]
    assert "2 09_endings: 1 of 3 passed" in shown
    assert "course fails: stream B" in shown
    assert row(table([tmp_path / "homes"]), "grace") == [".", "x2"]


def test_terminal_escapes_are_shown_as_text(tmp_path):
    noted = {"a\x1b[2J": {"failing": "b\x1b]0;c\x07\r\n\x9b\u202e" + "d" * 9000}}
    (tmp_path / FILE).write_text(json.dumps(noted))
    shown = table([tmp_path])
    assert shown.replace("\n", "").isprintable()
    assert r"a\x1b[2J" in shown and len(shown) < 1000


def huge(path):
    with path.open("wb") as file:
        file.truncate(2**32)


def link(path):
    Path("private.json").write_text('{"secret": {"failing": "secret"}}')
    path.symlink_to(Path("private.json").resolve())


@pytest.mark.skipif(os.name == "nt", reason="needs pipes and links")
@pytest.mark.parametrize(
    "spoil",
    [
        huge,
        link,
        Path.mkdir,
        lambda path: os.mkfifo(path),
        lambda path: path.write_text("[" * 90_000),
        lambda path: path.write_bytes(b"\xff secret"),
        lambda path: path.write_text('{"a": {"hints": "secret"}}'),
        lambda path: path.write_text(json.dumps({str(n): {} for n in range(5000)})),
    ],
)
def test_a_file_that_is_not_progress_is_left_out(spoil):
    for name in ("ada", "grace"):
        Path(name).mkdir()
    Path("ada", FILE).write_text('{"01_a": {"passed": true}}')
    spoil(Path("grace", FILE))
    shown = table([Path("ada"), Path("grace")])
    assert row(shown, "ada") == ["+"]
    assert f"grace: {FILE} cannot be read" in shown
    assert "secret" not in shown


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_a_link_to_another_copy_is_not_followed():
    for name in ("ada", "grace"):
        Path(name).mkdir()
    Path("ada", FILE).write_text('{"01_a": {"passed": true}}')
    Path("grace", "course").symlink_to(Path("ada").resolve())
    assert "01_a" not in table([Path("grace")])


def test_a_missing_folder_is_named():
    with pytest.raises(ToolkitError, match="nobody is not a folder"):
        table([Path("nobody")])
