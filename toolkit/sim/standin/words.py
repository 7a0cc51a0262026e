"""The words of a message and of a tool's definition, read by shape and grammar alone."""

import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from importlib.resources import files
from typing import Any

from toolkit.formats.flatten import effective, expand, types_of
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text

ENGLISH = tomllib.loads(files(__package__).joinpath("english.toml").read_text("utf-8"))
WORDS: dict[str, list[str]] = {name: text.split() for name, text in ENGLISH["words"].items()}
_FUNCTION_WORDS = "determiners pronouns prepositions particles joins auxiliaries questions fillers"
GRAMMAR = {word for name in _FUNCTION_WORDS.split() for word in WORDS[name]}

_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in WORDS["months"])
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TENS = "|".join(word for word, number in ENGLISH["numbers"].items() if number >= 20)
_ONES = "|".join(word for word, number in ENGLISH["numbers"].items() if number < 10)
_SHAPES = {
    "quote": r""""[^"]*"|“[^”]*”|`[^`]*`|(?<!\w)['\u2018].+?['\u2019](?!\w)""",
    "text": r"(?:(?<=:\s)|(?<=\bsaying\s)|(?<=\bthat\ssays\s)|(?<=\bto\ssay\s)|(?<=\bbecause\s))"
    r"(?!that\s)\S.*?(?=[.,;]?\s+\w+:\s|\.?$)",
    "email": r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "date": rf"\d{{4}}-\d\d-\d\d(?:T[\d:]+Z?)?(?![\w-])|(?i:(?:{_DAY} (?:of )?(?:{_MONTH})"
    rf"|(?:{_MONTH}) {_DAY})\b(?:,? \d{{4}})?|(?:(?:next|last) )?(?:{'|'.join(WORDS['days'])}))\b",
    "time": r"(?i:\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d|noon|midnight)\b",
    "number": r"(?!\d+k\b|\d+ \d{3} \d{3})-?\d+(?:,\d{3})*(?:\.\d+)?"
    rf"(?=(?:-?[a-z]+)?(?![\w/-]|[.:]\w))|(?i:(?:{_TENS})[ -](?:{_ONES}))\b",
    "code": r"https?://\S*[\w/]|\+?\d+(?: \d{3,}){2,}|(?:[#@~+]|\.{0,2}/|~/)?\w+(?:[-_./:]+\w+)+/?"
    r"|(?!#\d+\b)[#@/+]\w+|\w*\d\w*",
    "word": r"(?:Dr|Mrs?|Ms|St|Mt|Prof)\.|\w+(?:['\u2019]\w+)?",
    "mark": r"[,;:.?!=\n\u2013\u2014]|(?<=\s)-(?=\s\D)",
    "symbol": r"[^\s#-]|(?<=\s)-",
}
_EXAMPLES = re.compile(r"(?i)(?:such as|e\.g\.|for example|\blike\b|: |\()(.*?)(?:\.\s|$)")


def stem(word: str) -> str:
    """The same for "city" and "cities", or "remind" and "reminders"."""
    word = re.sub(r"(?<=\w[^s])s$", "", re.sub(r"(?<=\w\w)ies$", "y", word))
    word = re.sub(r"(?<=\w{3})(ing|ed)$|(?<=\w{4})(ment|er|ion|ly|ability|able)$", "", word)
    return re.sub(r"(\w)\1$", r"\1", re.sub(r"(?<=\w{3})e$|(?<=\w{4})ate?$", "", word))


