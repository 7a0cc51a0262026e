import json
import os
import subprocess
import sys
from contextlib import suppress

import httpx2
import pytest
from helpers import every_api

from toolkit import Model, Registry, Transcript, run, sim
from toolkit.cli import main

COMMAND = [sys.executable, "-c", "import sys, toolkit.cli; sys.exit(toolkit.cli.main())"]
ASKED = [{"role": "user", "content": "Hello"}]


def unanswered(id="call_1"):
    call = {"id": id, "type": "function", "function": {"name": "f", "arguments": "{}"}}
    return [*ASKED, {"role": "assistant", "tool_calls": [call]}, *ASKED]


@pytest.fixture
def check(tmp_path, capsys):
    def checked(content, *options):
        path = tmp_path / "my request.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        status = main(["check", str(path), *options])
        return status, "".join(capsys.readouterr())

    return checked


def test_a_sound_history_passes(check):
    assert check(ASKED) == (0, "No problems found.\n")


def test_an_error_is_explained_with_its_place_and_fix(check):
    status, said = check({"messages": unanswered()})
    assert status == 1
    assert all(part in said for part in ("messages[1]", "call_1", "Fix:"))


def test_a_warning_alone_passes(check):
    status, said = check({"model": "claude-3-opus-20240229", "max_tokens": 9, "messages": ASKED})
    assert (status, "1 warning" in said) == (0, True)


def test_the_format_can_be_given(check):
    history = [{"role": "developer", "content": "Be brief."}, *ASKED]
    assert check(history, "--api", "openai-chat")[0] == 0
    assert check(history, "--api", "anthropic")[0] == 1


@every_api
def test_a_saved_transcript_is_checked_as_a_history(api, check, tmp_path):
    chat = run(Model(api, script=[sim.call("f", {}), "Done."]), Registry(), "Go.")
    unfinished = Transcript.from_messages(chat.messages[: chat.turns[1].stop], api)
    for version, status in ((chat, 0), (unfinished, 1)):
        version.save(tmp_path / "chat.json")
        assert check((tmp_path / "chat.json").read_bytes())[0] == status


@pytest.mark.parametrize("content", [b"", b"{not json", b"\xff\xd8\xff", b"42", b"[" * 100_000])
def test_unreadable_input_is_status_2(check, content):
    status, said = check(content)
    assert (status, "my request.json" in said) == (2, True)


def test_a_missing_file_or_a_folder_is_status_2(capsys):
    assert [main(["check", name]) for name in ("absent.json", ".")] == [2, 2]
    assert capsys.readouterr().err.count("Cannot read") == 2


def test_control_characters_stay_text(check):
    nasty = "\x1b[2J\x9b\r\u202e\nNo problems found."
    schema = {"type": "object", "properties": {nasty: {"type": "dict"}}}
    tool = {"type": "function", "function": {"name": nasty, "parameters": schema}}
    status, said = check({"messages": unanswered(nasty), "tools": [tool]})
    assert status == 1
    assert said.replace("\n", "").isprintable()
    assert "\\x1b[2J" in said
    assert "\nNo problems" not in said


def test_output_survives_a_narrow_code_page(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(unanswered("東京")), encoding="utf-8")
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run([*COMMAND, "check", "a.json"], env=narrow, capture_output=True)
    assert (result.returncode, result.stderr) == (1, b"")
    assert b"\\u6771" in result.stdout


def test_serve_answers_on_loopback():
    command = [*COMMAND, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            body = {"model": "any", "messages": ASKED}
            reply = httpx2.post(
                f"{url}/v1/chat/completions", json=body, timeout=60, trust_env=False
            )
            assert reply.json()["choices"][0]["message"]["role"] == "assistant"
            assert main(["serve", "--port", url.rpartition(":")[2]]) == 2
        finally:
            server.terminate()


def test_doctor_fails_when_live_has_no_key(monkeypatch, capsys):
    assert main(["doctor"]) == 0, capsys.readouterr().out
    monkeypatch.setenv("TOOLKIT_LIVE", "1")
    assert main(["doctor"]) == 1
    assert "no key" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "?"],
        ["init", "?"],
        ["reset", "?"],
        ["new-lesson", "?"],
        ["progress", "?"],
        ["doctor", "?"],
        ["doctor"],
    ],
    ids=" ".join,
)
def test_no_command_prints_a_terminal_escape(arguments, monkeypatch, capsys, tmp_path):
    nasty = "a\x1b[2J\x9b\u202eb"
    monkeypatch.setenv("TOOLKIT_OPENAI_MODEL", nasty)
    (tmp_path / ".originals").mkdir()
    with suppress(SystemExit):
        main([part.replace("?", nasty) for part in arguments])
    said = "".join(capsys.readouterr())
    assert said.strip() and said.replace("\n", "").isprintable()


def test_progress_shows_a_learner_their_own_and_an_instructor_everyones(
    tmp_path, monkeypatch, capsys
):
    for name, outcome in {"ada": {"passed": True}, "bo": {"failing": "a\x1b[2J case"}}.items():
        (copy := tmp_path / name / "course").mkdir(parents=True)
        (copy / ".progress.json").write_text(json.dumps({"01_call": outcome}), encoding="utf-8")
    assert main(["progress", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "01_call: 1 of 2 passed" in said and "a\\x1b[2J case" in said
    monkeypatch.chdir(tmp_path / "ada/course")
    assert main(["progress"]) == 0
    assert "You have passed 1 of" in capsys.readouterr().out


def test_each_conversation_in_a_log_is_checked_and_a_failed_request_is_shown(check):
    refusal = {"error": {"message": "No \x1b[2J.", "type": "invalid_request_error"}}
    reply = {
        "choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]
    }
    other = [{"role": "user", "content": "Something else"}]
    lines = [
        {"request": {"model": "any", "messages": other}, "response": reply},
        {"request": {"model": "any", "messages": unanswered()}, "response": refusal},
    ]
    status, said = check("\n".join(map(json.dumps, lines)).encode())
    sound, _, refused = said.partition("Conversation 2 of 2")
    assert (status, "No problems found." in sound) == (1, True)
    assert "unanswered-call" in refused and "Request 1 failed" in refused and "\\x1b" in refused
