"""Choosing tools by the words that a question shares with their names and descriptions."""

import re
from itertools import pairwise

from toolkit.sim.standin import lexicon, passages
from toolkit.sim.standin.fill import Form
from toolkit.sim.standin.mentions import QUOTED, SENTENCE_END, cut
from toolkit.sim.standin.offers import Offer
from toolkit.sim.standin.words import ACTIONS, bare, is_filler, related, split, stem, stems

# A tool fits when it scores this much. One word of its name is enough.
FITS = 2
_CLAUSES = rf"{SENTENCE_END}|;|,? (?:and then|and also|and|then|also|but|plus(?! \d)) |, "
_IMPLIED = {stem(word): re.compile(shape, re.I) for word, shape in lexicon.IMPLIED.items()}


def parts(text: str, forms: list[Form]) -> list[tuple[Form, str]]:
    """Cut the text where it turns to another tool."""
    starts: list[tuple[Form, int]] = []
    ends, previous_end = [], 0
    for start, end in cut(text, _CLAUSES):
        form = _best(forms, text[start:end])
        if form and not starts:
            starts.append((form, 0))
        elif form and _turns_to(form, starts[-1][0], text[starts[-1][1] : start], text[start:end]):
            starts.append((form, start))
            ends.append(previous_end)
        previous_end = end
    if len(starts) < 2 and (form := _best(forms, text)):
        return [(form, text)]
    spans = zip(starts, [*ends, len(text)], strict=False)
    return [(form, text[start:end]) for (form, start), end in spans]


def _turns_to(form: Form, current: Form, so_far: str, clause: str) -> bool:
    """The words of a dictated message, or of the current tool, start no other call."""
    if form is current or passages.is_dictating(so_far, current.slots):
        return False
    return bool(_words(clause) & form.known - current.own) or form.name in clause


def _best(forms: list[Form], text: str) -> Form | None:
    scores = {form: score(form, text) for form in forms}
    return max(
        (form for form in forms if scores[form] >= FITS), key=scores.__getitem__, default=None
    )


def _words(text: str) -> set[str]:
    implied = {word for word, shape in _IMPLIED.items() if shape.search(text)}
    return stems(re.sub(rf"{QUOTED}|(?<!\S)\S+[@/]\S+", " ", text)) | implied


def score(form: Form, text: str) -> float:
    """Words of the name count most, then their synonyms, the description, and arguments found."""
    said, everything = _words(text), set(map(stem, split(text)))
    said |= {stem(one + other) for one, other in pairwise(split(text))} & form.known
    # Stems are rough: "humid" and "humidity", or "allerg" and "allergic", are one word.
    said |= {word for word in form.known for other in said if _is_kin(word, other)}
    if _contradicts(form, text, said | everything):
        return 0
    name, arguments = stems(form.name), form.own - form.named
    described = stems(form.description) - name - arguments
    points = 10.0 * ("_" in form.name and form.name in text)
    for word in name:
        # "Set" and "send" fit too many tools to choose one by themselves.
        weight = 0.5 if word in ACTIONS and len(name) > 1 else 1
        points += weight * (3 if word in said else 2 if related([word]) & said else 0)
    points += 2 * (not name and form.named <= everything)
    points += 1.25 * len(described & said) + 0.5 * len(arguments & said)
    points += 0.75 * len(related(described) & said - described - related(name))
    taken = form.read(text)
    points += sum(_evidence(found[0]) for found in taken.values())
    points += 0.75 * all(slot in taken for slot in form.slots if slot.required)
    # Of two tools that share as much, the one with fewer words to spare is closer.
    return points + 0.01 / (1 + len(name - said))


def _is_kin(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return len(short) > 4 and long.startswith(short)


def _evidence(offer: Offer) -> float:
    """An order number or a weight in kilos points to its tool. A name could be about anything."""
    mention = offer.mention
    if mention.kind in ("code", "digits") and sum(map(str.isdigit, mention.text)) > 1:
        return 1.25 if offer.slot.kind in ("code", "thing") else 0
    if mention.kind in ("name", "caps", "word", "date", "time", "passage"):
        return 0.25 * (offer.score > 5)
    return 1.0 * (offer.score >= 6) + 0.25 * (mention.kind in ("email", "url", "path", "quoted"))


def _contradicts(form: Form, text: str, said: set[str]) -> bool:
    """A question does not ask to cancel anything, and "cancel it" does not ask for a look-up."""
    words = [bare(word) for word in split(text)] or [""]
    verb = stem(next((word for word in words if not is_filler(word)), "."))
    asks = words[0] in lexicon.QUESTION_WORDS
    orders = verb in ACTIONS and not asks and verb not in form.known
    if does := {stem(split(form.name)[0])} & ACTIONS:
        return (asks or orders) and not related(does) & said
    return orders and form.looks_up
