import random
import re
from dataclasses import replace
from datetime import date
from typing import get_args

import openai
import pytest
from rule_examples import ANTHROPIC, APIS, CHAT, RESPONSES, closed, errors, history, request, tool

from toolkit import Model, Registry, Transcript, sim
from toolkit import steps as run_steps
from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import dumps
from toolkit.formats.requests import WIRES
from toolkit.formats.values import Edit, Exchange
from toolkit.rules import check, error_body, models, reasons, refusal, request_defaults, stamps
from toolkit.rules.request import PARAMETERS

every_api = pytest.mark.parametrize("api", APIS)


@every_api
def test_a_trimmed_history_names_the_message_the_call_and_the_cure(api):
    (problem,) = check(history(api, "U", "A c1", "R c1", "A", "U")[-3:])
    assert (problem.severity, problem.rule, problem.index) == ("error", "orphan-result", 0)
    assert problem.path.startswith(f"{WIRES[api].HISTORY}[0]")
    assert "message 0" in problem.message and "c1" in problem.message
    assert "trim whole exchanges" in problem.fix


@every_api
def test_a_second_result_names_both_positions_and_the_likely_cause(api):
    (problem,) = check(history(api, "U", "A c1", "R c1", "R c1"))
    assert (problem.rule, problem.index) == ("duplicate-result", 3)
    assert "[2]" in problem.message and "[3]" in problem.message
    assert "did you re-run this cell?" in problem.fix


@every_api
@pytest.mark.parametrize(
    "steps",
    [
        ("U", "U"),
        ("A", "U"),
        ("U", "A"),
        ("U", "A c1 c2", "R c2 c1"),
        ("U", "A c1 c2", "R c1", "R c2", "U"),
        ("U", "A", "A c1", "R c1", "A c2", "R c2"),
    ],
)
def test_unusual_but_legal_histories_pass(api, steps):
    assert check(history(api, *steps), api) == []


def test_a_late_result_is_legal_only_on_responses():
    late = ("U", "A c1", "U", "A", "R c1")
    assert errors(history(RESPONSES, *late)) == []
    for api in (CHAT, ANTHROPIC):
        assert errors(history(api, *late)) == ["unanswered-call", "orphan-result"]
        assert "straight after message 1" in check(history(api, *late))[1].message


def test_an_id_may_come_again_in_a_later_round_except_on_anthropic():
    twice = ("U", "A c1", "R c1", "A c1", "R c1")
    found = [errors(history(api, *twice)) for api in APIS]
    assert found == [[], [], ["duplicate-call-id"]]


def test_a_result_paired_on_the_item_id_is_told_so():
    items = history(RESPONSES, "U", "A c1", "R fc_1")
    items[1]["id"] = "fc_1"
    assert "pair on its `call_id`" in check(items)[0].message


def test_calls_that_are_on_the_server_need_not_be_in_the_request():
    assert errors(request(RESPONSES, "R c1", previous_response_id="resp_1")) == []
    assert errors(request(ANTHROPIC, "R c1", thread={"type": "continue"})) == []


def test_a_running_result_keeps_its_call_open():
    body = request(ANTHROPIC, "U", "A c1", "R c1", "A", "R c1")
    body["tools"].append({"type": "wait_20261101", "name": "wait"})
    assert errors(body) == ["orphan-result"]
    body["messages"][2]["content"][0]["status"] = "running"
    assert check(body) == []


@every_api
def test_a_partial_request_and_a_transcript_are_checked_as_far_as_they_go(api):
    assert check({"tools": [tool(api)], WIRES[api].HISTORY: history(api, "U")}) == []
    chat = Transcript.from_messages(history(api, "U", "A c1"), api)
    assert errors(chat) == ["unanswered-call"]


def test_sdk_objects_are_read_as_they_would_be_sent():
    from openai.types.chat import ChatCompletionMessage

    question, call, result = history(CHAT, "U", "A c1", "R c1")
    reply = ChatCompletionMessage(**call)
    assert check([question, reply, result]) == []
    assert errors([question, reply]) == ["unanswered-call"]


