"""OpenAI Responses: the history is a flat list of items, and each call is an item of its own."""

from collections.abc import Iterable, Sequence
from typing import Any

from toolkit.formats import base
from toolkit.formats.jsontext import Json, as_dict, as_text, dicts
from toolkit.formats.values import Call, Definition, Ending, Fragment, Result, Turn, Usage

API = "openai-responses"
TITLE = "Responses"
PROVIDER = "openai"
PATH = "/responses"
HISTORY = "input"
SYSTEM = "instructions"
OUTPUT: tuple[str | int, ...] = ("output",)
DEFAULTS: Json = {}
STREAM: Json = {"stream": True}

_FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def write_tool(tool: Definition) -> Json:
    # Left out, `strict` means "try strict" here, and optional arguments become required.
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
        "strict": bool(tool.strict),
    }


def write_choice(choice: str | Json | None, parallel: bool | None) -> Json:
    if base.is_tool_name(choice):
        choice = {"type": "function", "name": choice}
    return base.openai_choice(choice, parallel)


def write_turn(turn: Turn) -> list[Json]:
    said = [{"role": turn.role, "content": turn.text}] if turn.text or not turn.calls else []
    return said + [with_calls({}, [call]) for call in turn.calls]


def write_results(results: Sequence[Result], calls: Sequence[Call]) -> list[Json]:
    kinds = {call.id: "custom_tool_call_output" for call in calls if call.free_text}
    return [
        {
            "type": kinds.get(result.call_id, "function_call_output"),
            "call_id": result.call_id,
            "output": result.content,
        }
        for result in results
    ]


def with_calls(message: Json, calls: Sequence[Call]) -> Json:
    (call,) = calls
    kind, field = (
        ("custom_tool_call", "input") if call.free_text else ("function_call", "arguments")
    )
    return message | {"type": kind, "call_id": call.id, "name": call.name, field: call.arguments}


def read_message(message: Any) -> Turn:
    if not isinstance(message, dict):
        return Turn("unknown", as_text(message))
    kind = as_text(message.get("type")) or "message"
    ending: Ending = "cut_off" if message.get("status") == "incomplete" else "complete"
    if kind in ("function_call", "custom_tool_call"):
        free_text = kind == "custom_tool_call"
        text = message.get("input") if free_text else base.read_arguments(message.get("arguments"))
        call_id, name = as_text(message.get("call_id")), as_text(message.get("name"))
        call = Call(call_id, name, as_text(text), free_text)
        return Turn("assistant", calls=(call,), ending=ending)
    if kind in ("function_call_output", "custom_tool_call_output"):
        return base.read_unflagged_result(message.get("call_id"), message.get("output"))
    if kind == "message":
        text, opaque = base.read_content(message.get("content"))
        ending = "refused" if base.has_refusal(message.get("content")) else ending
        return Turn(base.read_role(message), text, opaque=opaque, ending=ending)
    if "role" in message:
        return Turn(base.read_role(message), opaque=(kind,))
    return Turn("tool" if kind.endswith(("_output", "_response")) else "assistant", opaque=(kind,))


def read_reply(body: Any) -> base.Reply:
    if not base.has_list(body, "output", "status"):
        raise base.not_a_reply(TITLE, body)
    items = dicts(body["output"])
    # The service refuses a reasoning item that comes back without the item it led to.
    while items and items[-1].get("type") == "reasoning":
        items.pop()
    status = as_text(body.get("status")) or "completed"
    detail = as_dict(body.get("incomplete_details")).get("reason")
    reason = as_text(detail or as_dict(body.get("error")).get("message")) or status
    usage = body.get("usage")
    tokens = Usage(base.count(usage, "input_tokens"), base.count(usage, "output_tokens"))
    # Ollama says "completed" at the limit too. Going over it is different: xAI does, by reasoning.
    if reason == "completed" and tokens.output_tokens == body.get("max_output_tokens"):
        status, reason = "incomplete", "max_output_tokens"
    ending: Ending = "complete"
    if reason == "content_filter" or any(base.has_refusal(i.get("content")) for i in items):
        ending = "refused"
    elif status != "completed" or any(item.get("status") == "incomplete" for item in items):
        ending = "cut_off"
    items = [
        with_calls(item, read_message(item).calls) if item.get("type") == "function_call" else item
        for item in items
    ]
    return base.Reply(items, ending, reason, tokens)


def fold(events: Iterable[Json], on_fragment: base.OnFragment) -> Json:
    body: Json = {}
    items: dict[str, Json] = {}
    numbers: dict[str, int] = {}
    for event in events:
        kind, delta = event.get("type"), as_text(event.get("delta"))
        slot = as_text(event.get("output_index"))
        if kind in _FINAL_EVENTS:
            final = as_dict(event.get("response"))
            status = final.get("status") or kind.removeprefix("response.")
            return final | {"status": status, "output": final.get("output") or [*items.values()]}
        if kind == "response.created":
            body = as_dict(event.get("response"))
        elif kind in ("response.output_item.added", "response.output_item.done"):
            items[slot] = dict(as_dict(event.get("item")))
        elif kind == "response.function_call_arguments.delta" and slot in items:
            item = items[slot]
            item["arguments"] = as_text(item.get("arguments")) + delta
            number = numbers.setdefault(slot, len(numbers))
            on_fragment(Fragment(delta, number, as_text(item.get("name"))))
        elif kind == "response.output_text.delta":
            if slot in items:
                text = base.read_content(items[slot].get("content"))[0] + delta
                items[slot]["content"] = [{"type": "output_text", "text": text, "annotations": []}]
            on_fragment(Fragment(delta))
        elif kind == "error":
            body["error"] = event
    output = [
        item | {"status": "incomplete"} if item.get("status") == "in_progress" else item
        for item in items.values()
    ]
    details = None if body.get("error") else {"reason": base.DROPPED}
    return body | {"status": "incomplete", "incomplete_details": details, "output": output}
