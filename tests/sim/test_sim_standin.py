"""What the stand-in does beyond choosing calls, through the loop on every format."""

import json
import random
import uuid
from typing import Annotated, Literal

import openai
import pydantic
import pytest
from score_questions import cases, tool
from test_sim_questions import FOLDER

from toolkit import Model, Registry, ToolError, run, sim
from toolkit.course.tools import get_pod_status
from toolkit.formats import openai_chat
from toolkit.formats.requests import WIRES
from toolkit.sim.prompt import read_prompt
from toolkit.sim.standin import respond


def get_weather(city: str, unit: Literal["celsius", "fahrenheit"] = "celsius") -> dict:
    """Get the weather in a city."""
    if city not in ("London", "Oslo", "Sydney"):
        raise ToolError(f"No weather for {city!r}. Known cities: London, Oslo, Sydney.")
    return {"city": city, "temperature": 21, "wind_speed": 4}


def send_email(to: str, subject: str, body: str) -> str:
    """Send an email."""
    return "sent"


def made(chat):
    return [json.loads(call.arguments) for call in chat.calls]


@pytest.fixture(params=WIRES)
def ask(request):
    def ask(question, tools=(get_weather,), strict=False, **options):
        return run(Model(request.param, **options), Registry(tools, strict=strict), question)

    return ask


def test_the_answer_is_built_from_the_results(ask):
    assert ask("Weather in Oslo and Atlantis?").answer == (
        "The weather for Oslo: temperature 21, wind speed 4.\n"
        "The get_weather call for Atlantis failed: "
        "No weather for 'Atlantis'. Known cities: London, Oslo, Sydney."
    )


def test_one_call_a_round_when_parallel_is_off(ask):
    chat = ask("Weather in Sidney, Oslo and London?", parallel_tool_calls=False)
    assert [call["city"] for call in made(chat)] == ["Sidney", "Sydney", "Oslo", "London"]
    assert len(chat.exchanges) == 5
    assert "Sidney" not in chat.answer


def test_tool_choice(ask):
    assert not ask("Weather in Oslo?", tool_choice="none").calls
    assert made(ask("Tell me about Oslo", tool_choice="required")) == [{"city": "Oslo"}]
    chat = ask("Weather in Oslo?", [get_weather, send_email], tool_choice="send_email")
    assert chat.calls[0].name == "send_email"


def test_strict_mode_sends_null_where_the_schema_needs_it(ask):
    chat = ask("Weather in Oslo?", strict=True)
    assert made(chat) == [{"city": "Oslo"} | ({} if chat.api == "anthropic" else {"unit": None})]


@pytest.mark.parametrize(
    ("given", "error", "retried"),
    [
        (
            "worker-9",
            "pod worker-9 not found; pods in default: api-7d9f, worker-5c2a",
            "worker-5c2a",
        ),
        ("NYC", "Unknown. Try one of ['Boston', 'New York City']", "New York City"),
        ("Bombay", "Not found. Did you mean Mumbai?", "Mumbai"),
        ("apple", 'Use a ticker: "AAPL" or "MSFT".', "AAPL"),
        ("paris", '{"error": "unknown", "valid": ["Paris", "Rome"]}', "Paris"),
        ("Sidney", "Valid names are London, Oslo and Sydney", "Sydney"),
        ("Lisbon", "No data for Lisbon. Known: London, Oslo", None),
        ("Sidney", "Sidney not found", None),
        ("Sidney", "KeyError: 'Sidney'", None),
        ("Sidney", "Lookup failed: no data for Sidney", None),
        ("Sidney", "Something went wrong", None),
    ],
)
def test_one_retry_with_the_value_that_was_meant(ask, given, error, retried):
    def lookup(name: str) -> str:
        """Look up a name."""
        raise ToolError(error)

    chat = ask(f'Lookup "{given}"', [lookup])
    assert [call["name"] for call in made(chat)] == [given, *filter(None, [retried])]
    assert "failed" in chat.answer


@pytest.mark.parametrize(
    "fault",
    [
        sim.call("get_weather", '{"city": "Oslo"'),
        sim.call("get_weather", city="Oslo", unit="kelvin"),
        sim.call("get_weather", town="Oslo"),
        sim.call("get_weather", city=7),
        sim.call("get_weather", city="Olso"),
        sim.call("forecast", city="Oslo"),
    ],
)
def test_it_recovers_from_a_staged_fault(ask, fault):
    chat = ask("Weather in Oslo?", script=[fault, sim.stand_in])
    assert [result.is_error for result in chat.results] == [True, False]
    assert chat.answer == "The weather for Oslo: temperature 21, wind speed 4."


