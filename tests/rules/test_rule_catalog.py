"""Every rule, on every format that has it: one request that breaks it, and what is said."""

import copy
import runpy
from pathlib import Path

import pytest
from rule_examples import (
    ANTHROPIC,
    APIS,
    CACHED,
    CHAT,
    DEFERRED,
    PICTURES,
    RESPONSES,
    closed,
    history,
    request,
    tool,
)

from toolkit.formats.requests import WIRES
from toolkit.rules import check, refusal, stamps
from toolkit.rules.problems import CATALOG, entry

ROOT = Path(__file__).parents[2]
TEXT = {"type": "string"}
SDK_HEADERS = {"Anthropic-Version": "2026-10-21"}
ROUND = ("U", "A c1", "R c1")


def edited(body, path, value):
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    holder = body
    for step in steps:
        holder = holder[step]
    holder[last] = copy.deepcopy(value)
    return body


def in_round(value, paths):
    return lambda api: edited(request(api, *ROUND), paths[api], value)


def steps(*written, **fields):
    return lambda api: request(api, *written, **fields)


def with_schema(schema, strict=False):
    return lambda api: request(api, tools=[tool(api, schema, strict)])


def reasoning_round(keep, **fields):
    rs, fc = stamps.item_ids(["reasoning", "function_call"], "seed")
    body = request(RESPONSES, *ROUND, **fields)
    question, call, result = body["input"]
    items = [question, {"type": "reasoning", "id": rs, "summary": []}, call | {"id": fc}, result]
    return body | {"input": [items[number] for number in keep]}


def thinking_round(path, value):
    body = request(ANTHROPIC, *ROUND, model="claude-sonnet-5-6")
    block = stamps.thinking_block(body | {"messages": body["messages"][:1]}, "Look it up.")
    body["messages"][1]["content"].insert(0, block)
    return edited(body, path, value)


def foreign_result(api):
    body = request(api, "U", "A c1")
    body[WIRES[api].HISTORY] += history(ANTHROPIC if api == CHAT else CHAT, "R c1")
    return body


def json_mode(api):
    mode = {"type": "json_object"}
    return request(
        api, **{CHAT: {"response_format": mode}, RESPONSES: {"text": {"format": mode}}}[api]
    )


def reasoning_on(api, **fields):
    return request(api, **{CHAT: {"reasoning_effort": "low"}}.get(api, {}), **fields)


def forcing(name):
    return lambda api: request(api, **WIRES[api].write_choice(name, None))