def split(name: str) -> list[str]:
    """The words of a name such as `getOrder` or `order_id`, or of a description."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def stems(text: str) -> set[str]:
    return {stem(word) for word in split(text) if word not in GRAMMAR and word != "s"}


ASKING = stems(" ".join(WORDS["asking"]))
READING = ASKING | stems(" ".join(WORDS["computing"]))
ACTING_WORDS = " ".join(ENGLISH["groups"]["acting"]).split()
ACTING = stems(" ".join(ACTING_WORDS))
_SYNONYMS = [stems(group) for use in ("acting", "reading") for group in ENGLISH["groups"][use]]


@dataclass(frozen=True)
class Token:
    kind: str  # a key of _SHAPES, "name" or "option"
    text: str
    start: int
    end: int
    opens: bool = False  # it starts a sentence, so a capital letter means nothing

    @cached_property
    def word(self) -> str:
        """In lower case, with "n't" as "not" and without an ending such as "'s"."""
        word = "" if self.kind in ("quote", "text") else self.text.lower().replace("\u2019", "'")
        return "not" if word.endswith("n't") else re.sub(r"'(s|d|m|ll|re|ve)$", "", word)

    @cached_property
    def stem(self) -> str:
        return stem(self.word)

    @property
    def is_grammar(self) -> bool:
        return self.kind in ("mark", "symbol") or (self.kind == "word" and self.word in GRAMMAR)

    def among(self, *lists: str) -> bool:
        return self.kind != "name" and any(self.word in WORDS[name] for name in lists)

    def through(self, last: "Token", text: str, kind: str) -> "Token":
        """One token that runs from this one to `last`."""
        said = self.text if last is self else text[self.start : last.end]
        return Token(kind, said, self.start, last.end, self.opens)


NOTHING = Token("mark", "", -1, -1)  # stands beyond each end of a clause


def tokenize(text: str, free_text: bool = False) -> list[Token]:
    """With `free_text`, all that follows a colon or "saying" is one token."""
    shapes = [f"(?P<{k}>{shape})" for k, shape in _SHAPES.items() if free_text or k != "text"]
    tokens: list[Token] = []
    for match in re.finditer("|".join(shapes), text):
        kind, said = str(match.lastgroup), match[0]
        further, last = [NOTHING, NOTHING, *tokens[-2:]][-2:]
        opens = last.text in ("", ".", "?", "!", "\n")
        if kind == "word" and (said.lower() if opens else said) in ENGLISH["numbers"]:
            kind = "number"
        elif kind == "word" and not re.fullmatch(r"I(\W\w+)?", said):
            kind = "name" if said[opens:] != said[opens:].lower() else kind
        token = Token(kind, said[1:-1] if kind == "quote" else said, *match.span(), opens)
        if kind == "name" and further.kind == "name" and last.among("name_particles"):
            tokens.pop()  # Rio de Janeiro
        if kind == "name" and tokens and tokens[-1].kind == "name" and "'" not in tokens[-1].text:
            token = tokens.pop().through(token, text, kind)
        tokens.append(token)
    return tokens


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
        self.enum = set(map(as_text, self.options))
        self.about = as_text(self.schema.get("description"))
        self.examples = re.findall(r"\w[\w./@-]*\w", " ".join(_EXAMPLES.findall(self.about)))
        self.labels = stems(f"{name} {name.removesuffix('name')}") or {name.lower()} - GRAMMAR
        self.hints = stems(_EXAMPLES.sub("", self.about))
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
            amount = _number(token.word)
            return None if self.item["type"] == "integer" and isinstance(amount, float) else amount
        formatted = "format" in self.item or re.search(r"(?i)yyyy|\biso\b|hh:|24.h", self.about)
        if token.kind == "date" and self.kind != "thing":
            return _iso_date(token.text) or (None if formatted else token.text)
        if token.kind == "time" and formatted:
            return _clock_time(token.word) if self.kind == "time" else None
        return re.sub(r"['\u2019]s$", "", token.text) if token.kind == "name" else token.text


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
        # An enum value can be the verb: "Buy or sell shares", or any value of `action`.
        lead = split(description)[:3] if split(description)[1:2] == ["or"] else []
        self.orders = {w for a in self.arguments for w in a.enum if a.name == "action" or w in lead}
        self.openers = {*split(name)[:1], *split(description)[:1], *self.orders} - GRAMMAR
        verbs = {stem(word) for word in self.openers}
        self.verbs = verbs.union(*(group for group in _SYNONYMS if group & verbs))
        self.named = stems(name)
        self.described = stems(_EXAMPLES.sub("", description.replace(":", ",")))
        labels = {word for one in self.arguments for word in one.labels | one.hints}
        self.known = self.named | self.described | self.verbs | labels

    def score(self, tokens: list[Token]) -> float:
        """Shared words: those of the name count most. "Get" and "show" count for little."""
        said = {token.stem for token in tokens if not token.is_grammar}
        weights = dict.fromkeys(self.known - self.verbs, 0.5) | dict.fromkeys(self.described, 1)
        weights |= dict.fromkeys(self.named, 3)
        score = sum(weights.get(word, 0) for word in said - ASKING)
        if score:  # "on" tells turn_on from turn_off
            score += 0.5 * any(t.among("yes", "no") and t.word in split(self.name) for t in tokens)
        return score + 1.5 * bool({token.stem for token in tokens} & self.verbs - {"get"})

    def is_value(self, token: Token) -> bool:
        """Anything but grammar, punctuation and this tool's own words."""
        if any(token.text in argument.examples for argument in self.arguments):
            return not token.is_grammar
        is_word = token.kind in ("word", "name") or re.fullmatch(r"[a-z]+-[a-z]+", token.word)
        is_own = token.kind != "option" and is_word and set() < stems(token.word) <= self.known
        return not (token.is_grammar or is_own or token.among("asking"))


def _acts(first: str, described: list[str]) -> bool:
    """Whether a tool changes something, going by the first words of its name and description."""
    verb = "".join(described[:1])
    if "numbers" in described[:4]:
        return False  # "Add two numbers"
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


def _number(word: str) -> float | None:
    if word[:1].isalpha():  # "twenty-five"
        return sum(int(ENGLISH["numbers"].get(part, 0)) for part in split(word))
    digits = word.replace(",", "")
    if not re.fullmatch(r"-?\d{1,20}(\.\d{1,20})?", digits):
        return None
    return float(digits) if "." in digits else int(digits)


def _iso_date(text: str) -> str | None:
    """None unless the year is given: the stand-in does not know what day it is."""
    if re.match(r"\d{4}-", text):
        return text
    month = next((n for n, name in enumerate(WORDS["months"], 1) if name[:3] in text.lower()), 0)
    with suppress(ValueError):
        day, year = map(int, re.findall(r"\d+", text))
        return date(year, month, day).isoformat()
    return None


def _clock_time(word: str) -> str | None:
    if not (match := re.fullmatch(r"(\d+)(:\d\d)? ?([ap]m)?", word)):
        return None
    hour = int(match[1]) % 12 + 12 * (match[3] == "pm") if match[3] else int(match[1])
    return f"{hour:02}{match[2] or ':00'}"
