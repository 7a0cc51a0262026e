"""What every lesson's tests share."""

import ast
import json
from pathlib import Path

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def notebook_starter(exercise):
    """The work as the lesson hands it out: the cell that defines it, less its check."""
    (path,) = NOTEBOOKS.glob(f"{exercise.name[:2]}_*.ipynb")
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    begins = next(n for n, source in enumerate(sources) if f'"{exercise.name}"' in source)
    imports = [line for s in sources[:begins] for line in ast.parse(s).body if _is_import(line)]
    for source in sources[begins:]:
        lines = [line for line in ast.parse(source).body if ".check(" not in ast.unparse(line)]
        if any(exercise.work in _defined_by(line) for line in lines):
            return exercise.load(ast.unparse(ast.Module(imports + lines, [])))
    raise AssertionError(f"{path.name} never defines {exercise.work}")


def verdict(exercise, source):
    return exercise.check(exercise.load(source))


def altered(exercise, old, new):
    """The verdict on the solution with one piece of it changed."""
    assert old in exercise.source
    return verdict(exercise, exercise.source.replace(old, new))


def assert_rejected(card, naming):
    assert card.status == "wrong", card
    assert naming in repr(card), card


def _is_import(line):
    return isinstance(line, ast.Import | ast.ImportFrom)


def _defined_by(line):
    return [getattr(line, "name", None), *map(ast.unparse, getattr(line, "targets", []))]
