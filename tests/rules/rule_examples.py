"""Small requests for the tests of the rules."""

import copy

from toolkit.formats.requests import WIRES
from toolkit.formats.values import Call, Definition, Result, Turn
from toolkit.rules import check

CHAT, RESPONSES, ANTHROPIC = APIS = ("openai-chat", "openai-responses", "anthropic")
MODELS = {CHAT: "gpt-6-luna", RESPONSES: "gpt-6-luna", ANTHROPIC: "claude-haiku-5-5"}
EXTRAS = {CHAT: {"reasoning_effort": "none"}, RESPONSES: {}, ANTHROPIC: {"max_tokens": 100}}
CACHED, DEFERRED = {"cache_control": {"type": "ephemeral"}}, {"defer_loading": True}
PICTURES = {
    CHAT: {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
    RESPONSES: {"type": "input_image", "image_url": "data:image/png;base64,AAAA"},
    ANTHROPIC: {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"},
    },
}


def closed(**properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return schema | {"additionalProperties": False}


def tool(api, schema=None, strict=False, name="stock"):
    schema = closed(sku={"type": "string"}) if schema is None else schema
    return WIRES[api].write_tool(Definition(name, "Count a product.", schema, strict))


def history(api, *steps):
    """`U` is a question, `A` an answer, `A c1 c2` a turn of calls, `R c1 c2` their results."""
    wire, messages = WIRES[api], []
    for step in steps:
        kind, *ids = step.split()
        calls = tuple(Call(call_id, "stock", '{"sku":"A1"}') for call_id in ids)
        if kind == "R":
            messages += wire.write_results([Result(call_id, "4") for call_id in ids], calls)
        else:
            role = {"U": "user", "A": "assistant", "S": "system"}[kind]
            messages += wire.write_turn(Turn(role, "" if calls else "Some words.", calls))
    return messages


def request(api, *steps, **fields):
    body = {"model": MODELS[api], WIRES[api].HISTORY: history(api, *(steps or ["U"]))}
    return copy.deepcopy(body | {"tools": [tool(api)]} | EXTRAS[api] | fields)


def errors(given, api=None):
    return [problem.rule for problem in check(given, api) if problem.severity == "error"]
