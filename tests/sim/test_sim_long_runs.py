"""The prompt cache, pictures, tools found on demand, and what the provider runs itself."""

import base64
import json
import struct

import anthropic
import pytest
from anthropic.types.beta import BetaMessage
from openai.types.responses import Response

from toolkit import Model, Registry, run, sim
from toolkit.formats import APIS, wire_for
from toolkit.formats.values import Call, Result, Turn
from toolkit.sim.service import Service

CLAUDE, GPT = "claude-haiku-4-5", "gpt-5.4"
PATHS = dict(zip(APIS, ["/chat/completions", "/responses", "/messages"], strict=True))
ASKED = {"role": "user", "content": "Get the weather in Oslo"}
MARK = {"type": "ephemeral"}


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "sunny " * 400


def request(api, history, **fields):
    settings = {"model": CLAUDE, "max_tokens": 999} if api == "anthropic" else {"model": GPT}
    tools = Registry([get_weather]).schemas(api)
    return settings | {wire_for(api).HISTORY: history, "tools": tools} | fields


def send(api, body, script=None):
    path = "/any/base" + PATHS[api]
    return json.loads(Service(script).answer("POST", path, {}, json.dumps(body).encode()).content)


def go_on(api, history, **fields):
    """Add one round to `history`, and give its usage."""
    wire, script = wire_for(api), [sim.forever(sim.call("get_weather", city="Oslo"))]
    reply = wire.read_reply(send(api, request(api, history, **fields), script))
    calls = [call for message in reply.messages for call in wire.read_message(message).calls]
    history += reply.messages + wire.write_results([Result(calls[0].id, "sunny " * 400)], calls)
    return reply.usage


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("edit", ["message", "tools", "model"])
def test_an_edit_loses_the_hits_for_one_request(api, edit):
    history, fields = [dict(ASKED)], {"cache_control": MARK} if api == "anthropic" else {}
    short, _, first, second = (go_on(api, history, **fields) for _ in range(4))
    assert (short.cache_read_tokens, short.cache_write_tokens) == (0, 0)
    assert (first.cache_read_tokens, first.cache_write_tokens) == (0, first.input_tokens)
    assert second.cache_read_tokens == first.input_tokens
    assert second.cache_write_tokens == second.input_tokens - first.input_tokens
    if edit == "message":
        history[0]["content"] += "!"
    else:
        other = "claude-sonnet-4-5" if api == "anthropic" else "gpt-5.4-mini"
        fields |= {"model": other} if edit == "model" else {"tools": []}
    missed, again = (go_on(api, history, **fields) for _ in range(2))
    assert (missed.cache_read_tokens, again.cache_read_tokens) == (0, missed.input_tokens)


def test_messages_caches_only_up_to_a_breakpoint():
    history = [dict(ASKED)]
    assert [go_on("anthropic", history).cache_write_tokens for _ in range(4)] == [0] * 4
    system = [{"type": "text", "text": "Be brief. " * 500, "cache_control": MARK}]
    written = go_on("anthropic", history, system=system).cache_write_tokens
    history[0]["content"] += "!"
    assert go_on("anthropic", history, system=system).cache_read_tokens == written > 1250
    system[0]["text"] += "It is 10:42."
    assert go_on("anthropic", history, system=system).cache_read_tokens == 0


@pytest.mark.parametrize("api", APIS)
def test_a_picture_costs_by_its_area_and_is_not_seen(api):
    png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 750, 400) + bytes(90_000)

    def draw_map(city: str) -> list:
        """Get a map of a city."""
        return ["A map", png]

    chat = run(Model(api), Registry([draw_map]), "Show the map of Oslo")
    before, after = (exchange.usage.input_tokens for exchange in chat.exchanges)
    assert base64.b64encode(png).decode() in json.dumps(chat.exchanges[1].request)
    assert 400 < after - before < 650
    assert "A map" in chat.answer
    assert "cannot see" in chat.answer


