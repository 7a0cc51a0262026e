"""The Inspector: a debugger for tool calls. See docs/inspector.md."""

from typing import Any

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import Json
from toolkit.guards.keys import sendable
from toolkit.inspector import still
from toolkit.inspector.controls import Controls
from toolkit.inspector.session import Session
from toolkit.inspector.widget import HtmlWidget
from toolkit.model import Model
from toolkit.registry import Registry
from toolkit.transcript import Transcript
from toolkit.views import narration
from toolkit.views.markup import render
from toolkit.views.text import outline_text

__all__ = ["Inspector"]


class Inspector(HtmlWidget):
    """Step through a transcript, or drive a run. See docs/inspector.md.

    Args:
        chat: A transcript or a list of them, a message list or a request body. With `model` or
            `tools`, it may be a question, or be left out.
        model: Lets you send requests. Nothing is sent until you press a button.
        tools: Lets you run calls, and play the model.
        system: The system prompt.
        view: "overview", "turns", "json", "sent", "timeline", "formats", "whatif" or "play".
        turn: Where to open. By default, at the first fault, or else at the last turn.
    """

    def __init__(
        self,
        chat: Any = None,
        model: Model | None = None,
        tools: Registry | None = None,
        *,
        system: str | None = None,
        view: str = "overview",
        turn: int | None = None,
    ) -> None:
        self._session = Session(chat, model, tools, system)
        self._controls = Controls(self._session, self._paint)
        self._controls.open_view(view)
        if turn is not None:
            self._controls.turn = self._valid_turn(turn)
        self._still_of: object = None
        super().__init__()
        self._paint()

    @property
    def chat(self) -> Transcript:
        """The current branch, as far as it has got."""
        return self._session.chat

    @property
    def original(self) -> Transcript:
        """The current conversation, as the Inspector opened it."""
        return self._session.current.original

    @property
    def branches(self) -> dict[str, Transcript]:
        return {branch.name: branch.chat for branch in self._session.branches}

    @property
    def view(self) -> str:
        return self._controls.view

    @view.setter
    def view(self, view: str) -> None:
        self._controls.open_view(view)
        self._paint()

    @property
    def turn(self) -> int:
        return self._controls.turn

    @turn.setter
    def turn(self, turn: int) -> None:
        self._controls.turn = self._valid_turn(turn)
        self._paint()

    def _valid_turn(self, turn: int) -> int:
        last = self._session.outline.last
        if not isinstance(turn, int) or not 1 <= turn <= last:
            raise ToolkitError(f"There is no turn {turn!r}: this transcript has {last}, from 1 up.")
        return turn

    def _handle(self, press: Json) -> None:
        try:
            self._controls.handle(press)
        finally:
            with self._screen.hold_sync():
                self._screen.handled = press["id"]
                self._paint()

    def _paint(self) -> None:
        session, controls = self._session, self._controls
        pane = still.pane(session, controls.view, controls.turn, "live")
        values = {"session": session, "controls": controls, "narration": narration, "pane": pane}
        self._screen.html = sendable(str(render("inspector", "inspector", **values)))
        # Most steps leave the still as it is.
        turn = 0 if controls.view in ("overview", "turns", "whatif") else controls.turn
        if (subject := (session.outline, controls.view, turn)) != self._still_of:
            self._screen.still = still.take(session, controls.view, controls.turn)
            self._still_of = subject

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[Json, Json]:
        """The widget, and the still that takes its place wherever there is no kernel."""
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        data |= {"text/plain": repr(self), "text/html": self._screen.still["html"]}
        return data, metadata | self._screen.still["metadata"]

    def __repr__(self) -> str:
        return outline_text(self._session.outline)
