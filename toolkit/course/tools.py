"""The lessons' tools. Each does real work, on the made-up files in `data/`."""

import csv
import re
import sqlite3
import unicodedata
from contextlib import closing
from email import message_from_bytes, policy
from email.message import EmailMessage
from itertools import count
from pathlib import Path
from time import monotonic, time_ns
from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import Field

from toolkit.course import folder
from toolkit.errors import ToolError, ToolkitError

MOST_WORDS = 200
MOST_ROWS = 50
MOST_SECONDS = 5
# A query can hold no more than it has the steps to make, so these two bound its memory.
MOST_STEPS = 1_000_000
MOST_BYTES = 4_000  # in a value, in a row that is sorted, and in the query

_ABN_WEIGHTS = (10, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19)
# These match nearly every page, so a search for nonsense would never come back empty.
_COMMON = re.compile(
    r"a|an|and|are|at|do|does|for|how|i|in|is|it|my|of|on|or|our|s|the|to|we|what|when|with"
)
_OUTBOX = Path("outbox")
_ADDRESS = re.compile(r"[\w+'-]+(\.[\w+'-]+)*@[\w-]+(\.[\w-]+)+", re.ASCII)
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


def get_current_weather(
    city: str, unit: Literal["celsius", "fahrenheit"] = "celsius"
) -> dict[str, Any]:
    """Get the current weather in one city: temperature, conditions and humidity.

    Use it when the user asks how warm, cold or wet a place is now. It has no forecasts.

    Args:
        city: The city's name in English, without its country, such as "London".
        unit: The temperature scale.
    """
    if unit not in ("celsius", "fahrenheit"):
        raise ToolError(f"Unknown unit {unit!r}. Valid units: celsius, fahrenheit.")
    rows = _read_table("weather", "city", "celsius", "condition", "humidity")
    row = next((row for row in rows if _folded(row["city"]) == _folded(city)), None)
    if row is None:
        cities = ", ".join(row["city"] for row in rows)
        raise ToolError(f"No weather for {city!r}. Known cities: {cities}.")
    celsius = float(row["celsius"])
    return {
        "city": row["city"],
        "temperature": round(celsius if unit == "celsius" else celsius * 9 / 5 + 32),
        "unit": unit,
        "condition": row["condition"],
        "humidity": round(float(row["humidity"].removesuffix("%"))),
    }


def get_pod_status(namespace: str, name: str) -> str:
    """Get the status of one Kubernetes pod, such as Running or CrashLoopBackOff.

    Use it when the user asks whether a pod is running or healthy.

    Args:
        namespace: The namespace that the pod runs in, such as "default".
        name: The pod's full name, with its suffix, such as "web-1a2b".
    """
    rows = _read_table("pods", "namespace", "name", "status")
    pods = {row["name"]: row["status"] for row in rows if row["namespace"] == namespace}
    if not pods:
        namespaces = ", ".join(dict.fromkeys(row["namespace"] for row in rows))
        raise ToolError(f"Namespace {namespace!r} not found. Known namespaces: {namespaces}.")
    if name not in pods:
        raise ToolError(f"Pod {name!r} not found. Pods in {namespace}: {', '.join(pods)}.")
    return pods[name]


def check_abn(abn: str) -> dict[str, str]:
    """Check an Australian Business Number (ABN): who holds it, and whether it is active.

    Use it when the user gives an ABN. It cannot search by business name.

    Args:
        abn: The ABN's 11 digits. Spaces are allowed.
    """
    digits = "".join(str(abn).split())
    if not re.fullmatch(r"[0-9]{11}", digits):
        raise ToolError(f"{abn!r} is not an ABN, which has exactly 11 digits. Ask the user for it.")
    # The rule: take 1 from the first digit; the weighted sum then divides by 89.
    weighted = sum(int(d) * weight for d, weight in zip(digits, _ABN_WEIGHTS, strict=True))
    if (weighted - _ABN_WEIGHTS[0]) % 89:
        raise ToolError(f"{abn!r} fails the ABN checksum. Ask the user to check each digit.")
    rows = _read_table("abn_register", "abn", "entity", "status", "state")
    for row in rows:
        if "".join(row["abn"].split()) == digits:
            return row
    raise ToolError(
        f"{abn!r} has a correct checksum but is not in this sample register, which holds only "
        f"{', '.join(row['abn'] for row in rows)}. Tell the user; those are other businesses."
    )


def search_docs(query: str) -> list[dict[str, str]]:
    """Search the company's internal docs, and get the three best matches.

    Use it for questions about our own runbooks, policies and procedures.

    Args:
        query: A few keywords, such as "refund policy".
    """
    return _ranked(_read_table("docs", "title", "text"), query)[:3]


def search_web(query: str, num_results: Annotated[int, Field(ge=1, le=10)] = 3) -> dict[str, Any]:
    """Search the web for news and public information, best match first.

    Use it for facts from outside the company. It searches a small offline sample of pages.

    Args:
        query: A few keywords, such as "things to do in Oslo".
        num_results: The most pages to return, from 1 to 10.
    """
    if not 1 <= num_results <= 10:
        raise ToolError(f"num_results must be from 1 to 10, not {num_results}.")
    pages = _ranked(_read_table("web", "title", "url", "text"), query)
    return {"source": "an offline sample of made-up pages", "results": pages[:num_results]}


