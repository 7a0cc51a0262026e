"""Which calls are still due, and reading an error result for the value that was meant."""

import re
from difflib import SequenceMatcher

from toolkit.formats.jsontext import Json, as_dict
from toolkit.formats.values import Call, Result
from toolkit.sim.prompt import Intent
from toolkit.sim.standin.mentions import QUOTED
from toolkit.sim.standin.words import MAX_TEXT, parsed, spoken

# How alike two spellings have to be: "Sidney" and "Sydney" score 0.83, "Lisbon" and "London" 0.5.
PLAUSIBLE = 0.65
# A list item with one of these words in it is part of a sentence, not a value.
_PROSE = {"no", "not", "in", "for", "is", "was", "unknown", "invalid", "Unknown", "Invalid", "No"}
_OFFERED = r"\b(?:one of|did you mean|try|use|are|from|include|expected|must be|e\.g\.|such as)\b"
_BETWEEN = re.compile(rf"[:;,\n\[\](){{}}?|]|\.(?:\s|$)|\s(?:or|and)\s|{_OFFERED}", re.IGNORECASE)


def progress(
    planned: list[Intent], made: list[tuple[Call, Result]], names: set[str]
) -> tuple[list[Intent], list[tuple[Call, Result]]]:
    """The calls still due, and the results that no retry replaces."""
    intents = [Intent.of(call.name, parsed(call.arguments)) for call, _ in made]
    todo, retries = dict.fromkeys(planned), dict[Intent, None]()
    seen, final = set(), []
    for intent, (call, result) in zip(intents, made, strict=True):
        retry = None
        if intent not in retries and intent not in seen:
            # A call that a script made in the stand-in's place counts as one of the planned ones.
            alike = (other for other in todo if call.name == other.name or call.name not in names)
            own = intent if intent in todo else next(alike, None)
            todo.pop(own or intent, None)
            retry = _retry(call, result, own, names) if result.is_error else None
        seen.add(intent)
        if retry and retry not in seen:
            retries[retry] = None
        else:
            final.append((call, result))
    return [intent for intent in retries | todo if intent not in seen], final


def _retry(call: Call, result: Result, own: Intent | None, names: set[str]) -> Intent | None:
    """The closest value that the error names, or the planned call if it names what was wrong."""
    error, arguments = result.content[:MAX_TEXT], parsed(call.arguments)
    if call.name not in names:
        if own and own.name in error:
            return own
        name = as_dict(_corrected({"name": call.name}, error)).get("name", "")
        return Intent.of(name, arguments) if name in names else None
    if better := _corrected(as_dict(arguments), error):
        return Intent.of(call.name, better)
    fields = [*as_dict(arguments), *parsed(own.arguments), "JSON"] if own else []
    return own if any(re.search(rf"\b{re.escape(name)}\b", error) for name in fields) else None


def _corrected(arguments: Json, error: str) -> Json | None:
    """The arguments with one value replaced by the closest that the error names."""
    given = {name: value for name, value in arguments.items() if isinstance(value, str) and value}
    blamed = {name: value for name, value in given.items() if value.lower() in error.lower()}
    scored = [
        (_likeness(value, named, error), name, named)
        for named in _named_values(error)
        for name, value in (blamed or given).items()
        if named not in given.values() and len(value) < 200
    ]
    likeness, name, named = max(scored, key=lambda item: item[0], default=(0, "", ""))
    return arguments | {name: named} if likeness >= PLAUSIBLE else None


def _named_values(error: str) -> list[str]:
    """Quoted text, and the items of any list. The first clause only says what went wrong."""
    text = re.sub(r"(?i)^\s*error:", "", error)
    items = [item.strip(" '\"`-*") for item in _BETWEEN.split(text)[1:]]
    items = [item for item in items if _PROSE.isdisjoint(item.split())]
    quoted = [quote[1:-1] for quote in re.findall(QUOTED, text)]
    return [item for item in quoted + items if 0 < len(item) < 80 and not re.search(QUOTED, item)]


def _likeness(value: str, named: str, error: str) -> float:
    ratio = SequenceMatcher(None, value.lower(), named.lower()).ratio()
    short, long = sorted((spoken(value), spoken(named)), key=len)
    initials = "".join(word[0] for word in long.split())
    shortened = short and (
        long.startswith(short) or f" {short} " in f" {long} " or short == initials
    )
    suggested = re.search(rf"(?i)did you mean\W+{re.escape(named)}", error)
    return max(ratio, PLAUSIBLE + ratio / 10) if shortened or suggested else ratio
