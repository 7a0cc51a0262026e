"""Several values for one slot: "Oslo, Rome and Paris"."""

import re

from toolkit.sim.standin import lexicon
from toolkit.sim.standin.mentions import Mention
from toolkit.sim.standin.offers import Offer
from toolkit.sim.standin.words import split, stem

_CONJUNCTION = re.compile(r"\b(?:and|or|vs|versus|than|plus|then)\b|&")
_BETWEEN = lexicon.DETERMINERS | lexicon.PREPOSITIONS | {*",.#$€£%", "also"}
_NAMES = ("opener", "caps", "word", "known", "code", "quoted")


def series(first: Offer, made: list[Offer], used: list[Mention], text: str) -> list[Offer]:
    """`first` and the free offers of its kind that commas and conjunctions join to it."""

    def joins(left: Offer, right: Offer) -> bool:
        if not 0 < right.mention.start - left.mention.end < 40:
            return False
        gap = split(_CONJUNCTION.sub(",", text[left.mention.end : right.mention.start]))
        return "," in gap and all(w in _BETWEEN or stem(w) in first.slot.labels for w in gap)

    free = [
        offer
        for offer in made
        if offer.slot is first.slot
        and family(offer.mention) == family(first.mention)
        and not any(map(offer.mention.overlaps, used))
    ]
    found = [first]
    for offer in sorted(free, key=lambda o: (abs(o.mention.start - first.mention.start), -o.score)):
        if joins(found[-1], offer):
            found.append(offer)
        elif joins(offer, found[0]):
            found.insert(0, offer)
    said = text[found[0].mention.start : found[-1].mention.end]
    if len(found) == 2 and not first.slot.many and not _CONJUNCTION.search(said):
        # "Paris, France" is one place, though more than a city.
        whole = first.slot.kind in ("place", "address") and "city" not in first.slot.name
        return [first._replace(value=said) if whole and found[0] is first else first]
    return found


def family(mention: Mention) -> str:
    if mention.kind not in (*_NAMES, "name"):
        return mention.kind
    return "word" if mention.text.islower() and mention.kind != "quoted" else "name"
