"""Answers in JSON: an output schema or JSON mode, filled from results and the user's text."""

import json
import re
from contextlib import suppress
from typing import Any

import jsonschema_rs

from toolkit.formats.jsontext import Json, as_text
from toolkit.formats.values import Call, Result
from toolkit.sim.prompt import Prompt, Unanswerable
from toolkit.sim.standin.build import Row
from toolkit.sim.standin.chain import from_results
from toolkit.sim.standin.fill import Form, spread
from toolkit.sim.standin.mentions import SENTENCE_END
from toolkit.sim.standin.slots import resolve, type_of
from toolkit.sim.standin.words import is_filler

_KEYS = re.compile(r"(?i)\b(?:keys?|fields?|properties|json(?: object)? with)\b:?([^.:\n]{1,300})")
# "Extract the people as JSON: ..." has its material after the colon.
_INSTRUCTION = re.compile(
    r"(?i)^[^:\n]*\b(?:extract|parse|json|following|this|these|list)\b[^:\n]*:\s"
)
_NOISE = ("key", "keys", "field", "fields", "JSON", "json")
_ANSWER_FIELDS = ("answer", "summary", "response", "reply", "explanation")


def answer(prompt: Prompt, text: str, made: list[tuple[Call, Result]], prose: str) -> str:
    root = prompt.output or _asked_for(prompt, text)
    wrapped = type_of(resolve(root, root)) != "object"
    schema = {"properties": {"answer": root}, "required": ["answer"]} if wrapped else root
    form = Form("", "", schema, root, extracts=True)
    material = _INSTRUCTION.sub("", text if prompt.output else _KEYS.sub("", text))
    row = spread(form.read(material))[0]
    if not prompt.output:
        row = {path: _typed(value) for path, value in row.items()}
    for slot in form.slots:
        if slot.name in _ANSWER_FIELDS and slot.kind in ("prose", "thing") and not slot.many:
            # The nearest thing to a summary that needs no understanding is the first sentence.
            summarises = slot.name == "summary" and not made
            row[slot.path] = re.split(SENTENCE_END, material)[0] if summarises else prose
    row |= from_results(form.slots, [pair for pair in made if not pair[1].is_error])

    def value(row: Row) -> Any:
        return form.arguments(row)["answer"] if wrapped else form.arguments(row)

    # What was read into a field that does not take it gives way to a blank.
    misfits = {(*["answer"] * wrapped, *place) for place in _misfits(prompt, value(row))}
    kept = {path: v for path, v in row.items() if all(m[: len(path)] != path for m in misfits)}
    if left := _misfits(prompt, value(kept)):
        raise Unanswerable(
            f"The stand-in found no value that fits `{'.'.join(map(str, left[0]))}` in the output "
            "schema. Give one in the question, or answer with a script."
        )
    return json.dumps(value(kept), ensure_ascii=False)


def _misfits(prompt: Prompt, value: Any) -> list[list[str | int]]:
    with suppress(ValueError):  # a schema that is not strict may be invalid
        schema = prompt.output or {}
        validator = jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)
        return [error.instance_path for error in validator.iter_errors(value)]
    return []


def _asked_for(prompt: Prompt, text: str) -> Json:
    """JSON mode has no schema, so the keys are those that the prompt lists, or just `answer`."""
    system = [turn.text for turn in prompt.turns if turn.role == "system"]
    said = "\n".join([text, *system, as_text(prompt.body.get("instructions"))])
    listed = re.sub(r"\(.*?\)", "", " ".join(_KEYS.findall(said)[:1]))
    keys = re.findall(r'"(\w+)"\s*:', said) or [
        word for word in re.findall(r"\w+", listed) if not is_filler(word) and word not in _NOISE
    ]
    keys = keys[:50] or ["answer"]
    return {"properties": {key: {"type": ["string", "null"]} for key in keys}, "required": keys}


def _typed(value: object) -> object:
    is_number = isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d{0,8})(\.\d+)?", value)
    return json.loads(as_text(value)) if is_number else value
