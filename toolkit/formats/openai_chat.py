"""OpenAI Chat Completions: calls ride on the assistant message; each result is a message."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from toolkit.formats import base
from toolkit.formats.jsontext import Json, as_dict, as_text, dicts
from toolkit.formats.values import Call, Definition, Ending, Image, Result, Turn

API = "openai-chat"
TITLE = "Chat Completions"
PROVIDER = "openai"
PATH = "/chat/completions"
HISTORY = "messages"
SYSTEM = ""
OUTPUT: tuple[str | int, ...] = ("choices", 0, "message")
TOOL_EXTRAS: tuple[str, ...] = ()
DEFAULTS: Json = {}
STREAM: Json = {"stream": True, "stream_options": {"include_usage": True}}

# Servers send calls under "stop", and under no reason at all. Under any other, none runs.
ENDINGS: dict[str, Ending] = {
    "stop": "complete",
    "tool_calls": "complete",
    "function_call": "complete",
    "": "complete",
    "content_filter": "refused",
}
_OTHER_WORDS_FOR_STOP = ("eos", "eos_token", "end_turn", "stop_sequence", "stop")
# A result is text only, so its pictures follow in a user message, each after this label.
_PICTURE_LABEL = "The picture from call "
_READ_FIELDS = ("role", "content", "tool_calls", "refusal")


def write_tool(tool: Definition) -> Json:
    function: Json = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function | ({"strict": True} if tool.strict else {})}


def write_choice(choice: str | Json | None, parallel: bool | None) -> Json:
    if base.is_tool_name(choice):
        choice = {"type": "function", "function": {"name": choice}}
    return base.openai_choice(choice, parallel)


def write_turn(turn: Turn) -> list[Json]:
    if not turn.calls:
        content = base.write_content(turn.text, turn.images, "text", _write_image)
        return [{"role": turn.role, "content": content}]
    message = {"role": turn.role, "content": turn.text or None}
    return [message | {"tool_calls": [_write_call({}, call) for call in turn.calls]}]


def write_results(results: Sequence[Result], calls: Sequence[Call]) -> list[Json]:
    messages: list[Json] = []
    pictures = []
    for result in results:
        messages.append({"role": "tool", "tool_call_id": result.call_id, "content": result.content})
        for image in result.images:
            pictures.append({"type": "text", "text": _PICTURE_LABEL + result.call_id})
            pictures.append(_write_image(image))
    if pictures:
        messages.append({"role": "user", "content": pictures})
    return messages


def _write_image(image: Image) -> Json:
    return {"type": "image_url", "image_url": {"url": image.as_url()}}


def _read_pictures_of_results(content: Any) -> tuple[Image, ...]:
    labels = [as_text(part.get("text")) for part in dicts(content)[::2]]
    images = base.read_images(content)
    if len(labels) != len(images) or not all(text.startswith(_PICTURE_LABEL) for text in labels):
        return ()
    call_ids = [text.removeprefix(_PICTURE_LABEL) for text in labels]
    return tuple(replace(image, call_id=id) for image, id in zip(images, call_ids, strict=True))


def with_calls(message: Json, calls: Sequence[Call]) -> Json:
    pairs = zip(dicts(message["tool_calls"]), calls, strict=True)
    return message | {"tool_calls": [_write_call(old, call) for old, call in pairs]}


def _write_call(old: Json, call: Call) -> Json:
    kind, field = ("custom", "input") if call.free_text else ("function", "arguments")
    body = as_dict(old.get(kind)) | {"name": call.name, field: call.arguments}
    return old | {"id": call.id, "type": kind, kind: body}


def read_call(call: Json) -> Call:
    call_id = as_text(call.get("id"))
    # Some servers fill every unused field with blanks, so being present means nothing.
    if (custom := as_dict(call.get("custom"))).get("name") or call.get("type") == "custom":
        return Call(call_id, as_text(custom.get("name")), as_text(custom.get("input")), True)
    function = as_dict(call.get("function"))
    arguments = base.read_arguments(function.get("arguments"))
    return Call(call_id, as_text(function.get("name")), arguments)


def read_message(message: Any) -> Turn:
    if not isinstance(message, dict):
        return Turn("unknown", as_text(message))
    content = message.get("content")
    if message.get("role") in ("tool", "function"):
        return base.read_unflagged_result(message.get("tool_call_id"), content)
    if message.get("role") == "user" and (pictures := _read_pictures_of_results(content)):
        return Turn("tool", images=pictures)
    text, opaque = base.read_content(content)
    refusal = as_text(message.get("refusal"))
    return Turn(
        base.read_role(message),
        text or refusal,
        calls=tuple(map(read_call, dicts(message.get("tool_calls")))),
        opaque=opaque + tuple(k for k, v in message.items() if v and k not in _READ_FIELDS),
        ending="refused" if refusal or base.has_refusal(content) else "complete",
        images=base.read_images(content),
    )


def read_reply(body: Any) -> base.Reply:
    choice = next(iter(dicts(as_dict(body).get("choices"))), {})
    if not isinstance(choice.get("message"), dict):
        raise base.not_a_reply(TITLE, body)
    message = choice["message"] | {"role": "assistant"}
    if as_dict(message.get("function_call")).get("name") and not message.get("tool_calls"):
        message["tool_calls"] = [{"function": message.pop("function_call")}]
    if calls := dicts(message.get("tool_calls")):
        message = with_calls(message, list(map(read_call, calls)))
    else:
        # The service refuses an empty list of calls, and null content without calls.
        message.pop("tool_calls", None)
        message["content"] = message.get("content") or ""
    reason = as_text(choice.get("finish_reason"))
    ending = "refused" if message.get("refusal") else ENDINGS.get(reason, "cut_off")
    if ending == "cut_off" and not calls and reason.lower() in _OTHER_WORDS_FOR_STOP:
        ending = "complete"
    tokens = base.read_openai_usage(body.get("usage"), "prompt_tokens", "completion_tokens")
    return base.Reply([message], ending, reason, tokens)
