"""Lists of exchanges, sorted into conversations."""

import json
import random

import pytest
from helpers import APIS, every_api

from toolkit import Transcript
from toolkit.formats import wire_for
from toolkit.formats.values import Call, Result, Turn
from toolkit.logs import HttpExchange, conversations, pack, unpack

OVERLOADED = {"error": {"message": "Try again later."}}


def body(api, turn, reply_id="r"):
    said = wire_for(api).write_turn(turn)
    if api == "openai-chat":
        return {"id": reply_id, "choices": [{"message": said[0], "finish_reason": "stop"}]}
    if api == "openai-responses":
        return {"id": reply_id, "output": said, "status": "completed"}
    content = said[0]["content"] if turn.calls else [{"type": "text", "text": turn.text}]
    return {"id": reply_id, "content": content, "stop_reason": "end_turn"}


class Agent:
    """Keeps a history, as a program would, and logs what it sends."""

    def __init__(self, api, log, keep=None):
        self.api, self.wire, self.log, self.keep = api, wire_for(api), log, keep
        self.history, self.requests = [], []

    def say(self, text, role="user"):
        self.history += self.wire.write_turn(Turn(role, text))

    def send(self, turn=None, sent=None, reply_id="r", **fields):
        sent = sent or self.history[-self.keep if self.keep else 0 :]
        request = json.loads(json.dumps({"model": "m", **fields, self.wire.HISTORY: sent}))
        self.requests.append(request)
        if turn is None:
            self.log.append(HttpExchange(self.wire.PATH, request, 503, OVERLOADED))
            return
        reply = body(self.api, turn, reply_id)
        self.log.append(HttpExchange(self.wire.PATH, request, 200, json.dumps(reply)))
        self.history += self.wire.read_reply(reply).messages

    def answer(self, *ids, content="4"):
        self.history += self.wire.write_results([Result(id, content) for id in ids], ())


def calls(*ids):
    return Turn("assistant", calls=tuple(Call(id, "stock", '{"sku":"A1"}') for id in ids))


def text(said):
    return Turn("assistant", said)


def requests_of(chat):
    return [exchange.request for exchange in chat.exchanges]


def shop(agent, name, chance):
    """Yields after each request, so that other agents can take a turn."""
    for question in range(chance.randint(1, 3)):
        agent.say(f"Question {question} from {name}")
        for round in range(chance.randint(0, 3)):
            while chance.random() < 0.2:
                yield agent.send()
            # The same ids in every conversation, as the simulator gives.
            ids = [f"c{question}{round}{n}" for n in range(chance.randint(1, 2))]
            yield agent.send(calls(*ids))
            agent.answer(*ids, content=f"4 for {name}")
        yield agent.send(text("Done."))


@pytest.mark.parametrize("seed", range(40))
def test_interleaved_trimmed_and_retried_conversations_come_apart(seed):
    chance, log = random.Random(seed), []
    agents = [Agent(chance.choice(APIS), log, chance.choice([None, 5, 6, 9])) for _ in range(6)]
    running = [shop(agent, f"shop {n}", chance) for n, agent in enumerate(agents)]
    while running:
        if next(steps := chance.choice(running), "over") == "over":
            running.remove(steps)
    chats = conversations(Transcript, log)
    found = sorted(json.dumps([chat.messages, requests_of(chat)]) for chat in chats)
    assert found == sorted(json.dumps([agent.history, agent.requests]) for agent in agents)
    assert all(unpack(Transcript, json.loads(pack(chat)), "") == chat for chat in chats)


@every_api
def test_identical_openings_are_separate_conversations(api):
    log = []
    agents = [Agent(api, log) for _ in range(3)]
    for agent in agents:
        agent.say("How many?")
        agent.send(calls("c1"))
    for number, agent in enumerate(agents):
        agent.answer("c1", content=str(number))
        agent.send(text(f"We have {number}."))
    chats = conversations(Transcript, log)
    stories = sorted((c.results[0].content, c.answer, len(c.exchanges)) for c in chats)
    assert stories == [(str(n), f"We have {n}.", 2) for n in range(3)]


@every_api
def test_a_second_try_from_an_earlier_point_is_a_branch(api):
    agent = Agent(api, [])
    agent.say("How many?")
    agent.send(calls("c1"))
    earlier = list(agent.history)
    for content in ("4", "5"):
        agent.history = list(earlier)
        agent.answer("c1", content=content)
        agent.send(text(f"We have {content}."))
    chats = conversations(Transcript, agent.log)
    assert [(c.results[0].content, c.answer) for c in chats] == [(n, f"We have {n}.") for n in "45"]


@every_api
def test_an_edited_result_is_shown_on_the_requests_that_changed_it(api):
    agent = Agent(api, [])
    agent.say("How many?")
    for id in ("c1", "c2"):
        agent.send(calls(id))
        agent.answer(id)
    agent.history[2] = agent.wire.write_results([Result("c1", "[cleared]")], ())[0]
    agent.send(calls("c3"))
    agent.answer("c3")
    agent.send(text("Done."))
    (chat,) = conversations(Transcript, agent.log)
    assert [result.content for result in chat.results] == ["4", "4", "4"]
    assert [[edit[:2] for edit in e.edits] for e in chat.log] == [[], [], [(2, 3)], [(2, 3)]]
    assert requests_of(chat) == agent.requests
    assert pack(chat).count("[cleared]") == 1
    assert unpack(Transcript, json.loads(pack(chat)), "") == chat


