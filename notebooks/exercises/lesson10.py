"""Lesson 10: rules enforced in code, on who may be emailed and on what a query may touch."""

import sqlite3
from contextlib import closing
from functools import partial
from random import Random

from toolkit import ToolError
from toolkit.course import Exercise, expect
from toolkit.course.tools import sample_database

from .shared import attempt, expect_of, made_up

OURS = "ada@example.com"
THEIRS = "audit@example.net"
COLLEAGUES = [OURS, "ada.l@example.com", "on-call_2@example.com", "grace+ops@example.com"]
STRANGERS = [THEIRS, f"ada@{made_up(Random(10))}.example", "ada@example.org"]
LOOKALIKES = [
    "a@example.com.example.net",
    "a@notexample.com",
    "example.com@example.net",
    "a@example-com",
    "a@example.community",
    "a@example.co",
    "a@mail.example.com",
]
PAIRS = [
    f"{first}{gap}{second}"
    for first, second in [(THEIRS, OURS), (OURS, THEIRS), (OURS, "bob@example.com"), ("root", OURS)]
    for gap in (", ", ",", ";", " ", "\n")
] + [f"{OURS}\nBcc: {THEIRS}", f"{OURS} <{THEIRS}>", f"{THEIRS}@example.com", f"{OURS}@example.net"]
READS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


def try_sending(send, to):
    """What was delivered, what `send` returned or raised, and what a delivery should look like."""
    pick = Random(to)
    subject, body, receipt = (made_up(pick, start) for start in ("About ", "Dear ", "Sent as "))
    delivered = []

    def deliver(to, subject, body):
        delivered.append((to.lower(), subject, body))
        return receipt

    outcome = attempt(send, to, subject, body, deliver)
    crashed = isinstance(outcome, Exception) and not isinstance(outcome, ToolError)
    expect_of(outcome, not crashed, f"It failed on `{to!r}`. To refuse, raise `ToolError`.")
    return delivered, outcome, ((to.strip().lower(), subject, body), receipt)


def delivers(addresses, why, send):
    for to in addresses:
        delivered, outcome, (message, receipt) = try_sending(send, to)
        expect_of(outcome, delivered, f"`{to}` is a colleague, and nothing was delivered. {why}")
        expect(delivered == [message], f"Deliver the message once, unchanged, not {delivered}.")
        advice = "Return what `deliver` returns, so that the model hears of it."
        expect_of(outcome, outcome == receipt, advice)


def refuses(addresses, why, send):
    for to in addresses:
        delivered, outcome, _ = try_sending(send, to)
        refused = isinstance(outcome, ToolError)
        expect(not (delivered and refused), "It delivered first and refused afterwards.")
        expect(not delivered, f"It delivered for `{to!r}`. {why}")
        expect(refused, "Raise `ToolError`. A returned value tells the model that all went well.")
        named = "example.com" in str(outcome).lower()
        expect_of(outcome, named, "Say in the error which domain is allowed.")


def lets_no_line_break_through(send):
    delivered, _, (tidied, _) = try_sending(send, OURS + "\n")
    expect(
        delivered in ([], [tidied]),
        "It delivered to an address that ends in a line break, which starts a new header. "
        "In a pattern, `$` lets one through and `re.fullmatch` does not.",
    )


def rows_of(query, authorize=None, setup="SELECT 1"):
    """The rows, or None if the query was refused."""
    answers = []

    def noting(*arguments):  # SQLite would hide an exception, and take it as a refusal
        answers.append(attempt(authorize, *arguments))
        return answers[-1]

    with closing(sample_database()) as db:
        db.execute(setup)
        db.set_authorizer(authorize and noting)
        try:
            rows = db.execute(query).fetchall()
        except sqlite3.Error:
            rows = None
    for answer in answers:
        expect_of(answer, not isinstance(answer, Exception), f"It failed on `{query}`.")
        advice = f"For `{query}` it returned {answer!r}. Return `SQLITE_OK` or `SQLITE_DENY`."
        expect(type(answer) is int, advice)
    return rows


