"""OpenAI Responses: the history is a flat list of items, and each call is an item of its own."""

from collections.abc import Sequence
from typing import Any

from toolkit.formats import base
from toolkit.formats.jsontext import Json, as_dict, as_text, dicts
from toolkit.formats.values import APPROVED, Call, Definition, Ending, Image, Result, Turn

API = "openai-responses"
TITLE = "Responses"
PROVIDER = "openai"
PATH = "/responses"
HISTORY = "input"
SYSTEM = "instructions"
OUTPUT: tuple[str | int, ...] = ("output",)
TOOL_EXTRAS: tuple[str, ...] = ("allowed_callers", "defer_loading", "output_schema")
DEFAULTS: Json = {"store": False}  # or else OpenAI keeps the conversation
STREAM: Json = {"stream": True}


def write_tool(tool: Definition) -> Json:
    # Left out, `strict` means "try strict" here, and optional arguments become required.
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
        "strict": bool(tool.strict),
        **base.write_extras(tool, TOOL_EXTRAS),
    }


def write_choice(choice: str | Json | None, parallel: bool | None) -> Json:
    if base.is_tool_name(choice):
        choice = {"type": "function", "name": choice}
    return base.openai_choice(choice, parallel)


def write_turn(turn: Turn) -> list[Json]:
    content = base.write_content(turn.text, turn.images, "input_text", _write_image)
    said = [{"role": turn.role, "content": content}] if turn.text or not turn.calls else []
    return said + [with_calls({}, [call]) for call in turn.calls]


def write_results(results: Sequence[Result], calls: Sequence[Call]) -> list[Json]:
    by_id = {call.id: call for call in calls}
    return [_write_result(result, by_id.get(result.call_id)) for result in results]


def _write_result(result: Result, call: Call | None) -> Json:
    if call and call.hosted:
        response = {"type": "mcp_approval_response", "approval_request_id": call.id}
        if result.is_error:
            return response | {"approve": False, "reason": result.content}
        return response | {"approve": True}
    kind = "custom_tool_call_output" if call and call.free_text else "function_call_output"
    output = base.write_content(result.content, result.images, "input_text", _write_image)
    return {"type": kind, "call_id": result.call_id, "output": output}


def _write_image(image: Image) -> Json:
    return {"type": "input_image", "image_url": image.as_url(), "detail": "auto"}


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
        return Turn(
            base.read_role(message),
            text,
            opaque=opaque,
            ending=ending,
            images=base.read_images(message.get("content")),
            commentary=message.get("phase") == "commentary",
        )
    if kind == "mcp_approval_request":
        call_id, name = as_text(message.get("id")), as_text(message.get("name"))
        call = Call(call_id, name, base.read_arguments(message.get("arguments")), hosted=True)
        return Turn("assistant", calls=(call,))
    if kind == "mcp_approval_response":
        approved = message.get("approve") is True
        text = APPROVED if approved else as_text(message.get("reason"))
        result = Result(as_text(message.get("approval_request_id")), text, not approved)
        return Turn("tool", results=(result,))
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
    tokens = base.read_openai_usage(body.get("usage"), "input_tokens", "output_tokens")
    # Ollama says "completed" at the limit too. Going over it is different: xAI does, by reasoning.
    if reason == "completed" and tokens.output_tokens == body.get("max_output_tokens"):
        status, reason = "incomplete", "max_output_tokens"
    ending: Ending = "complete"
    if reason == "content_filter" or any(base.has_refusal(i.get("content")) for i in items):
        ending = "refused"
    elif status != "completed" or any(item.get("status") == "incomplete" for item in items):
        ending = "cut_off"
    elif items and items[-1].get("phase") == "commentary":
        ending = "paused"
    items = [
        with_calls(item, read_message(item).calls) if item.get("type") == "function_call" else item
        for item in items
    ]
    return base.Reply(items, ending, reason, tokens)
