"""A form for a tool's arguments, made from its schema. It lets you make a model's mistakes."""

from contextlib import suppress
from typing import Any

import ipywidgets as w

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts, loads
from toolkit.inspector.parts import Parts, Widget
from toolkit.views.words import clip

_FIELDS = 10  # further arguments share one box, which keeps the number of widgets fixed


class Form:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._fields: dict[str, tuple[Widget, bool]] = {}
        self._rest: list[Widget] = []
        self.box = parts.row("form")

    def build(self, schema: Json) -> None:
        old, self.box.children = list(self.box.children), ()
        self._parts.discard(old)
        properties, required = as_dict(schema.get("properties")), as_list(schema.get("required"))
        names = sorted(properties, key=lambda name: name not in required)
        self._fields = {
            name: self._field(name, _resolved(properties[name], schema), name in required)
            for name in names[:_FIELDS]
        }
        hint = f"A JSON object with any of: {clip(', '.join(names[_FIELDS:]), 300)}"
        self._rest = [self._parts.text("others", hint)] if names[_FIELDS:] else []
        self.box.children = [field for field, _ in self._fields.values()] + self._rest

    def _field(self, name: str, schema: Json, required: bool) -> tuple[Widget, bool]:
        """The control, and whether its text is the value as it stands."""
        label = clip(name, 40) + ("" if required else " (optional)")
        kind = as_text(schema.get("type"))
        if values := as_list(schema.get("enum")) or [True, False] * (kind == "boolean"):
            options = [(clip(as_text(v) or "null", 60), [v]) for v in values]
            options = options if required else [("(leave out)", []), *options]
            return self._parts.make(w.Dropdown, description=label, options=options), False
        shape = f"{kind or 'any value'} as JSON" if kind in ("", "array", "object") else kind
        hint = ": ".join(filter(None, [shape, as_text(schema.get("description"))]))
        return self._parts.text(label, clip(hint, 200)), kind == "string"

    def arguments(self) -> Json:
        """An empty box leaves its argument out."""
        given: Json = {}
        for name, (field, is_text) in self._fields.items():
            if field.value and isinstance(field.value, list):
                given[name] = field.value[0]
            elif field.value:
                given[name] = field.value if is_text else _parsed(field.value)
        for box in self._rest:
            if not isinstance(others := _parsed(box.value or "{}"), dict):
                raise ToolkitError('Write the other arguments as a JSON object: {"name": 1}.')
            given |= others
        return given


def _resolved(schema: Any, root: Json) -> Json:
    """See through a reference, and through the null that makes a value optional."""
    schema = as_dict(schema)
    branches = [branch for branch in dicts(schema.get("anyOf")) if branch.get("type") != "null"]
    schema = branches[0] | schema if len(branches) == 1 else schema
    name = as_text(schema.get("$ref")).removeprefix("#/$defs/")
    schema = as_dict(as_dict(root.get("$defs")).get(name)) | schema
    kinds = [kind for kind in as_list(schema.get("type")) if kind != "null"]
    return as_dict(schema) | ({"type": " or ".join(kinds)} if kinds else {})


def _parsed(text: str) -> Any:
    with suppress(ToolkitError):
        return loads(text)
    return text
