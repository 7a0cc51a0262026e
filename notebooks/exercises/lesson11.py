"""Lesson 11: a test against hidden loops, and a loop against hidden faults."""

import json
import re
from functools import partial
from random import Random

from toolkit import Registry, model_name, sim
from toolkit.course import Exercise, Wrong, expect
from toolkit.errors import TimedOut
from toolkit.rules import request_defaults

from .shared import OPENAI, StationError, attempt, expect_of, made_up, results_sent, scripted_client

LIMIT = 5
NEW_REASON = made_up(Random(11))


def agent_with(bug):
    def agent(client, functions, question):
        registry = Registry()
        for name, function in functions.items():
            registry.add(function, name=name)
        model = model_name("openai")
        settings = {"model": model, **request_defaults("openai-chat", model)}
        if functions:
            settings["tools"] = registry.schemas("openai-chat")
        messages = [{"role": "user", "content": question}]
        for _ in range(LIMIT):
            choice = client.chat.completions.create(messages=messages, **settings).choices[0]
            message = choice.message
            # Only text counts here, as a test's mock has every attribute.
            if choice.finish_reason in ("length", "content_filter") or isinstance(
                message.refusal, str
            ):
                raise RuntimeError("The reply was cut off or declined.")
            if not message.tool_calls:
                return message.content
            calls = message.tool_calls[:1] if bug == "first only" else message.tool_calls
            outputs = [output_of(call, functions) for call in calls]
            if bug == "swaps":
                outputs[:2] = reversed(outputs[:2])
            if bug != "forgets":
                messages.append(message)
            for call, output in zip(calls, outputs, strict=True):
                messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
        raise RuntimeError(f"No answer after {LIMIT} requests.")

    return agent


def output_of(call, functions):
    try:
        return json.dumps(functions[call.function.name](**json.loads(call.function.arguments)))
    except Exception as error:
        return f"Error: {error!r}"


def outcome_of(test, bug):
    """What the test raised, and what it returned."""
    try:
        return None, test(agent_with(bug))
    except (Wrong, TimedOut, KeyboardInterrupt, NotImplementedError):
        raise
    except BaseException as failure:  # what `pytest.fail` raises is no `Exception`
        return failure, None


def passes_the_correct_loop(test):
    for _ in range(2):
        failure, _ = outcome_of(test, bug=None)
        expect_of(failure, failure is None, "Your test failed a loop that is correct.")


def catches(bug, advice, test):
    failure, returned = outcome_of(test, bug)
    if returned is not None and returned != outcome_of(test, bug=None)[1]:
        advice = f"It returned {returned!r:.60}, but only an exception fails a test. Use `assert`."
    expect(failure is not None, f"Your test passed this broken loop. {advice}")


class Store:
    """A tool that keeps the shelves that it was asked about, and fails on some of them."""

    def __init__(self, seed):
        self.pick = Random(seed)
        self.question = f"Count the {made_up(self.pick)}."
        self.answer = f"I counted the {made_up(self.pick)}."
        self.shelves = {}  # a count, or an exception
        self.counted = []
        self.due = {}  # by call id: a pattern for its result, and what that should say

    def count_shelf(self, shelf: str):
        """Count the items on a shelf."""
        self.counted.append(shelf)
        if isinstance(self.shelves[shelf], Exception):
            raise self.shelves[shelf]
        return {"items": self.shelves[shelf]}

    def call(self, kind):
        """A call that works, one whose tool raises this exception, or one of `BAD_CALLS`."""
        call_id, shelf = made_up(self.pick, "call_"), made_up(self.pick)
        if kind in BAD_CALLS:
            name, arguments, pattern, what = BAD_CALLS[kind]
            self.due[call_id] = pattern, f"Say that {what}"
            return sim.call(name, arguments, id=call_id)
        if kind == "works":
            self.shelves[shelf] = self.pick.randrange(1000, 9999)
            self.due[call_id] = str(self.shelves[shelf]), f"Send its count, {self.shelves[shelf]}"
        else:
            message = f"scanner {made_up(self.pick)} is offline"
            self.shelves[shelf] = kind(message)
            self.due[call_id] = message, f"Say what went wrong: {message}"
        return sim.call("count_shelf", shelf=shelf, id=call_id)

    def play(self, agent, script, endings=None):
        """What the agent returned or raised, and its requests."""
        client, requests = scripted_client(script, endings)
        outcome = attempt(agent, client, {"count_shelf": self.count_shelf}, self.question)
        expect_of(outcome, requests, "It sent no request with the `client` that it was given.")
        for request in requests:
            expect("count_shelf" in str(request.get("tools")), "Offer the tools in every request.")
        return outcome, requests


