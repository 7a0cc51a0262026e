"""Each kind of log, written from one made-up run."""

import base64
import gzip
import json
from pathlib import Path

import pytest
import yaml
from helpers import every_api

from toolkit import Model, Registry, ToolkitError, Transcript, check, run, sim
from toolkit.logs import files
from toolkit.recording import record


def stock(sku: str):
    """Count a product."""
    return 4


SCRIPT = [["Looking.", sim.call("stock", sku="A1"), sim.call("stock", sku="B2")], "Four of each."]


def story(api, question="How many?", **options):
    model = Model(api, script=SCRIPT, **options)
    return run(model, Registry([stock]), question, system="Be brief.")


def opened(content):
    if isinstance(content, list):
        content = "".join(json.dumps(line) + "\n" for line in content)
    Path("log").write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return Transcript.load_all("log")


def errors(chat):
    return [problem.rule for problem in check(chat) if problem.severity == "error"]


def assert_same_run(found, chat):
    assert (found.api, found.messages, found.system) == (chat.api, chat.messages, "Be brief.")
    assert (found.settings, found.answer) == (chat.settings, "Four of each.")
    told = [[(e.request, e.status, e.usage, e.edits) for e in c.exchanges] for c in (found, chat)]
    assert told[0] == told[1]
    assert errors(found) == []


def interaction(chat, exchange, body=None, headers=None):
    url = f"https://example.com{chat.wire.PATH}?beta=true"
    return {
        "request": {"method": "POST", "uri": url, "body": json.dumps(exchange.request)},
        "response": {
            "status": {"code": 200},
            "headers": headers or {},
            "body": {"string": body or json.dumps(exchange.reply)},
        },
    }


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_the_kits_recordings_and_cassettes_of_the_same_requests(api, stream):
    with record("recording.json") as recording:
        chat = story(api, stream=stream)
    assert_same_run(Transcript.load("recording.json"), chat)
    replies = zip(chat.exchanges, recording.takes, strict=True)
    cassette = {"interactions": [interaction(chat, e, take.reply) for e, take in replies]}
    assert_same_run(*opened(yaml.dump(cassette)), chat)
    assert_same_run(*opened(cassette), chat)


def test_a_cassette_that_vcrpy_wrote():
    chat = Transcript.load(Path(__file__).with_name("saved") / "vcrpy.yaml")
    assert ([call.name for call in chat.calls], chat.answer) == (["stock"] * 2, "Four of each.")
    assert [exchange.status for exchange in chat.exchanges] == [200, 200]


@every_api
def test_compressed_bodies_and_other_traffic(api):
    chat, zipped = story(api), {"Content-Encoding": ["gzip"]}
    first, second = chat.exchanges
    other = {"request": {"method": "GET", "uri": "https://example.com/v1/models"}}
    # A recorder that decompresses may keep the header.
    both = [
        interaction(chat, first, gzip.compress(first.body), zipped),
        interaction(chat, second, second.body, zipped),
    ]
    (found,) = opened(yaml.dump({"interactions": [other, *both]}))
    assert_same_run(found, chat)
    assert (found.source, found.notes[0][-12:]) == ("recorded", "left out: 1.")


def test_a_key_in_a_cassettes_headers_is_hidden():
    chat, key = story("anthropic"), "sk-made-up-0123456789abcdef"
    refused = interaction(chat, chat.exchanges[0], f'{{"error": "{key} is wrong"}}')
    refused["request"]["headers"] = {"X-Api-Key": [key]}
    (found,) = opened(yaml.dump({"interactions": [refused]}))
    assert found.exchanges[0].reason == "[key removed] is wrong"


def test_the_size_limit_holds_after_decompression(monkeypatch):
    chat = story("anthropic")
    large = gzip.compress(b" " * 400_000)
    each = [interaction(chat, e, large, {"content-encoding": ["gzip"]}) for e in chat.exchanges]
    monkeypatch.setattr(files, "MAX_BYTES", 500_000)
    with pytest.raises(ToolkitError, match="once it is decompressed"):
        opened(yaml.dump({"interactions": each}))


