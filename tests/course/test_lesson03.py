import pytest
from lesson_checks import altered, assert_rejected, verdict

from toolkit import course

REGISTERING = course.exercise("03_register_a_tool")
DESCRIBING = course.exercise("03_write_a_schema")


def test_a_tool_with_an_enum_class_and_annotations_passes():
    source = '''
        from enum import StrEnum
        from typing import Annotated

        from toolkit import Registry

        class Speed(StrEnum):
            EXPRESS = "express"
            STANDARD = "standard"

        def get_parcel_price(
            kg: Annotated[float, "How heavy it is."],
            service: Annotated[Speed, "How fast it goes."] = Speed.STANDARD,
        ):
            """Work out what a parcel costs to send."""
            return {"dollars": (8 + 2.5 * kg) * (2 if service == "express" else 1)}

        my_tools = Registry([get_parcel_price])
    '''
    assert verdict(REGISTERING, source).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ("quote_postage", "calc", "a verb and its object"),
        ("speed", "s", "The argument `s` needs a name"),
        ("Get the price of posting a parcel. It only quotes, and books nothing.", "", "docstring"),
        ("speed: How fast it should travel.", "", "Describe `speed`"),
        (" in kilograms", "", "in kilograms"),
        ("kilograms", "pounds", "The model is told `pounds`"),
        ("weight: float", "weight: int", "the type hint `float`"),
        ('Literal["standard", "express"]', "str", "`Literal`"),
        (' = "standard"', "", "Keep the default"),
        ("2.5", "3", "the price was 11.75"),
    ],
)
def test_a_poor_tool_is_named(old, new, naming):
    assert_rejected(altered(REGISTERING, old, new), naming)


def test_other_bounds_that_mean_the_same_pass():
    assert altered(DESCRIBING, '"minimum": 1', '"exclusiveMinimum": 0').status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ('"minimum": 1,', '"enum": [1, 10],', "Any whole number from 1 to 10"),
        ('"limit": {', '"page": {"type": "integer"}, "limit": {', "Remove `page`"),
        ('"runbooks"]', '"runbooks", "all"]', "just the three sections"),
        ('"integer"', '"int"', "integer"),
        ('"integer"', '"number"', "A whole number"),
        ('["query"]', '["query", "limit"]', "the only required argument"),
        ('["query"]', "[]", "List `query` in `required`"),
        ('"maximum": 10,', "", "a `maximum`"),
        ('"enum"', '"examples"', "in an `enum`"),
        ('"additionalProperties": False,', "", "Forbid other arguments"),
        ('"description": "The most pages to return.",', "", "`limit` has no `description`"),
    ],
)
def test_a_wrong_schema_is_named(old, new, naming):
    assert_rejected(altered(DESCRIBING, old, new), naming)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "Get the price of posting a parcel. It only quotes, and books nothing.",
            "Price a parcel.",
        ),
        ("weight: float", "weight: int | float"),
        ("quote_postage", "postage"),
    ],
)
def test_other_good_tools_pass(old, new):
    assert altered(REGISTERING, old, new).status == "passed"


def test_kg_inside_another_word_is_no_unit():
    source = REGISTERING.source.replace("quote_postage", "price_pkg").replace(" in kilograms", "")
    assert_rejected(verdict(REGISTERING, source), "in kilograms")


def test_a_forgotten_decorator_is_named():
    assert_rejected(altered(REGISTERING, "@my_tools.add", ""), "put `@my_tools.add`")


@pytest.mark.parametrize("keyword", ["type", "required", "additionalProperties"])
def test_a_keyword_among_the_properties_is_named(keyword):
    schema = DESCRIBING.load(DESCRIBING.source)
    schema["properties"][keyword] = schema.pop(keyword)
    assert_rejected(DESCRIBING.check(schema), f"`{keyword}` is inside `properties`")
