import os
import shutil
import subprocess
import time

import nbformat
import pytest

from toolkit.cli import main
from toolkit.course import folder as kit

LESSON = "notebooks/04_parallel.ipynb"
LEFTOVERS = [
    ".env",
    "data/keys.env",
    "my-work/04_parallel-1.ipynb",
    "notebooks/.env",
    "notebooks/.ipynb_checkpoints/a.ipynb",
    "notebooks/outbox/1.eml",
]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def read(path):
    return path.read_text(encoding="utf-8")


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    root = tmp_path / "shipped"
    for name in [LESSON, "notebooks/10_ten.ipynb", "data/more/a.csv", ".env.example", *LEFTOVERS]:
        write(root / name, "as it came")
    monkeypatch.setattr(kit, "ROOT", root)
    monkeypatch.setattr(kit, "IS_CHECKOUT", False)
    return root


@pytest.fixture
def mine(shipped, tmp_path, monkeypatch):
    folder = tmp_path / "my" / "new course"
    assert main(["init", str(folder)]) == 0
    monkeypatch.chdir(folder / "notebooks")
    return folder


def test_init_lays_out_the_course_without_leftovers(mine):
    assert read(mine / LESSON) == read(mine / "data/more/a.csv") == "as it came"
    assert "-p toolkit.offline" in read(mine / "pytest.ini")
    assert ".env" in read(mine / ".gitignore").split()
    assert not any((mine / name).exists() for name in LEFTOVERS)


def test_init_again_adds_what_is_missing_and_keeps_the_rest(mine, capsys):
    write(mine / LESSON, "my work")
    (mine / "data/more/a.csv").unlink()
    assert main(["init", str(mine)]) == 0
    assert (read(mine / LESSON), read(mine / "data/more/a.csv")) == ("my work", "as it came")
    assert ": 1 added" in capsys.readouterr().out


def test_init_leaves_a_projects_own_pytest_settings_in_force(shipped, tmp_path):
    write(tmp_path / "project/pyproject.toml", "")
    assert main(["init", "project"]) == 0
    assert not (tmp_path / "project/pytest.ini").exists()
    assert "--nbval" in read(tmp_path / "project/notebooks/pytest.ini")


def test_init_onto_a_file_names_it(shipped, tmp_path, capsys):
    write(tmp_path / "notes", "my notes")
    assert main(["init", "notes"]) == 2
    assert "Cannot use notes" in capsys.readouterr().err
    assert read(tmp_path / "notes") == "my notes"


def test_reset_keeps_every_version(mine):
    names = ["4", "04", "04_parallel", LESSON]
    for name in names:
        write(mine / LESSON, f"before reset {name}")
        assert main(["reset", name]) == 0
        assert read(mine / LESSON) == "as it came"
    assert main(["reset", "4"]) == 0
    kept = map(read, sorted(mine.glob("my-work/*")))
    assert list(kept) == [f"before reset {name}" for name in names]


def test_reset_brings_back_a_deleted_lesson(mine):
    (mine / LESSON).unlink()
    assert main(["reset", "04"]) == 0
    assert read(mine / LESSON) == "as it came"


@pytest.mark.parametrize("name", ["1", "99", "", "*", "../data/more/a.csv"])
def test_reset_of_no_one_lesson_lists_them(mine, capsys, name):
    assert main(["reset", name]) == 2
    assert "04_parallel, 10_ten" in capsys.readouterr().err


def test_reset_outside_a_course_says_where_to_go(shipped, capsys):
    assert main(["reset", "04"]) == 2
    assert "your copy of the course" in capsys.readouterr().err


@pytest.fixture
def checkout(shipped, monkeypatch):
    monkeypatch.setattr(kit, "IS_CHECKOUT", True)
    monkeypatch.chdir(shipped)
    return shipped


