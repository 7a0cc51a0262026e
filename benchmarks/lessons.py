"""The lessons under nbval, against their imports alone: python benchmarks/lessons.py"""

import ast
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"


def imports_of(lesson: Path) -> str:
    """The notebook's own imports, and the libraries that the kit loads for what it uses."""
    code = [c.source for c in nbformat.read(lesson, 4).cells if c.cell_type == "code"]
    nodes = [node for cell in code for node in ast.walk(ast.parse(cell))]
    lines = [ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
    hints = {"openai": "openai", "anthropic": "anthropic", "to_frame": "pandas"}
    return "\n".join(
        lines + [f"import {name}" for hint, name in hints.items() if hint in str(code)]
    )


def seconds(folder: Path | str) -> float:
    command = [sys.executable, "-m", "pytest", "-q", "--nbval", "--nbval-current-env", str(folder)]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as bare:
        for path in NOTEBOOKS.glob("*.ipynb"):
            cell = nbformat.v4.new_code_cell(imports_of(path), execution_count=1)
            nbformat.write(nbformat.v4.new_notebook(cells=[cell]), Path(bare, path.name))
        lessons, floor = seconds(NOTEBOOKS), seconds(bare)
    print(f"lessons {lessons:.1f} s, imports alone {floor:.1f} s, {lessons / floor:.2f}x")
