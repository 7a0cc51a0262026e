import asyncio
import json
import os
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from pathlib import Path

import anthropic
import first_release
import httpx2
import openai
import pytest
from helpers import client_for, completion, every_api, serving
from live_server import CANARY, QUESTION, stock_tools

from toolkit import Model, Registry, ToolkitError, Transcript, connect, model_name, run, sim
from toolkit.course import folder as kit
from toolkit.logs import HttpExchange, saved
from toolkit.recording import record, replay, tape

TAPE = Path("tape.json")
PARTIAL = Path("tape.json.partial")
HELLO = [{"role": "user", "content": "Hello"}]


def ask(api="openai-chat", question=QUESTION, **options):
    return run(Model(api, **options), stock_tools(), question)


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_a_replay_is_the_same_run_and_says_recorded(server, api, stream):
    with record(TAPE):
        live = ask(api, stream=stream)
    for _ in range(2):
        with replay(TAPE):
            again = ask(api, stream=stream)
        assert again.messages == live.messages
        assert (live.source, again.source) == ("live", "recorded")
    assert len(server.seen) == 2


@every_api
def test_a_recording_of_the_simulator_still_says_simulated(api):
    with record(TAPE):
        ask(api)
    with replay(TAPE) as recording:
        assert ask(api).source == "simulated"
    assert recording.server == "the simulator"


def test_the_file_says_where_it_came_from_and_holds_no_header(server):
    with record(TAPE, command="make tape"):
        ask()
    kept = json.loads(text := TAPE.read_text(encoding="utf-8"))
    assert [kept[name] for name in ("version", "model", "server", "date", "command")] == [
        2,
        model_name("openai"),
        f"127.0.0.1:{server.server_port}",
        date.today().isoformat(),
        "make tape",
    ]
    assert not any(word in text.lower() for word in ("canary", "bearer", "cookie", "stainless"))


@every_api
@pytest.mark.parametrize("switch", ["0", "1", "nonsense"])
def test_replay_ignores_the_settings_and_restores_them(server, monkeypatch, api, switch):
    models = ("TOOLKIT_OPENAI_MODEL", "TOOLKIT_ANTHROPIC_MODEL")
    for name in models:
        monkeypatch.setenv(name, "small")
    with record(TAPE):
        ask(api)
    for name in server.settings():
        monkeypatch.delenv(name)
    monkeypatch.setenv("TOOLKIT_LIVE", switch)
    for name in models:
        monkeypatch.setenv(name, "gpt-6-luna")
    before = dict(os.environ)
    with replay(TAPE):
        assert ask(api).settings["model"] == "small"
    assert dict(os.environ) == before


def test_raw_sdk_code_sync_async_and_streamed(server, monkeypatch):
    def session():
        request = {"model": model_name("anthropic"), "max_tokens": 50, "messages": HELLO}
        with anthropic.Anthropic().messages.stream(**request) as stream:
            streamed = stream.get_final_message()
        awaited = asyncio.run(anthropic.AsyncAnthropic().messages.create(**request))
        response = openai.OpenAI().responses.create(model="any", input="Hello")
        return streamed.content[-1].text, awaited.content[-1].text, response.output_text

    with record(TAPE):
        live = session()
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(name)
    with replay(TAPE):
        assert session() == live
    assert all(live) and len(server.seen) == 3


@every_api
def test_a_miss_shows_a_diff_and_never_goes_live(server, api):
    live_model = Model(api)
    with record(TAPE, command="make tape"):
        ask(api)
    with replay(TAPE), pytest.raises(ToolkitError) as caught:
        run(live_model, stock_tools(), QUESTION.replace("A1", "B2"))
    changed = [line for line in str(caught.value).splitlines() if line[:2] in ("- ", "+ ")]
    assert [(line[0], "A1" in line, "B2" in line) for line in changed] == [
        ("-", True, False),
        ("+", False, True),
    ]
    assert "make tape" in str(caught.value)
    assert len(server.seen) == 2


def test_a_miss_in_raw_async_code_is_no_connection_error(server):
    client = connect("anthropic", asynchronous=True)
    with record(TAPE):
        ask("anthropic")
    with replay(TAPE), pytest.raises(ToolkitError, match="no recording"):
        asyncio.run(client.messages.create(model="m", max_tokens=5, messages=HELLO))


def test_the_diff_shows_a_change_in_the_middle_of_a_long_text():
    with record(TAPE):
        ask(question="a " * 500 + "cat " + "b " * 500)
    with replay(TAPE), pytest.raises(ToolkitError, match=r"(?s)\n-.*cat.*\n\+.*dog") as caught:
        ask(question="a " * 500 + "dog " + "b " * 500)
    assert len(str(caught.value)) < 2000


