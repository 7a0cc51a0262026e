"""What a check finds, and how it is shown. The wording is in `data/catalog.toml`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json
from toolkit.rules.models import load_table

Place = tuple[str | int, ...]

CATALOG = load_table("catalog")
_MOST_SHOWN = 100


class Finding(NamedTuple):
    """A rule that applies at a place, with the facts that its wording needs."""

    rule: str
    place: Place
    facts: Json


Findings = Iterator[Finding]


def found(rule: str, place: Place, /, **facts: Any) -> Finding:
    """`sure=False` makes this instance a warning. `case=` picks one of the rule's wordings."""
    return Finding(rule, place, facts)


@dataclass(frozen=True, slots=True)
class Problem:
    """An error is something the service refuses. A warning is something it may refuse."""

    severity: Literal["error", "warning"]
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
        from toolkit.templates import render  # jinja2 is slow to import

        path = "rules/templates/problems.html"
        return render(path, headline=self._headline(), problems=self, most=_MOST_SHOWN)

    def _headline(self) -> str:
        if not self:
            return "No problems found."
        errors = sum(problem.severity == "error" for problem in self)
        counts = {"error": errors, "warning": len(self) - errors}
        said = [f"{n} {word}{'s' if n > 1 else ''}" for word, n in counts.items() if n]
        return f"{' and '.join(said)}. The service {'refuses' if errors else 'may refuse'} this."


def entry(rule: str, wire: Wire) -> Json | None:
    """The rule as it holds for one format, or None if that format does not have it."""
    shared = CATALOG[rule]
    own = shared.get(wire.API, shared.get(wire.PROVIDER))
    return None if own is None else {"level": "error"} | shared | own


def path_of(place: Place) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return "".join(steps).removeprefix(".")


def visible(text: str) -> str:
    """Spell out control characters, so that text from a log cannot drive a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def fill(template: str, finding: Finding) -> str:
    place, facts = finding.place, finding.facts
    text = template.format(
        path=path_of(place),
        dotted=".".join(map(str, place)),
        dotted_root=".".join(map(str, facts.get("root", ()))),
        i=next((step for step in place if isinstance(step, int)), None),
        verb="does not take" if facts.get("sure", True) else "may not take",
        **facts,
    )
    return visible(text)


def described(findings: Iterable[Finding], wire: Wire) -> list[tuple[Problem, Finding, Json]]:
    """Each finding that this format has a rule for: in words, itself, its rule. Errors first."""
    told = {}
    for finding in findings:
        if not (rule := entry(finding.rule, wire)):
            continue
        place, facts = finding.place, finding.facts
        rule |= rule.get("cases", {}).get(facts.get("case"), {})
        if not facts.get("sure", True):
            rule["level"] = "warning"
        index = place[1] if len(place) > 1 and place[0] == wire.HISTORY else None
        problem = Problem(
            "error" if rule["level"] == "error" else "warning",
            finding.rule,
            fill("{path}", finding),
            fill(rule["message"], finding),
            fill(rule["fix"], finding),
            index if isinstance(index, int) else None,
        )
        told[problem] = (problem, finding, rule)
    return sorted(told.values(), key=lambda one: one[0].severity)
