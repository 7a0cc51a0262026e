"""Tools that rank a small corpus with SQLite's full-text search."""

import re
import sqlite3
import unicodedata
from contextlib import closing
from typing import Annotated, Any

from pydantic import Field

from toolkit.course.tools.tables import read_table
from toolkit.errors import ToolError

_MOST_WORDS = 200
# These match nearly every page, so a search for nonsense would never come back empty.
_COMMON = re.compile(
    r"a|an|and|are|at|do|does|for|how|i|in|is|it|my|of|on|or|our|s|the|to|we|what|when|with"
)


def search_docs(query: str) -> list[dict[str, str]]:
    """Search the company's internal docs, and get the three best matches.

    Use it for questions about our own runbooks, policies and procedures.

    Args:
        query: A few keywords, such as "refund policy".
    """
    return _ranked(read_table("docs", "title", "text"), query)[:3]


def search_web(query: str, num_results: Annotated[int, Field(ge=1, le=10)] = 3) -> dict[str, Any]:
    """Search the web for news and public information, best match first.

    Use it for facts from outside the company. It searches a small offline sample of pages.

    Args:
        query: A few keywords, such as "things to do in Oslo".
        num_results: The most pages to return, from 1 to 10.
    """
    if not 1 <= num_results <= 10:
        raise ToolError(f"num_results must be from 1 to 10, not {num_results}.")
    pages = _ranked(read_table("web", "title", "url", "text"), query)
    return {"source": "an offline sample of made-up pages", "results": pages[:num_results]}


def _ranked(pages: list[dict[str, str]], query: str) -> list[dict[str, str]]:
    words = dict.fromkeys(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", query).lower()))
    if len(words) > _MOST_WORDS:
        raise ToolError(f"The query has over {_MOST_WORDS} words. Search for a few keywords.")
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
