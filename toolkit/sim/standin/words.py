"""Splitting a message into tokens, by their shape and by grammar alone."""

import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from importlib.resources import files

ENGLISH = tomllib.loads(files(__package__).joinpath("english.toml").read_text("utf-8"))
WORDS: dict[str, list[str]] = {name: text.split() for name, text in ENGLISH["words"].items()}
_FUNCTION_WORDS = "determiners pronouns prepositions particles joins auxiliaries questions fillers"
GRAMMAR = {word for name in _FUNCTION_WORDS.split() for word in WORDS[name]}

_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in WORDS["months"])
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_SHAPES = {
    "quote": r""""[^"]*"|“[^”]*”|`[^`]*`|(?<!\w)['\u2018].+?['\u2019](?!\w)""",
    "text": r"(?:(?<=:\s)|(?<=\bsaying\s)|(?<=\bthat\ssays\s)|(?<=\bto\ssay\s)|(?<=\bbecause\s))"
    r"(?!that\s)\S.*?(?=[.,;]?\s+\w+:\s|\.?$)",
    "email": r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "date": rf"\d{{4}}-\d\d-\d\d(?:T[\d:]+Z?)?(?![\w-])|(?i:(?:{_DAY} (?:of )?(?:{_MONTH})"
    rf"|(?:{_MONTH}) {_DAY})\b(?:,? \d{{4}})?|(?:(?:next|last) )?(?:{'|'.join(WORDS['days'])}))\b",
    "time": r"(?i:\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d|noon|midnight)\b",
    "digits": r"\+?\d{2,}(?: \d{3,}){2,}",
    "number": r"(?!\d+k\b)-?\d+(?:,\d{3})*(?:\.\d+)?(?=(?:-?[a-z]+)?(?![\w/-]|[.:]\w))",
    "hash": r"#(?=\d+\b)|\bno\.(?= \d)",
    "code": r"https?://\S*[\w/]|(?:[#@~+]|\.{0,2}/|~/)?\w+(?:[-_./:]+\w+)+/?|[#@/]\w+|\w*\d\w*",
    "word": r"(?:Dr|Mrs?|Ms|St|Mt|Prof)\.|\w+(?:['\u2019]\w+)?",
    "mark": r"[,;:.?!=\n\u2013\u2014]|(?<=\s)-(?=\s\D)",
    "symbol": r"[^\s-]|(?<=\s)-",
}


@dataclass(frozen=True)
class Token:
    kind: str  # a key of _SHAPES; finding values adds "name", "capitals" and "option"
    text: str
    start: int
    end: int
    opens: bool = False  # it starts a sentence, so a capital letter means nothing

    @cached_property
    def word(self) -> str:
        """In lower case, with "n't" as "not" and without an ending such as "'s"."""
        if self.kind in ("quote", "text"):
            return ""
        word = self.text.lower().replace("\u2019", "'")
        return "not" if word.endswith("n't") else re.sub(r"'(s|d|m|ll|re|ve)$", "", word)

    @cached_property
    def stem(self) -> str:
        return stem(self.word)

    @property
    def capital(self) -> bool:
        upper = self.kind == "word" and not self.text.islower() and self.word != "i"
        return upper and (not self.opens or self.text[1:].isupper())

    def spells(self, known: set[str]) -> bool:
        """Whether this only hyphenates known words, as "half-life" may."""
        return bool(re.fullmatch(r"[a-z]+(-[a-z]+)+", self.text)) and stems(self.text) <= known

    def among(self, *lists: str) -> bool:
        return not self.capital and any(self.word in WORDS[name] for name in lists)


NOTHING = Token("mark", "", -1, -1)  # stands beyond each end of a clause


def tokenize(text: str, free_text: bool = False) -> list[Token]:
    """With `free_text`, all that follows a colon or "saying" is one token."""
    shapes = [f"(?P<{k}>{shape})" for k, shape in _SHAPES.items() if free_text or k != "text"]
    tokens: list[Token] = []
    for match in re.finditer("|".join(shapes), text):
        kind, said = str(match.lastgroup), match[0]
        opens = not tokens or tokens[-1].text in (".", "?", "!", "\n")
        if kind == "hash":
            continue
        if kind == "quote":
            said = said[1:-1]
        elif kind == "digits":
            kind = "code"
        elif number(said) is not None and kind == "word":
            kind = "number"
        elif re.fullmatch(r"(?i)not|never|don.?t|no", said) and said.isupper():
            said = said.lower()  # shouting does not make a name
        tokens.append(Token(kind, said, match.start(), match.end(), opens))
    return tokens


@lru_cache(maxsize=4096)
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


def number(text: str) -> float | None:
    for name, step in (("numbers", 1), ("tens", 10)):
        if text.lower() in WORDS[name]:
            return WORDS[name].index(text.lower()) * step
    if not re.fullmatch(r"-?\d[\d,]{0,20}(\.\d{1,20})?", text):
        return None
    return float(text.replace(",", "")) if "." in text else int(text.replace(",", ""))


def iso_date(text: str) -> str | None:
    """None unless the year is given: the stand-in does not know what day it is."""
    if re.match(r"\d{4}-", text):
        return text
    month = next((n for n, name in enumerate(WORDS["months"], 1) if name[:3] in text.lower()), 0)
    with suppress(ValueError):
        day, year = map(int, re.findall(r"\d+", text))
        return date(year, month, day).isoformat()
    return None


def clock_time(text: str) -> str | None:
    if not (match := re.fullmatch(r"(\d+)(:\d\d)? ?([ap]m)?", text.lower())):
        return None
    hour = int(match[1]) % 12 + 12 * (match[3] == "pm") if match[3] else int(match[1])
    return f"{hour:02}{match[2] or ':00'}"