def test_identical_requests_replay_in_order_and_no_more_often_than_recorded():
    handler = serving(*(completion(content=word) for word in ("one", "two")))
    client = client_for("openai-chat", handler)
    with record(TAPE):
        ask(client=client), ask(client=client)
    with replay(TAPE):
        assert [ask().answer, ask().answer] == ["one", "two"]
        with pytest.raises(ToolkitError, match="2 times"):
            ask()


def test_threads_share_a_recording(server):
    def many():
        questions = [f"What is the stock on shelf A{n % 6}?" for n in range(12)]
        with ThreadPoolExecutor(4) as pool:
            return [chat.messages for chat in pool.map(lambda q: ask(question=q), questions)]

    with record(TAPE):
        live = many()
    with replay(TAPE):
        assert many() == live
    assert len(server.seen) == 24


@every_api
def test_a_retried_failure_is_left_out_and_a_final_one_is_replayed(server, api):
    def session():
        chat = ask(api)
        server.faults = [429] * 3
        with pytest.raises(Exception, match="429") as caught:
            ask(api, "Hello")
        return chat.answer, caught.value.transcript.source

    server.faults = [429, 500]
    with record(TAPE) as recording:
        answer, _ = session()
    assert [take.status for take in recording.takes] == [200, 200, 429]
    with replay(TAPE):
        assert session() == (answer, "recorded")


def test_a_failed_session_leaves_the_old_file_and_can_be_resumed(server):
    with record(TAPE):
        ask(question="Hello")
    old = TAPE.read_bytes()
    with pytest.raises(KeyboardInterrupt), record(TAPE):
        ask()
        raise KeyboardInterrupt
    assert TAPE.read_bytes() == old
    sent = len(server.seen)
    with record(TAPE, resume=True):
        sources = ask().source, ask(question="Goodbye").source
    assert (sources, len(server.seen) - sent) == (("recorded", "live"), 1)
    assert list(Path().iterdir()) == [TAPE]


def test_real_replies_are_not_replaced_by_simulated_ones_or_by_nothing(server):
    with record(TAPE):
        ask()
    old = TAPE.read_bytes()
    with pytest.raises(ToolkitError, match="unchanged"), record(TAPE):
        ask(client=sim.openai_client())
    with pytest.raises(ToolkitError, match="no request"), record(TAPE):
        pass
    assert TAPE.read_bytes() == old


def test_a_tools_own_requests_are_left_alone(server):
    def fetch() -> str:
        """Fetch a page."""
        return httpx2.get(server.url).json()

    for use in (record, replay):
        with use(TAPE) as recording:
            chat = run(
                Model("anthropic", script=[sim.call("fetch"), "Ok."]), Registry([fetch]), "Go"
            )
        assert (chat.results[0].content, len(recording.takes)) == ("a page", 2)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not readable"),
        ('{"format": "tool-calling-lab recording", "version": 1, "takes": [{', "not readable"),
        ('{"cells": []}', "not a recording"),
        ('[{"role": "user", "content": "Hi"}]', "not a recording"),
        ('{"format": "tool-calling-lab recording", "version": 3}', "version 3"),
        ('{"format": "tool-calling-lab recording", "version": 1, "takes": [3]}', "at takes.0"),
    ],
)
@pytest.mark.parametrize("use", [record, replay])
def test_another_kind_of_file_is_refused_and_kept(use, text, said):
    TAPE.write_text(text, encoding="utf-8")
    with pytest.raises(ToolkitError, match=said), use(TAPE):
        ask()
    assert TAPE.read_text(encoding="utf-8") == text


def test_a_missing_file_and_nesting_are_refused():
    with pytest.raises(ToolkitError, match="no recording at"), replay(TAPE):
        pass
    with pytest.raises(ToolkitError, match="nested"), record(TAPE), record("other.json"):
        pass


