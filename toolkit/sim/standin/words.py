"""Comparing words: splitting, stems and synonyms."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import loads
from toolkit.sim.standin import lexicon

# How much of a user turn or an error result is read.
MAX_TEXT = 4000
TOKEN = re.compile(r"[^\W\d_]+(?:['’][a-z]+)?|\d+(?:\.\d+)?|[^\w\s]")
_PLURAL = re.compile(r"(?<=[a-z]{2}[^sui])s$")
_SUFFIX = re.compile(r"(?<=[a-z]{3})(ation|ition|ion|ing|ment|ied|ed|ate|ie|e|y)$")
_CONTRACTION = re.compile(r"(n['’]t|['’][a-z]+)$")


def parsed(text: str) -> Any:
    try:
        return loads(text)
    except ToolkitError:
        return text


def split(text: str) -> list[str]:
    """Lower-case words and signs, from a sentence or from a snake_case or camelCase name."""
    return TOKEN.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower().replace("’", "'"))


def bare(word: str) -> str:
    return _CONTRACTION.sub("", word.lower())


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    root = _SUFFIX.sub("", _PLURAL.sub("", bare(word))).removesuffix("at") or word
    return root[:-1] if len(root) > 3 and root[-1] == root[-2] else root


def is_filler(word: str) -> bool:
    return bare(word) in lexicon.FILLER or word.lower() in ("can't", "won't")


def stems(text: str) -> set[str]:
    """The stems of the words that carry meaning."""
    return {stem(word) for word in split(text) if word[0].isalpha() and not is_filler(word)}


def related(given: Iterable[str]) -> set[str]:
    """These stems and their synonyms."""
    known = set(given)
    return known.union(*(group for group in _SYNONYMS if not group.isdisjoint(known)))


def spoken(name: str) -> str:
    return " ".join(word for word in split(name) if word.isalnum())


def listed(items: list[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


ACTIONS = frozenset(map(stem, lexicon.ACTIONS))
_SYNONYMS = [frozenset(map(stem, group)) for group in lexicon.SYNONYMS]
