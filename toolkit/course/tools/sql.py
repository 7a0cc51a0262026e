"""A query tool whose limits are enforced by SQLite itself, whatever the query says."""

import sqlite3
from contextlib import closing
from itertools import count
from time import monotonic
from typing import Any

from toolkit.course.tools.tables import read_table
from toolkit.errors import ToolError

MOST_ROWS = 50
MOST_SECONDS = 5
# A query can hold no more than it has the steps to make, so these two bound its memory.
MOST_STEPS = 1_000_000
MOST_BYTES = 4_000  # in a value, in a row that is sorted, and in the query

_TABLES = {
    "customers": ("id", "name", "email", "city"),
    "orders": ("id", "customer_id", "placed", "product", "quantity", "total", "status"),
}
_NUMBERS = ("id", "customer_id", "quantity", "total")
_READS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


def run_sql(query: str) -> dict[str, Any]:
    """Run one read-only SQL query on the reporting database (SQLite), and get up to 50 rows.

    Use it for questions about customers and orders. The tables are
    customers(id, name, email, city) and
    orders(id, customer_id, placed, product, quantity, total, status).

    Args:
        query: One SELECT statement.
    """
    refused = []

    def authorize(action: int, *_: str | None) -> int:
        if action in _READS:
            return sqlite3.SQLITE_OK
        refused.append(action)
        return sqlite3.SQLITE_DENY

    with closing(sample_database()) as db:
        _limit(db)
        db.set_authorizer(authorize)
        try:
            cursor = db.execute(query)
            rows = cursor.fetchmany(MOST_ROWS + 1)
        except (sqlite3.Error, ValueError, MemoryError) as error:
            raise ToolError(_explained(error, bool(refused))) from None
        if cursor.description is None:
            raise ToolError("The query selects nothing. Send one SELECT statement.")
        found = {
            "columns": [column[0] for column in cursor.description],
            "rows": [[v.hex() if isinstance(v, bytes) else v for v in r] for r in rows[:MOST_ROWS]],
        }
    more = f"Only the first {MOST_ROWS} rows are shown. Filter or aggregate to see the rest."
    return found | ({"note": more} if len(rows) > MOST_ROWS else {})


def sample_database() -> sqlite3.Connection:
    """A fresh copy of the shop's tables, in memory and unguarded. Changing it changes no file."""
    db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    for table, columns in _TABLES.items():
        typed = (f"{name} {'NUMERIC' if name in _NUMBERS else 'TEXT'}" for name in columns)
        db.execute(f"CREATE TABLE {table} ({', '.join(typed)})")
        slots = ", ".join(f"NULLIF(:{name}, '')" for name in columns)
        db.executemany(f"INSERT INTO {table} VALUES ({slots})", read_table(table, *columns))
    return db


def _limit(db: sqlite3.Connection) -> None:
    deadline, steps = monotonic() + MOST_SECONDS, count(step=1000)
    db.set_progress_handler(lambda: next(steps) > MOST_STEPS or monotonic() > deadline, 1000)
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_BYTES)
    db.setlimit(sqlite3.SQLITE_LIMIT_SQL_LENGTH, MOST_BYTES)
    db.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, 100)


def _explained(error: Exception, refused: bool) -> str:
    if refused:
        return "Refused: this database is read-only. Nothing changed. Only SELECT is allowed."
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
        return "The query took too long and was stopped. Simplify it, or add a LIMIT."
    tables = " and ".join(f"{table}({', '.join(names)})" for table, names in _TABLES.items())
    return f"The query failed: {str(error).rstrip('.')}. The tables are {tables}."
