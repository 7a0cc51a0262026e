"""What is known about each model, as of `CHECKED`. A model that is not listed has no rules."""

import re
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from typing import Any, Literal

from toolkit.formats.jsontext import Json, as_dict, as_text

CHECKED = date(2027, 1, 2)


@dataclass(frozen=True, slots=True)
class Traits:
    """`refuses` holds names from `model_checks.FEATURES`; a `?` marks one as unconfirmed."""

    reasons: Literal["never", "on request", "by default", "always"] = "never"
    refuses: tuple[str, ...] = ()
    binds_thinking: Literal["no", "on new accounts", "yes"] = "no"

    def plus(self, *refuses: str, **changes: Any) -> "Traits":
        return replace(self, refuses=self.refuses + refuses, **changes)


_REASONER = Traits("always", ("temperature", "top_p?", "max_tokens?", "stop?", "logprobs?"))
_GPT_5 = Traits("always", ("temperature", "top_p", "max_tokens?", "stop?", "logprobs?"))
_GPT_5_6 = Traits(
    "by default",
    ("chat tools", "temperature", "top_p?", "max_tokens?", "n?", "stop", "logprobs"),
)
_GPT_6 = Traits("by default", ("temperature", "top_p?", "max_tokens?", "n?", "logprobs?"))
_CLAUDE = Traits("on request", ("system message",))
_CLAUDE_4_8 = Traits("on request", ("prefill", "thinking enabled", "system message?"))
_CLAUDE_5_5 = _CLAUDE_4_8.plus(reasons="by default", binds_thinking="yes")
_CLAUDE_5_6 = _CLAUDE_5_5.plus("forced choice?")

# Each key lists model names, without the date that a snapshot adds.
MODELS = {
    "gpt-4o": Traits(refuses=("web search",)),
    "gpt-audio": Traits(refuses=("response_format", "logprobs always")),
    "o1-mini": _REASONER.plus("system role"),
    "o1 o3 o3-mini o4-mini": _REASONER,
    "gpt-5 gpt-5-mini gpt-5-nano": _GPT_5,
    "gpt-5.1 gpt-5.2": _REASONER.plus(reasons="on request"),
    "gpt-5.4 gpt-5.4-mini gpt-5.4-nano": _REASONER.plus("chat tools", reasons="on request"),
    "gpt-5.5": _REASONER.plus("chat tools?", reasons="by default"),
    "gpt-5.6 gpt-5.6-luna gpt-5.6-sol gpt-5.6-terra": _GPT_5_6,
    "gpt-6-luna": _GPT_6.plus("chat tools", "stop"),
    "gpt-6-sol": _GPT_6.plus("chat tools", "stop?"),
    "gpt-6-astra": _GPT_6.plus("chat tools", "effort none", "stop?", reasons="always"),
    "gpt-6.1-sol gpt-6.1-terra gpt-6.2-sol gpt-6.2-astra": _GPT_6.plus(
        "chat tools?", "effort none?", "stop?"
    ),
    "gpt-6.3-astra": _GPT_6.plus("chat tools?", "effort none?", "stop"),
    "claude-3-haiku claude-3-sonnet claude-3-opus claude-3-5-haiku claude-3-5-sonnet": _CLAUDE.plus(
        reasons="never"
    ),
    "claude-3-7-sonnet claude-sonnet-4 claude-sonnet-4-0 claude-opus-4 claude-opus-4-0": _CLAUDE,
    "claude-opus-4-1 claude-haiku-4-5 claude-sonnet-4-5 claude-opus-4-5": _CLAUDE,
    "claude-sonnet-4-6": _CLAUDE.plus("prefill"),
    "claude-opus-4-6": _CLAUDE.plus("prefill", "effort xhigh"),
    "claude-opus-4-7": _CLAUDE.plus("prefill", "thinking enabled"),
    "claude-opus-4-8 claude-sonnet-5 claude-opus-5 claude-fable-5 claude-mythos-5": _CLAUDE_4_8,
    "claude-haiku-5-5": _CLAUDE_5_5.plus(binds_thinking="on new accounts"),
    "claude-sonnet-5-5 claude-opus-5-5": _CLAUDE_5_5.plus("forced choice"),
    "claude-fable-5-1 claude-mythos-5-1 claude-fable-5-2 claude-mythos-5-2": _CLAUDE_5_5.plus(
        "forced choice"
    ),
    "claude-opus-5-6": _CLAUDE_5_6,
    "claude-sonnet-5-6": _CLAUDE_5_6.plus("thinking off", "own keywords?", reasons="always"),
}

