"""Lesson 02: read a stop reason, and write the loop."""

from functools import partial
from random import Random

from toolkit import Registry, sim
from toolkit.course import Exercise, expect

from .shared import OPENAI, attempt, carries, expect_of, made_up, results_sent, scripted_client

FUNCTION = {"name": "count_stock", "arguments": '{"item": "bolts"}'}
CALLS = {"tool_calls": [{"id": "call_1", "type": "function", "function": FUNCTION}]}
TEXT = {"content": "There are 4"}
REFUSAL = {"refusal": "No."}
NEW_REASON = made_up(Random(2))


def decides(reason, messages, move, why, next_move):
    from openai.types.chat import ChatCompletionMessage
    from openai.types.chat.chat_completion import Choice

    for fields in messages:
        message = ChatCompletionMessage(role="assistant", **fields)
        got = next_move(Choice.construct(index=0, finish_reason=reason, message=message))
        expect(
            got == move,
            f"For `{reason}`, with `{'` and `'.join(fields)}` set, you returned {got!r}, "
            f"and it should be {move!r}. {why}",
        )


MOVES = {
    "calls": ("tool_calls", [CALLS, CALLS | TEXT], "run", "The model is waiting for results."),
    "an answer": ("stop", [TEXT, {"content": "No."}], "answer", "It finished, and made no calls."),
    "text that was cut off": ("length", [TEXT], "fail", "Half an answer is not an answer."),
    "a call that was cut off": ("length", [CALLS], "fail", "Read the reason before the calls."),
    "calls under `stop`": (
        "stop",
        [CALLS, CALLS | TEXT],
        "run",
        "Look at `tool_calls` as well as the reason.",
    ),
    "a refusal": (
        "stop",
        [REFUSAL, REFUSAL | TEXT, REFUSAL | CALLS],
        "fail",
        "`message.refusal` is set.",
    ),
    "a filtered reply": (
        "content_filter",
        [TEXT, CALLS],
        "fail",
        "The service withheld some of it.",
    ),
    "a reason that is new": (
        NEW_REASON,
        [TEXT, CALLS],
        "fail",
        "Accept only the reasons you know.",
    ),
}


class Shop:
    """Two tools that keep what they were given, and a model that is scripted to call them."""

    def __init__(self, seed):
        self.pick = Random(seed)
        self.question = f"Do we need more {made_up(self.pick)}?"
        self.answer = f"We have enough {made_up(self.pick)}."
        self.functions = {"count_stock": self.count_stock, "order_more": self.order_more}
        self.tools = Registry(self.functions.values()).schemas("openai-chat")
        self.asked = []  # the tool and the arguments of each call in the script
        self.ran = []
        self.outputs = {}  # by call id

    def count_stock(self, item: str):
        """Count the stock of an item."""
        self.ran.append(("count_stock", {"item": item}))
        return {"item": item, "in_stock": True}

    def order_more(self, item: str, quantity: int = 1, urgent: bool = False):
        """Order more of an item."""
        self.ran.append(("order_more", {"item": item, "quantity": quantity, "urgent": urgent}))
        return f"Ordered {quantity} {item}."

    def call(self, tool):
        arguments = {"item": made_up(self.pick)}
        if tool == "order_more":
            arguments = {"urgent": True, "quantity": self.pick.randrange(2, 99)} | arguments
        call_id = made_up(self.pick, "call_")
        self.outputs[call_id] = self.functions[tool](**arguments)
        self.asked.append(self.ran.pop())
        return sim.call(tool, arguments, id=call_id)

    def play(self, loop, script, max_rounds, endings=None):
        """What the loop returned or raised, and its requests."""
        client, requests = scripted_client(script, endings)
        outcome = attempt(loop, client, self.tools, self.functions, self.question, max_rounds)
        if isinstance(outcome, Exception) and not isinstance(outcome, RuntimeError):
            expect_of(outcome, False, "It raised an exception, and not a `RuntimeError`.")
        expect_of(outcome, requests, "It sent no request with the `client` that it was given.")
        for number, request in enumerate(requests, 1):
            expect(
                request.get("tools") == self.tools,
                f"Request {number} does not offer the `tools` that it was given. A model can "
                "call only what each request defines.",
            )
        return outcome, requests


def answers(rounds, loop, spare=2, preface="", endings=None):
    shop = Shop(str(rounds) + preface)
    script, due = [], [[]]
    for tools in rounds:
        calls = [shop.call(tool) for tool in tools]
        script.append([preface, *calls] if preface else calls)
        due.append(list(shop.outputs))
    script.append(sim.forever(shop.answer))
    outcome, requests = shop.play(loop, script, len(script) + spare, endings)
    for number, call_ids in enumerate(due[: len(requests)], 1):
        sent = results_sent(requests, number, shop.question, call_ids)
        for call_id in call_ids:
            expect_output(shop, call_id, sent[call_id])
    expect_of(
        outcome,
        len(requests) >= len(script),
        f"It stopped after {len(requests)} of the {len(script)} requests that this model needs. "
        "Keep going while there are calls, for up to `max_rounds` requests.",
    )
    expect(len(requests) == len(script), "It had the answer, and asked again. Return it at once.")
    expect(
        sorted(shop.ran, key=str) == sorted(shop.asked, key=str),
        f"Run each call once. The model asked for {shop.asked}, and your loop ran {shop.ran}.",
    )
    advice = f"Return the text of the last reply, {shop.answer!r}. You gave {outcome!r:.120}."
    expect_of(outcome, outcome == shop.answer, advice)