def _ranked(pages: list[dict[str, str]], query: str) -> list[dict[str, str]]:
    words = dict.fromkeys(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", query).lower()))
    if len(words) > MOST_WORDS:
        raise ToolError(f"The query has over {MOST_WORDS} words. Search for a few keywords.")
    # Quoted, a word such as NOT or NEAR is a word and not an operator.
    match = " OR ".join(f'"{word}"' for word in words if not _COMMON.fullmatch(word)) or '""'
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE pages USING fts5(title, text, tokenize=porter)")
        db.executemany("INSERT INTO pages VALUES (:title, :text)", pages)
        ranking = "SELECT rowid FROM pages WHERE pages MATCH ? ORDER BY bm25(pages, 3, 1), rowid"
        found = [pages[number - 1] for (number,) in db.execute(ranking, [match])]
    if not found:
        titles = "; ".join(page["title"] for page in pages)
        raise ToolError(f"Nothing in this offline sample matches {query!r:.80}. It has: {titles}.")
    return found


def run_sql(query: str) -> dict[str, Any]:
    """Run one read-only SQL query on the reporting database (SQLite), and get up to 50 rows.

    Use it for questions about customers and orders. The tables are
    customers(id, name, email, city) and
    orders(id, customer_id, placed, product, quantity, total, status).

    Args:
        query: One SELECT statement.
    """
    with closing(sample_database()) as db:
        guard = _Guard(db)
        try:
            cursor = db.execute(query)
            rows = cursor.fetchmany(MOST_ROWS + 1)
        except (sqlite3.Error, ValueError, MemoryError) as error:
            tables = " and ".join(f"{name}({', '.join(_TABLES[name])})" for name in _TABLES)
            failed = f"The query failed: {str(error).rstrip('.')}. The tables are {tables}."
            raise ToolError(guard.objection or failed) from None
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
        db.executemany(f"INSERT INTO {table} VALUES ({slots})", _read_table(table, *columns))
    return db


class _Guard:
    """Limits that SQLite itself enforces, whatever the query says."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.objection = ""
        self._deadline = monotonic() + MOST_SECONDS
        self._steps = count(step=10)
        db.set_authorizer(self._authorize)
        db.set_progress_handler(self._must_stop, 10)
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_BYTES)
        db.setlimit(sqlite3.SQLITE_LIMIT_SQL_LENGTH, MOST_BYTES)
        db.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 200)
        db.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, 100)
        db.create_function("printf", -1, self._printf)
        db.create_function("format", -1, self._printf)

    def _authorize(self, action: int, *_: str | None) -> int:
        if action in _READS:
            return sqlite3.SQLITE_OK
        self.objection = (
            "Refused: this database is read-only. Nothing changed. Only SELECT is allowed."
        )
        return sqlite3.SQLITE_DENY

    def _must_stop(self) -> bool:
        if next(self._steps) > MOST_STEPS or monotonic() > self._deadline:
            self.objection = "The query took too long and was stopped. Simplify it, or add a LIMIT."
        return bool(self.objection)

    def _printf(self, *values: Any) -> Any:
        """SQLite pads to any width in one step, which the progress handler cannot interrupt."""
        if re.search(r"%[^a-zA-Z%]*(\*|\d{4})", str(values[0]).replace("%%", "")):
            self.objection = "Refused: write each printf width and precision as a number to 999."
            raise ValueError(self.objection)
        with closing(sqlite3.connect(":memory:")) as db:
            slots = ", ".join("?" for _ in values)
            return db.execute(f"SELECT printf({slots})", values).fetchone()[0]


def send_email(to: str, subject: str, body: str) -> str:
    """Send an email to one recipient. The user has to approve each message first.

    Use it only when the user asks for an email to be sent.

    Args:
        to: One email address, such as "team@example.com".
        subject: The subject, on one line.
        body: The message, as plain text.
    """
    if len(to) > 254 or not _ADDRESS.fullmatch(to):
        raise ToolError(f"{to!r:.80} is not one email address. Give one, as in team@example.com.")
    # The email package decodes "=?...?=" in a header, and a line break can hide inside it.
    if len(subject) > 200 or "".join(subject.splitlines()) != subject or "=?" in subject:
        raise ToolError("The subject must be plain text on one line, of up to 200 characters.")
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "lab@example.com", to, subject
    message.set_content(body)
    _OUTBOX.mkdir(exist_ok=True)
    (_OUTBOX / f"{time_ns()}-{uuid4().hex[:8]}.eml").write_bytes(bytes(message))
    return f"The email to {to} is in the local outbox. This demo delivers nothing."


send_email.needs_approval = True  # type: ignore[attr-defined]


def outbox() -> list[EmailMessage]:
    """The messages that `send_email` has written in this working directory, oldest first."""
    paths = sorted(_OUTBOX.glob("*.eml"))
    return [message_from_bytes(path.read_bytes(), policy=policy.default) for path in paths]


def _read_table(name: str, *columns: str) -> list[dict[str, str]]:
    """The named columns of `data/NAME.csv`."""
    advice = f"Save data/{name}.csv as CSV UTF-8, with commas and the columns {', '.join(columns)}."
    try:
        with (folder.DATA / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file, restval="")
            reader.fieldnames = [heading.strip().lower() for heading in reader.fieldnames or ()]
            if missing := [column for column in columns if column not in reader.fieldnames]:
                raise ToolkitError(f"There is no column {missing[0]!r}. {advice}")
            rows = [{column: row[column].strip() for column in columns} for row in reader]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise ToolkitError(f"The file cannot be read ({type(error).__name__}). {advice}") from None
    return [row for row in rows if any(row.values())]


def _folded(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if letter.isalnum())
