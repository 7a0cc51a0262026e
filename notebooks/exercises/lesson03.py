"""Lesson 03: register a tool, and write a schema."""

import gc
import inspect
import re
from random import Random

from toolkit import Model, Registry, rules, run, sim
from toolkit.course import Exercise, expect
from toolkit.formats.schemas import validator

from .shared import ANTHROPIC, made_up, strings_in

VAGUE = """
    calc calculate calculator compute fn func function tool my the get do it run foo bar test thing
    arg args argument param value val var data input one two
"""
KILOGRAMS = re.compile(r"\b(kgs?|kilos?|kilogram\w*)\b")
OTHER_UNITS = re.compile(r"\b(pounds?|lbs?|grams?|ounces?|oz|tonnes?|tons?)\b")
SECTIONS = ("guides", "reference", "runbooks")


def words_of(text):
    """In lower case, with `snake_case` and `camelCase` taken apart."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", text)).lower()


def is_meaningful(name):
    return any(len(word) > 1 and word not in VAGUE.split() for word in words_of(name).split())


def was_edited(tools):
    """An empty registry is the same whether or not work has begun, so look at its cell."""
    for cell in gc.get_referrers(tools):
        for value in cell.values() if isinstance(cell, dict) else ():
            is_ours = inspect.isfunction(value) and {2.5, "express"} & {*value.__code__.co_consts}
            if is_ours and (value.__name__ != "calc" or value.__annotations__ or value.__doc__):
                return True
    return False


def is_registered(tools):
    expect(isinstance(tools, Registry), "Pass the registry, `my_tools`, to the check.")
    advice = "`my_tools` is empty: put `@my_tools.add` on the line above the function."
    if not len(tools) and not was_edited(tools):
        raise NotImplementedError(advice)
    expect(len(tools), advice)
    expect(len(tools) == 1, f"The registry should hold one tool, and it is `{tools!r}`.")
    count = len(arguments_of(tools))
    expect(count == 2, f"Keep two arguments, the weight and then the speed. It has {count}.")


def definition_of(tools):
    return tools.schemas("anthropic")[0]


def arguments_of(tools):
    return definition_of(tools)["input_schema"].get("properties", {})


def is_named(tools):
    name = definition_of(tools)["name"]
    advice = f"`{name}` does not say what the tool does. Use a verb and its object."
    expect(is_meaningful(name), advice)
    for name in arguments_of(tools):
        expect(is_meaningful(name), f"The argument `{name}` needs a name that says what it is.")


def is_typed(tools):
    schema = definition_of(tools)["input_schema"]
    weight, speed = arguments_of(tools)
    fits = validator(schema).is_valid
    swapped = fits({weight: "express", speed: 2}) and not fits({weight: 2, speed: "express"})
    expect(not swapped, "Keep the arguments in their order: the weight, and then the speed.")
    expect(speed not in schema.get("required", ()), f"`{speed}` is required. Keep the default.")
    default = arguments_of(tools)[speed].get("default", "standard")
    expect(default == "standard", f"Keep the default, `standard`. It is now {default!r}.")
    expect(not fits({speed: "express"}), f"`{weight}` has to be required. Give it no default.")
    is_number = fits({weight: 1.5}) and not fits({weight: "heavy"})
    expect(is_number, f"`{weight}` is a number such as 1.5, so it needs the type hint `float`.")
    candidates = {"standard", "express", "overnight", *strings_in(schema)}
    expect(
        {text for text in candidates if fits({weight: 2, speed: text})} == {"standard", "express"},
        f"`{speed}` is `standard` or `express`. List just those with `Literal`, to make an enum.",
    )


def is_described(tools):
    about_tool = definition_of(tools).get("description", "")
    expect(words_of(about_tool), "Open a docstring with what the tool does. Comments are not sent.")
    about = {name: one.get("description", "") for name, one in arguments_of(tools).items()}
    for name, text in about.items():
        expect(words_of(text), f"Describe `{name}` in the docstring, indented under `Args:`.")
    weight = next(iter(about))
    for text in map(words_of, (weight, about[weight])):
        other = OTHER_UNITS.search(text)
        if other and not KILOGRAMS.search(text):
            expect(False, f"The model is told `{other[0]}`, and the weight is in kilograms.")
    said = KILOGRAMS.search(words_of(f"{weight} {about[weight]} {about_tool}"))
    expect(said, "Nothing that is sent says that the weight is in kilograms.")


def still_works(tools):
    weight, speed = arguments_of(tools)
    pick = Random(3)
    parcels = [{weight: 1.5}]
    for choice in ("express", "standard", "express"):
        parcels.append({weight: pick.randrange(11, 99) / 10, speed: choice})
    calls = [sim.call(definition_of(tools)["name"], parcel) for parcel in parcels]
    chat = run(Model("anthropic", script=[calls, "Done."]), tools, "How much?")
    expect(chat.results, "The tool did not run. It only gives a price, so it needs no approval.")
    for parcel, result in zip(parcels, chat.results, strict=True):
        price = (8 + 2.5 * parcel[weight]) * (2 if parcel.get(speed) == "express" else 1)
        numbers = map(float, re.findall(r"\d+(?:\.\d+)?", result.content))
        expect(
            not result.is_error and any(abs(number - price) < 0.005 for number in numbers),
            f"For `{parcel}` the price was {price:g}. Now it gives: {result.content}",
        )


def is_a_schema(schema):
    expect(isinstance(schema, dict), "A schema is a dict.")
    properties = schema.get("properties", {})
    for keyword in ("type", "required", "additionalProperties"):
        expect(
            not (isinstance(properties, dict) and keyword in properties),
            f"`{keyword}` is inside `properties`, where it would name an argument. "
            "Move it out, to stand beside `properties`.",
        )
    faults = rules.schema_faults(schema)
    expect(not faults, " ".join(faults))
    expect(schema.get("type") == "object", 'Arguments are an object: keep `"type": "object"`.')
    for name in ("query", "section", "limit"):
        expect(name in properties, f"`properties` has no `{name}`.")
        described = properties[name].get("description", "").strip()
        expect(described, f"`{name}` has no `description`.")
    for name in properties.keys() - {"query", "section", "limit"}:
        expect(False, f"The tool takes three arguments and no others. Remove `{name}`.")


def accepts_the_good(schema):
    fits = validator(schema).is_valid
    samples = [
        ({"query": query}, "`query` is any text, and the only required argument.")
        for query in ("leave", "How do I rotate the 2 API keys?")
    ]
    for section in SECTIONS:
        samples.append(({"query": "leave", "section": section}, "Check the enum."))
    for limit in range(1, 11):
        samples.append(({"query": "leave", "limit": limit}, "Any whole number from 1 to 10 fits."))
    samples.append(({"query": "leave", "section": "guides", "limit": 5}, "All three may be given."))
    for arguments, advice in samples:
        expect(fits(arguments), f"It refuses `{arguments}`. {advice}")


def refuses_the_bad(schema):
    fits = validator(schema).is_valid
    expect(not fits({}), "It accepts `{}`. List `query` in `required`.")
    others = [text for text in strings_in(schema) if text not in SECTIONS]
    for name, values, advice in [
        ("query", [7, None, ["leave"]], "Give `query` the `type` of text."),
        ("section", ["blog", "guides2", 7, *others], "List just the three sections in an `enum`."),
        ("limit", [2.5, "3", True], "A whole number has the type `integer`."),
        ("limit", [0, -1], "Give `limit` a `minimum` of 1."),
        ("limit", [11, 100], "Give `limit` a `maximum` of 10."),
        (made_up(Random(3)), [2, "two"], "Forbid other arguments with `additionalProperties`."),
    ]:
        for value in values:
            arguments = {"query": "leave", name: value}
            expect(not fits(arguments), f"It accepts `{arguments}`. {advice}")


EXERCISES = [
    Exercise(
        name="03_register_a_tool",
        work="my_tools",
        cases={
            "the tool is registered": is_registered,
            "the names are not placeholders": is_named,
            "the types make a precise schema": is_typed,
            "everything is described (how well, only a model can show)": is_described,
            "it gives the same prices": still_works,
        },
        imports=ANTHROPIC,
        hints=(
            "Put `@my_tools.add` above the function. Then read `my_tools.schemas('anthropic')`: "
            "could you use the tool from that alone?",
            "Give the weight the hint `float`, and the speed `Literal['standard', 'express']`.",
            "The docstring needs an opening sentence, and a line for each argument under `Args:`.",
        ),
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
            "it is a schema, with three described arguments": is_a_schema,
            "it accepts good arguments": accepts_the_good,
            "it refuses bad arguments": refuses_the_bad,
        },
        imports=(),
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
