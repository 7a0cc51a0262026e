"""Filling a schema from a text. The best offer goes first, and each word is used once."""

from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations, islice, product

from toolkit.formats.jsontext import Json, as_dict
from toolkit.sim.standin import lexicon, passages
from toolkit.sim.standin.build import Row, build
from toolkit.sim.standin.mentions import SENTENCE_END, Mention, cut, find
from toolkit.sim.standin.offers import ENOUGH, Offer, offers
from toolkit.sim.standin.series import family, series
from toolkit.sim.standin.slots import Slot, read_slots, resolve, without_examples
from toolkit.sim.standin.values import is_valid
from toolkit.sim.standin.words import ACTIONS, related, split, stem, stems

Taken = dict[Slot, list[Offer]]

MAX_CALLS = 128
# Coarsest first: the ways in which one record can be set apart from the next.
_RECORD_BREAKS = (
    r"\n",
    rf"{SENTENCE_END}|;",
    rf"{SENTENCE_END}|;|,? (?:and|then|while|but) ",
    rf"{SENTENCE_END}|;|, ",
    rf"{SENTENCE_END}|;|,? (?:and|then|while|but) |(?<=\)), |, (?=[A-Z])",
    rf"{SENTENCE_END}|;|,? (?:and|then|while|but) |[,:] ",
)
_MAX_LISTS_DEEP = 2


@dataclass(eq=False)
class Form:
    """A schema to be filled: a tool's arguments, an answer's fields, or one record of a list."""

    name: str
    description: str
    schema: Json
    root: Json
    strict: bool = False
    extracts: bool = False  # the text is known to be about this form, so no slot needs a cue
    depth: int = 0
    slots: list[Slot] = field(init=False)

    def __post_init__(self) -> None:
        self.schema = resolve(self.schema, self.root)
        self.description = without_examples(self.description)
        self.slots = list(read_slots(self.schema, self.root, self.name))
        self.named = {stem(word) for word in split(self.name) if word.isalpha()}
        self.own = self.named | stems(" ".join(" ".join(slot.path) for slot in self.slots))
        self._units = {
            label
            for s in self.slots
            if s.kind == "number"
            for label in s.labels
            if s.labels[label] > 3
        }
        self.looks_up = not lexicon.LOOKUPS.isdisjoint(split(self.name)[:1])
        self.known = related(self.named) | stems(self.description)

    def lacking(self, row: Row) -> list[Slot]:
        return [slot for slot in self.slots if slot.required and slot.path not in row]

    def arguments(self, row: Row) -> Json:
        return as_dict(build(self.schema, self.root, row))

    def row_of(self, arguments: Json) -> Row:
        row: Row = {}
        for slot in self.slots:
            holder = reduce(lambda outer, key: as_dict(outer.get(key)), slot.path[:-1], arguments)
            if holder.get(slot.name) is not None:
                row[slot.path] = holder[slot.name]
        return row

    def rows(self, text: str) -> list[Row]:
        """One row for each call that the text asks for."""
        records = self._records(text, as_calls=True)
        if len(records) < 2:
            return spread(self.read(text))
        rows = [row for taken in records for row in spread(taken)]
        # What is said once, in the first or the last, holds for the others too.
        return [rows[-1] | rows[0] | row if self.lacking(row) else row for row in rows]

    def read(self, text: str, wanted: list[Slot] | None = None) -> Taken:
        """The offers taken for each slot. `wanted` are slots that the text is known to be about."""
        if "_" in self.name:
            text = text.replace(self.name, " " * len(self.name))
        slots = self.slots if wanted is None else wanted
        mentions = find(text, self.own, self.known | self._units)
        made = [offer for slot in slots for offer in offers(slot, text, mentions)]
        made += [offer for slot in slots for offer in passages.announced(slot, text, slots)]
        made = [o for o in made if not self.strict or is_valid(o.value, o.slot)]
        lists = [slot for slot in slots if slot.kind == "object" and slot.many]
        taken: Taken = {}
        used: list[Mention] = []
        for offer in sorted(made, key=lambda o: (-o.score - o.slot.required, o.mention.start)):
            if offer.slot in taken or offer.score < self._needed(offer, bool(wanted), bool(lists)):
                continue
            if chosen := passages.clipped(offer, used, text):
                taken[offer.slot] = [chosen]
                used.append(chosen.mention)
        _untangle(taken, made)
        for slot, (first,) in taken.items():
            taken[slot] = series(first, made, used, text)
            used += [offer.mention for offer in taken[slot]]
        taken |= {
            s: found for s in lists if s not in taken and (found := self._list(s, text, used))
        }
        asking = self.own | (self.known if self.named & ACTIONS else stems(self.description))
        asking |= {stem(lead) for slot in taken for lead in slot.leads}
        for slot in slots:
            needed = slot.required or slot.kind == "query" or self.extracts
            if needed and slot not in taken and (rest := passages.rest(slot, text, used, asking)):
                taken[slot] = [rest]
                used.append(rest.mention)
        return taken

    def _needed(self, offer: Offer, wanted: bool, beside_records: bool) -> float:
        """An optional slot takes a value only on a cue, or one that could be nothing else."""
        if wanted:
            return -ENOUGH
        if beside_records and offer.mention.kind in ("number", "word"):
            return 2.5 * ENOUGH
        is_due = offer.slot.required or self.extracts or offer.slot.kind == "enum"
        return ENOUGH if is_due else 2 * ENOUGH

    def _list(self, slot: Slot, text: str, used: list[Mention]) -> list[Offer]:
        if self.depth >= _MAX_LISTS_DEEP:
            return []
        for mention in used:
            text = text[: mention.start].ljust(mention.end) + text[mention.end :]
        about = f"{self.description} {' '.join(other.name for other in self.slots)}"
        name = f"{self.name} {slot.name}"
        record = Form(name, about, slot.schema, self.root, self.strict, True, self.depth + 1)
        rows = [row for taken in record._records(text, as_calls=False) for row in spread(taken)]
        return [Offer(0, slot, Mention("record", "", 0, 0), record.arguments(row)) for row in rows]

    def _records(self, text: str, as_calls: bool) -> list[Taken]:
        """Split the text in the way that gives the most values in records that stand alone."""
        best: list[Taken] = []
        for spans in dict.fromkeys(tuple(cut(text, breaks)) for breaks in _RECORD_BREAKS):
            pieces = [text[start:end] for start, end in spans[: 2 * MAX_CALLS]]
            read = [(piece, self.read(piece)) for piece in pieces]
            records = [taken for piece, taken in read if self._stands_alone(piece, taken, as_calls)]
            # Pieces that fill different slots, or with other kinds of word, are parts of one call.
            shapes = [{(s, family(found[0].mention)) for s, found in r.items()} for r in records]
            alike = all(len(shape & shapes[0]) >= min(2, len(shape)) for shape in shapes)
            if (alike or not as_calls) and _worth(records) > _worth(best):
                best = records
        return best

    def _stands_alone(self, piece: str, taken: Taken, as_calls: bool) -> bool:
        if not as_calls:
            return len(taken) >= min(2, len(self.slots)) > 0
        required = {slot for slot in self.slots if slot.required}
        restated = self.named & stems(piece) and required and required <= taken.keys()
        return bool(restated) or sum(slot.kind not in passages.KINDS for slot in taken) > 1


