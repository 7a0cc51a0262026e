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
