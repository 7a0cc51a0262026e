"""Arguments in, text and an exit status out."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from io import TextIOWrapper
from pathlib import Path

from toolkit import Transcript, doctor, rules
from toolkit.cli import folders
from toolkit.errors import ToolkitError
from toolkit.formats import WIRES

FINE, FOUND_A_FAULT, COULD_NOT_RUN = 0, 1, 2


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    if isinstance(sys.stdout, TextIOWrapper):
        # On Windows, redirected output has a code page that lacks most characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = given.run(given)
    except ToolkitError as error:
        cause = str(error)
    except BrokenPipeError:  # as after `| head`
        return COULD_NOT_RUN
    except OSError as error:
        cause = f"Cannot use {error.filename}: {error.strerror}. Check the path and its rights."
    else:
        return status
    print(_visible(cause), file=sys.stderr)
    return COULD_NOT_RUN


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="tool-calling-lab", description="Tool Calling Lab's commands.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(name: str, run: Callable[[Namespace], int], purpose: str) -> ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.set_defaults(run=run)
        return command

    check = add("check", _check, "explain what a service would refuse in a request or history")
    check.add_argument("file", metavar="FILE", help="JSON, JSON Lines or a saved transcript")
    check.add_argument("--api", choices=list(WIRES), help="default: told from the content")
    serve = add("serve", _serve, "put the simulator on a loopback port")
    serve.add_argument("--port", type=int, default=8765, help="default: 8765; 0 takes a free one")
    add("doctor", _doctor, "check the installation, the mode, the keys and the models")
    init = add("init", _init, "lay out the course in a folder, keeping every file that is there")
    init.add_argument("folder", metavar="DIR", type=_folder)
    reset = add("reset", _reset, "put a lesson back as it came, keeping a copy of yours")
    reset.add_argument("lesson", metavar="LESSON", help="its number or name, such as 04")
    export = add("export", _export, "write the lessons and docs as HTML that needs only a browser")
    export.add_argument("folder", metavar="DIR", type=_folder)
    return parser


def _folder(text: str) -> Path:
    return Path(text).expanduser()


def _check(given: Namespace) -> int:
    problems = rules.Problems(
        replace(p, path=_visible(p.path), message=_visible(p.message), fix=_visible(p.fix))
        for chat in Transcript.load_all(given.file, given.api)
        for p in rules.check(chat)
    )
    print(problems)
    return FOUND_A_FAULT if any(p.severity == "error" for p in problems) else FINE


def _serve(given: Namespace) -> int:
    from toolkit.sim.service import serve

    serve(given.port)
    return FINE


def _doctor(_: Namespace) -> int:
    report = doctor.report()
    print(report)
    return FINE if report.ok else FOUND_A_FAULT


def _init(given: Namespace) -> int:
    added, kept = folders.lay_out(given.folder)
    print(
        f"Files in {given.folder}: {added} added, {kept} already there and left alone.\n"
        "In that folder, `jupyter lab` opens the course and `pytest notebooks` tests it."
    )
    return FINE


def _reset(given: Namespace) -> int:
    lesson, copy = folders.reset(given.lesson)
    print(f"{lesson} is as it came." + (f" Your version is in {copy}." if copy else ""))
    print("If it is open in JupyterLab, choose File > Reload Notebook from Disk.")
    return FINE


def _export(given: Namespace) -> int:
    from toolkit.cli.export import export

    print(f"Open {export(given.folder)} in a browser.")
    return FINE


def _visible(text: str) -> str:
    """Text from a file must not move the cursor, start a line or reorder one."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
