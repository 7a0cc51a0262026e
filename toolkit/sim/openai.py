"""Chat Completions replies and chunks, and Responses replies and events."""

from collections.abc import Iterator

from toolkit.formats import openai_chat, openai_responses
from toolkit.formats.jsontext import Json, as_dict, as_text
from toolkit.formats.values import Turn
from toolkit.rules import reasons, stamps
from toolkit.sim.prompt import Draft, Prompt, pieces, tokens_in, tokens_out

# Every reply has the same time, 2027-01-01, so that a re-run gives the same bytes.
CREATED = 1_798_761_600

# Responses repeats these settings in its reply.
_ECHOED: Json = {
    "model": None,
    "instructions": None,
    "max_output_tokens": None,
    "parallel_tool_calls": True,
    "store": True,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
}


def completion(prompt: Prompt, draft: Draft) -> Json:
    tokens = tokens_in(prompt)
    calls = tuple(draft.calls(prompt, "call_", tokens.stamp))
    (message,) = openai_chat.write_turn(Turn("assistant", draft.text, calls))
    message |= {"refusal": None, "annotations": []}
    if draft.ending == "refused":
        message |= {"content": None, "refusal": draft.text}
    reason = "length" if draft.ending == "cut_off" else "tool_calls" if calls else "stop"
    copies = prompt.body.get("n")
    choices = [
        {"index": index, "message": message, "logprobs": None, "finish_reason": reason}
        for index in range(min(max(copies, 1), 128) if isinstance(copies, int) else 1)
    ]
    written = tokens_out(draft) * len(choices)
    return {
        "id": f"chatcmpl-sim{len(prompt.turns)}",
        "object": "chat.completion",
        "created": CREATED,
        "model": prompt.body.get("model"),
        "choices": choices,
        "usage": {
            "prompt_tokens": tokens.total,
            "completion_tokens": written,
            "total_tokens": tokens.total + written,
            "prompt_tokens_details": {
                "cached_tokens": tokens.read,
                "cache_write_tokens": tokens.written,
            },
            "completion_tokens_details": {"reasoning_tokens": 0},
        },
    }


def chunks(body: Json, prompt: Prompt, draft: Draft) -> Iterator[Json]:
    head: Json = body | {"object": "chat.completion.chunk", "choices": [], "usage": None}
    for choice in body["choices"]:
        slot = {"index": choice["index"], "logprobs": None}
        for delta in _deltas(choice["message"]):
            yield head | {"choices": [slot | {"delta": delta, "finish_reason": None}]}
        if draft.ending == "dropped":
            return
        yield head | {"choices": [slot | {"delta": {}, "finish_reason": choice["finish_reason"]}]}
    if as_dict(prompt.body.get("stream_options")).get("include_usage"):
        yield head | {"usage": body["usage"]}


def _deltas(message: Json) -> Iterator[Json]:
    opened = {name: None if message[name] is None else "" for name in ("content", "refusal")}
    yield {"role": "assistant"} | opened
    for name in opened:
        yield from ({name: piece} for piece in pieces(message[name] or ""))
    for index, call in enumerate(message.get("tool_calls", ())):
        function = call["function"]
        yield {"tool_calls": [{"index": index} | call | {"function": function | {"arguments": ""}}]}
        for piece in pieces(function["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def response(prompt: Prompt, draft: Draft) -> Json:
    cut = draft.ending == "cut_off"
    tokens, written = tokens_in(prompt), tokens_out(draft)
    settings = {k: v for k, v in prompt.body.items() if k in _ECHOED and v is not None}
    return {
        "id": f"resp_sim{len(prompt.turns)}",
        "object": "response",
        "created_at": CREATED,
        "status": "incomplete" if cut else "completed",
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": _items(prompt, draft, tokens.stamp),
        **_ECHOED | settings,
        "usage": {
            "input_tokens": tokens.total,
            "input_tokens_details": {
                "cached_tokens": tokens.read,
                "cache_write_tokens": tokens.written,
            },
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": tokens.total + written,
        },
    }


def _items(prompt: Prompt, draft: Draft, stamp: str) -> list[Json]:
    items: list[Json] = []
    if draft.text or not draft.intents:
        part: Json = {"type": "output_text", "text": draft.text, "annotations": []}
        if draft.ending == "refused":
            part = {"type": "refusal", "refusal": draft.text}
        message = {"type": "message", "status": "completed", "role": "assistant", "content": [part]}
        items.append(message)
    for call in draft.calls(prompt, "call_", stamp):
        items.append(openai_responses.with_calls({}, [call]) | {"status": "completed"})
    if draft.ending == "cut_off":
        items[-1]["status"] = "incomplete"
    if reasons(prompt.body):
        items.insert(0, {"type": "reasoning", "summary": [], "encrypted_content": "simulated"})
    ids = stamps.item_ids([item["type"] for item in items], as_text(prompt.body.get("input")))
    return [{"id": item_id} | item for item_id, item in zip(ids, items, strict=True)]


def events(body: Json, prompt: Prompt, draft: Draft) -> Iterator[Json]:
    for number, (kind, fields) in enumerate(_events(body, draft)):
        yield {"type": f"response.{kind}", "sequence_number": number} | fields


def _events(body: Json, draft: Draft) -> Iterator[tuple[str, Json]]:
    opened: Json = body | {
        "status": "in_progress",
        "incomplete_details": None,
        "output": [],
        "usage": None,
    }
    yield "created", {"response": opened}
    yield "in_progress", {"response": opened}
    for index, item in enumerate(body["output"]):
        for kind, fields in _item_events(item):
            if draft.ending == "dropped" and item is body["output"][-1] and kind.endswith(".done"):
                return
            owner = {} if "item" in fields else {"item_id": item["id"]}
            yield kind, {"output_index": index} | owner | fields
    yield body["status"], {"response": body}


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"arguments": "", "status": "in_progress"}}
        for piece in pieces(item["arguments"]):
            yield "function_call_arguments.delta", {"delta": piece}
        yield "function_call_arguments.done", {"arguments": item["arguments"]}
    elif item["type"] == "message":
        (part,) = item["content"]
        field = "refusal" if "refusal" in part else "text"
        place: Json = {"content_index": 0}
        text_place: Json = place | ({"logprobs": []} if field == "text" else {})
        yield "output_item.added", {"item": item | {"content": [], "status": "in_progress"}}
        yield "content_part.added", place | {"part": part | {field: ""}}
        for piece in pieces(part[field]):
            yield f"{part['type']}.delta", text_place | {"delta": piece}
        yield f"{part['type']}.done", text_place | {field: part[field]}
        yield "content_part.done", place | {"part": part}
    else:
        yield "output_item.added", {"item": item}
    yield "output_item.done", {"item": item}
