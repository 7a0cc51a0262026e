import json
import os
from pathlib import Path

import pytest
from helpers import APIS, assert_sendable, every_api

from toolkit import Model, Registry, ToolkitError, Transcript, check, run, sim
from toolkit.logs import files


def stock(sku: str):
    """Count a product."""
    return STOCK[sku]


STOCK = {"A1": "Error: is the product's name", "B2": "четыре"}
TOOLS = Registry([stock])
CALLS = [sim.call("stock", sku=sku) for sku in ("A1", "B2", "C3")]


def story(api):
    return run(Model(api, script=[["Looking.", *CALLS], "Done."]), TOOLS, "Go.", system="Be brief.")


@every_api
def test_a_saved_transcript_comes_back_whole(api):
    chat = story(api)
    chat.save("chat.json")
    loaded = Transcript.load("chat.json")
    assert loaded == chat
    assert [r.is_error for r in loaded.results] == [False, False, True]
    assert [r.trace for r in loaded.results] == [r.trace for r in chat.results]
    assert [e.request for e in loaded.exchanges] == [e.request for e in chat.exchanges]
    text = Path("chat.json").read_text(encoding="utf-8")
    assert (text.count("Looking."), text.count("четыре")) == (1, 1)


@every_api
def test_format_version_1_still_opens(api):
    chat = Transcript.load(Path(__file__).with_name("saved") / f"v1-{api}.json")
    assert (chat.api, chat.status, chat.system) == (api, "needs_approval", "Be brief.")
    assert [r.is_error for r in chat.results] == [False, True]
    assert [e.status for e in chat.exchanges] == [200, 429, 200]
    assert [call.name for call in chat.waiting] == ["restock"]
    assert "Looking." in json.dumps(chat.exchanges[0].reply)
    assert chat.exchanges[-1].request[chat.wire.HISTORY] == chat.messages[: chat.turns[-1].start]


@every_api
def test_size_grows_with_the_history(api):
    sizes = []
    for rounds in (5, 50):
        model = Model(api, script=[sim.forever(CALLS[1])])
        run(model, TOOLS, "Go.", max_rounds=rounds).save("chat.json")
        sizes.append(Path("chat.json").stat().st_size)
    assert sizes[1] < 11 * sizes[0]


def test_a_failed_write_leaves_the_old_file(monkeypatch, tmp_path):
    Path("chat.json").write_text("old")

    def disk_full(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", disk_full)
    with pytest.raises(ToolkitError, match="No space"):
        story("anthropic").save("chat.json")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("chat.json", "old")]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_a_private_file_stays_private():
    Path("chat.json").touch(0o600)
    story("anthropic").save("chat.json")
    assert Path("chat.json").stat().st_mode & 0o777 == 0o600


def jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records) + "\n"


@every_api
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_logs_as_people_save_them(api, encoding, newline):
    chat = story(api)
    requests = [exchange.request for exchange in chat.exchanges]
    messages = requests[-1][chat.wire.HISTORY]
    for text in (
        json.dumps(messages, indent=2, ensure_ascii=False),
        json.dumps(requests[-1], indent=2),
        jsonl(messages),
        jsonl(requests),
        jsonl({"at": 1, "type": "log", "message": message} for message in messages),
        jsonl({"at": 1, "request": request} for request in requests),
    ):
        Path("log").write_text(text, encoding=encoding, newline=newline)
        loaded = Transcript.load("log")
        assert (loaded.api, loaded.messages) == (api, messages)


