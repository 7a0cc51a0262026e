"""Keeps API keys out of everything that is sent, shown or saved."""

import gc
import re
import threading
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from toolkit import settings

# Local servers take any word as a key, and hiding a word such as "ollama" would mangle text.
SHORTEST_KEY = 16
MASK = "[key removed]"

_SETTING = re.compile(r"(_API_KEY|_AUTH_TOKEN|_AD_TOKEN|_ADMIN_KEY)$|^AWS_(SECRET|SESSION|BEARER)_")
_HEADER = re.compile(r"authorization|api[-_]?key|token|secret|subscription-key", re.IGNORECASE)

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


def remember_headers(owner: object, headers: Mapping[str, Any]) -> None:
    """A key that comes from a function is known only once a request has carried it."""
    values = [str(value) for name, value in headers.items() if _HEADER.search(name)]
    remember(owner, [re.sub(r"(?i)^(bearer|basic) ", "", value) for value in values])


def refresh() -> None:
    """Take in the keys in the environment and in `.env`, even those that are outranked."""
    sources = settings.sources()
    found = [value for values in sources for name, value in values.items() if _SETTING.search(name)]
    with _lock:
        _forget_dropped_owners.cache_clear()
        _keys.pop(settings, None)
        remember(settings, found)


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
