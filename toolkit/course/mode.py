"""The line that opens each lesson: who is going to answer."""

from toolkit import settings


def begin() -> None:
    """Say whether this lesson is simulated or live. A provider without a key stays simulated."""
    settings.simulate_without_key = True
    wanted = [name for name in settings.PROVIDERS if settings.wants_live(name)]
    live = [name for name in wanted if settings.is_live(name)]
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
