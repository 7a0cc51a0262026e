"""Checks of form that the three formats share: types, required fields, names."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolkit.formats.jsontext import Json, as_dict, dumps
from toolkit.rules.problems import Finding, Place, found

Findings = Iterator[Finding]
Kind = type | tuple[type, ...]

IDENTIFIER = re.compile(r"[a-zA-Z0-9_-]+")
CONTENT = (str, list)

_KINDS: dict[Kind, str] = {
    str: "text",
    dict: "an object",
    list: "a list",
    CONTENT: "text or a list of content blocks. json.dumps turns a tool's return value into text",
}


class Shape(NamedTuple):
    """The required fields of an object, as dotted paths, and how such an object is written."""

    fields: dict[str, Kind]
    example: str


def wrong(place: Place, value: Any, expected: str) -> Finding:
    got = dumps(value).decode()
    return found("wrong-shape", place, got=got[:60] + "..." * (len(got) > 60), expected=expected)


def orphan(place: Place, call_id: str, called_in: int | None) -> Finding:
    why = "no earlier message makes that call"
    if called_in is not None:
        why = f"does not come straight after message {called_in}, which makes that call"
    advice = (
        "Put each result straight after the turn that made its call, with the same id. If you "
        "shorten a history, trim whole exchanges: a call and its results stay or go together."
    )
    return found("orphan-result", place, id=call_id or '""', why=why, advice=advice)


def unanswered(waiting: dict[str, tuple[Place, str]], where: str) -> Findings:
    """`waiting` has the place and the name of each call, by its id."""
    ids = ", ".join(waiting)
    for call_id, (place, name) in waiting.items():
        yield found("unanswered-call", place, id=call_id, ids=ids, name=name, where=where)


def check_shape(value: Any, shape: Shape, place: Place) -> Findings:
    """Report the first field that is missing or of the wrong type."""
    if not isinstance(value, dict):
        yield wrong(place, value, f"an object such as {shape.example}")
        return
    for name, kind in shape.fields.items():
        steps = name.split(".")
        given = dig(value, *steps)
        if given is None:
            yield found("missing-field", (*place, *steps), shape=shape.example)
            return
        if not isinstance(given, kind):
            yield wrong((*place, *steps), given, _KINDS[kind])
            return


def check_one_of(value: Any, allowed: tuple[str, ...], place: Place) -> Findings:
    if value not in allowed:
        yield wrong(place, value, f"one of: {', '.join(allowed)}")


def check_keys(message: Any, known: set[str], place: Place) -> Findings:
    for key, value in as_dict(message).items():
        if key not in known and value is not None:
            yield found("stray-key", (*place, key), key=key)


def check_name(name: Any, limit: int, place: Place) -> Findings:
    if isinstance(name, str) and not IDENTIFIER.fullmatch(name):
        yield found("name-pattern", place, name=name)
    elif isinstance(name, str) and len(name) > limit:
        yield found("name-too-long", place, length=len(name), limit=limit)


def check_content(
    content: Any, shapes: dict[str, Shape], foreign: tuple[str, ...], place: Place
) -> Findings:
    """Check a list of blocks. Unknown types pass, as the services keep adding new ones."""
    for number, block in enumerate(content if isinstance(content, list) else ()):
        kind = as_dict(block).get("type")
        if not isinstance(kind, str):
            text = next(iter(shapes.values()))
            yield from check_shape(block, Shape({"type": str}, text.example), (*place, number))
        elif kind in foreign:
            expected = f"this format's own blocks here; {kind} belongs to another format or role"
            yield wrong((*place, number, "type"), kind, expected)
        elif kind in shapes:
            yield from check_shape(block, shapes[kind], (*place, number))


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def numbered(value: Any) -> Iterator[tuple[int, Json]]:
    """The objects in a list, with their positions."""
    if isinstance(value, list):
        yield from ((n, item) for n, item in enumerate(value) if isinstance(item, dict))
