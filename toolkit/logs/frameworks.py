"""LangChain's messages, and OpenTelemetry's GenAI messages and spans, without importing either."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from toolkit.formats import anthropic, base, history, openai_chat, wire_for
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts, loads
from toolkit.formats.requests import is_responses_item
from toolkit.formats.values import Call, Ending, Entry, Result, Role, Turn
from toolkit.logs.files import Log, not_understood
from toolkit.logs.sorting import HttpExchange

_LANGCHAIN_ROLES: dict[str, Role] = {
    "system": "system",
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "tool": "tool",
}
_ENDINGS: dict[str, Ending] = dict.fromkeys(["length", "max_tokens", "incomplete"], "cut_off")
_ENDINGS |= dict.fromkeys(["content_filter", "refusal"], "refused")
# Other libraries' words for calls and results. Read as text, they would hide every call.
_FOREIGN_MESSAGE = {"parts", "blocks", "items", "toolCalls", "toolInvocations", "function_calls"}
_FOREIGN_PART = {"toolUse", "toolResult", "functionCall", "functionResponse", "toolCallId"}


def is_message(value: Any) -> bool:
    """Whether it is one message, of a service or of a framework that is read here."""
    is_item = is_responses_item(as_text(as_dict(value).get("type"))) and "message" not in value
    return bool("role" in as_dict(value) or is_item or _langchain_fields(value))


def is_framework(messages: list[Any]) -> bool:
    """Whether these are a framework's messages. Those of an unknown one are refused."""
    if any(_langchain_fields(message) or _is_otel(message) for message in messages):
        return True
    for message in dicts(messages):
        in_parts = {name for part in dicts(message.get("content")) for name in part}
        if fields := message.keys() & _FOREIGN_MESSAGE | in_parts & _FOREIGN_PART:
            raise not_understood(f"A message has {min(fields)!r}, a field of an unknown library.")
    if messages and not any(map(is_message, messages)):
        raise not_understood(f"This has no role, so it is no message: {as_text(messages[0]):.80}.")
    return False


def read_history(messages: list[Any], api: str | None) -> tuple[Wire, list[Entry], Json, list[str]]:
    """A framework's messages in a wire format, with the request's other fields, and notes."""
    metadata = (_langchain_fields(m).get("response_metadata") for m in reversed(messages))
    about = as_dict(next(filter(None, metadata), None))
    wire = wire_for(api) if api else _wire_for(about.get("model_provider"))
    turns = list(map(_read, messages))
    entries, fields = _written(turns, wire)
    if model := about.get("model_name") or about.get("model"):
        fields["model"] = model
    return wire, entries, fields, _notes(turns, wire)


def _read(message: Any) -> Turn:
    if not is_framework([message]):  # LangChain takes Chat Completions messages among its own
        turn = openai_chat.read_message(message)
    elif fields := _langchain_fields(message):
        turn = _read_langchain(fields)
    else:
        turn = _read_otel(message)
    if turn.role == "unknown":
        raise not_understood(f"This kind of message is not read here: {as_text(message):.80}.")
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
    """Look-alikes have parts with no type, with a hyphen in it, or with their text in "text"."""
    parts = as_dict(message).get("parts")
    if not isinstance(parts, list) or "role" not in message:
        return False
    return all(as_text(as_dict(p).get("type")).isidentifier() and "text" not in p for p in parts)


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


def _wire_for(provider: Any) -> Wire:
    return anthropic if provider == "anthropic" else openai_chat


def _written(turns: list[Turn], wire: Wire) -> tuple[list[Entry], Json]:
    """The history, and the system prompt where that is no message."""
    entries: list[Entry] = []
    prompts = []
    for role, neighbours in groupby(turns, lambda turn: turn.role):
        group = list(neighbours)
        entries += history.result_entries(wire, [r for turn in group for r in turn.results], ())
        for turn in group:
            if role == "system" and wire.SYSTEM:
                prompts.append(turn.text)
            elif role != "tool" or turn.text:
                said = wire.write_turn(replace(turn, role="user") if role == "tool" else turn)
                stored = (history.entry(wire, message) for message in said)
                entries += [history.annotated(entry, ending=turn.ending) for entry in stored]
    return entries, {wire.SYSTEM: "\n\n".join(prompts)} if prompts else {}


