"""OpenAI's strict mode makes the model send null for an argument that it means to leave out."""

from typing import Any

from toolkit.formats.jsontext import Json, as_dict, as_list
from toolkit.rules.schemas import admits_null, alternatives


def drop_strict_nulls(arguments: Any, schema: Json) -> Any:
    """A copy without the nulls given for optional properties that do not admit null.

    `schema` is the original, not its strict form.
    """
    return _without_nulls(arguments, [schema], schema)


def _without_nulls(value: Any, nodes: list[Any], root: Json) -> Any:
    if not nodes or not isinstance(value, dict | list):
        return value
    nodes = alternatives(nodes, root)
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
