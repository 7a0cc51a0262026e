"""HTML that needs no kernel: a notebook's output, and a page that can be stepped through."""

from base64 import b64encode
from functools import partial
from hashlib import sha256
from itertools import groupby
from typing import TYPE_CHECKING

from markupsafe import Markup

from toolkit.views import narration
from toolkit.views.markup import TEMPLATES, render
from toolkit.views.outline import Outline
from toolkit.views.panes import VIEWS, draw

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

STYLE = (TEMPLATES / "frame.css").read_text(encoding="utf-8")
SCRIPT = (TEMPLATES / "stepper.js").read_text(encoding="utf-8")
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
    panes = []
    for name in VIEWS:
        numbers = range(min(1, outline.last), outline.last + 1)
        for _, same in groupby(numbers, partial(_subject, name, outline)):
            turns = list(same)
            panes.append((name, turns, draw(name, outline, turns[-1], "page")))
    values = {"outline": outline, "views": VIEWS, "view": view, "number": number, "panes": panes}
    return render("stepper", narration=narration, **values)


def _subject(view: str, outline: Outline, number: int) -> object:
    """What a view shows at a turn. Turns with one subject share one pane."""
    if view == "timeline":
        return outline.batch_at(number)
    if view not in ("json", "sent") or not number:
        return None
    requests = outline.requests.at(outline.turn(number))
    return [one.number for one in requests if one.is_recorded or view == "sent"] or number
