"""Remake the recordings in data/recordings/smollm3 from the model that README.md sets up.

Each lesson that replays one is run with `record` standing in for `replay`, so the requests are
written in one place: the lesson. Afterwards run scripts/run_lessons.py, and reread the prose.
"""

import argparse
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
import nbformat
from nbclient import NotebookClient

from toolkit import offline, recording, settings

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "data/recordings/smollm3"
MODEL = "smollm3-tools"


def divert(url: str, names: list[str], resume: bool) -> None:
    """Runs in the lesson's kernel, before its first cell."""
    version = httpx2.get(f"{url}/api/version").json()["version"]
    server = f"Ollama {version} on a CPU, with SmolLM3-3B (4-bit) and scripts/Modelfile"
    live = {"TOOLKIT_LIVE": "1", "OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url}
    live |= {known.model_setting: MODEL for known in settings.PROVIDERS.values()}
    replay, remade = recording.replay, set()

    @contextmanager
    def remake(path: Path) -> Iterator[Any]:
        if path.stem in remade or path.stem not in names or path.parent.name != FOLDER.name:
            with replay(path) as played:
                yield played
            return
        remade.add(path.stem)
        command = f"python scripts/remake_recordings.py {path.stem}"
        with (
            settings.override(live),
            recording.record(path, command=command, server=server, resume=resume) as made,
        ):
            yield made

    recording.replay = remake


def main() -> None:
    shipped = [path.stem for path in sorted(FOLDER.glob("*.json"))]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=shipped, help=f"of: {', '.join(shipped)}")
    parser.add_argument("--url", default="http://127.0.0.1:11434", help="where Ollama listens")
    parser.add_argument("--resume", action="store_true", help="send only what is not recorded")
    given = parser.parse_args()
    offline.pytest_configure()  # so that the rest of each lesson cannot spend money
    os.environ |= {"TOOLKIT_ALLOW_LOOPBACK": "1", "TOOLKIT_PROGRESS": "0"}
    lessons = {
        path: set(re.findall(r"(\w+)\.json", path.read_text(encoding="utf-8"))) & set(given.names)
        for path in sorted((ROOT / "notebooks").glob("*.ipynb"))
    }
    if unknown := set(given.names).difference(*lessons.values()):
        parser.error(f"no lesson replays {', '.join(sorted(unknown))}")
    left = set(given.names)
    for path, replayed in lessons.items():
        if names := sorted(replayed & left):
            print(f"{path.name}: recording {', '.join(names)}", flush=True)
            left -= replayed
            arguments = (given.url.rstrip("/"), names, given.resume)
            setup = f"import runpy; runpy.run_path({__file__!r})['divert']{arguments!r}"
            notebook = nbformat.read(path, as_version=4)
            notebook.cells.insert(0, nbformat.v4.new_code_cell(setup))
            NotebookClient(notebook, timeout=None).execute(cwd=str(path.parent))


if __name__ == "__main__":
    main()
