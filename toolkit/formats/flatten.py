"""Reading what a JSON Schema allows, through its references and combiners."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from toolkit.formats.jsontext import Json, as_dict, as_list, as_text
from toolkit.formats.schemas import resolve

# Nested types are written out in place, unless that takes more copies of each than this.
_MOST_COPIES = 8
DEFINITIONS = ("$defs", "definitions")
# Keywords that say nothing about which values are valid.
ANNOTATIONS = {
    *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
    *("$schema", "$id", "$comment", "$anchor", "contentEncoding", "contentMediaType"),
    *DEFINITIONS,
}


def types_of(schema: Json) -> list[Any]:
    kind = schema.get("type", [])
    return kind if isinstance(kind, list) else [kind]


def expand(schemas: Iterable[Any], root: Any, combiners: Iterable[str]) -> list[Json]:
    """These schemas, and each one that they reach through `$ref` and `combiners`, once."""
    seen: dict[int, Json] = {}
    pending = list(schemas)[::-1]
    while pending:
        schema = pending.pop()
        if isinstance(schema, dict) and id(schema) not in seen:
            seen[id(schema)] = schema
            branches = [branch for key in combiners for branch in as_list(schema.get(key))]
            pending += reversed([resolve(schema.get("$ref"), root), *branches])
    return list(seen.values())


def flatten(schema: Any, root: Any) -> Json:
    """A copy with its `$ref` followed and its `allOf` merged. The outermost description wins.

    Only constraints that conflict stay under `allOf`, and only a broken reference under `$ref`.
    """
    whole: Json = {}
    for part in expand([schema], root, ["allOf"]):
        for key, value in part.items():
            if key == "allOf" or (key == "$ref" and resolve(value, root) is not None):
                continue
            if key not in whole:
                whole[key] = value
            elif key not in ANNOTATIONS and whole[key] != value:
                whole |= _merge(key, whole, part)
    return whole


def _merge(key: str, ours: Json, theirs: Json) -> Json:
    if key == "required":
        names = as_list(ours[key]) + as_list(theirs[key])
        return {key: list(dict.fromkeys(map(as_text, names)))}
    if key == "properties":
        merged = as_dict(theirs[key]).copy()
        for name, schema in as_dict(ours[key]).items():
            other = merged.get(name, schema)
            merged[name] = schema if other == schema else {"allOf": [schema, other]}
        return {key: merged}
    if key == "type" and (shared := [kind for kind in types_of(ours) if kind in types_of(theirs)]):
        return {key: shared if len(shared) > 1 else shared[0]}
    return {"allOf": [*ours.get("allOf", []), {key: theirs[key]}]}


def effective(schema: Any, root: Any) -> Json:
    """What a property takes when it is not null: `flatten`, with `X | None` read as X."""
    flat = flatten(schema, root)
    for key in ("anyOf", "oneOf"):
        branches = [one for one in as_list(flat.get(key)) if as_dict(one).get("type") != "null"]
        if len(branches) == 1:
            del flat[key]
            flat = flatten(flat | {"allOf": branches}, root)
    kinds = [kind for kind in types_of(flat) if kind != "null"]
    return flat | {"type": kinds[0]} if len(kinds) == 1 else flat


def with_integers(value: Any, schemas: list[Any], root: Json) -> Any:
    """JSON Schema counts 2.0 as an integer, and Python does not."""
    if not isinstance(value, float | list | dict):
        return value
    schemas = expand(schemas, root, ["allOf", "anyOf", "oneOf"])
    if isinstance(value, float):
        wanted = any("integer" in types_of(schema) for schema in schemas)
        return int(value) if wanted and value.is_integer() else value
    if isinstance(value, list):
        inner = [one for s in schemas for one in [s.get("items"), *as_list(s.get("prefixItems"))]]
        return [with_integers(item, inner, root) for item in value]
    converted = {}
    for name, item in value.items():
        inner = [
            as_dict(s.get("properties")).get(name, s.get("additionalProperties")) for s in schemas
        ]
        converted[name] = with_integers(item, inner, root)
    return converted


def inline_references(schema: Json) -> Json:
    """Write each nested type where it is used. A recursive one stays a reference."""
    copies = iter(range(_MOST_COPIES * (len(schema["$defs"]) + 1)))
    recursive = set()

    def expand(node: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expand(item, inside) for item in node]
        if not isinstance(node, dict):
            return node
        reference = node.get("$ref")
        if reference in inside:
            recursive.add(reference)
        elif target := resolve(reference, schema):
            next(copies)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            return expand(target | beside, (*inside, str(reference)))
        return {key: expand(value, inside) for key, value in node.items()}

    with suppress(StopIteration):
        expanded: Json = expand({k: v for k, v in schema.items() if k != "$defs"}, ())
        return expanded | {"$defs": schema["$defs"]} if recursive else expanded
    return schema
