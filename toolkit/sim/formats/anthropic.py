"""Messages replies and events."""

import json
from collections.abc import Iterator
from contextlib import suppress

from pydantic_core import from_json

from toolkit.formats import anthropic as wire
from toolkit.formats.jsontext import Json, as_dict
from toolkit.formats.values import Turn
from toolkit.rules import reasons, stamps
from toolkit.sim.prompt import Draft, Prompt
from toolkit.sim.tokens import pieces, tokens_in, tokens_out

API = wire.API
PATH = wire.PATH
LAST_LINE = b""
NOT_SIMULATED: tuple[str, ...] = ("thread", "container", "mcp_servers")

_REASONS = {"cut_off": "max_tokens", "refused": "refusal", "stop_sequence": "stop_sequence"}
_STOP_FIELDS = ("stop_reason", "stop_sequence", "stop_details")


def write(prompt: Prompt, draft: Draft) -> Json:
    refused = draft.ending == "refused"
    details = {"type": "refusal", "category": None, "explanation": draft.text}
    return {
        "id": f"msg_{prompt.label}",
        "type": "message",
        "role": "assistant",
        "model": prompt.body.get("model"),
        "content": [] if refused else _thinking(prompt, draft) + _blocks(prompt, draft),
        "stop_reason": _REASONS.get(draft.ending, "tool_use" if draft.intents else "end_turn"),
        "stop_sequence": draft.stop_sequence,
        "stop_details": details if refused else None,
        "usage": {
            "input_tokens": tokens_in(prompt),
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
            "output_tokens": 0 if refused else tokens_out(draft),
        },
    }


def _thinking(prompt: Prompt, draft: Draft) -> list[Json]:
    # A forced call is the first thing that the model writes, so no thinking comes before it.
    thinks = reasons(prompt.body) and prompt.choice.mode != "required"
    says = draft.text.strip() or draft.intents
    return [stamps.thinking_block(prompt.body, "(simulated)")] if thinks and says else []


def _blocks(prompt: Prompt, draft: Draft) -> list[Json]:
    calls = tuple(draft.calls(prompt, "toolu_"))
    if not calls:
        return [{"type": "text", "text": draft.text}] if draft.text.strip() else []
    blocks: list[Json] = wire.write_turn(Turn("assistant", draft.text, calls))[0]["content"]
    if draft.ending in ("cut_off", "dropped"):
        blocks[-1]["input"] = _finished_keys(calls[-1].arguments)
    return blocks


def _finished_keys(arguments: str) -> Json:
    with suppress(ValueError):
        # The parser leaves out an unfinished string, but it would take 12 for a whole number.
        return as_dict(from_json(arguments.rstrip("-.0123456789"), allow_partial=True))
    return {}


def stream(prompt: Prompt, draft: Draft) -> Iterator[Json]:
    body = write(prompt, draft)
    opened = {"content": [], "usage": body["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": body | dict.fromkeys(_STOP_FIELDS) | opened}
    yield {"type": "ping"}
    arguments = (intent.arguments for intent in draft.intents)
    for index, block in enumerate(body["content"]):
        start, deltas = _split(block, arguments)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        if draft.ending == "dropped" and block is body["content"][-1]:
            return
        yield {"type": "content_block_stop", "index": index}
    if draft.ending != "dropped":
        stop = {name: body[name] for name in _STOP_FIELDS}
        yield {"type": "message_delta", "delta": stop, "usage": body["usage"]}
        yield {"type": "message_stop"}


def _split(block: Json, arguments: Iterator[str]) -> tuple[Json, list[Json]]:
    """A block as it is opened, and the deltas that fill it."""
    if block["type"] == "tool_use":
        text = next(arguments)
        if wire.INVALID_JSON in block["input"]:
            text = json.dumps(block["input"])
        parts = ["", *pieces("" if text == "{}" else text)]
        return block | {"input": {}}, [
            {"type": "input_json_delta", "partial_json": part} for part in parts
        ]
    kind = block["type"]
    deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
    if kind == "thinking":
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
        block = block | {"signature": ""}
    return block | {kind: ""}, deltas
