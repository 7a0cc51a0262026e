"""The rules for a request's other parameters."""

from difflib import get_close_matches

from toolkit.formats import history_of
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_text
from toolkit.rules.problems import found
from toolkit.rules.shapes import Findings, dig

SAMPLING = ("temperature", "top_p", "top_k")

_OPENAI = """model metadata moderation parallel_tool_calls prompt_cache_key prompt_cache_options
    prompt_cache_retention safety_identifier service_tier store stream stream_options temperature
    tool_choice tools top_logprobs top_p user"""
_LISTED = {
    "openai-chat": f"""{_OPENAI} messages audio frequency_penalty function_call functions
        logit_bias logprobs max_completion_tokens max_tokens modalities n prediction
        presence_penalty reasoning_effort response_format seed stop verbosity web_search_options""",
    "openai-responses": f"""{_OPENAI} input access_programs background background_options
        context_management conversation image include instructions max_output_tokens max_tool_calls
        previous_response_id prompt reasoning storage_routing text truncation""",
    "anthropic": """model messages max_tokens billing_policy cache_control compaction container
        context_management diagnostics fallback_credit_token fallbacks inference_geo mcp_servers
        metadata output_config output_format resumption server_timeout_minutes service_tier speed
        stop_sequences stream system temperature thinking thread tool_choice tools top_k top_p""",
}
# What the SDKs' `create` takes beside the body, so that its keyword arguments can be checked.
_SDK_OPTIONS = "timeout extra_body extra_headers extra_query betas user_profile_id workspace_id"
PARAMETERS = {api: {*names.split(), *_SDK_OPTIONS.split()} for api, names in _LISTED.items()}

# One setting under the names that the formats give it.
_SYNONYMS = (
    ("max_completion_tokens", "max_output_tokens", "max_tokens"),
    ("response_format", "text", "output_config"),
    ("reasoning_effort", "reasoning", "thinking"),
    ("stop", "stop_sequences"),
    ("system", "instructions"),
    ("messages", "input"),
)
# Each entry is satisfied by any one of its names.
_REQUIRED = {
    "openai-chat": (("model",), ("messages",)),
    "openai-responses": (
        ("model", "prompt"),
        ("input", "prompt", "previous_response_id", "conversation"),
    ),
    "anthropic": (("model",), ("messages",), ("max_tokens",)),
}
_RANGES: dict[str, dict[str, tuple[int, int | None]]] = {
    "openai-chat": {"temperature": (0, 2)},
    "openai-responses": {"temperature": (0, 2), "max_output_tokens": (16, None)},
    "anthropic": {"temperature": (0, 1), "max_tokens": (0, None)},
}


def check_parameters(request: Json, wire: Wire) -> Findings:
    known = PARAMETERS[wire.API]
    for name in request:
        if name not in known:
            others = [one for group in _SYNONYMS if name in group for one in group if one in known]
            others = others or get_close_matches(name[:50], known, cutoff=0.8)
            advice = f"Use `{others[0]}`." if others else "Leave it out."
            yield found("unknown-parameter", (name,), advice=advice)
        elif name in SAMPLING:
            yield found("sampling-removed", (name,))
    yield from _check_ranges(request, wire)
    yield from _check_json_mode(request, wire)


def check_complete(request: Json, wire: Wire) -> Findings:
    for names in _REQUIRED[wire.API]:
        if all(request.get(name) in (None, []) for name in names):
            yield found("missing-parameter", names[:1])


def _check_ranges(request: Json, wire: Wire) -> Findings:
    for name, (low, high) in _RANGES[wire.API].items():
        value = request.get(name)
        if isinstance(value, int | float) and (value < low or (high and value > high)):
            side = "below min" if value < low else "above max"
            yield found(
                "out-of-range",
                (name,),
                value=value,
                range=f"from {low} to {high}" if high else f"of at least {low}",
                span=f"{low}..{high or ''}",
                number="decimal" if high else "integer",
                side=side,
                bound=side.replace(" ", "_"),
            )


def _check_json_mode(request: Json, wire: Wire) -> Findings:
    modes = (dig(request, "response_format", "type"), dig(request, "text", "format", "type"))
    unseen = any(map(request.get, ("previous_response_id", "conversation", "prompt")))
    if "json_object" not in modes or unseen or wire.HISTORY not in request:
        return
    turns = map(wire.read_message, history_of(request, wire))
    texts = (text for turn in turns for text in (turn.text, *(r.content for r in turn.results)))
    if not any("json" in text.lower() for text in texts):
        # Whether `instructions` counts as a message is unconfirmed.
        sure = "json" not in as_text(request.get("instructions")).lower()
        yield found("json-not-mentioned", (wire.HISTORY,), sure=sure)