def test_a_file_saved_on_windows_replays():
    with record(TAPE):
        chat = ask(question="Héllo")
    TAPE.write_bytes(TAPE.read_text(encoding="utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    with replay(TAPE):
        assert ask(question="Héllo").messages == chat.messages


@pytest.mark.parametrize(
    "path", sorted((kit.ROOT / "data/recordings/smollm3").glob("*.json")), ids=lambda p: p.name
)
def test_a_shipped_recording_is_the_local_models_and_a_lesson_replays_it(path):
    lessons = [p.read_text(encoding="utf-8") for p in (kit.ROOT / "notebooks").glob("*.ipynb")]
    assert any(path.name in lesson for lesson in lessons)
    with replay(path) as recording:
        assert "SmolLM3" in recording.server
        assert recording.command == f"python scripts/remake_recordings.py {path.stem}"
        assert {json.loads(take.reply)["model"] for take in recording.takes} == {recording.model}


def test_the_recordings_that_saved_lessons_replay_are_kept():
    lesson_12 = ["first_run", "prompt_text", "listing", "repeats", "descriptions", "searches"]
    for name in ["recovery", *lesson_12, "errors", "order_ids"]:
        with replay(kit.ROOT / f"data/recordings/{name}.json") as recording:
            assert "SmolLM2" in recording.server


def test_a_recording_of_the_first_release_replays_and_opens():
    path = Path(first_release.__file__).parent / "saved/v1.json"
    with replay(path) as recording:
        answers = first_release.session()
    assert len(answers) == 8 and all("4" in answer for answer in answers[:6])
    assert len(recording.takes) == 14
    chats = Transcript.load_all(path)
    assert sum(len(chat.exchanges) for chat in chats) == 14
    assert [call.name for chat in chats for call in chat.calls] == ["count_stock"] * 6


def interrupted():
    with pytest.raises(KeyboardInterrupt), record(TAPE):
        ask()
        raise KeyboardInterrupt


@pytest.mark.parametrize("rerun", ["bad key", "offline", "interrupted sooner"])
def test_a_worse_rerun_keeps_the_replies_of_an_interrupted_one(server, monkeypatch, rerun):
    interrupted()
    with monkeypatch.context() as patch, suppress(openai.APIError, KeyboardInterrupt), record(TAPE):
        if rerun == "bad key":
            server.faults = [401]
        if rerun == "offline":
            patch.setenv("TOOLKIT_LIVE", "0")
        ask(question="Hello")
        if rerun == "interrupted sooner":
            raise KeyboardInterrupt
    sent = len(server.seen)
    with record(TAPE, resume=True):
        assert ask().source == "recorded"
    assert len(server.seen) == sent and not PARTIAL.exists()


def test_a_run_that_swallows_its_errors_does_not_replace_a_whole_one(server):
    with record(TAPE):
        ask()
    old = TAPE.read_bytes()
    server.faults = [None, 401]
    with pytest.raises(ToolkitError, match="unchanged"), record(TAPE), suppress(openai.APIError):
        ask()
    assert TAPE.read_bytes() == old
    with record(TAPE):
        ask(question="Hello")
    assert len(saved.load_recording(TAPE).takes) == 1


def test_a_killed_process_loses_no_reply(server):
    program = """
import os, openai
from toolkit.recording import record
with record("tape.json"):
    for text in ("One", "Two"):
        openai.OpenAI().responses.create(model="any", input=text)
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    with PARTIAL.open("a") as file:
        file.write('{"endpoint": "POST /resp')
    with record(TAPE, resume=True):
        for text in ("One", "Two", "Three"):
            openai.OpenAI().responses.create(model="any", input=text)
    assert [body["input"] for _, body in server.seen] == ["One", "Two", "Three"]


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_each_reply_is_on_disk_before_its_tool_runs(server, api, stream):
    def count_stock(shelf: str) -> int:
        """Count the stock on a shelf."""
        return len(saved.load_recording(PARTIAL).takes)

    with record(TAPE):
        chat = run(Model(api, stream=stream), Registry([count_stock]), QUESTION)
    assert chat.results[0].content == "1"


def test_a_folder_that_cannot_be_written_is_found_before_any_request(server, monkeypatch):
    def refuse(**_):
        raise PermissionError(13, "Permission denied")  # root could write to any real folder

    monkeypatch.setattr(tape, "TemporaryFile", refuse)
    with pytest.raises(ToolkitError, match="Permission denied"), record(TAPE):
        ask()
    assert not server.seen


def test_spending_stops_when_replies_can_no_longer_be_kept(server):
    with pytest.raises(ToolkitError, match="would be lost") as caught, record(TAPE):
        PARTIAL.mkdir()
        ask("anthropic")
    assert len(server.seen) == len(caught.value.transcript.calls) == 1


def test_resume_asks_again_for_a_stream_that_was_cut():
    piece = {"choices": [{"index": 0, "delta": {"content": "Hi"}}]}
    end = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    client = client_for("openai-chat", serving([piece], [piece, end]))
    with record(TAPE):
        assert ask(client=client, stream=True).status == "cut_off"
    with record(TAPE, resume=True):
        assert ask(client=client, stream=True).answer == "Hi"


@pytest.mark.parametrize("changing_prompt", [False, True])
def test_a_recording_grows_in_step_with_its_runs(changing_prompt):
    def size(rounds):
        takes, histories = [], {"a": [], "b": []}
        for n in range(rounds):
            for name, history in histories.items():
                history += [{"role": "user", "content": f"{name} {n}"}, {"role": "assistant"}]
                system = {"role": "system", "content": f"Turn {n * changing_prompt}"}
                takes.append(take({"model": "m", "messages": [system, *history]}))
        saved.save_recording(saved.Recording(takes=takes), TAPE)
        assert saved.load_recording(TAPE).takes == takes
        return TAPE.stat().st_size

    assert size(100) < 11 * size(10)


def take(request):
    return HttpExchange("POST /responses", request, 200, "", source="recorded")


def test_any_requests_come_back_from_the_file_exactly():
    pick = random.Random(1)
    items = [{"a": 1}, {"a": True}, {"a": 1.0}, {"b": [[0, 1]]}, "text", None, [0, 1]]

    def value():
        weights = [5, 5, 5, 5, 1, 1, 1]
        return pick.choice([pick.choices(items, weights, k=pick.randrange(6))] * 3 + items)

    def request():
        names = pick.sample(["messages", "input", "tools", "base", "same"], pick.randrange(4))
        return {name: value() for name in names} if pick.random() < 0.9 else value()

    requests = [request() for _ in range(2000)]
    saved.save_recording(saved.Recording(takes=list(map(take, requests))), TAPE)
    loaded = [take.request for take in saved.load_recording(TAPE).takes]
    assert json.dumps(loaded, sort_keys=True) == json.dumps(requests, sort_keys=True)


def test_a_small_file_that_would_fill_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(saved, "MAX_MESSAGES", 1000)
    first = {"endpoint": "", "request": {"input": [{}]}, "status": 200, "simulated": False}
    doubling = {"request": {"input": [[0, 2**40]] * 2}, "same": []}
    takes = [first] + [first | doubling | {"base": n} for n in range(40)]
    TAPE.write_text(json.dumps({"format": saved.RECORDING, "version": 2, "takes": takes}))
    with pytest.raises(ToolkitError, match="too large"), replay(TAPE):
        pass


@pytest.mark.parametrize("field", ["content", "reasoning_content", "refusal", "arguments"])
def test_a_key_that_a_stream_spells_out_is_not_recorded(field):
    def event(index, text):
        delta = {field: text}
        if field == "arguments":
            delta = {"tool_calls": [{"index": index, "function": delta}]}
        return {"choices": [{"index": 0 if field == "arguments" else index, "delta": delta}]}

    # Another call's pieces, or another choice's, come in between.
    events = [event(n, text) for letter in f"<{CANARY}>" for n, text in enumerate([letter, "."])]
    client = client_for("openai-chat", serving(events), key=CANARY)
    with record(TAPE):
        list(client.chat.completions.create(model="m", messages=HELLO, stream=True))
    pieces = re.findall(rf'"{field}": "(.*?)"', saved.load_recording(TAPE).takes[0].reply)
    assert ("".join(pieces[::2]), set(pieces[1::2])) == ("<[key removed]>", {"."})


@every_api
def test_ignored_text_may_differ_and_nothing_else(api):
    def dated(day, question=QUESTION):
        return run(Model(api), stock_tools(), question, system=f'Today is "{day}".').answer

    with record(TAPE):
        answer = dated("2026-01-01")
    with replay(TAPE), pytest.raises(ToolkitError, match="2027-12-31"):
        dated("2027-12-31")
    with replay(TAPE, ignore=[r'"\d{4}-\d\d-\d\d"']):
        with pytest.raises(ToolkitError, match="B2"):
            dated("2027-12-31", "What is the stock on shelf B2?")
        assert dated("2027-12-31") == answer
    with pytest.raises(ToolkitError, match="regular expressions"), replay(TAPE, ignore=["("]):
        pass


def test_a_container_that_the_first_release_did_not_send_back_still_matches():
    client = connect("anthropic")
    request = {"model": model_name("anthropic"), "max_tokens": 50, "messages": HELLO}
    with record(TAPE):
        first = client.messages.create(**request)
    with replay(TAPE):
        assert client.messages.create(**request, container="container_1") == first


def test_resume_asks_again_for_what_a_sign_in_page_answered():
    replies = [httpx2.Response(200, html="<p>Sign in</p>"), httpx2.Response(200, json=completion())]
    client = client_for("openai-chat", lambda _: replies.pop(0))
    with record(TAPE), suppress(ToolkitError):
        ask(client=client)
    assert not PARTIAL.exists()
    with record(TAPE, resume=True):
        assert ask(client=client).source == "live"


def test_resume_does_not_give_simulated_replies_to_a_live_run(server):
    with record(TAPE):
        ask(client=sim.openai_client())
    with record(TAPE, resume=True) as recording:
        assert ask().source == "live"
    assert (len(recording.takes), recording.server) == (2, f"127.0.0.1:{server.server_port}")
