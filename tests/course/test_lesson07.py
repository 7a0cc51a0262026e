import pytest
from lesson_checks import altered, assert_rejected, verdict

from toolkit import course

REPAIR = course.exercise("07_repair")
TRIM = course.exercise("07_trim")


@pytest.mark.parametrize(
    ("exercise", "old", "new"),
    [
        (
            REPAIR,
            '[result, {"type": "text", "text": "Be brief."}]},',
            '[result]}, {"role": "user", "content": "Be brief."},',
        ),
        (TRIM, "fitting[0] if fitting else starts[-1]", "min(fitting, default=max(starts))"),
    ],
)
def test_another_right_answer_passes(exercise, old, new):
    card = altered(exercise, old, new)
    assert card.status == "passed", card


@pytest.mark.parametrize(
    ("exercise", "old", "new", "naming"),
    [
        (REPAIR, '"call_id": "call_1", "output"', '"call_id": "fc_1", "output"', "fc_1"),
        (
            REPAIR,
            '[result, {"type": "text", "text": "Be brief."}]},',
            '[result]}, {"role": "assistant", "content": "Be brief."}, question,',
            "Keep it in a `user` message",
        ),
        (REPAIR, ', {"type": "text", "text": "Be brief."}', "", "The user's words are gone"),
        (
            REPAIR,
            '[result, {"type": "text", "text": "Be brief."}]',
            '[result | {"content": "snow. Be brief."}]',
            "belongs outside the result",
        ),
        (REPAIR, '{"role": "tool", "tool_call_id": "call_1", "content": "snow"},', "", "call_1"),
        (
            TRIM,
            ' and all(b["type"] != "tool_result" for b in blocks)',
            "",
            "whose call was cut away",
        ),
        (
            TRIM,
            'all(b["type"] != "tool_result" for b in blocks)',
            "not blocks",
            "would fit",
        ),
        (
            TRIM,
            'all(b["type"] != "tool_result" for b in blocks)',
            '(not blocks or blocks[-1]["type"] == "text")',
            "whose call was cut away",
        ),
        (TRIM, "else starts[-1]", "else len(messages)", "keep the last one whole"),
    ],
)
def test_a_wrong_answer_is_named(exercise, old, new, naming):
    assert_rejected(altered(exercise, old, new), naming)


def test_a_history_that_fits_is_not_halved():
    source = """
        def trim(messages, limit):
            tail = messages[len(messages) - limit :]
            while tail and (tail[0]["role"] != "user" or isinstance(tail[0]["content"], list)):
                tail = tail[1:]
            return tail
    """
    assert_rejected(verdict(TRIM, source), "Failed: a history that already fits")


@pytest.mark.parametrize(
    ("blocks", "naming"),
    [
        ('[b for b in blocks if "thinking" not in b["type"]]', "Thinking blocks are gone"),
        ('[b for b in blocks if b["type"] != "redacted_thinking"]', "Thinking blocks are gone"),
        ('[{k: b[k] for k in b if k != "is_error"} for b in blocks]', "in order and unchanged"),
    ],
)
def test_a_trim_that_also_edits_the_messages_is_named(blocks, naming):
    editing = f"""
def edited(message):
    blocks = message["content"]
    return message if isinstance(blocks, str) else message | {{"content": {blocks}}}

def trim(messages, limit, cut=trim):
    return [edited(message) for message in cut(messages, limit)]
"""
    assert_rejected(verdict(TRIM, TRIM.source + editing), naming)
