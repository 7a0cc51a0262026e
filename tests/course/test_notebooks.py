"""What nbval cannot see in the committed notebooks."""

import re

import nbformat
import pytest
from lesson_checks import NOTEBOOKS, notebook_starter, verdict

from toolkit import course, model_name

PATHS = sorted(NOTEBOOKS.glob("[01][0-9]_*.ipynb")) + [NOTEBOOKS / "playground.ipynb"]
each_notebook = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def exercises_of(path):
    return [one for name, one in course.exercises().items() if name[:2] == path.name[:2]]


def code_cells(path):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]


@each_notebook
def test_every_cell_was_executed_in_order(path):
    counts = [cell.execution_count for cell in code_cells(path)]
    assert counts == list(range(1, len(counts) + 1)), "Run scripts/run_lessons.py."


@each_notebook
def test_nothing_of_the_saving_machine_is_kept(path):
    text = path.read_text(encoding="utf-8")
    assert not re.search(r"widget-(view|state)|site-packages|ipykernel_\d|/(home|Users|tmp)/", text)


@each_notebook
def test_an_uncompared_output_gives_its_reason(path):
    marked = [cell.source for cell in code_cells(path) if "NBVAL_" in cell.source]
    assert all(re.match(r"# NBVAL_IGNORE_OUTPUT\n# \w", source) for source in marked)
    assert len(marked) <= 2


@each_notebook
def test_no_code_names_a_model(path):
    source = "\n".join(cell.source for cell in code_cells(path))
    assert model_name("openai") not in source
    assert not re.search(r"\b(gpt-\d|claude-[a-z]+-\d)", source)


@pytest.mark.parametrize("path", PATHS[:-1], ids=lambda path: path.stem)
def test_a_lesson_sets_all_its_exercises(path):
    known = exercises_of(path)
    source = "\n".join(cell.source for cell in code_cells(path))
    assert set(re.findall(r'course\.exercise\("(\w+)"\)', source)) == {e.name for e in known}
    assert len(known) >= (1 if path.name.startswith("00") else 2)


@pytest.mark.parametrize(
    "exercise", [e for path in PATHS[:-1] for e in exercises_of(path)], ids=lambda e: e.name
)
def test_the_solution_passes_and_the_starter_is_not_attempted(exercise):
    assert verdict(exercise, exercise.source).status == "passed"
    assert exercise.check(notebook_starter(exercise)).status == "not_attempted"
