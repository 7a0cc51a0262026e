"""Free text for a query or a message: what follows "saying", or what no other slot has taken."""

import re
from collections.abc import Iterator, Set
from itertools import pairwise

from toolkit.sim.standin import lexicon
from toolkit.sim.standin.mentions import QUOTED, Mention
from toolkit.sim.standin.offers import Offer
from toolkit.sim.standin.slots import Slot
from toolkit.sim.standin.words import TOKEN, is_filler, split, spoken, stem, stems

KINDS = ("query", "prose", "expression")
_SPEECH = r"\b(?:saying|(?:that|which) says|to say|(?:tell|telling|let) (?:him|her|them)(?: know)?)"
_SPEECH += r"(?: that)?\b[:,]?"
_HEADINGS = ("subject", "title", "topic")
_JOINERS = lexicon.PREPOSITIONS | {"and", "please", "the", "a", "an", "thanks", "me", "my", "it"}


def announced(slot: Slot, text: str, slots: list[Slot]) -> Iterator[Offer]:
    """Text that runs from an announcement, such as "subject:" or "saying", to the next one."""
    if slot.kind not in KINDS:
        return
    markers = {rf"(?:\b(?:with|and|the)|,) {_label(slot)}(?: is| of|:)?|\b{_label(slot)}:": 9.0}
    if slot.name not in _HEADINGS:
        markers[_SPEECH] = 8.0
    if leads := sorted(slot.leads.keys() - (lexicon.PREPOSITIONS - {"about"})):
        markers[rf"\b(?:{'|'.join(leads)})"] = 4.0
    markers[r"(?<!\d):"] = 5.5 if slot.required and slot.name not in _HEADINGS else 2.0
    others = "|".join(_label(other) for other in slots if other is not slot) or "$^"
    ends = rf"(?:,? (?:with|and)(?: the| an?)?|[,.]) (?:{others})\b|,?(?: and)? {_SPEECH}|\Z"
    unquoted = re.sub(QUOTED, lambda quote: '"' * len(quote[0]), text)
    for marker, score in markers.items():
        if found := re.search(rf"(?:{marker})\s+([^\s\"].*?)(?:{ends})", unquoted, re.I | re.S):
            mention = Mention("passage", text[slice(*found.span(1))], *found.span(1))
            yield Offer(score, slot, mention, mention.text)


def is_dictating(text: str, slots: list[Slot]) -> bool:
    """Whether the text ends inside an unquoted message."""
    offers = (offer for slot in slots for offer in announced(slot, text, slots))
    return any(offer.score >= 8 and offer.mention.end == len(text) for offer in offers)


def _label(slot: Slot) -> str:
    return re.escape(spoken(slot.name).rpartition(" ")[2])


def clipped(offer: Offer, used: list[Mention], text: str) -> Offer | None:
    """The offer as far as its words are still free. Only a passage can be shortened."""
    mention = offer.mention
    clashes = [other.start for other in used if other.overlaps(mention)]
    if mention.kind != "passage":
        return None if clashes else offer
    return _trimmed(
        offer.slot, text, mention.start, min(clashes, default=mention.end), bool(clashes)
    )


def rest(slot: Slot, text: str, used: list[Mention], asking: Set[str]) -> Offer | None:
    """The longest free stretch, without the words that only ask for the tool."""
    if slot.kind not in KINDS:
        return None
    edges = sorted([(0, 0), *((m.start, m.end) for m in used), (len(text), len(text))])
    found = []
    for (_, start), (end, _) in pairwise(edges):
        tokens = list(TOKEN.finditer(text, start, end))
        telling = [
            token for token in tokens if token[0][0].isalnum() and not _is_padding(token, asking)
        ]
        if telling:
            # "... in the docs" says where to look, and "... top" belongs to the next value.
            tail = split(text[telling[-1].end() : end])
            if end < len(text) or (tail[:1] and tail[0] in _JOINERS and stems(" ".join(tail))):
                end = telling[-1].end()
            padding = [token for token in tokens if token.start() < telling[0].start()]
            start = _opening(padding, asking) or telling[0].start()
            found.append(_trimmed(slot, text, start, end, False))
    return max(filter(None, found), key=lambda offer: len(stems(offer.value)), default=None)


def _opening(padding: list[re.Match[str]], asking: Set[str]) -> int | None:
    """After "search for" or "remind me to", even an everyday word is part of the passage."""
    asked = False
    for token, following in pairwise(padding):
        leads_in = token[0] in ("for", "about", "on", "to") and following[0] not in _JOINERS
        if asked and leads_in:
            return following.start()
        asked = asked or stem(token[0]) in asking
    return None


def _is_padding(token: re.Match[str], asking: Set[str]) -> bool:
    word = token[0]
    in_title = (
        word.istitle() and len(word) > 1 and re.search(r"\w $", token.string[: token.start()][-2:])
    )
    return stem(word) in asking or (is_filler(word) and not in_title)


def _trimmed(slot: Slot, text: str, start: int, end: int, dangling: bool) -> Offer | None:
    tokens = list(TOKEN.finditer(text, start, max(start, end)))
    loose = {*",.;:?($", "please"} | (_JOINERS if dangling else set())
    while tokens and tokens[-1][0].lower() in loose:
        tokens.pop()
    if not tokens:
        return None
    said = text[start : tokens[-1].end()]
    return Offer(0, slot, Mention("passage", said, start, tokens[-1].end()), said)
