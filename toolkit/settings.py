"""Settings, from the environment or the nearest `.env`. The environment wins."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from dotenv import dotenv_values, find_dotenv
from dotenv.parser import parse_stream

from toolkit.errors import ToolkitError


class Provider(NamedTuple):
    title: str
    default_model: str
    model_setting: str
    key_settings: tuple[str, ...]
    url_setting: str
    host: str


IN_BROWSER = sys.platform == "emscripten"
# The .invalid domain never resolves, so a simulated request could not leave in any case.
SIMULATOR_HOST = "simulator.invalid"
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


_OUR_LINE = re.compile(r"^\s*(export )?(OPENAI|ANTHROPIC|AZURE|TOOLKIT)_", re.MULTILINE)
# Process-wide, because a replay or a check covers every thread. Later ones win.
_overrides: list[dict[str, str]] = []
# Set by `course.begin`: in a lesson, a provider without a key stays simulated.
simulate_without_key = False


@contextmanager
def override(values: dict[str, str]) -> Iterator[None]:
    """Inside the block these settings outrank the environment and `.env`."""
    _overrides.append(values)
    try:
        yield
    finally:
        _overrides[:] = [other for other in _overrides if other is not values]


def sources() -> list[Mapping[str, str]]:
    """`.env`, the environment and any overrides, weakest first. `.env` is read afresh."""
    text = dotenv_text()
    return [_parse(text) if text else {}, os.environ, *_overrides]


def read() -> dict[str, str]:
    """Every setting that has a value."""
    merged: dict[str, str] = {}
    for values in sources():
        merged.update(values)
    return {name: value.strip() for name, value in merged.items() if value}


def dotenv_text() -> str:
    # A browser hides such files from the learner, and each look for one is slow there.
    path = "" if IN_BROWSER else find_dotenv(usecwd=True)
    try:
        return Path(path).read_text(encoding="utf-8-sig") if path else ""
    except UnicodeDecodeError:
        raise ToolkitError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise ToolkitError(f"Cannot read {path}: {error.strerror}. Fix or delete it.") from None


def _parse(text: str) -> dict[str, str]:
    for line in parse_stream(StringIO(text)):
        # A line that is skipped could be the one that points at another server.
        odd = not (line.key or "_").isidentifier() or line.value is None or "\n" in line.value
        if line.error or (line.key and odd and _OUR_LINE.search(line.original.string)):
            written = line.original.string
            blank_lines = written[: -len(written.lstrip())].count("\n")
            number = line.original.line + blank_lines
            raise ToolkitError(
                f"Cannot read line {number} of {find_dotenv(usecwd=True)}. "
                "Write it as NAME=value, and close any quote on the same line."
            )
    return {name: value or "" for name, value in dotenv_values(stream=StringIO(text)).items()}


def can_go_live(provider: str) -> bool:
    """Whether it has a key, or a server of its own."""
    known, values = PROVIDERS[provider], read()
    return any(values.get(name) for name in (*known.key_settings, known.url_setting))


def is_live(provider: str) -> bool:
    """Whether this provider's requests go to a real server."""
    return wants_live(provider) and (not simulate_without_key or can_go_live(provider))


def wants_live(provider: str) -> bool:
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