def test_a_vague_error_gets_no_second_try(ask):
    def get_weather(city: str) -> str:
        """Get the weather."""
        raise ToolError("Failed.")

    script = [sim.call("get_weather", city="Sidney"), sim.stand_in]
    assert len(ask("Weather in Sydney?", [get_weather], script=script).calls) == 1


def test_a_result_fills_the_next_call(ask):
    def find_customer(email: str) -> dict:
        """Find a customer's id."""
        return {"id": 7, "plan": "gold"}

    def list_orders(customer_id: int) -> list:
        """List a customer's orders."""
        return [{"item": "lamp"}, {"item": "desk"}]

    chat = ask(
        "Find the customer ada@example.com and list her orders", [find_customer, list_orders]
    )
    assert made(chat) == [{"email": "ada@example.com"}, {"customer_id": 7}]
    assert chat.answer.endswith("The list_orders result for 7: item lamp; item desk.")


def test_any_text_gets_a_reply_with_readable_calls():
    lines = [
        line for path in FOLDER.glob("*.txt") for case in cases(path) for line in case.split("\n")
    ]
    lines.sort()
    tools = [tool(line[2:])[0] for line in lines if line[0] == ">"]
    words = " ".join(line[2:] for line in lines if line[0] == "?").split()
    words += [*"\"'`\n:=,.?()²٣İ\\", "", "9" * 400, "1.5" + "9" * 400, "9" * 400 + ".5", "x=["]
    chance = random.Random(1)
    for _ in range(300):
        texts = [" ".join(chance.choices(words, k=chance.randrange(12))) for _ in range(2)]
        request = {
            "tools": chance.sample(tools, 3),
            "tool_choice": chance.choice(["auto", "required"]),
            "messages": [{"role": "user", "content": text} for text in texts],
        }
        draft = respond(read_prompt(request, openai_chat))
        assert draft.intents or (draft.text and request["tool_choice"] == "auto")
        assert all(isinstance(json.loads(intent.arguments), dict) for intent in draft.intents)


def test_an_identifier_goes_to_the_argument_whose_example_is_one():
    chat = run(Model("anthropic"), Registry([get_pod_status]), "Is worker-5c2a healthy?")
    assert "I need the namespace." in chat.answer


def test_an_answer_fits_its_schema_or_is_refused():
    def parse(kind):
        shape = pydantic.create_model("Shape", place=kind)
        reply = sim.openai_client().responses.parse(
            model="any", input="In Oslo.", text_format=shape
        )
        return reply.output_parsed.place

    assert parse(uuid.UUID) == uuid.UUID(int=0)
    with pytest.raises(openai.BadRequestError, match="no answer that fits"):
        parse(Annotated[str, pydantic.Field(pattern="^[0-9]+$")])


@pytest.mark.parametrize(
    "wording",
    [
        "Don't {}",
        "Please do not {}, thanks",
        "Never {}",
        "I do NOT want you to {}",
        "You must not {}",
        "There is no need to {}",
        "Do anything but {}",
        "Say hello, but don't {}",
        "Don't wave, shout or {}",
        "{}. No, wait.",
        "Under no circumstances {}",
        "I'd prefer that you didn't {}",
        "Remember not to {}",
        "Do not, under any circumstances, {}",
        "Don't, please, {}",
    ],
)
@pytest.mark.parametrize("order", ["send a reminder for INV-7", "get invoice INV-7"])
def test_a_negated_request_calls_nothing(wording, order):
    lines = ["send_reminder(invoice_id: str)  Send a reminder.", "get_invoice(id: str)  Get one."]

    def intents(text):
        messages = [{"role": "user", "content": text}]
        request = {"tools": [tool(line)[0] for line in lines], "messages": messages}
        return respond(read_prompt(request, openai_chat)).intents

    assert intents(order)
    assert not intents(wording.format(order))


def test_a_framework_gets_its_answer_as_a_call():
    lines = ["find_order(order_id: int)  Find an order.", "final_result(status: str)  The answer."]
    call = {"id": "c", "function": {"name": "find_order", "arguments": '{"order_id": 7}'}}
    messages = [
        {"role": "user", "content": "Where is order 7?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": '{"status": "shipped"}'},
    ]
    request = {"tools": [tool(line)[0] for line in lines], "tool_choice": "required"}
    drafts = [
        respond(read_prompt(request | {"messages": messages[:n]}, openai_chat)) for n in (1, 3)
    ]
    assert [(draft.intents[0].name, draft.intents[0].arguments) for draft in drafts] == [
        ("find_order", '{"order_id": 7}'),
        ("final_result", '{"status": "shipped"}'),
    ]


@pytest.mark.parametrize("filler", ["x" * 2000, "and so on, " * 50, "1 " * 900])
def test_a_message_that_is_too_long_calls_nothing(ask, filler):
    chat = ask(f"Get the weather in Oslo. {filler}")
    assert not chat.calls
    assert "too long" in chat.answer
