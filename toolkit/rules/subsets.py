"""What each provider accepts as a schema: in any mode, and in its strict subset."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from toolkit.formats.flatten import ANNOTATIONS, DEFINITIONS, types_of
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, loads
from toolkit.formats.schemas import resolve
from toolkit.rules import schemas
from toolkit.rules.problems import Finding, Findings, Place, found
from toolkit.rules.schemas import COMBINERS

SUBSETS: dict[str, Json] = schemas.TABLE["subsets"]
# Lookaround, backreferences and word boundaries, once escaped characters are out of the way.
_FANCY_REGEX = re.compile(r"(\\[1-9bB]|\(\?<?[=!])|\\.|\[(?:\\.|[^\]\\]){0,500}\]")


def _openai_quirks(node: Json) -> Iterator[tuple[str, str, bool]]:
    if "$ref" in node and node.keys() - {"$ref", *DEFINITIONS}:
        yield "$ref", "`$ref` beside other keywords", False
    if set(map(as_text, as_list(node.get("required")))) - as_dict(node.get("properties")).keys():
        yield "required", "a required name that is not a property", False


def _anthropic_quirks(node: Json) -> Iterator[tuple[str, str, bool]]:
    if node.get("minItems", 0) not in (0, 1):
        yield "minItems", "`minItems` above 1", True
    if any(_FANCY_REGEX.findall(as_text(node.get("pattern")))):
        yield "pattern", "lookaround, a backreference or a word boundary in a pattern", True
    if "anyOf" in node and node.keys() & {"type", "properties"}:
        yield "anyOf", "`anyOf` beside `type` or `properties`", True
    parts = [as_dict(part) for part in as_list(node.get("allOf"))]
    kinds = {part["type"] for part in parts if isinstance(part.get("type"), str)}
    nested = any(part.keys() & {"$ref", "anyOf", "allOf"} for part in parts)
    if (nested and len(parts) > 1) or len(kinds - {"integer"}) > 1:
        yield "allOf", "`allOf` over references, combiners or different types", True
    for key, values in (("enum", as_list(node.get("enum"))), ("const", [node.get("const")])):
        if any(isinstance(value, dict | list) for value in values):
            yield key, f"an object or array in `{key}`", True


class Verdict(NamedTuple):
    findings: tuple[Finding, ...]  # with places inside the schema
    sizes: Counter[str]


def outside(node: Json, provider: str) -> Iterator[tuple[str, str, bool]]:
    """The keywords of one node that strict mode rules out: name, description, and if it is sure."""
    subset = SUBSETS[provider]
    for key in node:
        constrains = key == "default" or (key in schemas.KEYWORDS and key not in ANNOTATIONS)
        if constrains and key not in subset["takes"]:
            yield key, f"`{key}`", key in subset["refuses"]
    name = as_text(node.get("format"))
    if name and name not in subset["formats"] and "string" in types_of(node):
        yield "format", f"the format {name!r}", name == "uri"
    yield from _openai_quirks(node) if provider == "openai" else _anthropic_quirks(node)


@lru_cache(maxsize=512)
def judge(text: bytes, provider: str, strict: bool, is_tool: bool) -> Verdict:
    """Judge a schema, given as JSON text because the same ones come with every request."""
    schema, subset = loads(text), SUBSETS[provider]
    nodes = list(schemas.walk(schema))
    findings = list(_check_valid(schema, provider, strict or is_tool))
    if isinstance(schema, dict) and (is_tool or (strict and subset["all_required"])):
        findings += _check_root(schema, lenient=provider == "openai" and not strict)
    for place, node in nodes:
        if "array" in types_of(as_dict(node)) and "items" not in node:
            findings.append(found("array-without-items", place, sure=strict or is_tool))
    for key in as_dict(as_dict(schema).get("properties")):
        if is_tool and not re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key):
            findings.append(found("property-key", ("properties", key), key=key))
    if not strict:
        return Verdict(tuple(findings), Counter())
    for place, node in nodes:
        findings += _check_strict(node, place, schema, provider)
    findings += _check_recursion(nodes, schema)
    sizes = _measure(nodes)
    findings += check_sizes(sizes, subset["schema_limits"], ())
    return Verdict(tuple(findings), sizes)


def check_sizes(sizes: Counter[str], limits: dict[str, int], place: Place) -> Findings:
    for what, limit in limits.items():
        if sizes[what] > limit:
            counted = what if place else f"{what} in one schema"
            yield found("strict-too-large", place, what=counted, count=sizes[what], limit=limit)


def _check_valid(schema: Any, provider: str, enforced: bool) -> Findings:
    for place, value, why, advice in schemas.invalid_parts(schema):
        # OpenAI does not say which draft it follows, so only a wrong type name is certain.
        sure = provider == "anthropic" or (place[-1:] == ("type",) and value is not None)
        # The anthropic SDK's own type lets these two be null at the root.
        sure &= value is not None or place not in (("properties",), ("required",))
        yield found("invalid-schema", place, why=why, advice=advice, sure=sure and enforced)


def _check_root(schema: Json, lenient: bool) -> Findings:
    kind = schema.get("type")
    # A misspelt type has been reported as such. OpenAI reads {} as "no arguments".
    well_spelt = isinstance(kind, list) or kind in (None, *schemas.TYPES)
    if kind != "object" and well_spelt and (schema or not lenient):
        complaint = "Field required" if kind is None else "Input should be 'object'"
        sure = not (lenient and kind is None and "properties" in schema)
        yield found("root-not-object", (), kind=kind, complaint=complaint, sure=sure)
    for keyword in COMBINERS:
        if keyword in schema:
            yield found("root-union", (keyword,), keyword=keyword)


def _check_strict(node: Any, place: Place, root: Any, provider: str) -> Findings:
    if not isinstance(node, dict):
        if node is True:
            yield found("strict-untyped", place)
        return
    is_value = place[-2:-1] == ("properties",) or place[-1:] == ("items",)
    if is_value and not node.keys() & {"type", "$ref", "enum", "const", "properties", *COMBINERS}:
        yield found("strict-untyped", place, sure=not node.keys() - ANNOTATIONS)
    optional = _optional(node)
    if optional and SUBSETS[provider]["all_required"]:
        yield found("strict-optional", place, names=", ".join(map(repr, optional)))
    if schemas.is_object(node) and node.get("additionalProperties") is not False:
        yield found("strict-open-object", place)
    for key, what, sure in outside(node, provider):
        yield found("strict-keyword", (*place, key), what=what, sure=sure)
    if "$ref" in node and resolve(node["$ref"], root) is None:
        yield found("strict-reference", (*place, "$ref"), ref=node["$ref"])


def _optional(node: Json) -> list[str]:
    required = set(map(as_text, as_list(node.get("required"))))
    return [name for name in as_dict(node.get("properties")) if name not in required]


def _check_recursion(nodes: list[tuple[Place, Any]], root: Any) -> Findings:
    """Look for a circle in the graph of which reference leads to which."""
    graph = {}
    places = {as_text(node["$ref"]): place for place, node in nodes if "$ref" in as_dict(node)}
    for ref in places:
        inside = schemas.walk(resolve(ref, root))
        graph[ref] = [as_text(node["$ref"]) for _, node in inside if "$ref" in as_dict(node)]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as circle:
        ref = circle.args[1][0]
        yield found("strict-recursion", places[ref], ref=ref)


def _measure(nodes: list[tuple[Place, Any]]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    levels: dict[Place, int] = {}
    for place, value in nodes:
        node = as_dict(value)
        properties, enum = as_dict(node.get("properties")), as_list(node.get("enum"))
        above = levels.get(place[:-1], levels.get(place[:-2], 0))
        defined = len(place) > 1 and place[-2] in DEFINITIONS
        levels[place] = (0 if defined else above) + schemas.is_object(node)
        words = [*properties, *enum, node.get("const"), *as_dict(node.get("$defs"))]
        sizes["properties"] += len(properties)
        sizes["enum values"] += len(enum)
        sizes["characters in names and values"] += sum(len(as_text(word)) for word in words)
        sizes["optional parameters"] += len(_optional(node))
        sizes["parameters with union types"] += sum(
            "anyOf" in one or len(types_of(one)) > 1 for one in map(as_dict, properties.values())
        )
    sizes["levels of nesting"] = max(levels.values())
    return sizes
