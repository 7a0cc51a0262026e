"""LangChain's messages, and OpenTelemetry's GenAI messages and spans, without importing either."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from toolkit.formats import base, history, openai_chat, wire_for
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts, loads
from toolkit.formats.requests import is_responses_item
from toolkit.formats.values import Call, Ending, Entry, Result, Role, Turn
from toolkit.logs.exchanges import HttpExchange, not_understood, reply_body

_LANGCHAIN_ROLES: dict[str, Role] = {
    "system": "system",
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "tool": "tool",
}
_ENDINGS: dict[str, Ending] = {
    "length": "cut_off",
    "max_tokens": "cut_off",
    "incomplete": "cut_off",
    "content_filter": "refused",
    "refusal": "refused",
}
# Other libraries' words for calls and results. Read as text, they would hide every call.
_FOREIGN_MESSAGE = {"parts", "blocks", "items", "toolCalls", "toolInvocations", "function_calls"}
_FOREIGN_PART = {"toolUse", "toolResult", "functionCall", "functionResponse", "toolCallId"}
_SPAN_OPTIONS = ("model", "max_tokens", "temperature", "top_p")


def is_message(value: Any) -> bool:
    """Whether it is one message, of a service or of a framework that is read here."""
    kind = as_text(as_dict(value).get("type"))
    is_item = is_responses_item(kind) and "message" not in value
    return bool("role" in as_dict(value) or is_item or _langchain_fields(value))


def as_data(message: Any) -> Any:
    """A LangChain object's fields, but for a tool's artifact, which can be anything."""
    if not hasattr(message, "additional_kwargs") or not hasattr(message, "model_dump"):
        return message
    return message.model_dump(exclude={"artifact"})


def read_history(messages: list[Any], api: str | None) -> tuple[Wire, list[Entry], Json, list[str]]:
    """A framework's messages in a wire format, with the request's other fields, and notes."""
    fields = [_langchain_fields(message) for message in messages]
    metadata = [as_dict(each.get("response_metadata")) for each in fields]
    about = next(filter(None, reversed(metadata)), {})
    wire = wire_for(api or _api_for(about.get("model_provider")))
    model = about.get("model_name") or about.get("model")
    turns = [_read(message, number) for number, message in enumerate(messages)]
    entries, request = _written(turns, wire)
    return wire, entries, request | ({"model": model} if model else {}), _notes(turns, wire)


def as_sent(exchange: HttpExchange) -> HttpExchange:
    """An exchange whose request was logged as a framework's messages, in a wire format."""
    messages = as_list(exchange.request.get("messages"))
    if not needs_reading(messages):
        return exchange
    wire, entries, fields, _ = read_history(messages, exchange.api)
    fields[wire.HISTORY] = [loads(entry.raw) for entry in entries]
    return replace(exchange, request=exchange.request | fields)


def needs_reading(messages: list[Any]) -> bool:
    """Whether these are a framework's messages. Those of an unknown one are refused."""
    if any(_langchain_fields(message) or _is_otel(message) for message in messages):
        return True
    for number, message in enumerate(messages):
        fields = as_dict(message).keys() & _FOREIGN_MESSAGE
        for part in dicts(as_dict(message).get("content")):
            fields |= part.keys() & _FOREIGN_PART
        if fields:
            raise not_understood(
                f"Message {number} has {min(fields)!r}, a field of a library that is not read here."
            )
    if messages and not any(map(is_message, messages)):
        raise not_understood("No message has a role, so this is no history that can be read here.")
    return False


def _read(message: Any, number: int) -> Turn:
    if fields := _langchain_fields(message):
        turn = _read_langchain(fields)
    elif _is_otel(message):
        turn = _read_otel(message)
    else:  # LangChain takes Chat Completions messages among its own
        turn = openai_chat.read_message(message)
    if turn.role == "unknown":
        raise not_understood(f"Message {number} is of a kind that is not read here.")
    return turn


