"""An approval holds for one call, once, whatever is done to the transcript in between."""

import asyncio
import threading

import pytest
from helpers import client_for, completion, every_api, serving

from toolkit import Model, Registry, Transcript, run, sim


@pytest.fixture
def paid():
    return []


@pytest.fixture
def tools(paid):
    registry = Registry()

    @registry.add(approval=True)
    def pay(amount: int):
        paid.append(amount)
        return f"Paid {amount}."

    return registry


def test_a_change_of_format_that_renames_the_id_does_not_run_it_again(tools, paid):
    script = [sim.call("pay", amount=1, id="functions.pay:0"), "Done."]
    model = Model("openai-responses", script=script)
    paused = run(model, tools, "Pay.")
    run(model, tools, paused.approve())
    moved = run(Model("anthropic", script=script), tools, paused.to("anthropic").approve())
    assert moved.calls[0].id != paused.calls[0].id
    assert (paid, moved.results[0].content) == ([1], "Paid 1.")


@pytest.mark.parametrize("call_id", ["same", ""])
def test_imported_calls_that_share_an_id_each_get_their_own_result(tools, call_id):
    calls = [
        {"id": call_id, "function": {"name": "pay", "arguments": f'{{"amount": {n}}}'}}
        for n in (1, 2)
    ]
    said = [{"role": "user", "content": "Pay."}, {"role": "assistant", "tool_calls": calls}]
    client = client_for("openai-chat", serving(completion(content="Done.")))
    model = Model("openai-chat", client=client)
    paused = run(model, tools, Transcript.from_messages(said))
    done = run(model, tools, paused.approve())
    assert [result.content for result in done.results] == ["Paid 1.", "Paid 2."]


@every_api
def test_a_denial_keeps_its_reason_when_the_user_speaks_next(api, tools):
    paused = run(Model(api, script=[sim.call("pay", amount=1)]), tools, "Pay.")
    (result,) = paused.deny(reason="Too dear.").say("Find another.").results
    assert result.content.endswith("Do not retry. Reason: Too dear.")


def test_a_cancelled_call_still_reads_as_timed_out_when_approved_again():
    tools, cancelled = Registry(), threading.Event()

    @tools.add(approval=True, timeout=0.2)
    async def pay():
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    model = Model("anthropic", script=[sim.call("pay"), "Done."])
    paused = run(model, tools, "Pay.")
    first = run(model, tools, paused.approve())
    assert cancelled.wait(10)
    assert run(model, tools, paused.approve()).results == first.results
    assert "timed out" in first.results[0].content
