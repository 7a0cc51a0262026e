import pytest
from lesson_checks import altered, assert_rejected

from toolkit import course

TEST = course.exercise("11_test")
HARDEN = course.exercise("11_harden")


@pytest.mark.parametrize(
    ("exercise", "old", "new"),
    [
        (
            TEST,
            'assert "Oslo" in agent(client, functions, "Oslo and Paris?")',
            '"Oslo" in agent(client, functions, "Both?") or __import__("pytest").fail("swapped")',
        ),
        (
            HARDEN,
            'f"Error: {error!r}. The tools are {list(functions)}."',
            'f"Error: {error!r}" if call.function.name in functions else f"Use {list(functions)}"',
        ),
        (TEST, 'assert "Oslo" in agent', 'assert "Paris" not in agent'),
        (
            HARDEN,
            "{error!r}. The tools are {list(functions)}.",
            "{call.function.name} failed: {error}",
        ),
    ],
)
def test_another_right_answer_passes(exercise, old, new):
    card = altered(exercise, old, new)
    assert card.status == "passed", card


@pytest.mark.parametrize(
    ("exercise", "old", "new", "naming"),
    [
        (TEST, "[calls, repeat_oslo]", '[calls, "Oslo"]', "swapped results"),
        (TEST, "[calls, repeat_oslo]", "[calls[0], repeat_oslo]", "two calls in one reply"),
        (HARDEN, 'not in ("stop", "tool_calls")', '== "length"', "content_filter"),
        (HARDEN, "Error: {error!r}. The tools are {list(functions)}.", "{error}", "no such tool"),
        (
            HARDEN,
            'f"Error: {error!r}. The tools are {list(functions)}."',
            "json.dumps(None)",
            "was 'null'",
        ),
        (
            HARDEN,
            'not in ("stop", "tool_calls")',
            'in ("length", "content_filter")',
            "List the ones that are good",
        ),
        (TEST, 'assert "Oslo" in', 'assert "Lima" in', 'The line `assert "Lima" in'),
        (TEST, 'assert "Oslo" in', 'return "Oslo" in', "returned False, but only an exception"),
        (TEST, 'assert "Oslo" in', 'return "city" in', "Assert which result went with which id"),
        (HARDEN, "range(5)", "range(9)", "The limit is 5"),
        (HARDEN, 'ending not in ("stop", "tool_calls") or ', "", "cut off"),
        (HARDEN, " or message.refusal:", ":", "The model refused"),
        (HARDEN, "except Exception", "except KeyError", "raised OSError: scanner"),
    ],
)
def test_a_wrong_answer_is_named(exercise, old, new, naming):
    assert_rejected(altered(exercise, old, new), naming)
