"""Lesson 04: match results to calls, and answer a batch concurrently."""

import json
import threading
import time
from functools import partial
from typing import Any

from toolkit.course import Exercise, Wrong, expect

from .shared import chat_call, read_result_message, read_tool_message

_OUTPUTS = {"toolu_A": "10 C, clear", "toolu_B": "10 C, showers", "toolu_C": "15 C, sunny"}
_CITIES = {"call_x": "Tokyo", "call_y": "Dublin", "call_z": "Rome"}
_PATIENCE = 3


def _one_each(results: list[tuple[Any, str]], ids: list[str]) -> dict[str, str]:
    sent = [call_id for call_id, _ in results]
    expect(
        sorted(sent, key=str) == ids,
        f"Every call needs exactly one result. The calls are {ids}, and you answered {sent}.",
    )
    return dict(results)


def _answers_all(message: Any) -> None:
    _one_each(read_result_message(message), list(_OUTPUTS))


def _matches(message: Any) -> None:
    for call_id, text in read_result_message(message):
        expect(
            _OUTPUTS[call_id] in text,
            f"`{call_id}` got {text!r}. Match by the city in the call, not by position.",
        )


def _batch(answer_batch: Any, execute: Any) -> dict[str, str]:
    calls = [
        chat_call(call_id, "get_current_weather", json.dumps({"city": city}))
        for call_id, city in _CITIES.items()
    ]
    ran: list[str] = []

    def counted(call: Any) -> Any:
        ran.append(call.id)
        return execute(call.id)

    try:
        messages = answer_batch(calls, counted)
    except ConnectionError:
        raise Wrong("One exception ended the whole batch. Catch it for that call alone.") from None
    expect(isinstance(messages, list), f"Return a list of messages, not {messages!r:.80}.")
    results = _one_each(list(map(read_tool_message, messages)), list(_CITIES))
    expect(sorted(ran) == list(_CITIES), f"Run each call once. These ran: {sorted(ran)}.")
    return results


def _out_of_order(failing: str | None, answer_batch: Any) -> None:
    def execute(call_id: str) -> str:
        time.sleep({"call_x": 0.3, "call_y": 0, "call_z": 0.15}[call_id])
        if call_id == failing:
            raise ConnectionError("the station is down")
        return f"Weather for {_CITIES[call_id]}"

    for call_id, text in _batch(answer_batch, execute).items():
        if call_id == failing:
            told = text.startswith("Error") and "the station is down" in text
            expect(told, f"The failed call got {text!r}. Send `Error: ` and the message.")
        else:
            expect(
                _CITIES[call_id] in text,
                f"The call for {_CITIES[call_id]} got {text!r}. Keep each id with its own work.",
            )


def _concurrent(answer_batch: Any) -> None:
    # Each call waits for the others to start, which only calls that overlap can do.
    together = threading.Barrier(len(_CITIES), timeout=_PATIENCE)

    def execute(call_id: str) -> str:
        try:
            together.wait()
        except threading.BrokenBarrierError:
            return "alone"
        return "together"

    _batch(answer_batch, execute)
    expect(not together.broken, "The calls ran in turn. Start them all before you wait for any.")


EXERCISES = [
    Exercise(
        name="04_match_by_id",
        work="my_message",
        cases={
            "one message answers every call": _answers_all,
            "each id has its own city's weather": _matches,
        },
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
            "calls that finish out of order": partial(_out_of_order, None),
            "one call that fails": partial(_out_of_order, "call_y"),
            "the calls run at the same time": _concurrent,
        },
        hints=(
            "Write an inner function that takes one call and returns its whole message.",
            "Put `try` and `except Exception` inside that function, around `execute(call)`.",
            "`list(pool.map(answer, calls))` runs it for every call on a `ThreadPoolExecutor`.",
        ),
        solution="""
            from concurrent.futures import ThreadPoolExecutor


            def answer_batch(calls, execute):
                def answer(call):
                    try:
                        text = execute(call)
                    except Exception as error:
                        text = f"Error: {error}"
                    return {"role": "tool", "tool_call_id": call.id, "content": text}

                with ThreadPoolExecutor() as pool:
                    return list(pool.map(answer, calls))
        """,
    ),
]
