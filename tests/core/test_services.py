"""What the hosted services expect, beyond the four steps."""

import anthropic
import httpx2
import pytest
from helpers import assert_sendable, client_for, serving

from toolkit import Model, Registry, ToolkitError, Transcript, run, sim


def stock(sku: str = "A"):
    """Count a product."""
    return 4


def price():
    """Give the price."""


TOOLS = Registry([stock])
DONE = {"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"}


def talk(api, *replies):
    handler = serving(*replies)
    model = Model(api, client=client_for(api, handler))
    return run(model, TOOLS, "Go."), model, handler.requests


def said(text, **fields):
    return {"type": "message", "role": "assistant", "content": text, **fields}


def test_the_workspace_in_the_settings_goes_in_a_header(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    assert Model("anthropic").client.default_headers["anthropic-workspace-id"] == "wrkspc_1"


def test_a_key_with_no_workspace_gets_advice():
    refusal = {"error": {"message": "anthropic-workspace-id is required"}}
    with pytest.raises(anthropic.BadRequestError, match="ANTHROPIC_WORKSPACE_ID"):
        talk("anthropic", httpx2.Response(400, json=refusal))


def test_betas_and_the_workspace_are_headers():
    seen = []

    def handler(request):
        seen.append(request)
        return httpx2.Response(200, json=DONE)

    options = {"betas": ["a", "b"], "workspace_id": "w", "extra_headers": {"x-team": "t"}}
    run(Model("anthropic", client=client_for("anthropic", handler), **options), TOOLS, "Go.")
    names = ("anthropic-beta", "anthropic-workspace-id", "x-team")
    assert [seen[0].headers[name] for name in names] == ["a,b", "w", "t"]
    assert b"betas" not in seen[0].content and b"workspace" not in seen[0].content


def test_responses_are_stored_only_if_asked():
    for options, stored in (({}, False), ({"store": True}, True)):
        chat = run(Model("openai-responses", **options), TOOLS, "Hello.")
        assert chat.exchanges[0].request["store"] is stored


@pytest.mark.parametrize("change", ["tool", "system", "trim", "none"])
def test_stale_thinking_is_dropped_with_a_note(change):
    model = Model("anthropic", script=[sim.forever("Fine.")])
    chat = run(model, TOOLS, run(model, TOOLS, "One.").say("Two.")).say("Three.")
    assert "'thinking'" in str(chat.messages)
    if change == "trim":
        chat = Transcript.from_messages(chat.messages[2:], "anthropic")
    tools = Registry([stock, price]) if change == "tool" else TOOLS
    after = run(model, tools, chat, system="Be brief." if change == "system" else None)
    assert after.answer == "Fine."
    assert ("thinking was dropped" in repr(after)) == (change != "none")
    assert [e.request for e in after.exchanges[:-1]] == [e.request for e in chat.exchanges]
    assert_sendable(after)
    after.save("chat.json")
    assert Transcript.load("chat.json") == after


def test_after_a_refusal_the_advice_is_to_go_back_and_unsigned_thinking_is_not_kept():
    partial = [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Well"}]
    refusal = {"content": partial, "stop_reason": "refusal"}
    first, model, requests = talk("anthropic", DONE, refusal, DONE)
    chat = run(model, TOOLS, first.say("Something bad."))
    assert "thinking" not in str(chat.messages)
    with pytest.raises(ToolkitError, match=r"chat.fork\(2\).say"):
        _ = chat.answer
    assert run(model, TOOLS, chat.fork(2).say("Something good.")).answer == "Done."
    assert "bad" not in str(requests[-1])


def test_output_that_failed_its_schema_is_given_its_true_cause():
    chat, _, _ = talk("anthropic", DONE | {"stop_reason": "schema_enforcement_failed"})
    with pytest.raises(ToolkitError, match="did not match your schema") as caught:
        _ = chat.answer
    assert "token limit" not in str(caught.value)


def test_a_cited_answer_is_one_text():
    cited = {"type": "text", "text": "4 degrees", "citations": [{"cited_text": "4"}]}
    blocks = [{"type": "text", "text": "It is "}, cited, {"type": "text", "text": "."}]
    assert talk("anthropic", DONE | {"content": blocks})[0].answer == "It is 4 degrees."


def test_commentary_is_not_the_answer():
    remark, final = said("Looking.", phase="commentary"), said("Four.", phase="final_answer")
    assert talk("openai-responses", {"output": [remark, final]})[0].answer == "Four."
    chat, _, requests = talk("openai-responses", {"output": [remark]}, {"output": [final]})
    assert (chat.answer, requests[1]["input"][1]) == ("Four.", remark)


def test_a_container_is_sent_back_with_the_results():
    use = {"type": "tool_use", "id": "c1", "name": "stock", "input": {}}
    reply = {"content": [use], "stop_reason": "tool_use", "container": {"id": "container_1"}}
    _, _, requests = talk("anthropic", reply, DONE)
    assert [request.get("container") for request in requests] == [None, "container_1"]


@pytest.mark.parametrize("approve", [True, False])
def test_a_hosted_tool_that_asks_for_approval_pauses_the_run(approve):
    asked = {"type": "mcp_approval_request", "id": "r1", "name": "stock", "arguments": "{}"}
    done = {"output": [said("Done.")]}
    paused, model, requests = talk("openai-responses", {"output": [asked]}, done, done)
    assert (paused.status, paused.waiting[0].name) == ("needs_approval", "stock")
    decided = paused.approve() if approve else paused.deny(reason="No.")
    chat = run(model, TOOLS, decided)
    response = {"type": "mcp_approval_response", "approval_request_id": "r1", "approve": approve}
    assert requests[1]["input"][-1].items() >= response.items()
    chat.save("chat.json")
    assert (chat.answer, Transcript.load("chat.json")) == ("Done.", chat)
    run(model, TOOLS, decided)
    assert requests[2]["input"][-1]["approve"] is False


def test_cached_tokens_are_read():
    usage = {"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300}
    assert talk("anthropic", DONE | {"usage": usage})[0].exchanges[0].usage == (321, 0, 20, 300)
    usage = {"input_tokens": 21, "input_tokens_details": {"cached_tokens": 20}}
    chat = talk("openai-responses", {"output": [], "usage": usage})[0]
    assert chat.exchanges[0].usage == (21, 0, 20, 0)


def test_a_reply_too_long_to_wait_for_is_refused_before_it_is_paid_for():
    with pytest.raises(ToolkitError, match="stream=True"):
        Model("anthropic", max_tokens=64_000)
    assert run(Model("anthropic", max_tokens=64_000, stream=True), TOOLS, "Hello.").answer
