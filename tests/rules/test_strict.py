import copy
import random
from decimal import Decimal
from typing import Annotated, Literal

import jsonschema_rs
import pytest
from pydantic import BaseModel, Field
from rule_examples import ANTHROPIC, APIS, CHAT, closed, errors, tool

from toolkit.errors import ToolkitError
from toolkit.rules import check, drop_strict_nulls, explain_strict, make_strict, schema_faults

every_api = pytest.mark.parametrize("api", APIS)
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(9, ge=1)


class Dog(BaseModel):
    kind: Literal["dog"]
    lives: int | None


class Visit(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    friend: Cat = Field(Cat(kind="cat"), description="Who comes along.")
    others: list[Cat] = []
    slot: tuple[int, str] = (1, "a")
    size: Literal["S", "L"] = "S"
    note: str | None = None
    fee: Decimal = Decimal(1)


class Tree(BaseModel):
    children: list["Tree"]


def optional(**properties):
    return {"type": "object", "properties": properties}


def converted(schema, api):
    before = copy.deepcopy(schema)
    strict = make_strict(schema, api)
    assert schema == before
    problems = check({"tools": [tool(api, strict, True)]}, api)
    assert [problem for problem in problems if problem.rule != "property-key"] == []
    assert make_strict(strict, api) == strict
    return strict


def test_openai_gets_an_optional_property_as_required_and_nullable():
    schema = optional(shelf=TEXT, limit=NUMBER | {"default": 3}) | {"required": ["shelf"]}
    limit = {"type": ["integer", "null"], "description": "default: 3"}
    assert converted(schema, CHAT) == closed(shelf=TEXT, limit=limit)
    assert converted(schema, ANTHROPIC) == schema | {"additionalProperties": False}
    assert drop_strict_nulls({"shelf": "a", "limit": None}, schema) == {"shelf": "a"}


def test_anthropic_gets_bounds_in_the_description():
    schema = closed(n=NUMBER | {"minimum": 1, "maximum": 6, "description": "Dice."})
    assert converted(schema, CHAT) == schema
    described = NUMBER | {"description": "Dice. (minimum: 1, maximum: 6)"}
    assert converted(schema, ANTHROPIC) == closed(n=described)


def test_a_strict_reply_becomes_arguments_for_the_original_schema():
    schema, cat = Visit.model_json_schema(), {"kind": "cat", "lives": None}
    converted(schema, ANTHROPIC)
    sent = dict.fromkeys(Visit.model_fields) | {"pet": cat, "others": [cat]}
    assert jsonschema_rs.is_valid(converted(schema, CHAT), sent)
    kept = {"pet": {"kind": "cat"}, "others": [{"kind": "cat"}], "note": None}
    assert drop_strict_nulls(sent, schema) == kept
    dog = {"pet": {"kind": "dog", "lives": None}}
    assert drop_strict_nulls(dog, schema) == dog


def test_a_null_that_is_simply_wrong_is_left_for_validation():
    wrong = {"a": None, "unknown": None, "list": [None]}
    assert drop_strict_nulls(wrong, closed(a=TEXT, list={"type": "array", "items": TEXT})) == wrong


@every_api
@pytest.mark.parametrize(
    ("value", "way_out"),
    [
        ({"type": "object", "additionalProperties": NUMBER}, "list of records"),
        ({"type": "object"}, "list of records"),
        (optional(a=TEXT) | {"additionalProperties": True}, "list of records"),
        ({"anyOf": [{"type": "object"}, {"type": "null"}]}, "list of records"),
        ({}, "needs a type"),
        (True, "needs a type"),
        ({"type": "array"}, "needs a type"),
        ({"allOf": [TEXT, NUMBER]}, "one schema"),
    ],
)
def test_what_has_no_strict_form_is_refused_by_name(api, value, way_out):
    schema = closed(order={"$ref": "#/$defs/Order"}) | {"$defs": {"Order": closed(counts=value)}}
    with pytest.raises(ToolkitError, match=rf"`order\.counts.*{way_out}.*strict off"):
        make_strict(schema, api)


def test_only_openai_takes_recursion():
    schema = closed(tree={"$ref": "#/$defs/Tree"}) | {"$defs": Tree.model_json_schema()["$defs"]}
    nested = {"tree": {"children": [{"children": []}]}}
    assert jsonschema_rs.is_valid(converted(schema, CHAT), nested)
    assert jsonschema_rs.is_valid(converted(Tree.model_json_schema(), CHAT), nested["tree"])
    with pytest.raises(ToolkitError, match="`tree`.*contains itself"):
        make_strict(schema, ANTHROPIC)


@every_api
def test_properties_named_like_keywords_are_only_names(api):
    schema = closed(**dict.fromkeys(("type", "minimum", "not", "$ref", "properties"), TEXT))
    assert converted(schema, api) == schema


@every_api
def test_all_of_is_merged_and_a_pointer_to_a_property_keeps_its_meaning(api):
    both = {"allOf": [{"$ref": "#/definitions/A"}, optional(b=NUMBER) | {"required": ["b"]}]}
    schema = optional(name=TEXT, alias={"$ref": "#/properties/name"}, both=both)
    schema |= {"required": ["alias", "both"], "definitions": {"A": optional(a=TEXT)}}
    strict, good = converted(schema, api), {"name": "x", "alias": "y", "both": {"a": "z", "b": 1}}
    assert jsonschema_rs.is_valid(strict, good)
    assert not jsonschema_rs.is_valid(strict, good | {"alias": None})
    assert not jsonschema_rs.is_valid(strict, good | {"both": {"a": "z"}})


@every_api
def test_a_tool_without_arguments_and_a_condition_at_the_root(api):
    assert jsonschema_rs.is_valid(converted({}, api), {})
    either = optional(a=TEXT, b=TEXT) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
    assert "anyOf" in converted(either, api)["description"]


@pytest.mark.parametrize(
    ("pattern", "refused"),
    [(r"^(?!x)", True), (r"(a)\1", True), (r"\bx", True), (r"\\b\(?=[(?=]\d+", False)],
)
def test_anthropic_takes_only_plain_patterns(pattern, refused):
    definition = tool(ANTHROPIC, closed(a=TEXT | {"pattern": pattern}), True)
    assert errors({"tools": [definition]}) == ["strict-keyword"] * refused


def nested(levels):
    return closed(a=nested(levels - 1)) if levels else TEXT


def many(count, value):
    return {f"p{number}": value for number in range(count)}


@pytest.mark.parametrize(
    ("api", "limit", "schemas"),
    [
        (CHAT, 10, lambda n: [nested(n)]),
        (CHAT, 5000, lambda n: [closed(**many(n, TEXT))]),
        (CHAT, 1000, lambda n: [closed(a=NUMBER | {"enum": list(range(n))})]),
        (CHAT, 120_000, lambda n: [closed(a=TEXT | {"const": "x" * (n - 1)})]),
        (ANTHROPIC, 20, lambda n: [closed()] * n),
        (ANTHROPIC, 24, lambda n: [closed(**many(k, TEXT)) | {"required": []} for k in (9, n - 9)]),
        (ANTHROPIC, 16, lambda n: [closed(a={"type": ["string", "null"]})] * n),
    ],
)
def test_size_limits_are_exact(api, limit, schemas):
    for count, expected in ((limit, []), (limit + 1, ["strict-too-large"])):
        tools = [tool(api, schema, True, f"t{n}") for n, schema in enumerate(schemas(count))]
        assert errors({"tools": tools}, api) == expected


def random_schema(chance, depth):
    """A schema, a value that it accepts, and that value as OpenAI's strict mode would send it."""
    kind = chance.choice(["object", "object", "array", "union", "leaf"] if depth else ["leaf"])
    if kind == "leaf":
        schema, value = chance.choice(
            [
                (TEXT | {"maxLength": 5, "default": "b"}, "a"),
                (NUMBER | {"minimum": 1}, 2),
                ({"enum": ["a", 1]}, 1),
                ({"const": "k"}, "k"),
                ({"type": ["string", "null"]}, "a"),
            ]
        )
        return schema, value, value
    if kind != "object":
        schema, value, sent = random_schema(chance, depth - 1)
        if kind == "array":
            return {"type": "array", "items": schema, "maxItems": 3}, [value], [sent]
        return {chance.choice(["anyOf", "oneOf"]): [schema, {"type": "boolean"}]}, value, sent
    parts = {name: random_schema(chance, depth - 1) for name in "ab"}
    given = chance.sample("ab", chance.randint(0, 2))
    schema = optional(**{name: part[0] for name, part in parts.items()})
    value = {name: parts[name][1] for name in given}
    sent = {name: parts[name][2] if name in given else None for name in parts}
    return schema | {"required": given[: chance.randint(0, 2)]}, value, sent


def test_conversion_keeps_the_meaning_of_random_schemas():
    chance = random.Random(7)
    for _ in range(200):
        inner, value, sent = random_schema(chance, 3)
        schema = closed(x=inner)
        assert jsonschema_rs.is_valid(converted(schema, ANTHROPIC), {"x": value})
        assert jsonschema_rs.is_valid(converted(schema, CHAT), {"x": sent})
        assert jsonschema_rs.is_valid(schema, drop_strict_nulls({"x": sent}, schema))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"type": "dict"}, 'Write "object"'),
        ({"type": ["float", "null"]}, 'Write "number"'),
        ({"type": "tuple"}, 'Write "array"'),
        ({"type": "any"}, "leave `type` out"),
        (TEXT | {"required": True}, "its object's `required`"),
        (TEXT | {"pattern": "("}, "regex"),
        ({"$ref": "#/$defs/Gone"}, "leads nowhere"),
        ({"$ref": "https://example.invalid/a.json"}, "never fetched"),
    ],
)
def test_a_fault_names_its_place_and_its_cure(value, words):
    (fault,) = schema_faults(closed(a=value))
    assert "properties.a." in fault and words in fault


