"""The official SDKs, used directly, with their strict validation of replies switched on."""

import asyncio
import datetime
import json
import subprocess
import sys

import anthropic
import openai
import pytest
from pydantic import BaseModel, Field

from toolkit import Registry, sim
from toolkit.errors import ToolkitError
from toolkit.formats.requests import WIRES
from toolkit.formats.streams import fold
from toolkit.formats.values import SOURCE_HEADER

GPT, CLAUDE = "gpt-6-luna", "claude-haiku-5-5"
QUESTION = [{"role": "user", "content": "What's the weather in Oslo and Rome?"}]
CALL = sim.call("get_weather", city="Oslo")


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "sunny"


class Person(BaseModel):
    name: str
    age: int
    email: str | None


class People(BaseModel):
    people: list[Person]


def endpoint(api, script=None, asynchronous=False):
    """The SDK's resource for a format, and a request for it."""
    make = sim.anthropic_client if api == "anthropic" else sim.openai_client
    client = make(script, asynchronous)
    client._strict_response_validation = True
    tools = {"tools": Registry([get_weather], strict=True).schemas(api)}
    if api == "anthropic":
        return client.messages, tools | {"model": CLAUDE, "max_tokens": 999, "messages": QUESTION}
    if api == "openai-responses":
        return client.responses, tools | {"model": GPT, "input": QUESTION}
    request = {"model": GPT, "reasoning_effort": "none", "messages": QUESTION}
    return client.chat.completions, tools | request


def read(api, reply):
    return WIRES[api].read_reply(reply if isinstance(reply, dict) else reply.to_dict(mode="json"))


@pytest.mark.parametrize("api", WIRES)
@pytest.mark.parametrize(
    "reply",
    ["Hei på deg 👋\n\nok", CALL, ["Both.", CALL, sim.call("f")], sim.refusal(), sim.cut_off(CALL)],
)
def test_a_stream_folds_into_the_plain_reply(api, reply):
    resource, request = endpoint(api, [reply])
    events = [e.to_dict(mode="json") for e in resource.create(**request, **WIRES[api].STREAM)]
    folded = read(api, fold(WIRES[api], events, lambda fragment: None))
    whole = read(api, resource.create(**request))
    turns = [list(map(WIRES[api].read_message, r.messages)) for r in (folded, whole)]
    assert [(t.text, [c.id for c in t.calls]) for t in turns[0]] == [
        (t.text, [c.id for c in t.calls]) for t in turns[1]
    ]
    assert (folded.reason, folded.usage) == (whole.reason, whole.usage)


@pytest.mark.parametrize("api", WIRES)
def test_async_clients_and_the_stream_helpers(api):
    final = {"anthropic": "message", "openai-chat": "completion", "openai-responses": "response"}

    async def ask():
        resource, request = endpoint(api, asynchronous=True)
        async with resource.stream(**request) as stream:
            return await getattr(stream, f"get_final_{final[api]}")()

    body = asyncio.run(ask()).model_dump(mode="json", warnings=False)
    calls = [call for m in read(api, body).messages for call in WIRES[api].read_message(m).calls]
    assert ["Oslo" in call.arguments for call in calls] == [True, False]


def parse(api, text, model):
    asked = [{"role": "user", "content": text}]
    resource, _ = endpoint(api)
    if api == "anthropic":
        reply = resource.parse(model=CLAUDE, max_tokens=999, messages=asked, output_format=model)
        return reply.parsed_output
    if api == "openai-responses":
        return resource.parse(model=GPT, input=asked, text_format=model).output_parsed
    reply = resource.parse(model=GPT, messages=asked, response_format=model)
    return reply.choices[0].message.parsed


@pytest.mark.parametrize("api", WIRES)
def test_parse_fills_records_from_the_text(api):
    text = "Extract the people: Ada Lovelace is 36 (ada@example.com). Alan Turing is 41."
    assert parse(api, text, People).people == [
        Person(name="Ada Lovelace", age=36, email="ada@example.com"),
        Person(name="Alan Turing", age=41, email=None),
    ]


def test_an_answer_fits_its_schema_when_the_text_offers_nothing():
    class Review(BaseModel):
        stars: int = Field(ge=1, le=5)
        share: float = Field(gt=0, lt=1)
        day: datetime.date
        author: Person

    assert parse("openai-chat", "Hello, 900.", Review).stars == 1


def test_json_mode_gives_one_key():
    asked = [{"role": "user", "content": "Who is Ada? Reply in JSON."}]
    reply = sim.openai_client().chat.completions.create(
        model=GPT, messages=asked, response_format={"type": "json_object"}
    )
    assert list(json.loads(reply.choices[0].message.content)) == ["answer"]


