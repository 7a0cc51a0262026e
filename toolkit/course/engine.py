'''Checked exercises. Lesson NN lists its own as `EXERCISES` in `exercises/lessonNN.py`:

    def negative(double):
        expect(double(-2) != 4, "You squared the number. Multiply it by 2.")
        expect(double(-2) == -4, f"`double(-2)` gave {double(-2)!r}, not -4.")

    EXERCISES = [
        Exercise(
            name="04_double",
            work="double",
            cases={"a negative number": negative},
            hints=("Which operator multiplies?",),
            solution="""
                def double(n):
                    return 2 * n
            """,
        )
    ]

The notebook has `doubling = course.exercise("04_double")` and `doubling.check(double)`.
'''

import ast
import importlib
import inspect
import linecache
import re
import sysconfig
import traceback
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent, shorten
from typing import Any

from toolkit.course.cards import Card
from toolkit.course.contain import Wrong, contain
from toolkit.errors import ToolkitError
from toolkit.guards.keys import redact

_LIBRARIES = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))


def expect(condition: object, mistake: str) -> None:
    """Fail the case unless `condition` holds. Backticks in `mistake` mark code."""
    if not condition:
        raise Wrong(mistake)


class Exercise:
    """A task with a check, staged hints and a solution.

    `solution` is source that stands alone and defines the name `work`. Each case, `def` or
    `async def`, is given the learner's work; they run in order until one fails. Work counts as
    not attempted if it is None, is data that holds `...`, is an empty function, raises
    NotImplementedError, or is unchanged from `starter`, which is source like `solution`.
    """

    def __init__(
        self,
        *,
        name: str,
        work: str,
        cases: Mapping[str, Callable[[Any], object]],
        hints: Sequence[str],
        solution: str,
        starter: str = "",
        seconds: float = 10,
    ) -> None:
        self.name, self.work, self.cases, self.hints = name, work, cases, hints
        self.source, self.starter = dedent(solution).strip(), dedent(starter).strip()
        self.seconds = seconds
        self._hints_given = 0

    def check(self, work: Any) -> Card:
        """Try the work on each case, offline. The card is true if it passed; see its `.status`."""
        if _has_gap(work):
            return self._not_attempted(task="Replace each `...` in")
        if _is_blank(work) or (self.starter and _same(work, self.load(self.starter))):
            return self._not_attempted()
        passed: list[str] = []
        shown = ""
        for label, case in self.cases.items():
            error, printed = contain(partial(case, work), self.seconds)
            shown = redact(f"It printed:\n{printed.rstrip()}") if printed.strip() else shown
            if isinstance(error, NotImplementedError):
                return self._not_attempted(shown)
            if error is not None:
                title = f"Not yet: case {len(passed) + 1} of {len(self.cases)} fails."
                lines = (*passed, f"Failed: {label}.", redact(_mistake(error)))
                return Card("wrong", title, lines, shown if printed.strip() else "")
            passed.append(f"Passed: {label}.")
        return Card("passed", "Correct.", tuple(passed), shown)

    def hint(self) -> Card:
        """One more hint each time."""
        given = self._hints_given = min(self._hints_given + 1, len(self.hints))
        more = "Run this again for the next." if given < len(self.hints) else ""
        lines = [f"{n}. {hint}" for n, hint in enumerate(self.hints[:given], 1)]
        closing = more or "That is the last hint. `.solution()` shows one answer."
        return Card("help", f"Hint {given} of {len(self.hints)}", (*lines, closing))

    def solution(self) -> Card:
        """One right answer. Others pass too."""
        return Card("help", "One solution", code=self.source)

    def load(self, source: str) -> Any:
        """Run source as a cell would, and return the work that it defines."""
        source = dedent(source)
        filename, scope = f"<cell {hash(source)}>", {"__name__": "__main__"}
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        exec(compile(source, filename, "exec"), scope)
        return scope[self.work]

    def _not_attempted(self, shown: str = "", task: str = "Edit") -> Card:
        advice = f"{task} `{self.work}` and check again. `.hint()` gives a hint."
        return Card("not_attempted", "Not attempted yet.", (advice,), shown)

    def __repr__(self) -> str:
        return f"<Exercise {self.name}: use .check({self.work}), .hint() or .solution()>"


def exercise(name: str) -> Exercise:
    """The exercise with this name, such as "09_fold". It starts with its lesson's number."""
    module = f"toolkit.course.exercises.lesson{str(name)[:2]}"
    known = re.match(r"\d\d_", str(name)) and find_spec(module)
    found = {e.name: e for e in importlib.import_module(module).EXERCISES} if known else {}
    if name not in found:
        choices = ", ".join(found) or "a name that starts with a lesson's number, such as 09_fold"
        raise ToolkitError(f"There is no exercise {name!r}. Use {choices}.")
    fresh: Exercise = copy(found[name])
    return fresh


def _is_blank(work: Any) -> bool:
    if not (tree := _tree(work)):
        return work is None
    nodes = [line.value if isinstance(line, ast.Expr) else line for line in tree.body]
    return all(isinstance(node, ast.Pass | ast.Constant) for node in nodes)


def _has_gap(value: Any, depth: int = 20) -> bool:
    parts = [*value, *value.values()] if isinstance(value, dict) else value
    if depth and isinstance(parts, list | tuple | set):
        return any(_has_gap(part, depth - 1) for part in parts if part is not value)
    return value is ...


def _same(work: Any, starter: Any) -> bool:
    if (mine := _tree(work)) and (given := _tree(starter)):
        return ast.dump(mine) == ast.dump(given)
    return type(work) is type(starter) and repr(work) == repr(starter)


def _tree(work: Any) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    """A function without its comments and layout."""
    try:
        tree = ast.parse(dedent(inspect.getsource(work))).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    return tree if isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef) else None


def _mistake(error: BaseException) -> str:
    if isinstance(error, Wrong):
        return str(error)[:1500]
    if isinstance(error, SystemExit):
        return "It tried to exit Python. Return a value instead."
    body = getattr(error, "body", None)
    if isinstance(body, dict) and hasattr(error, "status_code"):
        said = body["error"] if isinstance(body.get("error"), dict) else body
        return f"The service answered {vars(error)['status_code']}: {said.get('message')}"
    frames = traceback.extract_tb(error.__traceback__)
    own = [f.line for f in frames if f.line and not f.filename.startswith(_LIBRARIES)]
    said = re.sub(r"toolkit\.\S+<locals>\.", "", f"{type(error).__name__}: {error}"[:2000])
    what = shorten(said, 400).removesuffix(":")
    if own:
        return f"The line `{own[-1]}` raised {what}"
    return f"The check could not use your work, or what it returned. {what}"
