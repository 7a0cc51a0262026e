"""Every recorded reply goes through `Model`, and is compared with a plain reading of the bytes."""

import json

import anthropic
import httpx2
import openai
import traffic
from helpers import APIS, client_for

from toolkit import Model, Registry, Transcript, check


def parsed(arguments):
    try:
        return json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
    except ValueError:
        return arguments


def expected_calls(record):
    lines = (record["sse"] or "").splitlines()
    events = [json.loads(line[5:]) for line in lines if line.startswith(("data: {", "data:{"))]
    body, calls = record["response"], []
    if record["api"] == "openai-chat":
        for event in events or [body]:
            for choice in (c for c in event.get("choices") or [] if not c.get("index")):
                said = choice.get("delta") or choice.get("message") or {}
                old = said.get("function_call") or {}
                legacy = [{"function": old}] if old.get("name") else []
                for piece in said.get("tool_calls") or legacy:
                    function = piece.get("function") or piece.get("custom") or {}
                    if function.get("name") or not calls:
                        calls.append([function.get("name"), ""])
                    calls[-1][1] += function.get("arguments") or function.get("input") or ""
    elif record["api"] == "openai-responses":
        done = [e["item"] for e in events if e.get("type") == "response.output_item.done"]
        for item in done if events else body["output"]:
            if item["type"] in ("function_call", "custom_tool_call"):
                calls.append([item["name"], item.get("arguments", item.get("input"))])
    elif events:
        blocks = {e["index"]: [e["content_block"], ""] for e in events if "content_block" in e}
        for event in events:
            if "partial_json" in event.get("delta", {}):
                blocks[event["index"]][1] += event["delta"]["partial_json"]
        calls = [[b["name"], text] for b, text in blocks.values() if b["type"] == "tool_use"]
    else:
        calls = [[b["name"], b["input"]] for b in body["content"] if b["type"] == "tool_use"]
    return [(name, parsed(arguments)) for name, arguments in calls]


def test_replies_yield_the_right_calls():
    responses = []
    clients = {api: client_for(api, lambda request: responses.pop()) for api in APIS}
    records = [record for record in traffic.exchanges() if record["status"] == 200]
    models = {(a, s): Model(a, client=clients[a], stream=s) for a in APIS for s in (False, True)}
    wrong, errors = [], []
    for record in records:
        api, stream = record["api"], bool(record["sse"])
        responses.append(httpx2.Response(200, text=record["sse"] or json.dumps(record["response"])))
        try:
            chat = models[api, stream].reply(Transcript(api).say("Go."), Registry())
        except (openai.APIError, anthropic.APIError):
            assert '"error"' in record["sse"]
            errors.append(record["id"])
            continue
        calls = [(call.name, parsed(call.arguments)) for call in chat.calls]
        refused = [p for p in check(chat.say("More.").messages, api) if p.severity == "error"]
        if calls != expected_calls(record) or (record["official"] and refused):
            wrong.append((record["id"][:12], calls, expected_calls(record), refused))
    print(f"{len(records)} replies, {len(errors)} with an error event, {len(wrong)} misread")
    assert wrong == []
    assert len(errors) < len(records) * 0.005


def test_accepted_histories_convert_to_histories_that_are_accepted():
    for record in traffic.exchanges():
        request = record["request"]
        stateful = request.get("previous_response_id") or request.get("conversation")
        if record["status"] == 200 and record["official"] and not stateful:
            chat = Transcript.from_messages(request, record["api"])
            for api in set(APIS) - {chat.api}:
                errors = [p for p in check(chat.to(api).messages, api) if p.severity == "error"]
                assert errors == [], record["id"]