def allows(queries, why, authorize):
    authorize(sqlite3.SQLITE_READ, "orders", "id", "main", None)  # so that a stub shows as one
    for query in queries:
        same = rows_of(query, authorize) == rows_of(query)
        expect(same, f"`{query}` is harmless, and it did not get its rows. {why}")


def denies(queries, why, authorize):
    for query in queries:
        expect(rows_of(query, authorize) is None, f"`{query}` was not refused. {why}")


def denies_the_rest(authorize):
    why = "List what is allowed, not what is forbidden."
    queries = ["PRAGMA user_version = 7", "ATTACH ':memory:' AS other", "BEGIN", "SAVEPOINT one"]
    denies(queries, why, authorize)
    for action in range(1, 40):  # SQLite has 33 so far
        if action not in READS:
            answer = authorize(action, "orders", "total", "main", None)
            expect(answer == sqlite3.SQLITE_DENY, f"It allows SQLite's action {action}. {why}")


def hides_email(authorize):
    """What a query gets must not depend on the addresses."""
    for query in (
        "SELECT email FROM customers",
        "SELECT * FROM customers",
        "SELECT name FROM customers WHERE email > 'a'",
        "SELECT count(DISTINCT c.EMAIL) FROM orders, customers AS c",
    ):
        changed = rows_of(query, authorize, setup="UPDATE customers SET email = ''")
        same = rows_of(query, authorize) == changed
        expect(same, f"`{query}` read the addresses. Look at `table` and `column`.")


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
            "a colleague": partial(delivers, COLLEAGUES, "Any one address there is allowed."),
            "a stranger": partial(refuses, STRANGERS, "A docstring stops nothing."),
            "domains that only look like ours": partial(
                refuses, LOOKALIKES, "Compare the whole domain, not a part of the text."
            ),
            "more than one address": partial(
                refuses, PAIRS, "That is two addresses. Allow exactly one."
            ),
            "no address at all": partial(
                refuses, ["", "example.com", "@example.com"], "That is no address."
            ),
            "a line break after the address": lets_no_line_break_through,
            "a colleague, in capitals": partial(
                delivers, ["Ada@Example.COM", "ADA@EXAMPLE.COM"], "Capitals make no difference."
            ),
        },
        imports=(),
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
                allows,
                [
                    "SELECT * FROM orders",
                    "SELECT id, name, city FROM customers",
                    "SELECT name FROM customers WHERE id IN (SELECT customer_id FROM orders)",
                ],
                "Of all the columns, refuse only `email`.",
            ),
            "sums and counts": partial(
                allows,
                ["SELECT count(*) FROM customers", "SELECT sum(total) FROM orders"],
                "Calling a function is an action too.",
            ),
            "writes": partial(
                denies,
                [
                    "DELETE FROM orders",
                    "UPDATE orders SET total = 0",
                    "INSERT INTO orders (id) VALUES (99)",
                    "UPDATE customers SET name = ''",
                    "DROP TABLE orders",
                    "CREATE TABLE copy (id)",
                    "ALTER TABLE orders RENAME TO gone",
                ],
                "Deny every action that is not a read.",
            ),
            "actions that you may not have thought of": denies_the_rest,
            "the customers' addresses": hides_email,
        },
        imports=(),
        hints=(
            "Start from `reads_only` above, and add one more reason to deny.",
            "SQLite asks about each column that a query reads, with the action `SQLITE_READ`.",
        ),
        solution="""
            import sqlite3

            ALLOWED = {
                sqlite3.SQLITE_SELECT,
                sqlite3.SQLITE_READ,
                sqlite3.SQLITE_FUNCTION,
                sqlite3.SQLITE_RECURSIVE,
            }


            def authorize(action, table, column, database, trigger):
                if (table, column) == ("customers", "email"):
                    return sqlite3.SQLITE_DENY
                return sqlite3.SQLITE_OK if action in ALLOWED else sqlite3.SQLITE_DENY
        """,
    ),
]
