"""A learner who changes a question, restarts or interrupts must be told how to go on."""

import runpy
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from traitlets.config import Config

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
LESSONS = sorted(NOTEBOOKS.glob("[01][0-9]_*.ipynb"))
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.name[:2])
POD = "Is worker-5c2a in the default namespace healthy?"
OSLO = "What is the weather in Oslo?"
FOLD = "<details"

# The lesson, its question, and one that gets no call.
CHANGES = [
    ("00", POD, "Why is my cluster broken?"),
    ("01", POD, "Is api-7d9f healthy?"),
    ("02", "Find the failing pod in the default namespace and read its logs.", "Why is it broken?"),
    ("03", "What is the weather in Oslo, in fahrenheit?", "Is it cold?"),
    ("04", "What is the weather in Oslo, Cairo and London?", "What is the weather in Paris?"),
    ("04", "Oslo, Cairo and London?", "Paris and Rome?"),
    ("05", OSLO, "Is it cold?"),
    ("06", "What is the status of pod worker-5c2e?", "Why is my cluster broken?"),
    ("06", "pod worker-5c2e?", "pod api-7d9f?"),
    ("07", OSLO, "Is it cold?"),
    ("08", OSLO, "Is it cold?"),
    ("09", OSLO, "Is it cold?"),
    ("10", "When does the courier strike end?", "Is it cold?"),
    ("11", OSLO, "Is it cold?"),
    ("13", POD, "Is api-7d9f healthy?"),
    ("14", "How much more memory does it need?", "Is it cold?"),
    ("15", "Chart our sales. What stands out?", "Is it cold?"),
    ("16", POD, "Why is my cluster broken?"),
]


class Kernel:
    def __init__(self, folder):
        self.manager, self.client = start_new_kernel(startup_timeout=120, cwd=str(folder))

    def run(self, code):
        """What the cell showed, and the lines of its traceback."""
        shown, traceback = [], []

        def collect(message):
            content = message["content"]
            shown.append(content.get("text") or content.get("data", {}).get("text/plain", ""))
            traceback.extend(content.get("traceback", []))

        self.client.execute_interactive(code, output_hook=collect, timeout=300)
        return "".join(shown), traceback

    def forget(self):
        """What a restart does to a lesson, without the seconds that its imports take."""
        self.run("get_ipython().set_custom_exc((), None)\n%reset -f")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("notebooks"))
    yield kernel
    kernel.client.stop_channels()
    kernel.manager.shutdown_kernel(now=True)


@pytest.fixture
def kernel(running):
    running.forget()
    return running


def cells_of(path):
    return nbformat.read(path, as_version=4).cells


def code_of(path):
    return [cell.source for cell in cells_of(path) if cell.cell_type == "code"]


@pytest.mark.parametrize(("number", "question", "changed"), CHANGES)
def test_a_changed_question_runs_or_stops_with_one_line(kernel, number, question, changed):
    (path,) = NOTEBOOKS.glob(f"{number}_*.ipynb")
    cells = code_of(path)
    first = next(n for n, cell in enumerate(cells) if question in cell)
    cells[first] = cells[first].replace(question, changed)
    for cell in cells:
        _, traceback = kernel.run(cell)
        if traceback:
            assert len(traceback) == 1 and "\n" not in traceback[0], cell
            break


def test_a_changed_question_in_a_recorded_run_is_explained(kernel):
    imports, recorded_run, *_ = code_of(NOTEBOOKS / "12_real_models.ipynb")
    kernel.run(imports)
    _, traceback = kernel.run(recorded_run.replace(OSLO, "What is the weather in Paris?"))
    assert len(traceback) == 3 and "no recording of this request" in traceback[1]


@each_lesson
def test_an_exercise_cell_runs_by_itself_after_a_restart(kernel, path):
    exercises = [cell for cell in code_of(path) if "course.exercise(" in cell]
    assert exercises
    for cell in exercises:
        kernel.forget()
        shown, traceback = kernel.run(cell)
        assert "Not attempted" in shown or "Run All Above" in "".join(traceback[-1:]), cell


@pytest.mark.parametrize(
    ("cell", "cause", "next_step"),
    [
        ("PODS['api']", "NameError", "Run All Above"),
        ("import json\njson.loads('{')", "line 2: json.loads('{')", "undo your change"),
        ("raise KeyboardInterrupt", "Interrupted", "Run the cell again"),
        ("course.exercise('nothing')", "There is no exercise", "%tb"),
    ],
)
def test_a_failed_cell_says_how_to_go_on(kernel, cell, cause, next_step):
    kernel.run("from toolkit import course\ncourse.begin()")
    _, traceback = kernel.run(cell)
    assert len(traceback) <= 3 and cause in "\n".join(traceback) and next_step in traceback[-1]


def test_the_full_traceback_is_still_there(kernel):
    kernel.run("from toolkit import course\ncourse.begin()")
    kernel.run("import json\njson.loads('{')")
    _, traceback = kernel.run("%tb")
    assert "decoder.py" in "".join(traceback)


@each_lesson
def test_the_answer_to_a_prediction_is_folded_away(path):
    cells = cells_of(path)
    asking = [n for n, cell in enumerate(cells) if "**Predict:**" in cell.source]
    assert asking
    for n in asking:
        code, explanation = cells[n + 1 : n + 3]
        assert code.metadata.get("jupyter", {}).get("outputs_hidden"), cells[n].source
        assert code.outputs[0].get("data") == {}, "Run scripts/run_lessons.py."
        assert explanation.source.startswith(FOLD), explanation.source


def test_after_a_real_restart_any_cell_says_how_to_go_on(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONSTARTUP", "")  # so that it is put back afterwards
    monkeypatch.delenv("PYTHONSTARTUP")
    config = NOTEBOOKS.parent / ".jupyter" / "jupyter_lab_config.py"
    runpy.run_path(str(config), {"get_config": Config})
    fresh = Kernel(tmp_path)
    try:
        traceback = fresh.run("chat.answer")[1]
    finally:
        fresh.client.stop_channels()
        fresh.manager.shutdown_kernel(now=True)
    assert len(traceback) == 3
    assert "Run All Above" in traceback[-1]