@pytest.mark.parametrize(
    ("api", "search", "kinds"),
    [
        (
            "anthropic",
            {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
            ["server_tool_use", "tool_search_tool_result", "tool_use"],
        ),
        (
            "openai-responses",
            {"type": "tool_search"},
            ["tool_search_call", "tool_search_output", "function_call"],
        ),
    ],
)
def test_a_deferred_tool_is_searched_for_once(api, search, kinds):
    wire, history = wire_for(api), [ASKED]
    deferred = Registry([get_weather]).schemas(api)[0] | {"defer_loading": True}
    tools = [search, deferred | {"description": "Get the weather. " * 100}]
    body = send(api, request(api, history, tools=tools))
    (BetaMessage if api == "anthropic" else Response).model_validate(body)
    assert [part["type"] for part in body[wire.OUTPUT[0]]] == kinds
    assert body["usage"]["input_tokens"] < 100
    call = Call("toolu_1" if api == "anthropic" else "call_1", "get_weather", "{}")
    history += wire.read_reply(body).messages + wire.write_results([Result(call.id, "ok")], [call])
    history += wire.write_turn(Turn("assistant", "Fine.")) + wire.write_turn(
        Turn("user", "And in Rome?")
    )
    body = send(api, request(api, history, tools=tools))
    assert [part["type"] for part in body[wire.OUTPUT[0]]] == kinds[-1:]


def test_a_tool_outside_allowed_tools_is_not_called():
    other = {"type": "function", "name": "get_time", "parameters": {"type": "object"}}
    body = request("openai-responses", [ASKED])
    body["tools"].append(other)
    for name, kind in [("get_time", "message"), ("get_weather", "function_call")]:
        allowed = [{"type": "function", "name": name}]
        body["tool_choice"] = {"type": "allowed_tools", "mode": "auto", "tools": allowed}
        assert send("openai-responses", body)["output"][-1]["type"] == kind


STAGED = [
    sim.compaction("So far, nothing."),
    sim.server_call("web_search", query="tides"),
    sim.server_result([{"title": "Tides", "url": "https://example.com"}]),
    sim.server_call("code_execution", code="print(1)"),
    sim.server_result("1\n"),
    "And yours:",
    sim.call("get_weather", city="Oslo"),
]


def test_staged_parts_fit_the_sdks_types_and_survive_a_stream():
    body = request(
        "anthropic", [ASKED], tools=[{"type": "web_search_20250305", "name": "web_search"}]
    )
    whole = BetaMessage.model_validate(send("anthropic", body, [STAGED]))
    with sim.anthropic_client([STAGED]).beta.messages.stream(**body) as stream:
        streamed = stream.get_final_message()
    dumped = [
        [block.model_dump(exclude_none=True) for block in m.content] for m in (whole, streamed)
    ]
    assert dumped[0] == dumped[1]
    assert streamed.container.id == whole.container.id
    assert [block.tool_use_id for block in whole.content[2:5:2]] == ["srvtoolu_1", "srvtoolu_2"]

    body = request("openai-responses", [ASKED], tools=[{"type": "web_search"}])
    output = Response.model_validate(send("openai-responses", body, [STAGED])).output
    kinds = ["compaction", "web_search_call", "code_interpreter_call", "message", "function_call"]
    assert [item.type for item in output] == kinds
    error = send("openai-chat", request("openai-chat", [ASKED]), [STAGED])["error"]
    assert "no server tools" in error["message"]


def test_a_paused_turn_goes_on_with_the_next_reply():
    search = sim.server_call("web_search", query="tides")
    script = [sim.paused(search), [sim.server_result([]), STAGED[-1]], "Done."]
    chat = run(Model("anthropic", script=script), Registry([get_weather]), "Go")
    assert [exchange.reason for exchange in chat.exchanges] == [
        "pause_turn",
        "tool_use",
        "end_turn",
    ]


def test_code_that_calls_your_tool_needs_its_container_back():
    code = sim.server_call("code_execution", code="print(await get_weather('Oslo'))")
    script = [[code, STAGED[-1]], [sim.server_result("sunny"), "Done."]]
    chat = run(Model("anthropic", script=script), Registry([get_weather]), "Go")
    assert chat.answer == "Done."
    assert chat.messages[1]["content"][-1]["caller"]["tool_id"] == "srvtoolu_1"
    body = chat.exchanges[1].request
    del body["container"]
    with pytest.raises(anthropic.BadRequestError, match="container_id is required"):
        sim.anthropic_client(script).messages.create(**body)


def test_a_compaction_stands_for_the_history_before_it():
    summary = {"role": "assistant", "content": [{"type": "compaction", "content": "Short."}]}
    history = [{"role": "user", "content": "long " * 4000}, summary, ASKED]
    assert send("anthropic", request("anthropic", history))["usage"]["input_tokens"] < 100
