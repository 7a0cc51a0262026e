"""Reading JSON Schema: walking it, following its references, and saying why it is invalid."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import jsonschema_rs

from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dumps
from toolkit.formats.schemas import resolve
from toolkit.rules.problems import Place, path_of

COMBINERS = ("anyOf", "oneOf", "allOf")
DEFINITIONS = ("$defs", "definitions")
TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")

_MAPS = {"properties", "patternProperties", "dependentSchemas", *DEFINITIONS}
_NESTED = {
    *COMBINERS,
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "not"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "if", "then", "else"),
}
# Keywords that say nothing about which values are valid.
ANNOTATIONS = {
    *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
    *("$schema", "$id", "$comment", "$anchor", "contentEncoding", "contentMediaType"),
    *DEFINITIONS,
}
BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
KEYWORDS = {
    *("type", "enum", "const", "$ref", "required", "format", "pattern", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains"),
    *("minProperties", "maxProperties", "dependentRequired", "dependencies"),
    *(ANNOTATIONS | BOUNDS | _MAPS | _NESTED),
}
_SPELLINGS = {
    **dict.fromkeys(("dict", "map", "hashmap"), "object"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("tuple", "list", "set", "arraylist"), "array"),
    **dict.fromkeys(("int", "long"), "integer"),
    **dict.fromkeys(("str", "text", "char"), "string"),
    "bool": "boolean",
    "none": "null",
    **{name: name for name in TYPES},
}


def walk(schema: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """The schema and each one inside it. Property names and example values are not schemas."""
    pending = [(place, schema)]
    while pending:
        place, node = pending.pop()
        yield place, node
        inside: list[tuple[Place, Any]] = []
        for key, value in as_dict(node).items():
            if key in _MAPS:
                inside += (((*place, key, name), one) for name, one in as_dict(value).items())
            elif key in _NESTED and isinstance(value, list):
                inside += (((*place, key, number), one) for number, one in enumerate(value))
            elif key in _NESTED and (key == "items" or isinstance(value, dict)):
                inside.append(((*place, key), value))
        pending += reversed(inside)


def types_of(node: Json) -> list[Any]:
    kind = node.get("type", [])
    return kind if isinstance(kind, list) else [kind]


def is_object(node: Json) -> bool:
    return "object" in types_of(node) or ("properties" in node and "type" not in node)


def alternatives(nodes: list[Any], root: Any) -> list[Json]:
    """These schemas and all that they stand for, through references and combiners."""
    seen: dict[int, Json] = {}
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, dict) and id(node) not in seen:
            seen[id(node)] = node
            pending.append(resolve(node.get("$ref"), root))
            pending += (branch for key in COMBINERS for branch in as_list(node.get(key)))
    return list(seen.values())


def admits_null(schema: Any, root: Any) -> bool:
    verdicts: dict[int, bool] = {}

    def admits(node: Any) -> bool:
        if not isinstance(node, dict):
            return node is not False
        if id(node) not in verdicts:
            verdicts[id(node)] = False  # ends a circle of references
            verdicts[id(node)] = (
                ("type" not in node or "null" in types_of(node))
                and None in as_list(node.get("enum", [None]))
                and node.get("const") is None
                and admits(resolve(node.get("$ref"), root))
                and all(map(admits, as_list(node.get("allOf"))))
                and all(any(map(admits, as_list(node.get(key, [True])))) for key in COMBINERS[:2])
            )
        return verdicts[id(node)]

    return admits(schema)


@cache
def _meta_validator() -> Any:
    meta = {"$ref": "https://json-schema.org/draft/2020-12/schema"}
    return jsonschema_rs.Draft202012Validator(meta, validate_formats=False, offline=True)


def invalid_parts(schema: Any) -> Iterator[tuple[Place, Any, str, str]]:
    """Each breach of JSON Schema 2020-12: its place, the value, what is wrong, what to do."""
    errors = {tuple(error.instance_path): error for error in _meta_validator().iter_errors(schema)}
    for place, error in errors.items():
        value, why, advice = error.instance, error.message[:200], "Correct or remove this keyword."
        is_keyword = place[-2:-1] != ("properties",)
        if place[-1:] == ("type",) and is_keyword and not isinstance(value, dict):
            why, advice = _misspelt(value)
        elif place[-1:] == ("required",) and isinstance(value, bool):
            advice = "List the property's name in its object's `required`."
        elif place[-1:] == ("items",) and isinstance(value, list):
            advice = "Use `prefixItems` for a tuple."
        yield place, value, why, advice


def _misspelt(value: Any) -> tuple[str, str]:
    name = next((one for one in as_list(value) if one not in TYPES), value)
    why = f"{dumps(name).decode()} is not a JSON Schema type"
    if spelling := _SPELLINGS.get(as_text(name).lower() or "none"):
        return why, f'Write "{spelling}".'
    if as_text(name).lower() == "any":
        return why, "To allow any value, leave `type` out: {}."
    return why, f"Use one of: {', '.join(TYPES)}."


def schema_faults(schema: Any) -> list[str]:
    """Why a hand-written tool schema cannot be registered. Nothing is ever fetched."""
    if not isinstance(schema, dict):
        return ['At the root: a schema is an object, such as {"type": "object", "properties": {}}.']
    faults = []
    try:
        jsonschema_rs.validator_for(schema, offline=True)
    except ValueError as error:
        # The validator stops at one fault, and names no place for a reference.
        faults = [f"{_at(place)}: {why}. {fix}" for place, _, why, fix in invalid_parts(schema)]
        faults += _reference_faults(schema)
        where = _at(tuple(getattr(error, "instance_path", ())))
        faults = faults or [f"{where}: {getattr(error, 'message', error)}."]
    if schema and not faults and not any(map(is_object, alternatives([schema], schema))):
        faults.append('At the root: arguments are an object, so it needs "type": "object".')
    return faults


def _at(place: Place) -> str:
    return f"At {path_of(place) or 'the root'}" + " (at the root)" * (len(place) == 1)


def _reference_faults(schema: Json) -> Iterator[str]:
    for place, node in walk(schema):
        ref = as_dict(node).get("$ref")
        if isinstance(ref, str) and resolve(ref, schema) is None:
            why = "leads nowhere" if ref.startswith("#") else "is remote, and is never fetched"
            yield f"{_at((*place, '$ref'))}: {ref!r} {why}. Put the definition under `$defs`."
