"""What a text offers for one slot: each possible value, scored by its kind and its neighbours."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from toolkit.jsontext import as_text
from toolkit.sim.standin import lexicon
from toolkit.sim.standin.mentions import Mention, after, before
from toolkit.sim.standin.slots import Slot
from toolkit.sim.standin.values import value_of
from toolkit.sim.standin.words import TOKEN, related, split, spoken, stem, stems

# How well each kind of mention suits each kind of slot. An offer needs ENOUGH with its cue added,
# so a mention that scores less here is taken only when a neighbouring word points to it.
ENOUGH = 2
_NAMES = {"quoted": 3, "name": 3, "caps": 2.5, "opener": 2}
_FITS: dict[str, dict[str, float]] = {
    "number": {"number": 3, "digits": 2},
    "email": {"email": 6},
    "url": {"url": 6, "path": 3, "quoted": 2},
    "path": {"path": 6, "quoted": 3, "url": 2, "code": 2, "caps": 2, "word": -1, "name": 0},
    "date": {"date": 5, "name": -1},
    "time": {"time": 5, "moment": 5.5, "date": 2},
    "moment": {"moment": 6, "date": 5, "time": 5},
    "sql": {"sql": 6, "quoted": 5},
    "measure": {"number": 3},
    "place": _NAMES | {"street": 3.5, "word": 0, "code": 0, "path": 2, "number": -2},
    "person": _NAMES | {"email": 4, "code": 2, "word": 0, "number": -2},
    "code": {"code": 4, "digits": 4, "caps": 3.5, "quoted": 3, "number": 2, "name": 0, "word": -2},
    "expression": {"quoted": 4, "code": 2},
    "query": {"quoted": 5, "sql": 5},
    "prose": {"quoted": 5},
    "thing": _NAMES
    | {"code": 3, "digits": 3, "email": 3, "url": 3, "path": 3, "word": 2.2, "sql": 3}
    | {"street": 3, "number": 0, "date": -0.5, "time": -0.5, "known": -1},
}
_SUM = re.compile(
    r"(?:[a-z]{0,6}\(|-)*\d[\d.,]*\)*(?: ?(?:\*\*|[-+*/^%×]) ?(?:[a-z]*\(|-)*[\d.]*\d\)*)+"
)
_OWNED = lexicon.DETERMINERS - {"the"}


class Offer(NamedTuple):
    score: float
    cue: float
    slot: Slot
    mention: Mention
    value: Any


def offers(slot: Slot, text: str, mentions: list[Mention]) -> Iterator[Offer]:
    if slot.kind == "boolean":
        yield from _switches(slot, text)
    for fit, mention, value in _candidates(slot, text, mentions):
        cue = cue_for(slot, text, mention)
        cue += 2 * (len(mention.text) > 1 and mention.text.lower() in split(slot.examples))
        if value is not None:
            yield Offer(fit + cue, cue, slot, mention, value)


def _candidates(
    slot: Slot, text: str, mentions: list[Mention]
) -> Iterator[tuple[float, Mention, Any]]:
    if slot.kind == "enum":
        yield from _options(slot, text)
    if slot.kind == "expression":
        yield from ((6, Mention("sum", m[0], *m.span()), m[0]) for m in _SUM.finditer(text))
    fits = _FITS.get(slot.kind, {})
    for mention in [*mentions, *_moments(text, mentions)]:
        # "In my area" and "for a friend" name no place and no person.
        owned = slot.kind != "thing" and _OWNED.intersection(before(text, mention.start)[:1])
        if mention.kind in fits and not (owned and mention.kind == "word"):
            yield fits[mention.kind], mention, value_of(mention, slot, text)


def _moments(text: str, mentions: list[Mention]) -> Iterator[Mention]:
    for one, other in pairwise(mentions):
        joined = text[one.end : other.start].strip(" ,") in ("", "at", "on", "from")
        if joined and {one.kind, other.kind} == {"date", "time"}:
            yield Mention("moment", text[one.start : other.end], one.start, other.end)


def _options(slot: Slot, text: str) -> Iterator[tuple[float, Mention, Any]]:
    tokens = list(TOKEN.finditer(text))
    said = [stem(token[0]) for token in tokens]
    for option in slot.options:
        name = as_text(option)
        words = spoken(name).split() or split(name)
        spellings = {tuple(map(stem, words)): 5.0 + len(words) / 10}
        spellings |= {(stem(alias),): 4.5 for alias in lexicon.ALIASES.get(name.lower(), ())}
        spellings = {(word,): 3.0 for word in related(stems(name))} | spellings
        for spelling, fit in spellings.items():
            for at in (n for n, word in enumerate(said) if spelling and word == spelling[0]):
                start, end = tokens[at].start(), tokens[at : at + len(spelling)][-1].end()
                # An option such as "IT" or "a" is also an everyday word.
                everyday = text[start:end] in lexicon.FILLER - {"on", "off", "up", "down", "all"}
                if tuple(said[at : at + len(spelling)]) == spelling and not everyday:
                    yield fit, Mention("option", text[start:end], start, end), option


def _switches(slot: Slot, text: str) -> Iterator[Offer]:
    """A flag is set by naming it, and cleared by naming it after a negation."""
    own = stems(slot.name) - stems("include enable enabled allow flag")
    is_switch = not own - stems("state power active status")
    for token in TOKEN.finditer(text):
        word = token[0].lower()
        fit = 5 if stem(word) in own else 2 if slot.labels.get(stem(word)) and slot.required else 0
        if (is_switch and word in ("on", "off", "enable", "disable")) or word == f"un{slot.name}":
            fit = 6
        if fit:
            nearby = [word, *before(text, token.start())[:3]]
            nearby += after(text, token.end())[: 2 * (text[token.end() :][:1] in ":=")]
            value = lexicon.NEGATIONS.isdisjoint(nearby) and word != f"un{slot.name}"
            yield Offer(fit, fit, slot, Mention("flag", word, *token.span()), value)


def cue_for(slot: Slot, text: str, mention: Mention) -> float:
    """How strongly the words on either side point to this slot."""
    lead = label = 0.0
    for distance, word in enumerate(before(text, mention.start)):
        role = "NUMBER" if word[0].isdigit() and not distance else word
        lead = max(lead, slot.leads.get(role, 0) - distance / 4)
        label = max(label, slot.labels.get(stem(word), 0) - distance / 4)
        if word not in lexicon.LINKS and word not in "$€£" and word != "than":
            break
    following = [word for word in after(text, mention.end) if word != "-"]
    counts = mention.kind == "number"
    for distance, word in enumerate(following[: 1 + counts]):
        if weight := slot.labels.get(stem(word), 0):
            label = max(label, weight + (0.5 if counts else -0.5) - distance)
        if word in lexicon.FILLER or not word.isalpha():
            break
    if following[:1] == ["to"] and "since" in slot.leads:
        lead = max(lead, 1)
    return max(lead, label) + min(lead, label) / 2
