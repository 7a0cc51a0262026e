"""What the model is offered is what the author wrote, and nothing replaces a tool by accident."""

import dataclasses
import functools
import json
from decimal import Decimal

import pydantic
import pytest
from helpers import every_api, play, result_of

from toolkit import Registry, ToolkitError, sim


def definition(fn):
    return Registry([fn]).schemas("anthropic")[0]


@every_api
def test_only_approval_false_removes_approval(api):
    def wipe():
        return "wiped"

    tools = Registry()
    tools.add(wipe, approval=True)
    tools.add(wipe, description="Wipe it.")
    tools.add_schema({"name": "wipe", "parameters": {"type": "object"}}, wipe)
    assert play(api, tools, sim.call("wipe")).status == "needs_approval"
    tools.add(wipe, approval=False)
    assert result_of(api, tools, "wipe").content == "wiped"


class Shop:
    def __init__(self, name):
        self.name = name

    def stock(self):
        return self.name

    def __call__(self):
        return self.name


def closure(name):
    def stock():
        return name

    return stock


def stock(name):
    return name


def nameless(): ...


MAKERS = [
    lambda name: Shop(name).stock,
    Shop,
    closure,
    lambda name: functools.partial(stock, name),
    lambda name: functools.update_wrapper(functools.partial(lambda: name), nameless),
]


@pytest.mark.parametrize("make", MAKERS)
def test_a_second_instance_cannot_take_the_name(make):
    tools = Registry()
    cell = "for shop in 'AB': tools.add(make(shop), name='stock')"
    with pytest.raises(ToolkitError, match="already belongs to another.*name="):
        exec(cell, {"tools": tools, "make": make})
    with pytest.raises(ToolkitError, match="already belongs"):
        tools.add(make("C"), name="stock")
    assert result_of("anthropic", tools, "stock").content == "A"


@pytest.mark.parametrize("make", MAKERS)
def test_a_cell_that_is_run_again_replaces_its_instance(make):
    tools = Registry()
    for shop in "AB":
        exec("tools.add(make(shop), name='stock')", {"tools": tools, "make": make, "shop": shop})
    assert result_of("anthropic", tools, "stock").content == "B"


@pytest.mark.parametrize("count", [8, 9, 20])
def test_models_that_refer_to_each_other_stay_small(count):
    scope = {"BaseModel": pydantic.BaseModel}
    fields = "; ".join(f"m{n}: 'M{n} | None' = None" for n in range(count))
    exec("\n".join(f"class M{n}(BaseModel): {fields}" for n in range(count)), scope)
    for n in range(count):
        scope[f"M{n}"].model_rebuild(_types_namespace=scope)

    first = scope["M0"]

    def save(record: first):
        return type(record.m1).__name__

    size = len(json.dumps(definition(save)["input_schema"]))
    assert size < 1.2 * len(json.dumps(scope["M0"].model_json_schema()))
    given = {"record": {"m1": {}}}
    assert result_of("anthropic", Registry([save]), "save", given).content == "M1"
    assert result_of("openai-chat", Registry([save], strict=True), "save", given).content == "M1"


@pytest.mark.parametrize(
    "rest",
    [
        "Args:\n    city: The\n        city.\n\nNote:\n    Never guess.",
        "Args:\n    city (str): The city.\n\nNever guess.",
        "Args:\n    city: The city.\nReturns:\n    Degrees. Never guess.",
        "Warning:\n    Never guess.\n\nArgs:\n    city: The city.",
        "Parameters\n----------\ncity : str\n    The city.\n\nNotes\n-----\nNever guess.",
        "Parameters\n----------\ncity\n    The city.\n\nNever guess.",
        ":param city: The\n    city.\n:type city: str\n\nNever guess.",
        ":param city: The city.\n:raises KeyError: Never guess.",
    ],
)
def test_all_of_a_docstring_reaches_the_model(rest):
    def weather(city: str): ...

    weather.__doc__ = f"Get the weather.\n\n{rest}"
    tool = definition(weather)
    assert tool["description"].startswith("Get the weather.")
    assert "Never guess." in tool["description"]
    assert "city" not in tool["description"]
    assert tool["input_schema"]["properties"]["city"]["description"] == "The city."


def test_parameters_that_cannot_be_read_stay_in_the_description():
    def weather(city: str):
        """Get the weather.

        Args:
            city - The city.
        """

    assert "city - The city." in definition(weather)["description"]


