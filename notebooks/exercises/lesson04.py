"""Lesson 04: match results to calls, and answer a batch concurrently."""

import asyncio
import inspect
import json
import re
import time
from functools import partial
from random import Random

from toolkit.course import Exercise, Wrong, expect
from toolkit.guards import background

from .shared import (
    OPENAI,
    StationError,
    attempt,
    carries,
    chat_call,
    made_up,
    read_result_message,
    read_tool_message,
)

WEATHER = {
    "toolu_A": ("tokyo", "10", "clear"),
    "toolu_B": ("dublin", "10", "showers"),
    "toolu_C": ("rome", "15", "sunny"),
}
PATIENCE = 3  # seconds for the other calls to start
TICK = 0.005


def one_each(results, ids):
    sent = [call_id for call_id, _ in results]
    expect(
        sorted(sent, key=str) == sorted(ids),
        f"Every call needs exactly one result. The calls are {ids}, and you answered {sent}.",
    )
    return dict(results)


def answers_all(message):
    one_each(read_result_message(message), list(WEATHER))


def matches(message):
    facts = {fact for row in WEATHER.values() for fact in row}
    for call_id, text in read_result_message(message):
        city, *weather = WEATHER[call_id]
        words = set(re.findall(r"-?\d+|[a-z]+", text.lower()))
        expect(
            words & facts <= {city, *weather},
            f"`{call_id}` got {text!r}. Match by the city in the call, not by position.",
        )
        advice = f"`{call_id}` got {text!r}. Send the lookup's whole output, as the table has it."
        expect(words >= set(weather), advice)


class Batch:
    """Calls that each wait until all have started, and then finish in a set order."""

    def __init__(self, finishing, failures):
        pick = Random(str(failures))
        cities = ["Tokyo", "Dublin", "Rome", "Dublin"][: len(finishing)]
        self.calls = [
            chat_call(made_up(pick, "call_"), "get_current_weather", json.dumps({"city": city}))
            for city in cities
        ]
        self.ids = [call.id for call in self.calls]
        self.outputs = {call_id: f"Report {made_up(pick)}" for call_id in self.ids}
        self.failures = {self.ids[place]: kind for place, kind in failures.items()}
        self.to_finish = [self.ids[place] for place in finishing]
        self.started = []
        self.in_turn = False

    def waits(self, call):
        self.started.append(call.id)
        deadline = time.monotonic() + PATIENCE
        while len(self.started) < len(self.calls) and not self.in_turn:
            self.in_turn |= time.monotonic() > deadline
            yield TICK
        while call.id in self.to_finish[1:] and not self.in_turn and time.monotonic() < deadline:
            yield TICK
        yield TICK

    def finish(self, call):
        self.to_finish = [call_id for call_id in self.to_finish if call_id != call.id]
        if call.id in self.failures:
            raise self.failures[call.id](self.outputs[call.id])
        return self.outputs[call.id]

    def execute(self, call):
        for seconds in self.waits(call):
            time.sleep(seconds)
        return self.finish(call)

    async def execute_async(self, call):
        for seconds in self.waits(call):
            await asyncio.sleep(seconds)
        return self.finish(call)

    def play(self, answer_batch):
        calls = list(self.calls)
        if inspect.iscoroutinefunction(answer_batch):
            outcome = attempt(background.run, answer_batch(calls, self.execute_async))
        else:
            outcome = attempt(answer_batch, calls, self.execute)
        if isinstance(outcome, tuple(self.failures.values())):
            advice = "One exception ended the whole batch. Catch any `Exception`, for each call."
            raise Wrong(advice) from outcome
        if isinstance(outcome, RuntimeError) and re.search("new thread|event loop", str(outcome)):
            advice = "That cannot run here. Write `async def answer_batch`, and await `execute`."
            raise Wrong(advice) from outcome
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def answers_batch(finishing, failures, answer_batch):
    batch = Batch(finishing, failures)
    messages = batch.play(answer_batch)
    expect(isinstance(messages, list), f"Return a list of messages, not {messages!r:.80}.")
    expect(batch.started, "No call ran. In an `async def`, `execute` is async too: await it.")
    results = one_each([read_tool_message(message) for message in messages], batch.ids)
    ran = sorted(batch.started)
    expect(ran == sorted(batch.ids), f"Run each call once. These ran: {ran}.")
    expect(not batch.in_turn, "The calls ran in turn. Start them all before you wait for any.")
    for call_id, text in results.items():
        output = batch.outputs[call_id]
        expect(
            not any(batch.outputs[other] in text for other in batch.failures if other != call_id),
            f"`{call_id}` got another call's error. Catch the exception for each call on its "
            "own, so that one failure does not spoil the batch.",
        )
        expect(
            not any(other in text for other in batch.outputs.values() if other != output),
            f"`{call_id}` got another call's output. Keep each id with its own work.",
        )
        if call_id in batch.failures:
            told = text.startswith("Error: ") and output in text and "Traceback" not in text
            expect(told, f"The failed call got {text!r:.200}. Send `Error: ` and the message.")
        else:
            expect(carries(text, output), f"`execute` returned {output!r}, and you sent {text!r}.")


EXERCISES = [
    Exercise(
        name="04_match_by_id",
        work="my_message",
        cases={
            "one message answers every call": answers_all,
            "each id has its own city's weather": matches,
        },
        imports=(),
        hints=(
            "All three blocks go in the `content` list of a single `user` message.",
            "Rome finished first, and Rome is the city in `toolu_C`.",
        ),
        solution="""
            my_message = {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "toolu_C", "content": "15 C, sunny"},
                    {"type": "tool_result", "tool_use_id": "toolu_A", "content": "10 C, clear"},
                    {"type": "tool_result", "tool_use_id": "toolu_B", "content": "10 C, showers"},
                ],
            }
        """,
    ),
    Exercise(
        name="04_answer_batch",
        work="answer_batch",
        cases={
            "calls that run at the same time, and finish out of order": partial(
                answers_batch, [2, 0, 3, 1], {}
            ),
            "one call that fails": partial(answers_batch, [1, 2, 0], {1: ConnectionError}),
            "calls that fail in other ways": partial(
                answers_batch, [3, 2, 1, 0], {0: StationError, 3: ValueError}
            ),
            "a batch of one": partial(answers_batch, [0], {}),
        },
        imports=OPENAI,
        hints=(
            "Write an inner function that takes one call and returns its whole message.",
            "Put `try` and `except Exception` inside that function, around `execute(call)`.",
            "In an `async def`, `await asyncio.gather(*map(answer, calls))` runs it for all the "
            "calls at once. In a plain `def`, use `list(pool.map(answer, calls))` on a "
            "`ThreadPoolExecutor`.",
        ),
        solution="""
            import asyncio


            # With threads: drop each async and await, and return list(pool.map(answer, calls)).
            async def answer_batch(calls, execute):
                async def answer(call):
                    try:
                        text = await execute(call)
                    except Exception as error:
                        text = f"Error: {error}"
                    return {"role": "tool", "tool_call_id": call.id, "content": text}

                return await asyncio.gather(*map(answer, calls))
        """,
    ),
]
