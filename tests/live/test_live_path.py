"""Each provider's default client, over a real socket."""

import json
import os
import traceback
from pathlib import Path

import pytest
from helpers import every_api
from live_server import CANARY, HANG, QUESTION, stock_tools

from toolkit import Inspector, Model, Registry, ToolkitError, connect, doctor, run, sim
from toolkit.experiments import experiment
from toolkit.recording import record, replay


def provider(api):
    return api.partition("-")[0]


def failure(model):
    with pytest.raises(Exception) as caught:
        run(model, stock_tools(), QUESTION)
    assert caught.value.transcript.status == "awaiting_model"
    return caught.value, "".join(traceback.format_exception(caught.value))


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_the_switch_reaches_the_server_with_the_key(server, api, stream):
    chat = run(Model(api, stream=stream), stock_tools(), QUESTION)
    assert (chat.source, chat.results[0].content, chat.status) == ("live", "4", "answered")
    assert [headers["authorization"] for headers, _ in server.seen] == [f"Bearer {CANARY}"] * 2
    assert [body for _, body in server.seen] == [e.request for e in chat.exchanges]


@every_api
def test_a_key_alone_sends_nothing(server, monkeypatch, api):
    monkeypatch.delenv("TOOLKIT_LIVE")
    assert run(Model(api), stock_tools(), QUESTION).source == "simulated"
    assert connect(provider(api)).base_url.host == sim.HOST
    assert not server.seen


@every_api
def test_a_script_stays_on_the_simulator(server, api):
    assert run(Model(api, script=["Hello."]), Registry(), "Hi").source == "simulated"
    assert not server.seen


@every_api
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_dotenv_goes_live_from_a_folder_below_it(server, monkeypatch, api, encoding):
    values = server.settings() | {f"TOOLKIT_{provider(api).upper()}_MODEL": "mine"}
    Path(".env").write_bytes("".join(f"{k}={v}\r\n" for k, v in values.items()).encode(encoding))
    for name in values:
        monkeypatch.delenv(name, raising=False)
    Path("notebooks").mkdir()
    monkeypatch.chdir("notebooks")
    assert run(Model(api), stock_tools(), QUESTION).source == "live"
    assert server.seen[0][1]["model"] == "mine"
    assert CANARY not in os.environ.values()
    monkeypatch.setenv("TOOLKIT_LIVE", "0")
    assert Model(api).source == "simulated"


def test_one_provider_can_go_live_alone(server, monkeypatch):
    monkeypatch.setenv("TOOLKIT_LIVE", "anthropic")
    assert (Model("anthropic").source, Model("openai-chat").source) == ("live", "simulated")


@every_api
def test_a_missing_key_is_named(monkeypatch, api):
    monkeypatch.setenv("TOOLKIT_LIVE", "1")
    with pytest.raises(ToolkitError, match=f"{provider(api).upper()}_API_KEY is not set"):
        Model(api)


@every_api
def test_a_wrong_key(server, api):
    server.faults = [401]
    error, shown = failure(Model(api))
    assert (error.status_code, len(server.seen)) == (401, 1)
    assert f"Check {provider(api).upper()}_API_KEY" in shown
    assert CANARY not in shown


@every_api
def test_a_429_is_retried(server, api):
    server.faults = [429, 429]
    chat = run(Model(api), stock_tools(), QUESTION)
    assert (chat.status, len(chat.exchanges), len(server.seen)) == ("answered", 2, 4)


@every_api
def test_a_429_that_lasts_can_be_resumed(server, api):
    server.faults = [None, 429, 429, 429]
    error, shown = failure(Model(api))
    assert "limiting your requests" in shown
    resumed = run(Model(api), stock_tools(), error.transcript)
    assert (resumed.status, len(resumed.results)) == ("answered", 1)


@every_api
def test_a_timeout(server, api):
    server.faults = [HANG] * 3
    error, shown = failure(Model(api, timeout=0.1))
    assert type(error).__name__ == "APITimeoutError"
    assert "did not answer in time" in shown


@every_api
def test_a_server_that_is_down(server, api):
    server.shutdown()
    server.server_close()
    _, shown = failure(Model(api))
    assert f"Cannot reach 127.0.0.1:{server.server_port}" in shown
    assert f"{provider(api).upper()}_BASE_URL" in shown


@every_api
def test_an_unknown_model(server, api):
    server.faults = [404]
    _, shown = failure(Model(api, "no-such-model"))
    assert "has no model 'no-such-model'" in shown
    assert f"TOOLKIT_{provider(api).upper()}_MODEL" in shown


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_the_canary_is_in_no_recording_output_or_widget(server, capsys, api, stream):
    from ipywidgets.embed import dependency_state

    def leak(how: str) -> str:
        """Leak the key."""
        if how == "raise":
            raise RuntimeError(f"bad key {CANARY}")
        return CANARY

    tools = Registry([leak])
    calls = [sim.call("leak", how="raise"), sim.call("leak", how="return")]
    server.service = type(server.service)([calls, f"Your key is {CANARY}."])

    def session():
        model = Model(api, stream=stream)
        chat = run(model, tools, f"Is {CANARY} a key?")
        server.faults = [401]
        return model, chat, *failure(model)

    with record("tape.json"):
        model, chat, error, shown = session()
    with replay("tape.json") as recording:
        _, replayed, _, shown_again = session()
    assert replayed.messages == chat.messages
    server.faults = [401]
    frame = experiment(model, {"one": tools}, [QUESTION])
    chat.save("chat.json")
    error.transcript.save("failed.html")
    texts = [path.read_text(encoding="utf-8") for path in Path().iterdir()]
    texts += [shown, shown_again, frame.to_csv(), chat.to_frame().to_csv(), *capsys.readouterr()]
    texts += map(repr, [model, model.client, chat, error, recording, doctor.report()])
    texts += [chat._repr_html_(), doctor.report()._repr_html_()]
    texts += [json.dumps(dependency_state(Inspector(c))) for c in (chat, error.transcript)]
    assert [text for text in texts if "-CANARY" in text or "CANARY-" in text] == []
    assert "[key removed]" in chat.answer