@every_api
@pytest.mark.parametrize("other", APIS)
def test_another_formats_history_tools_and_choice_are_refused(api, other):
    bodies = [
        request(api) | {WIRES[api].HISTORY: history(other, "U", "A c1", "R c1")},
        request(api, tools=[tool(other)]),
        request(api, **WIRES[other].write_choice("stock", None)),
    ]
    assert [bool(errors(body, api)) for body in bodies] == [api != other] * 3


def test_the_published_openai_example_is_refused_until_it_is_repaired():
    weather = closed(city={"type": "string"}, unit={"type": "string", "enum": ["C", "F"]})
    search = closed(query={"type": "string"}, num_results={"type": "integer", "default": 5})
    body = {
        "model": "gpt-5.6-luna",
        "messages": history(CHAT, "S", "U"),
        "tools": [
            tool(CHAT, weather | {"required": ["city"]}, True, "weather"),
            tool(CHAT, search | {"required": ["query"]}, True, "search"),
        ],
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "temperature": 0.0,
    }
    faults = ["strict-optional"] * 2 + ["tools-with-reasoning", "temperature-with-reasoning"]
    assert errors(body) == faults
    create = sim.openai_client().chat.completions.create
    with pytest.raises(openai.BadRequestError) as refused:
        create(**body)
    said = refused.value.body["message"]
    for fragment in ("'unit'", "'num_results'", "with reasoning_effort", "Only the default (1)"):
        assert fragment in said
    tools = [tool(CHAT, weather, True, "weather"), tool(CHAT, search, True, "search")]
    assert create(**body | {"tools": tools, "reasoning_effort": "none"}).choices[0].message.content


def test_sampling_is_refused_only_under_the_api_version_that_dropped_it():
    body = request(ANTHROPIC, temperature=0.5)
    assert [problem.severity for problem in check(body)] == ["warning"]
    assert refusal(body, ANTHROPIC, {"anthropic-version": "2023-06-01"}) is None
    assert refusal(body, ANTHROPIC, {"anthropic-version": "2026-10-21"})[0] == 400


def test_a_parameter_of_another_format_is_given_its_name_here():
    assert check(request(RESPONSES, max_tokens=50))[0].fix == "Use `max_output_tokens`."


@pytest.mark.parametrize("model", ["gpt-9", "gpt-6-luna-tuned", "llama3.2", "claude-opus-9"])
def test_an_unknown_model_has_no_model_rules(model):
    assert check(request(CHAT, model=model, reasoning_effort="high", temperature=0), CHAT) == []
    assert check(request(ANTHROPIC, "U", "A", model=model, tool_choice={"type": "any"})) == []
    assert (request_defaults(CHAT, model), models.retirement(model)) == ({}, None)


@pytest.mark.parametrize("model", models.MODELS)
def test_the_defaults_make_tools_work_on_every_model_that_can_take_them(model):
    api = ANTHROPIC if model.startswith("claude") else CHAT
    body = {"model": model, "tools": [tool(api)]} | request_defaults(api, model)
    assert errors(body, api) == (["tools-with-reasoning"] if model == "gpt-6-astra" else [])
    assert request_defaults(RESPONSES, model) == {}


def test_an_unconfirmed_model_rule_is_a_warning():
    (problem,) = check(request(ANTHROPIC, model="claude-opus-5-6", tool_choice={"type": "any"}))
    assert (problem.severity, problem.rule) == ("warning", "forced-choice")


def test_which_requests_get_reasoning():
    assert reasons(request(RESPONSES)) and reasons(request(ANTHROPIC))
    assert not reasons(request(CHAT)) and not reasons({"model": "gpt-5.4-2026-03-05"})
    assert not reasons(request(RESPONSES, reasoning={"effort": "none"}))
    assert not reasons(request(ANTHROPIC, thinking={"type": "disabled"}))
    assert reasons({"model": "claude-haiku-4-5", "thinking": {"type": "enabled"}})


