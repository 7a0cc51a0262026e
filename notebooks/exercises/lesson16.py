"""Lesson 16: repair an inherited agent, and pin its three faults with a test."""

import json
from functools import partial
from random import Random

from toolkit import Registry, model_name, sim, watch
from toolkit.course import Exercise, Wrong, expect
from toolkit.errors import TimedOut

from .shared import StationError, attempt, carries, expect_of, made_up, strings_in

LIMIT = 6
RESPONSES = ("openai.resources.responses",)


class Shop:
    """One customer's conversation, with tools whose outputs no answer could have listed."""

    def __init__(self, seed):
        self.pick = Random(seed)
        self.history, self.said = [], []
        self.script = []
        self.outcomes = {}  # by tool and parcel: an output, or an exception
        self.due = {}  # the same by call id, for the message that is being answered
        self.ran = []

    def track(self, parcel: str, depot: str):
        """Find a parcel."""
        return self.use("track", parcel, depot)

    def recall(self, parcel: str, depot: str):
        """Call a parcel back."""
        return self.use("recall", parcel, depot)

    def use(self, *key):
        self.ran.append(key)
        expect(key in self.outcomes, f"No call asked for `{key[0]}` with the arguments {key[1:]}.")
        if isinstance(self.outcomes[key], Exception):
            raise self.outcomes[key]
        return self.outcomes[key]

    def call(self, name="track", parcel=None, depot="north", outcome=...):
        parcel, call_id = parcel or made_up(self.pick), made_up(self.pick, "call_")
        if outcome is ...:
            outcome = {"at": made_up(self.pick), "late": False}
        self.due[call_id] = self.outcomes.setdefault((name, parcel, depot), outcome)
        return sim.call(name, depot=depot, parcel=parcel, id=call_id)

    def bad_call(self, name, arguments):
        """A call that cannot run. How its failure is worded depends on the agent."""
        call_id = made_up(self.pick, "call_")
        self.due[call_id] = Exception("")
        return sim.call(name, arguments, id=call_id)

    def ask(self, agent, replies):
        """What the agent returned or raised for one message, and its exchanges."""
        self.script += replies
        self.said.append(f"Where is my {made_up(self.pick)}?")
        client = sim.openai_client([*self.script, sim.forever("It asked once too often.")])
        functions = {"track": self.track, "recall": self.recall}
        with watch() as runs:
            outcome = attempt(agent, client, functions, self.history, self.said[-1])
        expect_of(outcome, runs, "It sent no request with the `client` that it was given.")
        return outcome, [exchange for chat in runs for exchange in chat.exchanges]

    def serve(self, agent, *replies):
        """One message that should end in an answer."""
        answer = f"It is in {made_up(self.pick)}."
        outcome, exchanges = self.ask(agent, [*replies, answer])
        expect_of(outcome, not isinstance(outcome, Exception), "It raised instead of answering.")
        request = exchanges[-1].request
        sent = strings_in(request["input"])
        for text in self.said:
            advice = f"The last request has lost {text!r}. Keep every turn in `history` itself."
            expect(text in sent, advice)
        expect(
            outcome == answer,
            f"It returned {outcome!r:.80}. The first reply with no calls said {answer!r}.",
        )
        for exchange in exchanges:
            offered = strings_in(exchange.request.get("tools"))
            expect("track" in offered and "recall" in offered, "Offer the tools in every request.")
            expect(exchange.request.get("store") is False, "Send `store=False` in every request.")
        results = {item["call_id"]: item["output"] for item in request["input"] if "output" in item}
        for call_id, due in self.due.items():
            expect_result(results.get(call_id), due)
        for key in self.outcomes:
            times = self.ran.count(key)
            advice = f"`{key[0]}` ran {times} times for the arguments {key[1:]}. Run it once."
            expect(times == 1, f"{advice} Keep the result in `done`, whether it worked or not.")
        self.said.append(answer)
        self.outcomes, self.ran = {}, []


def expect_result(text, due):
    expect(isinstance(text, str), "A call's result is missing from the history, or is not text.")
    if isinstance(due, Exception):
        advice = f"A call failed, and its result is {text!r:.120}."
        expect(text.startswith("Error"), f"{advice} Start it with `Error`.")
        message = due.args[0]
        expect(message in text, f"{advice} Include the exception's message: {message}")
    else:
        expect(
            carries(text, due),
            f"A call's own output is `{json.dumps(due)}` as JSON, and its result is `{text:.120}`.",
        )


def usual_day(agent):
    shop = Shop("usual")
    shop.serve(agent)
    shop.serve(agent, shop.call(), shop.call("recall", outcome=None))


def text_beside_a_call(agent):
    shop = Shop("text")
    shop.serve(agent, ["Let me look.", shop.call()], ["One moment.", shop.call("recall")])
    shop.serve(agent)


