"""The less obvious ways by which a key could get out."""

import json
from uuid import uuid4

import httpx2
import openai
import pytest
from helpers import client_for, completion, serving

from toolkit import Model, Registry, Transcript, run

CALL = completion(tool_calls=[{"id": "c1", "function": {"name": "look", "arguments": "{}"}}])
DONE = completion(content="Done.")


@pytest.fixture
def key():
    """A new one for each test, since keys are remembered for the life of the process."""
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