def test_retirement_dates():
    assert models.retirement("gpt-4o-2024-08-06") == date(2027, 1, 14)
    assert models.retirement("gpt-4o-2024-05-13") == date(2026, 10, 23)
    assert models.retirement("claude-opus-4-5-20251101") == date(2027, 1, 22)
    assert models.retirement("claude-3-haiku-20240307") <= models.FACTS["checked"]
    (problem,) = check(request(ANTHROPIC, model="claude-3-sonnet-20240229"))
    assert "is retired" in problem.message and "TOOLKIT_ANTHROPIC_MODEL" in problem.fix


def test_the_tables_keep_up_with_the_installed_sdks():
    from anthropic.types import Model
    from anthropic.types.beta import message_create_params
    from openai.types.chat import completion_create_params
    from openai.types.responses import response_create_params

    listed = {
        CHAT: completion_create_params.CompletionCreateParamsStreaming,
        RESPONSES: response_create_params.ResponseCreateParamsStreaming,
        ANTHROPIC: message_create_params.MessageCreateParamsStreaming,
    }
    for api, params in listed.items():
        assert params.__annotations__.keys() <= {
            *PARAMETERS[api]["known"],
            *PARAMETERS[api]["sdk_options"],
        }
    current = get_args(get_args(Model)[0])
    assert current and not any(
        re.fullmatch(models.FACTS["delisted"], models.family(m)) for m in current
    )


def with_thinking(model="claude-sonnet-5-6"):
    body = request(ANTHROPIC, "U", "A c1", "R c1", "A c2", "R c2", model=model, system="Be brief.")
    for index in (1, 3):
        block = stamps.thinking_block(body | {"messages": body["messages"][:index]}, "Look.")
        body["messages"][index]["content"].insert(0, block)
    return body


def test_echoed_nulls_and_moved_cache_marks_are_not_edits():
    body, mark = with_thinking(), {"cache_control": {"type": "ephemeral"}}
    body["system"] = [{"type": "text", "text": "Be brief."} | mark]
    body["tools"][0] |= mark
    body["messages"][0]["content"] = [{"type": "text", "text": "Some words."} | mark]
    body["messages"][1]["content"][1] |= {"caller": None, "toolset_name": None}
    assert check(body) == []


