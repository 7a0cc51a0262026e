"""What the site is made of, fetched by pip and an npm client, and checked against its SHA-256."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from toolkit.errors import ToolkitError

HERE = Path(__file__).resolve().parent
CACHE = HERE.parent / "build" / "website"
PYODIDE = json.loads((HERE / "pyodide.json").read_text(encoding="utf-8"))
PYTHON = "3.14"  # Pyodide's
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"]
# The second platform is for packages whose compiled part is optional. It is left out of the site.
FOR_BROWSER = [
    *("--no-deps", "--only-binary=:all:", f"--python-version={PYTHON}"),
    *("--platform=pyemscripten_2026_0_wasm32", "--platform=manylinux_2_28_x86_64"),
]


def digest(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()


def wheels(name: str) -> list[Path]:
    """The wheels that a requirements file pins. Once they are here, no network is needed."""
    wanted = set(re.findall(r"--hash=sha256:(\w+)", (HERE / name).read_text(encoding="utf-8")))

    def present() -> list[Path]:
        return [path for path in sorted(CACHE.glob("*.whl")) if digest(path) in wanted]

    if len(present()) < len(wanted):
        print(f"Downloading the packages in website/{name}", flush=True)
        _run([*PIP, "download", *FOR_BROWSER, "--require-hashes", "-r", HERE / name, "-d", CACHE])
    return present()


def pyodide() -> Path:
    """The folder with Python for the browser."""
    folder = CACHE / "pyodide"
    if _differing(folder):
        print("Downloading Pyodide", flush=True)
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as scratch:
            fetch = _with_npm if shutil.which("npm") else _with_deno
            fetch(f"pyodide@{PYODIDE['version']}", Path(scratch), folder)
    if differing := _differing(folder):
        raise ToolkitError(
            f"{differing[0]} does not have the SHA-256 in website/pyodide.json, so nothing was "
            "built. Check which registry npm is set to use."
        )
    return folder


def _differing(folder: Path) -> list[Path]:
    expected = {folder / name: value for name, value in PYODIDE["sha256"].items()}
    return [path for path in expected if not path.is_file() or digest(path) != expected[path]]


def _with_npm(package: str, scratch: Path, folder: Path) -> None:
    _run([shutil.which("npm"), "pack", "--loglevel=error", package], cwd=scratch)
    with tarfile.open(next(scratch.glob("*.tgz"))) as archive:
        for name in PYODIDE["sha256"]:
            (folder / name).write_bytes(archive.extractfile(f"package/{name}").read())


def _with_deno(package: str, scratch: Path, folder: Path) -> None:
    """Deno is an npm client that pip can install, so Node.js is not needed. It reads `.npmrc`."""
    _run([*PIP, "install", "--require-hashes", "-r", HERE / "deno.txt", "--target", scratch])
    deno = next(path for path in scratch.glob("*/deno*") if path.parent.name in ("bin", "Scripts"))
    settings = {
        "DENO_DIR": str(scratch / "cache"),
        "DENO_NO_UPDATE_CHECK": "1",
        "DENO_TLS_CA_STORE": "system,mozilla",
    }
    command = [deno, "cache", "--quiet", "--no-config", "--node-modules-dir=auto", f"npm:{package}"]
    _run(command, cwd=scratch, env=settings | os.environ)
    for name in PYODIDE["sha256"]:
        shutil.copyfile(scratch / "node_modules" / "pyodide" / name, folder / name)


def _run(command: list, cwd: Path | None = None, env: dict[str, str] | None = None) -> None:
    if subprocess.call(command, cwd=cwd, env=env, stdout=subprocess.DEVNULL):
        raise ToolkitError(
            "A download failed; the cause is above. The first build needs PyPI and npm's "
            "registry, or mirrors set in pip's and npm's own configuration."
        )
