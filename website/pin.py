"""Remake the hashes: `python website/pin.py`, after requirements.txt or a version here changes.

A package that requirements.txt also has takes that version, unless its line has a comment.
To add a package to the site, add `name==version` to browser.txt, with each one that it needs.
"""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from downloads import FOR_BROWSER, HERE, PIP, digest
from packaging.utils import parse_wheel_filename

PIN = re.compile(r"^([\w-]+)==([\w.]+)(?: --hash=\S+)?(.*)$", re.MULTILINE)
DENO_PLATFORMS = (
    *("manylinux_2_27_x86_64", "manylinux_2_27_aarch64"),
    *("macosx_14_0_x86_64", "macosx_14_0_arm64", "win_amd64"),
)


def repin(path: Path, kit: dict[str, str]) -> None:
    text = path.read_text(encoding="utf-8")
    versions = {
        name: version if comment else kit.get(name, version)
        for name, version, comment in PIN.findall(text)
    }
    with TemporaryDirectory() as folder:
        pins = [f"{name}=={version}" for name, version in versions.items()]
        subprocess.run([*PIP, "download", *FOR_BROWSER, "-d", folder, *pins], check=True)
        hashes = {parse_wheel_filename(p.name)[0]: digest(p) for p in Path(folder).iterdir()}

    def line(found: re.Match[str]) -> str:
        name, _, comment = found.groups()
        return f"{name}=={versions[name]} --hash=sha256:{hashes[name]}{comment}"

    path.write_text(PIN.sub(line, text), encoding="utf-8")


def repin_deno(path: Path) -> None:
    """It runs on the computer that builds the site, so it has a hash for each kind."""
    head = path.read_text(encoding="utf-8").partition(" \\")[0].rstrip()
    with TemporaryDirectory() as folder:
        for platform in DENO_PLATFORMS:
            options = ["--no-deps", f"--platform={platform}", "-d", folder]
            subprocess.run([*PIP, "download", *options, head.splitlines()[-1]], check=True)
        hashes = sorted(f"    --hash=sha256:{digest(wheel)}" for wheel in Path(folder).iterdir())
    path.write_text(" \\\n".join([head, *hashes]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    tested = PIN.findall((HERE.parent / "requirements.txt").read_text(encoding="utf-8"))
    for name in ("browser.txt", "jupyterlite.txt"):
        repin(HERE / name, {package: version for package, version, _ in tested})
    repin_deno(HERE / "deno.txt")
