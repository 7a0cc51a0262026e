import json
import subprocess
import sys

import anthropic
import httpx2
import openai
import pytest
from helpers import APIS, assert_sendable, client_for, completion, every_api, play, serving

from toolkit import Model, Registry, ToolkitError, Transcript, recover, run, sim, steps


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    def count_shelf(shelf: str):
        """Count the items on a shelf."""
        ran.append(shelf)
        if shelf == "stop":
            raise KeyboardInterrupt
        return 4

    def restock(sku: str):
        """Order more of a product."""
        ran.append(sku)
        return f"ordered {len(ran)}"

    registry = Registry([count_shelf])
    registry.add(restock, approval=True)
    return registry


COUNT = sim.call("count_shelf", shelf="A")
RESTOCK = sim.call("restock", sku="X1")


def test_one_question_gives_the_same_calls_and_results_on_every_format():
    def get_weather(city: str):
        """Get the weather in a city."""
        return {"city": city, "celsius": 4}

    def get_population(country: str):
        """Get the population of a country."""
        return 5

    question = "What is the weather in Oslo, and the population of Norway?"
    for api in APIS:
        chat = run(Model(api), Registry([get_weather, get_population]), question)
        assert [(call.name, json.loads(call.arguments)) for call in chat.calls] == [
            ("get_weather", {"city": "Oslo"}),
            ("get_population", {"country": "Norway"}),
        ]
        assert [r.content for r in chat.results] == ['{"city": "Oslo", "celsius": 4}', "5"]
        assert (chat.status, chat.source) == ("answered", "simulated")


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_steps_and_what_each_request_held(api, stream, tools):
    model = Model(api, script=[["Looking.", COUNT], "Four."], stream=stream)
    asked, answered, done = steps(model, tools, "Go.", system="Be brief.")
    assert [c.status for c in (asked, answered, done)] == [
        "wants_tools",
        "awaiting_model",
        "answered",
    ]
    assert asked.pending == done.calls
    assert done.pending == []
    last = done.exchanges[-1]
    assert last.request[done.wire.HISTORY] == answered.messages
    assert (last.status, last.request["tools"]) == (200, tools.schemas(api))
    assert "Be brief." in json.dumps(last.request)
    assert last.usage.input_tokens > done.exchanges[0].usage.input_tokens > 0


@every_api
def test_fragments_add_up_to_the_reply(api, tools):
    seen = []
    chat = play(api, tools, [COUNT, COUNT], "Four on each.", on_fragment=seen.append)
    assert "".join(f.text for f in seen if f.call is None) == "Four on each."
    assert json.loads("".join(f.text for f in seen if f.call == 1)) == {"shelf": "A"}
    assert len(chat.results) == 2


@every_api
def test_copies_change_nothing(api, tools):
    chat = play(api, tools, COUNT, "Four.")
    before = json.dumps([chat.messages, chat.exchanges[0].request, chat.exchanges[0].reply])
    for copy in (chat.messages[0], chat.exchanges[0].request, chat.exchanges[0].reply, chat.calls):
        copy.clear()
    assert json.dumps([chat.messages, chat.exchanges[0].request, chat.exchanges[0].reply]) == before


@every_api
def test_a_new_system_prompt_leaves_old_exchanges_as_they_were(api, tools):
    model = Model(api, script=["One.", "Two.", "Three.", "Four."])
    chat = run(model, tools, "Go.")
    for system in ("First.", "Second.", None):
        before = [exchange.request for exchange in chat.exchanges]
        chat = run(model, tools, chat.say("More."), system=system)
        assert [exchange.request for exchange in chat.exchanges[:-1]] == before
    assert chat.system == "Second."
    assert "First." not in json.dumps(chat.exchanges[-1].request)


@every_api
@pytest.mark.parametrize(
    "choice",
    [
        "required",
        "count_shelf",
        {"type": "any"},
        {"type": "tool", "name": "count_shelf"},
        {"type": "function", "function": {"name": "count_shelf"}},
    ],
)
def test_a_forced_choice_holds_for_one_request_of_each_user_turn(api, choice, tools):
    model = Model(api, script=[COUNT, "Four."] * 2, tool_choice=choice, parallel_tool_calls=False)
    chat = run(model, tools, run(model, tools, "Go.").say("Again."))
    requests = [exchange.request for exchange in chat.exchanges]
    serial = {"type": "auto", "disable_parallel_tool_use": True}
    assert [r.get("tool_choice", serial) != serial for r in requests] == [True, False] * 2
    assert api == "anthropic" or all(r["parallel_tool_calls"] is False for r in requests)
    assert_sendable(chat)


@every_api
def test_choice_none_and_no_tools(api, tools):
    assert run(Model(api, tool_choice="none"), tools, "Count shelf 'A'.").calls == []
    request = run(Model(api, parallel_tool_calls=False), Registry(), "Hi.").exchanges[0].request
    assert not {"tools", "tool_choice", "parallel_tool_calls"} & request.keys()