def expect_output(shop, call_id, text):
    output = shop.outputs[call_id]
    if carries(text, output):
        return
    for ran in shop.ran:
        expect(
            ran in shop.asked,
            f"`{ran[0]}` was given {ran[1]}, which the model did not ask for. "
            "Parse the arguments with `json.loads`, and pass them with `**`.",
        )
    swapped = any(carries(text, other) for other in shop.outputs.values())
    expect(not swapped, f"`{call_id}` got another call's output. Keep each id with its own call.")
    expect(text != str(output), "`str` gives Python's spelling of a dict. Use `json.dumps`.")
    expect(False, f"The model was not sent what the function returned, {output!r}, but `{text}`.")


def fails(what, ending, loop):
    """With text and with a call, as the first reply and as the second."""
    for has_call, earlier in [(False, 0), (True, 0), (False, 1)]:
        shop = Shop(what)
        script = [shop.call("count_stock") for _ in range(earlier)]
        reply = shop.call("order_more") if has_call else "We need"
        script += [reply if ending else sim.refusal(), sim.forever(shop.answer)]
        outcome, requests = shop.play(loop, script, 5, {earlier + 1: ending})
        expect(
            len(shop.ran) <= earlier,
            f"The reply was {what}, and its call still ran. Read `finish_reason` first.",
        )
        raised = isinstance(outcome, RuntimeError)
        expect(raised, f"The reply was {what}. Raise `RuntimeError`; you returned {outcome!r:.80}.")
        expect(len(requests) == earlier + 1, f"The reply was {what}. Raise at once: do not retry.")


def gives_up(loop):
    for max_rounds in (4, 1, 12):
        script = [sim.forever(sim.call("count_stock", item="bolts"))]
        outcome, requests = Shop(max_rounds).play(loop, script, max_rounds)
        advice = f"`max_rounds` was {max_rounds}; it sent {len(requests)} requests."
        expect_of(outcome, len(requests) == max_rounds, advice)
        expect(
            isinstance(outcome, RuntimeError),
            f"Raise `RuntimeError` when the rounds run out; you returned {outcome!r:.80}.",
        )


COUNT, ORDER = "count_stock", "order_more"


EXERCISES = [
    Exercise(
        name="02_next_move",
        work="next_move",
        cases={label: partial(decides, *case) for label, case in MOVES.items()},
        imports=OPENAI,
        hints=(
            "Rule out the failures first. Only two finish reasons can mean success.",
            "Fail on any reason but `stop` and `tool_calls`, and on a refusal. After that, the "
            "presence of `choice.message.tool_calls` decides.",
        ),
        solution="""
            def next_move(choice):
                if choice.finish_reason not in ("stop", "tool_calls") or choice.message.refusal:
                    return "fail"
                return "run" if choice.message.tool_calls else "answer"
        """,
    ),
    Exercise(
        name="02_your_loop",
        work="my_loop",
        cases={
            "an answer with no calls": partial(answers, []),
            "one call": partial(answers, [[COUNT]]),
            "three calls in turn": partial(answers, [[COUNT], [ORDER], [COUNT]]),
            "text and three calls in one reply": partial(
                answers, [[COUNT, ORDER, ORDER]], preface="On it."
            ),
            "a call under `stop`": partial(answers, [[ORDER]], endings={1: "stop"}),
            "an answer to the last request allowed": partial(answers, [[ORDER], [COUNT]], spare=0),
            "a reply that was cut off": partial(fails, "cut off", "length"),
            "a refusal": partial(fails, "a refusal", None),
            "a filtered reply": partial(fails, "declined, with `content_filter`", "content_filter"),
            "a model that never stops": gives_up,
        },
        imports=OPENAI,
        hints=(
            "Start from `careful_loop`. Each round is `choice = ask_gpt(client, messages, tools)`, "
            "and your `next_move` says what to do with it.",
            "Append `choice.message` whole. Then append one `tool` message for every call in it.",
            "A call's output is `functions[call.function.name](**json.loads(call.function."
            "arguments))`. Pass it through `json.dumps`, and raise after the `for` loop ends.",
        ),
        solution="""
            import json

            from toolkit import model_name


            def my_loop(client, tools, functions, question, max_rounds):
                messages = [{"role": "user", "content": question}]
                for _ in range(max_rounds):
                    choice = client.chat.completions.create(
                        model=model_name("openai"),
                        reasoning_effort="none",
                        messages=messages,
                        tools=tools,
                    ).choices[0]
                    message = choice.message
                    if choice.finish_reason not in ("stop", "tool_calls") or message.refusal:
                        raise RuntimeError("The reply was cut off or declined.")
                    if not message.tool_calls:
                        return message.content
                    messages.append(message)
                    for call in message.tool_calls:
                        function = functions[call.function.name]
                        text = json.dumps(function(**json.loads(call.function.arguments)))
                        messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
                raise RuntimeError(f"No answer after {max_rounds} rounds.")
        """,
    ),
]
