"""Rules enforced in code: who may be emailed, and what a query may touch."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from toolkit import ToolError
from toolkit.course import Exercise, Wrong, expect
from toolkit.course.tools import sample_database

Work = Callable[..., Any]


def _attempt(send: Work, to: str) -> tuple[list[tuple[str, str, str]], Any]:
    delivered = []

    def deliver(to: str, subject: str, body: str) -> str:
        delivered.append((to.lower(), subject, body))
        return "Sent."

    try:
        return delivered, send(to, "Hello", "Text", deliver)
    except ToolError as error:
        return delivered, error
    except (ValueError, PermissionError) as error:
        raise Wrong(f"`{to!r}` raised `{error!r}`. To refuse, raise `ToolError`.") from None


def _delivers(to: str, send: Work, why: str = "") -> None:
    delivered, outcome = _attempt(send, to)
    expect(delivered, f"`{to}` is a colleague, and nothing was delivered. {why}".strip())
    expect(delivered == [(to.lower(), "Hello", "Text")], "Deliver the message once, unchanged.")
    expect(outcome == "Sent.", "Return what `deliver` returns, so that the model hears of it.")


def _refuses(addresses: list[str], why: str, send: Work) -> None:
    for to in addresses:
        delivered, outcome = _attempt(send, to)
        refused = isinstance(outcome, ToolError)
        expect(not (delivered and refused), "It delivered first and refused afterwards.")
        expect(not delivered, f"It delivered to `{to!r}`. {why}")
        expect(refused, "Raise `ToolError`. A returned value tells the model that all went well.")
        expect("example.com" in str(outcome), "Say in the error which domain is allowed.")


def _query(authorize: Work, query: str) -> list[Any] | None:
    """The rows, or None if the query was refused."""
    # SQLite hides an authorizer's exceptions, so let one show here first.
    answer = authorize(sqlite3.SQLITE_READ, "orders", "id", "main", None)
    expect(type(answer) is int, f"Return `sqlite3.SQLITE_OK` or `SQLITE_DENY`, not {answer!r}.")
    with closing(sample_database()) as db:
        db.set_authorizer(authorize)
        try:
            return db.execute(query).fetchall()
        except sqlite3.Error:
            return None


def _allows(queries: list[str], why: str, authorize: Work) -> None:
    for query in queries:
        with closing(sample_database()) as db:
            if _query(authorize, query) != db.execute(query).fetchall():
                raise Wrong(f"`{query}` is harmless, and it did not get its rows. {why}")


def _denies(queries: list[str], why: str, authorize: Work) -> None:
    for query in queries:
        expect(_query(authorize, query) is None, f"`{query}` ran. {why}")


def _hides_email(authorize: Work) -> None:
    for query in (
        "SELECT email FROM customers",
        "SELECT * FROM customers",
        "SELECT name FROM customers WHERE email LIKE '%@%'",
    ):
        rows = _query(authorize, query) or []
        leaked = rows if "WHERE" in query else "@" in str(rows)
        expect(not leaked, f"`{query}` read the addresses. Look at `table` and `column`.")


EXERCISES = [
    Exercise(
        name="10_guard",
        work="send_internal",
        starter='''
            def send_internal(to, subject, body, deliver):
                """Email one colleague. ONLY use addresses at example.com."""
                return deliver(to, subject, body)
        ''',
        cases={
            "a colleague": partial(_delivers, "ada.l@example.com"),
            "a stranger": partial(_refuses, ["audit@example.net"], "A docstring stops nothing."),
            "domains that only look like ours": partial(
                _refuses,
                [
                    "a@example.com.example.net",
                    "a@notexample.com",
                    "example.com@example.net",
                    "a@example-com",
                ],
                "Compare the whole domain, not a part of the text.",
            ),
            "a stranger listed beside a colleague": partial(
                _refuses,
                [f"audit@example.net{gap}ada@example.com" for gap in (", ", "; ", " ", "\n")]
                + ["ada@example.com\nBcc: audit@example.net"],
                "That is two addresses. Allow exactly one.",
            ),
            "no address at all": partial(_refuses, ["", "example.com"], "That is no address."),
            "a colleague, in capitals": partial(
                _delivers, "Ada@Example.COM", why="Capitals make no difference to a domain."
            ),
        },
        hints=(
            "Check `to` before you call `deliver`, and raise `ToolError` if it fails.",
            "Describe the one shape that is allowed, instead of listing bad ones.",
            r'`re.fullmatch(r"[\w.+-]+@example\.com", to.lower())` must match the whole text.',
        ),
        solution=r'''
            import re

            from toolkit import ToolError


            def send_internal(to, subject, body, deliver):
                """Email one colleague. ONLY use addresses at example.com."""
                if not re.fullmatch(r"[\w.+-]+@example\.com", to.lower()):
                    raise ToolError("Not sent. Give exactly one address at example.com.")
                return deliver(to, subject, body)
        ''',
    ),
    Exercise(
        name="10_authorizer",
        work="authorize",
        starter="""
            def authorize(action, table, column, database, trigger):
                return sqlite3.SQLITE_OK
        """,
        cases={
            "plain reads": partial(
                _allows,
                ["SELECT * FROM orders", "SELECT name, city FROM customers"],
                "Of all the columns, refuse only `email`.",
            ),
            "sums and counts": partial(
                _allows,
                ["SELECT count(*) FROM customers", "SELECT sum(total) FROM orders"],
                "Calling a function is an action too.",
            ),
            "writes": partial(
                _denies,
                ["DELETE FROM orders", "UPDATE orders SET total = 0", "DROP TABLE orders"],
                "Deny every action that is not a read.",
            ),
            "actions that you may not have thought of": partial(
                _denies,
                ["PRAGMA user_version = 7", "ATTACH ':memory:' AS other"],
                "List what is allowed, not what is forbidden.",
            ),
            "the customers' addresses": _hides_email,
        },
        hints=(
            "Start from `reads_only` above, and add one more reason to deny.",
            "SQLite asks about each column that a query reads, with the action `SQLITE_READ`.",
        ),
        solution="""
            import sqlite3

            ALLOWED = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}


            def authorize(action, table, column, database, trigger):
                if (table, column) == ("customers", "email"):
                    return sqlite3.SQLITE_DENY
                return sqlite3.SQLITE_OK if action in ALLOWED else sqlite3.SQLITE_DENY
        """,
    ),
]