def _notes(turns: list[Turn], wire: Wire) -> list[str]:
    rewritten = f"A framework's messages, rewritten as {wire.TITLE}. watch() shows what it sends."
    lost = dict.fromkeys(name for turn in turns for name in turn.opaque)
    return [rewritten, *(f"Parts of type {name!r} were left out." for name in lost)]


def find_spans(records: list[Any]) -> list[Json]:
    """The GenAI attributes of each span, oldest first, from the SDK's JSON or from OTLP's."""
    spans = dicts(records)
    for level in ("resourceSpans", "scopeSpans", "spans"):
        spans = [inner for outer in spans for inner in dicts(outer.get(level)) or [outer]]
    spans.sort(key=lambda span: as_text(span.get("start_time") or span.get("startTimeUnixNano")))
    found = [_unwrapped(span.get("attributes")) for span in spans]
    return [span for span in found if any(name.startswith("gen_ai.") for name in span)]


def _unwrapped(attributes: Any) -> Json:
    """OTLP lists the attributes, and wraps each value in an object that names its type."""
    plain = dict(as_dict(attributes))
    for attribute in dicts(attributes):
        for kind, value in as_dict(attribute.get("value")).items():
            is_count = kind == "intValue" and as_text(value).isdecimal()
            plain[as_text(attribute.get("key"))] = int(value) if is_count else value
    return plain


def read_spans(spans: list[Json], log: Log) -> Iterator[HttpExchange]:
    """An exchange for each span of a request to a model."""
    for span in spans:
        facts = {name.removeprefix("gen_ai."): value for name, value in span.items()}
        if facts.get("operation.name") not in ("chat", "generate_content", "text_completion", None):
            continue
        if not (messages := _listed(facts, "input.messages")):
            raise not_understood(f"{log.name} has spans without gen_ai.input.messages in them.")
        if prompt := _listed(facts, "system_instructions"):
            messages = [{"role": "system", "parts": prompt}, *messages]
        wire = _wire_for(facts.get("provider.name") or facts.get("system"))
        asked = list(map(_read, messages))
        entries, request = _written(asked, wire)
        request[wire.HISTORY] = [loads(entry.raw) for entry in entries]
        for option in ("model", "max_tokens", "temperature", "top_p"):
            if f"request.{option}" in facts:
                request[option] = facts[f"request.{option}"]
        if tools := list(filter(None, map(base.read_tool, _listed(facts, "tool.definitions")))):
            request["tools"] = list(map(wire.write_tool, tools))
        exchange = HttpExchange(wire.PATH, request, error=as_text(facts.get("error.type")))
        answers = list(map(_read, _listed(facts, "output.messages")[:1]))
        for turn in answers:
            counts = facts.get("usage.input_tokens"), facts.get("usage.output_tokens")
            exchange.reply = reply_body(wire, wire.write_turn(turn)[0], turn.ending, counts)
        log.notes += _notes(asked + answers, wire)
        yield exchange


def _listed(facts: Json, name: str) -> list[Any]:
    value = facts.get(name) or []
    value = loads(value, f"A span's gen_ai.{name}") if isinstance(value, str) else value
    if not isinstance(value, list):
        raise not_understood(f"A span's gen_ai.{name} is no list. Export it as JSON text.")
    return value


def reply_body(
    wire: Wire, message: Json, ending: Ending = "complete", tokens: tuple[Any, Any] = (0, 0)
) -> Json:
    """A body around the model's message, for a log that kept only the message."""
    turn = wire.read_message(message)
    if wire is anthropic:
        usual = "tool_use" if turn.calls else "end_turn"
        reason = {"cut_off": "max_tokens", "refused": "refusal"}.get(ending, usual)
        content = as_list(message.get("content")) or [{"type": "text", "text": turn.text}]
        usage = {"input_tokens": tokens[0], "output_tokens": tokens[1]}
        return {"content": content, "stop_reason": reason, "usage": usage}
    if wire is not openai_chat:
        return {"output": [message]}
    usual = "tool_calls" if turn.calls else "stop"
    reason = {"cut_off": "length", "refused": "content_filter"}.get(ending, usual)
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}
