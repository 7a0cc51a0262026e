"""Turning the words of a mention into the value that a slot takes."""

import re
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import jsonschema_rs

from toolkit.sim.standin import lexicon
from toolkit.sim.standin.mentions import Mention, after
from toolkit.sim.standin.slots import Slot, type_of
from toolkit.sim.standin.words import split, stem

_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1}


_BOUNDS = re.compile(r"(exclusiveM|m)(in|ax)(imum|Length)|multipleOf|pattern|enum")


_TYPES = {
    "string": (str, int),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "object": (dict,),
}


def suits(value: Any, slot: Slot) -> bool:
    """Whether a JSON value is of the slot's type."""
    if slot.many != isinstance(value, list):
        return False
    return all(
        item in slot.options if slot.options else type(item) in _TYPES.get(type_of(slot.schema), ())
        for item in (value if slot.many else [value])
    )


def is_valid(value: Any, slot: Slot) -> bool:
    bounds = {key: bound for key, bound in slot.schema.items() if _BOUNDS.fullmatch(key)}
    with suppress(ValueError):
        return not bounds or jsonschema_rs.is_valid(bounds, value)
    return True


def value_of(mention: Mention, slot: Slot, text: str) -> Any:
    """None if the mention cannot be written as the slot asks."""
    said = mention.text
    if slot.kind == "number":
        return _quantity(mention, slot, text)
    formal = "format" in slot.schema or re.search(r"yyyy|hh:mm|\biso\b|24.hour", slot.about)
    if formal and slot.kind in ("date", "time", "moment"):
        return {"date": _iso_date, "time": _iso_time, "moment": _iso_moment}[slot.kind](said)
    if mention.kind == "number":
        unit = r" ?[a-z%]+" if slot.kind == "measure" else "[a-zA-Z]*"
        return said + "".join(re.findall(f"^{unit}", text[mention.end : mention.end + 20]))
    if re.search(r"\b(code|iso)\b", slot.about) or re.search(r"\b[A-Z]{3}\b", slot.examples):
        for code, names in lexicon.ALIASES.items():
            if len(code) == 2 + ("currenc" in slot.about) and stem(said) in map(stem, names):
                return code.upper() if len(code) == 3 else code
    return said


def _number(said: str) -> float:
    if said.rpartition(" ")[2] in ("a", "an"):
        return 0.5 if said.startswith("half") else 1.0
    total, part = 0.0, 0.0
    for word in split(said.replace(",", "")):
        if word in ("dozen", "hundred"):
            part = (part or 1) * lexicon.SCALES[word]
        elif word in lexicon.SCALES:
            total, part = total + (part or 1) * lexicon.SCALES[word], 0
        else:
            part += float(word) if word[0].isdigit() else lexicon.NUMBERS.get(word, 0)
    return -(total + part) if said.startswith("-") else total + part


def _quantity(mention: Mention, slot: Slot, text: str) -> float | None:
    if re.fullmatch(r"-?\d{1,400}", digits := mention.text.replace(" ", "")) and len(digits) > 8:
        return int(digits)
    if mention.kind != "number":
        return None
    number = _number(mention.text)
    unit = next((word for word in after(text, mention.end) if word != "-"), "")
    for sizes in lexicon.UNITS:
        by_stem = {stem(name): size for name, size in sizes.items()}
        wanted = [by_stem[word] for word in map(stem, split(slot.about)) if word in by_stem]
        if wanted and stem(unit) in by_stem and by_stem[stem(unit)] not in wanted:
            number = round(number * by_stem[stem(unit)] / wanted[0], 9)
    if unit in ("%", "percent") and re.search(r"decimal|fraction|\b0\.\d", slot.about):
        number = round(number / 100, 9)
    if number.is_integer():
        return int(number)
    return None if type_of(slot.schema) == "integer" else number


def _iso_date(said: str) -> str | None:
    if found := re.search(r"\d{4}-\d\d-\d\d", said):
        return found[0]
    today, words = date.today(), split(said)
    for word in words:
        if word in _DAYS_AHEAD:
            return str(today + timedelta(_DAYS_AHEAD[word]))
        if word in lexicon.WEEKDAYS:
            ahead = (lexicon.WEEKDAYS.index(word) - today.weekday()) % 7 or 7
            return str(today + timedelta(ahead))
    numbers = [int(word) for word in words if word.isdecimal()]
    months = [n for n, name in enumerate(lexicon.MONTHS, 1) if {name, name[:3]} & set(words)]
    with suppress(ValueError, IndexError, OverflowError):
        year = next((number for number in numbers if number > 999), today.year)
        return str(date(year, months[0], numbers[0]))
    return None


def _iso_time(said: str) -> str | None:
    said = said.lower().replace("noon", "12pm").replace("midnight", "12am")
    found = re.search(r"(\d\d?)(?:[:.](\d\d))? ?([ap])m|(\d\d?):(\d\d)", said)
    if not found:
        return None
    hour = int(found[4]) if found[4] else int(found[1]) % 12 + 12 * (found[3] == "p")
    return f"{hour:02}:{found[2] or found[5] or '00'}"


def _iso_moment(said: str) -> str | None:
    if re.fullmatch(r"[\d-]+T[\d:]+Z?", said):
        return said
    day, time = _iso_date(said), _iso_time(said)
    return f"{day}T{time}:00" if day and time else None
