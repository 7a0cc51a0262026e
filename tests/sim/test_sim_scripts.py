import json

import anthropic
import openai
import pytest

from toolkit import Model, Registry, run, sim
from toolkit.errors import ToolkitError
from toolkit.formats.requests import WIRES

pytestmark = pytest.mark.parametrize("api", WIRES)
STATUS_ERRORS = (openai.APIStatusError, anthropic.APIStatusError)


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


TOOLS = Registry([add])
CALL = sim.call("add", a=1, b=120)


def failing(model, start="Go", errors=STATUS_ERRORS):
    with pytest.raises(errors) as caught:
        run(model, TOOLS, start)
    return caught.value


@pytest.mark.parametrize("stream", [False, True])
def test_text_calls_and_functions(api, stream):
    script = [
        ["Adding.", CALL, sim.call("add", {"a": 2}, b=2)],
        lambda results: sim.call("add", a=int(results[0].content), b=int(results[1].content)),
        lambda results: f"It is {results[-1].content}.",
    ]
    chat = run(Model(api, script=script, stream=stream), TOOLS, "Go")
    assert chat.answer == "It is 125."
    prefix = "toolu" if api == "anthropic" else "call"
    assert [call.id for call in chat.calls] == [f"{prefix}_{n}" for n in (1, 2, 3)]


def test_reruns_and_forks_reproduce(api):
    model = Model(api, script=[CALL, "Done."])
    chat = run(model, TOOLS, "Go")
    assert run(model, TOOLS, "Go").messages == chat.messages
    assert run(model, TOOLS, chat.fork(1)).messages == chat.messages
    assert run(model, TOOLS, chat.fork(1).say("Please")).answer == "Done."


def test_fresh_ids_avoid_forced_ones(api):
    taken = "toolu_2" if api == "anthropic" else "call_2"
    script = [sim.call("add", a=1, b=1, id=taken), CALL, "Done."]
    chat = run(Model(api, script=script), TOOLS, "Go")
    assert [call.id[-1] for call in chat.calls] == ["2", "3"]


def test_an_error_adds_no_turn_and_the_run_resumes(api):
    script = [CALL, sim.http_error(429), sim.http_error(500), CALL, "Done."]
    model = Model(api, script=script)
    for _ in range(2):
        first = failing(model)
        second = failing(model, first.transcript)
        assert (first.status_code, second.status_code) == (429, 500)
        chat = run(model, TOOLS, second.transcript)
        assert (chat.answer, len(chat.calls)) == ("Done.", 2)
    later = Model(api, script=[*script, "More."])
    assert run(later, TOOLS, chat.say("And?")).answer == "More."


def test_the_sdk_retries_its_way_past_an_error(api):
    make = sim.anthropic_client if api == "anthropic" else sim.openai_client
    script = [lambda _: sim.http_error(429), sim.http_error(503), CALL, "Done."]
    client = make(script).with_options(max_retries=2)
    assert run(Model(api, client=client), TOOLS, "Go").answer == "Done."
    client = make([sim.http_error(429)]).with_options(max_retries=2)
    assert failing(Model(api, client=client)).status_code == 429


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("before", [[], [CALL]])
@pytest.mark.parametrize("reply", [sim.refusal("No."), lambda _: sim.refusal("No.")])
def test_a_refusal_does_not_trap_the_script(api, stream, before, reply):
    model = Model(api, script=[*before, reply, CALL, "Done."], stream=stream)
    for _ in range(2):
        chat = run(model, TOOLS, "Go")
        assert chat.status == "refused"
        assert run(model, TOOLS, chat.say("Please")).answer == "Done."


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("reply", [CALL, sim.call("add", '{"a": 1, "b": 12'), "It is", ""])
def test_cut_off(api, stream, reply):
    model = Model(api, script=[sim.cut_off(reply), "Done."], stream=stream)
    chat = run(model, TOOLS, "Go")
    assert chat.status == "cut_off"
    assert run(model, TOOLS, chat.say("Go on")).answer == "Done."


def test_a_dropped_stream_ends_inside_the_arguments(api):
    model = Model(api, script=[sim.dropped(CALL), "Done."], stream=True)
    chat = run(model, TOOLS, "Go")
    assert (chat.status, chat.calls[0].arguments) == ("cut_off", '{"a": 1, "b": 12')
    assert run(model, TOOLS, chat.say("Go on")).answer == "Done."


def test_dropped_without_a_stream_is_a_connection_error(api):
    model = Model(api, script=[sim.dropped(CALL), CALL, "Done."])
    error = failing(model, errors=(openai.APIConnectionError, anthropic.APIConnectionError))
    assert run(model, TOOLS, error.transcript).answer == "Done."


@pytest.mark.parametrize("stream", [False, True])
def test_broken_json_arrives_as_written(api, stream):
    model = Model(api, script=[sim.call("add", "{a: 1}"), "Done."], stream=stream)
    chat = run(model, TOOLS, "Go")
    assert chat.calls[0].arguments == "{a: 1}"
    assert chat.results[0].is_error


def test_forever(api):
    chat = run(Model(api, script=[sim.forever(CALL)]), TOOLS, "Go", max_rounds=4)
    assert (chat.status, len({call.id for call in chat.calls})) == ("round_limit", 4)


def test_the_stand_in_takes_over(api):
    model = Model(api, script=[sim.call("add", '{"a": 2,'), sim.stand_in])
    chat = run(model, TOOLS, "Add 2 and 3")
    assert json.loads(chat.calls[1].arguments) == {"a": 2, "b": 3}
    assert "5" in chat.answer


@pytest.mark.parametrize(
    ("script", "cause"), [([CALL], "needs reply 2"), ([lambda results: results[0]], "IndexError")]
)
def test_a_script_that_cannot_go_on_says_why(api, script, cause):
    error = failing(Model(api, script=script))
    assert error.status_code == 400
    assert cause in str(error)


def test_a_bad_script_is_refused_at_once(api):
    scripts = ["Hi", [], [{"name": "add"}], [[]], [[[CALL]]], [sim.refusal], [None]]
    for script in [*scripts, [sim.forever("Hi"), "Never"]]:
        with pytest.raises(ToolkitError):
            Model(api, script=script).client  # noqa: B018