# The tool's name, the arguments, a pattern for a result that explains, and the explanation.
BAD_CALLS = {
    "unknown": (
        "weigh",
        "{}",
        r"count_shelf|unknown|no (such )?(tool|function)|not (found|exist|avail)|keyerror"
        r"|\w.*weigh|weigh.*\w",
        "there is no such tool",
    ),
    "not JSON": (
        "count_shelf",
        '{"shelf": A}',
        r"json|\barg|pars|invalid|malformed|expecting",
        "the arguments are not JSON",
    ),
    "misnamed": (
        "count_shelf",
        '{"rack": "A"}',
        r"\barg|param|rack|invalid",
        "the arguments do not fit",
    ),
    "a list": (
        "count_shelf",
        '["A"]',
        r"\barg|param|object|mapping|invalid",
        "the arguments are not an object",
    ),
}


def answers(rounds, agent):
    store = Store(str(rounds))
    script = [[store.call(kind) for kind in kinds] for kinds in rounds]
    outcome, requests = store.play(agent, [*script, sim.forever(store.answer)])
    advice = "It should answer every call, and go on to return the model's text."
    if not isinstance(outcome, Exception):
        advice += f" It returned {outcome!r:.80}."
    expect_of(outcome, outcome == store.answer, advice)
    expect(len(requests) == len(rounds) + 1, "It had the answer, and asked again.")
    sent = results_sent(requests, len(requests), store.question, store.due)
    for call_id, (pattern, advice) in store.due.items():
        told = re.search(pattern, sent[call_id], re.IGNORECASE)
        expect(told, f"The result for `{call_id}` was {sent[call_id]!r}. {advice}.")
    expect(
        sorted(store.counted, key=str) == sorted(store.shelves),
        f"Run each good call once. The shelves were {list(store.shelves)}; it ran {store.counted}.",
    )


def gives_up(ending, why, agent):
    """With a call and with text, as the first reply and as the second."""
    for has_call, earlier in [(True, 0), (False, 0), (True, 1)]:
        store = Store(why)
        script = [store.call("works") for _ in range(earlier)]
        reply = store.call("works") if has_call else "There are 6"
        script += [reply if ending else sim.refusal(), sim.forever(store.answer)]
        outcome, requests = store.play(agent, script, {earlier + 1: ending})
        ran = len(store.counted) > earlier
        expect(not ran, f"{why} Its call still ran. Check `finish_reason` first.")
        advice = f"{why} Raise `RuntimeError`; it gave {outcome!r:.80}."
        expect_of(outcome, isinstance(outcome, RuntimeError), advice)
        expect(len(requests) == earlier + 1, f"{why} Stop at once, instead of asking again.")


def leaves_no_call_behind(agent):
    """Some services end a reply that has calls with `stop`. Run them, or count that as odd."""
    store = Store("stop")
    outcome, _ = store.play(agent, [store.call("works"), sim.forever(store.answer)], {1: "stop"})
    expect_of(
        outcome,
        outcome == store.answer or (isinstance(outcome, RuntimeError) and not store.counted),
        f"It gave {outcome!r:.80}, and the call got no result. Look at `tool_calls` too.",
    )


def stops(agent):
    for kind in ("works", "unknown"):
        store = Store(kind)
        script = [[store.call(kind), store.call(kind)] for _ in range(20)]
        outcome, requests = store.play(agent, script)
        advice = f"It sent {len(requests)} requests. The limit is {LIMIT}."
        expect_of(outcome, len(requests) == LIMIT, advice)
        advice = f"Raise `RuntimeError` when the requests run out; it gave {outcome!r:.80}."
        expect_of(outcome, isinstance(outcome, RuntimeError), advice)