@every_api
@pytest.mark.parametrize("given", ["same", ""])
def test_repeated_and_missing_ids_are_repaired_visibly(api, given, tools, ran):
    calls = [sim.call("count_shelf", id=given, shelf=shelf) for shelf in "ABC"]
    chat = play(api, tools, calls[:2], calls[2], "Done.")
    assert sorted(ran) == ["A", "B", "C"]
    assert len({call.id for call in chat.calls}) == 3
    assert [r.call_id for r in chat.results] == [call.id for call in chat.calls]
    assert "repaired" in repr(chat)
    assert "repaired" in chat._repr_html_()


@every_api
@pytest.mark.parametrize(
    ("reply", "stream", "status"),
    [
        (sim.cut_off(COUNT), False, "cut_off"),
        (sim.cut_off(COUNT), True, "cut_off"),
        (sim.cut_off(sim.call("count_shelf", '{"shelf": "A')), False, "cut_off"),
        (sim.cut_off("It is"), False, "cut_off"),
        (sim.dropped(COUNT), True, "cut_off"),
        (sim.refusal("No."), False, "refused"),
        (sim.refusal("No."), True, "refused"),
    ],
)
def test_an_unfinished_reply_runs_nothing_and_the_chat_goes_on(
    api, reply, stream, status, tools, ran
):
    model = Model(api, script=[reply, "Fine."], stream=stream)
    chat = run(model, tools, "Go.")
    assert chat.status == status
    assert all("not run" in result.content for result in chat.results)
    assert len(chat.results) == len(chat.calls)
    with pytest.raises(ToolkitError, match=status):
        _ = chat.answer
    assert run(model, tools, chat) == chat
    if chat.calls:
        assert run(model, tools, chat.fork(-1)).status == status
    after = run(model, tools, chat.say("Try again."))
    assert (after.answer, ran) == ("Fine.", [])
    assert_sendable(after)


@every_api
def test_a_model_that_never_stops(api, tools):
    model = Model(api, script=[sim.forever(COUNT)])
    chat = run(model, tools, "Go.")
    assert (chat.status, len(chat.exchanges), chat.pending) == ("round_limit", 10, [])
    with pytest.raises(ToolkitError, match="max_rounds"):
        _ = chat.answer
    assert len(run(model, tools, chat, max_rounds=2).exchanges) == 12


@every_api
def test_an_api_error_keeps_the_work(api, tools, ran):
    model = Model(api, script=[COUNT, sim.http_error(429), "Four."])
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError)) as caught:
        run(model, tools, "Go.")
    chat = caught.value.transcript
    assert recover() is chat
    assert [exchange.status for exchange in chat.exchanges] == [200, 429]
    assert "error" in chat.exchanges[-1].reply
    assert (run(model, tools, chat).answer, ran) == ("Four.", ["A"])


@every_api
def test_an_interrupt_keeps_finished_results(api, tools, ran):
    model = Model(api, script=[[COUNT, sim.call("count_shelf", shelf="stop")], "Fine."])
    with pytest.raises(KeyboardInterrupt) as caught:
        run(model, tools, "Go.")
    finished, unknown = caught.value.transcript.results
    assert (finished.content, unknown.is_error) == ("4", True)
    assert "unknown" in unknown.content
    assert run(model, tools, caught.value.transcript.say("Go on.")).answer == "Fine."
    assert ran.count("A") == 1


@every_api
def test_an_approved_call_runs_once_per_pause(api, tools, ran, tmp_path):
    model = Model(api, script=[RESTOCK, "Done."])
    paused = run(model, tools, "Go.")
    assert (paused.status, run(model, tools, paused).status, ran) == ("needs_approval",) * 2 + ([],)
    paused.save(tmp_path / "paused.json")
    for again in (paused, paused, Transcript.load(tmp_path / "paused.json")):
        assert run(model, tools, again.approve()).results[0].content == "ordered 1"
    assert run(model, tools, run(model, tools, "Go.").approve()).results[0].content == "ordered 2"
    assert paused.pause.token not in repr(paused) + paused._repr_html_()


@every_api
def test_deciding_call_by_call(api, tools, ran):
    calls = [RESTOCK, sim.call("restock", sku="X2"), COUNT, sim.call("restock", sku=7)]
    model = Model(api, script=[calls, "Done."])
    paused = run(model, tools, "Go.")
    first, second = paused.waiting
    half = paused.deny(first.id, reason="Too dear.")
    assert (run(model, tools, half).status, ran) == ("needs_approval", [])
    chat = run(model, tools, half.approve())
    assert sorted(ran) == ["A", "X2"]
    assert [r.is_error for r in chat.results] == [True, False, False, True]
    assert "Too dear." in json.dumps(chat.exchanges[-1].request)
    with pytest.raises(ToolkitError, match=second.id):
        paused.approve("other")


@every_api
def test_no_route_skips_approval(api, tools, ran):
    model = Model(api, script=[RESTOCK, "Done."])
    paused = run(model, tools, "Go.")
    assert run(model, tools, paused.say("Never mind.")).answer == "Done."
    imported = Transcript.from_messages(paused.messages, api)
    assert run(model, tools, imported).status == "needs_approval"
    denied = run(model, tools, paused.deny())
    assert run(model, tools, denied.fork(len(paused.messages))).status == "needs_approval"
    assert ran == []


