"""Faulty logs, resellers' names, pictures, caching and the tools that a provider runs."""

from typing import get_args, get_type_hints

import anthropic
import pytest
from openai.types.responses import ResponseFunctionToolCall, ResponseReasoningItem
from rule_examples import (
    ANTHROPIC,
    APIS,
    CACHED,
    CHAT,
    DEFERRED,
    PICTURES,
    RESPONSES,
    closed,
    errors,
    history,
    request,
    tool,
)

from toolkit import sim
from toolkit.formats.requests import WIRES
from toolkit.rules import check, explain_strict, models, refusal, request_defaults

every_api = pytest.mark.parametrize("api", APIS)


def told(given, api=None):
    return [(problem.severity, problem.rule, problem.index) for problem in check(given, api)]


@every_api
def test_control_characters_are_shown_as_text(api):
    sly = "\x1b[2J\r\x9b\u202e\x07"
    body = request(api, "U", "R c1", tools=[tool(api, closed(**{sly: {"type": sly}}), name=sly)])
    body[WIRES[api].HISTORY][0][sly] = 1
    shown = repr(check(body | {sly: 1}, api)) + repr(
        explain_strict({"properties": {sly: {"const": sly}}})
    )
    assert shown.replace("\n", "").isprintable() and r"\x1b[2J" in shown


@every_api
def test_one_of_two_calls_answered_blames_the_other(api):
    (problem,) = check(history(api, "U", "A c1 c2", "R c1"), api)
    assert problem.rule == "unanswered-call" and "c2" in problem.message


@pytest.mark.parametrize(("api", "other"), [(a, b) for a in APIS for b in APIS if a != b])
def test_a_result_in_another_formats_shape_is_blamed_and_its_call_is_not(api, other):
    messages = history(api, "U", "A c1") + history(other, "R c1")
    assert told(messages, api) == [("error", "foreign-result", 2)]


@pytest.mark.parametrize(("index", "role"), [(2, "tool"), (2, "assistant"), (1, "user")])
def test_a_block_under_the_wrong_role_blames_only_its_own_message(index, role):
    messages = history(ANTHROPIC, "U", "A c1", "R c1")
    messages[index]["role"] = role
    assert told(messages, ANTHROPIC) == [("error", "wrong-shape", index)]


@pytest.mark.parametrize("text", ['{"sku": "A', "", "{'sku': 1}", "{}{}"])
def test_arguments_that_are_not_json_are_a_warning(text):
    messages = history(CHAT, "U", "A c1", "R c1")
    messages[1]["tool_calls"][0]["function"]["arguments"] = text
    assert told(messages) == [("warning", "broken-arguments", 1)]


def test_items_from_model_dump_are_a_warning_and_the_items_themselves_are_not():
    question, call, result = history(RESPONSES, "U", "A c1", "R c1")
    reasoning = ResponseReasoningItem(id="rs_1", type="reasoning", summary=[])
    output = [reasoning, ResponseFunctionToolCall(id="fc_1", **call)]
    assert check([question, *output, result]) == []
    dumped = [question, *(item.model_dump() for item in output), result]
    assert told(dumped) == [("warning", "dumped-item", 1), ("warning", "dumped-item", 2)]


@pytest.mark.parametrize("change", ["system", "tools", "messages"])
def test_the_default_claude_model_refuses_stale_thinking_until_it_is_removed(change):
    create, body = sim.anthropic_client().messages.create, request(ANTHROPIC, system="Be brief.")
    thinking, *said = create(**body).content
    reply = {"role": "assistant", "content": [thinking, *said]}
    results = [f"R {block.id}" for block in said if block.type == "tool_use"]
    body["messages"] += [reply, *history(ANTHROPIC, *results, "U")]
    create(**body)
    body[change] = {
        "system": "Be kind.",
        "tools": [*body["tools"], tool(ANTHROPIC, name="price")],
        "messages": [{"role": "user", "content": "Other words."}, *body["messages"][1:]],
    }[change]
    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        create(**body)
    reply["content"] = said
    assert create(**body).content


@pytest.mark.parametrize("option", [{"betas": ["x"]}, {"workspace_id": "w1"}, {"timeout": 3}])
def test_the_sdks_options_are_arguments_and_are_refused_in_a_body(option):
    assert check(request(ANTHROPIC, **option)) == []
    with pytest.raises(anthropic.BadRequestError, match="Extra inputs are not permitted"):
        sim.anthropic_client().messages.create(**request(ANTHROPIC), extra_body=option)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("openai.gpt-6-luna", "gpt-6-luna"),
        ("us.openai.gpt-5.6-sol", "gpt-5.6-sol"),
        ("openai/gpt-6-astra:nitro", "gpt-6-astra"),
        ("global.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5"),
        ("arn:aws:bedrock:r:1:inference-profile/us.anthropic.claude-opus-5-5", "claude-opus-5-5"),
        ("claude-opus-4-5@20251101", "claude-opus-4-5"),
        ("anthropic/claude-haiku-5.5", "claude-haiku-5-5"),
    ],
)
def test_a_resellers_spelling_has_its_familys_traits_but_not_its_shutdown(spelling, name):
    assert models.traits(spelling) is models.MODELS[name]
    assert request_defaults(CHAT, spelling) == request_defaults(CHAT, name)
    assert models.retirement(spelling) is None


