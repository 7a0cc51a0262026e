"""Each library as a function from (format, URL, tools) to something that answers a question.

Every peer uses its quickest interface, with tracing, streaming and round limits off.
"""

import asyncio
import functools
import json
import os
import warnings
from collections.abc import Callable

os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}
os.environ |= {"PYDANTIC_AI_NO_BANNER": "1", "OPENAI_API_KEY": "none", "ANTHROPIC_API_KEY": "none"}

warnings.filterwarnings("ignore", "ChatOpenAI")  # chatlas warns about any base URL

CHAT, RESPONSES, MESSAGES = "openai-chat", "openai-responses", "anthropic"
NAME, MOST_ROUNDS = "canned", 1000
Ask = Callable[[], str]
wait = asyncio.new_event_loop().run_until_complete


def sdk_client(api: str, url: str, asynchronous: bool = False):
    package, name = ("anthropic", "Anthropic") if api == MESSAGES else ("openai", "OpenAI")
    return getattr(__import__(package), "Async" * asynchronous + name)(base_url=url)


def as_async(fn: Callable) -> Callable:
    """Async libraries send a `def` tool to a thread pool; this spares them that."""

    async def tool(*values, **named):
        return fn(*values, **named)

    return functools.update_wrapper(tool, fn)


def kit(api: str, url: str, tools: list, concurrent: bool = False) -> Ask:
    from toolkit import Model, Registry, run

    model = Model(api, NAME, client=sdk_client(api, url))
    registry = Registry(tools, concurrent=concurrent)
    return lambda: run(model, registry, "Go.", max_rounds=MOST_ROUNDS).answer


def plain(api: str, url: str, tools: list) -> Ask:
    """The loop of a tutorial, on `create`, with no validation and no timeouts."""
    client, by_name = sdk_client(api, url), {fn.__name__: fn for fn in tools}
    fields = {"query": "string", "limit": "integer"}
    properties = {n: {"type": kind, "description": f"The {n}."} for n, kind in fields.items()}
    schema = {"type": "object", "properties": properties, "required": list(fields)}
    named = [{"name": name, "description": "Look something up."} for name in by_name]

    def on_chat() -> str:
        offered = [{"type": "function", "function": t | {"parameters": schema}} for t in named]
        history = [{"role": "user", "content": "Go."}]
        while True:
            reply = client.chat.completions.create(model=NAME, messages=history, tools=offered)
            history.append(said := reply.choices[0].message)
            if not said.tool_calls:
                return said.content
            for call in said.tool_calls:
                text = by_name[call.function.name](**json.loads(call.function.arguments))
                history.append({"role": "tool", "tool_call_id": call.id, "content": text})

    def on_responses() -> str:
        offered = [t | {"type": "function", "parameters": schema} for t in named]
        history = [{"role": "user", "content": "Go."}]
        while True:
            reply = client.responses.create(model=NAME, input=history, tools=offered)
            history += reply.output
            if not (calls := [item for item in reply.output if item.type == "function_call"]):
                return reply.output_text
            for call in calls:
                text = by_name[call.name](**json.loads(call.arguments))
                history.append(
                    {"type": "function_call_output", "call_id": call.call_id, "output": text}
                )

    def on_messages() -> str:
        offered = [t | {"input_schema": schema} for t in named]
        history = [{"role": "user", "content": "Go."}]
        while True:
            reply = client.messages.create(
                model=NAME, max_tokens=999, messages=history, tools=offered
            )
            if reply.stop_reason != "tool_use":
                return reply.content[-1].text
            results = [
                {"type": "tool_result", "tool_use_id": b.id, "content": by_name[b.name](**b.input)}
                for b in reply.content
            ]
            history += [reply.to_param(), {"role": "user", "content": results}]

    return {CHAT: on_chat, RESPONSES: on_responses, MESSAGES: on_messages}[api]


def anthropic_runner(api: str, url: str, tools: list) -> Ask:
    import anthropic

    client, offered = sdk_client(api, url), [anthropic.beta_tool(fn) for fn in tools]
    start = functools.partial(client.beta.messages.tool_runner, model=NAME, max_tokens=999)
    question = [{"role": "user", "content": "Go."}]
    return lambda: start(messages=question, tools=offered).until_done().content[-1].text


def openai_runner(api: str, url: str, tools: list) -> Ask:
    import openai
    import pydantic
    from openai.lib.responses_tool_runner import RegisteredFunction, ResponsesToolRunner

    arguments = pydantic.create_model("Arguments", query=str, limit=int)
    functions = [
        RegisteredFunction.from_tool(
            openai.pydantic_responses_function_tool(
                arguments, name=fn.__name__, description="Look something up."
            ),
            execute=lambda given, fn=fn: fn(given.query, given.limit),
        )
        for fn in tools
    ]
    runner, client = ResponsesToolRunner(functions=functions), sdk_client(api, url)
    request = {"model": NAME, "input": "Go."}
    return lambda: runner.run(client, request, max_steps=MOST_ROUNDS).output_text


def openai_agents(api: str, url: str, tools: list) -> Ask:
    import agents

    kind = agents.OpenAIChatCompletionsModel if api == CHAT else agents.OpenAIResponsesModel
    offered = [agents.function_tool(as_async(fn)) for fn in tools]
    agent = agents.Agent("bench", model=kind(NAME, sdk_client(api, url, True)), tools=offered)
    return lambda: wait(agents.Runner.run(agent, "Go.", max_turns=MOST_ROUNDS)).final_output


def pydantic_ai(api: str, url: str, tools: list) -> Ask:
    from pydantic_ai import Agent, UsageLimits

    os.environ |= {"OPENAI_BASE_URL": url, "ANTHROPIC_BASE_URL": url}
    offered, limits = list(map(as_async, tools)), UsageLimits(request_limit=MOST_ROUNDS)
    agent = Agent(f"{api}:{NAME}", tools=offered, model_settings={"max_tokens": 999})
    return lambda: wait(agent.run("Go.", usage_limits=limits)).output


def chatlas(api: str, url: str, tools: list) -> Ask:
    from chatlas import ChatAnthropic, ChatOpenAI, ChatOpenAICompletions

    os.environ["ANTHROPIC_BASE_URL"] = url
    kind = {CHAT: ChatOpenAICompletions, RESPONSES: ChatOpenAI}.get(api)
    chat = kind(model=NAME, base_url=url) if kind else ChatAnthropic(model=NAME)
    for fn in tools:
        chat.register_tool(fn)

    def ask() -> str:
        chat.set_turns([])
        return str(chat.chat("Go.", stream=False, echo="none")).strip()

    return ask


def langchain(api: str, url: str, tools: list) -> Ask:
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    agent = create_agent(ChatOpenAI(model=NAME, base_url=url), tools)
    return lambda: agent.invoke({"messages": [("user", "Go.")]})["messages"][-1].content


PEERS = {
    CHAT: [chatlas, langchain, openai_agents, pydantic_ai],
    RESPONSES: [openai_runner, chatlas, openai_agents, pydantic_ai],
    MESSAGES: [anthropic_runner, chatlas, pydantic_ai],
}


def make_tools(count: int) -> list:
    def make(name: str) -> Callable:
        def tool(query: str, limit: int) -> str:
            """Look something up.

            Args:
                query: The query.
                limit: The limit.
            """
            tool.calls += 1
            return "x" * 1000

        tool.__name__, tool.calls = name, 0
        return tool

    return [make(f"tool_{number}") for number in range(count)]
