"""Responses replies and events."""

from collections.abc import Iterator

from toolkit.formats import openai_responses as wire
from toolkit.formats.jsontext import Json, as_text
from toolkit.rules import reasons, stamps
from toolkit.sim.prompt import CREATED, Draft, Prompt
from toolkit.sim.tokens import pieces, tokens_in, tokens_out

API = wire.API
PATH = "/v1/responses"
LAST_LINE = b""
NOT_SIMULATED: tuple[str, ...] = ("previous_response_id", "conversation", "prompt", "background")

# The service repeats these settings in its reply.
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


def write(prompt: Prompt, draft: Draft) -> Json:
    cut = draft.ending == "cut_off"
    read, written = tokens_in(prompt), tokens_out(draft)
    settings = {k: v for k, v in prompt.body.items() if k in _ECHOED and v is not None}
    return {
        "id": f"resp_{prompt.label}",
        "object": "response",
        "created_at": CREATED,
        "status": "incomplete" if cut else "completed",
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": _items(prompt, draft),
        **_ECHOED | settings,
        "usage": {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        },
    }


def _items(prompt: Prompt, draft: Draft) -> list[Json]:
    items: list[Json] = []
    if draft.text or not draft.intents:
        part: Json = {"type": "output_text", "text": draft.text, "annotations": []}
        if draft.ending == "refused":
            part = {"type": "refusal", "refusal": draft.text}
        message = {"type": "message", "status": "completed", "role": "assistant", "content": [part]}
        items.append(message)
    for call in draft.calls(prompt, "call_"):
        items.append(wire.with_calls({}, [call]) | {"status": "completed"})
    if draft.ending == "cut_off":
        items[-1]["status"] = "incomplete"
    if reasons(prompt.body):
        items.insert(0, {"type": "reasoning", "summary": [], "encrypted_content": "simulated"})
    ids = stamps.item_ids([item["type"] for item in items], as_text(prompt.body.get("input")))
    return [{"id": item_id} | item for item_id, item in zip(ids, items, strict=True)]


def stream(prompt: Prompt, draft: Draft) -> Iterator[Json]:
    for number, (kind, fields) in enumerate(_events(write(prompt, draft), draft)):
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
