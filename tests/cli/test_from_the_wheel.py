"""An instructor's whole round, on an installed wheel. .ci/run installs one, and runs this:

TOOLKIT_INSTALLED=ENVIRONMENT/bin pytest tests/cli/test_from_the_wheel.py
"""

import os
import subprocess
from pathlib import Path

import nbformat
import pytest

INSTALLED = os.environ.get("TOOLKIT_INSTALLED", "")
pytestmark = pytest.mark.skipif(not INSTALLED, reason="TOOLKIT_INSTALLED names no environment")


def run(folder, program, *arguments, status=0):
    command = [Path(INSTALLED, program), *arguments]
    variables = os.environ | {"PYTHONPATH": "", "PATH": f"{INSTALLED}:{os.environ['PATH']}"}
    result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def test_a_lesson_is_added_run_exported_handed_on_and_reset(tmp_path):
    mine, theirs = tmp_path / "my course", tmp_path / "their course"
    assert "toolkit_course" in run(tmp_path, "tool-calling-lab", "init", mine)
    run(mine, "tool-calling-lab", "new-lesson", "Our invoices")
    [lesson] = mine.glob("notebooks/*_our_invoices.ipynb")
    assert lesson.name in run(mine, "pytest", "--collect-only", "--quiet")
    run(mine, "pytest", lesson, "--accept-outputs")
    saved = nbformat.read(lesson, as_version=4)
    assert "9.5" in str(saved.cells[3].outputs) and "Not attempted" in str(saved.cells[-1].outputs)

    run(mine, "tool-calling-lab", "export", "pages")
    page = (mine / "pages/notebooks" / f"{lesson.stem}.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Our invoices", "9.5", "Hint 2", "One solution"))

    private = [".env", ".progress.json", "notebooks/outbox/1.eml"]
    for name in private:
        (mine / name).parent.mkdir(exist_ok=True)
        (mine / name).write_text("A=1", encoding="utf-8")
    run(mine, "tool-calling-lab", "init", theirs)
    assert not any((theirs / name).exists() for name in private)

    handed_on = theirs / "notebooks" / lesson.name
    saved.cells[3].source = saved.cells[3].source.replace("9.5", "8.5")
    nbformat.write(saved, handed_on)
    run(theirs, "pytest", handed_on, status=1)
    run(theirs, "tool-calling-lab", "reset", lesson.name[:2])
    assert handed_on.read_bytes() == lesson.read_bytes()
    assert "8.5" in next(theirs.glob("my-work/*.ipynb")).read_text(encoding="utf-8")
    run(theirs, "pytest", handed_on)
