"""The lessons' tools. Each does real work, on the made-up files in `data/`."""

from toolkit.course.tools.lookups import check_abn, get_current_weather, get_pod_status
from toolkit.course.tools.mail import outbox, send_email
from toolkit.course.tools.search import search_docs, search_web
from toolkit.course.tools.sql import run_sql, sample_database

__all__ = [
    "check_abn",
    "get_current_weather",
    "get_pod_status",
    "outbox",
    "run_sql",
    "sample_database",
    "search_docs",
    "search_web",
    "send_email",
]
