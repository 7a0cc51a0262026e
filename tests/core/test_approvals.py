"""An approval holds for one call, once, whatever is done to the transcript in between."""

import asyncio
import random
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import APIS, client_for, completion, every_api, serving

from toolkit import Model, Registry, ToolkitError, Transcript, run, sim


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


BATCH = [[sim.call("pay", amount=5), sim.call("log")], "Done."]


@pytest.fixture
def batch(tools, paid):
    @tools.add
    def log():
        paid.append("log")

    return tools


@every_api
def test_nothing_in_the_batch_runs_again_and_the_repeat_is_told_so(api, batch, paid, capsys):
    model = Model(api, script=BATCH)
    paused = run(model, batch, "Pay.")
    first, second = (run(model, batch, paused.approve()) for _ in range(2))
    assert (paid, second.results) == ([5, "log"], first.results)
    assert "already ran" in repr(second) and "already ran" not in repr(first)
    assert "pay already ran" in capsys.readouterr().out


@every_api
@pytest.mark.parametrize(
    "withdraw", [Transcript.deny, lambda c: c.say("Stop."), lambda c: c.deny().say("Stop.")]
)
def test_it_is_too_late_to_withdraw_a_call_that_has_run(api, withdraw, batch, paid):
    model = Model(api, script=BATCH)
    paused = run(model, batch, "Pay.")
    run(model, batch, paused.approve())
    late = run(model, batch, withdraw(paused)).results
    assert "already ran" in late[0].content and "Paid 5." in late[0].content
    assert "Make it again" not in late[1].content
    assert paid == [5, "log"]


@every_api
def test_an_edited_call_neither_runs_nor_gets_the_first_result(api, batch, paid):
    model = Model(api, script=[sim.call("pay", amount=54321), "Done."])
    run(model, batch, "Pay.").approve().save("paused.json")
    run(model, batch, Transcript.load("paused.json"))
    Path("paused.json").write_text(Path("paused.json").read_text().replace("54321", "50"))
    (result,) = run(model, batch, Transcript.load("paused.json")).results
    assert (paid, result.is_error) == ([54321], True)
    assert "did not run" in result.content and "Paid" not in result.content


@every_api
def test_another_registrys_tool_is_not_given_the_first_result(api):
    def bank(name):
        def pay(amount: int):
            return f"{name} paid."

        tools = Registry()
        tools.add(pay, approval=True)
        return tools

    model = Model(api, script=[sim.call("pay", amount=5), "Done."])
    approved = run(model, bank(1), "Pay.").approve()
    first, again, other = (run(model, bank(n), approved).results for n in (1, 1, 2))
    assert first == again
    assert "already ran" in other[0].content and "paid" not in other[0].content


APPROVER = """
import os, sys
from toolkit import Model, Registry, ToolkitError, Transcript, run
def pay(amount: int):
    with open("bank", "a") as bank:
        bank.write("paid ")
    if sys.argv[1] == "die":
        os._exit(0)
tools = Registry()
tools.add(pay, approval=True)
chat = Transcript.load("paused.json").approve()
print(run(Model(chat.api), tools, chat).results[0].content)
"""


@every_api
def test_two_processes_at_once_pay_once(api, tools):
    run(Model(api, script=[sim.call("pay", amount=5)]), tools, "Pay.").save("paused.json")
    command = [sys.executable, "-c", APPROVER, "live"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    outputs = [process.communicate(timeout=120)[0] for process in processes]
    assert Path("bank").read_text() == "paid "
    assert sorted("already ran" in output for output in outputs) == [False, True]


def test_a_call_whose_process_was_killed_is_not_run_again(tools, paid):
    model = Model("openai-chat", script=[sim.call("pay", amount=5), "Done."])
    paused = run(model, tools, "Pay.")
    paused.save("paused.json")
    subprocess.run([sys.executable, "-c", APPROVER, "die"], check=True, timeout=120)
    assert "outcome is unknown" in run(model, tools, paused.approve()).results[0].content
    assert paid == []


def test_nothing_runs_if_the_approval_cannot_be_noted(tools, paid, monkeypatch):
    model = Model("anthropic", script=[sim.call("pay", amount=5), "Done."])
    approved = run(model, tools, "Pay.").approve()
    Path("file").touch()
    monkeypatch.setenv("TOOLKIT_STATE_DIR", "file")
    with pytest.raises(ToolkitError, match="TOOLKIT_STATE_DIR") as caught:
        run(model, tools, approved)
    assert (paid, caught.value.transcript) == ([], approved)


@pytest.mark.parametrize("seed", range(40))
def test_whatever_is_done_no_call_runs_twice_and_every_transcript_is_true(seed):
    rng, ran = random.Random(seed), []

    def act(n: int):
        ran.append(n)
        if rng.random() < 0.25:
            raise KeyboardInterrupt
        return f"did {n}"

    def registry():  # as if its cell had been run again
        tools = Registry()
        tools.add(act, name="pay", approval=True)
        tools.add(act, name="log", concurrent=seed % 4 == 0)
        return tools

    names = rng.sample(["pay", "pay", "log", "log"], 4)
    calls = [sim.call(name, n=n, id=f"functions.{name}:{n}") for n, name in enumerate(names)]
    script = [calls, sim.forever("Done.")]
    pauses = [run(Model("openai-responses", script=script), registry(), "Go.")]
    for _ in range(20):
        chat = rng.choice(pauses)
        move = rng.choice(["approve", "approve", "deny", "say", "save", "convert", "run", "run"])
        if move in ("approve", "deny"):
            chat = getattr(chat, move)(rng.choice([None, *chat.pause.ids]))
        elif move == "say":
            chat = chat.say("Stop.")
        elif move == "save":
            chat.save("chat.json")
            chat = Transcript.load("chat.json")
        elif move == "convert":
            chat = chat.to(rng.choice(APIS))
        if move == "run" or (move in ("approve", "deny") and rng.random() < 0.5):
            try:
                chat = run(Model(chat.api, script=script), registry(), chat)
            except KeyboardInterrupt as error:
                chat = error.transcript
        if chat.pause:
            pauses.append(chat)
        assert len(ran) == len(set(ran))
        for n, result in enumerate(chat.results):
            said = result.content
            if re.search("did not run|call was not run|before this call ran", said):
                assert n not in ran
            elif "unknown" not in said:
                assert n in ran and said.endswith(f"did {n}")
