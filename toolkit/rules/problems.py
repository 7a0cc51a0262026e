"""What a check finds, and how it is shown. The wording is in `catalog.toml`."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json

Place = tuple[str | int, ...]
Severity = Literal["error", "warning"]

_COLOURS = {"error": "220,60,60", "warning": "215,150,0", "none": "50,160,90"}
_SHOWN = 100


class Finding(NamedTuple):
    """A rule that applies at a place, with the facts that its wording needs."""

    rule: str
    place: Place
    facts: Json


def found(rule: str, place: Place, /, **facts: Any) -> Finding:
    """With `sure=False`, this instance is a warning whatever the rule's level."""
    return Finding(rule, place, facts)


@dataclass(frozen=True, slots=True)
class Problem:
    """An error is something the service refuses. A warning is something it may refuse."""

    severity: Severity
    rule: str
    path: str
    message: str
    fix: str
    index: int | None = field(default=None, repr=False)  # of the message, if it is in one

    def __str__(self) -> str:
        place = f" at {self.path}" if self.path else ""
        return f"{self.severity}{place} ({self.rule})\n  {self.message}\n  Fix: {self.fix}"


class Problems(list[Problem]):
    """A list of problems that displays as a report."""

    def __repr__(self) -> str:
        return "\n\n".join([self._headline(), *map(str, self)])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        if not self:
            return html_page(html_card("none", self._headline()))
        cards = "".join(map(_html_problem, self[:_SHOWN]))
        rest = f" The first {_SHOWN} are shown." if len(self) > _SHOWN else ""
        return html_page(f"<b>{self._headline()}</b>{rest}{cards}")

    def _headline(self) -> str:
        errors = sum(problem.severity == "error" for problem in self)
        counts = ((errors, "error"), (len(self) - errors, "warning"))
        said = " and ".join(f"{n} {word}{'s' * (n > 1)}" for n, word in counts if n)
        if not said:
            return "No problems found."
        return f"{said}. The service {'refuses' if errors else 'may refuse'} this."


def html_page(body: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em">{body}</div>'


def html_card(severity: str, body: str) -> str:
    # Inherited text on a translucent ground reads well in the light and the dark theme.
    colour = _COLOURS[severity]
    return (
        f'<div style="margin:6px 0;padding:6px 10px;border-left:4px solid rgb({colour});'
        f'background-color:rgba({colour},0.1);line-height:1.5;word-break:break-word">{body}</div>'
    )


def html_text(text: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", escape(text))


def _html_problem(problem: Problem) -> str:
    return html_card(
        problem.severity,
        f'<b>{problem.severity.title()}</b> <span style="font-family:monospace">'
        f'{escape(problem.path)}</span> <span style="opacity:0.75">({problem.rule})</span>'
        f"<div>{html_text(problem.message)}</div><div><b>Fix:</b> {html_text(problem.fix)}</div>",
    )


@cache
def catalog() -> dict[str, Json]:
    return tomllib.loads((files(__package__) / "catalog.toml").read_text(encoding="utf-8"))


def entry(rule: str, wire: Wire) -> Json | None:
    """The rule as it holds for one format, or None if that format does not have it."""
    shared = catalog()[rule]
    own = shared.get(wire.API, shared.get(wire.PROVIDER))
    return None if own is None else {"level": "error"} | shared | own


def path_of(place: Place) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return "".join(steps).removeprefix(".")


def fill(template: str, finding: Finding) -> str:
    place, facts = finding.place, finding.facts
    return template.format(
        path=path_of(place),
        dotted=".".join(map(str, place)),
        dotted_root=".".join(map(str, facts.get("root", ()))),
        i=next((step for step in place if isinstance(step, int)), None),
        verb="does not take" if facts.get("sure", True) else "may not take",
        **facts,
    )


def described(findings: Iterable[Finding], wire: Wire) -> list[tuple[Problem, Finding]]:
    """Put the findings that this format has a rule for into words, errors first."""
    pairs = []
    for finding in findings:
        if rule := entry(finding.rule, wire):
            refused = rule["level"] == "error" and finding.facts.get("sure", True)
            place = finding.place
            index = place[1] if len(place) > 1 and place[0] == wire.HISTORY else None
            problem = Problem(
                "error" if refused else "warning",
                finding.rule,
                path_of(place),
                fill(rule["message"], finding),
                fill(rule["fix"], finding),
                index if isinstance(index, int) else None,
            )
            pairs.append((problem, finding))
    return sorted(pairs, key=lambda pair: pair[0].severity)
