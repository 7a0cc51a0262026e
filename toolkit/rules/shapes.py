"""Checks of form: required fields, types, names and lengths. `data/shapes.toml` lists them."""

import re
from typing import Any

from toolkit.formats.jsontext import Json, as_list, as_text, dumps
from toolkit.rules.models import load_table
from toolkit.rules.problems import Finding, Findings, Place, found

SHAPES = load_table("shapes")
_TYPES: dict[str, type | tuple[type, ...]] = {
    "text": str,
    "an object": dict,
    "a list": list,
    "true or false": bool,
    "text or a list": (str, list),
    "text or an object": (str, dict),
    "anything": object,
}


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def select(value: Any, path: str, place: Place = ()) -> list[tuple[Place, Any]]:
    """The values at a dotted path, with their places. `*` stands for each item of a list."""
    if not path:
        return [(place, value)]
    step, _, rest = path.partition(".")
    if step == "*":
        items = enumerate(as_list(value))
        return [one for n, item in items for one in select(item, rest, (*place, n))]
    inner = value.get(step) if isinstance(value, dict) else None
    return [] if inner is None else select(inner, rest, (*place, step))


def matches(value: Any, test: Json, place: Place = ()) -> list[tuple[Place, Any]]:
    """The values at the test's `field` that it picks out. With no condition, it picks them all."""
    places = []
    for here, given in select(value, test["field"], place):
        if "among" in test:
            picked = given in test["among"]
        elif "pattern" in test:
            picked = isinstance(given, str) and not re.fullmatch(test["pattern"], given)
        elif "limit" in test:
            picked = isinstance(given, str | list) and len(given) > test["limit"]
        elif "range" in test:
            low, high = test["range"]
            picked = isinstance(given, int | float) and not low <= given <= high
        else:
            picked = given not in test.get("besides", ())
        if picked:
            places.append(((*place, test["at"]) if "at" in test else here, given))
    return places if places and _applies(test, value) else []


def _applies(test: Json, value: Any) -> bool:
    if any(matches(value, other) for other in test.get("unless", ())):
        return False
    return all(matches(value, other) for other in test.get("when", ()))


def check_shape(value: Any, name: str, api: str, place: Place = ()) -> Findings:
    """Check an object against a named shape, then its variant, then the objects inside it."""
    shape = SHAPES[api].get(name)
    if shape is None or value in shape.get("or_text", ()):
        return  # an unknown variant passes, as the services keep adding new ones
    if not isinstance(value, dict):
        yield wrong(place, value, f"an object such as {shape['example']}")
        return
    yield from _check_fields(value, shape, place)
    for test in shape.get("faults", ()):
        for here, given in matches(value, test, place):
            yield _fault(test, here, given)
    if "by" in shape:
        variant = as_text(value.get(shape["by"])) or shape.get("default", "")
        undated = re.sub(r"_\d{8}$", "", variant)
        yield from check_shape(value, f"{name}: {undated}", api, place)
    for path, inner in shape.get("inside", {}).items():
        for here, given in select(value, path, place):
            yield from check_shape(given, inner, api, here)


def _check_fields(value: Json, shape: Json, place: Place) -> Findings:
    stray = [key for key in shape.get("stray", ()) if key in value]
    if "keys" in shape:
        stray += [key for key in value if key not in shape["keys"] and value[key] is not None]
    if stray:
        yield found("stray-key", (*place, stray[0]), keys=", ".join(map(repr, stray)))
    required = shape.get("required", {})
    for path, kind in (required | shape.get("optional", {})).items():
        steps = path.split(".")
        given = dig(value, *steps)
        if given is None and path in required:
            yield found("missing-field", (*place, *steps), shape=shape["example"])
            return  # the example shows the other fields too
        if given is not None and not isinstance(given, _TYPES[kind]):
            hint = " of blocks. json.dumps turns a tool's return value into text"
            yield wrong((*place, *steps), given, kind + hint if kind == "text or a list" else kind)


def _fault(test: Json, place: Place, value: Any) -> Finding:
    if "rule" not in test:
        return wrong(place, value, test.get("send") or f"one of: {', '.join(test['besides'])}")
    length = len(value) if "limit" in test else None
    return Finding(test["rule"], place, test | {"value": value, "length": length})


def wrong(place: Place, value: Any, expected: str) -> Finding:
    got = dumps(value).decode()
    shown = got if len(got) <= 60 else f"{got[:60]}..."
    return found("wrong-shape", place, got=shown, expected=expected)
