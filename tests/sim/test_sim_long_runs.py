"""The prompt cache, pictures, tools found on demand, and what the provider runs itself."""

import base64
import json
import struct

import anthropic
import pytest
import traffic
from anthropic.types.beta import BetaMessage

from toolkit import Model, Registry, run, sim
from toolkit.formats import APIS, wire_for
from toolkit.formats.values import Result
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


def test_a_deferred_tool_costs_nothing_until_it_is_found():
    search = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
    deferred = Registry([get_weather]).schemas("anthropic")[0] | {"defer_loading": True}
    tools = [search, deferred | {"description": "Get the weather. " * 100}]
    asked = request("anthropic", [ASKED], tools=tools)
    body = send("anthropic", asked, [[*SEARCH, STAGED[-1]]])
    kinds = [block.type for block in BetaMessage.model_validate(body).content]
    assert kinds == ["server_tool_use", "tool_search_tool_result", "tool_use"]
    assert body["usage"]["input_tokens"] < 100
    assert "Stage it with a script" in send("anthropic", asked)["error"]["message"]


def test_a_tool_outside_allowed_tools_is_not_called():
    other = {"type": "function", "name": "get_time", "parameters": {"type": "object"}}
    body = request("openai-responses", [ASKED])
    body["tools"].append(other)
    for name, kind in [("get_time", "message"), ("get_weather", "function_call")]:
        allowed = [{"type": "function", "name": name}]
        body["tool_choice"] = {"type": "allowed_tools", "mode": "auto", "tools": allowed}
        assert send("openai-responses", body)["output"][-1]["type"] == kind


SEARCH = [sim.server_call("tool_search", query="weather"), sim.server_result(["get_weather"])]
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

    for api in ("openai-chat", "openai-responses"):
        assert 'on "anthropic"' in send(api, request(api, [ASKED]), [STAGED])["error"]["message"]


def fields(value, path=""):
    """The path and type of each value. What the model wrote for a tool has no fixed shape."""
    if isinstance(value, list):
        return {field for one in value for field in fields(one, path + "[]")}
    if not isinstance(value, dict):
        return set() if value is None else {(path, type(value))}
    path += value.get("type", "")
    inner = (fields(one, f"{path}.{key}") for key, one in value.items() if key != "input")
    return set().union(*inner)


def recorded(api):
    served = (one for one in traffic.exchanges() if one["official"] and one["status"] == 200)
    return [one["response"] for one in served if one["api"] == api and one["response"]]


@pytest.mark.parametrize("api", APIS)
def test_usage_has_only_fields_that_the_service_sends(api):
    real = fields([reply.get("usage") for reply in recorded(api)])
    simulated = fields([send(api, request(api, [ASKED]))["usage"]])
    assert sum("cache" in path for path, _ in simulated) == 2
    assert simulated <= real


def test_staged_searches_have_the_fields_that_the_service_sends():
    real = [block for reply in recorded("anthropic") for block in reply["content"]]
    staged = send("anthropic", request("anthropic", [ASKED]), [[*STAGED[1:3], *SEARCH]])["content"]
    assert len(staged) == 4
    for block in staged:
        alike = [one for one in real if one["type"] == block["type"]]
        assert fields(block) <= set().union(*map(fields, alike))
        # `caller` comes only with newer versions of the tools.
        assert set.intersection(*map(set, alike)) - {"caller"} <= set(block)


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
