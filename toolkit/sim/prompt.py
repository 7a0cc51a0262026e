"""A request and a reply as the simulator sees them, whatever the format."""

import json
from dataclasses import dataclass
from typing import Literal

from toolkit.formats import history_of, read_turns
from toolkit.formats.base import Wire, read_tool
from toolkit.formats.choice import Choice, read_choice
from toolkit.formats.jsontext import Json, as_dict, as_text, dicts
from toolkit.formats.values import Call, Definition, Result, Turn

Ending = Literal["complete", "stop_sequence", "cut_off", "refused", "dropped", "http_error"]

# Every reply has the same time, 2027-01-01, so that a re-run gives the same bytes.
CREATED = 1_798_761_600


class Unanswerable(Exception):
    """The real service might answer this request, but the simulator cannot."""


@dataclass(frozen=True, slots=True)
class Prompt:
    api: str
    body: Json
    turns: list[Turn]
    tools: list[Definition]
    choice: Choice
    output: Json | None  # the schema of the answer; empty in JSON mode

    @property
    def results(self) -> list[Result]:
        return [result for turn in self.turns for result in turn.results]

    @property
    def label(self) -> str:
        """The end of a reply's id."""
        return f"sim{len(self.turns)}"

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
class Draft:
    """A reply before it has been given a format."""

    text: str = ""
    intents: tuple[Intent, ...] = ()
    ending: Ending = "complete"
    status: int = 200
    stop_sequence: str | None = None

    def calls(self, prompt: Prompt, prefix: str) -> list[Call]:
        """Number the calls on from those in the history."""
        earlier = [call.id for turn in prompt.turns for call in turn.calls]
        taken = {*earlier, *(intent.id for intent in self.intents)}
        numbers = range(len(earlier) + 1, len(earlier) + len(taken) + len(self.intents) + 1)
        fresh = (name for number in numbers if (name := f"{prefix}{number}") not in taken)
        return [
            Call(next(fresh) if intent.id is None else intent.id, intent.name, intent.arguments)
            for intent in self.intents
        ]


def read_prompt(body: Json, wire: Wire) -> Prompt:
    tools = []
    for given in dicts(body.get("tools")):
        if not (tool := read_tool(given)):
            kind = as_text(given.get("type"))
            raise Unanswerable(f"A `{kind}` tool is not simulated. Offer function tools only.")
        tools.append(tool)
    turns = read_turns(history_of(body, wire), wire)
    if any("item_reference" in turn.opaque for turn in turns):
        raise Unanswerable("An `item_reference` is not simulated. Send the item itself.")
    return Prompt(wire.API, body, turns, tools, read_choice(body), _read_output(body))


def _read_output(body: Json) -> Json | None:
    holder = as_dict(body.get("text") or body.get("output_config"))
    form = as_dict(body.get("response_format") or body.get("output_format") or holder.get("format"))
    if not as_text(form.get("type")).startswith("json"):
        return None
    return as_dict((as_dict(form.get("json_schema")) or form).get("schema"))


def is_spoken(turn: Turn) -> bool:
    """Whether the user says something. On Messages that can share a turn with results."""
    return turn.role == "user" or (turn.role == "tool" and bool(turn.text))
