"""Calls that depend on one another: one tool's result as the next tool's argument."""

from collections.abc import Iterator
from typing import Any

from toolkit.formats.jsontext import as_text
from toolkit.formats.values import Call, Result
from toolkit.sim.standin import lexicon, wording
from toolkit.sim.standin.build import Row
from toolkit.sim.standin.fill import Form
from toolkit.sim.standin.plan import Step
from toolkit.sim.standin.slots import Slot, type_of
from toolkit.sim.standin.values import suits
from toolkit.sim.standin.words import parsed, split, stem, stems


def first_steps(steps: list[Step], forms: list[Form], text: str) -> list[Step]:
    """Look-ups that can be made now, and whose description promises what a step lacks."""
    wanted = [stems(slot.name) for step in steps for slot in step.lacking]
    planned = [step.form for step in steps]
    found = []
    for form in forms:
        gives = stems(f"{form.name} {form.description}")
        takes = [stems(slot.name) for slot in form.slots]
        if (
            form.looks_up
            and form not in planned
            and any(w and w <= gives and w not in takes for w in wanted)
        ):
            found += [Step(form, row) for row in form.rows(text) if not form.lacking(row)]
    return found


def with_results(step: Step, made: list[tuple[Call, Result]], text: str) -> Step:
    others = [(c, r) for c, r in made if c.name != step.form.name and not r.is_error]
    row = step.row | from_results(step.lacking, others)
    if others and lexicon.POINTERS.intersection(split(text)):
        # "Email it to Ada": the message is what has been found.
        told = "\n".join(wording.report(call, result) for call, result in others)
        row |= {slot.path: told for slot in step.form.lacking(row)[-1:] if slot.kind == "prose"}
    return Step(step.form, row)


def from_results(slots: list[Slot], made: list[tuple[Call, Result]]) -> Row:
    """Fill slots from the fields of the same name. A field can lean on its tool's name."""
    row: Row = {}
    for call, result in reversed(made):
        context = stems(call.name)
        for key, value in _fields(parsed(result.content), call.name):
            name = set(map(stem, split(key)))
            for slot in slots:
                wanted = set(map(stem, split(slot.name)))
                named = name <= wanted <= name | context or wanted <= name
                if named and suits(value, slot):
                    text = type_of(slot.schema) == "string" and not slot.many
                    row.setdefault(slot.path, as_text(value) if text else value)
    return row


def _fields(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    yield key, value
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _fields(item, name)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield from _fields(value[0], key)