# From the SDKs' own lists. A snapshot that is not named shares its model's date.
SHUTDOWNS = {
    "2024-09-13": "gpt-3.5-turbo-16k gpt-3.5-turbo-0301 gpt-3.5-turbo-0613 gpt-3.5-turbo-16k-0613",
    "2024-12-06": "gpt-4-vision-preview",
    "2025-06-06": "gpt-4-32k gpt-4-32k-0314 gpt-4-32k-0613",
    "2025-07-28": "o1-preview",
    "2025-10-10": "gpt-4o-audio-preview-2024-10-01",
    "2025-10-27": "o1-mini",
    "2026-02-12": "codex-mini-latest",
    "2026-02-17": "chatgpt-4o-latest",
    "2026-03-26": "gpt-4-0125-preview gpt-4-turbo-preview gpt-4-0314",
    "2026-05-07": "gpt-4o-audio-preview gpt-4o-mini-audio-preview",
    "2026-07-23": "gpt-5.1-codex gpt-5.1-chat-latest gpt-5-chat-latest gpt-4o-search-preview "
    "gpt-4o-mini-search-preview",
    "2026-08-10": "gpt-5.2-chat-latest gpt-5.3-chat-latest",
    "2026-09-28": "gpt-3.5-turbo-1106",
    "2026-10-23": "gpt-4.1-nano o4-mini o3-mini o1 gpt-4o-2024-05-13 gpt-4-turbo gpt-4 gpt-4-0613 "
    "gpt-4-1106-preview gpt-3.5-turbo gpt-3.5-turbo-0125",
    "2026-12-11": "gpt-5 gpt-5-mini gpt-5-nano o3",
    "2027-01-14": "gpt-4.1 gpt-4.1-mini gpt-4o gpt-4o-mini",
    "2027-01-20": "gpt-audio-mini",
    "2027-01-22": "claude-opus-4-5",
    "2027-04-01": "gpt-5.4-nano gpt-5.1",
}
# The anthropic SDK drops a model from its list once it is gone, and keeps no date for it.
DELISTED = re.compile(
    r"claude-(instant|[123])\b.*|claude-(opus|sonnet)-4(-0|-1)?|claude-sonnet-4-5"
)

_TRAITS = {name: traits for names, traits in MODELS.items() for name in names.split()}
_DATES = {name: day for day, names in SHUTDOWNS.items() for name in names.split()}


@lru_cache(maxsize=256)
def family(model: str) -> str:
    return re.sub(r"-(\d{4}-?\d\d-?\d\d|latest)$", "", model)


def traits(model: str) -> Traits:
    return _TRAITS.get(family(model), Traits())


def retirement(model: str) -> date | None:
    """The announced shutdown date. For a model that was dropped without one, `CHECKED`."""
    if day := _DATES.get(model) or _DATES.get(family(model)):
        return date.fromisoformat(day)
    return CHECKED if DELISTED.fullmatch(family(model)) else None


def request_defaults(api: str, model: str) -> Json:
    """What a request must add for this model to take function tools."""
    known = traits(model)
    needs_off = known.reasons == "by default" and "chat tools" in known.refuses
    return {"openai-chat": {"reasoning_effort": "none"}}.get(api, {}) if needs_off else {}


def effort(request: Json) -> Any:
    """The reasoning effort (OpenAI) or the type of thinking (Anthropic) that was asked for."""
    return (
        request.get("reasoning_effort")
        or as_dict(request.get("reasoning")).get("effort")
        or as_dict(request.get("thinking")).get("type")
    )


def reasons(request: Json) -> bool:
    """Whether the reply to this request, in any format, has reasoning or thinking."""
    habit = traits(as_text(request.get("model"))).reasons
    if habit != "always" and (asked := effort(request)):
        return asked not in ("none", "disabled", "between_tools")
    return habit in ("by default", "always")
