"""Putting the values that were found into the shape of the schema."""

import math
from typing import Any

from toolkit.formats.jsontext import Json, as_dict, as_list, as_text
from toolkit.sim.standin.slots import MAX_DEPTH, Path, is_nullable, options_of, resolve, type_of

Row = dict[Path, Any]

_BLANK_FORMATS = {
    "date": "1970-01-01",
    "date-time": "1970-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "email": "unknown@example.invalid",
    "uuid": "00000000-0000-0000-0000-000000000000",
}


def build(given: Any, root: Json, row: Row, path: Path = ()) -> Any:
    """The value at `path`. What the schema demands and the row lacks is null, default or blank."""
    if path in row:
        return row[path]
    schema = resolve(given, root)
    mentioned = {key[len(path)] for key in row if key[: len(path)] == path}
    if path and not mentioned and (is_nullable(given) or "default" in schema):
        return None if is_nullable(given) else schema["default"]
    if len(path) >= MAX_DEPTH:
        return None
    if type_of(schema) == "array":
        item = schema.get("items")
        least = min(_bound(schema, "minItems", 0), 20)
        return [build(item, root, {}, (*path, "item"))] * int(least) if least else []
    if type_of(schema) != "object":
        return _blank(schema)
    return {
        name: build(inner, root, row, (*path, name))
        for name, inner in as_dict(schema.get("properties")).items()
        if name in mentioned or name in as_list(schema.get("required"))
    }


def _blank(schema: Json) -> Any:
    if options := options_of(schema):
        return options[0]
    if type_of(schema) == "boolean":
        return False
    if type_of(schema) == "string":
        filler = "?" * int(min(_bound(schema, "minLength", 0), 100))
        return _BLANK_FORMATS.get(as_text(schema.get("format")), filler)
    low = max(_bound(schema, "minimum", -math.inf), _bound(schema, "exclusiveMinimum", -math.inf))
    high = min(_bound(schema, "maximum", math.inf), _bound(schema, "exclusiveMaximum", math.inf))
    step = 1 if type_of(schema) == "integer" else min(1, (high - low) / 2)
    low += step * ("exclusiveMinimum" in schema)
    high -= step * ("exclusiveMaximum" in schema)
    return min(max(0, low), high)


def _bound(schema: Json, keyword: str, default: float) -> float:
    value = schema.get(keyword)
    return value if isinstance(value, int | float) else default
