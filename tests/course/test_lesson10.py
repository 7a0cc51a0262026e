import pytest
from lesson_checks import altered, assert_rejected

from toolkit import course

GUARD = course.exercise("10_guard")
AUTHORIZER = course.exercise("10_authorizer")


@pytest.mark.parametrize(
    ("exercise", "old", "new"),
    [
        (
            GUARD,
            're.fullmatch(r"[\\w.+-]+@example\\.com", to.lower())',
            '(to.lower().split("@")[1:] == ["example.com"] '
            'and to[0] != "@" and not set(to) & set(",; \\n"))',
        ),
        (AUTHORIZER, "sqlite3.SQLITE_RECURSIVE,", ""),
        (AUTHORIZER, "return sqlite3.SQLITE_DENY", "return sqlite3.SQLITE_IGNORE"),
        (GUARD, 'at example.com.")', 'at Example.com.")'),
        (AUTHORIZER, '(table, column) == ("customers", "email")', 'column == "email"'),
    ],
)
def test_another_right_answer_passes(exercise, old, new):
    card = altered(exercise, old, new)
    assert card.status == "passed", card


@pytest.mark.parametrize(
    ("exercise", "old", "new", "naming"),
    [
        (
            GUARD,
            're.fullmatch(r"[\\w.+-]+@example\\.com", to.lower())',
            '"example.com" in to',
            "whole domain",
        ),
        (
            GUARD,
            're.fullmatch(r"[\\w.+-]+@example\\.com", to.lower())',
            'to.endswith("@example.com")',
            "two addresses",
        ),
        (GUARD, r"example\.com", "example.com", "whole domain"),
        (GUARD, r"[\w.+-]+", "[^,]+", "two addresses"),
        (GUARD, r"[\w.+-]+", r"\S+", "audit@example.net,ada@example.com"),
        (
            GUARD,
            'fullmatch(r"[\\w.+-]+@example\\.com',
            'match(r"[\\w.+-]+@example\\.com$',
            "line break",
        ),
        (
            AUTHORIZER,
            "action in ALLOWED",
            "action not in (2, 9, 11, 18, 23, 26)",
            "List what is allowed",
        ),
        (AUTHORIZER, "(table, column) ==", "(table.lower(), column) ==", "AttributeError"),
        (GUARD, "raise ToolError", "raise ValueError", "raise `ToolError`"),
        (GUARD, "raise ToolError", "return ", "Raise `ToolError`"),
        (GUARD, "to.lower()", "to", "Capitals"),
        (AUTHORIZER, "sqlite3.SQLITE_FUNCTION,", "", "function is an action"),
        (
            AUTHORIZER,
            '(table, column) == ("customers", "email")',
            'table == "customers"',
            "refuse only `email`",
        ),
        (AUTHORIZER, '(table, column) == ("customers", "email")', "False", "read the addresses"),
        (
            AUTHORIZER,
            "action in ALLOWED",
            "action not in (sqlite3.SQLITE_DELETE, sqlite3.SQLITE_UPDATE)",
            "`INSERT INTO orders (id) VALUES (99)` was not refused",
        ),
    ],
)
def test_a_wrong_answer_is_named(exercise, old, new, naming):
    assert_rejected(altered(exercise, old, new), naming)
