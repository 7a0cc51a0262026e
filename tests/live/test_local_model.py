"""The kit against a real local server. Opt in with TOOLKIT_LOCAL_URL: see docs/live.md."""

import os

import pytest
from helpers import APIS, assert_sendable, every_api

from toolkit import Model, Registry, ToolkitError, run
from toolkit.recording import record, replay

URL = os.environ.get("TOOLKIT_LOCAL_URL", "").rstrip("/")
NAME = os.environ.get("TOOLKIT_LOCAL_MODEL", "smollm2-tools")
pytestmark = pytest.mark.skipif(not URL, reason="set TOOLKIT_LOCAL_URL to test a local model")
plain_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
LIMITS = {"openai-responses": "max_output_tokens"}
QUESTION = "What is the weather in Oslo?"


def get_current_weather(city: str) -> dict:
    """Get the current weather in a city.

    Args:
        city: Name of the city.
    """
    return {"city": city, "celsius": 17}


@pytest.fixture(autouse=True)
def _local(monkeypatch):
    monkeypatch.setenv("TOOLKIT_LIVE", "1")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{URL}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", URL)


def ask(api, start=QUESTION, tokens=120, max_rounds=3, name=NAME, **options):
    options[LIMITS.get(api, "max_tokens")] = tokens
    model = Model(api, name, temperature=0, **options)
    return run(model, Registry([get_current_weather]), start, max_rounds=max_rounds)


@every_api
@plain_and_streamed
def test_a_round_trip_and_its_replay(api, stream):
    fragments = []
    with record("tape.json"):
        chat = ask(api, on_fragment=fragments.append if stream else None)
    assert chat.source == "live" and "Oslo" in chat.calls[0].arguments and "17" in chat.answer
    assert all(min(exchange.usage) > 0 for exchange in chat.exchanges)
    said = "".join(fragment.text for fragment in fragments if fragment.call is None)
    assert said == (chat.answer if stream else "")
    with replay("tape.json"):
        again = ask(api, stream=stream)
    assert (again.messages, again.source) == (chat.messages, "recorded")


@every_api
@plain_and_streamed
def test_parallel_calls(api, stream):
    chat = ask(api, "What is the weather in Oslo and in Lima?", max_rounds=1, stream=stream)
    assert len({call.id for call in chat.calls}) == 2
    assert ["Oslo" in chat.results[0].content, "Lima" in chat.results[1].content] == [True, True]


@every_api
@plain_and_streamed
def test_a_reply_cut_off_inside_a_call_runs_nothing(api, stream):
    chat = ask(api, tokens=12, stream=stream)
    assert chat.status == "cut_off"
    assert all(result.is_error for result in chat.results)
    with pytest.raises(ToolkitError, match="There is no answer"):
        _ = chat.answer


@pytest.mark.parametrize(("api", "other"), list(zip(APIS, APIS[1:] + APIS[:1], strict=True)))
def test_a_history_goes_on_in_another_format(api, other):
    chat = ask(other, ask(api, max_rounds=1).to(other))
    assert "17" in chat.answer
    assert_sendable(chat)


@every_api
def test_an_unknown_model_is_named(api):
    with pytest.raises(Exception, match="has no model 'no-such-model'"):
        ask(api, name="no-such-model")