@every_api
def test_a_logged_response_is_the_last_turn(api):
    chat = story(api)
    lines = [{"request": e.request, "response": e.reply} for e in chat.exchanges]
    Path("log").write_text(jsonl(lines), encoding="utf-8")
    loaded = Transcript.load("log")
    assert (loaded.messages, loaded.answer, loaded.system) == (chat.messages, "Done.", "Be brief.")


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "empty"),
        (b'[{"role": "user", "content": "a"', "line 1 column"),
        (b'{"role": "user", "content": "a"}\n{"role": }\n{}', "line 2 column 10"),
        (b'[{"role": "user", "content": "\xe5"}]', "UTF-8"),
        (b'{"a": 1}', "no messages"),
        (b"```json\n[]\n```", "starts with '```json'"),
        (b"[" * 100_000, "200 levels"),
        (b'{"input": "a"}\n{"input": "b"}', "more than one conversation"),
        (b'{"format": "tool-calling-lab/transcript", "version": 3}', "Upgrade"),
        (b'{"format": "tool-calling-lab/transcript", "version": 1}', "damaged"),
        (None, "Cannot read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_explained(content, says):
    if content is not None:
        Path("log").write_bytes(content)
    with pytest.raises(ToolkitError, match=says):
        Transcript.load("log")


def test_the_size_limit_holds_both_ways(monkeypatch):
    story("anthropic").save("chat.json")
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    for attempt in (Transcript.load, story("anthropic").save):
        with pytest.raises(ToolkitError, match="over"):
            attempt("chat.json")


def test_sdk_objects_are_read_as_the_sdk_would_send_them():
    asked = [{"role": "user", "content": "Go."}]
    request = {"model": "m", "messages": asked, "max_tokens": 99}
    request_for = {api: request | {"tools": TOOLS.schemas(api)} for api in APIS}
    gpt, claude = sim.openai_client([CALLS]), sim.anthropic_client([CALLS])
    replies = {
        "openai-chat": [gpt.chat.completions.create(**request_for[APIS[0]]).choices[0].message],
        "openai-responses": gpt.responses.create(model="m", input=asked).output,
        "anthropic": [
            {"role": "assistant", "content": claude.messages.create(**request_for[APIS[2]]).content}
        ],
    }
    for api, reply in replies.items():
        chat = Transcript.from_messages(asked + reply)
        assert (chat.api, len(chat.pending), chat.source) == (api, 3, "")
        assert "async_" not in json.dumps(chat.messages)


def test_a_broken_history_is_shown():
    messages = ["stray", {"role": "tool", "tool_call_id": "c9", "content": None}, {"content": 4}]
    chat = Transcript.from_messages(messages)
    assert chat.messages == messages
    assert "c9" in chat._repr_html_()
    assert "stray" in repr(chat)


@every_api
@pytest.mark.parametrize("target", APIS)
def test_conversion_keeps_the_meaning(api, target):
    chat = story(api)
    moved = chat.to(target)
    assert (moved.api, moved.system, moved.answer) == (target, "Be brief.", "Done.")
    assert [(c.id, json.loads(c.arguments)) for c in moved.calls] == [
        (c.id, json.loads(c.arguments)) for c in chat.calls
    ]
    assert (moved.results, moved.source) == (chat.results, "simulated")
    assert_sendable(run(Model(target), TOOLS, moved.say("Thanks.")))


def test_conversion_says_what_it_left_and_repairs_ids():
    call = {"id": "functions.stock:0", "function": {"name": "stock", "arguments": '{"sku'}}
    asked = {"role": "assistant", "tool_calls": [call], "reasoning_content": "Hm."}
    answered = {"role": "tool", "tool_call_id": call["id"], "content": "4"}
    image = {"role": "user", "content": [{"type": "text", "text": "Go."}, {"type": "image_url"}]}
    chat = Transcript.from_messages([image, asked, answered, asked, answered]).to("anthropic")
    assert [p for p in check(chat.messages, "anthropic") if p.severity == "error"] == []
    assert "image_url" in chat.notes[0]
    assert "'reasoning_content' (2 times)" in chat.notes[1]
    assert "image_url" in repr(chat)
    assert chat.to("openai-chat").calls[0].arguments == '{"sku'


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_log_is_one_conversation_though_cache_marks_and_the_prompt_change(newline, tmp_path):
    def request(time, *texts):
        blocks = [{"type": "text", "text": text} for text in texts]
        blocks[-1]["cache_control"] = {"type": "ephemeral"}
        roles = ["user", "assistant", "user"]
        said = [{"role": r, "content": [b]} for r, b in zip(roles, blocks, strict=False)]
        return json.dumps({"messages": [{"role": "system", "content": f"It is {time}."}, *said]})

    lines = [request("9:00", "Hi"), request("9:01", "Hi", "Hello", "Bye")]
    (tmp_path / "log.jsonl").write_bytes(newline.join(lines).encode())
    chat = Transcript.load(tmp_path / "log.jsonl")
    assert [turn.text for turn in chat.turns] == ["It is 9:01.", "Hi", "Hello", "Bye"]


def test_version_1_keeps_the_prompt_that_each_request_had():
    chat = Transcript.load(Path(__file__).with_name("saved") / "v1-changed-prompt.json")
    openings = [exchange.request["messages"][0]["content"] for exchange in chat.exchanges]
    assert openings == ["Hi", "Be brief.", "Be kind."]
    chat.save("chat.json")
    assert Transcript.load("chat.json") == chat


@pytest.mark.parametrize(
    "damage",
    [
        {"sent": -1},
        {"added": 99},
        {"settings": 9},
        {"status": "fine"},
        {"edits": [[0, 99, []]]},
        {"edits": [[0, 1, [99]]]},
    ],
    ids=str,
)
def test_a_damaged_exchange_is_refused(damage):
    story("anthropic").save("chat.json")
    document = json.loads(Path("chat.json").read_bytes())
    document["exchanges"][0] |= damage
    Path("chat.json").write_text(json.dumps(document))
    with pytest.raises(ToolkitError, match="damaged"):
        Transcript.load("chat.json")


@every_api
def test_pictures_in_results_survive_saving(api):
    from PIL import Image

    def draw():
        """Draw the stock."""
        return ["A chart", Image.new("RGB", (2, 2))]

    chat = run(Model(api, script=[sim.call("draw"), "Done."]), Registry([draw]), "Go.")
    chat.save("chat.json")
    loaded = Transcript.load("chat.json")
    (image,) = loaded.results[0].images
    assert (loaded, image.media_type) == (chat, "image/png")
    assert Path("chat.json").read_text().count(image.data) == 1
