"""Agents as their frameworks' users write them, under `simulate` and `watch`."""

import asyncio
import json
import os
import socket
from functools import partial
from importlib import import_module

import pytest

from toolkit import check, model_name, sim, simulate, watch

NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "ANTHROPIC_OPEN_TELEMETRY": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "DO_NOT_TRACK": "1",
}
QUESTION = "Where is order 7?"


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    for name, value in NO_TELEMETRY.items():
        monkeypatch.setenv(name, value)
    tried = []

    def refuse(*address, **_):
        tried.append(address)
        raise OSError("These tests use no network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert tried == []


def framework(name):
    required = os.environ.get("TOOLKIT_REQUIRE_FRAMEWORKS") == "1"
    return import_module(name) if required else pytest.importorskip(name)


def find_order(order_id: int) -> str:
    """Find where an order is."""
    return f"Order {order_id} is in Bergen."


def langchain(stream=False, **options):
    model = framework("langchain_openai").ChatOpenAI(
        model=model_name("openai"), streaming=stream, **options
    )
    agent = framework("langchain.agents").create_agent(model, [find_order])
    return agent.invoke({"messages": [("user", QUESTION)]})["messages"][-1].text


def pydantic_ai(prefix, name=None, stream=False):
    name = name or model_name(prefix.split("-")[0])
    agent = framework("pydantic_ai").Agent(f"{prefix}:{name}", tools=[find_order])

    async def ask():
        if not stream:
            return (await agent.run(QUESTION)).output
        async with agent.run_stream(QUESTION) as result:
            return await result.get_output()

    return asyncio.run(ask())


def openai_agents(stream=False):
    agents = framework("agents")
    agent = agents.Agent("Orders", "Be brief.", tools=[agents.function_tool(find_order)])

    async def ask():
        if not stream:
            return (await agents.Runner.run(agent, QUESTION)).final_output
        result = agents.Runner.run_streamed(agent, QUESTION)
        async for _ in result.stream_events():
            pass
        return result.final_output

    return asyncio.run(ask())


def anthropic_runner(stream=False):
    import anthropic

    runner = anthropic.Anthropic().beta.messages.tool_runner(
        model=model_name("anthropic"),
        max_tokens=500,
        tools=[anthropic.beta_tool(find_order)],
        messages=[{"role": "user", "content": QUESTION}],
        stream=stream,
    )
    return runner.until_done().content[-1].text


def openai_runner():
    import openai
    import pydantic
    from openai.lib.responses_tool_runner import RegisteredFunction, ResponsesToolRunner

    arguments = pydantic.create_model("Arguments", order_id=int)
    tool = openai.pydantic_responses_function_tool(
        arguments, name="find_order", description=find_order.__doc__
    )
    function = RegisteredFunction.from_tool(tool, execute=lambda given: find_order(given.order_id))
    request = {"model": model_name("openai"), "input": QUESTION}
    return ResponsesToolRunner(functions=[function]).run(openai.OpenAI(), request).output_text


AGENTS = {
    "langchain": langchain,
    "langchain streamed": partial(langchain, stream=True),
    "langchain responses": partial(langchain, use_responses_api=True),
    # It refuses tools on Chat Completions for a model that reasons by default.
    "pydantic-ai chat": partial(pydantic_ai, "openai-chat", "gpt-4.1"),
    "pydantic-ai responses": partial(pydantic_ai, "openai-responses"),
    "pydantic-ai anthropic": partial(pydantic_ai, "anthropic"),
    "pydantic-ai streamed": partial(pydantic_ai, "anthropic", stream=True),
    "openai-agents": openai_agents,
    "openai-agents streamed": partial(openai_agents, stream=True),
    "anthropic runner": anthropic_runner,
    "anthropic runner streamed": partial(anthropic_runner, stream=True),
    "openai runner": openai_runner,
}
CALLS = [sim.call("find_order", order_id=7), sim.call("find_order", order_id=8)]


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize(
    ("script", "orders"), [(None, [7]), ([CALLS, "In Bergen."], [7, 8])], ids=["stand-in", "script"]
)
def test_an_unmodified_agent_is_simulated_and_watched(name, script, orders):
    with simulate(script), watch() as runs:
        answer = AGENTS[name]()
    (chat,) = runs
    calls = [(call.name, json.loads(call.arguments)) for call in chat.calls]
    assert calls == [("find_order", {"order_id": order}) for order in orders]
    assert [result.content.strip('"') for result in chat.results] == list(map(find_order, orders))
    assert "Bergen" in answer and (chat.answer, chat.source) == (answer, "simulated")
    assert [p for p in check(chat.messages, chat.api) if p.severity == "error"] == []
