"""Settings, from the environment or the nearest `.env`. The environment wins."""

import os
from typing import NamedTuple

from dotenv import dotenv_values, find_dotenv

from toolkit.errors import ToolkitError


class Provider(NamedTuple):
    title: str
    default_model: str
    model_setting: str
    key_settings: tuple[str, ...]
    url_setting: str
    host: str


PROVIDERS = {
    "openai": Provider(
        "OpenAI",
        "gpt-6-luna",
        "TOOLKIT_OPENAI_MODEL",
        ("OPENAI_API_KEY",),
        "OPENAI_BASE_URL",
        "api.openai.com",
    ),
    "anthropic": Provider(
        "Anthropic",
        "claude-haiku-5-5",
        "TOOLKIT_ANTHROPIC_MODEL",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "ANTHROPIC_BASE_URL",
        "api.anthropic.com",
    ),
}


def read() -> dict[str, str]:
    """Every setting. `.env` is read afresh and never copied into the environment."""
    path = find_dotenv(usecwd=True)
    try:
        saved = dotenv_values(path, encoding="utf-8-sig") if path else {}
    except UnicodeDecodeError:
        raise ToolkitError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    return {name: value.strip() for name, value in (saved | os.environ).items() if value}


def is_live(provider: str) -> bool:
    """`TOOLKIT_LIVE` is 1 for both providers, or the name of one."""
    value = read().get("TOOLKIT_LIVE", "0").lower()
    if value not in ("", "0", "false", "no", "off", "1", *PROVIDERS):
        raise ToolkitError(
            f"TOOLKIT_LIVE is {value!r}. Set it to 1 to send paid requests, to "
            f"{' or '.join(PROVIDERS)} for that provider alone, or to 0 for the simulator."
        )
    return value in ("1", provider)


def model_name(provider: str) -> str:
    known = PROVIDERS[provider]
    return read().get(known.model_setting) or known.default_model
