"""Tokens, estimated at four characters each: usage, limits and the pieces of a stream."""

import re
from dataclasses import replace

from toolkit.formats.jsontext import as_list, as_text
from toolkit.sim.prompt import Draft, Prompt

_CHARACTERS = 4
_READ_FIELDS = ("messages", "input", "system", "instructions", "tools")
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_PIECE = re.compile(r"\s*[\w']{1,12}|[^\w']{1,4}?(?=\s*[\w']|$)|.{1,4}", re.DOTALL)


def tokens_in(prompt: Prompt) -> int:
    return sum(_count(as_text(prompt.body.get(name))) for name in _READ_FIELDS)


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