def _langchain_fields(message: Any) -> Json:
    """From `model_dump`, `messages_to_dict` or `dumpd`. Empty for anything else."""
    message = as_dict(message)
    fields = as_dict(message.get("kwargs") or message.get("data")) or message
    is_known = as_text(fields.get("type")) in _LANGCHAIN_ROLES and "content" in fields
    # Other logs have lines of type "system" or "tool", but not with LangChain's other fields.
    is_marked = "lc" in message or "additional_kwargs" in fields or "tool_call_id" in fields
    is_marked = is_marked or fields.get("type") in ("human", "ai")
    return fields if is_known and is_marked and "role" not in fields else {}


def _read_langchain(fields: Json) -> Turn:
    # Calls are in `tool_calls`, and often once more in the content, in the provider's own form.
    repeated = ("tool_use", "tool_call", "function_call", "invalid_tool_call")
    text, opaque = base.read_content(fields["content"], skip=repeated)
    images = base.read_images(fields["content"])
    role = _LANGCHAIN_ROLES[fields["type"]]
    if role == "tool":
        failed = fields.get("status") == "error"
        result = Result(as_text(fields.get("tool_call_id")), text, failed, images=images)
        return Turn(role, results=(result,), opaque=opaque)
    listed = dicts(fields.get("tool_calls")) + dicts(fields.get("invalid_tool_calls"))
    calls = tuple(_call(call, "args") for call in listed)
    calls = calls or openai_chat.read_message(as_dict(fields.get("additional_kwargs"))).calls
    about = as_dict(fields.get("response_metadata"))
    reason = as_text(about.get("finish_reason") or about.get("stop_reason") or about.get("status"))
    ending = _ENDINGS.get(reason, "complete")
    return Turn(role, text, calls, opaque=opaque, ending=ending, images=images)


def _is_otel(message: Any) -> bool:
    parts = as_dict(message).get("parts")
    if not isinstance(parts, list) or "role" not in message:
        return False
    kinds = [as_text(as_dict(part).get("type")) for part in parts]
    # Look-alikes have parts with no type, with a hyphen in it, or with their text under "text".
    is_typed = all(kind and "-" not in kind for kind in kinds)
    return is_typed and not any("text" in part for part in parts)


def _read_otel(message: Json) -> Turn:
    texts, calls, results, opaque = [], [], [], []
    for part in message["parts"]:
        if part["type"] == "text":
            texts.append(as_text(part.get("content")))
        elif part["type"] == "tool_call":
            calls.append(_call(part, "arguments"))
        elif part["type"] == "tool_call_response":
            content = as_text(part.get("response", part.get("result")))
            results.append(Result(as_text(part.get("id")), content))
        else:
            opaque.append(as_text(part["type"]))
    role = "tool" if results else base.read_role(message)
    ending = _ENDINGS.get(as_text(message.get("finish_reason")), "complete")
    return Turn(role, "\n".join(texts), tuple(calls), tuple(results), tuple(opaque), ending)


def _call(given: Json, arguments: str) -> Call:
    text = base.read_arguments(given.get(arguments))
    return Call(as_text(given.get("id")), as_text(given.get("name")), text)


def _api_for(provider: Any) -> str:
    return "anthropic" if provider == "anthropic" else "openai-chat"


def _written(turns: list[Turn], wire: Wire) -> tuple[list[Entry], Json]:
    """The history, and the system prompt where that is no message."""
    entries: list[Entry] = []
    prompts = []
    for role, neighbours in groupby(turns, lambda turn: turn.role):
        group = list(neighbours)
        results = [result for turn in group for result in turn.results]
        entries += history.result_entries(wire, results, ())
        for turn in group:
            if role == "system" and wire.SYSTEM:
                prompts.append(turn.text)
            elif role != "tool" or turn.text:
                spoken = replace(turn, role="user") if role == "tool" else turn
                for message in wire.write_turn(spoken):
                    stored = history.entry(wire, message)
                    entries.append(history.annotated(stored, ending=turn.ending))
    return entries, {wire.SYSTEM: "\n\n".join(prompts)} if prompts else {}


