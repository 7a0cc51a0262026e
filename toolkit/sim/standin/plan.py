"""Deciding which tools a question asks for, and with which arguments."""

import re
from dataclasses import dataclass

from toolkit.sim.standin import lexicon, passages
from toolkit.sim.standin.fill import SENTENCES, Form, Row
from toolkit.sim.standin.mentions import QUOTED, cut, find
from toolkit.sim.standin.slots import Slot
from toolkit.sim.standin.words import bare, is_filler, related, split, stem, stems

# A tool fits when it scores this much. One word of its name is enough.
FITS = 2
_CLAUSES = rf"{SENTENCES}|;|,? (?:and then|and also|and|then|also|but|plus(?! \d)) |, "
_ELLIPSIS = re.compile(r"\W*(and|what about|how about|now|same|also|no|sorry|i meant|try)\b", re.I)
_ACTIONS = frozenset(map(stem, lexicon.ACTIONS))
# Shapes that stand for a word: an SQL statement says "sql" without using the word.
_IMPLIED = {
    "sql": r"\b(?i:select\s.+\sfrom)\b|\b(SELECT|INSERT|UPDATE|DELETE|DROP)\b",
    "url": r"://",
    "calculate": r"\d ?[+*×^] ?[\d(]|\d [-/] [\d(]",
    "convert": r"(?i)\d ?°?[a-z]+( [a-z]+)? (in|to|into) [a-z]+\W*$|how many \w+ (is|are|in)\b\D*\d",
    "currency": r"(?i)\b(usd|eur|gbp|jpy|aud|cad|chf|inr|dollars|euros|yen)\b",
    "howto": r"(?i)\bhow (do|can|should) (i|we)\b|\bhow to\b",
    "price": r"(?i)\bhow much (is|are|for)\b",
    "status": r"(?i)\bwhere('s| is)\b|\b(up|down)\?",
}


@dataclass(frozen=True)
class Step:
    form: Form
    row: Row

    @property
    def lacking(self) -> list[Slot]:
        return self.form.lacking(self.row)


def plan(text: str, forms: list[Form], earlier: list[Step], forced: bool = False) -> list[Step]:
    """The calls that `text` asks for. `earlier` is what the user's last turn asked for."""
    steps = [Step(form, row) for form, part in _parts(text, forms) for row in form.rows(part)]
    waiting = [step for step in earlier if step.lacking]
    starts_over = any(not step.lacking for step in steps) and not _opens_as_answer(text, waiting)
    if waiting and not starts_over and (answered := _answer(text, waiting, steps)):
        return answered
    if earlier and not any(not step.lacking for step in steps) and (again := _vary(text, earlier)):
        return again
    if forced and not steps and forms:
        form = max(forms, key=lambda form: _score(form, text) + len(form.first(text)))
        steps = [Step(form, row) for row in form.rows(text)]
    sources = steps + (earlier if lexicon.POINTERS.intersection(split(text)) else [])
    return [
        filled for step in steps for filled in _borrow(step, [s for s in sources if s is not step])
    ]


def _parts(text: str, forms: list[Form]) -> list[tuple[Form, str]]:
    """Cut the text where it turns to another tool."""
    starts: list[tuple[Form, int, int]] = []
    previous_end = 0
    for start, end in cut(text, _CLAUSES):
        clause = text[start:end]
        form = _best(forms, clause)
        if form and not starts:
            starts.append((form, 0, 0))
        elif form and _turns_to(form, starts[-1][0], text[starts[-1][1] : start], clause):
            starts.append((form, start, previous_end))
        previous_end = end
    if len(starts) < 2:
        return [(form, text) for form in [_best(forms, text) or (starts and starts[0][0])] if form]
    ends = [end for _, _, end in starts[1:]] + [len(text)]
    return [(form, text[start:end]) for (form, start, _), end in zip(starts, ends, strict=True)]


def _turns_to(form: Form, current: Form, so_far: str, clause: str) -> bool:
    dictating = any(
        offer.score > 6 for slot in current.slots for offer in passages.announced(slot, so_far, [])
    )
    new_words = _words(clause) & (related(form.named) | stems(form.description)) - current.own
    return form is not current and bool(new_words) and not dictating


def _best(forms: list[Form], text: str) -> Form | None:
    score, _, form = max(
        ((_score(f, text), -n, f) for n, f in enumerate(forms)), default=(0, 0, None)
    )
    return form if score >= FITS else None


def _words(text: str) -> set[str]:
    implied = {stem(word) for word, shape in _IMPLIED.items() if re.search(shape, text)}
    return stems(re.sub(rf"{QUOTED}|\S+[@/]\S+", " ", text)) | implied


