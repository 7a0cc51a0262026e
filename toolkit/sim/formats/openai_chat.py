"""Chat Completions replies and chunks."""

from collections.abc import Iterator

from toolkit.formats import openai_chat as wire
from toolkit.formats.jsontext import Json, as_dict
from toolkit.formats.values import Turn
from toolkit.sim.prompt import CREATED, Draft, Prompt
from toolkit.sim.tokens import pieces, tokens_in, tokens_out

API = wire.API
PATH = "/v1/chat/completions"
LAST_LINE = b"data: [DONE]\n\n"
NOT_SIMULATED: tuple[str, ...] = ("functions", "web_search_options", "audio", "logprobs")


def write(prompt: Prompt, draft: Draft) -> Json:
    calls = tuple(draft.calls(prompt, "call_"))
    (message,) = wire.write_turn(Turn("assistant", draft.text, calls))
    message |= {"refusal": None, "annotations": []}
    if draft.ending == "refused":
        message |= {"content": None, "refusal": draft.text}
    reason = "length" if draft.ending == "cut_off" else "tool_calls" if calls else "stop"
    copies = prompt.body.get("n")
    choices = [
        {"index": index, "message": message, "logprobs": None, "finish_reason": reason}
        for index in range(min(max(copies, 1), 128) if isinstance(copies, int) else 1)
    ]
    read, written = tokens_in(prompt), tokens_out(draft) * len(choices)
    return {
        "id": f"chatcmpl-{prompt.label}",
        "object": "chat.completion",
        "created": CREATED,
        "model": prompt.body.get("model"),
        "choices": choices,
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": 0},
            "completion_tokens_details": {"reasoning_tokens": 0},
        },
    }


def stream(prompt: Prompt, draft: Draft) -> Iterator[Json]:
    body = write(prompt, draft)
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
