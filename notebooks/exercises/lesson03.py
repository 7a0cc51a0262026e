"""Lesson 03: register a tool, and write a schema."""

import re
from functools import partial
from typing import Any

import jsonschema_rs

from toolkit import Model, Registry, rules, run, sim
from toolkit.course import Exercise, expect
from toolkit.formats.jsontext import Json


def _definition(tools: Any) -> Json:
    expect(isinstance(tools, Registry), "Pass the registry, `my_tools`, to the check.")
    expect(len(tools) == 1, f"The registry should hold one tool, and it is `{tools!r}`.")
    definition: Json = tools.schemas("anthropic")[0]
    count = len(definition["input_schema"]["properties"])
    expect(count == 2, f"Keep two arguments, the weight and then the speed. It has {count}.")
    return definition


def _arguments(tools: Any) -> Json:
    return dict(_definition(tools)["input_schema"]["properties"])


def _is_named(tools: Any) -> None:
    name = _definition(tools)["name"]
    words = re.findall(r"[A-Z]?[a-z]+", name)
    expect(len(words) > 1, f"`{name}` does not say what the tool does. Use a verb and its object.")
    for argument in _arguments(tools):
        expect(len(argument) > 1, f"The argument `{argument}` needs a name that says what it is.")


def _is_described(tools: Any) -> None:
    described = len(_definition(tools)["description"].split()) >= 4
    expect(described, "Give it a docstring that says what it does. Comments are not sent.")
    for name, schema in _arguments(tools).items():
        expect(
            schema.get("description"),
            f"Describe `{name}` in the docstring, indented under `Args:`.",
        )
    said = re.search(r"(?i)kilo|kg", str(_definition(tools)))
    expect(said, "Nothing that is sent says that the weight is in kilograms.")


def _is_typed(tools: Any) -> None:
    (weight, weight_schema), (speed, speed_schema) = _arguments(tools).items()
    is_number = weight_schema.get("type") == "number"
    expect(is_number, f"`{weight}` can be 1.5, so it needs the type hint `float`.")
    listed = set(speed_schema.get("enum", ())) == {"standard", "express"}
    expect(listed, f"`{speed}` has two valid values. List them with `Literal`, to make an enum.")
    required = _definition(tools)["input_schema"].get("required")
    expect(required == [weight], f"Only `{weight}` should be required. Keep the default speed.")


def _still_works(tools: Any) -> None:
    name, (weight, speed) = _definition(tools)["name"], _arguments(tools)
    prices: list[tuple[Json, str]] = [
        ({weight: 1.5}, "11.75"),
        ({weight: 3, speed: "express"}, "31"),
    ]
    for arguments, price in prices:
        model = Model("anthropic", script=[sim.call(name, arguments), "Done."])
        said = run(model, tools, "How much?").results[0].content
        expect(price in said, f"For `{arguments}` the price was {price}. Now it gives: {said}")


def _is_a_schema(schema: Any) -> None:
    expect(isinstance(schema, dict), "A schema is a dict.")
    faults = rules.schema_faults(schema)
    expect(not faults, " ".join(faults))
    for name in ("query", "section", "limit"):
        properties = schema.get("properties", {})
        expect(name in properties, f"`properties` has no `{name}`.")
        expect(properties[name].get("description"), f"`{name}` has no `description`.")


def _judges(valid: bool, samples: list[tuple[Json, str]], schema: Any) -> None:
    validator = jsonschema_rs.validator_for(schema, offline=True)
    verb = "refuses" if valid else "accepts"
    for arguments, advice in samples:
        expect(validator.is_valid(arguments) == valid, f"It {verb} `{arguments}`. {advice}")


_GOOD: list[tuple[Json, str]] = [
    ({"query": "leave"}, "`query` is a string, and the only required argument."),
    ({"query": "a", "section": "guides", "limit": 1}, "Check the enum and the minimum."),
    ({"query": "a", "section": "runbooks", "limit": 10}, "Check the enum and the maximum."),
    ({"query": "a", "section": "reference"}, "Check the enum."),
]
_BAD: list[tuple[Json, str]] = [
    ({}, "List `query` in `required`."),
    ({"query": 7}, "Give `query` a `type`."),
    ({"query": "a", "section": "blog"}, "List the sections in an `enum`."),
    ({"query": "a", "limit": 2.5}, "A whole number has the type `integer`."),
    ({"query": "a", "limit": 0}, "Give `limit` a `minimum`."),
    ({"query": "a", "limit": 11}, "Give `limit` a `maximum`."),
    ({"query": "a", "page": 2}, "Forbid other arguments with `additionalProperties`."),
]

EXERCISES = [
    Exercise(
        name="03_register_a_tool",
        work="my_tools",
        cases={
            "the names say what things are": _is_named,
            "the tool and its arguments are described": _is_described,
            "the types make a precise schema": _is_typed,
            "it gives the same prices": _still_works,
        },
        hints=(
            "Put `@my_tools.add` above the function. Then read `my_tools.schemas('anthropic')`: "
            "could you use the tool from that alone?",
            "Give the weight the hint `float`, and the speed `Literal['standard', 'express']`.",
            "The docstring needs an opening sentence, and a line for each argument under `Args:`.",
        ),
        starter="""
            from toolkit import Registry

            my_tools = Registry()
        """,
        solution='''
            from typing import Literal

            from toolkit import Registry

            my_tools = Registry()


            @my_tools.add
            def quote_postage(weight: float, speed: Literal["standard", "express"] = "standard"):
                """Get the price of posting a parcel. It only quotes, and books nothing.

                Args:
                    weight: The parcel's weight in kilograms, such as 1.5.
                    speed: How fast it should travel.
                """
                return round((8 + 2.5 * weight) * (2 if speed == "express" else 1), 2)
        ''',
    ),
    Exercise(
        name="03_write_a_schema",
        work="my_schema",
        cases={
            "it is a schema, with three described arguments": _is_a_schema,
            "it accepts good arguments": partial(_judges, True, _GOOD),
            "it refuses bad arguments": partial(_judges, False, _BAD),
        },
        hints=(
            "`properties` maps each argument's name to a schema of its own, with a `type` and a "
            "`description`. Compare the definition of `get_current_weather` above.",
            "You need `enum`, `minimum` and `maximum` inside the properties, and `required` and "
            "`additionalProperties` beside them.",
        ),
        solution="""
            my_schema = {
                "type": "object",
                "properties": {
                    "query": {"type": "string", "description": "A few words to search for."},
                    "section": {
                        "type": "string",
                        "enum": ["guides", "reference", "runbooks"],
                        "description": "Leave it out to search every section.",
                    },
                    "limit": {
                        "type": "integer",
                        "minimum": 1,
                        "maximum": 10,
                        "description": "The most pages to return.",
                    },
                },
                "required": ["query"],
                "additionalProperties": False,
            }
        """,
    ),
]
