"""Keeps API keys out of everything that is sent, shown or saved."""

from collections.abc import Iterable

from toolkit import settings

# Local servers take any word as a key, and hiding a word such as "ollama" would mangle text.
SHORTEST_KEY = 16
MASK = "[key removed]"

_keys: tuple[str, ...] = ()


def remember(keys: Iterable[object]) -> None:
    global _keys
    found = {key for key in keys if isinstance(key, str) and len(key) >= SHORTEST_KEY}
    _keys = tuple(sorted(found.union(_keys), key=len, reverse=True))


def remember_configured() -> None:
    """The keys in the environment and `.env`, which a tool or a log could hold."""
    values, providers = settings.read(), settings.PROVIDERS.values()
    remember(values.get(name) for known in providers for name in known.key_settings)


def redact(text: str) -> str:
    for key in _keys:
        text = text.replace(key, MASK)
    return text


def redact_bytes(data: bytes) -> bytes:
    for key in _keys:
        data = data.replace(key.encode(), MASK.encode())
    return data


def sendable(text: str) -> str:
    """Text without keys, and without the lone surrogates that no service accepts."""
    return redact(text if text.isascii() else text.encode(errors="replace").decode())
