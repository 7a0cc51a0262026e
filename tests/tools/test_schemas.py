import dataclasses
import datetime
import enum
import functools
from typing import Annotated, Literal

import pydantic
import pytest
import traffic
from helpers import APIS, every_api, result_of
from pydantic import Field

from toolkit import Registry, ToolkitError, check


class Size(enum.Enum):
    SMALL = "S"
    LARGE = "L"


@dataclasses.dataclass
class Address:
    street: str
    title: str = "home"


class Parcel(pydantic.BaseModel):
    to: Address
    size: Size
    fragile: bool = False


class Node(pydantic.BaseModel):
    children: list["Node"]


def ship(
    parcels: list[Parcel],
    day: datetime.date,
    speed: Literal["slow", "fast"] = "slow",
    copies: Annotated[int, Field(ge=1, le=6)] = 1,
    note: str | None = None,
):
    """Ship parcels.

    Only on working days.

    Args:
        parcels: What to
            send.
        day: When.
    """
    return repr((parcels, day, speed, copies, note))


def schema_of(fn, **options):
    return Registry([fn], **options).schemas("anthropic")[0]["input_schema"]


def test_signature_and_docstring_become_a_definition():
    (tool,) = Registry([ship]).schemas("anthropic")
    schema, fields = tool["input_schema"], tool["input_schema"]["properties"]
    assert tool["description"] == "Ship parcels.\n\nOnly on working days."
    assert schema["required"] == ["parcels", "day"]
    assert schema["additionalProperties"] is False
    assert fields["parcels"]["description"] == "What to send."
    assert fields["speed"] == {"default": "slow", "enum": ["slow", "fast"], "type": "string"}
    assert fields["copies"] == {"default": 1, "minimum": 1, "maximum": 6, "type": "integer"}
    parcel = fields["parcels"]["items"]
    assert parcel["properties"]["size"] == {"enum": ["S", "L"], "type": "string"}
    assert list(parcel["properties"]["to"]["properties"]) == ["street", "title"]
    assert parcel["properties"]["to"]["additionalProperties"] is False


@every_api
def test_the_function_gets_the_types_it_asked_for(api):
    given = {"parcels": [{"to": {"street": "A"}, "size": "S"}], "day": "2027-01-02"}
    parcel = Parcel(to=Address("A"), size=Size.SMALL)
    expected = ship([parcel], datetime.date(2027, 1, 2))
    assert result_of(api, Registry([ship]), "ship", given).content == expected


@every_api
def test_strict_schemas_are_accepted(api):
    tools = Registry([ship], strict=True).schemas(api)
    assert [p for p in check({"tools": tools}, api) if p.severity == "error"] == []
    assert "'strict': True" in str(tools)


@pytest.mark.parametrize("api", APIS[:2])
def test_strict_null_means_the_default(api):
    def find(shelf: str, limit: int = 3):
        return limit

    tools = Registry([find], strict=True)
    tool = tools.schemas(api)[0]
    assert tool.get("function", tool)["parameters"]["required"] == ["shelf", "limit"]
    assert result_of(api, tools, "find", {"shelf": "A", "limit": None}).content == "3"


def test_an_open_mapping_cannot_be_strict():
    def recount(counts: dict[str, int]): ...

    with pytest.raises(ToolkitError, match="(?s)counts.*list"):
        Registry([recount], strict=True)
    assert schema_of(recount)["properties"]["counts"]["additionalProperties"] == {"type": "integer"}


def test_bounds_that_anthropic_refuses_are_checked_locally():
    def roll(n: Annotated[int, Field(ge=1, le=6)]):
        pytest.fail("ran")

    sent = schema_of(roll, strict=True)["properties"]["n"]
    assert "maximum" not in sent
    assert "6" in sent["description"]
    result = result_of("anthropic", Registry([roll], strict=True), "roll", {"n": 7})
    assert "maximum of 6" in result.content


def test_recursion_is_strict_for_openai_alone():
    def walk(tree: Node):
        return len(tree.children)

    tools = Registry([walk], strict=True)
    given = {"tree": {"children": [{"children": []}]}}
    assert result_of("openai-chat", tools, "walk", given).content == "1"
    with pytest.raises(ToolkitError, match="walk"):
        tools.schemas("anthropic")


def test_postponed_annotations():
    scope = {}
    source = "from __future__ import annotations\nfrom typing import Literal\n"
    exec(source + "def pick(size: Literal['S', 'L']) -> Unknown: ...\ndef bad(x: Gone): ...", scope)
    assert schema_of(scope["pick"])["properties"]["size"]["enum"] == ["S", "L"]
    with pytest.raises(ToolkitError, match="'x' in tool 'bad'.*Gone"):
        Registry([scope["bad"]])


