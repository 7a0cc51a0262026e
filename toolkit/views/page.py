"""HTML that needs no kernel: a notebook's output, and a page that can be stepped through."""

from base64 import b64encode
from bisect import bisect_right
from collections.abc import Callable
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from toolkit.views import narration
from toolkit.views.markup import render
from toolkit.views.outline import Outline
from toolkit.views.panes import VIEWS, draw

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

_TEMPLATES = Path(__file__).with_name("templates")
STYLE = (_TEMPLATES / "frame.css").read_text(encoding="utf-8")
SCRIPT = (_TEMPLATES / "stepper.js").read_text(encoding="utf-8")
# For a Content-Security-Policy that allows this script and no other.
SCRIPT_SOURCE = f"'sha256-{b64encode(sha256(SCRIPT.encode()).digest()).decode()}'"


def as_html(chat: "Transcript") -> str:
    outline = Outline(chat)
    return boxed(outline, "Transcript", draw("turns", outline, outline.last, "still"))


def boxed(outline: Outline, title: str, body: Markup, footnote: str = "") -> str:
    values = {"outline": outline, "title": title, "body": body, "footnote": footnote}
    return str(render("still", narration=narration, **values))


def as_page(chat: "Transcript") -> str:
    outline = Outline(chat)
    body = stepper(outline, "overview", outline.opening_turn)
    return str(render("page", body=body, style=STYLE, script=SCRIPT, source=SCRIPT_SOURCE))


def stepper(outline: Outline, view: str, number: int) -> Markup:
    """Every read-only view of every turn. It needs STYLE, and SCRIPT to choose among them."""

    def stretches(key: Callable[[int], object]) -> list[list[int]]:
        """Runs of turns that look the same, so that each look is in the page once."""
        numbers = range(min(1, outline.last), outline.last + 1)
        return [list(same) for _, same in groupby(numbers, key)]

    def request_at(turn: int) -> object:
        return turn and [request.number for request in outline.requests.at(outline.turn(turn))]

    def exchange_at(turn: int) -> object:
        requests = outline.requests.at(outline.turn(turn)) if turn else []
        return request_at(turn) if any(request.is_recorded for request in requests) else turn

    later_batches = [turn.number - 1 for turn in outline.turns if turn.results][1:]
    keys: dict[str, Callable[[int], object]] = {
        "json": exchange_at,
        "sent": request_at,
        "timeline": lambda turn: bisect_right(later_batches, turn),
    }
    panes = [
        (name, turns, draw(name, outline, turns[-1], "page"))
        for name in VIEWS
        for turns in stretches(keys.get(name, lambda turn: None))
    ]
    values = {"outline": outline, "views": VIEWS, "view": view, "number": number, "panes": panes}
    return render("stepper", narration=narration, **values)
