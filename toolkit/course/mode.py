"""The line that opens each lesson: who is going to answer."""

import os

from toolkit import clients, settings

_SWITCH = "TOOLKIT_LIVE"
# The switch as `begin` found it, and as it left it.
_narrowed: list[tuple[str | None, str]] = []


def begin() -> None:
    """Say whether this lesson is simulated or live. A provider without a key stays simulated."""
    _restore_switch()
    wanted = [name for name in settings.PROVIDERS if settings.is_live(name)]
    live = [name for name in wanted if clients.can_go_live(name)]
    if live != wanted:
        _narrowed.append((os.environ.get(_SWITCH), live[0] if live else "0"))
        os.environ[_SWITCH] = _narrowed[0][1]
    if not wanted:
        print("Simulated: the real SDKs, a simulated service. No key, no network, no cost.")
        return
    print(" ".join(_line(name, name in wanted, name in live) for name in settings.PROVIDERS))


def _line(name: str, wanted: bool, live: bool) -> str:
    provider = settings.PROVIDERS[name]
    if live:
        return f"{provider.title}: LIVE on {settings.model_name(name)}; requests may cost money."
    why = f", as {provider.key_settings[0]} is not set" if wanted else ""
    return f"{provider.title}: simulated{why}."


def _restore_switch() -> None:
    """The environment outranks `.env`, so an earlier narrowing would hide an edit to that file."""
    while _narrowed:
        found, left = _narrowed.pop()
        if os.environ.get(_SWITCH) == left:
            del os.environ[_SWITCH]
            os.environ.update({_SWITCH: found} if found else {})