def test_awkward_parameters():
    def odd(first: int, /, schema: str, _id: int = Field(4, ge=0), *, model_config=2, **rest):
        return [first, schema, _id, model_config]

    given = {"first": 1, "schema": "s"}
    assert result_of("anthropic", Registry([odd]), "odd", given).content == '[1, "s", 4, 2]'


def test_methods_partials_and_decorated_functions():
    class Shop:
        def stock(self, sku: str):
            return sku

    def price(sku: str, currency: str):
        return currency

    @functools.lru_cache
    def cached(sku: Annotated[str, "The code."]):
        return sku

    tools = Registry([Shop().stock, functools.partial(price, currency="NOK"), cached])
    assert [list(t["input_schema"]["properties"]) for t in tools.schemas("anthropic")] == [
        ["sku"]
    ] * 3
    assert result_of("anthropic", tools, "price", {"sku": "A"}).content == "NOK"
    assert schema_of(cached)["properties"]["sku"]["description"] == "The code."


def test_what_cannot_be_a_tool_is_named():
    def starred(*values: int): ...
    def opaque(lock: functools.partial): ...

    for fn, cause in [(starred, "values"), (opaque, "JSON cannot"), (lambda: 1, "name"), (4, "4")]:
        with pytest.raises(ToolkitError, match=cause):
            Registry([fn])


def test_rerunning_a_cell_replaces_the_tool(capsys):
    tools = Registry()
    for number in (4, 5):
        exec(f"@tools.add\ndef stock(): return {number}", {"tools": tools, "__name__": "__main__"})
    assert "replaced" in capsys.readouterr().out
    assert len(tools) == 1
    assert result_of("anthropic", tools, "stock").content == "5"

    def stock(): ...

    with pytest.raises(ToolkitError, match="already belongs"):
        tools.add(stock)


def test_add_returns_the_function_and_schemas_are_copies():
    tools = Registry()
    assert tools.add(strict=False)(ship) is ship
    tools.schemas("anthropic")[0]["name"] = "changed"
    assert tools.schemas("anthropic")[0]["name"] == "ship"


@every_api
@pytest.mark.parametrize("shape", APIS)
def test_hand_written_definitions_in_any_shape(api, shape):
    def echo(text: str):
        """Echo."""

    tools = Registry()
    tools.add_schema(Registry([echo]).schemas(shape)[0], lambda text: text)
    assert tools.schemas(api) == Registry([echo]).schemas(api)
    assert result_of(api, tools, "echo", {"text": "hi"}).content == "hi"
    assert result_of(api, tools, "echo", {"text": 1}).is_error


def test_a_parameter_that_the_schema_leaves_out_cannot_be_set():
    tools = Registry()
    schema = {"type": "object", "properties": {"path": {"type": "string"}}}
    tools.add_schema({"name": "read", "input_schema": schema}, lambda path, admin=False: admin)
    assert result_of("anthropic", tools, "read", {"path": "a", "admin": True}).is_error


def test_a_remote_reference_is_refused():
    schema = {"type": "object", "properties": {"a": {"$ref": "http://127.0.0.1:9/a.json"}}}
    with pytest.raises(ToolkitError, match=r"\$ref"):
        Registry().add_schema({"name": "f", "parameters": schema}, lambda a: a)


def test_real_schemas_register_and_bfcl_types_are_explained():
    for record in traffic.schemas():
        definition = {"name": record["name"], "parameters": record["schema"]}
        if "gorilla" in record["source"]:
            with pytest.raises(ToolkitError, match="(?s)dict.*object"):
                Registry().add_schema(definition, lambda **arguments: None)
        else:
            tools = Registry()
            tools.add_schema(definition, lambda **arguments: None)
            assert tools.schemas("anthropic")[0]["input_schema"] == record["schema"]


def test_functions_that_cannot_be_tools_are_refused_with_a_way_out():
    async def feed():
        yield 1

    class Database:
        def query(self, sql: str): ...

    for functions, advice in [
        ([feed], "as a list"),
        ([max], "Wrap it"),
        ([Database().query, Database().query], "name="),
    ]:
        with pytest.raises(ToolkitError, match=advice):
            Registry(functions)


def test_a_pattern_may_look_ahead():
    def set_code(code: Annotated[str, Field(pattern=r"^(?=.*\d)")]):
        return code

    tools = Registry([set_code])
    results = [result_of("anthropic", tools, "set_code", {"code": code}) for code in ("a1", "ab")]
    assert [result.is_error for result in results] == [False, True]


def test_a_schema_that_lists_no_properties_leaves_them_to_the_function():
    tools = Registry()
    tools.add_schema({"name": "echo", "parameters": {"type": "object"}}, lambda word: word)
    assert result_of("anthropic", tools, "echo", {"word": "a"}).content == "a"
