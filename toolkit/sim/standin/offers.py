"""What a text offers for one slot: each possible value, scored by its kind and its neighbours."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from toolkit.formats.jsontext import as_text
from toolkit.sim.standin import lexicon
from toolkit.sim.standin.mentions import QUOTED, Mention, after, before
from toolkit.sim.standin.slots import Slot, type_of
from toolkit.sim.standin.values import is_valid, suits, value_of
from toolkit.sim.standin.words import TOKEN, parsed, related, split, spoken, stem, stems

# How well each kind of mention suits each kind of slot. An offer needs ENOUGH with its cue added,
# so a mention that scores less here is taken only when a neighbouring word points to it.
ENOUGH = 2
_NAMES = {"quoted": 3, "name": 3, "caps": 3, "opener": 2}
_FITS: dict[str, dict[str, float]] = {
    "number": {"number": 3, "digits": 2},
    "email": {"email": 6},
    "url": {"url": 6, "path": 3, "quoted": 2},
    "path": {"path": 6, "quoted": 3, "url": 2, "code": 2, "caps": 2, "word": -1, "name": 0},
    "date": {"date": 5, "name": -1, "number": -0.5},
    "time": {"time": 5, "moment": 5.5, "date": 2},
    "moment": {"moment": 6, "date": 5, "time": 5},
    "sql": {"sql": 6, "quoted": 5},
    "measure": {"number": 3},
    "address": _NAMES | {"street": 6, "word": 0},
    "place": _NAMES | {"street": 2, "word": 0, "code": 0, "path": 2, "number": -2},
    "person": _NAMES | {"email": 4, "code": 2, "path": 2, "word": 0, "number": -2},
    "code": {
        "code": 4,
        "digits": 4,
        "caps": 3.5,
        "quoted": 3,
        "number": 2,
        "name": 0,
        "word": -1.5,
    },
    "expression": {"quoted": 4, "code": 2, "caps": 2, "name": 2},
    "query": {"quoted": 5, "sql": 5},
    "prose": {"quoted": 5},
    "thing": _NAMES
    | {"code": 3, "digits": 3, "email": 3, "url": 3, "path": 3, "word": 2.2, "sql": 3}
    | {"street": 3, "number": 0, "date": -0.5, "time": -0.5, "known": -1},
}
_SUM = re.compile(
    r"(?:[a-z]{0,6}\(|-)*\d[\d.,]*\)*(?: ?(?:\*\*|[-+*/^%×]) ?(?:[a-z]*\(|-)*[\d.]*\d\)*)+"
)
_NAME_PARTS = {"first name": 0, "given name": 0, "last name": -1, "surname": -1}
_NOUN_MARKS = lexicon.DETERMINERS | lexicon.PREPOSITIONS
_OWNED = lexicon.DETERMINERS - {"the"}


class Offer(NamedTuple):
    score: float
    slot: Slot
    mention: Mention
    value: Any


def offers(slot: Slot, text: str, mentions: list[Mention]) -> Iterator[Offer]:
    yield from _assigned(slot, text)
    if slot.kind == "boolean":
        yield from _switches(slot, text)
    for fit, mention, value in _candidates(slot, text, mentions):
        cue = cue_for(slot, text, mention)
        cue += 2 * (len(mention.text) > 1 and mention.text.lower() in split(slot.examples))
        cue += 0.5 * (mention.kind == "code" and any(map(str.isdigit, slot.examples)))
        cue += 1.5 * (len(slot.name) > 3 and mention.text.lower()[1:].endswith(slot.name))
        cue += slot.many and text[mention.end :].startswith((",", " and "))
        if value is not None:
            cue += ("pattern" in slot.schema and is_valid(value, slot)) * 3 - (
                not is_valid(value, slot)
            )
            yield Offer(fit + cue, slot, mention, value)


def _assigned(slot: Slot, text: str) -> Iterator[Offer]:
    """A value given outright, as in `limit=5`."""
    value = rf"{QUOTED}|\[[^=]*\]|{{[^=]*}}|[^\s,;]*[^\s,;.?]"
    if found := re.search(rf"\b{re.escape(slot.name)} ?= ?({value})", text):
        said = found[1].strip("\"'`")
        given = said if type_of(slot.schema) == "string" and not slot.many else parsed(said)
        if suits(given, slot):
            yield Offer(20, slot, Mention("literal", said, *found.span()), given)


def _candidates(
    slot: Slot, text: str, mentions: list[Mention]
) -> Iterator[tuple[float, Mention, Any]]:
    if slot.kind == "enum":
        yield from _options(slot, text)
    if (part := _NAME_PARTS.get(spoken(slot.name))) is not None:
        mentions = [_word_of(mention, part) for mention in mentions]
    if slot.kind == "expression":
        yield from ((6, Mention("sum", m[0], *m.span()), m[0]) for m in _SUM.finditer(text))
    fits = _FITS.get(slot.kind, {})
    if slot.kind == "thing" and {"since", "until"} & slot.leads.keys():
        fits = fits | {"moment": 4, "date": 3.5, "time": 3.5}
    for mention in [*mentions, *_moments(text, mentions)]:
        if mention.kind not in fits:
            continue
        # "In my area" and "for a friend" name no place and no person.
        previous = "".join(before(text, mention.start)[:1])
        owned = mention.kind == "word" and slot.kind != "thing" and previous in _OWNED
        is_unit = mention.kind == "known" and previous[:1].isdigit() and "NUMBER" not in slot.leads
        if not owned and not is_unit:
            yield fits[mention.kind], mention, value_of(mention, slot, text)


def _word_of(mention: Mention, number: int) -> Mention:
    if mention.kind != "name":
        return mention
    word = mention.text.split()[number]
    start = mention.end - len(word) if number else mention.start
    return Mention("name", word, start, start + len(word))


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
        words = spoken(name).split() if name[-1:].isalnum() else split(name)
        spellings = {tuple(map(stem, words)): 6.5 + len(words) / 10}
        spellings |= {(stem(alias),): 6 for alias in lexicon.ALIASES.get(name.lower(), ())}
        spellings = {(word,): 3.0 for word in related(stems(name))} | spellings
        for spelling, fit in spellings.items():
            for at in (n for n, word in enumerate(said) if spelling and word == spelling[0]):
                start, end = tokens[at].start(), tokens[at : at + len(spelling)][-1].end()
                # An option such as "IT" or "a" is also an everyday word.
                everyday = text[start:end] in ("a", "it", "us", "in", "or", "is", "me", "to", "at")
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
            yield Offer(fit, slot, Mention("flag", word, *token.span()), value)


def cue_for(slot: Slot, text: str, mention: Mention) -> float:
    """How strongly the words on either side point to this slot."""
    lead = label = 0.0
    for distance, word in enumerate(before(text, mention.start)):
        role = "NUMBER" if word[0].isdigit() and not distance else word
        lead = max(lead, slot.leads.get(role, 0) - distance / 4)
        weight = slot.labels.get(stem(word), 0)
        label = max(label + weight / 4, weight - distance / 4)
        if word not in lexicon.LINKS and word not in "$€£" and word != "than":
            break
    following = [word for word in after(text, mention.end) if word != "-"]
    counts = mention.kind == "number"
    for distance, word in enumerate(following[: 1 + counts]):
        if weight := slot.labels.get(stem(word), 0):
            label = max(
                label + distance * weight / 4, weight + (0.5 if counts else -0.5) - distance
            )
        if word in lexicon.FILLER or not word.isalpha():
            break
    # A plain word is likelier to be a value after "the" or "for".
    if mention.kind == "word" and not _NOUN_MARKS.isdisjoint(before(text, mention.start)[:1]):
        lead = max(lead, 0.5)
        label += 0.5 * bool(label)
    if following[:1] == ["to"] and "since" in slot.leads:
        lead = max(lead, 1)
    return max(lead, label) + min(lead, label) / 2 + counts * _number_cue(slot, text, mention)


def _number_cue(slot: Slot, text: str, mention: Mention) -> float:
    previous = before(text, mention.start)
    if previous[:1] == ["per"]:
        return -3
    if "." in mention.text:  # fewer slots can take a fraction, so it chooses first
        return 0.25
    if re.fullmatch(r"(19|20)\d\d", mention.text):
        return 3 * bool(re.search(r"\b(year|season)\b", slot.about))
    # "Find five cases" and "a 24 character password" give a size. "For 429 errors" does not.
    asks = len(previous) < 2 or previous[0] in lexicon.FILLER - lexicon.PREPOSITIONS
    return 1.0 * (asks and "top" in slot.leads and "".join(after(text, mention.end)[:1]).isalpha())
