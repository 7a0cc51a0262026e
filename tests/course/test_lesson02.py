import json

import pytest
from lesson_checks import altered, assert_rejected

from toolkit import course

DECIDING = course.exercise("02_next_move")
LOOPING = course.exercise("02_your_loop")
UNFINISHED = 'choice.finish_reason not in ("stop", "tool_calls")'
CUT_OFF = 'choice.finish_reason == "length"'
KNOWN_BAD = 'choice.finish_reason in ("length", "content_filter")'
NO_CALLS = "not choice.message.tool_calls"


def test_a_decision_by_table_passes():
    def next_move(choice):
        if choice.message.refusal is not None:
            return "fail"
        moves = {("tool_calls", True): "run", ("stop", True): "run", ("stop", False): "answer"}
        return moves.get((choice.finish_reason, bool(choice.message.tool_calls)), "fail")

    assert DECIDING.check(next_move).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        (
            UNFINISHED,
            f"({CUT_OFF} or ({UNFINISHED} and {NO_CALLS}))",
            "The service withheld",
        ),
        (
            UNFINISHED,
            f"({KNOWN_BAD} or ({UNFINISHED} and {NO_CALLS}))",
            "reasons you know",
        ),
        (UNFINISHED, "False", "Half an answer"),
        (UNFINISHED, 'choice.finish_reason in ("length", "content_filter")', "reasons you know"),
        (" or choice.message.refusal", "", "`message.refusal` is set"),
        ("choice.message.tool_calls", 'choice.finish_reason == "tool_calls"', "as well as"),
    ],
)
def test_a_wrong_decision_is_named(old, new, naming):
    assert_rejected(altered(DECIDING, old, new), naming)


def test_a_recursive_loop_passes():
    def my_loop(client, tools, functions, question, max_rounds, said=()):
        if not max_rounds:
            raise RuntimeError("Out of rounds.")
        messages = [{"role": "user", "content": question}, *said]
        reply = client.chat.completions.create(model="any", messages=messages, tools=tools)
        message = reply.choices[0].message
        if reply.choices[0].finish_reason in ("length", "content_filter") or message.refusal:
            raise RuntimeError("Unfinished.")
        said = [*said, message.to_dict()]
        for call in reversed(message.tool_calls or []):
            output = functions[call.function.name](**json.loads(call.function.arguments))
            said.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(output)})
        if message.tool_calls:
            return my_loop(client, tools, functions, question, max_rounds - 1, said)
        return message.content

    assert LOOPING.check(my_loop).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ("for _ in range(max_rounds)", "while True", "Limit the rounds"),
        ("range(max_rounds)", "range(max_rounds + 1)", "it sent 5 requests"),
        ("**json.loads(call.function.arguments)", "call.function.arguments", "Parse the arguments"),
        (
            "call.id,",
            "message.tool_calls[::-1][message.tool_calls.index(call)].id,",
            "another call's output",
        ),
        ("tools=tools,", "", "does not offer the `tools`"),
        ('not in ("stop", "tool_calls")', '== "length"', "declined, with `content_filter`"),
        ("range(max_rounds)", "range(4)", "`max_rounds` was 1"),
        ("messages.append(message)", "messages[1:] = [message]", "Send the whole history"),
        ("json.dumps(", "str(", "Use `json.dumps`"),
        (
            "messages.append(message)",
            "raise RuntimeError('my own words')",
            "RuntimeError: my own words",
        ),
        ("range(max_rounds)", "range(2)", "Keep going while there are calls"),
        ("messages.append(message)", "pass", "Append `choice.message`"),
        ("in message.tool_calls:", "in message.tool_calls[:1]:", "must be followed by tool"),
        (UNFINISHED, "False", "The reply was cut off. Raise"),
        (UNFINISHED, f"({UNFINISHED} and not message.tool_calls)", "its call still ran"),
        (" or message.refusal", "", "The reply was a refusal"),
        ("return message.content", "return message", "Return the text"),
        ('"content": text', '"content": "ok"', "what the function returned"),
        ('raise RuntimeError(f"No', 'return (f"No', "when the rounds run out"),
    ],
)
def test_a_broken_loop_is_named(old, new, naming):
    assert_rejected(altered(LOOPING, old, new), naming)
