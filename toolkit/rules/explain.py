"""Strict mode, explained for one schema: what each provider refuses, and what we do about it."""

import json
from dataclasses import dataclass, field
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.formats import WIRES
from toolkit.formats.base import Wire, read_tool
from toolkit.formats.jsontext import Json, plain
from toolkit.rules.problems import Problems, visible
from toolkit.rules.strict import Change, Conversion, strict_problems
from toolkit.settings import PROVIDERS
from toolkit.templates import render

_VERBS = {"error": "refuses", "warning": "may refuse", "good": "accepts"}


@dataclass
class Outcome:
    """One provider's part. `schema` is None, and `error` says why, if there is no strict form."""

    provider: str
    problems: Problems
    schema: Json | None = None
    changes: list[Change] = field(default_factory=list)
    error: str = ""

    @property
    def checked_locally(self) -> list[str]:
        return [f"{change.path}: {change.local}" for change in self.changes if change.local]

    @property
    def tone(self) -> str:
        return self.problems[0].severity if self.problems else "good"

    @property
    def headline(self) -> str:
        return f"{self.provider} {_VERBS[self.tone]}"

    @property
    def schema_text(self) -> str:
        return json.dumps(self.schema, indent=2, ensure_ascii=False)

    def sections(self) -> dict[str, list[str]]:
        told: dict[str, list[str]] = {"Refused as it stands": [], "May be refused": []}
        for problem in self.problems:
            heading = "Refused as it stands" if problem.severity == "error" else "May be refused"
            told[heading].append(f"{problem.path or '(root)'}: {problem.message}")
        told["No strict form"] = [self.error] if self.error else []
        told["What the conversion changes"] = list(map(str, self.changes))
        told["Now checked only locally"] = self.checked_locally
        return {heading: lines for heading, lines in told.items() if lines}


class Explanation(dict[str, Outcome]):
    """An `Outcome` for `"openai"` and one for `"anthropic"`."""

    def __repr__(self) -> str:
        parts = []
        for outcome in self.values():
            sections = outcome.sections()
            if outcome.schema:
                sections["Strict schema"] = outcome.schema_text.split("\n")
            parts.append(f"{outcome.headline} it")
            for title, lines in sections.items():
                parts += [f"  {title}", *(f"    {visible(line)}" for line in lines)]
        return "\n".join(parts)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return render("rules/templates/explanation.html", outcomes=self.values())


def explain_strict(schema_or_tool: Any) -> Explanation:
    """Explain strict mode for a JSON Schema, or for a tool definition in any format's shape."""
    if not isinstance(schema_or_tool, dict):
        raise ToolkitError(
            "explain_strict takes a JSON Schema or one tool definition, such as "
            'tools.schemas("openai-chat")[0] from a registry that is not strict.'
        )
    given = plain(schema_or_tool)
    tool = read_tool(given)
    schema = tool.schema if tool else given
    wires = {wire.PROVIDER: wire for wire in WIRES.values()}
    return Explanation({provider: _outcome(schema, wire) for provider, wire in wires.items()})


def _outcome(schema: Json, wire: Wire) -> Outcome:
    title, problems = PROVIDERS[wire.PROVIDER].title, Problems(strict_problems(schema, wire))
    try:
        conversion = Conversion(schema, wire)
    except ToolkitError as error:
        return Outcome(title, problems, error=str(error))
    return Outcome(title, problems, conversion.schema, list(dict.fromkeys(conversion.changes)))
