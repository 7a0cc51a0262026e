"""What has run under each approval, kept on disk so that nothing runs twice on this machine.

A pause has a folder. It lists the calls of the batch, and gains a file as each starts and ends.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

from pydantic import TypeAdapter

from toolkit import settings
from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import canonical
from toolkit.formats.values import Call, Pause, Result
from toolkit.guards.identity import Function, code_of, full_name, origin

_RESULT = TypeAdapter(Result)


class Ticket:
    """The right of one call in a paused batch to run once."""

    def __init__(self, call: Call, path: Path, denial: str) -> None:
        self.refusal = denial  # why it may not run, if it may not
        self._call = call
        self._started = path.with_suffix(".started")
        self._ended = path.with_suffix(".json")
        self._claimed = False

    @property
    def used(self) -> bool:
        return self._started.exists()

    def claim(self, function: Function | None) -> bool:
        """True for the one caller, in any process, that may run the call."""
        with suppress(FileExistsError), self._started.open("x") as file:
            file.write(_fingerprint(function) if function else "")
            self._claimed = True
        return self._claimed

    def note_result(self, result: Result) -> None:
        if self._claimed:
            with suppress(OSError):  # the run has its result; a repeat is told that it is unknown
                self._ended.write_bytes(_RESULT.dump_json(result))

    def earlier_result(self, function: Function | None = None) -> Result:
        """What to send for a call that already ran. `function` is what would run it now."""
        call_id = self._call.id
        already = "This call already ran under an earlier approval, and was not run again."
        try:
            result = replace(_RESULT.validate_json(self._ended.read_bytes()), call_id=call_id)
        except (OSError, ValueError):  # it is still running, or its process was killed
            return Result.error(call_id, f"{already} Its outcome is unknown: check it.")
        if self._call.hosted:
            return Result.error(call_id, already)
        if function is None or self.refusal:
            text = f"{already} Its result was: {result.content}"
            return Result.error(call_id, text) if result.is_error else replace(result, content=text)
        if _fingerprint(function) != self._started.read_text():
            return Result.error(call_id, f"{already} The tool has changed since then.")
        return result


def tickets(pause: Pause, calls: Sequence[Call], use_approval: bool) -> dict[int, Ticket]:
    """A ticket for each call, by its number. `use_approval` ties the approval to these calls."""
    home = Path(settings.read().get("TOOLKIT_STATE_DIR", "~/.tool-calling-lab")).expanduser()
    folder = home / "approvals" / _digest(pause.token)
    # A call is known by what it asks, not by its id, which a change of format can rename.
    names = []
    seen: Counter[str] = Counter()
    for call in calls:
        asked = _digest(f"{call.name} {canonical(call.arguments)}")
        seen[asked] += 1
        names.append(f"{asked}-{seen[asked]}")
    covered = _first_use(folder, names) if use_approval else names
    issued = {}
    for number, (call, name) in enumerate(zip(calls, names, strict=True)):
        issued[number] = Ticket(call, folder / name, pause.denial(call.id))
        if name not in covered and not issued[number].refusal:
            issued[number].refusal = (
                "This approval was already used, for other calls, so this call did not run. "
                "Make it again to ask for a new approval."
            )
    return issued


def _first_use(folder: Path, names: list[str]) -> list[str]:
    """The calls that the approval was first used for: these, unless it has been used before."""
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = Path(mkdtemp(dir=folder.parent))
        (draft / "calls").write_text(" ".join(names))
        with suppress(OSError):  # of two processes, the first wins
            draft.rename(folder)
        rmtree(draft, ignore_errors=True)
        return (folder / "calls").read_text().split()
    except OSError as error:
        raise ToolkitError(
            f"Nothing ran, because the approval cannot be noted in {folder.parent}: "
            f"{error.strerror}. Set TOOLKIT_STATE_DIR to a folder that you can write to."
        ) from None


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:32]


def _fingerprint(fn: Function) -> str:
    """The same in every process: a function's name, its code, and the plain values fixed in it."""
    code = code_of(fn)
    values = [*getattr(code, "co_consts", ()), *getattr(fn, "args", ())]
    values += getattr(fn, "keywords", {}).values()
    with suppress(ValueError):  # a variable that is not yet assigned
        values += [cell.cell_contents for cell in getattr(origin(fn), "__closure__", None) or ()]
    # An instance's numbers, such as a balance, change with use.
    state = getattr(getattr(fn, "__self__", fn), "__dict__", {}).values()
    plain = [value for value in values if isinstance(value, str | int | float)]
    plain += [value for value in state if isinstance(value, str)]
    return _digest(ascii([full_name(fn), getattr(code, "co_code", b""), plain]))
