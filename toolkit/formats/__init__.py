"""The three wire formats, and the values that they are read into."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from importlib import import_module
from itertools import groupby
from typing import cast

from toolkit.errors import ToolkitError
from toolkit.formats.base import Wire
from toolkit.formats.values import Turn

APIS = ("openai-chat", "openai-responses", "anthropic")


def wire_for(api: str) -> Wire:
    """The module that reads and writes this format."""
    if not isinstance(api, str) or api not in APIS:
        raise ToolkitError(f"Unknown format {api!r}. Use one of: {', '.join(map(repr, APIS))}.")
    return _load(api)


@cache
def _load(api: str) -> Wire:
    return cast(Wire, import_module(f"toolkit.formats.{api.replace('-', '_')}"))


def join_turns(parts: Iterable[Turn], breaks: Collection[int] = ()) -> list[Turn]:
    """Join one-message turns into whole ones: a reply, or a batch of results, can span several.

    A new turn always begins at the message indexes in `breaks`.
    """
    begins, previous = 0, None

    def turn_start(numbered: tuple[int, Turn]) -> int:
        nonlocal begins, previous
        index, part = numbered
        if part.role != previous or part.role not in ("assistant", "tool") or index in breaks:
            begins = index
        previous = part.role
        return begins

    groups = groupby(enumerate(parts), turn_start)
    return [_joined(start, [part for _, part in group]) for start, group in groups]


def _joined(start: int, parts: list[Turn]) -> Turn:
    results = [result for part in parts for result in part.results]
    images = [image for part in parts for image in part.images]
    for number, result in enumerate(results if images else ()):
        if apart := tuple(image for image in images if image.call_id == result.call_id != ""):
            results[number] = replace(result, images=apart)
    return replace(
        parts[-1],
        text="\n".join(part.text for part in parts if part.text),
        calls=tuple(call for part in parts for call in part.calls),
        results=tuple(results),
        images=tuple(image for image in images if not image.call_id),
        opaque=tuple(name for part in parts for name in part.opaque),
        notes=tuple(note for part in parts for note in part.notes),
        start=start,
        stop=start + len(parts),
    )
