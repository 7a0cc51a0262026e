"""Set up Tool Calling Lab in .venv, then open it or test it.

python start.py [ARGUMENTS]         open JupyterLab on the first lesson
python start.py test [ARGUMENTS]    run the unit tests and every notebook
python start.py wheels [ARGUMENTS]  fill wheels/, to set up later without a network
python start.py site DIR            build the course as a website that runs in the browser
python start.py reset 04            or any other command of `tool-calling-lab`

Further arguments go to JupyterLab, pytest or pip.
"""

# Python 2 must be able to parse this file to get as far as the message: no f-strings, no types.
import sys

if sys.version_info < (3, 11):
    sys.exit(
        "Tool Calling Lab needs Python 3.11 or newer, and this is Python %d.%d.\n"
        "Try `python3 start.py` (on Windows, `py start.py`), or install it from python.org."
        % sys.version_info[:2]
    )

import hashlib
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
WHEELS = ROOT / "wheels"
ORIGINALS = ROOT / ".originals"
INSTALLED = VENV / "installed-requirements"
PLACE = VENV / "installed-in"
UNFINISHED = VENV / "install-unfinished"
WINDOWS = os.name == "nt"

COMMANDS = ["check", "serve", "doctor", "init", "new-lesson", "reset", "progress", "export"]
RUN_COMMAND = "import sys, toolkit.cli; sys.exit(toolkit.cli.main())"
PIP = ["-m", "pip", "--disable-pip-version-check"]
# `activate`, and each command such as `pytest`, has its environment's path written into it.
REWRITE_COMMANDS = """
import importlib.metadata, sys, sysconfig, venv
from distlib.scripts import ScriptMaker
builder = venv.EnvBuilder()
builder.setup_scripts(builder.ensure_directories(sys.prefix))
maker = ScriptMaker(None, sysconfig.get_path("scripts"))
maker.clobber, maker.variants = True, {""}
for command in importlib.metadata.entry_points(group="console_scripts"):
    maker.make(command.name + " = " + command.value)
"""


def main(arguments):
    command, rest = arguments[:1], arguments[1:]
    caller = Path.cwd()
    os.chdir(ROOT)
    if command in (["-h"], ["--help"]):
        print(__doc__)
    elif command == ["wheels"]:
        collect_wheels(rest)
    elif command == ["test"]:
        set_up()
        hand_over(["-m", "pytest"] + rest)
    elif command == ["site"]:
        set_up()
        os.chdir(caller)
        hand_over([str(ROOT / "website" / "build.py")] + rest)
    elif command and command[0] in COMMANDS:
        set_up()
        os.chdir(caller)
        hand_over(["-P", "-c", RUN_COMMAND] + arguments)
    else:
        set_up()
        as_root = ["--allow-root"] if not WINDOWS and os.geteuid() == 0 else []
        hand_over(["-m", "jupyterlab"] + [a for a in as_root if a not in arguments] + arguments)


def set_up():
    wanted = hashlib.sha256(read(ROOT / "requirements.txt").encode()).hexdigest()
    if is_sound() and read(INSTALLED) == wanted and read(PLACE) == str(ROOT):
        return
    with only_installer():
        keep_originals()
        if not is_sound():
            say("Making a Python environment in .venv")
            make_environment(VENV, "--clear")
        elif read(PLACE) not in ("", str(ROOT)):
            repair_after_move()
        PLACE.write_text(str(ROOT), encoding="utf-8")
        if read(INSTALLED) != wanted:
            install()
            INSTALLED.write_text(wanted, encoding="utf-8")


def keep_originals():
    """For `reset`, on a computer without git. Each copy's date says when it was made."""
    ORIGINALS.mkdir(exist_ok=True)
    for lesson in ROOT.glob("notebooks/*.ipynb"):
        if not (ORIGINALS / lesson.name).exists():
            shutil.copyfile(lesson, ORIGINALS / lesson.name)


def is_sound():
    """An install that was cut short may have left half a package, which pip takes for whole."""
    try:
        probe = subprocess.run([python_in(VENV), "-c", "import pip"], capture_output=True)
    except OSError:
        return False
    return probe.returncode == 0 and not UNFINISHED.exists()


def install():
    say("Installing the requirements. This takes a few minutes, and happens once.")
    pip = [python_in(VENV)] + PIP + ["install", "-r", "requirements.txt"]
    INSTALLED.unlink(missing_ok=True)
    UNFINISHED.touch()
    status = None
    if WHEELS.is_dir():
        pip += ["--find-links", WHEELS.name]
        status = subprocess.call(pip + ["--no-index"])
        if status:
            say("wheels/ was made for another system or Python version. Trying the network.")
    if status != 0:
        status = subprocess.call(pip)
    # When pip fails by itself it leaves nothing half done, so what is there can be kept.
    if status in (0, 1):
        UNFINISHED.unlink()
    if status:
        sys.exit(
            "The install failed; pip gives the cause above. Run this command again once that is "
            "fixed.\ndocs/install.md covers the usual causes, and setting up without a network."
        )


def repair_after_move():
    say("This folder has moved. Pointing .venv at its new place.")
    python = python_in(VENV)
    steps = [
        [python] + PIP + ["install", "-q", "--no-deps", "--no-build-isolation", "-e", "."],
        [python, "-c", REWRITE_COMMANDS],
    ]
    if any(subprocess.call(step) for step in steps):
        make_environment(VENV, "--clear")


def collect_wheels(arguments):
    with tempfile.TemporaryDirectory() as folder:
        make_environment(Path(folder))
        pip = [python_in(Path(folder))] + PIP + ["wheel", "-r", "requirements.txt", "-w", WHEELS]
        if subprocess.call(pip + arguments):
            sys.exit("wheels/ is not complete; pip gives the cause above. It needs a network.")
    say("wheels/ now serves Python %d.%d on this kind of computer." % sys.version_info[:2])
    say("Copy this folder, without .venv and .env, to each laptop. See docs/classroom.md.")


def make_environment(folder, *options):
    if subprocess.call([sys.executable, "-m", "venv", folder] + list(options)):
        sys.exit(
            "Could not make a Python environment in %s. Check that you may write there.\n"
            "On Debian and Ubuntu, first run `sudo apt install python3-venv`." % folder
        )


@contextmanager
def only_installer():
    """SQLite's is the one lock in the standard library that works on every system."""
    try:
        lock = sqlite3.connect(ROOT / ".start.lock", timeout=0)
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            sys.exit("Another `python start.py` is installing here. Let it finish first.")
        sys.exit("Cannot write in %s. Move the folder to one of your own." % ROOT)
    with closing(lock):
        yield


def hand_over(arguments):
    """Become the environment's Python, so that Ctrl-C and the exit status are that program's."""
    python = python_in(VENV)
    os.environ["VIRTUAL_ENV"] = str(VENV)
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    for name, folder in (("PATH", python.parent), ("JUPYTER_CONFIG_PATH", ROOT / ".jupyter")):
        os.environ[name] = os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))
    if not WINDOWS:
        os.execv(python, [python] + arguments)
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call([python] + arguments))


def python_in(environment):
    return environment / ("Scripts/python.exe" if WINDOWS else "bin/python")


def read(path):
    return path.read_text(encoding="utf-8") if path.exists() else ""


def say(text):
    sys.stdout.write(text + "\n")
    sys.stdout.flush()


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit("\nStopped. Run the same command to start again.")