EXERCISES = [
    Exercise(
        name="11_test",
        work="test_agent",
        starter="""
            def test_agent(agent):
                client = sim.openai_client(["Hello."])
                assert agent(client, FUNCTIONS, "Hello?") == "Hello."
        """,
        cases={
            "it passes a correct loop": passes_the_correct_loop,
            "it fails a loop that drops the model's turn": partial(
                catches, "forgets", "The script has to make a call, and a failure has to raise."
            ),
            "it fails a loop that answers only the first call": partial(
                catches, "first only", "Put two calls in one reply, as a list."
            ),
            "it fails a loop that swaps two results": partial(
                catches,
                "swaps",
                "The service accepts swapped results. Assert which result went with which id.",
            ),
        },
        imports=OPENAI,
        hints=(
            "The simulator catches two of the loops for you, if one reply holds two calls.",
            "Give each call an id of your own: `sim.call(..., id='oslo')`.",
            "End the script with a function of the results. It can answer with the content of "
            "the result whose `call_id` is `oslo`, for you to assert on.",
        ),
        solution="""
            from toolkit import sim
            from toolkit.course.tools import get_current_weather


            def test_agent(agent):
                calls = [
                    sim.call("get_current_weather", city="Oslo", id="oslo"),
                    sim.call("get_current_weather", city="Paris", id="paris"),
                ]

                def repeat_oslo(results):
                    return next(r.content for r in results if r.call_id == "oslo")

                client = sim.openai_client([calls, repeat_oslo])
                functions = {"get_current_weather": get_current_weather}
                assert "Oslo" in agent(client, functions, "Oslo and Paris?")
        """,
    ),
    Exercise(
        name="11_harden",
        work="my_agent",
        starter="""
            def my_agent(client, functions, question):
                tools = Registry(functions.values()).schemas("openai-chat")
                messages = [{"role": "user", "content": question}]
                while True:
                    reply = client.chat.completions.create(
                        messages=messages, tools=tools, **SETTINGS
                    )
                    message = reply.choices[0].message
                    if not message.tool_calls:
                        return message.content
                    messages.append(message)
                    for call in message.tool_calls:
                        arguments = json.loads(call.function.arguments)
                        content = json.dumps(functions[call.function.name](**arguments))
                        messages.append(
                            {"role": "tool", "tool_call_id": call.id, "content": content}
                        )
        """,
        cases={
            "two calls in one reply": partial(answers, [["works", "works"]]),
            "one tool raises, between two that work": partial(
                answers, [["works", OSError, "works"]]
            ),
            "tools that raise in other ways": partial(
                answers, [[StationError, RuntimeError], [KeyError, ValueError]]
            ),
            "a tool that does not exist": partial(answers, [["unknown", "works"]]),
            "arguments that are not JSON": partial(answers, [["works", "not JSON"]]),
            "arguments that do not fit": partial(answers, [["misnamed", "a list"]]),
            "a call under `stop`": leaves_no_call_behind,
            "a reply that was cut off": partial(gives_up, "length", "The reply was cut off."),
            "a refusal": partial(gives_up, None, "The model refused."),
            "a reply that was filtered": partial(
                gives_up, "content_filter", "The reply ended with `content_filter`."
            ),
            "an ending that is new": partial(
                gives_up, NEW_REASON, "The ending was unknown. List the ones that are good."
            ),
            "a model that never stops calling": stops,
            "an answer to the fifth request": partial(answers, [["works"]] * (LIMIT - 1)),
        },
        imports=OPENAI,
        hints=(
            "Replace `while True` with `for _ in range(5)`, and raise after the loop.",
            "Put the parsing, the look-up and the call in one `try`, inside the `for`. On an "
            "exception, its type and text become the content.",
            "Before anything else, raise if `message.refusal` is set, or if "
            '`reply.choices[0].finish_reason` is neither "stop" nor "tool_calls".',
        ),
        solution="""
            import json

            from toolkit import Registry, model_name
            from toolkit.rules import request_defaults

            MODEL = model_name("openai")
            SETTINGS = {"model": MODEL, **request_defaults("openai-chat", MODEL)}


            def my_agent(client, functions, question):
                tools = Registry(functions.values()).schemas("openai-chat")
                messages = [{"role": "user", "content": question}]
                for _ in range(5):
                    reply = client.chat.completions.create(
                        messages=messages, tools=tools, **SETTINGS
                    )
                    message, ending = reply.choices[0].message, reply.choices[0].finish_reason
                    if ending not in ("stop", "tool_calls") or message.refusal:
                        raise RuntimeError(f"No answer: {message.refusal or ending}")
                    if not message.tool_calls:
                        return message.content
                    messages.append(message)
                    for call in message.tool_calls:
                        try:
                            arguments = json.loads(call.function.arguments)
                            content = json.dumps(functions[call.function.name](**arguments))
                        except Exception as error:
                            content = f"Error: {error!r}. The tools are {list(functions)}."
                        messages.append(
                            {"role": "tool", "tool_call_id": call.id, "content": content}
                        )
                raise RuntimeError("No answer after 5 requests.")
        """,
    ),
]