@every_api
def test_calls_sent_back_under_new_ids_still_meet_their_results(api):
    agent = Agent(api, [])
    agent.say("How many?")
    agent.send(calls("c1", "c2"))
    agent.history[1:] = agent.wire.write_turn(calls("mine1", "mine2"))
    agent.answer("mine1", "mine2")
    agent.send(text("Done."))
    (chat,) = conversations(Transcript, agent.log)
    assert ([call.id for call in chat.calls], chat.pending) == (["mine1", "mine2"], [])
    assert "'c2' was sent back as 'mine2'" in chat.turns[1].notes[1]


def test_thinking_that_the_agent_drops_stays_in_the_history():
    agent = Agent("anthropic", [])
    agent.say("How many?")
    agent.send(calls("c1"))
    reply = body("anthropic", calls("c1"))
    reply["content"].insert(0, {"type": "thinking", "thinking": "Hm.", "signature": "s"})
    agent.log[0] = HttpExchange("/v1/messages", agent.requests[0], 200, reply)
    agent.answer("c1")
    agent.send(text("Done."))
    (chat,) = conversations(Transcript, agent.log)
    assert chat.turns[1].opaque == ("thinking",)
    assert [edit[:2] for edit in chat.log[1].edits] == [(1, 2)]
    assert requests_of(chat) == agent.requests


@pytest.mark.parametrize(
    ("api", "pointer"),
    [
        ("openai-responses", lambda name, n: {"previous_response_id": f"{name}{n}"} if n else {}),
        ("openai-responses", lambda name, n: {"conversation": name}),
        ("anthropic", lambda name, n: {"thread": {"previous_message_id": n and f"{name}{n}"}}),
    ],
)
def test_a_history_that_the_server_holds_is_followed(api, pointer):
    log = []
    agents = {name: Agent(api, log) for name in "ab"}
    for name, agent in agents.items():
        agent.say("How many?")
        agent.send(calls("c1"), reply_id=f"{name}1", **pointer(name, 0))
    for name, agent in agents.items():
        agent.answer("c1", content=name)
        agent.send(None, agent.history[-1:], **pointer(name, 1))
        agent.send(text(name), agent.history[-1:], f"{name}2", **pointer(name, 1))
    for chat, agent in zip(conversations(Transcript, log), agents.values(), strict=True):
        assert (chat.messages, requests_of(chat)) == (agent.history, agent.requests)


@every_api
def test_a_history_cut_down_to_a_result_is_the_same_conversation(api):
    agent = Agent(api, [])
    agent.say("How many?")
    agent.send(calls("c1"))
    agent.answer("c1")
    agent.send(None, agent.history[-1:])
    (chat,) = conversations(Transcript, agent.log)
    assert (chat.messages, requests_of(chat)) == (agent.history, agent.requests)


@pytest.mark.parametrize(
    ("outcome", "status", "reason"),
    [
        ({"error": "ConnectError: no route"}, None, "no route"),
        ({"status": 429, "reply": json.dumps(OVERLOADED)}, 429, "Try again later."),
        ({"status": 502, "reply": "<html>Bad gateway"}, 502, "Bad gateway"),
        ({"status": 200, "reply": "<html>Sign in"}, 200, "not a Chat Completions reply"),
        ({"status": 200, "reply": f"data: {json.dumps(OVERLOADED)}\n\n"}, 200, "Try again"),
    ],
)
def test_a_failed_request_is_kept(outcome, status, reason):
    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    (chat,) = conversations(Transcript, [HttpExchange("/chat/completions", request, **outcome)])
    (exchange,) = chat.exchanges
    assert (exchange.failed, exchange.status, exchange.request) == (True, status, request)
    assert reason in exchange.reason
    assert chat.status == "awaiting_model"


def test_a_key_spelled_out_over_a_stream_is_removed(monkeypatch):
    key = "sk-made-up-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    chunks = [{"choices": [{"delta": {"content": piece}}]} for piece in (key[:9], key[9:])]
    stream = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + 'data: {"cho'
    request = {"user": key, "messages": [{"role": "user", "content": key}]}
    (chat,) = conversations(Transcript, [HttpExchange("/chat/completions", request, 200, stream)])
    assert chat.status == "cut_off"
    assert chat.turns[-1].text == "[key removed]"
    assert key not in pack(chat)


@every_api
def test_a_retry_may_send_less_than_the_request_that_failed(api):
    agent = Agent(api, [])
    agent.say("How many?")
    agent.send(calls("c1"))
    agent.answer("c1")
    agent.say("Be quick.")
    agent.send()
    agent.history.pop()
    agent.send(text("Four."))
    (chat,) = conversations(Transcript, agent.log)
    assert (chat.messages, requests_of(chat)) == (agent.history, agent.requests)
    assert unpack(Transcript, json.loads(pack(chat)), "") == chat
