"""Lesson 01: answer a call, by hand and in code."""

import json
import re
from functools import partial
from random import Random

from toolkit.course import Exercise, expect

from .shared import OPENAI, carries, chat_call, made_up, read_result_message, read_tool_message

# Prose cannot be judged, so the status may come only with words that cannot change its meaning.
HARMLESS = """
    the a pod it its s is has in of for and with named name namespace default api 7d9f status
    state phase result currently current now up healthy ok fine normally
"""


def quotes_the_id(message):
    ids = [call_id for call_id, _ in read_result_message(message)]
    expect(ids == ["toolu_7Qx"], f"Send one result, with the id of the call. You sent {ids}.")


def has_the_status(message):
    ((_, text),) = read_result_message(message)
    words = set(re.findall(r"[a-z0-9]+", text.lower())) - set(HARMLESS.split())
    expect(
        words == {"running"},
        f"{text!r} is not what `PODS` holds for the pod in the call. Send that value as it is.",
    )


def answers(arguments, output, answer_call):
    call_id = made_up(Random(arguments), "call_")
    received = []

    def function(*positional, **named):
        expect(not positional, "Parse the arguments with `json.loads`, and pass them with `**`.")
        received.append(named)
        return output

    message = answer_call(chat_call(call_id, "look_up", arguments), function)
    expect(len(received) == 1, f"Run `function` once. It ran {len(received)} times.")
    expect(received[0] == json.loads(arguments), f"`function` got {received[0]} for {arguments}.")
    quoted, text = read_tool_message(message)
    expect(quoted == call_id, f"The call's id is {call_id!r}, and your result has {quoted!r}.")
    expect(
        carries(text, output),
        f"The function returned {output!r}, and you sent `{text}`. "
        "Send a value that is not text through `json.dumps`.",
    )


EXERCISES = [
    Exercise(
        name="01_answer_by_hand",
        work="my_message",
        cases={
            "the message holds one result, with the call's id": quotes_the_id,
            "the result is the pod's status": has_the_status,
        },
        imports=(),
        hints=(
            "The result is from your side of the conversation. Which role is that?",
            "`content` is a list with one block, whose keys are `type`, `tool_use_id` and "
            "`content`. Compare `result` in step 3.",
        ),
        solution="""
            block = {"type": "tool_result", "tool_use_id": "toolu_7Qx", "content": "Running"}
            my_message = {"role": "user", "content": [block]}
        """,
    ),
    Exercise(
        name="01_answer_any_call",
        work="answer_call",
        cases={
            "a function that returns text": partial(
                answers, '{"namespace":"default","name":"api-7d9f"}', "Running"
            ),
            "arguments with spaces, an escape and a boolean": partial(
                answers, '{ "city": "Troms\\u00f8", "hourly": true }', "snow"
            ),
            "a function that returns a dict": partial(
                answers, '{"abn":"51824753556"}', {"active": True, "state": "NSW"}
            ),
            "no arguments, and a list in return": partial(answers, "{}", ["default", "staging"]),
            "nested arguments, and a number in return": partial(
                answers, '{"where": {"tags": ["a", "b"], "owner": null}, "limit": 3}', 0
            ),
            "a function that returns False": partial(answers, '{"name": "api-7d9f"}', False),
            "a function that returns None": partial(answers, '{"name": "worker-5c2a"}', None),
        },
        imports=OPENAI,
        hints=(
            "`call.function.arguments` is JSON text. Parse it, and call `function(**arguments)`.",
            "Return a dict with `role`, `tool_call_id` and `content`. The id is `call.id`.",
            "`content` has to be text. Use `json.dumps` for an output that is not.",
        ),
        solution="""
            import json


            def answer_call(call, function):
                output = function(**json.loads(call.function.arguments))
                text = output if isinstance(output, str) else json.dumps(output)
                return {"role": "tool", "tool_call_id": call.id, "content": text}
        """,
    ),
]
