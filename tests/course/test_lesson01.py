import pytest
from lesson_checks import altered, assert_rejected

from toolkit import course

BY_HAND = course.exercise("01_answer_by_hand")
ANY_CALL = course.exercise("01_answer_any_call")


def test_a_result_in_text_blocks_with_a_remark_after_it_passes():
    content = [{"type": "text", "text": '{"status": "Running"}'}]
    result = {"type": "tool_result", "tool_use_id": "toolu_7Qx", "content": content}
    message = {"role": "user", "content": [result, {"type": "text", "text": "Be brief."}]}
    assert BY_HAND.check(message).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ('"Running"', """ "The pod isn't running" """, "not what `PODS` holds"),
        ('"Running"', '"Running", "is_error": True', "do not set `is_error`"),
        ('"Running"', '"Running", "name": "get_pod_status"', "no key `name`"),
        ('"user"', '"tool"', "in a `user` message"),
        ("[block]", '"Running"', "list of blocks"),
        ("[block]", "[block, block]", "Send one result"),
        ("toolu_7Qx", "toolu_1", "id of the call"),
        ("tool_use_id", "tool_call_id", "as `tool_use_id`"),
        ('"Running"', '"CrashLoopBackOff"', "not what `PODS` holds"),
        ('"Running"', '{"status": "Running"}', "has to be text"),
    ],
)
def test_a_mistake_by_hand_is_named(old, new, naming):
    assert_rejected(altered(BY_HAND, old, new), naming)


def test_sending_every_output_as_json_passes():
    assert altered(ANY_CALL, "output if isinstance(output, str) else ", "").status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ("json.dumps(output)", "output", "has to be text"),
        ("json.dumps(output)", "str(output)", "through `json.dumps`"),
        ("**json.loads(call.function.arguments)", "call.function.arguments", "`json.loads`"),
        ("isinstance(output, str)", "not isinstance(output, dict)", "has to be text"),
        ("json.loads(", "eval(", "NameError: name 'true'"),
        ("json.loads(", "eval(", "Parse JSON text with `json.loads`"),
        (
            "json.dumps(output)",
            "json.dumps(output) if isinstance(output, dict | list) else str(output)",
            "returned False, and you sent `False`",
        ),
        ("json.dumps(output)", '"" if output is None else json.dumps(output)', "returned None"),
        ("call.id", '"call_a1"', "your result has 'call_a1'"),
        ('"role": "tool"', '"role": "user"', "the role `tool`"),
        ("function(**json.loads(call.function.arguments))", '"Running"', "It ran 0 times"),
    ],
)
def test_a_mistake_in_code_is_named(old, new, naming):
    assert_rejected(altered(ANY_CALL, old, new), naming)
