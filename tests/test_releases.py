"""What a released manual showed, and a learner's copy of a released lesson, still run."""

import io
import os
import subprocess
import sys
import tarfile

import nbformat
import pytest
from nbclient import NotebookClient
from test_docs import markdown, program

from toolkit.course.folder import ROOT

RELEASE = "d3d9abf"
LESSONS = [f"{number:02}_" for number in range(14)] + ["playground"]

pytestmark = pytest.mark.skipif(
    not os.environ.get("TOOLKIT_TEST_RELEASES"), reason="TOOLKIT_TEST_RELEASES is not set"
)


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """The release's course without its package, as `init` laid it out."""
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "archive", RELEASE, "README.md", "docs", "notebooks", "data"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command, cwd=ROOT))) as archive:
        archive.extractall(folder)
    return folder


def test_the_released_manuals_python_runs(copy):
    pages = [copy / "README.md", *copy.glob("docs/*.md")]
    programs = {page.name: text for page in pages if (text := program(markdown(page))).strip()}
    assert len(programs) > 5
    for name, text in programs.items():
        ran = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True)
        assert ran.returncode == 0, f"{name}: {ran.stderr}"


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_released_lesson_runs(copy, lesson):
    (path,) = copy.glob(f"notebooks/{lesson}*.ipynb")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": path.parent}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert outputs
    assert [output for output in outputs if output.output_type == "error"] == []