def aliases(count, width):
    rows = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * width)}]\n" for n in range(1, count))
    return "interactions: &a0 [x]\n" + "".join(rows)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (aliases(30, 9), "aliases"),
        (aliases(300, 1), "aliases"),
        ("interactions: &a [*a]", "aliases"),
        ("interactions: " + "[" * 100_000, "200 levels|nesting depth"),
        ("interactions: !!python/object/apply:os.mkdir [made]", "not plain YAML"),
        ("interactions: [2027-13-45]", "not plain YAML"),
        ("interactions: []", "no request"),
    ],
    ids=range(7),
)
def test_yaml_is_only_ever_plain_data(text, says):
    with pytest.raises(ToolkitError, match=says):
        opened(text)
    assert not Path("made").exists()


@every_api
def test_a_har_file(api):
    chat = story(api)

    def entry(time, exchange, **response):
        sent = {"text": json.dumps(exchange.request)}
        request = {"method": "POST", "url": f"http://localhost{chat.wire.PATH}", "postData": sent}
        return {"startedDateTime": time, "request": request, "response": response}

    first, second = chat.exchanges
    encoded = {"text": base64.b64encode(second.body).decode(), "encoding": "base64"}
    entries = [
        entry("3", second, status=200, content=encoded),
        entry("1", first, status=200, content={"text": first.body.decode()}),
    ]
    assert_same_run(*opened({"log": {"entries": entries}}), chat)
    lost = entry("2", second, status=0, _error="net::ERR_FAILED")
    (found,) = opened({"log": {"entries": [*entries, lost]}})
    assert [(e.status, e.failed) for e in found.log] == [(200, False), (None, True), (200, False)]


SHAPES = {
    "side by side": lambda sent, got: [{"at": 1, "request": sent, "response": got}],
    "among other events": lambda sent, got: [
        {"type": "tool_call", "input": {"sku": "A1"}, "response": {"count": 4}},
        {"event": "llm", "payload": sent, "completion": got},
    ],
    "as text": lambda sent, got: [{"request": json.dumps(sent), "response": json.dumps(got)}],
    "with envelopes": lambda sent, got: [
        {"request": {"body": sent}, "response": {"status_code": 200, "body": got}}
    ],
    "flat": lambda sent, got: [sent | {"response": got}],
    "alternate": lambda sent, got: [sent, got],
    "alternate and wrapped": lambda sent, got: [
        {"type": "request", "body": sent},
        {"type": "response", "body": got},
    ],
}


@every_api
@pytest.mark.parametrize("shape", SHAPES)
def test_json_lines_of_exchanges(api, shape):
    chat = story(api)
    lines = [line for e in chat.exchanges for line in SHAPES[shape](e.request, e.reply)]
    assert_same_run(*opened(lines), chat)
    assert_same_run(*opened(json.dumps(lines, indent=2)), chat)


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])
def test_a_reply_that_was_logged_as_its_message_alone(api):
    chat = story(api)
    pairs = [(e.request, chat.messages[e.sent]) for e in chat.exchanges]
    for shape in ("side by side", "alternate"):
        (found,) = opened([line for pair in pairs for line in SHAPES[shape](*pair)])
        assert (found.api, found.messages, found.answer) == (api, chat.messages, "Four of each.")


def test_overlapping_requests_need_an_id_to_pair_them():
    chats = [story("anthropic", question) for question in ("How many?", "And now?")]
    lines = []
    for pair in zip(*(chat.exchanges for chat in chats), strict=True):
        lines += [{"request_id": n + 1, "request": e.request} for n, e in enumerate(pair)]
        lines += [{"request_id": n + 1, "response": e.reply} for n, e in enumerate(pair)]
    for found, chat in zip(opened(lines), chats, strict=True):
        assert_same_run(found, chat)
    with pytest.raises(ToolkitError, match="load_all"):
        Transcript.load("log")
    with pytest.raises(ToolkitError, match="which request it answers"):
        opened([line | {"request_id": None} for line in lines])


