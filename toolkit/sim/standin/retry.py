"""Reading an error result for the value that was meant."""

import re
from difflib import SequenceMatcher

from toolkit.jsontext import Json
from toolkit.sim.standin.mentions import QUOTED
from toolkit.sim.standin.words import spoken

# How alike two spellings have to be: "Sidney" and "Sydney" score 0.83, "Lisbon" and "London" 0.5.
PLAUSIBLE = 0.65
_OFFERED = r"\b(?:one of|did you mean|try|use|are|from|include|expected|must be|e\.g\.|such as)\b"
_BETWEEN = re.compile(rf"[:;,\n\[\](){{}}?|]|\.(?:\s|$)|\s(?:or|and)\s|{_OFFERED}", re.IGNORECASE)


def corrected(arguments: Json, error: str) -> Json | None:
    """The arguments with one value replaced by the closest that the error names."""
    given = {name: value for name, value in arguments.items() if isinstance(value, str) and value}
    blamed = {name: value for name, value in given.items() if value.lower() in error.lower()}
    scored = [
        (_likeness(value, named, error), name, named)
        for named in _named_values(error)
        for name, value in (blamed if len(blamed) == 1 else given).items()
        if named not in given.values() and len(value) < 200
    ]
    likeness, name, named = max(scored, key=lambda item: item[0], default=(0, "", ""))
    return arguments | {name: named} if likeness >= PLAUSIBLE else None


def _named_values(error: str) -> list[str]:
    """Quoted text, and the items of any list. The first clause only says what went wrong."""
    text = re.sub(r"(?i)^\s*error:", "", error)
    items = [item.strip(" '\"`-*") for item in _BETWEEN.split(text)[1:]]
    quoted = [quote[1:-1] for quote in re.findall(QUOTED, text)]
    return [item for item in quoted + items if 0 < len(item) < 80 and not re.search(QUOTED, item)]


def _likeness(value: str, named: str, error: str) -> float:
    meant, offered = spoken(value), spoken(named)
    if not meant or not offered:
        return 0
    ratio = SequenceMatcher(None, meant, offered).ratio()
    if f" {value} " in f" {named} " and re.search(r"(?i)\b(no|not|unknown|invalid)\b", named):
        return 0
    initials = ["".join(word[0] for word in text.split()) for text in (meant, offered)]
    short, long = sorted((meant, offered), key=len)
    shortened = long.startswith(short) or f" {short} " in f" {long} " or short in initials
    suggested = re.search(rf"(?i)did you mean\W+{re.escape(named)}", error)
    return max(ratio, PLAUSIBLE + ratio / 10) if shortened or suggested else ratio
