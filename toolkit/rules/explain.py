"""Strict mode, explained for one schema: what each provider refuses, and what we do about it."""

import json
from dataclasses import dataclass, field
from html import escape
from textwrap import indent
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.formats import WIRES
from toolkit.formats.base import Wire, read_tool
from toolkit.formats.jsontext import Json, dumps, plain
from toolkit.rules.problems import Problems, described, html_card, html_page, html_text
from toolkit.rules.schema_checks import judge
from toolkit.rules.strict import Change, Conversion
from toolkit.settings import PROVIDERS

_HEADLINES = {"error": "refuses", "warning": "may refuse", "none": "accepts"}


@dataclass(frozen=True)
class Outcome:
    """One provider's part. `schema` is None, and `error` says why, if there is no strict form."""

    problems: Problems
    schema: Json | None = None
    changes: list[Change] = field(default_factory=list)
    error: str = ""

    @property
    def checked_locally(self) -> list[str]:
        return [f"{change.path}: {change.local}" for change in self.changes if change.local]

    def sections(self) -> dict[str, list[str]]:
        refused, doubtful = (
            [f"{p.path or '(root)'}: {p.message}" for p in self.problems if p.severity == severity]
            for severity in ("error", "warning")
        )
        changed = [f"{change.path}: {change.what}, as {change.why}." for change in self.changes]
        told = {
            "Refused as it stands": refused,
            "May be refused": doubtful,
            "No strict form": [self.error] if self.error else [],
            "What the conversion changes": changed,
            "Now checked only locally": self.checked_locally,
        }
        return {heading: lines for heading, lines in told.items() if lines}

    @property
    def worst(self) -> str:
        return self.problems[0].severity if self.problems else "none"


class Explanation(dict[str, Outcome]):
    """An `Outcome` for `"openai"` and one for `"anthropic"`."""

    def __repr__(self) -> str:
        parts = []
        for provider, outcome in self.items():
            sections = outcome.sections()
            if outcome.schema:
                sections["Strict schema"] = [_pretty(outcome.schema)]
            parts.append(f"{PROVIDERS[provider].title} {_HEADLINES[outcome.worst]} it")
            for title, lines in sections.items():
                parts += [f"  {title}", *(indent(line, "    ") for line in lines)]
        return "\n".join(parts)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        columns = "".join(_html_column(PROVIDERS[name].title, part) for name, part in self.items())
        return html_page(f'<div style="display:flex;flex-wrap:wrap">{columns}</div>')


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
    findings = judge(dumps(schema), wire.PROVIDER, True, True).findings
    problems = Problems(problem for problem, _ in described(findings, wire))
    try:
        conversion = Conversion(schema, wire)
    except ToolkitError as error:
        return Outcome(problems, error=str(error))
    return Outcome(problems, conversion.schema, list(dict.fromkeys(conversion.changes)))


def _pretty(schema: Json) -> str:
    return json.dumps(schema, indent=2, ensure_ascii=False)


def _html_column(title: str, outcome: Outcome) -> str:
    worst = outcome.worst
    body = html_card(worst, f"<b>{title}</b> {_HEADLINES[worst]} this schema in strict mode.")
    for heading, lines in outcome.sections().items():
        items = "".join(f"<li>{html_text(line)}</li>" for line in lines)
        body += f'<div style="margin-top:8px"><b>{heading}</b></div><ul>{items}</ul>'
    if outcome.schema:
        body += (
            "<details><summary>Strict schema</summary>"
            f'<pre style="white-space:pre-wrap">{escape(_pretty(outcome.schema))}</pre></details>'
        )
    return f'<div style="flex:1 1 22em;margin:0 12px 12px 0">{body}</div>'