def different_calls(agent):
    shop = Shop("different")
    shop.serve(agent, [shop.call(), shop.call()], shop.call())
    shop.serve(agent, shop.call("track", "box"), shop.call("recall", "box"))
    shop.serve(agent, [shop.call("track", "box", "east"), shop.call("track", "box", "west")])


def tools_that_raise(agent):
    shop = Shop("raises")
    for kind in (ValueError, StationError, KeyError, RuntimeError):
        error = kind(f"the van {made_up(shop.pick)} has left")
        shop.serve(agent, [shop.call("recall", outcome=error), shop.call()])


def calls_that_cannot_run(agent):
    shop = Shop("cannot")
    for name, arguments in [("weigh", "{}"), ("track", '{"box": 1}'), ("track", '{"parcel": A}')]:
        shop.serve(agent, [shop.bad_call(name, arguments), shop.call("recall")])


def repeated_calls(agent):
    shop = Shop("repeats")
    again = partial(shop.call, "recall", "box")
    shop.serve(agent, [again(), again()], shop.call(), again())
    shop.serve(agent, again(outcome=None), again())
    shop.serve(agent, again(outcome=TimeoutError("the depot did not answer")), again())


def unfinished_reply(agent):
    for has_call in (True, False):
        shop = Shop("unfinished")
        outcome, _ = shop.ask(agent, [sim.cut_off(shop.call() if has_call else "It is in")])
        expect(not shop.ran, "The reply was cut off, and its call still ran.")
        advice = f"The reply was cut off. Raise `RuntimeError`; it gave {outcome!r:.80}."
        expect_of(outcome, isinstance(outcome, RuntimeError), advice)


def round_limit(agent):
    shop = Shop("limit")
    shop.serve(agent, *[shop.call() for _ in range(LIMIT - 1)])
    outcome, exchanges = shop.ask(agent, [shop.call() for _ in range(LIMIT + 2)])
    advice = f"It sent {len(exchanges)} requests. The limit is {LIMIT}."
    expect_of(outcome, len(exchanges) == LIMIT, advice)
    advice = f"Raise `RuntimeError` when the requests run out; it gave {outcome!r:.80}."
    expect_of(outcome, isinstance(outcome, RuntimeError), advice)


def agent_with(fault=None, wording="Error: {error}"):
    def agent(client, functions, history, text):
        registry = Registry()
        for name, function in functions.items():
            registry.add(function, name=name)
        settings = {"model": model_name("openai"), "tools": registry.schemas("openai-responses")}
        history.append({"role": "user", "content": text})
        done = {}
        for _ in range(LIMIT):
            response = client.responses.create(**settings, input=history, store=False)
            if response.status != "completed":
                raise RuntimeError("The reply did not finish.")
            history.extend(response.output)
            calls = [item for item in response.output if item.type == "function_call"]
            if not calls or (fault == "stops at text" and response.output_text):
                return response.output_text
            for call in calls:
                key = call.name if fault == "mixes calls up" else (call.name, call.arguments)
                if key not in done:
                    done[key] = output_of(call, functions, wording)
                result = {"type": "function_call_output", "call_id": call.call_id}
                history.append(result | {"output": done[key]})
        raise RuntimeError(f"No answer after {LIMIT} requests.")

    return agent


def output_of(call, functions, wording):
    try:
        return json.dumps(functions[call.name](**json.loads(call.arguments)))
    except Exception as error:
        return wording.format(error=error, name=call.name)


def failure_of(test, agent):
    try:
        test(agent)
    except (Wrong, TimedOut, KeyboardInterrupt, NotImplementedError):
        raise
    except BaseException as failure:  # what `pytest.fail` raises is no `Exception`
        return failure
    return None


def passes(wording, advice, test):
    failure = failure_of(test, agent_with(wording=wording))
    expect_of(failure, failure is None, f"Your test failed an agent that is correct. {advice}")


def catches(agent, advice, test):
    expect(
        failure_of(test, agent) is not None,
        "Your test raised nothing, so it passed this faulty agent, whatever it printed or "
        f"returned. {advice}",
    )


