"""What the stand-in makes of a tool's definition: its words, and the kinds of its arguments."""

import re
from typing import Any

from toolkit.formats.flatten import effective, expand, types_of
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text
from toolkit.sim.standin.words import (
    ASKING,
    ENGLISH,
    GRAMMAR,
    READING,
    WORDS,
    Token,
    clock_time,
    iso_date,
    number,
    split,
    stem,
    stems,
)

_EXAMPLES = re.compile(r"(?i)(?:such as|e\.g\.|for example|\blike\b|: |\()(.*?)(?:\.\s|$)")
_GROUPS = [stems(group) for group in ENGLISH["groups"]["acting"]]
ACTING_WORDS = " ".join(ENGLISH["groups"]["acting"]).split()
ACTING = {stem(word) for word in ACTING_WORDS}


class Argument:
    """One property of a schema. `labels` come from its name, and `hints` from its description."""

    def __init__(self, name: str, schema: Any, listed: bool, root: Json, tool: str) -> None:
        self.name, self.listed = name, listed
        # Strict mode lists every argument as required, and lets the optional ones be null.
        nullable = any("null" in types_of(one) for one in expand([schema], root, ["anyOf"]))
        self.required = listed and not nullable
        self.schema = effective(schema, root)
        self.many = self.schema.get("type") == "array"
        self.item = effective(self.schema.get("items"), root) if self.many else self.schema
        options = as_list(self.item.get("enum")) or [self.item.get("const")]
        self.options = [option for option in options if option is not None]
        self.about = as_text(self.schema.get("description"))
        self.examples = re.findall(r"\w[\w./@-]*\w", " ".join(_EXAMPLES.findall(self.about)))
        self.labels = stems(f"{name} {name.removesuffix('name')}") or {name.lower()} - GRAMMAR
        self.hints = stems(_EXAMPLES.sub("", self.about))
        # In get_pod(name), "pod" is what a person calls the name.
        self.nouns = stems(tool) - READING if name in ("name", "id", "title") else set()
        roles = {*split(name), *{"from", "to"}.intersection(split(self.about)[-1:])}
        cues = [said for said, names in ENGLISH["cues"].items() if roles & {*names.split()}]
        self.cues = {*" ".join(cues).split()}
        self.kind = self._kind(tool)
        self.is_text = self.kind in ("prose", "formal")

    def _kind(self, tool: str) -> str:
        declared, last = self.item.get("type"), "".join(split(self.name)[-1:])
        if self.options:
            return "option"
        if declared not in ("string", None):
            return "number" if declared == "integer" else as_text(declared)
        if re.search(r"(?i)\bdate\b|yyyy", f"{self.item.get('format')} {self.about}"):
            return "date"
        if "email address" in self.about.lower():
            return "email"
        if last == "query" and "sql" in split(f"{tool} {self.about}"):
            return "formal"
        if last == "title" and stems(tool) & READING:
            return "thing"  # a title that is looked up is a name, and one that is written is text
        kinds = (kind for kind, names in ENGLISH["kinds"].items() if last in names.split())
        return next(kinds, "thing")

    def option(self, text: str) -> Any:
        """The enum value that `text` spells. One as short as "A" or "US" has to match in case."""
        for option in self.options:
            written = as_text(option)
            alike = [*map(stem, split(text))] == [*map(stem, split(written))] != []
            if text == written or (alike and not (written.isupper() and len(written) < 3)):
                return option
        return None

    def value(self, token: Token) -> Any:
        """What is sent for `token`, or None if it cannot be written as the schema asks."""
        if self.kind == "option":
            return self.option(token.text)
        if self.kind == "number":
            amount = number(token.text)
            return None if self.item["type"] == "integer" and isinstance(amount, float) else amount
        formatted = "format" in self.item or re.search(r"(?i)yyyy|\biso\b|hh:|24.h", self.about)
        if token.kind == "date" and self.kind != "thing":
            return iso_date(token.text) or (None if formatted else token.text)
        if token.kind == "time" and formatted:
            return clock_time(token.text) if self.kind == "time" else None
        return token.text


class Tool:
    """The stems of a tool's name, description and arguments. `known` is all of them."""

    def __init__(self, name: str, description: str, schema: Json, root: Json) -> None:
        self.name, self.root = name, root
        schema = effective(schema, root)
        self.arguments = [
            Argument(key, one, key in as_list(schema.get("required")), root, name)
            for key, one in as_dict(schema.get("properties")).items()
        ]
        self.acts = _acts("".join(split(name)[:1]), split(description))
        self.openers = {*split(name)[:1], *split(description)[:1]} - GRAMMAR
        self.own_verbs = {stem(word) for word in self.openers}
        self.verbs = self.own_verbs.union(*(group for group in _GROUPS if group & self.own_verbs))
        self.named = stems(name)
        self.described = stems(_EXAMPLES.sub("", description.replace(":", ",")))
        self.labels = {word for one in self.arguments for word in one.labels | one.hints}
        self.options = stems(" ".join(str(argument.options) for argument in self.arguments))
        self.known = self.named | self.described | self.labels | self.verbs

    def score(self, tokens: list[Token]) -> float:
        """Shared words: those of the name count most. "Get" and "show" count for little."""
        said = {token.stem for token in tokens if token.kind == "word"}
        said |= {part for t in tokens if t.spells(self.known) for part in stems(t.text)}
        weights = dict.fromkeys(self.labels | self.options, 0.5) | dict.fromkeys(self.described, 1)
        weights |= dict.fromkeys(self.named, 3)
        score = sum(weights.get(word, 0) for word in said - ASKING)
        if score:  # "on" and "off" tell turn_on from turn_off
            score += 0.5 * len(
                {t.word for t in tokens} & {*split(self.name)} & GRAMMAR - {"to", "of"}
            )
        said |= {"search"} if said & {"find", "look"} else set()
        return score + 1.5 * bool(said & (self.own_verbs - {"get"} | self.verbs & ACTING))


def _acts(first: str, described: list[str]) -> bool:
    """Whether a tool changes something, going by the first words of its name and description."""
    verb = "".join(described[:1])
    if first in ACTING_WORDS:
        return not (first in WORDS["nouns"] and stem(verb) in READING)
    if described[:2] in (["check", "in"], ["check", "out"]):
        return True
    if stem(first) in READING or stem(verb) in READING or verb in GRAMMAR:
        return False
    # "Water the plants" is an order, though "water" is on no list. "Depth of snow" is not.
    link = next((word for word in described[1:5] if word in GRAMMAR), "")
    has_object = link in WORDS["determiners"] + WORDS["pronouns"] or (first == verb and not link)
    return has_object or verb.removesuffix("s") in ACTING_WORDS
