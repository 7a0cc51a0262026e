"""Tokens, estimated at four characters each: usage, the prompt cache, limits and stream pieces."""

import json
import re
from base64 import b64decode
from dataclasses import replace
from hashlib import sha256
from typing import Any, NamedTuple

from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts
from toolkit.sim.prompt import PICTURES, Draft, Prompt, parts

MIN_CACHED = 1024  # a shorter prefix is never cached
LOOKBACK = 20  # on Messages, how many blocks before a breakpoint are searched for a hit
MAX_PICTURE = 1600  # the services scale a picture down to about this many tokens
_CHARACTERS = 4
_MARKS = ("cache_control", "prompt_cache_breakpoint")
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_PIECE = re.compile(r"\s*[\w']{1,12}|[^\w']{1,4}?(?=\s*[\w']|$)|.{1,4}", re.DOTALL)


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