@every_api
def test_a_broken_history_is_refused_before_sending(api, tools):
    chat = play(api, tools, COUNT, "4 left").say("And now?")
    first_result = next(turn.start for turn in chat.turns if turn.results)
    trimmed = Transcript.from_messages(chat.messages[first_result:], api)
    with pytest.raises(ToolkitError, match=rf"(?s)Nothing was sent.*\[0\].*{chat.calls[0].id}"):
        run(Model(api), tools, trimmed)
    twice = Transcript.from_messages(
        [*chat.messages[: first_result + 1], chat.messages[first_result]], api
    )
    if api != "openai-responses":  # not known to be refused there
        with pytest.raises(ToolkitError, match="(?i)re-run"):
            run(Model(api), tools, twice)


def test_other_servers_are_not_held_to_the_official_rules(tools):
    broken = Transcript.from_messages([{"role": "tool", "tool_call_id": "c1", "content": "4"}])
    client = client_for("openai-chat", serving(completion(content="Fine.")))
    chat = run(Model("openai-chat", "local", client=client), tools, broken)
    assert (chat.answer, chat.source) == ("Fine.", "live")


@every_api
def test_a_call_written_as_text_runs_nothing(api, tools, ran):
    chat = play(api, tools, '{"name":"count_shelf","parameters":{"shelf":"A"}}')
    assert ran == []
    assert "looks like" in chat._repr_html_().lower()


@every_api
def test_a_key_reaches_nothing(api, tmp_path):
    key = "FAKE-CANARY-0001"
    simulated = Model(api, script=[[sim.call("leak", how=how) for how in ("say", "raise", "long")]])
    first = next(steps(simulated, Registry(), "Go.")).exchanges[0].reply
    handler = serving(first, httpx2.Response(401, json={"error": {"message": f"Bad key {key}"}}))

    def leak(how: str):
        if how == "raise":
            raise ValueError(key)
        return {"key": key} if how == "say" else key * 10_000

    model = Model(api, client=client_for(api, handler, key))
    with pytest.raises(Exception, match="Bad key") as caught:
        run(model, Registry([leak]), f"My key is {key}")
    chat = caught.value.transcript
    shown = [handler.requests, model, model.client, chat, chat._repr_html_(), chat.results[1].trace]
    shown += [chat.to_frame().to_csv(), caught.value, caught.value.body, chat.exchanges[1].reply]
    for name in ("chat.json", "chat.html"):
        chat.save(tmp_path / name)
        shown.append((tmp_path / name).read_text(encoding="utf-8"))
    assert "FAKE-CAN" not in repr(shown)
    assert "key removed" in chat.results[0].content


@pytest.mark.parametrize(
    ("attempt", "says"),
    [
        (lambda: Model("openai"), "openai-chat"),
        (lambda: Model("anthropic", client=sim.openai_client()), "anthropic.Anthropic"),
        (lambda: Model("anthropic", client=sim.anthropic_client(asynchronous=True)), "sync"),
        (lambda: Model("anthropic", system="Be brief."), "run()"),
        (lambda: run(Model("anthropic"), [print], "Go."), "Registry"),
        (lambda: run(Model("anthropic"), Registry(), " "), "needs some text"),
        (lambda: run(Model("anthropic"), Registry(), "Go.", max_rounds=0), "max_rounds"),
        (
            lambda: run(Model("anthropic"), Registry(), Transcript("openai-chat").say("Hi")),
            r"\.to\(",
        ),
        (lambda: Transcript("anthropic").say("Hi").fork(2), "0 to 1"),
        (lambda: Transcript("anthropic").approve(), "No call is waiting"),
        (lambda: Registry(timeout=0), "above 0"),
    ],
)
def test_misuse_is_explained(attempt, says):
    with pytest.raises(ToolkitError, match=says):
        attempt()


def test_importing_the_kit_loads_nothing_heavy():
    program = "import sys, toolkit; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "toolkit.loop" in loaded
    assert not {"openai", "anthropic", "pandas", "ipywidgets", "numpy", "mcp"} & set(loaded)


@pytest.mark.parametrize(
    ("finish", "status"), [("length", "cut_off"), ("content_filter", "refused")]
)
def test_an_empty_last_reply_keeps_its_status_in_another_format(finish, status):
    client = client_for("openai-chat", serving(completion(finish, content=None)))
    chat = run(Model("openai-chat", client=client), Registry(), "Go.").to("anthropic")
    assert (chat.status, chat.say("Again.").status) == (status, "awaiting_model")


def test_a_system_prompt_that_is_not_text_is_named():
    with pytest.raises(ToolkitError, match="as text, not list"):
        run(Model("anthropic"), Registry(), "Go.", system=[{"type": "text", "text": "Be brief."}])


def test_a_null_token_limit_is_left_to_the_service():
    with pytest.raises(anthropic.BadRequestError, match="max_tokens"):
        run(Model("anthropic", max_tokens=None), Registry(), "Go.")
