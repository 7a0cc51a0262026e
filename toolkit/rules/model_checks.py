"""The rules that depend on which model a request names."""

from collections.abc import Callable
from typing import Any, NamedTuple

from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_list, as_text, dicts
from toolkit.rules import models, schemas, stamps
from toolkit.rules.problems import Place, found
from toolkit.rules.shapes import Findings, dig, numbered
from toolkit.settings import PROVIDERS


class Feature(NamedTuple):
    """Something that a model may refuse. `find` gives the place where a request uses it."""

    what: str
    find: Callable[[Json], Place | None]
    advice: str = "Leave it out."
    rule: str = "unsupported-by-model"


def _set(*names: str, unless: tuple[Any, ...] = ()) -> Callable[[Json], Place | None]:
    def find(request: Json) -> Place | None:
        places = (tuple(name.split(".")) for name in names)
        return next((p for p in places if dig(request, *p) not in (None, [], *unless)), None)

    return find


def _is(name: str, *values: str) -> Callable[[Json], Place | None]:
    place = tuple(name.split("."))
    return lambda request: place if dig(request, *place) in values else None


def _while_reasoning(find: Callable[[Json], Place | None]) -> Callable[[Json], Place | None]:
    return lambda request: find(request) if models.reasons(request) else None


def _role(*roles: str) -> Callable[[Json], Place | None]:
    def find(request: Json) -> Place | None:
        messages = numbered(request.get("messages"))
        return next((("messages", n, "role") for n, m in messages if m.get("role") in roles), None)

    return find


def _chat_tools(request: Json) -> Place | None:
    used = any("function" in tool for tool in dicts(request.get("tools")))
    return ("reasoning_effort",) if used else None


def _effort_none(request: Json) -> Place | None:
    return _is("reasoning_effort", "none")(request) or _is("reasoning.effort", "none")(request)


def _prefill(request: Json) -> Place | None:
    messages = as_list(request.get("messages"))
    if not messages or dig(messages[-1], "role") != "assistant":
        return None
    # A turn that paused in a server tool, or for compaction, is sent back as it is.
    kinds = {as_text(block.get("type")) for block in dicts(messages[-1].get("content"))}
    return ("messages", len(messages) - 1) if kinds <= {"text", "thinking"} else None


def _own_keywords(request: Json) -> Place | None:
    for number, tool in numbered(request.get("tools")):
        for place, node in schemas.walk(tool.get("input_schema")):
            for key in node if isinstance(node, dict) else ():
                if key not in schemas.KEYWORDS:
                    return ("tools", number, "input_schema", *place, key)
    return None


_FORCED = _is("tool_choice.type", "any", "tool")
_LOGPROBS = _set("logprobs", "top_logprobs", unless=(False,))
FEATURES = {
    "chat tools": Feature(
        "function tools on Chat Completions while reasoning",
        _while_reasoning(_chat_tools),
        rule="tools-with-reasoning",
    ),
    "temperature": Feature(
        "'temperature' while reasoning",
        _while_reasoning(_set("temperature", unless=(1,))),
        rule="temperature-with-reasoning",
    ),
    "top_p": Feature("'top_p'", _while_reasoning(_set("top_p", unless=(1,)))),
    "logprobs": Feature("'logprobs'", _while_reasoning(_LOGPROBS)),
    "logprobs always": Feature("'logprobs'", _LOGPROBS),
    "max_tokens": Feature("'max_tokens'", _set("max_tokens"), "Use `max_completion_tokens`."),
    "stop": Feature("'stop'", _set("stop")),
    "n": Feature("'n'", _set("n")),
    "web search": Feature("'web_search_options'", _set("web_search_options")),
    "response_format": Feature(
        "a JSON 'response_format'", _is("response_format.type", "json_object", "json_schema")
    ),
    "system role": Feature(
        "a system or developer message", _role("system", "developer"), "Use a user message."
    ),
    "effort none": Feature("effort 'none'", _effort_none, "Use a higher effort, on Responses."),
    "effort xhigh": Feature("effort 'xhigh'", _is("output_config.effort", "xhigh"), "Use 'max'."),
    "thinking enabled": Feature(
        '"thinking.type.enabled"', _is("thinking.type", "enabled"), "Use `adaptive`."
    ),
    "thinking off": Feature(
        "thinking turned off",
        _is("thinking.type", "disabled", "between_tools"),
        "Use `adaptive` at low effort.",
    ),
    "thinking disabled": Feature("no thinking", _is("thinking.type", "disabled")),
    "thinking adaptive": Feature("adaptive thinking", _is("thinking.type", "adaptive")),
    "own keywords": Feature("nonstandard schema keywords", _own_keywords),
    "forced choice": Feature("a forced tool choice", _FORCED, rule="forced-choice"),
    "prefill": Feature("a final assistant message", _prefill, rule="prefill"),
    "system message": Feature("a system message", _role("system"), rule="system-message"),
}


def check_model(request: Json, wire: Wire) -> Findings:
    model = as_text(request.get("model"))
    known = models.traits(model)
    can_stop = known.reasons != "always"
    advice = {
        "chat tools": 'Set reasoning_effort="none", or use' if can_stop else "Use",
        "temperature": ', or set the effort to "none"' if can_stop else "",
    }
    advice["chat tools"] += " the Responses format."
    for name in (*known.refuses, *known.may_refuse):
        feature = FEATURES[name]
        if place := feature.find(request):
            yield found(
                feature.rule,
                place,
                model=model,
                what=feature.what,
                value=request.get("temperature"),
                advice=advice.get(name, feature.advice),
                sure=name in known.refuses,
            )
    if models.effort(request) == "enabled" and _FORCED(request):
        yield found("forced-choice-with-thinking", ("tool_choice",))
    yield from _check_binding(request, known)
    if day := models.retirement(model):
        provider = PROVIDERS[wire.PROVIDER]
        fate = "is retired" if day <= models.FACTS["checked"] else f"has the shutdown date {day}"
        default, setting = provider.default_model, provider.model_setting
        yield found(
            "retired-model", ("model",), model=model, fate=fate, default=default, setting=setting
        )


def _check_binding(request: Json, known: models.Traits) -> Findings:
    asked = dig(request, "thinking", "block_binding", "prefix_mismatch_behavior")
    if known.binds_thinking == "no" or asked == "drop_block":
        return
    # Every later block fails with the first, so one problem says it all.
    if changed := next(stamps.rebound(request), None):
        sure = known.binds_thinking == "yes" or asked == "error"
        unless = "" if sure else " Accounts made since 2026-08-31 get a refusal."
        yield found(
            "thinking-prefix-changed", changed[0], what=changed[1], unless=unless, sure=sure
        )