# The rule, a request that breaks it, and the fragment of each service's known wording.
EXAMPLES = {
    "unanswered-call": (
        steps("U", "A c1 c2", "R c1"),
        "must be followed by tool messages|No tool output found|ids were found without",
    ),
    "orphan-result": (
        steps("U", "R c1"),
        "response to a preceeding message|No tool call found|unexpected `tool_use_id`",
    ),
    "duplicate-result": (
        steps(*ROUND, "R c1"),
        "Duplicate value for 'tool_call_id'|Duplicate|must have a single result",
    ),
    "duplicate-call-id": (steps("U", "A c1 c1", "R c1"), "ids must be unique"),
    "reused-call-id": (
        lambda api: edited(
            request(api, *ROUND, "A c1", "R c1"),
            "input.3.name" if api == RESPONSES else "messages.3.content.0.name",
            "b",
        ),
        "",
    ),
    "text-before-result": (steps("U", "A c1", "U", "R c1"), ""),
    "system-between-call-and-result": (steps("U", "A c1", "S", "R c1"), ""),
    "system-message-first": (steps("S", "U"), ""),
    "empty-calls": (
        lambda api: edited(request(api, "U", "A", "U"), "messages.1.tool_calls", []),
        "empty array",
    ),
    "null-content": (in_round(None, {CHAT: "messages.2.content"}), "expected a string, got null"),
    "empty-message": (in_round("", {ANTHROPIC: "messages.0.content"}), "non-empty content"),
    "empty-text": (
        in_round(
            [{"type": "text", "text": text} for text in ("", "Hi.")],
            {ANTHROPIC: "messages.0.content"},
        ),
        "must be non-empty",
    ),
    "call-id-too-long": (steps("U", "A " + "c" * 65, "R " + "c" * 65), "string too long"),
    "call-id-pattern": (steps("U", "A f:0", "R f:0"), "should match pattern"),
    "status-with-is-error": (
        in_round(
            {"type": "tool_result", "tool_use_id": "c1", "status": "failed", "is_error": True},
            {ANTHROPIC: "messages.2.content.0"},
        ),
        "",
    ),
    "running-without-wait": (in_round("running", {ANTHROPIC: "messages.2.content.0.status"}), ""),
    "duplicate-item": (lambda api: reasoning_round([0, 1, 2, 3, 1, 2, 3]), ""),
    "missing-reasoning": (lambda api: reasoning_round([0, 2, 3]), "required 'reasoning' item"),
    "dangling-reasoning": (lambda api: reasoning_round([0, 1, 0]), "required following item"),
    "item-not-stored": (lambda api: reasoning_round(range(4), store=False), "are not persisted"),
    "thinking-modified": (
        lambda api: thinking_round("messages.1.content.0.thinking", "Guess."),
        "cannot be modified",
    ),
    "thinking-prefix-changed": (
        lambda api: thinking_round("system", "Be brief."),
        "bound to a different conversation",
    ),
    "object-arguments": (
        in_round(
            {}, {CHAT: "messages.1.tool_calls.0.function.arguments", RESPONSES: "input.1.arguments"}
        ),
        "",
    ),
    "stray-key": (
        in_round(
            1, {CHAT: "messages.1.usage", RESPONSES: "input.1.usage", ANTHROPIC: "messages.1.usage"}
        ),
        "Extra inputs are not permitted",
    ),
    "empty-error-result": (
        in_round(
            {"type": "tool_result", "tool_use_id": "c1", "is_error": True},
            {ANTHROPIC: "messages.2.content.0"},
        ),
        "",
    ),
    "media-in-result": (
        in_round([PICTURES[CHAT]], {CHAT: "messages.2.content"}),
        "Image URLs are only allowed",
    ),
    "missing-field": (
        lambda api: request(api, tools=[tool(RESPONSES if api == CHAT else CHAT)]),
        "Missing required parameter|Field required",
    ),
    "wrong-shape": (
        in_round(
            {"n": 1},
            {
                CHAT: "messages.2.content",
                RESPONSES: "input.2.output",
                ANTHROPIC: "messages.2.content.0.content",
            },
        ),
        "",
    ),
    "unreadable": (lambda api: "Hello", ""),
    "missing-parameter": (steps(model=None), "Missing required parameter|Field required"),
    "unknown-parameter": (steps(strem=False), "Unknown parameter|Extra inputs"),
    "out-of-range": (steps(temperature=-1), "decimal below minimum value|range: 0..1"),
    "json-not-mentioned": (json_mode, "must contain the word 'json'"),
    "name-pattern": (lambda api: request(api, tools=[tool(api, name="a.b")]), "match pattern"),
    "name-too-long": (
        lambda api: request(api, tools=[tool(api, name="a" * 129)]),
        "string too long|at most 128 characters",
    ),
    "duplicate-tool": (lambda api: request(api, tools=[tool(api)] * 2), "names must be unique"),
    "too-many": (
        lambda api: request(api, tools=[tool(api, name=f"t{n}") for n in range(129)]),
        "array too long",
    ),
    "choice-without-tools": (steps(tools=None, tool_choice="auto"), "only allowed when 'tools'"),
    "forced-tool-undefined": (forcing("price"), "not found in provided tools"),
    "invalid-schema": (
        with_schema(closed(n={"type": "float"})),
        "Invalid schema for function 'stock'|JSON schema is invalid",
    ),
    "root-not-object": (with_schema(TEXT), "type: \"object\"|Input should be 'object'"),
    "root-union": (with_schema(closed() | {"anyOf": [{}]}), "at the top level"),
    "array-without-items": (with_schema(closed(a={"type": "array"})), "array schema missing items"),
    "strict-optional": (
        with_schema(closed(a=TEXT) | {"required": []}, True),
        "including every key in properties",
    ),
    "strict-open-object": (
        with_schema(closed(a={"type": "object"}), True),
        "supplied and to be false|must be explicitly set to false",
    ),
    "strict-keyword": (with_schema(closed(a=TEXT | {"not": {"const": "x"}}), True), ""),
    "strict-untyped": (with_schema(closed(a=True), True), ""),
    "strict-reference": (with_schema(closed(a={"$ref": "other.json"}), True), ""),
    "strict-recursion": (with_schema(closed(a={"$ref": "#"}), True), "Circular reference"),
    "strict-too-large": (
        with_schema(closed(**{f"p{n}": {"type": ["string", "null"]} for n in range(5001)}), True),
        "too many properties|too complex for compilation",
    ),
    "tools-with-reasoning": (reasoning_on, "Function tools with reasoning_effort"),
    "temperature-with-reasoning": (
        lambda api: reasoning_on(api, tools=None, temperature=0),
        "Only the default (1)",
    ),
    "sampling-removed": (steps(top_k=5), ""),
    "unsupported-by-model": (
        lambda api: request(
            api,
            **{
                CHAT: {"stop": "x"},
                RESPONSES: {"model": "gpt-5.6", "top_logprobs": 2},
                ANTHROPIC: {"thinking": {"type": "enabled"}},
            }[api],
        ),
        "not supported",
    ),
    "forced-choice": (
        steps(model="claude-opus-5-5", tool_choice={"type": "any"}),
        "not supported for this model",
    ),
    "forced-choice-with-thinking": (
        steps(model="claude-haiku-4-5", tool_choice={"type": "any"}, thinking={"type": "enabled"}),
        "",
    ),
    "prefill": (steps("U", "A"), "does not support assistant message prefill"),
    "system-message": (steps("U", "S", model="claude-haiku-4-5"), "role 'system' is not supported"),
    "foreign-result": (foreign_result, ""),
    "dumped-item": (lambda api: edited(reasoning_round(range(4)), "input.1.status", None), ""),
    "broken-arguments": (
        in_round(
            '{"sku": "A',
            {CHAT: "messages.1.tool_calls.0.function.arguments", RESPONSES: "input.1.arguments"},
        ),
        "",
    ),
    "too-many-breakpoints": (
        steps(system=[{"type": "text", "text": word} | CACHED for word in "abcde"]),
        "A maximum of 4 blocks",
    ),
    "missing-container": (
        in_round(
            {"type": "code_execution_20260120", "tool_id": "s1"},
            {ANTHROPIC: "messages.1.content.0.caller"},
        ),
        "container_id is required",
    ),
    "cached-deferred-tool": (
        lambda api: request(api, tools=[tool(api), tool(api, name="b") | DEFERRED | CACHED]),
        "cannot use prompt caching",
    ),
    "all-tools-deferred": (
        lambda api: request(api, tools=[tool(api) | DEFERRED]),
        "cannot be deferred",
    ),
    "deferred-without-search": (
        lambda api: request(api, tools=[tool(api) | DEFERRED]),
        "require tools.tool_search",
    ),
    "invalid-example": (
        lambda api: request(api, tools=[tool(api) | {"input_examples": [{"sku": 1}]}]),
        "",
    ),
    "property-key": (with_schema(closed(**{"where[port]": TEXT})), ""),
    "retired-model": (steps(model="gpt-4-32k"), ""),
}


