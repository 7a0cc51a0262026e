import pytest
from lesson_checks import altered, assert_rejected

from toolkit import course

CHOICES = course.exercise("08_choices")
EXTRACT = course.exercise("08_extract")


@pytest.mark.parametrize(
    ("exercise", "old", "new"),
    [
        (
            CHOICES,
            '"type": "any", "disable_parallel_tool_use": True',
            '"disable_parallel_tool_use": True, "type": "any"',
        ),
        (EXTRACT, "return rows", "return __import__('pandas').DataFrame(rows)"),
        (EXTRACT, "message.parsed.model_dump()", "__import__('json').loads(message.content)"),
    ],
)
def test_another_right_answer_passes(exercise, old, new):
    card = altered(exercise, old, new)
    assert card.status == "passed", card


@pytest.mark.parametrize(
    ("exercise", "old", "new", "naming"),
    [
        (CHOICES, '"function": {"name": "search_docs"}', '"name": "search_docs"', "nested"),
        (CHOICES, '"none"', '{"type": "none"}', "how Messages spells it"),
        (CHOICES, ', "disable_parallel_tool_use": True', "", "at least one call"),
        (EXTRACT, '"product"]', '"product", "other"]', "'other' passes as a `topic`"),
        (EXTRACT, "continue", "break", "It stopped at a cut-off reply"),
        (EXTRACT, "continue", "pass", "a cut-off reply still got a row"),
        (EXTRACT, "in texts:", "in texts[1:]:", "one request for each ticket"),
        (CHOICES, '"any"', '"auto"', "may also make no call"),
        (EXTRACT, ".parsed.model_dump()", ".parsed", "Make each row a dict"),
        (EXTRACT, "str | None", "str", "invent a name"),
        (EXTRACT, 'Literal["billing", "delivery", "product"]', "str", "List the three values"),
        (EXTRACT, "if not message.refusal", "if True", "on a refusal"),
        (EXTRACT, "except openai.LengthFinishReasonError", "except KeyError", "on a cut-off reply"),
    ],
)
def test_a_wrong_answer_is_named(exercise, old, new, naming):
    assert_rejected(altered(exercise, old, new), naming)