def test_any_kind_of_callable_keeps_its_words():
    class Finder:
        """Find things."""

        def __call__(self, word: str):
            """Never guess.

            Args:
                word: What to find.
            """

    @dataclasses.dataclass
    class Find:
        """Find things. Never guess.

        Attributes:
            word: What to find.
        """

        word: str

    def find(word: str, limit: int = 1):
        """Something else."""

    words = "Find things. Never guess.\n\nArgs:\n    word: What to find."
    fixed = functools.partial(find, limit=2)
    wrapper = functools.wraps(find)(lambda word: None)
    fixed.__doc__ = wrapper.__doc__ = words
    for fn in (Finder(), Find, fixed, wrapper):
        tool = definition(fn)
        assert tool["description"].split() == ["Find", "things.", "Never", "guess."]
        assert tool["input_schema"]["properties"]["word"]["description"] == "What to find."


@every_api
def test_a_whole_number_reaches_a_hand_written_integer_as_one(api):
    properties = {
        "count": {"type": "integer"},
        "price": {"type": "number"},
        "rows": {"type": "array", "items": {"$ref": "#/$defs/Row"}},
    }
    row = {"type": "object", "properties": {"n": {"type": ["integer", "null"]}}}
    schema = {"type": "object", "properties": properties, "$defs": {"Row": row}}
    tools = Registry()
    tools.add_schema({"name": "f", "parameters": schema}, lambda **given: repr(given))
    result = result_of(api, tools, "f", '{"count": 2.0, "price": 2.0, "rows": [{"n": 3.0}]}')
    assert result.content == "{'count': 2, 'price': 2.0, 'rows': [{'n': 3}]}"


@every_api
@pytest.mark.parametrize(
    ("amount", "received"),
    [
        ("12345678901234567.89", None),
        ("100000000000000000.01", None),
        ('"12345678901234567.89"', "12345678901234567.89"),
        ("12345678901234567890", "12345678901234567890"),
        ("19.99", "19.99"),
    ],
)
def test_a_decimal_is_exact_or_refused(api, amount, received):
    def pay(amounts: list[Decimal], angle: float):
        return str(amounts[0])

    arguments = f'{{"amounts": [{amount}], "angle": 3.14159265358979323846}}'
    result = result_of(api, Registry([pay]), "pay", arguments)
    assert result.content == received if received else "as a string" in result.content


@pytest.mark.parametrize(
    "attempt",
    [
        lambda tools: tools.add(stock, aproval=True),
        lambda tools: tools.add(aproval=True),
        lambda tools: tools.add_schema({"name": "stock"}, stock, aproval=True),
        lambda tools: tools.add_mcp("server", aproval=True),
    ],
)
def test_a_misspelt_option_lists_the_valid_ones(attempt):
    with pytest.raises(ToolkitError, match="no option 'aproval'.*approval.*concurrent"):
        attempt(Registry())


def test_a_definitions_optional_fields_go_to_the_formats_that_have_them():
    extras = {"cache_control": {"type": "ephemeral"}, "defer_loading": True, "input_examples": [{}]}
    tools = Registry()
    tools.add_schema({"name": "f", "input_schema": {"type": "object"}} | extras, lambda: None)
    assert tools.schemas("anthropic")[0].items() >= extras.items()
    assert tools.schemas("openai-responses")[0].keys() & extras == {"defer_loading"}
    assert not any(name in str(tools.schemas("openai-chat")) for name in extras)


@pytest.mark.parametrize(
    "rest",
    [
        "Args: \n    city: The city.\n    WARNING: Never guess.",
        "Args:\n    city: The city.\n    Returns:\n        Never guess.",
        "Args:\n    town: Never guess.\n    city: The city.",
        "Args:\n    city: The city.\n\nAttributes:\n    mood: Never guess.",
        "Other Parameters\n----------------\ncity : str\n    The city.\ntown\n    Never guess.",
        ":arg str city: The city.\n:parameter town: Never guess.",
    ],
)
def test_what_describes_no_parameter_stays_in_the_description(rest):
    test_all_of_a_docstring_reaches_the_model(rest)


def test_a_field_and_a_docstring_both_describe_a_parameter():
    class Pay(pydantic.BaseModel):
        """Pay.

        Args:
            amount: How much.
        """

        amount: int = pydantic.Field(description="In cents.")

    (amount,) = definition(Pay)["input_schema"]["properties"].values()
    assert amount["description"] == "How much. In cents."


def test_approval_follows_a_function_to_another_name():
    tools = Registry()
    tools.add(stock, approval=True)
    tools.add(stock, name="count")
    assert tools.find("count").approval
