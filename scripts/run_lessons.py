"""Execute notebooks offline and save them for committing: run_lessons.py [NAME ...]

A NAME is a path, or the start of a name in notebooks/, such as 07. With none, all are run.
"""

import os
import sys
from collections import Counter
from copy import deepcopy
from hashlib import sha256
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from toolkit import offline

NOTEBOOKS = Path(__file__).resolve().parents[1] / "notebooks"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(path: Path) -> bool:
    """Returns whether the file changed. A notebook that fails is left as it was."""
    saved = nbformat.read(path, as_version=4)
    notebook = deepcopy(saved)
    client = NotebookClient(
        notebook,
        timeout=300,
        kernel_name="python3",
        record_timing=False,
        coalesce_streams=True,
        store_widget_state=False,
        resources={"metadata": {"path": str(path.parent)}},
    )
    client.km = client.create_kernel_manager()
    # With no kernels listed, "python3" is this interpreter and not one the user has installed.
    client.km.kernel_spec_manager.kernel_dirs = []
    client.execute()
    tidy(notebook)
    if _compared(notebook) == _compared(saved):
        return False
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
    return True


def tidy(notebook: Any) -> None:
    """Remove whatever belongs to this machine or this run."""
    notebook.metadata, notebook.nbformat_minor = nbformat.from_dict(METADATA), 5
    seen: Counter[str] = Counter()
    for cell in notebook.cells:
        seen[cell.source] += 1
        cell.id = sha256(f"{seen[cell.source]}{cell.source}".encode()).hexdigest()[:8]
        cell.metadata = {k: v for k, v in cell.metadata.items() if k in ("tags", "jupyter")}
        for output in cell.get("outputs", []):
            # A saved widget shows "model not found" on a new kernel. Its HTML form stays.
            output.get("data", {}).pop(WIDGET, None)
            if output.output_type == "error":
                output.traceback = [f"{output.ename}: {output.evalue}"]
        if cell.metadata.get("jupyter", {}).get("outputs_hidden"):
            # JupyterLab labels a folded output with its first line, which would spoil a prediction.
            cell.outputs.insert(0, nbformat.v4.new_output("display_data"))


def _compared(notebook: Any) -> Any:
    """Timings differ on every run, and are no reason to save. An edit changes the cell's id."""
    cells = [
        {**cell, "outputs": [{}][: len(cell.get("outputs", []))]}
        if "NBVAL_IGNORE" in cell.source
        else cell
        for cell in notebook.cells
    ]
    cells = deepcopy(cells)
    for output in (output for cell in cells for output in cell.get("outputs") or ()):
        output.pop("metadata", None)  # an Inspector keeps its run there, with timings
    return notebook.metadata, cells, WIDGET in str(notebook)


def find(name: str) -> list[Path]:
    if Path(name).is_file():
        return [Path(name)]
    paths = [path for path in sorted(NOTEBOOKS.glob("*.ipynb")) if path.name.startswith(name)]
    if not paths:
        sys.exit(f"No notebook's name starts with {name!r}. Give a lesson's number, such as 07.")
    return paths


def main(names: list[str]) -> int:
    if {"-h", "--help"} & set(names):
        print(__doc__)
        return 0
    offline.pytest_configure()
    os.environ["TOOLKIT_PROGRESS"] = "0"
    failed = False
    for path in [path for name in names or [""] for path in find(name)]:
        try:
            print(f"{path.name}: {'saved' if execute(path) else 'unchanged'}")
        except CellExecutionError as error:
            print(f"{path.name}: FAILED, and not saved\n{error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
