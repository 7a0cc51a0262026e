import pytest
from lesson_checks import altered, assert_rejected

from toolkit import course

WORDING = course.exercise("06_actionable_error")
ANSWERING = course.exercise("06_always_answer")
MESSAGE = """f"There is no team {team!r}. Valid teams: {', '.join(rota)}.\""""


@pytest.mark.parametrize(
    "message",
    [
        'f"Unknown team {team}. Try one of {list(rota)}"',
        'f"{team} not found; the teams are payments, platform and security"',
        'f"No team called {team}. Available: {rota.keys()}"',
        """f"I don't know {team}, please choose between payments, platform or security.\"""",
        """f"Team '{team}' not found. Valid teams {' '.join(rota)}\"""",
    ],
)
def test_other_wordings_pass(message):
    assert altered(WORDING, MESSAGE, message).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        (MESSAGE, '"Invalid team."', "Name the team that was not found"),
        (MESSAGE, 'f"There is no team {team!r}."', "List the valid teams"),
        ("raise ToolError", "return ", "went out as a success"),
        (
            "if team not in rota:",
            "team = next((t for t in rota if t[:3] == team[:3]), team)\n    if team not in rota:",
            "Keep the lookup exact",
        ),
    ],
)
def test_an_unhelpful_error_is_named(old, new, naming):
    assert_rejected(altered(WORDING, old, new), naming)


def test_one_handler_for_everything_passes():
    def safe_result(block, functions):
        try:
            text, failed = functions[block.name](**block.input), False
        except Exception as error:
            text, failed = f"{error} (tools: {list(functions)})", True
        return {"type": "tool_result", "tool_use_id": block.id, "content": text, "is_error": failed}

    assert ANSWERING.check(safe_result).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        (', "is_error": True', "", "set `is_error`"),
        (
            "except Exception",
            "except (KeyError, TypeError, TimeoutError, ValueError)",
            "StationError",
        ),
        (
            "functions[block.name](**block.input)",
            "functions[block.name](*block.input.values())",
            "`**block.input`",
        ),
        ("except Exception", "except KeyError", "escaped"),
        ("{error!r}", "an error", "should mention `pod`"),
        ("{error!r}", "{__import__('traceback').format_exc()}", "Keep the traceback"),
        (" Tools: {', '.join(functions)}.", "", "List the real tools"),
        ('return result | {"content": text, "is_error": True}', "return", "unanswered"),
    ],
)
def test_a_lost_or_unmarked_failure_is_named(old, new, naming):
    assert_rejected(altered(ANSWERING, old, new), naming)


def test_an_exception_sent_as_the_content_is_named():
    assert_rejected(altered(ANSWERING, 'f"It failed with {error!r}."', "error"), "`str(error)`")
