import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import permutations

import anthropic
import httpx2
import openai
import pytest
from helpers import client_for, completion, every_api, serving
from live_server import CANARY, QUESTION, stock_tools

from toolkit import Model, ToolkitError, model_name, run, sim, simulate, watch
from toolkit.recording import record, replay

HELLO = [{"role": "user", "content": "Hello"}]
PIECE = b'data: {"choices": [{"index": 0, "delta": {"content": "Hi"}}]}\n\n'


def ask(api="openai-chat", question=QUESTION, **options):
    return run(Model(api, **options), stock_tools(), question)


def hello(client, **options):
    return client.chat.completions.create(model=model_name("openai"), messages=HELLO, **options)


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_watching_shows_the_run_and_changes_no_request(server, api, stream):
    chat = ask(api, stream=stream)
    with watch() as runs:
        ask(api, stream=stream)
    (seen,) = runs
    assert (seen.messages, seen.source) == (chat.messages, "live")
    assert [e.usage for e in seen.exchanges] == [e.usage for e in chat.exchanges]
    sent = [(headers.items(), body) for headers, body in server.seen]
    assert sent[:2] == sent[2:]


@pytest.mark.parametrize("stream", [False, True])
def test_async_clients_are_watched(server, stream):
    async def agent():
        async with openai.AsyncOpenAI() as client:
            reply = await hello(client, stream=stream)
            return [chunk async for chunk in reply] if stream else reply

    with watch() as runs:
        asyncio.run(agent())
    assert [chat.status for chat in runs] == ["answered"]


def test_conversations_on_several_threads_are_told_apart(server):
    questions = [f"What is the stock on shelf A{n}?" for n in range(6)]
    with watch() as runs, ThreadPoolExecutor(3) as pool:
        chats = list(pool.map(lambda question: ask(question=question), questions))
    assert sorted(str(chat.messages) for chat in runs) == [str(chat.messages) for chat in chats]


def test_a_stream_is_not_held_back_and_what_came_before_a_break_is_kept():
    steps = []

    def body():
        yield PIECE
        steps.append("sent more")
        raise httpx2.ReadError("The line broke.")

    headers = {"content-type": "text/event-stream"}
    client = client_for(
        "openai-chat", lambda _: httpx2.Response(200, headers=headers, content=body())
    )
    with pytest.raises(Exception, match="broke|Connection"), watch() as runs:
        for _ in hello(client, stream=True):
            steps.append("received")
    assert steps == ["received", "sent more"]
    (exchange,) = runs[0].exchanges
    assert exchange.failed and "The line broke." in exchange.reason and "Hi" in str(exchange.reply)


def test_refused_and_failed_requests_are_kept_without_keys_or_headers(server, tmp_path):
    server.faults = [401]
    with watch() as runs:
        with pytest.raises(openai.AuthenticationError):
            hello(openai.OpenAI(api_key=f"{CANARY}-OF-ITS-OWN"))
        with simulate([sim.dropped("Hi")]), pytest.raises(openai.APIConnectionError):
            hello(openai.OpenAI(max_retries=0))
    exchanges = [exchange for chat in runs for exchange in chat.exchanges]
    assert [(e.status, e.failed) for e in exchanges] == [(401, True), (None, True)]
    assert "[key removed]" in str(exchanges[0].reply)
    runs[0].save(tmp_path / "run.json")
    saved = (tmp_path / "run.json").read_text().lower()
    assert not any(word in saved for word in ("canary", "its-own", "cookie", "stainless"))


def test_other_traffic_passes_untouched(server):
    mock = httpx2.MockTransport(lambda request: httpx2.Response(201, content=request.read()))
    with simulate(), watch() as runs, httpx2.Client(transport=mock, base_url=server.url) as other:
        assert httpx2.get(server.url).json() == "a page"
        assert other.post("/v1/messages", json={"sms": "Hi"}).json() == {"sms": "Hi"}
        assert other.post("/upload", content=iter([b"a", b"b"])).text == "ab"
    assert runs == []


@every_api
def test_a_live_model_is_simulated_wherever_it_was_made(server, api):
    before = Model(api)
    with simulate(["Scripted."]):
        chats = [ask(api), run(before, stock_tools(), "Hi")]
        assert Model(api).source == "simulated"
    assert {(chat.answer, chat.source) for chat in chats} == {("Scripted.", "simulated")}
    assert not server.seen
    assert run(before, stock_tools(), "Hi").source == "live"


def test_bare_clients_need_no_key_and_leave_no_setting_behind(server, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(name)
    before = dict(os.environ)
    with simulate(["Scripted."]):
        assert hello(openai.OpenAI()).choices[0].message.content == "Scripted."
        assert ask("anthropic", client=anthropic.Anthropic()).source == "simulated"
        gateway = openai.OpenAI(base_url=f"{server.url}/any/prefix")
        assert ask("openai-responses", client=gateway).answer == "Scripted."
    assert dict(os.environ) == before and not server.seen


def test_a_providers_other_endpoints_are_refused_and_not_sent():
    client = openai.OpenAI(api_key="none", base_url=f"https://{sim.HOST}/v1")
    with simulate(), pytest.raises(openai.NotFoundError, match="not simulated"):
        client.embeddings.create(model="any", input="Hello")


def test_the_innermost_script_answers():
    with simulate(["Outer."]):
        with simulate(["Inner."]):
            assert ask().answer == "Inner."
        with simulate():
            assert ask(script=["Its own."]).answer == "Its own."
        assert ask().answer == "Outer."


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_they_nest_in_any_order(server, order):
    client, blocks = openai.OpenAI(), [watch(), simulate(["Scripted."]), record("tape.json")]
    with ExitStack() as stack:
        runs = {n: stack.enter_context(blocks[n]) for n in order}[0]
        hello(client)
    with watch() as outer, replay("tape.json"), watch() as inner:
        hello(client)
    assert [chat.answer for chat in runs + outer + inner] == ["Scripted."] * 3
    assert not server.seen


def test_no_thread_is_needed(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", None)
    with simulate(["Scripted."]), watch() as runs, record("tape.json"):
        hello(client_for("openai-chat", serving(completion())))
    assert runs[0].answer == "Scripted."


def test_a_client_from_the_older_httpx_is_covered(server):
    httpx = pytest.importorskip("httpx")
    client = openai.OpenAI(http_client=httpx.Client())
    with watch() as runs:
        list(hello(client, stream=True))
        with simulate():
            hello(client)
    assert [e.source for chat in runs for e in chat.exchanges] == ["live", "simulated"]
    assert len(server.seen) == 1


@every_api
def test_a_keyless_client_that_outlives_the_block_sends_nothing(server, monkeypatch, api):
    monkeypatch.setattr("toolkit.recording.http._PROVIDER_HOSTS", ["127.0.0.1"])
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(name)
    with simulate():
        client = anthropic.Anthropic() if api == "anthropic" else openai.OpenAI()
    with pytest.raises(ToolkitError, match="made without a key"):
        ask(api, client=client)
    assert not server.seen
