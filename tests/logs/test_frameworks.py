"""LangChain's messages, from LangChain itself, and OpenTelemetry's, written to its conventions."""

import json
from pathlib import Path

import pytest

from toolkit import ToolkitError, Transcript, check


def errors(chat):
    return [problem.rule for problem in check(chat) if problem.severity == "error"]


@pytest.fixture
def lc():
    return pytest.importorskip("langchain_core.messages")


@pytest.mark.parametrize("form", ["objects", "state", "model_dump", "messages_to_dict", "dumpd"])
@pytest.mark.parametrize(("provider", "api"), [("openai", "openai-chat"), ("anthropic",) * 2])
def test_langchain_messages(lc, form, provider, api):
    from langchain_core.load import dumpd

    about = {"model_provider": provider, "model_name": "some-model"}
    calls = [{"id": id, "name": "stock", "args": {"sku": id}} for id in ("A1", "B2")]
    said = [{"type": "text", "text": "Looking."}, {"type": "tool_use", "id": "A1", "input": {}}]
    messages = [
        lc.SystemMessage("Be brief."),
        lc.HumanMessage("How many?"),
        lc.AIMessage(said, tool_calls=calls, response_metadata=about),
        lc.ToolMessage("4", tool_call_id="A1", artifact=object() if form == "objects" else None),
        lc.ToolMessage("No such product", tool_call_id="B2", status="error"),
        lc.AIMessage("Four.", response_metadata=about),
    ]
    dumps = {
        "model_dump": lambda: [message.model_dump() for message in messages],
        "messages_to_dict": lambda: lc.messages_to_dict(messages),
        "dumpd": lambda: dumpd(messages),
    }
    if form in dumps:
        Path("log").write_text(json.dumps(dumps[form]()))
        chat = Transcript.load("log")
    else:
        chat = Transcript.from_messages(messages if form == "objects" else {"messages": messages})
    assert (chat.api, chat.system, chat.answer) == (api, "Be brief.", "Four.")
    assert [(c.id, json.loads(c.arguments)["sku"]) for c in chat.calls] == [
        ("A1",) * 2,
        ("B2",) * 2,
    ]
    assert [(r.content, r.is_error) for r in chat.results] == [
        ("4", False),
        ("No such product", True),
    ]
    assert (chat.settings["model"], errors(chat)) == ("some-model", [])


def test_langchain_faults_are_kept_and_what_is_left_out_is_noted(lc):
    broken = {"id": "c1", "name": "stock", "args": '{"sku', "error": None}
    messages = [
        {"role": "user", "content": "How many?"},
        lc.AIMessage([{"type": "reasoning", "reasoning": "Hm."}], invalid_tool_calls=[broken]),
        lc.HumanMessage("Well?"),
    ]
    chat = Transcript.from_messages(messages)
    assert [call.arguments for call in chat.pending] == ['{"sku']
    assert errors(chat)
    assert "'reasoning'" in chat.notes[1]


CALL = {"type": "tool_call", "id": "c1", "name": "stock", "arguments": {"sku": "A1"}}
MESSAGES = [
    {"role": "user", "parts": [{"type": "text", "content": "How many?"}]},
    {"role": "assistant", "parts": [CALL], "finish_reason": "tool_call"},
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": {"n": 4}}]},
    {"role": "assistant", "parts": [{"type": "text", "content": "Four."}], "finish_reason": "stop"},
]


def assert_counted(chat):
    assert [(call.name, call.arguments) for call in chat.calls] == [("stock", '{"sku":"A1"}')]
    assert ([r.content for r in chat.results], chat.answer) == (['{"n":4}'], "Four.")
    assert errors(chat) == []


def test_opentelemetry_messages():
    assert_counted(Transcript.from_messages(MESSAGES))


def as_otlp(spans):
    def typed(value):
        return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}

    listed = [
        {
            "startTimeUnixNano": span["start_time"],
            "attributes": [{"key": k, "value": typed(v)} for k, v in span["attributes"].items()],
        }
        for span in spans
    ]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]})


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize(
    "exported",
    [
        lambda spans: "\n".join(map(json.dumps, spans)),
        lambda spans: "\n".join(json.dumps(span, indent=4) for span in spans),
        as_otlp,
    ],
    ids=["lines", "console", "otlp"],
)
def test_opentelemetry_spans(provider, exported):
    def span(sent, operation="chat"):
        facts = {
            "operation.name": operation,
            "provider.name": provider,
            "request.model": "some-model",
            "system_instructions": '[{"type": "text", "content": "Be brief."}]',
            "tool.definitions": '[{"type": "function", "name": "stock"}]',
            "input.messages": json.dumps(MESSAGES[:sent]),
            "output.messages": json.dumps([MESSAGES[sent]]),
            "usage.input_tokens": 10 * sent,
        }
        attributes = {f"gen_ai.{name}": value for name, value in facts.items()}
        return {"start_time": str(sent), "attributes": attributes}

    Path("log").write_text(exported([span(3), span(1), span(1, "invoke_agent")]))
    chat = Transcript.load("log")
    assert_counted(chat)
    assert [exchange.usage.input_tokens for exchange in chat.exchanges] == [10, 30]
    assert (chat.system, chat.settings["model"]) == ("Be brief.", "some-model")
    assert len(chat.settings["tools"]) == 1


@pytest.mark.parametrize("api", [None, "openai-chat", "openai-responses", "anthropic"])
def test_check_never_passes_a_frameworks_messages_unread(lc, api):
    from langchain_core.load import dumpd

    asking = lc.AIMessage("", tool_calls=[{"id": "c1", "name": "stock", "args": {}}])
    messages = [lc.HumanMessage("How many?"), asking, lc.HumanMessage("Well?")]
    dumps = [[m.model_dump() for m in messages], lc.messages_to_dict(messages), dumpd(messages)]
    for given in (messages, {"messages": messages}, {"input": messages}, asking, *dumps, MESSAGES):
        problems = check(given, api)
        assert [(p.rule, p.severity) for p in problems] == [("unreadable", "error")]
        assert "Transcript.from_messages" in str(problems)
    assert errors(Transcript.from_messages(messages, api))


def test_logged_requests_that_hold_a_frameworks_messages_are_refused(lc):
    states = [{"messages": [lc.HumanMessage(text).model_dump()]} for text in ("Hi", "Bye")]
    Path("log").write_text(json.dumps(states[0]))
    assert Transcript.load("log").turns[0].text == "Hi"
    Path("log").write_text("\n".join(map(json.dumps, states)))
    with pytest.raises(ToolkitError, match=r"framework's messages.*watch\(\)"):
        Transcript.load_all("log")
