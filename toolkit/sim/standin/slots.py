"""Reading a schema as slots: what each argument holds, and which words announce its value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts
from toolkit.sim.standin import lexicon
from toolkit.sim.standin.words import ACTIONS, related, spoken, stem, stems

Path = tuple[str, ...]

# A recursive schema has no end, so nesting is followed only this far.
MAX_DEPTH = 6
_EXAMPLES = re.compile(r"\b(?:e\.g\.?|eg\b|such as|for example|like\b|examples?:|one of)", re.I)
_FORMATS = {"date": "date", "date-time": "moment", "time": "time", "email": "email", "uri": "url"}
_HINTS = {
    "moment": r"date and time|datetime|yyyy-mm-dd.hh",
    "date": r"yyyy|\bdate\b",
    "time": r"hh:mm",
    "email": r"e-?mail address",
    "sql": r"\bsql\b|\bselect\b",
}
_UNIT_WORDS = {stem(word) for words in lexicon.NEIGHBOURS.values() for word in words}
_VAGUE = ("name", "names", "value", "str", "string", "list")


@dataclass(frozen=True, eq=False)
class Slot:
    """One value to fill. A nested object contributes a slot for each of its fields."""

    path: Path
    kind: str
    schema: Json  # of one item, where the slot holds a list
    required: bool
    many: bool
    about: str  # its name and description, in lower case
    examples: str
    labels: dict[str, float] = field(repr=False)  # stems that stand beside the value, weighted
    leads: dict[str, float] = field(repr=False)  # words that stand before it

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def options(self) -> list[Any]:
        return options_of(self.schema)


def resolve(schema: Any, root: Json) -> Json:
    """Follow references, and take a union as its first branch that is not null."""
    schema = as_dict(schema)
    for _ in range(MAX_DEPTH):
        branches = dicts(schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"))
        if "$ref" in schema:
            inner = root
            for step in as_text(schema["$ref"]).split("/")[1:]:
                inner = as_dict(inner.get(step))
        elif branches:
            inner = next((branch for branch in branches if branch.get("type") != "null"), {})
            if len(branches) > 1 and all("const" in branch for branch in branches):
                inner = {"enum": [branch["const"] for branch in branches]}
        else:
            break
        joins = ("$ref", "anyOf", "oneOf", "allOf")
        outer = {key: value for key, value in schema.items() if key not in joins}
        schema = reduce(_merged, dicts(schema.get("allOf"))[1:], _merged(inner, outer))
    return as_dict(schema)


def _merged(one: Json, other: Json) -> Json:
    both = one | other
    if "properties" in one and "properties" in other:
        fields = as_dict(one["properties"]), as_dict(other["properties"])
        both["properties"] = {
            name: as_dict(fields[0].get(name)) | as_dict(fields[1].get(name))
            for name in fields[0] | fields[1]
        }
        both["required"] = as_list(one.get("required")) + as_list(other.get("required"))
    return both


def type_of(schema: Json) -> str:
    given = as_list(schema.get("type")) or [schema.get("type")]
    implied = "object" if "properties" in schema else "null" if given == ["null"] else "string"
    return next((kind for kind in given if isinstance(kind, str) and kind != "null"), implied)


def options_of(schema: Json) -> list[Any]:
    given = [schema["const"]] if "const" in schema else as_list(schema.get("enum"))
    return [option for option in given if option is not None]


def is_nullable(schema: Any) -> bool:
    forms = [as_dict(schema), *dicts(as_dict(schema).get("anyOf"))]
    return any("null" in (as_list(form.get("type")) or [form.get("type")]) for form in forms)


def without_examples(description: str) -> str:
    return " ".join(_EXAMPLES.split(part)[0] for part in re.split(r"\n|(?<!e\.g)\. ", description))


def read_slots(schema: Json, root: Json, topic: str, path: Path = ()) -> Iterator[Slot]:
    """`topic` is what the tool is about, which is all that a slot called `name` has to go by."""
    for name, given in as_dict(schema.get("properties")).items():
        inner = resolve(given, root)
        required = name in as_list(schema.get("required"))
        required = required and not is_nullable(given) and "default" not in inner
        if type_of(inner) == "object" and inner.get("properties") and len(path) < MAX_DEPTH // 2:
            for slot in read_slots(inner, root, topic, (*path, name)):
                yield slot if required else replace(slot, required=False)
        else:
            yield _slot((*path, name), inner, root, required, topic)


def _slot(path: Path, schema: Json, root: Json, required: bool, topic: str) -> Slot:
    many = type_of(schema) == "array"
    described = as_text(schema.get("description"))
    schema = resolve(schema.get("items"), root) if many else schema
    words = spoken(path[-1]).split()
    description = without_examples(described)
    about = f"{' '.join(words)} {described}".lower()
    kind = _kind(schema, words, description.lower(), topic)
    named = {stem(word) for word in words if word != "a" and word not in lexicon.PREPOSITIONS}
    context = topic if set(words) <= {*_VAGUE, "id", "number", "title"} else ""
    roles = [*words, *spoken(" ".join(path[:-1])).split()]
    roles += {"source", "departure", "target", "destination"}.intersection(about.split())
    neighbours = {stem(word) for role in words for word in lexicon.NEIGHBOURS.get(role, ())}
    neighbours |= stems(description) & _UNIT_WORDS
    for short, names in lexicon.ALIASES.items():
        if set(words) & {short, *names} and kind == "number":
            neighbours |= set(map(stem, [short, *names]))
    labels = (
        dict.fromkeys(stems(f"{description} {' '.join(path[:-1])}") - stems(topic), 2.0)
        | dict.fromkeys(stems(context), 2.5)
        | dict.fromkeys(related(named), 2.5)
        | dict.fromkeys(neighbours, 3.5)
        | dict.fromkeys(named, 4.0)
    )
    own_leads = [word for role in roles for word in lexicon.LEADS.get(role, ())]
    own_leads += lexicon.PREPOSITIONS.intersection(spoken(description).split()[-1:])
    leads = dict.fromkeys(lexicon.LEADS.get(kind, ()), 2.5) | dict.fromkeys(own_leads, 3.0)
    examples = " ".join([*_EXAMPLES.split(described)[1:], as_text(schema.get("examples"))])
    return Slot(path, kind, schema, required, many, about, examples, labels, leads)


def _kind(schema: Json, words: list[str], description: str, topic: str) -> str:
    if options_of(schema):
        return "enum"
    if (kind := type_of(schema)) != "string":
        return "number" if kind == "integer" else kind
    if as_text(schema.get("format")) in _FORMATS:
        return _FORMATS[schema["format"]]
    head = [word for word in words if word not in _VAGUE][-1:]
    named = _kind_named(head) or _kind_named(words[:1] if "in" in words or "of" in words else [])
    # The title of something new is free text. The title of something to look up is a name.
    if head == ["title"] and not related(stems(spoken(topic).partition(" ")[0])) & ACTIONS:
        return "thing"
    if named == "query" and "sql" in topic.lower():
        return "sql"
    hinted = next((kind for kind, hint in _HINTS.items() if re.search(hint, description)), "")
    if (named, hinted) in (("query", "sql"), ("time", "moment"), ("person", "email")):
        return hinted
    if named == "address" and len(words) > 1 and "street" not in words:
        return _kind_named(words[:1]) or ("thing" if words[0] in ("ip", "mac") else named)
    described = _kind_named(spoken(description).split()[:3])
    return named or hinted or (described if described not in ("prose", "query") else "") or "thing"


def _kind_named(words: list[str]) -> str:
    kinds = lexicon.KINDS.items()
    forms = [form for word in words for form in (word, re.sub("ies$", "y", word).rstrip("s"))]
    return next((kind for form in forms for kind, names in kinds if form in names), "")
