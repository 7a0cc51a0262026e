"""One tool, and the validation that stands between a call and its function."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jsonschema_rs
from pydantic_core import ValidationError, from_json

from toolkit import rules
from toolkit.errors import ToolError
from toolkit.formats.jsontext import Json, as_dict, as_list, dicts, dumps
from toolkit.formats.values import Definition

_MOST_FAULTS = 8


@dataclass(frozen=True)
class Tool:
    definition: Definition
    accepts: Json  # the schema that arguments are validated against, whatever the provider is sent
    binder: Callable[[Json], Callable[[], Any]]
    author: str  # tells a re-run cell from another function that claims the name
    timeout: float | None
    approval: bool

    @cached_property
    def _validator(self) -> Any:
        return jsonschema_rs.validator_for(self.accepts, offline=True)

    def parse(self, text: str) -> Json:
        """The arguments, if they fit the schema. No code of the user's runs here."""
        try:
            arguments = from_json(text, allow_inf_nan=False)
        except ValueError as error:
            raise self._invalid([f"they are not valid JSON ({error})"]) from None
        if not isinstance(arguments, dict):
            raise self._invalid(["they must be one JSON object"])
        if self.definition.strict:
            arguments = rules.drop_strict_nulls(arguments, self.accepts)
        if not self._validator.is_valid(arguments):
            errors = self._validator.iter_errors(arguments)
            raise self._invalid([fault for error in errors for fault in _faults(error)])
        return dict(arguments)

    def bind(self, text: str) -> Callable[[], Any]:
        try:
            return self.binder(self.parse(text))
        except ValidationError as error:
            raise self._invalid([_at(e["loc"], e["msg"]) for e in error.errors()]) from None

    def _invalid(self, faults: list[str]) -> ToolError:
        required = as_list(self.accepts.get("required"))
        expected = ", ".join(
            f"{name} ({_kind(schema)}{'' if name in required else ', optional'})"
            for name, schema in as_dict(self.accepts.get("properties")).items()
        )
        return ToolError(
            f"Invalid arguments for {self.definition.name}: {'; '.join(faults[:_MOST_FAULTS])}. "
            f"It takes {expected or 'no arguments'}. It did not run; fix the call and try again."
        )


def _faults(error: Any) -> Iterator[str]:
    # An optional value is `anyOf` it or null. The useful complaint is the first branch's.
    branches = [b for b in getattr(error.kind, "context", None) or () if not _wants_null(b)]
    if len(branches) == 1:
        for inner in branches[0]:
            yield from _faults(inner)
    elif options := getattr(error.kind, "options", None):
        given = dumps(error.instance).decode()
        yield _at(error.instance_path, f"{given:.80} is not one of {_listed(options)}")
    else:
        text = error.message
        yield _at(error.instance_path, text if len(text) < 300 else f"{text[:80]}...{text[-200:]}")


def _wants_null(branch: list[Any]) -> bool:
    return [getattr(error.kind, "types", None) for error in branch] == [["null"]]


def _at(path: Any, fault: str) -> str:
    return f"{'.'.join(map(str, path))}: {fault}" if path else fault


def _listed(values: list[Any]) -> str:
    return ", ".join(dumps(value).decode() for value in values)


def _kind(schema: Any) -> str:
    schema = as_dict(schema)
    if "enum" in schema:
        return f"one of {_listed(schema['enum'])}"
    kind = schema.get("type") or [_kind(branch) for branch in dicts(schema.get("anyOf"))] or "any"
    return kind if isinstance(kind, str) else " or ".join(kind)
