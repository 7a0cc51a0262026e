"""What has run under each approval, kept on disk so that nothing runs twice on this machine."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from uuid import uuid4

from pydantic import TypeAdapter

from toolkit import settings
from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import canonical
from toolkit.formats.values import APPROVED, Call, Pause, Result


@dataclass(frozen=True)
class Run:
    """A call that was started. It has no result while it runs, or if its process was killed."""

    function: str = ""
    result: Result | None = None

    def report(self, call_id: str, situation: str) -> Result:
        """Tell the model that the call already ran, and how that went."""
        if self.result is None:
            return Result.error(
                call_id,
                "This call already ran, or is running, under this approval. Its outcome is "
                "unknown here. Check before repeating it.",
            )
        text = f"This call already ran, {situation}. Its result was: {self.result.content}"
        if self.result.is_error or self.result.content == APPROVED:
            return Result.error(call_id, text)
        return Result(call_id, text, images=self.result.images)


class Ledger:
    """The runs of one paused batch. Calls are given by their number in `calls`."""

    def __init__(self, pause: Pause, calls: Sequence[Call]) -> None:
        home = settings.read().get("TOOLKIT_STATE_DIR", "~/.tool-calling-lab")
        self._folder = Path(home).expanduser() / "approvals" / _digest(pause.token)
        # By what a call asks, not by its id, which a change of format can rename.
        self._names = []
        seen: Counter[str] = Counter()
        for call in calls:
            asked = _digest(f"{call.name} {canonical(call.arguments)}")
            seen[asked] += 1
            self._names.append(f"{asked}-{seen[asked]}")

    def open(self) -> None:
        """Note which calls the approval is for, unless it has been used before."""
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = Path(mkdtemp(dir=self._folder.parent))
            (draft / "calls").write_text(" ".join(self._names))
            with suppress(OSError):  # of two processes, the first wins
                draft.rename(self._folder)
            rmtree(draft, ignore_errors=True)
            self._covered = (self._folder / "calls").read_text().split()
        except OSError as error:
            raise ToolkitError(
                f"Nothing ran, because the approval cannot be noted in {self._folder.parent}: "
                f"{error.strerror}. Set TOOLKIT_STATE_DIR to a folder that you can write to."
            ) from None

    def covers(self, number: int) -> bool:
        return self._names[number] in self._covered

    def claim(self, number: int) -> bool:
        """True for the one caller, in any process, that may run this call."""
        try:
            (self._folder / f"{self._names[number]}.started").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def finish(self, number: int, function: str, result: Result) -> None:
        draft = self._folder / uuid4().hex
        draft.write_text(json.dumps(asdict(Run(function, result))))
        draft.replace(self._folder / f"{self._names[number]}.json")

    def earlier_run(self, number: int, call_id: str) -> Run | None:
        if not (self._folder / f"{self._names[number]}.started").exists():
            return None
        try:
            saved = (self._folder / f"{self._names[number]}.json").read_bytes()
            run = TypeAdapter(Run).validate_json(saved)
        except (OSError, ValueError):
            return Run()
        return replace(run, result=run.result and replace(run.result, call_id=call_id))


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:32]