def git(*arguments):
    author = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *author, *map(str, arguments)], check=True, capture_output=True)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_reset_in_a_clone_takes_what_was_cloned_or_pulled(checkout, tmp_path, monkeypatch):
    write(checkout / "data/abn_register.csv", "")
    for step in (["init"], ["add", "."], ["commit", "-m", "Add"], ["clone", ".", "../clone"]):
        git(*step)
    clone = tmp_path / "clone"
    monkeypatch.chdir(clone)
    write(clone / ".originals/04_parallel.ipynb", "from before the pull")
    os.utime(clone / ".originals/04_parallel.ipynb", (1e9, 1e9))
    write(checkout / LESSON, "the next version")
    git("-C", checkout, "commit", "-am", "Update")
    git("pull")
    write(clone / LESSON, "my work")
    git("commit", "-am", "Mine")
    assert (main(["reset", "04"]), read(clone / LESSON)) == (0, "the next version")
    assert read(clone / "my-work/04_parallel-2.ipynb") == "my work"

    write(clone / ".originals/04_parallel.ipynb", "copied after the pull")
    os.utime(clone / ".originals/04_parallel.ipynb", (time.time() + 5,) * 2)
    assert (main(["reset", "04"]), read(clone / LESSON)) == (0, "copied after the pull")


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_reset_passes_over_the_learners_own_commits(mine, capsys):
    write(mine / LESSON, "my work")
    for step in (["init", mine], ["add", mine], ["commit", "-m", "Mine"]):
        git(*step)
    assert (main(["reset", "04"]), read(mine / LESSON)) == (0, "as it came")
    assert "Save first" in capsys.readouterr().out


def test_reset_in_a_copy_made_by_the_first_release(mine):
    shutil.rmtree(mine / ".originals")
    write(mine / "data/abn_register.csv", "")
    write(mine / LESSON, "my work")
    assert (main(["reset", "04"]), read(mine / LESSON)) == (0, "as it came")


def test_an_adapted_copy_is_handed_on_and_reset_as_it_was_handed_on(mine, tmp_path, monkeypatch):
    write(mine / LESSON, "the instructor's")
    (mine / "notebooks/10_ten.ipynb").unlink()
    for name in LEFTOVERS:
        write(mine / name, "private")
    assert main(["new-lesson", "Our invoices"]) == main(["init", str(tmp_path / "theirs")]) == 0
    theirs = tmp_path / "theirs"
    lessons = sorted(path.name for path in theirs.glob("notebooks/*.ipynb"))
    assert lessons == ["04_parallel.ipynb", "05_our_invoices.ipynb"]
    assert not any((theirs / name).exists() for name in LEFTOVERS)
    monkeypatch.chdir(theirs)
    write(mine / LESSON, "changed since")
    write(theirs / LESSON, "my work")
    assert (main(["reset", "04"]), read(theirs / LESSON)) == (0, "the instructor's")


def test_init_from_some_other_project_does_not_copy_that_project(shipped, tmp_path):
    write(tmp_path / "notebooks/01_private.ipynb", "")
    assert main(["init", "course"]) == 0
    assert not (tmp_path / "course/notebooks/01_private.ipynb").exists()


@pytest.mark.parametrize("title", ['Q&A: "it\'s" <b>{{ x }}\\', "../Café 東京", "x" * 400])
def test_a_new_lesson_keeps_its_title_as_text(mine, title):
    assert main(["new-lesson", title]) == main(["new-lesson", title]) == 0
    for number in ("11", "12"):
        [path] = mine.glob(f"notebooks/{number}_*.ipynb")
        notebook = nbformat.read(path, as_version=4)
        nbformat.validate(notebook)
        assert notebook.cells[0].source.splitlines()[0] == f"# {number} · {title}"


@pytest.mark.parametrize("title", ["", "  ", "???", "two\nlines"])
def test_a_new_lesson_needs_a_title(mine, title):
    assert main(["new-lesson", title]) == 2
    assert not list(mine.glob("notebooks/11_*"))


def test_reset_without_git_needs_the_copy_from_the_first_start(checkout):
    write(checkout / LESSON, "my work")
    assert (main(["reset", "04"]), read(checkout / LESSON)) == (2, "my work")
    write(checkout / ".originals/04_parallel.ipynb", "as it came")
    assert (main(["reset", "04"]), read(checkout / LESSON)) == (0, "as it came")
