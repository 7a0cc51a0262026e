"""The `tool-calling-lab` command: arguments in, text and an exit status out."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import NoReturn

from toolkit import Transcript, course, doctor, rules
from toolkit.cli import folders
from toolkit.course import folder as kit
from toolkit.course import outcomes
from toolkit.errors import ToolkitError
from toolkit.formats import APIS

FINE, FOUND_A_FAULT, COULD_NOT_RUN = 0, 1, 2


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    if isinstance(sys.stdout, TextIOWrapper):
        # On Windows, redirected output has a code page that lacks most characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return given.run(given) or FINE
    except ToolkitError as error:
        cause = str(error)
    except BrokenPipeError:  # as after `| head`
        return COULD_NOT_RUN
    except OSError as error:
        cause = f"Cannot use {error.filename}: {error.strerror}. Check the path and its rights."
    print(visible(cause), file=sys.stderr)
    return COULD_NOT_RUN


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(visible(message))


def _parser() -> ArgumentParser:
    parser = _Parser(prog="tool-calling-lab", description="Tool Calling Lab's commands.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(name: str, run: Callable[[Namespace], int | None], purpose: str) -> ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.set_defaults(run=run)
        return command

    check = add("check", _check, "explain what a service would refuse in a request or a log")
    check.add_argument("file", metavar="FILE", help="any file that Transcript.load_all opens")
    check.add_argument("--api", choices=APIS, help="default: told from the content")
    serve = add("serve", _serve, "put the simulator on a loopback port")
    serve.add_argument("--port", type=int, default=8765, help="default: 8765; 0 takes a free one")
    preflight = add("doctor", _doctor, "check the installation, the mode, the keys and the models")
    preflight.add_argument("--send", action="store_true", help="try each live format; may be paid")
    init = add("init", _init, "copy the course to a folder, keeping every file that is there")
    init.add_argument("folder", metavar="DIR", type=_folder)
    new = add("new-lesson", _new_lesson, "add a lesson with a checked exercise to this copy")
    new.add_argument("title", metavar="TITLE")
    reset = add("reset", _reset, "put a lesson back as it came, keeping a copy of yours")
    reset.add_argument("lesson", metavar="LESSON", help="its number or name, such as 04")
    progress = add("progress", _progress, "show which exercises you, or your learners, have passed")
    progress.add_argument("folders", metavar="DIR", type=_folder, nargs="*")
    export = add("export", _export, "write the lessons and docs as HTML that needs only a browser")
    export.add_argument("folder", metavar="DIR", type=_folder)
    return parser


def _check(given: Namespace) -> int:
    chats = Transcript.load_all(given.file, given.api)
    status = FINE
    for number, chat in enumerate(chats, 1):
        if len(chats) > 1:
            _say(f"== Conversation {number} of {len(chats)}")
        problems = rules.check(chat)
        _say(*str(problems).split("\n"))
        for note in chat.notes:
            _say(f"Note: {note}")
        for request, exchange in enumerate(chat.log, 1):
            if exchange.failed:
                _say(f"Request {request} failed: {exchange.reason}")
        ended_badly = chat.log and chat.log[-1].failed
        if ended_badly or any(problem.severity == "error" for problem in problems):
            status = FOUND_A_FAULT
    return status


def _serve(given: Namespace) -> None:
    from toolkit.sim.service import serve

    serve(given.port)


def _doctor(given: Namespace) -> int:
    report = doctor.report()
    if given.send and report.ok:
        report = doctor.send(report, announce=_say)
    _say(*report.lines())
    return FINE if report.ok else FOUND_A_FAULT


def _init(given: Namespace) -> None:
    source = kit.current()
    if source is None or source == given.folder.resolve():
        source = kit.ROOT
    added, kept = folders.lay_out(source, given.folder)
    _say(
        f"Copied the course from {source}.",
        f"Files in {given.folder}: {added} added, {kept} already there and left alone.",
        "In that folder, `jupyter lab` opens the course and `pytest notebooks` tests it.",
    )


def _new_lesson(given: Namespace) -> None:
    lesson, exercises = folders.new_lesson(_own_copy(), given.title)
    _say(
        f"The lesson is {lesson}",
        f"Its exercise is checked by {exercises}",
        "Edit both. Then run all cells and save, so that `pytest` and `export` have its outputs.",
    )


def _reset(given: Namespace) -> None:
    lesson, copy = folders.reset(_own_copy(), given.lesson)
    _say(
        f"{lesson} is as it came." + (f" Your version is in {copy}." if copy else ""),
        "Is it open with unsaved edits? Save first (choose Overwrite), then run this again.",
        "Then, in JupyterLab, choose File > Reload Notebook from Disk.",
    )


def _progress(given: Namespace) -> None:
    shown = outcomes.table(given.folders) if given.folders else str(course.progress())
    _say(*shown.split("\n"))


def _export(given: Namespace) -> None:
    from toolkit.cli.export import export

    _say(f"Open {export(kit.current() or kit.ROOT, given.folder)} in a browser.")


def _own_copy() -> Path:
    if folder := kit.current():
        return folder
    if kit.IS_CHECKOUT:
        return kit.ROOT
    raise ToolkitError("Go to your copy of the course first, or make one with `init`.")


def _folder(text: str) -> Path:
    return Path(text).expanduser()


def _say(*lines: str) -> None:
    print(*map(visible, lines), sep="\n", flush=True)


def visible(text: str) -> str:
    """Text from a file or a server must not move the cursor, start a line or reorder one."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
