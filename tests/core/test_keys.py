"""The less obvious ways by which a key could get out."""

import json
import os
import traceback
from pathlib import Path
from uuid import uuid4

import anthropic
import httpx2
import openai
import pytest
from helpers import client_for, completion, every_api, serving

from toolkit import Model, Registry, ToolkitError, Transcript, run, sim

CALL = completion(tool_calls=[{"id": "c1", "function": {"name": "look", "arguments": "{}"}}])
DONE = completion(content="Done.")


@pytest.fixture
def key():
    return f"canary-{uuid4().hex}"


def ask(key, tools, start, *replies):
    handler = serving(*replies)
    model = Model("openai-chat", client=client_for("openai-chat", handler, key))
    return run(model, Registry(tools), start), json.dumps(handler.requests)


def test_a_log_opened_before_any_model_exists(key, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    chat = Transcript.from_messages([{"role": "user", "content": f"Use {key}."}])
    assert chat.messages[0]["content"] == "Use [key removed]."


def test_a_history_made_before_its_client(key):
    start = Transcript.from_messages([{"role": "user", "content": f"Use {key}."}])
    chat, sent = ask(key, [], start, DONE)
    assert "Use [key removed]." in sent
    assert key not in sent + repr(chat) + chat._repr_html_()


def test_the_default_of_an_argument(key):
    def look(token: str = key):
        return token == key

    chat, sent = ask(key, [look], "Go.", CALL, DONE)
    assert chat.results[0].content == "true"
    assert key not in sent + str(chat.settings)


def test_a_key_that_comes_from_a_function(key):
    def look():
        raise ValueError(key)

    chat, sent = ask(lambda: key, [look], "Go.", CALL, DONE)
    assert "[key removed]" in chat.results[0].content
    assert key not in sent


def test_a_list_in_the_body_of_an_error(key):
    with pytest.raises(openai.AuthenticationError) as caught:
        ask(key, [], "Go.", httpx2.Response(401, json=[{"error": f"Bad key {key}"}]))
    assert caught.value.body == [{"error": "Bad key [key removed]"}]


@every_api
@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
def test_a_tool_that_reads_dotenv(api, name, key, monkeypatch):
    def look():
        return Path(".env").read_text()

    monkeypatch.setenv(name, f"shell-{uuid4().hex}")
    model = Model(api, script=[sim.call("look"), "Done."])
    Path(".env").write_text(f"{name}={key}\n")
    chat = run(model, Registry([look]), "Go.")
    assert chat.results[0].content == f"{name}=[key removed]\n"


@every_api
@pytest.mark.parametrize("place", [8, 20])
def test_a_key_with_a_line_end_in_it(api, place, key, server):
    kind = anthropic.Anthropic if api == "anthropic" else openai.OpenAI
    broken = f"{key[:place]}\r\n{key[place:]}"
    client = kind(api_key=broken, base_url=os.environ["OPENAI_BASE_URL"], max_retries=0)
    with pytest.raises(Exception) as caught:  # noqa: B017, as each SDK has its own
        run(Model(api, client=client), Registry(), "Go.")
    shown = "".join(traceback.format_exception(caught.value)) + repr(caught.value.transcript)
    assert key[-12:] not in shown


@every_api
def test_a_key_in_streamed_fragments(api, key):
    simulated = Model(api, script=[[f"It is {key}, and can.", sim.call("look", token=key)]])
    body = {"model": simulated.name, simulated.wire.HISTORY: [{"role": "user", "content": "Go."}]}
    body |= simulated.wire.DEFAULTS | simulated.wire.STREAM
    events = simulated.client.post(simulated.wire.PATH, body=body, cast_to=bytes)
    stream = httpx2.Response(200, content=events, headers={"content-type": "text/event-stream"})
    seen = []
    model = Model(api, client=client_for(api, serving(stream), key), on_fragment=seen.append)
    run(model, Registry(), "Go.", max_rounds=1)
    assert "".join(f.text for f in seen if f.call is None) == "It is [key removed], and can."
    assert json.loads("".join(f.text for f in seen if f.call == 0)) == {"token": "[key removed]"}


@every_api
def test_the_response_on_an_error(api, key):
    refusal = httpx2.Response(401, json={"error": {"message": f"Bad key {key}"}})
    with pytest.raises((openai.APIError, anthropic.APIError)) as caught:
        run(Model(api, client=client_for(api, serving(refusal), key)), Registry(), "Go.")
    assert caught.value.response.json()["error"]["message"] == "Bad key [key removed]"
    assert caught.value.response.status_code == 401


@every_api
def test_the_key_of_a_dropped_client_is_not_hidden_in_other_runs(api):
    Model(api, client=client_for(api, serving(), "not-needed-for-local"))
    assert (
        "not-needed-for-local" in run(Model(api), Registry(), "not-needed-for-local").turns[0].text
    )


@every_api
def test_switching_live_off_stops_a_model_and_a_client_that_were_made_before(
    api, server, monkeypatch
):
    model = Model(api)
    assert run(model, Registry(), "Hello.").exchanges[0].status == 200
    monkeypatch.setenv("TOOLKIT_LIVE", "0")
    with pytest.raises(ToolkitError, match="Nothing was sent: TOOLKIT_LIVE"):
        run(model, Registry(), "Hello.")
    with pytest.raises(ToolkitError, match="Nothing was sent: TOOLKIT_LIVE"):
        model.client.post(model.wire.PATH, body={}, cast_to=object)
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    "line",
    [
        "OPENAI_BASE_URL: http://127.0.0.1:9",
        "OPENAI_BASE_URL:http://127.0.0.1:9",
        "set OPENAI_BASE_URL=http://127.0.0.1:9",
        'OPENAI_BASE_URL="http://127.0.0.1:9',
        'NOTE="open\nOPENAI_BASE_URL=http://127.0.0.1:9"',
    ],
)
def test_a_line_of_dotenv_that_cannot_be_read_is_an_error(line, key):
    Path(".env").write_text(f"OPENAI_API_KEY={key}\n\n{line}\n")
    with pytest.raises(ToolkitError, match="line 3 of .*NAME=value") as caught:
        Model("openai-chat")
    assert key not in str(caught.value)


def test_dotenv_may_hold_other_programs_settings():
    Path(".env").write_text(
        'CERT="a\nb="\nDEBUG\n# A note\nexport TOOLKIT_OPENAI_MODEL = "mine"\r\n'
    )
    assert Model("openai-chat").name == "mine"


@pytest.mark.parametrize(
    "lines",
    [
        "OPENAI_API_KEY={}\nOPENAI_API_KEY=",
        "# ANTHROPIC_API_KEY = '{}'",
        "OPENAI_API_KEY_PROD={}",
        "openai_key={}",
        "HF_TOKEN={}",
        "AWS_SECRET_ACCESS_KEY={}",
        'ANTHROPIC_CUSTOM_HEADERS="Authorization: Bearer {}"',
    ],
)
def test_any_key_in_dotenv_is_hidden_and_other_values_are_not(lines, key):
    others = "\nTOKEN_FILE=/srv/app/credentials.json\nSORT_KEY=customer_last_name"
    Path(".env").write_text(lines.format(key) + others)
    chat = run(Model("anthropic", script=["Done."]), Registry(), Path(".env").read_text())
    assert chat.turns[0].text == lines.format("[key removed]") + others


def test_a_key_in_a_clients_own_headers(key):
    handler = serving(DONE)
    client = client_for("openai-chat", handler, default_headers={"api-key": key})
    run(Model("openai-chat", client=client), Registry(), f"Use {key}.")
    assert key not in str(handler.requests)
