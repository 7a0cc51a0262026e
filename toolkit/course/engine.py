"""A checked exercise. The files in `notebooks/exercises/` are examples."""

import ast
import inspect
import linecache
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from textwrap import dedent
from typing import Any, Literal

from toolkit import templates
from toolkit.course import outcomes
from toolkit.course.cases import explain, run_case
from toolkit.guards.keys import redact

_TONES: dict[str, templates.Tone] = {"passed": "good", "wrong": "error", "help": "note"}
_HELP = "Stuck? `.hint()` gives a hint, and a stronger one each time."
# Process-wide, because a cell that is run again makes its exercise again.
_hints_given: Counter[str] = Counter()


@dataclass(frozen=True, repr=False)
class Card:
    """A verdict, a hint or a solution. It is true only for a check that passed."""

    status: Literal["passed", "wrong", "not_attempted", "help"]
    title: str
    lines: tuple[str, ...] = ()
    code: str = ""

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self.title, *self.lines, self.code]))

    def _repr_html_(self) -> str:
        return templates.card(_TONES.get(self.status, "neutral"), self.title, self.lines, self.code)


class Exercise:
    """A task with a check, staged hints and a solution.

    Args:
        name: What `course.exercise` finds it by. Start with the lesson's number.
        work: The name of the variable or function that the learner writes.
        cases: A label and a function, `def` or `async def`, for each thing to check. Each is given
            the work, and calls `expect`. They run in order until one fails.
        hints: From the gentlest to the strongest.
        solution: Source that stands alone and defines `work`.
        starter: Source for the work as it is handed out, which counts as not attempted. So do
            None, data that holds `...`, an empty function and NotImplementedError.
        seconds: How long each case may take.
        imports: Slow modules, which are imported before the clock starts.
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
        imports: Sequence[str] = ("openai.resources.chat", "anthropic.resources"),
    ) -> None:
        self.name = name
        self.work = work
        self.cases = cases
        self.hints = hints
        self.source = dedent(solution).strip()
        self.starter = dedent(starter).strip()
        self.seconds = seconds
        self.imports = imports

    def check(self, work: Any) -> Card:
        """Try the work on each case, offline. The card is true if it passed; see its `.status`."""
        if _has_gap(work):
            return _not_attempted(f"Replace each `...` in `{self.work}` and check again.")
        edit = f"Edit `{self.work}` and check again."
        if _is_blank(work) or (self.starter and _same(work, self.load(self.starter))):
            return _not_attempted(edit)
        for module in self.imports:
            import_module(module)
        passed: list[str] = []
        shown = ""
        for label, case in self.cases.items():
            error, printed = run_case(case, work, self.seconds)
            printed = printed and redact(f"It printed:\n{printed}")
            if isinstance(error, NotImplementedError) and not passed:
                return _not_attempted(f"{error} {edit}".strip(), printed)
            if error is not None:
                outcomes.note(self.name, failing=label)
                title = f"Not yet: case {len(passed) + 1} of {len(self.cases)} fails."
                lines = (*passed, f"Failed: {label}.", *map(redact, explain(error)), _HELP)
                return Card("wrong", title, lines, printed)
            passed.append(f"Passed: {label}.")
            shown = printed or shown
        outcomes.note(self.name, passed=True)
        return Card("passed", "Correct.", tuple(passed), shown)

    def hint(self) -> Card:
        """One more hint each time."""
        given = min(_hints_given[self.name] + 1, len(self.hints))
        _hints_given[self.name] = given
        outcomes.note(self.name, hints=given)
        lines = [f"{number}. {hint}" for number, hint in enumerate(self.hints[:given], 1)]
        if given < len(self.hints):
            lines.append("Run this again for the next.")
        else:
            lines.append("That is the last hint. `.solution()` shows one answer.")
        return Card("help", f"Hint {given} of {len(self.hints)}", tuple(lines))

    def solution(self) -> Card:
        """One right answer. Others pass too."""
        outcomes.note(self.name, saw_solution=True)
        return Card("help", "One solution", code=self.source)

    def load(self, source: str) -> Any:
        """Run source as a cell would, and return the work that it defines."""
        source = dedent(source)
        filename = f"<cell {hash(source)}>"
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        self._cell: dict[str, Any] = {"__name__": "__main__"}
        exec(compile(source, filename, "exec"), self._cell)
        return self._cell[self.work]

    def __repr__(self) -> str:
        return f"<Exercise {self.name}: use .check({self.work}), .hint() or .solution()>"


def _not_attempted(advice: str, printed: str = "") -> Card:
    lines = (f"{advice} `.hint()` gives a hint.",)
    return Card("not_attempted", "Not attempted yet.", lines, printed)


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