@pytest.mark.parametrize("stream", [False, True])
def test_the_anthropic_tool_runner(stream):
    runner = sim.anthropic_client().beta.messages.tool_runner(
        model=CLAUDE,
        max_tokens=999,
        messages=QUESTION,
        tools=[anthropic.beta_tool(get_weather)],
        stream=stream,
    )
    assert runner.until_done().content[-1].text.count("sunny") == 2


def test_thinking_and_reasoning_have_to_come_back_unchanged():
    resource, request = endpoint("anthropic", [CALL, "Done."])
    said = resource.create(**request).to_dict()["content"]
    said[0]["thinking"] += "!"
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "sunny"}
    history = [{"role": "assistant", "content": said}, {"role": "user", "content": [result]}]
    with pytest.raises(anthropic.BadRequestError, match="cannot be modified"):
        resource.create(**request | {"messages": QUESTION + history})

    resource, request = endpoint("openai-responses", [CALL, "Done."])
    _, call = resource.create(**request).output
    result = {"type": "function_call_output", "call_id": "call_1", "output": "sunny"}
    with pytest.raises(openai.BadRequestError, match="required 'reasoning' item"):
        resource.create(**request | {"input": [*QUESTION, call, result]})


def test_a_cut_call_keeps_its_finished_keys_on_messages():
    resource, request = endpoint("anthropic", [sim.cut_off(sim.call("f", '{"a": "x", "n": 12'))])
    reply = resource.create(**request)
    assert (reply.stop_reason, reply.content[-1].input) == ("max_tokens", {"a": "x"})


def test_token_limits_and_stop_sequences():
    resource, request = endpoint("anthropic", ["one two three four"])
    cut = resource.create(**request | {"max_tokens": 2})
    assert (cut.content[-1].text, cut.stop_reason) == ("one two ", "max_tokens")
    stopped = resource.create(**request, stop_sequences=["four", " two"])
    assert (stopped.content[-1].text, stopped.stop_sequence) == ("one", " two")
    resource, request = endpoint("openai-chat", [[CALL, CALL]])
    (choice,) = resource.create(**request, max_completion_tokens=5).choices
    assert choice.finish_reason == "length"
    assert [call.function.arguments for call in choice.message.tool_calls] == ['{"city":']


@pytest.mark.parametrize(
    ("api", "extra"),
    [
        ("openai-responses", {"previous_response_id": "resp_1"}),
        ("openai-responses", {"tools": [{"type": "web_search"}]}),
        ("openai-responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}),
        ("openai-chat", {"web_search_options": {}}),
        ("anthropic", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("anthropic", {"extra_body": {"thread": {"type": "create"}}}),
    ],
)
def test_what_is_not_simulated_says_so(api, extra):
    resource, request = endpoint(api)
    errors = (openai.BadRequestError, anthropic.BadRequestError)
    with pytest.raises(errors, match="not simulated") as caught:
        resource.create(**request | extra)
    assert caught.value.response.headers[SOURCE_HEADER] == "simulated"
    assert ("thread_unsupported_request" in caught.value.response.text) == ("extra_body" in extra)


def test_other_endpoints_say_so():
    with pytest.raises(openai.NotFoundError, match="not simulated"):
        sim.openai_client().embeddings.create(model="any", input="text")


@pytest.mark.parametrize("make", [sim.openai_client, sim.anthropic_client])
def test_the_environment_reaches_no_client(make, monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC"):
        for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROFILE", "BASE_URL"):
            monkeypatch.setenv(f"{provider}_{name}", "canary")
        monkeypatch.setenv(f"{provider}_CUSTOM_HEADERS", "Authorization: canary\nX-A: canary")
    monkeypatch.setenv("HTTPS_PROXY", "canary://")
    client = make()
    assert type(client) in (openai.OpenAI, anthropic.Anthropic)
    resource = client.messages if make is sim.anthropic_client else client.chat.completions
    sent = resource.with_raw_response.create(
        model="m", max_tokens=9, messages=QUESTION
    ).http_request
    assert sent.url.host == sim.HOST
    assert b"canary" not in repr(sent.headers.raw).encode()


def test_importing_loads_no_sdk():
    code = "import sys, toolkit.sim; assert not {'openai', 'anthropic', 'httpx2'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    "write",
    [
        lambda: sim.call("f", "{}", a=1),
        lambda: sim.call(get_weather),
        lambda: sim.call("f", a=object()),
        lambda: sim.http_error(200),
        lambda: sim.cut_off(sim.http_error(429)),
    ],
)
def test_a_bad_reply_is_refused_where_it_is_written(write):
    with pytest.raises(ToolkitError):
        write()