def test_which_models_bind_thinking_and_which_formats_take_no_tools():
    names = ("claude-haiku-5-5", "claude-sonnet-5-6", "claude-opus-4-8", "gpt-6-luna")
    assert [models.binds_thinking(name) for name in names] == [True, True, False, False]
    assert models.formats_without_tools("openai.gpt-6-astra") == [CHAT]
    assert models.formats_without_tools("gpt-6-luna") == []


@every_api
@pytest.mark.parametrize("other", APIS)
def test_a_picture_in_a_result_needs_the_formats_own_block_and_is_never_for_chat(api, other):
    messages = history(api, "U", "A c1", "R c1")
    result = messages[2]["content"][0] if api == ANTHROPIC else messages[2]
    result["output" if api == RESPONSES else "content"] = [PICTURES[other]]
    assert bool(errors(messages, api)) == (api != other or api == CHAT)
    result["output" if api == RESPONSES else "content"] = "See the picture."
    messages.append({"role": "user", "content": [PICTURES[other]]})
    assert bool(errors(messages, api)) == (api != other)


def test_a_picture_of_a_type_that_messages_lacks_is_refused():
    source = PICTURES[ANTHROPIC]["source"] | {"media_type": "image/svg+xml"}
    assert errors([{"role": "user", "content": [{"type": "image", "source": source}]}]) == [
        "wrong-shape"
    ]


def test_four_breakpoints_pass_wherever_they_are():
    body = request(
        ANTHROPIC, *("U", "A c1", "R c1"), system=[{"type": "text", "text": "Hi."} | CACHED]
    )
    for block in (body["tools"][0], *(message["content"][0] for message in body["messages"][1:])):
        block |= CACHED
    assert check(body) == []
    assert told(body | CACHED) == [("warning", "too-many-breakpoints", 2)]
    body["messages"][0]["content"] = body["system"]
    assert errors(body) == ["too-many-breakpoints"]
    assert errors(request(ANTHROPIC, cache_control={"type": "ephemeral", "ttl": "2h"})) == [
        "wrong-shape"
    ]


@pytest.mark.parametrize("api", [CHAT, RESPONSES])
def test_anthropics_own_fields_are_not_openais(api):
    marked = request(api, tools=[tool(api) | CACHED | {"input_examples": [{"sku": "A1"}]}])
    assert told(marked, api) == [("warning", "stray-key", None)]
    assert refusal(request(api, container="c1"), api) and refusal(request(api, **CACHED), api)


def test_deferred_tools_examples_and_a_container_pass_on_messages():
    extra = tool(ANTHROPIC, name="price") | DEFERRED | {"input_examples": [{"sku": "A1"}]}
    assert check(request(ANTHROPIC, tools=[tool(ANTHROPIC), extra], container="c1")) == []


@every_api
@pytest.mark.parametrize("other", [CHAT, RESPONSES])
@pytest.mark.parametrize("mode", ["auto", "any"])
def test_allowed_tools_has_one_shape_for_each_openai_format(api, other, mode):
    allowed = {"mode": mode, "tools": [WIRES[other].write_choice("stock", None)["tool_choice"]]}
    choice = {"type": "allowed_tools"} | ({"allowed_tools": allowed} if other == CHAT else allowed)
    assert bool(check(request(api, tool_choice=choice), api)) == (api != other or mode == "any")


@every_api
def test_a_provider_runs_only_its_own_tools(api):
    searches = {
        RESPONSES: {"type": "web_search"},
        ANTHROPIC: {"type": "web_search_20250305", "name": "web_search"},
    }
    for owner, search in searches.items():
        assert bool(errors(request(api, tools=[search]), api)) == (api != owner)


def test_every_tool_that_the_anthropic_sdk_lists_passes():
    listed = [get_type_hints(one) for one in get_args(anthropic.types.beta.BetaToolUnionParam)]
    built_in = [hints for hints in listed if "input_schema" not in hints]
    assert len(built_in) > 10
    for hints in built_in:
        name = {"name": get_args(hints["name"])[0]} if "name" in hints else {}
        for kind in get_args(hints["type"]):
            assert check({"tools": [{"type": kind} | name]}, ANTHROPIC) == []
