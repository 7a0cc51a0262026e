"""Keeps API keys out of everything that is sent, shown or saved."""

from collections.abc import Iterable

# Local servers take any word as a key, and hiding a word such as "ollama" would mangle text.
SHORTEST_KEY = 16
MASK = "[key removed]"

_keys: tuple[str, ...] = ()


def remember(keys: Iterable[object]) -> None:
    global _keys
    found = {key for key in keys if isinstance(key, str) and len(key) >= SHORTEST_KEY}
    _keys = tuple(sorted(found.union(_keys), key=len, reverse=True))


def redact(text: str) -> str:
    for key in _keys:
        text = text.replace(key, MASK)
    return text


def sendable(text: str) -> str:
    """Text without keys, and without the lone surrogates that no service accepts."""
    return redact(text if text.isascii() else text.encode(errors="replace").decode())
