"""Reading JSON Schema: walking it, saying why it is invalid, and where it admits null."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from toolkit.formats.flatten import ANNOTATIONS, expand, types_of
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dumps
from toolkit.formats.schemas import resolve, validator
from toolkit.rules.models import load_table
from toolkit.rules.problems import Place, path_of

TABLE = load_table("schemas")
COMBINERS = ("anyOf", "oneOf", "allOf")
TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_MAPS, _NESTED = set(TABLE["maps"]), set(TABLE["nested"])
KEYWORDS = {*ANNOTATIONS, *_MAPS, *_NESTED, *TABLE["constraints"]}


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


def is_object(node: Json) -> bool:
    return "object" in types_of(node) or ("properties" in node and "type" not in node)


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
    return validator({"$ref": "https://json-schema.org/draft/2020-12/schema"})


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
    for kind, spellings in TABLE["spellings"].items():
        if as_text(name).lower() in (kind, *spellings):
            return why, f'Write "{kind}".'
    if as_text(name).lower() == "any":
        return why, "To allow any value, leave `type` out: {}."
    return why, f"Use one of: {', '.join(TYPES)}."


def schema_faults(schema: Any) -> list[str]:
    """Why a hand-written tool schema cannot be registered. Nothing is ever fetched."""
    if not isinstance(schema, dict):
        return ['At the root: a schema is an object, such as {"type": "object", "properties": {}}.']
    faults = []
    try:
        validator(schema)
    except ValueError as error:
        # The validator stops at one fault, and names no place for a reference.
        faults = [f"{_at(place)}: {why}. {fix}" for place, _, why, fix in invalid_parts(schema)]
        faults += _reference_faults(schema)
        where = _at(tuple(getattr(error, "instance_path", ())))
        faults = faults or [f"{where}: {getattr(error, 'message', error)}."]
    if schema and not faults and not any(map(is_object, expand([schema], schema, COMBINERS))):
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


def drop_strict_nulls(arguments: Any, schema: Json) -> Any:
    """A copy without the nulls given for optional properties that do not admit null.

    In OpenAI's strict mode, that is how the model leaves an argument out. `schema` is the
    original, not its strict form.
    """
    return _without_nulls(arguments, [schema], schema)


def _without_nulls(value: Any, nodes: list[Any], root: Json) -> Any:
    if not nodes or not isinstance(value, dict | list):
        return value
    nodes = expand(nodes, root, COMBINERS)
    if isinstance(value, list):
        return [
            _without_nulls(item, [_item_schema(node, number) for node in nodes], root)
            for number, item in enumerate(value)
        ]
    objects = [node for node in nodes if isinstance(node.get("properties"), dict)]
    if len(objects) > 1:
        objects = [node for node in objects if _may_be(value, node["properties"])]
        # In strict form a branch of a union has exactly its own keys.
        objects = [node for node in objects if node["properties"].keys() == value.keys()] or objects
    kept = {}
    for name, item in value.items():
        owners = [node for node in objects if name in node["properties"]]
        inner = [node["properties"][name] for node in owners]
        optional = item is None and any(name not in as_list(o.get("required")) for o in owners)
        if not optional or any(admits_null(one, root) for one in inner):
            others = [] if inner else [node.get("additionalProperties") for node in nodes]
            kept[name] = _without_nulls(item, inner or others, root)
    return kept


def _item_schema(node: Json, number: int) -> Any:
    first = as_list(node.get("prefixItems", node.get("items")))
    return first[number] if number < len(first) else node.get("items")


def _may_be(value: Json, properties: Json) -> bool:
    """Whether the value agrees with the tags, such as `kind: "cat"`, that tell branches apart."""
    tags = ((value.get(name), as_dict(schema)) for name, schema in properties.items())
    return all(
        given is None or (tag.get("const", given) == given and given in tag.get("enum", [given]))
        for given, tag in tags
    )
