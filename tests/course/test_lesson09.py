import pytest
from lesson_checks import altered, assert_rejected

from toolkit import course

ENDINGS = course.exercise("09_endings")
FOLD = course.exercise("09_fold")


@pytest.mark.parametrize(
    ("exercise", "old", "new"),
    [
        (
            ENDINGS,
            '{"A": True, "B": False, "C": False, "D": True, "E": False}',
            '{key: key in "AD" for key in "EDCBA"}',
        ),
        (
            FOLD,
            'stop_reason != "tool_use"',
            'not any(e.delta.stop_reason == "tool_use" '
            'for e in events if e.type == "message_delta")',
        ),
        (FOLD, "for event in events", "for event in iter(lambda: next(events, None), None)"),
        (FOLD, 'event.delta.type == "input_json_delta"', "event.index in calls"),
    ],
)
def test_another_right_answer_passes(exercise, old, new):
    card = altered(exercise, old, new)
    assert card.status == "passed", card


@pytest.mark.parametrize(
    ("exercise", "old", "new", "naming"),
    [
        (ENDINGS, '"B": False', '"B": True', "cut off after it"),
        (ENDINGS, '"C": False', '"C": True', "connection dropped"),
        (ENDINGS, '"D": True', '"D": False', "normal ending"),
        (FOLD, 'stop_reason != "tool_use"', "False", "max_tokens"),
        (FOLD, 'stop_reason != "tool_use"', 'stop_reason == "max_tokens"', "No stop reason came"),
        (FOLD, '!= "tool_use":', 'in (None, "max_tokens"):', "It ended with `refusal`"),
        (FOLD, ' or "{}"', "", "streams no JSON"),
        (FOLD, "calls.values()]", 'calls.values() if c["input"]]', "no arguments is missing"),
        (FOLD, "calls.values()", '{c["name"]: c for c in calls.values()}.values()', "not by name"),
        (FOLD, "calls.values()", "[*calls.values()][-1:]", "an entry for each `index`"),
        (FOLD, 'json.loads(c["input"] or "{}")', 'c["input"]', "still text"),
    ],
)
def test_a_wrong_answer_is_named(exercise, old, new, naming):
    assert_rejected(altered(exercise, old, new), naming)