EXERCISES = [
    Exercise(
        name="16_repair",
        work="help_desk",
        cases={
            "a usual conversation": usual_day,
            "text beside a call (ticket 1)": text_beside_a_call,
            "calls that differ in their tool or their arguments (ticket 2)": different_calls,
            "a tool that raises (ticket 3)": tools_that_raise,
            "an unknown tool, and arguments that are wrong or not JSON": calls_that_cannot_run,
            "a repeated call runs once for each message": repeated_calls,
            "a reply that did not finish": unfinished_reply,
            "six requests, and no more": round_limit,
        },
        imports=RESPONSES,
        hints=(
            "Each fault is on one line. Which line decides that the run is over? Which decides "
            "that two calls are the same? Which decides what a failure looks like?",
            "The run is over when there are no `calls`, whatever text there is. Two calls are the "
            "same when both the name and the arguments are.",
            "Use `if not calls:` and `key = (call.name, call.arguments)`. Catch the exception "
            '`as error`, and keep `f"Error: {error}"` as the result.',
        ),
        starter="""
            def help_desk(client, functions, history, text):
                tools = Registry(functions.values()).schemas("openai-responses")
                history.append({"role": "user", "content": text})
                done = {}  # Models repeat themselves, and no order should be cancelled twice.
                for _ in range(6):
                    response = client.responses.create(
                        model=model_name("openai"), tools=tools, input=history, store=False
                    )
                    if response.status != "completed":
                        raise RuntimeError("The reply did not finish.")
                    history.extend(response.output)
                    calls = [item for item in response.output if item.type == "function_call"]
                    if response.output_text:
                        return response.output_text
                    for call in calls:
                        key = call.name
                        if key not in done:
                            try:
                                output = functions[call.name](**json.loads(call.arguments))
                                done[key] = json.dumps(output)
                            except Exception:
                                done[key] = json.dumps(None)  # A customer must never see a crash.
                        result = {"type": "function_call_output", "call_id": call.call_id}
                        history.append(result | {"output": done[key]})
                raise RuntimeError("No answer after 6 requests.")
        """,
        solution="""
            import json

            from toolkit import Registry, model_name


            def help_desk(client, functions, history, text):
                tools = Registry(functions.values()).schemas("openai-responses")
                history.append({"role": "user", "content": text})
                done = {}  # Models repeat themselves, and no order should be cancelled twice.
                for _ in range(6):
                    response = client.responses.create(
                        model=model_name("openai"), tools=tools, input=history, store=False
                    )
                    if response.status != "completed":
                        raise RuntimeError("The reply did not finish.")
                    history.extend(response.output)
                    calls = [item for item in response.output if item.type == "function_call"]
                    if not calls:
                        return response.output_text
                    for call in calls:
                        key = (call.name, call.arguments)
                        if key not in done:
                            try:
                                output = functions[call.name](**json.loads(call.arguments))
                                done[key] = json.dumps(output)
                            except Exception as error:
                                done[key] = f"Error: {error}"
                        result = {"type": "function_call_output", "call_id": call.call_id}
                        history.append(result | {"output": done[key]})
                raise RuntimeError("No answer after 6 requests.")
        """,
    ),
    Exercise(
        name="16_regression",
        work="test_help_desk",
        cases={
            "it passes a correct agent": partial(
                passes, "Error: {error}", "Try it on your own: `test_help_desk(help_desk)`."
            ),
            "it passes one that words its errors differently": partial(
                passes,
                "Error in {name} ({error}). Tell the customer.",
                "An error only has to start with `Error` and include the exception's message.",
            ),
            "it fails an agent that takes any text for the answer": partial(
                catches,
                agent_with("stops at text"),
                "Script a reply with both text and a call, and assert on the answer.",
            ),
            "it fails an agent that takes two calls for the same one": partial(
                catches,
                agent_with("mixes calls up"),
                "For one message, call one tool with two different arguments. Assert on what the "
                "second result says.",
            ),
            "it fails an agent that hides a failure": partial(
                catches,
                agent_with(wording="null"),
                "Script a call whose tool raises, and assert on what its result says.",
            ),
        },
        imports=RESPONSES,
        hints=(
            "Each ticket's script brings out one fault. What should the customer have been told?",
            "An answer that you scripted as text says nothing about the results. End the script "
            "with a function of them, as `report_status` and `confirm` are.",
            "For each ticket: `client = sim.openai_client(ticket['script'])`, and then assert on "
            "`agent(client, FUNCTIONS, [], ticket['customer'][0])`.",
        ),
        starter="""
            def test_help_desk(agent):
                client = sim.openai_client([sim.call("find_order", order_id=1008), report_status])
                assert agent(client, FUNCTIONS, [], "Where is order 1008?") == "Status: open."
        """,
        solution="""
            from toolkit import sim


            def test_help_desk(agent):
                def find_order(product: str):
                    if product == "piano":
                        raise LookupError("We sell no such thing.")
                    return f"The {product} is on its way."

                def last_result(*replies):
                    client = sim.openai_client([*replies, lambda results: results[-1].content])
                    return agent(client, {"find_order": find_order}, [], "Where is it?")

                def find(product):
                    return sim.call("find_order", product=product)

                assert "kettle" in last_result(["Let me look.", find("kettle")])
                assert "scales" in last_result([find("kettle"), find("scales")])
                assert "We sell no such thing." in last_result(find("piano"))
        """,
    ),
]