def _notes(turns: list[Turn], wire: Wire) -> list[str]:
    lost = Counter(name for turn in turns for name in turn.opaque)
    return [f"A framework's messages, rewritten as {wire.TITLE}. watch() shows what it sends."] + [
        f"Parts of type {name!r} were left out: {count}." for name, count in lost.items()
    ]


def find_spans(records: list[Any]) -> list[Json]:
    """The GenAI attributes of each span, oldest first, from the SDK's JSON or from OTLP's."""
    spans = dicts(records)
    for record in dicts(records):
        for resource in dicts(record.get("resourceSpans")):
            spans += [
                s for one in dicts(resource.get("scopeSpans")) for s in dicts(one.get("spans"))
            ]
    spans.sort(key=lambda span: as_text(span.get("start_time") or span.get("startTimeUnixNano")))
    found = [_attributes(span.get("attributes")) for span in spans]
    return [span for span in found if any(name.startswith("gen_ai.") for name in span)]


def _attributes(given: Any) -> Json:
    return as_dict(given) or {as_text(a.get("key")): _value(a.get("value")) for a in dicts(given)}


def _value(typed: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    kind, value = next(iter(as_dict(typed).items()), ("", None))
    if kind == "arrayValue":
        return [_value(item) for item in as_list(as_dict(value).get("values"))]
    if kind == "kvlistValue":
        return _attributes(as_dict(value).get("values"))
    return int(str(value)) if kind == "intValue" and as_text(value).isdecimal() else value


def read_spans(spans: list[Json], name: str) -> tuple[list[HttpExchange], list[str]]:
    """An exchange for each span of a request to a model, and notes."""
    operations = ("chat", "generate_content", "text_completion", None)
    requests = [span for span in spans if span.get("gen_ai.operation.name") in operations]
    if not requests or not all(span.get("gen_ai.input.messages") for span in requests):
        raise not_understood(
            f"{name} has spans without gen_ai.input.messages. Turn on the capture of content."
        )
    exchanges, everything = [], []
    for span in requests:
        wire = wire_for(_api_for(span.get("gen_ai.provider.name") or span.get("gen_ai.system")))
        prompt = _listed(span, "gen_ai.system_instructions")
        given = [{"role": "system", "parts": prompt}] if prompt else []
        given += _listed(span, "gen_ai.input.messages")
        asked = [_read(message, number) for number, message in enumerate(given)]
        answers = _listed(span, "gen_ai.output.messages")
        answered = [_read(message, len(given)) for message in answers[:1]]
        entries, request = _written(asked, wire)
        request |= dict(_options(span, wire))
        request[wire.HISTORY] = [loads(entry.raw) for entry in entries]
        reply = _reply(span, answered[0], wire) if answered else None
        error = as_text(span.get("error.type"))
        exchanges.append(HttpExchange(request, None, reply, error, api=wire.API))
        everything += asked + answered
    return exchanges, _notes(list(dict.fromkeys(everything)), wire)


def _listed(span: Json, attribute: str) -> list[Any]:
    value = span.get(attribute)
    return as_list(loads(value, f"A span's {attribute}") if isinstance(value, str) else value)


def _options(span: Json, wire: Wire) -> Iterator[tuple[str, Any]]:
    for option in _SPAN_OPTIONS:
        if f"gen_ai.request.{option}" in span:
            yield option, span[f"gen_ai.request.{option}"]
    if tools := list(filter(None, map(base.read_tool, _listed(span, "gen_ai.tool.definitions")))):
        yield "tools", [wire.write_tool(tool) for tool in tools]


def _reply(span: Json, turn: Turn, wire: Wire) -> Json:
    names = ("prompt", "completion") if wire is openai_chat else ("input", "output")
    counts = (span.get(f"gen_ai.usage.{side}_tokens") for side in ("input", "output"))
    usage = {f"{name}_tokens": count for name, count in zip(names, counts, strict=True)}
    return reply_body(wire, wire.write_turn(turn)[0], turn.ending) | {"usage": usage}
