"""What a notebook saves of an Inspector, and the steppable page that an export makes of that."""

from dataclasses import replace

from markupsafe import Markup

from toolkit import logs
from toolkit.formats.history import annotated
from toolkit.formats.jsontext import Json, as_dict, loads
from toolkit.inspector.edits import differences
from toolkit.inspector.session import Session
from toolkit.transcript import Transcript
from toolkit.views import page, panes
from toolkit.views.markup import render
from toolkit.views.outline import Limits, Outline

VIEWS = panes.VIEWS | {"whatif": "What if", "play": "Play the model"}
METADATA = "inspector"
_LARGEST_RUN = 100_000  # bytes; a longer run is saved as its still alone
_FOOTNOTE = "This is the Inspector as it last stood. Run the cell to bring the controls back."


def pane(session: Session, view: str, turn: int, medium: panes.Medium) -> Markup:
    """Any of the eight views."""
    outline = session.outline
    if view == "play":
        values = {"outline": outline, "turn": turn, "is_live": medium == "live"}
        return render("seen", "inspector", tools=session.offered(), limits=Limits(10_000), **values)
    if view == "whatif" and (pair := session.pair()):
        return render("compare", "inspector", pair=pair, differences=differences(*pair))
    return panes.draw("turns" if view == "whatif" else view, outline, turn, medium)


def take(session: Session, view: str, turn: int) -> Json:
    """The output's HTML, and its metadata, which holds the run itself if that is small."""
    chat, outline = session.chat, session.outline
    body = pane(session, view, turn, "still")
    if chat is not session.current.original and view in ("json", "sent", "timeline", "formats"):
        body += pane(session, "turns", turn, "still")  # the work done here is nowhere else
    metadata = {}
    if view != "play" and sum(len(entry.raw) for entry in chat.entries) < _LARGEST_RUN:
        opening = view if view in panes.VIEWS else "turns"
        metadata[METADATA] = {"view": opening, "turn": turn, "run": logs.pack(_shareable(chat))}
    return {"html": page.boxed(outline, VIEWS[view], body, _FOOTNOTE), "metadata": metadata}


def _shareable(chat: Transcript) -> Transcript:
    """Without tracebacks, which hold file paths, and without the token of an approval."""
    entries = []
    for entry in chat.entries:
        results = [replace(r, trace=replace(r.trace, traceback="")) for r in entry.turn.results]
        entries.append(annotated(entry, results=tuple(results)))
    return replace(chat, entries=tuple(entries), pause=chat.pause and replace(chat.pause, token=""))


def steppable(output: Json) -> str | None:
    """A saved Inspector with Back, Next and the read-only views; None for any other output.

    The page around it needs `views.page.STYLE` and `views.page.SCRIPT`.
    """
    saved = as_dict(as_dict(output.get("metadata")).get(METADATA))
    if "run" not in saved:
        return None
    chat = logs.unpack(Transcript, loads(saved["run"]), "An Inspector's saved output")
    return str(page.stepper(Outline(chat), saved["view"], saved["turn"]))