def _score(form: Form, text: str) -> float:
    """Words shared with the name count most, then synonyms, then the description."""
    said, name = _words(text), stems(form.name) or form.named
    everything = {stem(word) for word in split(text)}
    arguments = form.own - form.named
    described = stems(form.description) - name - arguments
    hinted = {word for word in name - said if related([word]) & (said | everything & _HINTING)}
    score = sum(1.5 if word in _ACTIONS and len(name) > 1 else 3 for word in name & said)
    score += sum(1 if word in _ACTIONS else 2 for word in hinted)
    score += 1.25 * len(described & said) + 0.5 * len(related(described) & said - described - name)
    score += 0.5 * len(arguments & said)
    if _contradicts(form, text, said | everything):
        return 0
    taken = form.read(text) if score or form.slots else {}
    sure = [slot for slot, found in taken.items() if found[0].score >= 6 or slot.kind == "enum"]
    complete = all(slot in taken for slot in form.slots if slot.required)
    score += 0.5 * len(sure) + 0.75 * (complete and score > 0)
    return score - 0.01 * len(name - said) * (score > FITS + 0.1)


_HINTING = {stem(word) for word in ("far", "many", "say", "tell", "make", "put", "new")}


def _contradicts(form: Form, text: str, said: set[str]) -> bool:
    """A question does not ask to cancel anything, and "cancel it" does not ask for a look-up."""
    words = [bare(word) for word in split(text)] or [""]
    does = form.named & _ACTIONS
    if does:
        return words[0] in lexicon.QUESTION_WORDS and not related(does) & said
    verb = stem(next((word for word in words if not is_filler(word)), "."))
    ordered = verb in _ACTIONS and words[0] not in lexicon.QUESTION_WORDS
    reads = split(form.name)[0] in lexicon.FILLER
    return ordered and reads and verb not in form.known


def _opens_as_answer(text: str, waiting: list[Step]) -> bool:
    """Asked for free text, the user may well use the words of some tool."""
    wants_text = any(slot.kind == "prose" for step in waiting for slot in step.lacking)
    return wants_text and not text.rstrip().endswith("?")


def _answer(text: str, waiting: list[Step], steps: list[Step]) -> list[Step]:
    """Read the text as the answer to the stand-in's own question."""
    if re.match(r"(?i)\W*(never ?mind|forget|cancel that|i don.t know|no idea|not sure)", text):
        return []
    if bare(text.partition(" ")[0]) in lexicon.QUESTION_WORDS and text.rstrip().endswith("?"):
        return []
    answered = []
    for step in waiting:
        if any(other.form is not step.form for other in steps) and not step.form.first(text):
            continue
        rows = step.form.spread(step.form.read(text, step.lacking))
        answered += [Step(step.form, step.row | row) for row in rows if row]
    return answered


def _vary(text: str, earlier: list[Step]) -> list[Step]:
    """ "And in Oslo?" repeats the last calls with what is new. Nothing else may be said in it."""
    varied = []
    for step in earlier:
        form = step.form
        taken = form.read(text) or form.read(text, [s for s in form.slots if s.path in step.row])
        used = [offer.mention for found in taken.values() for offer in found]
        left = [m for m in find(text, form.own, form.known) if not any(map(m.overlaps, used))]
        plain = all(mention.kind not in ("word", "passage", "opener") for mention in used)
        unexplained = [m for m in left if m.kind == "word" and m.text != "meant"]
        # A new order to send or book does not inherit the last one's details.
        orders = form.named & _ACTIONS & stems(text)
        if taken and (_ELLIPSIS.match(text) or (plain and not orders)) and not unexplained:
            varied += [Step(form, step.row | row) for row in form.spread(taken)]
    return varied


def _borrow(step: Step, sources: list[Step]) -> list[Step]:
    """ "The weather and the time in Oslo" says the place once, for both tools."""
    for slot in step.lacking:
        values = [
            source.row[other.path]
            for source in sources
            for other in source.form.slots
            if other.path in source.row and _alike(slot, other)
        ]
        if values:
            rows = [step.row | {slot.path: value} for value in values[:8]]
            return [
                filled
                for row in rows
                for filled in _borrow(
                    Step(step.form, row), sources[:1] if len(rows) > 1 else sources
                )
            ]
    return [step]


def _alike(slot: Slot, other: Slot) -> bool:
    same = slot.name == other.name or slot.kind == "place"
    return same and (slot.kind, slot.many, slot.options) == (other.kind, other.many, other.options)