@every_api
def test_a_trimmed_log_keeps_its_refusal_and_check_finds_the_cause(api):
    chat = story(api)
    first, second = chat.exchanges
    trimmed = second.request | {chat.wire.HISTORY: second.request[chat.wire.HISTORY][-1:]}
    lines = [
        {"request": first.request, "response": first.reply},
        {"request": trimmed, "error": "Error code: 400 - no such call"},
    ]
    (found,) = opened(lines)
    assert [(e.status, e.failed) for e in found.log] == [(200, False), (400, True)]
    assert found.exchanges[1].request == trimmed
    assert "orphan-result" in errors(found)


@pytest.mark.parametrize("cut", [1, 4, 20])
def test_a_last_line_that_was_cut_is_left_out_with_a_note(cut):
    whole = '{"role": "user", "content": "Hi"}\n{"role": "user", "content": "четыре"}'
    Path("log").write_bytes(whole.encode()[: -cut - 1])
    chat = Transcript.load("log")
    assert [turn.text for turn in chat.turns] == ["Hi"]
    assert "cut short" in chat.notes[0]


def test_a_reply_that_spans_lines_is_one_message():
    chat, lines = story("anthropic"), [{"type": "summary", "summary": "Stock"}]
    replies = iter(exchange.reply for exchange in chat.exchanges)
    for message in chat.messages:
        whole = next(replies) if message["role"] == "assistant" else message
        blocks = whole["content"]
        for content in [[block] for block in blocks] if isinstance(blocks, list) else [blocks]:
            lines.append({"type": whole["role"], "message": whole | {"content": content}})
    aside = {"isSidechain": True, "message": {"role": "user", "content": "Count the shelves."}}
    found, side = opened([*lines[:3], aside, *lines[3:]])
    assert (found.messages, errors(found)) == (chat.messages, [])
    assert (found.settings["model"], len(side.messages)) == (chat.settings["model"], 1)


@every_api
def test_the_format_is_told_by_the_calls_when_the_results_are_wrong(api):
    chat = story(api)
    other = chat.to("anthropic" if api == "openai-chat" else "openai-chat")
    asked = chat.messages[: chat.turns[-2].start]
    results = other.messages[other.turns[-2].start : other.turns[-2].stop]
    assert Transcript.from_messages(asked + results).api == api


USER = {"role": "user", "content": "Hi"}


@pytest.mark.parametrize(
    "content",
    [
        [[{"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Hi"}]}]],
        [[{"role": "model", "parts": [{"functionCall": {"name": "stock"}}]}]],
        [[USER, {"role": "assistant", "content": [{"toolUse": {"name": "stock"}}]}]],
        [[USER, {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "c"}]}]],
        [[{"type": "TextMessage", "source": "user", "content": "Hi"}]],
        [{"messages": [{"type": "TextMessage", "content": "Hi"}]}],
        [USER, {"type": "tool_call", "name": "stock"}],
        [{"request": {"messages": [USER]}, "response": {"generations": []}}],
        [{"name": "chat", "attributes": {"gen_ai.operation.name": "chat"}}],
        {"log": {"entries": []}},
        "Hi,Hello\n",
    ],
    ids=range(11),
)
def test_what_is_not_understood_is_refused_with_a_pointer_to_watch(content):
    with pytest.raises(ToolkitError, match=r"watch\(\)"):
        opened(content)


@every_api
@pytest.mark.parametrize("written", [float, str])
def test_token_counts_that_were_not_exported_as_whole_numbers(api, written):
    chat = story(api)
    lines = [{"request": e.request, "response": e.reply} for e in chat.exchanges]
    for line in lines:
        usage = json.dumps(line["response"]["usage"])
        line["response"]["usage"] = json.loads(usage, parse_int=written)
    assert_same_run(*opened(lines), chat)


def test_a_stream_that_was_logged_as_a_list_of_events_is_refused():
    events = [{"choices": [{"delta": {"content": "Hi"}}]}]
    with pytest.raises(ToolkitError, match="none of the three formats"):
        opened([{"request": {"messages": [USER]}, "response": events}])
