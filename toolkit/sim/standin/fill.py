"""Filling a schema from a text. The best offer goes first, and each word is used once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice, product
from typing import Any

from toolkit.jsontext import Json, as_dict, as_list, as_text
from toolkit.sim.standin import lexicon, passages
from toolkit.sim.standin.mentions import Mention, cut, find
from toolkit.sim.standin.offers import ENOUGH, Offer, offers
from toolkit.sim.standin.slots import (
    MAX_DEPTH,
    Path,
    Slot,
    is_nullable,
    options_of,
    read_slots,
    resolve,
    type_of,
    without_examples,
)
from toolkit.sim.standin.words import related, split, stem, stems

Row = dict[Path, Any]

MAX_CALLS = 128
SENTENCES = r"(?<!\b[A-Z])(?<!\b[DM]r)(?<!\bSt)[.!?]+(?:\s+|$)|\n"
# Coarsest first: the ways in which one record can be set apart from the next.
_RECORD_BREAKS = (
    r"\n",
    rf"{SENTENCES}|;",
    rf"{SENTENCES}|;|,? (?:and|then|while|but) ",
    rf"{SENTENCES}|;|,? (?:and|then|while|but) |, ",
)
_CONJUNCTION = r"\b(?:and|or|vs|versus|than|plus)\b|&"
_PLAIN_KINDS = {"opener": "name", "caps": "name", "word": "name", "known": "name", "code": "name"}


@dataclass(eq=False)
class Form:
    """A schema to be filled: a tool's arguments, an answer's fields, or one record of a list."""

    name: str
    description: str
    schema: Json
    root: Json
    extracts: bool = False  # the text is known to be about this form, so optional slots need no cue
    depth: int = 0
    slots: list[Slot] = field(init=False)

    def __post_init__(self) -> None:
        self.schema = resolve(self.schema, self.root)
        self.description = without_examples(self.description)
        self.slots = list(read_slots(self.schema, self.root, self.name))
        self.named = {stem(word) for word in split(self.name) if word.isalpha()}
        self.own = self.named | stems(" ".join(" ".join(slot.path) for slot in self.slots))
        self.known = related(self.named) | stems(self.description)

    def lacking(self, row: Row) -> list[Slot]:
        return [slot for slot in self.slots if slot.required and slot.path not in row]

    def rows(self, text: str) -> list[Row]:
        """One row for each call that the text asks for."""
        rows = self._records(text, as_calls=True)
        if len(rows) < 2:
            return self.spread(self.read(text))
        return [rows[0] | row if self.lacking(row) else row for row in rows]

    def read(self, text: str, wanted: list[Slot] | None = None) -> dict[Slot, list[Offer]]:
        """The offers taken for each slot. `wanted` are slots that the text is known to be about."""
        mentions = find(text, self.own, self.known)
        slots = self.slots if wanted is None else wanted
        made = [offer for slot in slots for offer in offers(slot, text, mentions)]
        made += [offer for slot in slots for offer in passages.announced(slot, text, slots)]
        taken: dict[Slot, list[Offer]] = {}
        for slot in slots:
            if slot.kind == "object" and slot.many and (records := self._list(slot, text)):
                taken[slot] = records
        used: list[Mention] = []
        for offer in sorted(made, key=_rank):
            if offer.slot in taken or not _is_enough(offer, wanted is not None, self.extracts):
                continue
            if chosen := passages.clipped(offer, used, text):
                taken[offer.slot] = [chosen]
                used.append(chosen.mention)
        for slot, found in taken.items():
            if slot.kind != "object":
                found[:] = _series(found[0], [o for o in made if o.slot is slot], used, text)
        asking = self.own | {stem(lead) for slot in taken for lead in slot.leads}
        for slot in slots:
            needed = slot.required or slot.kind == "query"
            if needed and slot not in taken and (rest := passages.rest(slot, text, used, asking)):
                taken[slot] = [rest]
                used.append(rest.mention)
        return taken

    def spread(self, taken: dict[Slot, list[Offer]]) -> list[Row]:
        """Several values make a list where the slot takes one, and several calls elsewhere."""
        columns = []
        for slot, found in taken.items():
            values = [offer.value for offer in found]
            columns.append([values] if slot.many else values)
        paths = [slot.path for slot in taken]
        return [dict(zip(paths, row, strict=True)) for row in islice(product(*columns), MAX_CALLS)]

    def first(self, text: str) -> Row:
        return self.spread(self.read(text))[0]

    def row_of(self, arguments: Json) -> Row:
        values = {
            s.path: reduce(lambda v, k: as_dict(v).get(k), s.path, arguments) for s in self.slots
        }
        return {path: value for path, value in values.items() if value is not None}

    def _list(self, slot: Slot, text: str) -> list[Offer]:
        if self.depth > MAX_DEPTH // 3:
            return []
        record = Form(
            f"{self.name} {slot.name}",
            self.description,
            slot.schema,
            self.root,
            True,
            self.depth + 1,
        )
        whole = Mention("records", text, 0, 0)
        rows = record._records(text, as_calls=False)
        return [Offer(0, 0, slot, whole, record.arguments(row)) for row in rows]

    def _records(self, text: str, as_calls: bool) -> list[Row]:
        """Split the text in the way that gives the most records that stand by themselves."""
        best: list[Row] = []
        for spans in dict.fromkeys(tuple(cut(text, breaks)) for breaks in _RECORD_BREAKS):
            rows = []
            for piece in (text[start:end] for start, end in spans[: MAX_CALLS * 2]):
                filled = self.spread(taken := self.read(piece))
                plain = [slot for slot in taken if slot.kind not in passages.KINDS]
                restated = self.named & stems(piece) and not self.lacking(filled[0])
                if as_calls and (restated or len(plain) > 1):
                    rows += filled
                elif not as_calls and len(taken) >= min(2, len(self.slots)):
                    rows += filled
            # Pieces with different slots are parts of one record.
            if as_calls and any(
                len(row.keys() & rows[0].keys()) < min(2, len(row)) for row in rows
            ):
                continue
            if self._worth(rows) > self._worth(best):
                best = rows
        if as_calls and best and self.lacking(best[0]):
            best[0] = best[-1] | best[0]
        return best

    def _worth(self, rows: list[Row]) -> tuple[int, int]:
        return sum(map(len, rows)), -len(rows)

    def arguments(self, row: Row) -> Json:
        return as_dict(_build(self.schema, self.root, row, ()))


def _rank(offer: Offer) -> tuple[float, int]:
    return -(offer.score + offer.slot.required), offer.mention.start


def _is_enough(offer: Offer, wanted: bool, extracts: bool) -> bool:
    """An optional slot is filled only on a cue, or by a value that could be nothing else."""
    if wanted:
        return offer.score >= 0
    if offer.slot.required or extracts:
        return offer.score >= ENOUGH
    return offer.score >= 2 * ENOUGH or (offer.slot.kind == "enum")


def _series(first: Offer, made: list[Offer], used: list[Mention], text: str) -> list[Offer]:
    """Extend a value to the series that it stands in: "Oslo, Rome and in Paris"."""

    def kind(offer: Offer) -> str:
        return _PLAIN_KINDS.get(offer.mention.kind, offer.mention.kind)

    def joins(left: Offer, right: Offer) -> bool:
        gap = text[left.mention.end : right.mention.start]
        extra = set(split(re.sub(_CONJUNCTION, ",", gap)))
        allowed = lexicon.DETERMINERS | lexicon.PREPOSITIONS | {*",#$€£%", "also", "then"}
        return "," in extra and all(w in allowed or stem(w) in first.slot.labels for w in extra)

    free = [o for o in made if kind(o) == kind(first) and not any(map(o.mention.overlaps, used))]
    if first.mention.text[:1].isupper() and first.mention.kind != "option":
        free = [offer for offer in free if not offer.mention.text.islower()]
    series = [first]
    for offer in sorted(free, key=lambda o: (abs(o.mention.start - first.mention.start), -o.score)):
        if joins(series[-1], offer):
            series.append(offer)
        elif joins(offer, series[0]):
            series.insert(0, offer)
    said = text[series[0].mention.start : series[-1].mention.end]
    # "Paris, France" is one place.
    if len(series) == 2 and not first.slot.many and not re.search(_CONJUNCTION, said):
        return [first]
    used += [offer.mention for offer in series]
    return series


def _build(given: Any, root: Json, row: Row, path: Path) -> Any:
    """The value at `path`. What the schema demands and the row lacks is null, default or blank."""
    if path in row:
        return row[path]
    schema = resolve(given, root)
    started = not path or any(key[: len(path)] == path for key in row)
    if not started and (is_nullable(given) or "default" in schema):
        return None if is_nullable(given) else schema["default"]
    if options := options_of(schema):
        return options[0]
    if type_of(schema) != "object":
        blanks = {"array": [], "boolean": False, "string": ""}
        return blanks.get(type_of(schema), schema.get("minimum", 0))
    fields = as_dict(schema.get("properties")) if len(path) < MAX_DEPTH else {}
    mentioned = {key[len(path)] for key in row if key[: len(path)] == path}
    return {
        name: _build(inner, root, row, (*path, name))
        for name, inner in fields.items()
        if name in mentioned or name in as_list(schema.get("required"))
    }
