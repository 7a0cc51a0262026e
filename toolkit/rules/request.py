"""The rules for the rest of a request: its tools, its parameters and its model."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, as_text, dicts, dumps
from toolkit.formats.requests import history_of, read_choice
from toolkit.formats.schemas import validator
from toolkit.rules import models, schemas, stamps, subsets
from toolkit.rules.problems import Findings, Place, found, path_of
from toolkit.rules.shapes import dig, matches, select, wrong
from toolkit.settings import PROVIDERS

PARAMETERS = models.load_table("parameters")
FEATURES = models.load_table("features")
_BREAKPOINTS = ("tools.*", "system.*", "messages.*.content.*", "messages.*.content.*.content.*")


def check_request(request: Json, wire: Wire) -> Findings:
    yield from _check_tools(request)
    yield from _check_schemas(request, wire)
    yield from _check_parameters(request, wire)
    yield from _check_json_mode(request, wire)
    yield from _check_caching(request)
    yield from _check_container(request)
    yield from _check_features(request)
    yield from _check_model(request, wire)


def _check_tools(request: Json) -> Findings:
    names: dict[str, Place] = {}
    for place, tool in select(request, "tools.*"):
        name = dig(tool, "function", "name") or dig(tool, "custom", "name") or dig(tool, "name")
        if isinstance(name, str) and names.setdefault(name, place) != place:
            yield found("duplicate-tool", place, name=name, first=path_of(names[name]))
    tools = dicts(request.get("tools"))
    kinds = " ".join(as_text(tool.get("type")) for tool in tools)
    if tools and all(tool.get("defer_loading") for tool in tools):
        yield found("all-tools-deferred", ("tools",))
    # A toolset or an MCP server has members that the request does not name.
    undefined = [name for name in read_choice(request).names if name not in names]
    if undefined and "toolset" not in kinds and "mcp" not in kinds:
        offered = ", ".join(list(names)[:20]) or "none"
        yield found("forced-tool-undefined", ("tool_choice",), name=undefined[0], names=offered)


def _schemas(request: Json, wire: Wire) -> Iterator[tuple[Place, Any, Json, bool]]:
    """Each schema: its place, itself, the object that holds it, and whether it is a tool's."""
    path, key = PARAMETERS[wire.API]["tool_schemas"]
    for place, tool in select(request, path):
        if isinstance(dig(tool, key), dict) and tool.get("type") in ("function", "custom", None):
            yield (*place, key), tool[key], tool, True
    for path in PARAMETERS[wire.API]["output_schemas"]:
        for place, holder in select(request, path):
            if dig(holder, "schema") is not None:
                yield (*place, "schema"), holder["schema"], holder, False


def _check_schemas(request: Json, wire: Wire) -> Findings:
    subset = subsets.SUBSETS[wire.PROVIDER]
    sizes: Counter[str] = Counter()
    for root, schema, holder, is_tool in _schemas(request, wire):
        if not isinstance(schema, dict):
            yield wrong(root, schema, "a JSON Schema object")
            continue
        strict = holder.get("strict") is True or (subset["outputs_are_strict"] and not is_tool)
        verdict = subsets.judge(dumps(schema), wire.PROVIDER, strict, is_tool)
        sizes.update(verdict.sizes)
        sizes["strict tools"] += strict and is_tool
        owner = f"{'function' if is_tool else 'response_format'} {holder.get('name')!r}"
        for rule, place, facts in verdict.findings:
            context = tuple(map(str, place))
            yield found(rule, (*root, *place), root=root, owner=owner, context=context, **facts)
        examples = select(holder, "input_examples.*", root[:-1])
        if examples and not schemas.schema_faults(schema):
            accepts = validator(schema).is_valid
            yield from (found("invalid-example", at) for at, one in examples if not accepts(one))
    yield from subsets.check_sizes(sizes, subset["request_limits"], ("tools",))


def _check_parameters(request: Json, wire: Wire) -> Findings:
    table = PARAMETERS[wire.API]
    for name in request:
        if name not in table["known"]:
            close = get_close_matches(name[:50], table["known"], cutoff=0.8)
            advice = f"Use `{close[0]}`." if close else "Leave it out."
            yield found("unknown-parameter", (name,), advice=table["instead"].get(name, advice))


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


def _check_caching(request: Json) -> Findings:
    marks = [at for path in _BREAKPOINTS for at, _ in select(request, f"{path}.cache_control")]
    count = len(marks) + bool(request.get("cache_control"))
    if count > 4:
        # The request's own `cache_control` may fall on a block that already has a mark.
        yield found("too-many-breakpoints", marks[-1], count=count, sure=len(marks) > 4)


def _check_container(request: Json) -> Findings:
    """Code that called one of your tools waits in its container for the result."""
    replies = [one for one in dicts(request.get("messages")) if one.get("role") == "assistant"]
    callers = select(replies[-1:], "*.content.*")
    calls = [block for _, block in callers if dig(block, "type") == "tool_use"]
    from_code = any("code_execution" in as_text(dig(call, "caller", "type")) for call in calls)
    if from_code and "model" in request and not request.get("container"):
        yield found("missing-container", ("container",))


def _uses(request: Json, name: str) -> Iterator[tuple[Place, Any]]:
    """Where a request uses a feature, and with what value."""
    for test in FEATURES[name].get("uses", ()):
        yield from matches(request, test)
    if name == "prefill":
        for place, last in select(request, "messages.*")[-1:]:
            # A turn that paused in a server tool, or for compaction, is sent back as it is.
            kinds = {as_text(kind) for _, kind in select(last, "content.*.type")}
            if dig(last, "role") == "assistant" and kinds <= {"text", "thinking"}:
                yield place, last
    elif name == "own keywords":
        for root, schema in select(request, "tools.*.input_schema"):
            for place, node in schemas.walk(schema, root):
                yield from (((*place, k), k) for k in as_dict(node) if k not in schemas.KEYWORDS)


def _check_features(request: Json) -> Findings:
    model = as_text(request.get("model"))
    known = models.traits(model)
    refused = (*known.refuses, *known.may_refuse)
    can_stop = known.reasons != "always" and "effort none" not in refused
    for name in refused:
        feature = FEATURES[name]
        if feature.get("while_reasoning") and not models.reasons(request):
            continue
        if use := next(_uses(request, name), None):
            yield found(
                feature.get("rule", "unsupported-by-model"),
                use[0],
                model=model,
                what=feature["what"],
                value=use[1],
                advice=feature.get("advice", "Leave it out."),
                case="" if can_stop else "always reasons",
                sure=name in known.refuses,
            )


def _check_model(request: Json, wire: Wire) -> Findings:
    model = as_text(request.get("model"))
    asked = dig(request, "thinking", "block_binding", "prefix_mismatch_behavior")
    is_bound = models.binds_thinking(model) and asked != "drop_block"
    # Every later block fails with the first, so one problem says it all.
    if is_bound and (changed := next(stamps.rebound(request), None)):
        case = "" if asked == "error" else models.traits(model).binds_thinking
        yield found("thinking-prefix-changed", changed[0], what=changed[1], case=case)
    if day := models.retirement(model):
        provider = PROVIDERS[wire.PROVIDER]
        fate = "is retired" if day <= models.FACTS["checked"] else f"has the shutdown date {day}"
        needs = models.request_defaults(wire.API, provider.default_model).items()
        default = provider.default_model + "".join(f' with {k}="{v}"' for k, v in needs)
        facts = {"default": default, "setting": provider.model_setting}
        yield found("retired-model", ("model",), model=model, fate=fate, **facts)
