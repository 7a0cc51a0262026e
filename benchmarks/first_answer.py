"""From nothing to lesson 00's first answer, by link and by install: benchmarks/first_answer.py

It needs a clone, requirements-dev.txt, Chromium and a network. The site is served on loopback
without compression. `--site-only` leaves out the install.
"""

import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "website"))

from visitor import Visitor, chromium, errors, serving  # noqa: E402


def seconds_to_answer(visitor: Visitor, address: str, began: float) -> float:
    visitor.visit(address)
    cell = visitor.run_to("Inspector(")
    assert cell["outputs"] and not errors(cell["outputs"]), cell
    visitor.page.locator(".tcl").first.wait_for()
    return time.perf_counter() - began


def by_link(browser, scratch: Path) -> tuple[float, float]:
    """Seconds, and megabytes sent, for a browser with an empty cache."""
    build = [sys.executable, ROOT / "website" / "build.py", scratch / "site"]
    subprocess.run(build, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    with serving(scratch / "site") as server:
        visitor, address = Visitor(browser), f"http://127.0.0.1:{server.server_port}/"
        seconds = seconds_to_answer(visitor, address, time.perf_counter())
        visitor.context.close()
        return seconds, sum(server.bytes_sent) / 1e6


def by_install(browser, scratch: Path) -> float:
    """Seconds for `python start.py` in a fresh clone, with an empty pip cache."""
    subprocess.run(["git", "clone", "--quiet", ROOT, scratch / "clone"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    token = secrets.token_hex(16)
    variables = os.environ | {"JUPYTER_TOKEN": token, "PIP_NO_CACHE_DIR": "1", "PYTHONPATH": ""}
    variables["JUPYTERLAB_WORKSPACES_DIR"] = str(scratch / "workspaces")
    command = [sys.executable, "start.py", "--no-browser"]
    command += [f"--port={port}", "--LabApp.expose_app_in_browser=True"]
    began, log = time.perf_counter(), scratch / "start.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, cwd=scratch / "clone", env=variables, stdout=output, stderr=output
        ) as lab,
    ):
        try:
            while not is_listening(port):
                assert lab.poll() is None, log.read_text(encoding="utf-8")
                time.sleep(0.2)
            lesson = f"http://127.0.0.1:{port}/lab/tree/notebooks/00_start_here.ipynb"
            return seconds_to_answer(Visitor(browser), f"{lesson}?token={token}", began)
        finally:
            lab.terminate()


def is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chromium() as started:
        link, megabytes = by_link(started, Path(folder))
        print(f"By link: {link:.1f} s, {megabytes:.1f} MB on the first visit", flush=True)
        if "--site-only" not in sys.argv:
            install = by_install(started, Path(folder))
            print(f"By install: {install:.1f} s. The link takes {link / install:.2f} of that.")
