"""Finding the stretches of a text that could be values, and telling their kind by their shape."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from functools import lru_cache

from toolkit.sim.standin import lexicon
from toolkit.sim.standin.words import bare, is_filler, split, stem, stems

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in lexicon.MONTHS)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_COUNT = "|".join([*lexicon.NUMBERS, *(word for word in lexicon.SCALES if word != "k")])
QUOTED = r"""```.+?```|`[^`]+`|"[^"]+"|“[^”]+”|(?<!\w)['‘].{1,500}?['’](?!\w)"""
# The first shape that matches wins.
_SHAPES = {
    "quoted": QUOTED,
    "sql": r"\b(?:SELECT|INSERT INTO|UPDATE|DELETE FROM|DROP TABLE|CREATE TABLE)\s[^?]+"
    r"|\bselect\s(?:\*|\w+[,(]|\w+ from \w+ where)[^?]+",
    "url": r"\b(?:[a-z][a-z0-9]{1,9}://|www\.)\S*[\w/]",
    "email": r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "date": rf"\b(?i:\d{{4}}-\d\d-\d\d(?:T[\d:]+Z?)?|\d\d?/\d\d?/\d{{2,4}}"
    rf"|(?:{_DAY} (?:of )?(?:{_MONTH})|(?:{_MONTH})\.? {_DAY})(?:,? \d{{4}})?"
    rf"|(?:(?<=in )|(?<=for ))(?:{'|'.join(lexicon.MONTHS)})(?: \d{{4}})?"
    r"|(?:this|last|next) (?:week|weekend|month|quarter|year|morning|afternoon|evening)"
    rf"|today|tonight|tomorrow|yesterday|(?:next )?(?:{'|'.join(lexicon.WEEKDAYS)}))\b",
    "time": r"\b(?i:\d\d?(?:[:.]\d\d)? ?[ap]m|\d\d?:\d\d(?::\d\d)?|noon|midnight)\b",
    "path": r"(?<![\w/.-])(?:[A-Z]:\\\S*\w|(?:~|\.\.?)?/[\w./-]*[\w/]"
    r"|[^\W\d][\w.-]*/[\w./-]*[\w/]|[\w-]{2,}(?:\.[\w-]+)*\.[a-z]\w{0,4}\b)",
    "street": r"\b\d+[A-Za-z]? (?:[A-Z]\w+ ){1,3}(?:Street|St|Road|Rd|Avenue|Ave|Lane|Drive|Way)\b",
    "digits": r"\+\d[\d ()-]{5,20}\d|\b\d{2,4}(?: \d{3,4}){2,}\b|\b\d+(?:\.\d+){2,}\b",
    "number": r"(?:(?<![\w.])-?|(?<=\dx))(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?"
    r"(?:k\b| (?:thousand|million)\b)?"
    r"(?=x\d|(?:[a-z]{1,4}|[CF])?(?![\w]|[-.:]\d|-[A-Z]))"
    r"|\b(?:half )?an?(?= (?:minute|hour|day|night|week|month|year)\b)"
    rf"|\b(?i:(?:{_COUNT})(?:(?:[ -]|(?<=hundred) and )(?:{_COUNT}))*)\b",
    "code": r"[#@][^\W\d][\w-]*|\b(?=[\w.:-]{0,60}?[\d_]\w*)\w+(?:[-.:]\w+)*",
    "word": r"[^\W\d_]+(?:[-'’&][^\W\d_]+)*(?:\+\+)?",
}
_SHAPE = re.compile("|".join(f"(?P<{kind}>{shape})" for kind, shape in _SHAPES.items()), re.DOTALL)
_INSIDE_NAME = re.compile(rf" (?:(?:of|of the|the|&|{'|'.join(lexicon.PARTICLES)}) )?")
SENTENCE_END = r"(?<!\b[A-Z])(?<!\b[DM][rs])(?<!\bSt)(?<!\bMrs)[.!?]+(?:\s+|$)|\n"
_SENTENCE_START = re.compile(rf"(?:^|{SENTENCE_END})[\s*-]*$")
_EVERYDAY = frozenset(map(stem, lexicon.EVERYDAY))
_OBJECTS = lexicon.DETERMINERS | {"me", "us", "up", "out", "if", "whether"}


@dataclass(frozen=True, slots=True)
class Mention:
    kind: str
    text: str
    start: int
    end: int

    def overlaps(self, other: "Mention") -> bool:
        return self.start < other.end and other.start < self.end


def find(text: str, own: Set[str] = frozenset(), known: Set[str] = frozenset()) -> list[Mention]:
    """The possible values in `text`.

    Words with a stem in `own` name the tool and are no values. Those in `known` describe it.
    """
    found: list[Mention] = []
    for mention in _scan(text, own, known):
        last = found[-1] if found else None
        if last and _continues(last, text[last.end : mention.start], mention):
            kind = "word" if mention.kind == "word" else "name"
            found[-1] = Mention(kind, text[last.start : mention.end], last.start, mention.end)
        else:
            found.append(mention)
    return [m for m in found if m.kind not in ("name", "caps") or stem(m.text) not in own]


def _scan(text: str, own: Set[str], known: Set[str]) -> Iterator[Mention]:
    for match in _SHAPE.finditer(text):
        kind, said = match.lastgroup or "", match[0]
        if kind == "word":
            said = re.sub(r"['’]s$", "", said)
            kind = _kind_of_word(said, text, match.start(), own, known)
        mention = Mention(kind, said, match.start(), match.start() + len(said))
        if kind == "quoted":
            inner = said.strip("`").removeprefix("sql\n").strip() if said[0] == "`" else said[1:-1]
            yield replace(mention, text=inner)
        elif kind == "sql":
            yield replace(mention, text=said.rstrip(". \n"))
        elif kind:
            yield mention


def _kind_of_word(word: str, text: str, start: int, own: Set[str], known: Set[str]) -> str:
    if len(word) > 1 and word.isupper() and bare(word) not in ("i", "ok"):
        return "caps"
    opens = _SENTENCE_START.search(text, max(start - 8, 0), start)
    if not word.islower() and not opens and bare(word) != "i":
        return "name"
    if word == "new" and before(text, start)[:1] in (["in"], ["to"], ["from"], ["and"], [","], []):
        return "word"
    if is_filler(word) or word in lexicon.PARTICLES or stem(word) in own:
        return ""
    if stem(word) in known or ("-" in word and stems(word) <= own | known):
        return "known"
    if word.islower():
        return "code" if "-" in word else "known" if _is_verb(word, text, start) else "word"
    # A capital says little at the start of a sentence: "Grab the forecast" names nobody.
    following = after(text, start + len(word))[:1]
    orders = _OBJECTS.intersection(following) or stem(word) in _EVERYDAY
    return "" if orders or following == [":"] else "opener"


def _is_verb(word: str, text: str, start: int) -> bool:
    previous = "".join(before(text, start)[:1])
    if previous in lexicon.DETERMINERS | lexicon.PREPOSITIONS - {"to"}:
        return False
    follows_be = previous in ("is", "are", "was", "were", "be", "been", "has", "have")
    inflected = follows_be and word.endswith(("ed", "ing"))
    return inflected or stem(word) in _EVERYDAY or previous in lexicon.SUBJECTS


def _continues(last: Mention, gap: str, mention: Mention) -> bool:
    if mention.kind == "word":
        return last.kind == "word" and (gap == " " or gap.strip() in lexicon.PARTICLES)
    return (
        mention.kind == "name"
        and last.kind in ("name", "opener")
        and bool(_INSIDE_NAME.fullmatch(gap) or (gap == ". " and len(last.text.split()[-1]) < 4))
    )


@lru_cache(maxsize=4096)
def before(text: str, position: int) -> list[str]:
    """The words before a position, nearest first."""
    return split(text[max(position - 50, 0) : position])[:-5:-1]


@lru_cache(maxsize=4096)
def after(text: str, position: int) -> list[str]:
    return split(text[position : position + 50])[:3]


def cut(text: str, separator: str) -> list[tuple[int, int]]:
    """The spans between separators, which do not count inside quotes, brackets or SQL."""
    pattern = re.compile(rf"{QUOTED}|{_SHAPES['sql']}|\([^()]*\)|(?P<cut>{separator})", re.DOTALL)
    edges = [edge for m in pattern.finditer(text) if m["cut"] for edge in m.span()]
    spans = zip([0, *edges[1::2]], [*edges[::2], len(text)], strict=True)
    return [(start, end) for start, end in spans if text[start:end].strip()]