def _untangle(taken: Taken, made: list[Offer]) -> None:
    """Swap two slots' values where that scores more, or as much and follows the text's order."""
    by_place = {(offer.slot, offer.mention): offer for offer in made}
    for one, other in combinations(sorted(taken, key=[o.slot for o in made].index), 2):
        (first,), (second,) = taken[one], taken[other]
        swapped = by_place.get((one, second.mention)), by_place.get((other, first.mention))
        if swapped[0] and swapped[1] and min(swapped[0].score, swapped[1].score) >= ENOUGH:
            gain = swapped[0].score + swapped[1].score - first.score - second.score
            if gain > 0.01 or (gain > -0.01 and second.mention.start < first.mention.start):
                taken[one], taken[other] = [swapped[0]], [swapped[1]]


def _worth(records: list[Taken]) -> tuple[int, int]:
    values = sum(len(found) for taken in records for found in taken.values())
    return values, -sum(len(spread(taken)) for taken in records)


def spread(taken: Taken) -> list[Row]:
    """Several values make a list where the slot takes one, and several calls elsewhere."""
    columns = []
    for slot, found in taken.items():
        values = [offer.value for offer in found]
        is_list = slot.many and found[0].mention.kind != "literal"
        columns.append([values] if is_list else values)
    paths = [slot.path for slot in taken]
    return [dict(zip(paths, row, strict=True)) for row in islice(product(*columns), MAX_CALLS)]
