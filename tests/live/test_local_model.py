"""The kit against a real model, local or hosted. docs/live.md has the two commands."""

import os

import pytest
from helpers import APIS, assert_sendable, every_api

from toolkit import Model, Registry, ToolkitError, run, settings
from toolkit.formats import wire_for
from toolkit.recording import record, replay

URL = os.environ.get("TOOLKIT_LOCAL_URL", "").rstrip("/")
NAME = os.environ.get("TOOLKIT_LOCAL_MODEL", "smollm3-tools") if URL else None
HOSTED = os.environ.get("TOOLKIT_TEST_HOSTED") == "1"
pytestmark = pytest.mark.skipif(not (URL or HOSTED), reason="no real model: see docs/live.md")
plain_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
LIMITS = {
    # OpenAI's newer models refuse `max_tokens`, and Ollama knows no other.
    "openai-chat": "max_tokens" if URL else "max_completion_tokens",
    "openai-responses": "max_output_tokens",
    "anthropic": "max_tokens",
}
# A hosted model spends tokens on thinking, and may refuse a temperature.
TOKENS, SAMPLING = (120, {"temperature": 0}) if URL else (2000, {})
QUESTION = "What is the weather in Oslo?"


def get_current_weather(city: str) -> dict:
    """Get the current weather in a city.

    Args:
        city: Name of the city.
    """
    return {"city": city, "celsius": 17}


@pytest.fixture(autouse=True)
def _live(monkeypatch):
    monkeypatch.setenv("TOOLKIT_LIVE", "1")
    if URL:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{URL}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", URL)


def ask(api, start=QUESTION, tokens=TOKENS, max_rounds=3, name=NAME, **options):
    if not settings.can_go_live(wire_for(api).PROVIDER):
        pytest.skip(f"no key for {api}, or pytest was run without --noconftest")
    model = Model(api, name, **{LIMITS[api]: tokens}, **SAMPLING, **options)
    return run(model, Registry([get_current_weather]), start, max_rounds=max_rounds)


@every_api
@plain_and_streamed
def test_a_round_trip_and_its_replay(api, stream, tmp_path):
    fragments = []
    with record(tmp_path / "tape.json"):
        chat = ask(api, on_fragment=fragments.append if stream else None)
    assert chat.source == "live" and "Oslo" in chat.calls[0].arguments and "17" in chat.answer
    usages = [exchange.usage for exchange in chat.exchanges]
    assert all(usage.input_tokens > 0 and usage.output_tokens > 0 for usage in usages)
    said = "".join(fragment.text for fragment in fragments if fragment.call is None)
    assert said.endswith(chat.answer) if stream else not said
    with replay(tmp_path / "tape.json"):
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
    chat = ask(api, tokens=16, stream=stream)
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
