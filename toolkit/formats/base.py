"""What each format module provides, and the little that they share."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import Json, as_dict, as_text, dicts
from toolkit.formats.values import (
    Call,
    Definition,
    Ending,
    Fragment,
    Image,
    Result,
    Role,
    Turn,
    Usage,
)

OnFragment = Callable[[Fragment], object]

# The only names and ids that all three services accept.
PORTABLE_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
PORTABLE_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")

# Our own stop reason, for a stream that ended before the service gave one.
DROPPED = "stream_dropped"

_TOOL_FIELDS = ("type", "function", "name", "description", "parameters", "input_schema", "strict")
_TEXT_PARTS = ("text", "input_text", "output_text")
_ERROR_TEXT = re.compile(r'\s*(error:|\{\s*"error"\s*:\s*(?!\s|null|false|""))', re.IGNORECASE)
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}


@dataclass(frozen=True, slots=True)
class Reply:
    """A response body, read. `messages` is what can be sent back as history."""

    messages: list[Json]
    ending: Ending
    reason: str
    usage: Usage


class Wire(Protocol):
    """One wire format. Readers accept any JSON; judging it is the job of `rules`."""

    API: str
    TITLE: str
    PROVIDER: str
    PATH: str
    HISTORY: str  # the request field that holds the messages
    SYSTEM: str  # the request field for the system prompt; empty where it is a message
    OUTPUT: tuple[str | int, ...]  # where a response body holds what the model said
    TOOL_EXTRAS: tuple[str, ...]  # a tool's optional fields
    DEFAULTS: Json
    STREAM: Json

    def write_tool(self, tool: Definition) -> Json: ...
    def write_choice(self, choice: str | Json | None, parallel: bool | None) -> Json: ...
    def write_turn(self, turn: Turn) -> list[Json]: ...
    def write_results(self, results: Sequence[Result], calls: Sequence[Call]) -> list[Json]: ...
    def with_calls(self, message: Json, calls: Sequence[Call]) -> Json: ...
    def read_message(self, message: Any) -> Turn: ...
    def read_reply(self, body: Any) -> Reply: ...


def read_role(message: Json) -> Role:
    return _ROLES.get(as_text(message.get("role")), "unknown")


def read_content(content: Any, skip: tuple[str, ...] = ()) -> tuple[str, tuple[str, ...]]:
    """Split content into its text and the names of its other parts."""
    if not isinstance(content, list):
        return as_text(content), ()
    texts: list[str] = []
    others = []
    # A cited answer is one text, in a block for each passage with its own sources.
    cited = any(part.get("citations") for part in dicts(content))
    previous = ""
    for part in content:
        kind = as_text(as_dict(part).get("type"))
        if not kind:
            texts.append(as_text(part))
        elif cited and kind == previous == "text":
            texts[-1] += as_text(part.get("text"))
        elif kind in _TEXT_PARTS:
            texts.append(as_text(part.get("text")))
        elif kind == "refusal":
            texts.append(as_text(part.get("refusal")))
        elif kind not in skip and not read_image(part):
            others.append(kind)
        previous = kind
    return "\n".join(texts), tuple(others)


def read_image(part: Json) -> Image | None:
    """Read a picture in any of the three shapes. One that is stored with a provider gives None."""
    if part.get("type") not in ("image", "image_url", "input_image"):
        return None
    source = as_dict(part.get("source") or part.get("image_url"))
    if source.get("data"):
        return Image(as_text(source.get("media_type")), as_text(source["data"]))
    url = source.get("url") if source else part.get("image_url")
    return Image.from_url(url) if url and isinstance(url, str) else None


def read_images(content: Any) -> tuple[Image, ...]:
    return tuple(filter(None, map(read_image, dicts(content))))


def write_content(
    text: str, images: Sequence[Image], text_type: str, write_image: Callable[[Image], Json]
) -> str | list[Json]:
    if not images:
        return text
    said = [{"type": text_type, "text": text}] if text.strip() else []
    return said + [write_image(image) for image in images]


def has_refusal(content: Any) -> bool:
    return any(part.get("type") == "refusal" for part in dicts(content))


def read_unflagged_result(call_id: Any, content: Any) -> Turn:
    """Read a result in a format with no error flag, where only the text can mark a failure."""
    text, opaque = read_content(content)
    result = Result(
        as_text(call_id), text, bool(_ERROR_TEXT.match(text)), images=read_images(content)
    )
    return Turn("tool", results=(result,), opaque=opaque)


def read_arguments(arguments: Any) -> str:
    """Servers send an object, an empty string or nothing where JSON text belongs."""
    text = as_text(arguments)
    return text if text.strip() else "{}"


def read_tool(tool: Any) -> Definition | None:
    """Read a function tool in any of the three shapes. Other kinds of tool give None."""
    tool = as_dict(tool)
    inner = as_dict(tool.get("function")) or tool
    is_function = tool.get("type", "function") == "function" or "input_schema" in tool
    if not is_function or not isinstance(inner.get("name"), str):
        return None
    schema = inner.get("parameters", inner.get("input_schema"))
    schema = {"type": "object", "properties": {}} if schema is None else schema
    extras = {name: value for name, value in (tool | inner).items() if name not in _TOOL_FIELDS}
    description = as_text(inner.get("description"))
    return Definition(inner["name"], description, schema, inner.get("strict"), extras)


def write_extras(tool: Definition, known: Sequence[str]) -> Json:
    return {name: value for name, value in tool.extras.items() if name in known}


def read_openai_usage(usage: Any, input_name: str, output_name: str) -> Usage:
    details = as_dict(usage).get(f"{input_name}_details")
    return Usage(
        count(usage, input_name),
        count(usage, output_name),
        count(details, "cached_tokens"),
        count(details, "cache_write_tokens"),
    )


def count(usage: Any, *fields: str) -> int:
    return sum(value for name in fields if isinstance(value := as_dict(usage).get(name), int))


def has_list(body: Any, field: str, ending_field: str) -> bool:
    """Servers written in Go send an empty list as null. The ending shows that it is a reply."""
    value = as_dict(body).get(field, "")
    return isinstance(value, list) or (value is None and bool(body.get(ending_field)))


def not_a_reply(title: str, body: Any) -> ToolkitError:
    return ToolkitError(
        f"The server's answer is not a {title} reply: {as_text(body)[:300]}\n"
        "Check the client's base URL, and that the server speaks this format."
    )


def openai_choice(choice: str | Json | None, parallel: bool | None) -> Json:
    fields = {"tool_choice": choice, "parallel_tool_calls": parallel}
    return {name: value for name, value in fields.items() if value is not None}


def is_tool_name(choice: object) -> bool:
    return isinstance(choice, str) and choice not in ("auto", "none", "required")
