"""Strict mode, explained for one schema: what each provider refuses, and what we do about it."""

import json
from dataclasses import dataclass, field
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.formats.base import Wire, read_tool
from toolkit.formats.jsontext import Json, plain
from toolkit.formats.requests import WIRES
from toolkit.rules.problems import Problems, visible
from toolkit.rules.strict import Change, Conversion, strict_problems
from toolkit.settings import PROVIDERS
from toolkit.templates import render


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


class Explanation(dict[str, Outcome]):
    """An `Outcome` for `"openai"` and one for `"anthropic"`."""

    def __repr__(self) -> str:
        text = render("rules/templates/explanation.txt", outcomes=self.values(), pretty=_pretty)
        return "\n".join(map(visible, text.rstrip().split("\n")))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return render("rules/templates/explanation.html", outcomes=self.values(), pretty=_pretty)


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


def _pretty(schema: Json) -> str:
    return json.dumps(schema, indent=2, ensure_ascii=False)


def _outcome(schema: Json, wire: Wire) -> Outcome:
    title, problems = PROVIDERS[wire.PROVIDER].title, Problems(strict_problems(schema, wire))
    try:
        conversion = Conversion(schema, wire)
    except ToolkitError as error:
        return Outcome(title, problems, error=str(error))
    return Outcome(title, problems, conversion.schema, list(dict.fromkeys(conversion.changes)))
