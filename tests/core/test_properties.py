import copy
import json
import random
import sys
from contextlib import suppress
from pathlib import Path

import anthropic
import openai
import pytest
from helpers import APIS, assert_sendable, client_for, every_api, serving

from toolkit import Model, Registry, ToolkitError, Transcript, check, run, sim, steps


def make_tools():
    def act(how: str):
        if how == "stop":
            raise KeyboardInterrupt
        return {"exit": sys.exit, "long": lambda: "x" * 999, "empty": str, "fine": dict}[how]()

    def pay(amount: int):
        return amount

    tools = Registry([act], max_result_chars=300)
    tools.add(pay, approval=True)
    return tools


def random_reply(rng):
    def call():
        name, arguments = rng.choice(
            [("act", {"how": how}) for how in ("fine", "exit", "long", "empty", "raise", "stop")]
            + [("pay", {"amount": 1})] * 3
            + [("pay", {"amount": True}), ("act", '{"how'), ("act", "[]"), ("no such.tool", {})]
        )
        return sim.call(name, arguments, id=rng.choice([None, None, None, "same", ""]))

    calls = ["Let me see."] * rng.randrange(2) + [call() for _ in range(rng.randint(1, 3))]
    faults = [sim.cut_off(calls), sim.cut_off("It"), sim.dropped(calls), sim.refusal("No.")]
    return rng.choice([calls] * 6 + ["Done.", "Done.", sim.http_error(500), *faults])


def snapshot(chat):
    exchanges = [(e.request, e.status, e.reply) for e in chat.exchanges]
    return chat.messages, exchanges, chat.status, chat.results, chat.system


@pytest.mark.parametrize("seed", range(40))
def test_whatever_happens_requests_are_valid_and_the_past_is_fixed(seed):
    rng, tools = random.Random(seed), make_tools()
    chat = Transcript(rng.choice(APIS)).say("Go.")
    seen = [(chat, snapshot(chat))]
    for _ in range(14):
        move = rng.choice(["run"] * 6 + ["fork", "save", "say", "convert", "return"])
        if move == "fork":
            first = next(turn.stop for turn in chat.turns if turn.role == "user")
            chat = chat.fork(rng.randint(first, len(chat.messages)))
        elif move == "save":
            chat.save("chat.json")
            assert snapshot(Transcript.load("chat.json")) == snapshot(chat)
            chat = Transcript.load("chat.json")
        elif move == "convert":
            chat = chat.to(rng.choice(APIS))
        elif move == "return":
            chat = rng.choice(seen)[0]
        elif move == "say" or chat.status in ("answered", "cut_off", "refused"):
            chat = chat.say("More.")
        elif chat.status == "needs_approval":
            chat = rng.choice([chat.approve, chat.deny])(rng.choice([None, chat.waiting[0].id]))
        if move == "run":
            script = [random_reply(rng) for _ in range(60)]
            model = Model(chat.api, script=script, stream=rng.random() < 0.4)
            try:
                for step in steps(
                    model, tools, chat, system=rng.choice([None, "A."]), max_rounds=3
                ):
                    seen.append((chat := step, snapshot(step)))
            except (KeyboardInterrupt, openai.APIError, anthropic.APIError) as error:
                chat = error.transcript
                assert getattr(error, "status_code", 500) in (200, 500)
        assert_sendable(chat)
        seen.append((chat, snapshot(chat)))
    assert all(snapshot(earlier) == state for earlier, state in seen)


JUNK = [
    None,
    True,
    -1,
    10**30,
    1.5,
    "",
    "x",
    "tool_use",
    "function_call",
    [],
    {},
    [None],
    [{}],
    [[]],
]


def mutated(value, rng):
    value = copy.deepcopy(value)
    places = []

    def collect(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            places.append((node, key))
            if isinstance(node[key], dict | list):
                collect(node[key])

    collect(value)
    for node, key in rng.sample(places, rng.randint(1, 3)):
        with suppress(LookupError):
            if rng.random() < 0.25:
                del node[key]
            else:
                node[key] = copy.deepcopy(rng.choice(JUNK))
    return value


def use(chat):
    assert repr(chat)
    assert chat._repr_html_()
    check(chat.messages, chat.api)
    for api in APIS:
        chat.say("More.").to(api).save("again.json")
        assert Transcript.load("again.json").status == "awaiting_model"
    assert all(exchange.request for exchange in chat.exchanges)


SCRIPT = [["Hm.", sim.call("act", how="fine"), sim.call("act", how="raise")], "Done."]


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_mutated_replies_fail_only_with_clear_errors(api, stream):
    rng, tools, simulated = random.Random(api), make_tools(), Model(api, script=SCRIPT)
    first, final = run(simulated, tools, "Go.").exchanges
    body = first.request | {"stream": stream}
    text = simulated.client.post(simulated.wire.PATH, body=body, cast_to=bytes).decode()
    events = [json.loads(line[5:]) for line in text.splitlines() if line.startswith("data: {")]
    replies = []
    client = client_for(api, lambda request: serving(replies.pop())(request))
    model, survived = Model(api, client=client, stream=stream), 0
    for _ in range(150):
        reply = mutated(events or first.reply, rng)
        replies.append([e for e in reply if isinstance(e, dict)] if stream else reply)
        with suppress(ToolkitError):
            use(run(model, tools, "Go.", max_rounds=1))
            survived += 1
    assert survived > 75


@every_api
def test_mutated_files_fail_only_with_clear_errors(api):
    rng, chat = random.Random(api), run(Model(api, script=SCRIPT), make_tools(), "Go.", system="A.")
    chat.save("chat.json")
    saved = json.loads(Path("chat.json").read_bytes())
    outcomes = set()
    for _ in range(250):
        data = json.dumps(mutated(rng.choice([saved, chat.exchanges[-1].request]), rng)).encode()
        if rng.random() < 0.1:
            data = data[: rng.randrange(len(data))] + rng.randbytes(rng.randrange(3))
        Path("chat.json").write_bytes(data)
        try:
            loaded = Transcript.load("chat.json")
        except ToolkitError:
            outcomes.add("refused")
        else:
            use(loaded)
            outcomes.add("opened")
    assert outcomes == {"refused", "opened"}
