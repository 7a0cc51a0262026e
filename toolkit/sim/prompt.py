"""A request and a reply as the simulator sees them, whatever the format, and their tokens.

Tokens are estimated at four characters each. They give usage, the prompt cache and the limits.
"""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from toolkit.formats import join_turns
from toolkit.formats.base import Wire, read_tool
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts
from toolkit.formats.requests import Choice, history_of, read_choice
from toolkit.formats.values import Call, Definition, Turn

Ending = Literal[
    "complete", "stop_sequence", "paused", "cut_off", "refused", "dropped", "http_error"
]
PICTURES = ("image", "image_url", "input_image")
MIN_CACHED = 1024  # a shorter prefix is never cached
LOOKBACK = 20  # on Messages, how many blocks before a breakpoint are searched for a hit
MAX_PICTURE = 1600  # the services scale a picture down to about this many tokens
_CHARACTERS = 4
_MARKS = ("cache_control", "prompt_cache_breakpoint")
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_PIECE = re.compile(r"\s*[\w']{1,12}|[^\w']{1,4}?(?=\s*[\w']|$)|.{1,4}", re.DOTALL)


class Unanswerable(Exception):
    """The real service might answer this request, but the simulator cannot."""


@dataclass(frozen=True, slots=True)
class Prompt:
    api: str
    body: Json
    history: list[Any]
    turns: list[Turn]
    tools: list[Definition]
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
    return Prompt(
        api=wire.API,
        body=body,
        history=history,
        turns=_read_turns(history, wire),
        tools=[tool for one in given if not one.get("defer_loading") and (tool := read_tool(one))],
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


class Input(NamedTuple):
    """The tokens of a request. `read` and `written` are parts of `total`."""

    total: int
    read: int = 0
    written: int = 0
    stamp: str = ""  # ends the ids of the reply's calls


def tokens_in(prompt: Prompt) -> Input:
    """The simulator keeps no cache. Instead, the ids of its calls carry hashes of the prefixes
    that it would have stored, and a prefix is a hit when its hash comes back in the history.
    """
    blocks = _blocks(prompt)
    sizes, total = [], 0
    for block in blocks:
        total += _size(block)
        sizes.append(total)
    marked = [n for n in _breakpoints(prompt, blocks) if sizes[n] >= MIN_CACHED][-4:]
    if not marked:
        return Input(total)
    hashes, digest = [], sha256(as_text(prompt.body.get("model")).encode())
    for block in blocks:
        digest.update(json.dumps(_unmarked(block), sort_keys=True).encode())
        hashes.append(digest.hexdigest()[:6])
    stamps = [call.id.rpartition("_")[2] for turn in prompt.turns for call in turn.calls]
    stored = {one for stamp in stamps for one in re.findall(".{6}", stamp)}
    reach = LOOKBACK if prompt.api == "anthropic" else len(blocks)
    searched = [n for mark in marked for n in range(max(mark - reach, 0), mark + 1)]
    read = max((sizes[n] for n in searched if hashes[n] in stored), default=0)
    return Input(total, read, sizes[marked[-1]] - read, "_" + "".join(hashes[n] for n in marked))


def _blocks(prompt: Prompt) -> list[Json]:
    """What the model reads, in its order: the tools, the system prompt, the history."""
    body = prompt.body
    blocks = [tool for tool in dicts(body.get("tools")) if not tool.get("defer_loading")]
    blocks += _content(body.get("system") or body.get("instructions"))
    history = dicts(prompt.history)
    if prompt.api == "anthropic":
        history = [block for message in history for block in _content(message.get("content"))]
    # A compaction stands for all that came before it.
    summaries = [n for n, block in enumerate(history) if block.get("type") == "compaction"]
    return blocks + history[max(summaries, default=0) :]


def _content(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else dicts(content)


def _breakpoints(prompt: Prompt, blocks: list[Json]) -> list[int]:
    """Where a cached prefix may end. OpenAI adds a breakpoint at the end unless told not to."""
    if prompt.api == "anthropic":
        at_end = bool(prompt.body.get("cache_control"))
    else:
        at_end = as_dict(prompt.body.get("prompt_cache_options")).get("mode") != "explicit"
    return [
        n
        for n, block in enumerate(blocks)
        if any(part.get(mark) for part in [block, *dicts(block.get("content"))] for mark in _MARKS)
        or (at_end and n == len(blocks) - 1)
    ]


def _unmarked(value: Any) -> Any:
    """Moving a breakpoint is not an edit."""
    if isinstance(value, dict):
        return {key: _unmarked(one) for key, one in value.items() if key not in _MARKS}
    return [_unmarked(one) for one in value] if isinstance(value, list) else value


def _size(block: Json) -> int:
    """A picture costs by its area, however long its base64 is."""
    text, tokens = as_text(block), 0
    for picture in map(as_text, parts(block, *PICTURES)):
        text, area = text.replace(picture, "", 1), MAX_PICTURE * 750
        if png := re.search(r"iVBORw0KGgo[A-Za-z0-9+/]{21}", picture):
            header = b64decode(png[0])
            area = int.from_bytes(header[16:20]) * int.from_bytes(header[20:24])
        tokens += min(area // 750 + 1, MAX_PICTURE)
    return tokens + _count(text)


def tokens_out(draft: Draft) -> int:
    return _count(draft.text) + sum(_count(i.name) + _count(i.arguments) for i in draft.intents)


def pieces(text: str) -> list[str]:
    return _PIECE.findall(text)


def within_limits(draft: Draft, prompt: Prompt) -> Draft:
    """End a reply at the request's stop sequence or token limit, as a model would."""
    given = prompt.body.get("stop_sequences") or prompt.body.get("stop")
    stops = [as_text(stop) for stop in as_list(given) or [given]]
    if found := [stop for stop in stops if stop and stop in draft.text]:
        stop = min(found, key=draft.text.index)
        draft = Draft(draft.text.partition(stop)[0], ending="stop_sequence", stop_sequence=stop)
    limit = next((n for name in _LIMIT_FIELDS if isinstance(n := prompt.body.get(name), int)), None)
    if limit is None or tokens_out(draft) <= limit or draft.ending == "refused":
        return draft
    left, intents = limit - _count(draft.text), []
    for intent in draft.intents:
        left -= _count(intent.name)
        if left > 0:
            intents.append(replace(intent, arguments=intent.arguments[: left * _CHARACTERS]))
        left -= _count(intent.arguments)
    return Draft(draft.text[: limit * _CHARACTERS], tuple(intents), "cut_off")


def until_dropped(draft: Draft) -> Draft:
    """What arrives before the connection drops: it goes inside the last value, or mid-text."""
    if not draft.intents:
        return replace(draft, text=draft.text[: (len(draft.text) + 1) // 2])
    *whole, last = draft.intents
    if last.arguments.endswith("}"):
        last = replace(last, arguments=last.arguments.rstrip('"]} \n')[:-1] or "{")
    return replace(draft, intents=(*whole, last))


def _count(text: str) -> int:
    return -(-len(text) // _CHARACTERS)
