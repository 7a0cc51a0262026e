"""Keeps API keys out of everything that is sent, shown or saved."""

import gc
import re
import threading
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from toolkit import settings

# Local servers take any word as a key, and hiding a word such as "ollama" would mangle text.
SHORTEST_KEY = 16
MASK = "[key removed]"

# A key after its name, as in `.env`, a header, a command line or a URL. A path is not a key.
_NAMED_KEY = re.compile(
    r"""(?:api[-_]?key\w*|(?:ai|anthropic|admin|access|secret|subscription)[-_]key|token|secret"""
    r"""|authorization) *[=:] *["']?(?:bearer |basic )?([^\s"'&/~.$][^\s"'&,;]*)""",
    re.IGNORECASE,
)

# Process-wide, because a tool can come across any of them. Each lasts as long as its owner.
_keys: WeakKeyDictionary[Any, frozenset[str]] = WeakKeyDictionary()
_lock = threading.RLock()


def remember(owner: object, values: Iterable[object]) -> None:
    """Hide these keys for as long as `owner`, such as a client, exists."""
    texts = [value for value in values if isinstance(value, str)]
    # A key that was pasted with a line end in it is shown escaped, or a line at a time.
    escaped = [repr(text.strip())[1:-1] for text in texts]
    words = [*escaped, *(word for text in texts for word in (text.strip(), *text.split()))]
    found = {word for word in words if len(word) >= SHORTEST_KEY}
    with _lock:
        _keys[owner] = _keys.get(owner, frozenset()) | found


def remember_named(owner: object, values: Mapping[str, Any]) -> None:
    """Hide the values whose names mark them as keys, among headers or variables."""
    remember(owner, _named_keys(values))


def refresh() -> None:
    """Take in the keys in the environment and in `.env`, even unused or commented out."""
    found = [key for values in settings.sources() for key in _named_keys(values)]
    found += find(settings.dotenv_text())
    with _lock:
        _forget_dropped_owners.cache_clear()
        _keys.pop(settings, None)
        remember(settings, found)


def _named_keys(values: Mapping[str, Any]) -> list[str]:
    lines = [f"{name}={values[name]}" for name in filter(_may_hold_a_key, values)]
    return find("\n".join(lines))


@lru_cache(maxsize=4096)
def _may_hold_a_key(name: str) -> bool:
    return bool(re.search("key|token|secret|authorization|headers", name.lower()))


@lru_cache(maxsize=16)
def find(text: str) -> list[str]:
    """The keys that stand after their names in this text."""
    return _NAMED_KEY.findall(text)


def known() -> list[str]:
    """Every key, longest first, so that one which contains another is hidden whole."""
    with _lock:
        return sorted(frozenset().union(*_keys.values()), key=len, reverse=True)


def redact(text: str) -> str:
    if not any(key in text for key in known()):
        return text
    _forget_dropped_owners()
    for key in known():
        text = text.replace(key, MASK)
    return text


@cache
def _forget_dropped_owners() -> None:
    """A dropped client lingers in its reference cycles. Slow, so only once per `refresh`."""
    gc.collect()


def redact_bytes(data: bytes) -> bytes:
    if any(key.encode() in data for key in known()):
        return redact(data.decode()).encode()
    return data


def sendable(text: str) -> str:
    """Text without keys, and without the lone surrogates that no service accepts."""
    return redact(text if text.isascii() else text.encode(errors="replace").decode())
