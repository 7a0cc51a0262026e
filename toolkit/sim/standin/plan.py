"""The calls that a user turn asks for, read in the light of the turn before."""

import re
from dataclasses import dataclass

from toolkit.sim.standin import choose, lexicon
from toolkit.sim.standin.build import Row
from toolkit.sim.standin.fill import Form, spread
from toolkit.sim.standin.mentions import find
from toolkit.sim.standin.slots import Slot
from toolkit.sim.standin.words import ACTIONS, bare, split, stems

_ELLIPSIS = re.compile(r"\W*(and|what about|how about|now|same|also|no|sorry|i meant|try)\b", re.I)
_GIVES_UP = re.compile(r"\W*(never ?mind|forget|i don.t know|no idea|not sure|(no,? )?thank)", re.I)
_NO_TOOLS = re.compile(r"\b(without|not|don.t|never) (us|call)\w* (any |a |the )?tool", re.I)


@dataclass(frozen=True)
class Step:
    form: Form
    row: Row

    @property
    def lacking(self) -> list[Slot]:
        return self.form.lacking(self.row)


def plan(text: str, forms: list[Form], earlier: list[Step], forced: bool = False) -> list[Step]:
    """`earlier` is what the user's last turn asked for."""
    if _NO_TOOLS.search(text) and not forced:
        return []
    steps = [Step(form, row) for form, part in choose.parts(text, forms) for row in form.rows(part)]
    stands_alone = any(not step.lacking for step in steps)
    waiting = [step for step in earlier if step.lacking]
    if waiting and _is_answer(text, waiting, steps):
        return [Step(s.form, s.row | row) for s in waiting for row in _supplied(text, s)]
    if not stands_alone and (varied := [new for step in earlier for new in _vary(text, step)]):
        return varied
    if forced and forms and not steps:
        form = max(forms, key=lambda form: choose.score(form, text) + len(form.read(text)))
        steps = [Step(form, row) for row in form.rows(text)]
    sources = steps + (earlier if lexicon.POINTERS.intersection(split(text)) else [])
    return [filled for step in steps for filled in _borrow(step, sources)]


def _is_answer(text: str, waiting: list[Step], steps: list[Step]) -> bool:
    """Whether the text answers the stand-in's own question, instead of starting afresh."""
    asks = bare(text.partition(" ")[0]) in lexicon.QUESTION_WORDS and text.endswith("?")
    if _GIVES_UP.match(text) or (asks and not _ELLIPSIS.match(text)):
        return False
    # Asked for a message, the user may well use the words of some other tool.
    wants_prose = any(slot.kind == "prose" for step in waiting for slot in step.lacking)
    forms = [step.form for step in waiting]
    return wants_prose or all(step.lacking and step.form in forms for step in steps)


def _supplied(text: str, step: Step) -> list[Row]:
    if [slot.kind for slot in step.lacking] == ["prose"] and not re.search(r'[:"“]|\bsay', text):
        return [{step.lacking[0].path: text}]
    return spread(step.form.read(text, step.lacking))


def _vary(text: str, step: Step) -> list[Step]:
    """Repeat a call with what is new, as in "And in Oslo?". Nothing else may be said."""
    form, elliptic = step.form, _ELLIPSIS.match(text)
    taken = form.read(text)
    if elliptic and not taken:
        taken = form.read(text, [slot for slot in form.slots if slot.path in step.row])
    used = [offer.mention for found in taken.values() for offer in found]
    left = [m for m in find(text, form.own, form.known) if not any(map(m.overlaps, used))]
    if not taken or any(mention.kind in ("word", "opener") for mention in left):
        return []
    loose = any(mention.kind in ("word", "passage", "opener") for mention in used)
    # A new order to send or book does not inherit the last one's details.
    orders = form.named & ACTIONS & stems(text)
    asks = bare(text.partition(" ")[0]) in lexicon.QUESTION_WORDS and not choose.score(form, text)
    if not elliptic and (loose or orders or asks):
        return []
    return [Step(form, step.row | row) for row in spread(taken)]


def _borrow(step: Step, sources: list[Step]) -> list[Step]:
    """Share what is said once for two tools, as in "the weather and the time in Oslo"."""
    lent = [
        {
            slot.path: source.row[other.path]
            for slot in step.lacking
            for other in source.form.slots
            if other.path in source.row and _alike(slot, other)
        }
        for source in sources
        if source is not step
    ]
    return [Step(step.form, step.row | row) for row in lent if row] or [step]


def _alike(slot: Slot, other: Slot) -> bool:
    same = slot.name == other.name or (slot.kind == "place" and "since" not in slot.leads)
    return same and (slot.kind, slot.many, slot.options) == (other.kind, other.many, other.options)
