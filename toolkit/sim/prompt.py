"""A request and a reply as the simulator sees them, whatever the format."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from toolkit.formats import join_turns
from toolkit.formats.base import Wire, read_tool
from toolkit.formats.jsontext import Json, as_dict, as_text, dicts
from toolkit.formats.requests import Choice, history_of, read_choice
from toolkit.formats.values import Call, Definition, Turn

Ending = Literal[
    "complete", "stop_sequence", "paused", "cut_off", "refused", "dropped", "http_error"
]
PICTURES = ("image", "image_url", "input_image")


class Unanswerable(Exception):
    """The real service might answer this request, but the simulator cannot."""


@dataclass(frozen=True, slots=True)
class Prompt:
    api: str
    body: Json
    history: list[Any]
    turns: list[Turn]
    tools: list[Definition]
    unloaded: set[str]  # tools with `defer_loading` that no search has found yet
    built_in: list[str]  # the types of the tools that are not functions
    choice: Choice
    output: Json | None  # the schema of the answer; empty in JSON mode

    @property
    def streamed(self) -> bool:
        return self.body.get("stream") is True


@dataclass(frozen=True, slots=True)
class Intent:
    """A call before it has been given an id."""

    name: str
    arguments: str
    id: str | None = None

    @classmethod
    def of(cls, name: str, arguments: object, id: str | None = None) -> "Intent":
        return cls(name, json.dumps(arguments, ensure_ascii=False), id)


@dataclass(frozen=True, slots=True)
class ServerPart:
    """Something that the provider itself did."""

    kind: Literal["web_search", "code_execution", "tool_search", "result", "compaction"]
    value: Any


@dataclass(frozen=True, slots=True)
class Draft:
    """A reply before it has been given a format. Server parts come first, and calls last."""

    text: str = ""
    intents: tuple[Intent, ...] = ()
    ending: Ending = "complete"
    status: int = 200
    stop_sequence: str | None = None
    server: tuple[ServerPart, ...] = ()

    def calls(self, prompt: Prompt, prefix: str, suffix: str = "") -> list[Call]:
        """Number the calls on from those in the history."""
        earlier = [call.id for turn in prompt.turns for call in turn.calls]
        taken = {*earlier, *(intent.id for intent in self.intents)}
        numbers = range(len(earlier) + 1, len(earlier) + len(taken) + len(self.intents) + 1)
        fresh = (name for number in numbers if (name := f"{prefix}{number}{suffix}") not in taken)
        return [
            Call(next(fresh) if intent.id is None else intent.id, intent.name, intent.arguments)
            for intent in self.intents
        ]


def read_prompt(body: Json, wire: Wire) -> Prompt:
    history, given = history_of(body, wire), dicts(body.get("tools"))
    if any(item.get("type") == "item_reference" for item in dicts(history)):
        raise Unanswerable("An `item_reference` is not simulated. Send the item itself.")
    unloaded = {as_text(tool.get("name")) for tool in given if tool.get("defer_loading")}
    if unloaded:
        unloaded -= {as_text(one.get("tool_name")) for one in parts(history, "tool_reference")}
        unloaded -= {as_text(one.get("name")) for one in parts(history, "function")}
    return Prompt(
        api=wire.API,
        body=body,
        history=history,
        turns=_read_turns(history, wire),
        tools=[tool for tool in map(read_tool, given) if tool],
        unloaded=unloaded,
        built_in=[as_text(tool.get("type")) for tool in given if not read_tool(tool)],
        choice=read_choice(body),
        output=_read_output(body),
    )


def _read_turns(history: list[Any], wire: Wire) -> list[Turn]:
    """The history, with one assistant turn for each reply."""
    turns: list[Turn] = []
    for message in history:
        turn = wire.read_message(message)
        if as_dict(message).get("type") == "tool_search_output":
            turn = replace(turn, role="assistant")
        elif turn.role == "user" and turns and turns[-1].results and any(parts(message, *PICTURES)):
            turn = Turn("tool")  # Chat Completions carries a result's pictures in a user message
        turns.append(turn)
    # On Messages, the reply that follows a pause is a message of its own.
    replies = {n for n, turn in enumerate(turns) if turn.role == "assistant"}
    return join_turns(turns, replies if wire.API == "anthropic" else ())


def _read_output(body: Json) -> Json | None:
    holder = as_dict(body.get("text") or body.get("output_config"))
    form = as_dict(body.get("response_format") or body.get("output_format") or holder.get("format"))
    if not as_text(form.get("type")).startswith("json"):
        return None
    return as_dict((as_dict(form.get("json_schema")) or form).get("schema"))


def parts(value: Any, *types: str) -> Iterator[Json]:
    """Every object of these types, however deep in `value`."""
    if isinstance(value, dict) and value.get("type") in types:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            if not isinstance(inner, str):
                yield from parts(inner, *types)


def is_spoken(turn: Turn) -> bool:
    """Whether the user says something. On Messages that can share a turn with results."""
    return turn.role == "user" or (turn.role == "tool" and bool(turn.text))