@pytest.mark.parametrize(
    ("rule", "api"), [(rule, api) for rule in CATALOG for api in APIS if entry(rule, WIRES[api])]
)
def test_each_rule_is_found_and_refused_at_its_level(rule, api):
    build, fragments = EXAMPLES[rule]
    level, body = entry(rule, WIRES[api])["level"], build(api)
    problems = [problem for problem in check(body, api) if problem.rule == rule]
    if rule == "missing-parameter":
        assert problems == []
    else:
        assert problems[0].severity == ("error" if level == "error" else "warning")
        assert problems[0].message and problems[0].fix
    refused = refusal(body, api, SDK_HEADERS)
    if level == "warning":
        assert refused is None
        return
    status, error = refused[0], refused[1]["error"]
    assert status == (404 if rule == "item-not-stored" else 400)
    assert error["type"] == "invalid_request_error"
    assert f"[{rule}]" in error["message"]
    first_line = error["message"].splitlines()[0]
    assert any(fragment in first_line for fragment in fragments.split("|"))


@pytest.mark.parametrize("api", APIS)
def test_the_request_that_the_examples_start_from_is_clean(api):
    assert check(request(api, *ROUND), api) == []
    assert refusal(request(api, *ROUND), api, SDK_HEADERS) is None


@pytest.mark.parametrize(
    ("rule", "api", "param", "code"),
    [
        ("orphan-result", CHAT, "messages.[1].role", None),
        ("duplicate-result", CHAT, "messages.[3].tool_call_id", None),
        ("empty-calls", CHAT, "messages[1].tool_calls", "empty_array"),
        ("too-many", CHAT, "tools", "array_above_max_length"),
        ("name-pattern", CHAT, "tools[0].function.name", "invalid_value"),
        ("choice-without-tools", CHAT, "tool_choice", None),
        ("strict-optional", CHAT, "tools[0].function.parameters", "invalid_function_parameters"),
        ("temperature-with-reasoning", CHAT, "temperature", "unsupported_value"),
        ("out-of-range", CHAT, "temperature", "decimal_below_min_value"),
        ("array-without-items", RESPONSES, "tools[0].parameters", "invalid_function_parameters"),
        ("unanswered-call", RESPONSES, "input", None),
        ("missing-field", RESPONSES, "tools[0].name", "missing_required_parameter"),
    ],
)
def test_openai_errors_have_the_services_param_and_code(rule, api, param, code):
    error = refusal(EXAMPLES[rule][0](api), api, {})[1]["error"]
    assert (error["param"], error["code"]) == (param, code)


def test_the_page_of_rules_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "rules_page.py"))["page"]()
    saved = (ROOT / "docs" / "rules.md").read_text(encoding="utf-8")
    assert saved == page, "Run: python scripts/rules_page.py"
    assert all(f"`{rule}`" in page for rule in CATALOG)
