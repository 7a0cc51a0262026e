"""start.py, run for real on a tiny stand-in project whose JupyterLab and pytest only report."""

import ast
import json
import os
import runpy
import shutil
import sqlite3
import subprocess
import sys
import tomllib
import zipfile
from contextlib import closing
from pathlib import Path

import distlib
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from toolkit.cli import _parser
from toolkit.course.folder import ROOT

REPORTER = """
import json, os, sys
def main():
    seen = {"module": __file__, "arguments": sys.argv[1:], "prefix": sys.prefix, **os.environ}
    seen["folder"] = os.getcwd()
    print(json.dumps(seen))
    sys.exit(7 if "--fail" in sys.argv else 0)
if __name__ == "__main__":
    main()
"""
BACKEND = """
import pathlib, shutil
def build_editable(wheel_directory, *_, **__):
    return pathlib.Path(shutil.copy("kit-1-py3-none-any.whl", wheel_directory)).name
build_wheel = build_editable
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def write_wheel(folder, name, contents, commands=""):
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": f"[console_scripts]\n{commands}",
        "RECORD": "",
    }
    contents = contents | {f"{name}-1.dist-info/{file}": text for file, text in about.items()}
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        for file, content in contents.items():
            wheel.writestr(file, content)


def start(folder, *arguments):
    command = [sys.executable, folder / "start.py", *arguments]
    environment = os.environ | {"PIP_NO_INDEX": "1", "PYTHONPATH": ""}
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")


def seen(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start") / "my course"
    for part in ("notebooks", "website", "wheels"):
        (folder / part).mkdir(parents=True)
    shutil.copy(ROOT / "start.py", folder)
    for name, text in {
        "requirements.txt": "-e .\nreporters\n",
        "pyproject.toml": PYPROJECT,
        "backend.py": BACKEND,
        "website/build.py": REPORTER,
        "notebooks/00_first.ipynb": "as it came",
    }.items():
        (folder / name).write_text(text, encoding="utf-8")
    modules = {"jupyterlab.py": REPORTER, "pytest.py": REPORTER, "toolkit/cli.py": REPORTER}
    modules |= {
        f"distlib/{path.name}": path.read_bytes()
        for path in Path(distlib.__file__).parent.glob("*.*")
    }
    write_wheel(folder / "wheels", "reporters", modules, "pytest = pytest:main")
    write_wheel(folder / "wheels", "extra", {"extra.py": ""})
    write_wheel(folder, "kit", {})
    first = start(folder)
    assert "Installing" in first.stdout
    assert Path(seen(first)["prefix"]) == folder / ".venv"
    return folder


@pytest.fixture
def copied(installed, tmp_path):
    return Path(shutil.copytree(installed, tmp_path / "another place", symlinks=True))


def test_a_second_start_installs_nothing_and_passes_arguments_on(installed):
    result = start(installed, "--port", "9999", "two words")
    assert len(result.stdout.splitlines()) == 1
    lab = seen(result)
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    assert Path(lab["module"]).name == "jupyterlab.py"
    assert lab["arguments"] == [*as_root, "--port", "9999", "two words"]
    assert Path(lab["PATH"].split(os.pathsep)[0]).parent == installed / ".venv"
    assert lab["JUPYTER_CONFIG_PATH"].split(os.pathsep)[0] == str(installed / ".jupyter")


def test_the_test_command_is_pytest_with_its_exit_status(installed):
    tests = seen(start(installed, "test", "-k", "a or b"))
    assert (Path(tests["module"]).name, tests["arguments"]) == ("pytest.py", ["-k", "a or b"])
    assert start(installed, "test", "--fail").returncode == 7


@pytest.mark.parametrize("arguments", [["reset", "04"], ["new-lesson", "Our invoices"]])
def test_the_kits_commands_run_in_the_callers_folder(installed, arguments):
    command = seen(start(installed, *arguments))
    assert (Path(command["module"]).name, command["arguments"]) == ("cli.py", arguments)
    assert Path(command["folder"]) == Path.cwd()


def test_the_site_is_built_from_the_callers_folder(installed):
    builder = seen(start(installed, "site", "my site"))
    assert (Path(builder["module"]).name, builder["arguments"]) == ("build.py", ["my site"])
    assert Path(builder["folder"]) == Path.cwd()


def test_every_command_is_passed_on():
    commands = _parser()._subparsers._group_actions[0].choices
    assert sorted(runpy.run_path(str(ROOT / "start.py"))["COMMANDS"]) == sorted(commands)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no login shells")
def test_a_terminal_keeps_the_path_when_jupyters_output_is_redirected(tmp_path):
    ask = (
        "from jupyter_server.serverapp import ServerApp; app = ServerApp(); "
        "app.initialize(['--allow-root', '--port=0'], new_httpserver=False); "
        "import json; print(json.dumps(app.web_app.settings['terminal_manager'].shell_command))"
    )
    environment = os.environ | {"JUPYTER_CONFIG_PATH": str(ROOT / ".jupyter"), "SHELL": "/bin/sh"}
    shell = json.loads(subprocess.check_output([sys.executable, "-c", ask], env=environment))
    environment["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    path = subprocess.check_output([*shell, "-c", "echo $PATH"], env=environment, encoding="utf-8")
    assert path.startswith(f"{tmp_path}:")


def test_the_lessons_are_kept_as_they_came(installed):
    assert (installed / ".originals/00_first.ipynb").read_text(encoding="utf-8") == "as it came"


def test_a_moved_folder_recovers_without_its_packages_to_hand(copied):
    shutil.rmtree(copied / "wheels")
    result = start(copied, "test")
    assert "has moved" in result.stdout
    command = shutil.which("pytest", path=seen(result)["PATH"])
    direct = subprocess.run([command], capture_output=True, encoding="utf-8")
    assert Path(seen(direct)["prefix"]) == copied / ".venv"
    assert str(copied) in Path(command).with_name("activate").read_text(encoding="utf-8")


def test_changed_requirements_are_installed_and_a_failure_spoils_nothing(copied):
    requirements = copied / "requirements.txt"
    requirements.write_text("reporters\nabsent\n", encoding="utf-8")
    failed = start(copied)
    assert failed.returncode == 1
    assert "The install failed" in failed.stderr
    requirements.write_text("reporters\nextra\n", encoding="utf-8")
    result = start(copied)
    assert "Making" not in result.stdout
    assert Path(seen(result)["module"]).with_name("extra.py").exists()


def test_an_interrupted_install_starts_afresh_but_not_while_it_is_still_running(copied):
    (copied / ".venv/install-unfinished").touch()
    next(copied.glob(".venv/**/site-packages/jupyterlab.py")).unlink()
    with closing(sqlite3.connect(copied / ".start.lock")) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        assert "is installing here" in start(copied).stderr
    assert Path(seen(start(copied))["module"]).name == "jupyterlab.py"


def test_the_wheels_command_collects_the_requirements(copied):
    (copied / "wheels").rename(copied / "elsewhere")
    result = start(copied, "wheels", "--find-links", "elsewhere")
    assert result.returncode == 0, result.stderr
    assert {path.name.split("-")[0] for path in copied.glob("wheels/*")} == {"kit", "reporters"}


def test_an_old_python_is_told_the_version_it_needs():
    source = (ROOT / "start.py").read_text(encoding="utf-8")
    tree = ast.parse(source, feature_version=(3, 4))
    assert not [n for n in ast.walk(tree) if isinstance(n, ast.JoinedStr | ast.AnnAssign)]
    assert source.isascii()
    pretend = "import runpy, sys; sys.version_info = (3, 9, 1); runpy.run_path(sys.argv[1])"
    command = [sys.executable, "-c", pretend, ROOT / "start.py"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert result.returncode == 1
    assert "needs Python 3.11 or newer, and this is Python 3.9" in result.stderr


def test_every_dependency_is_pinned_within_its_declared_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    pins = [Requirement(line) for line in lines if "==" in line]
    assert "-e ." in lines
    for needed in map(Requirement, project["project"]["dependencies"]):
        found = [pin for pin in pins if pin.name == canonicalize_name(needed.name)]
        assert found, f"{needed.name} is not pinned: run .ci/pin"
        assert all(str(pin.specifier).removeprefix("==") in needed.specifier for pin in found)
