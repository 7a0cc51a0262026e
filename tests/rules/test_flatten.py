import pytest

from toolkit.formats.flatten import effective, flatten

SIZE = {"type": "string", "enum": ["S", "L"], "description": "Inner."}
ROOT = {"$defs": {"Size": SIZE, "Loop": {"allOf": [{"$ref": "#/$defs/Loop"}], "type": "integer"}}}
REF, NULL = {"$ref": "#/$defs/Size"}, {"type": "null"}


@pytest.mark.parametrize(
    "schema",
    [
        REF,
        {"allOf": [REF]},
        {"anyOf": [REF, NULL]},
        {"oneOf": [NULL, {"allOf": [REF]}]},
        SIZE | {"type": ["string", "null"]},
    ],
)
def test_a_wrapped_schema_reads_as_itself_with_the_outer_description(schema):
    outer = {"description": "Outer."}
    assert effective(schema | outer, ROOT) == SIZE | outer


def test_a_real_union_a_circle_and_junk_are_safe():
    union = {"anyOf": [REF, {"type": "integer"}, NULL]}
    assert effective(union, ROOT) == union
    assert effective({"$ref": "#/$defs/Loop"}, ROOT) == {"type": "integer"}
    assert effective(True, ROOT) == effective({"allOf": 3}, ROOT) == {}


def test_objects_merge_and_conflicts_and_broken_references_are_kept():
    parts = [{"properties": {name: SIZE}, "required": [name]} for name in "ab"]
    assert flatten({"allOf": parts}, ROOT) == {
        "properties": {"a": SIZE, "b": SIZE},
        "required": ["a", "b"],
    }
    assert flatten(REF | {"enum": ["S"]}, ROOT)["allOf"] == [{"enum": ["S", "L"]}]
    assert flatten({"$ref": "#/gone"}, ROOT) == {"$ref": "#/gone"}