def test_the_root_is_an_object_in_any_draft():
    assert all("root" in schema_faults(schema)[0] for schema in (TEXT, True, [], {"type": "dict"}))
    old = closed(pair={"type": "array", "items": [TEXT, NUMBER], "additionalItems": False})
    old["$schema"] = "http://json-schema.org/draft-07/schema#"
    assert schema_faults(old) == schema_faults({}) == []
    assert jsonschema_rs.is_valid(converted(old, ANTHROPIC), {"pair": ["a", 1]})


@every_api
def test_the_explanation_covers_both_providers(api):
    schema = optional(**{"<n>": NUMBER | {"maximum": 6}})
    told = explain_strict(tool(api, schema))
    assert told == explain_strict(schema)
    assert [p.rule for p in told["openai"].problems] == ["strict-optional", "strict-open-object"]
    assert told["openai"].checked_locally == []
    assert told["anthropic"].checked_locally == ["<n>: maximum: 6"]
    assert told["anthropic"].schema == make_strict(schema, ANTHROPIC)
    assert "<n>: made required and nullable" in repr(told)
    assert "&lt;n&gt;: maximum: 6" in told._repr_html_() and "<n>" not in told._repr_html_()


def test_the_explanation_says_when_there_is_no_strict_form():
    assert "list of records" in repr(explain_strict(closed(counts={"type": "object"})))
    with pytest.raises(ToolkitError, match="one tool definition"):
        explain_strict(print)