def test_an_edit_before_a_thinking_block_depends_on_the_model():
    def severities(model, **fields):
        body = with_thinking(model) | fields
        body["messages"][2]["content"][0]["content"] = "5"
        return [(problem.severity, problem.index) for problem in check(body)]

    def asking(behaviour):
        return {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": behaviour}}

    assert severities("claude-sonnet-5-6") == [("error", 3)]
    assert severities("claude-haiku-5-5") == [("warning", 3)]
    assert severities("claude-haiku-5-5", thinking=asking("error")) == [("error", 3)]
    assert severities("claude-sonnet-5-6", thinking=asking("drop_block")) == []
    assert severities("claude-opus-4-8") == []


def test_items_that_the_simulator_did_not_issue_are_not_judged():
    body = with_thinking() | {"system": "Changed."}
    for index in (1, 3):
        body["messages"][index]["content"][0] |= {"signature": "EqQBCkYI", "thinking": "Edited."}
    assert check(body) == []
    items = history(RESPONSES, "U", "A c1", "R c1")
    for item_id in ("fc_68c42d", *stamps.item_ids(["function_call"], "no reasoning")):
        items[1]["id"] = item_id
        assert check(items) == []


def test_error_bodies():
    assert error_body(CHAT, 503, "Down.")["error"]["type"] == "server_error"
    assert error_body(ANTHROPIC, 400, "No.", error_code="x")["error"] == {
        "type": "invalid_request_error",
        "message": "No.",
        "details": {"error_code": "x"},
    }


def test_problems_display_as_text_and_as_escaped_html():
    problems = check(history(CHAT, "R <b>$5"))
    assert repr(problems).startswith("1 error.") and "Fix: " in repr(problems)
    html = problems._repr_html_()
    assert "&lt;b&gt;$5" in html and "<b>$5" not in html and "mathjax_ignore" in html
    assert repr(check([])) == "No problems found."
    assert "No problems found." in check([])._repr_html_()


def test_what_cannot_be_sent_is_a_problem_and_an_unknown_format_is_an_error():
    circle = []
    circle.append(circle)
    for given in (None, 3, circle, [{"role": "user", "content": "\ud800"}]):
        assert errors(given) == ["unreadable"]
    with pytest.raises(ToolkitError, match="openai-chat"):
        check([], "openai")


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@every_api
def test_on_any_json_check_answers_and_the_simulator_refuses_its_errors(api):
    chance = random.Random(4)
    for _ in range(600):
        body = request(api, "U", "A c1 c2", "R c1 c2", tools=[tool(api, strict=True)])
        body |= WIRES[api].write_choice("stock", False)
        for _ in range(chance.randint(1, 3)):
            holder, key = chance.choice(list(slots(body)))
            holder[key] = chance.choice([None, True, 0, 1.5, "", "x", [], {}, [[]], [{}], {"a": 1}])
        assert all(problem.message and problem.fix for problem in check(body))
        assert not errors(body, api) or refusal(body, api, {})


@pytest.mark.parametrize("field", ["properties", "required"])
def test_a_null_that_the_sdk_allows_in_a_schema_is_only_a_warning(field):
    tool = {"name": "f", "input_schema": {"type": "object", field: None}}
    assert [p.severity for p in check({"tools": [tool]}, "anthropic")] == ["warning"]


def test_empty_text_inside_a_result_is_a_warning():
    messages = history(ANTHROPIC, "U", "A c1", "R c1")
    messages[2]["content"][0]["content"] = [{"type": "text", "text": ""}]
    assert [(p.severity, p.rule) for p in check(messages)] == [("warning", "empty-text")]


def logged(api, *exchanges):
    """A transcript of one round and a question, with requests given as the fields of exchanges."""
    messages = history(api, "U", "A c1", "R c1", "A", "U")
    fields = request(api)
    del fields[WIRES[api].HISTORY]
    log = tuple(Exchange(dumps(fields), WIRES[api].HISTORY, **one) for one in exchanges)
    return replace(Transcript.from_messages(messages, api), log=log)


@every_api
def test_a_transcript_is_checked_as_it_was_sent_and_blames_its_own_message(api):
    trimmed = {"sent": 5, "status": 400, "failed": True, "edits": (Edit(0, 2),)}
    assert check(logged(api, {"sent": 3, "status": 200, "added": 1})) == []
    for later in ([], [{"sent": 5, "status": 500, "failed": True}]):
        (problem,) = check(logged(api, trimmed, *later))
        assert (problem.rule, problem.index) == ("orphan-result", 2)
        assert problem.path.startswith(f"{WIRES[api].HISTORY}[0]")


@every_api
def test_a_run_under_way_has_no_problem_at_any_step(api):
    def stock(sku: str) -> int:
        """Count a product."""
        return 4

    script = [sim.call("stock", sku="A1"), "Four."]
    chats = list(run_steps(Model(api, script=script), Registry([stock]), "How many?"))
    assert any(chat.open_calls for chat in chats) and chats[-1].status == "answered"
    assert [check(chat) for chat in chats] == [[]] * len(chats)


def test_a_final_reply_is_a_prefill_only_in_a_whole_request():
    body = request(ANTHROPIC, "U", "A")
    assert errors(Transcript.from_messages(body)) == ["prefill"]
    del body["max_tokens"]
    assert check(Transcript.from_messages(body)) == []
