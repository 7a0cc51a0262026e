"""The Inspector: a fixed handful of controls around one HTML pane."""

from collections.abc import Callable
from importlib.resources import files
from itertools import count
from pathlib import Path
from time import monotonic
from typing import Any

import ipywidgets as w

from toolkit.errors import ToolkitError, next_steps
from toolkit.inspector.drive import Action, Drive
from toolkit.inspector.guide import guide
from toolkit.inspector.parts import Parts, offer, show, switch
from toolkit.inspector.play import Play
from toolkit.inspector.session import Session
from toolkit.inspector.whatif import WhatIf
from toolkit.model import Model
from toolkit.registry import Registry
from toolkit.transcript import Transcript
from toolkit.views import markup as m
from toolkit.views.branches import compare
from toolkit.views.scenes import Mark
from toolkit.views.seen import seen_view
from toolkit.views.static import banner, boxed
from toolkit.views.text import story_text
from toolkit.views.views import draw

VIEWS = {
    "overview": "Overview",
    "turns": "Turns",
    "json": "JSON",
    "sent": "What was sent",
    "timeline": "Timeline",
    "formats": "Three formats",
    "whatif": "What if",
    "play": "Play the model",
}
# The kernel takes a double click as two clicks, the second as soon as the first is dealt with.
# So an action that follows another within the usual double-click time is dropped.
DOUBLE_CLICK_SECONDS = 0.5


class Inspector(w.VBox):  # type: ignore[misc]
    """Step through a transcript, or drive a run. See docs/inspector.md.

    Args:
        chat: A transcript, a message list or a request body. With `model` or `tools`, it may be
            a question, or be left out.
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
        self._session = session = Session(chat, model, tools, system)
        story = session.story
        self._view = self._valid_view(view)
        self._turn = (story.faults or [story.last])[0] if turn is None else self._valid_turn(turn)
        self._turn = max(self._turn, min(1, story.last))
        self._painting, self._quiet_until = True, 0.0
        self._parts = Parts()
        classes = ["tcl", "tex2jax_ignore", "mathjax_ignore"]
        super().__init__(self._build(), layout=self._parts.layout, _dom_classes=classes)
        self._paint()

    @property
    def chat(self) -> Transcript:
        """The current branch, as far as it has got."""
        return self._session.chat

    @property
    def original(self) -> Transcript:
        """The transcript that the Inspector opened with."""
        return self._session.original

    @property
    def branches(self) -> dict[str, Transcript]:
        return {branch.name: branch.chat for branch in self._session.branches}

    @property
    def view(self) -> str:
        return self._view

    @view.setter
    def view(self, view: str) -> None:
        self._view = self._valid_view(view)
        self._paint()

    @property
    def turn(self) -> int:
        return self._turn

    @turn.setter
    def turn(self, turn: int) -> None:
        self._turn = self._valid_turn(turn)
        self._paint()

    def _valid_view(self, view: str) -> str:
        if not isinstance(view, str) or view not in VIEWS:
            raise ToolkitError(f"There is no view {view!r}. Use one of: {', '.join(VIEWS)}.")
        if view == "play" and self._session.tools is None:
            raise ToolkitError(
                "To play the model, pass its tools too: Inspector(..., tools=tools)."
            )
        return view

    def _valid_turn(self, turn: int) -> int:
        last = self._session.story.last
        if not isinstance(turn, int) or not 1 <= turn <= last:
            raise ToolkitError(f"There is no turn {turn!r}: this transcript has {last}, from 1 up.")
        return turn

    def _build(self) -> list[Any]:
        parts, session, guard = self._parts, self._session, self._guarded
        sheet = (files(__package__) / "inspector.css").read_text(encoding="utf-8")
        self._banner, self._guide = parts.html("banner"), parts.html("guide")
        self._notice, self._pane = parts.html("notice"), parts.html("pane")
        self._back = parts.button("‹ Back", self._safe(lambda: self._go_to(self._turn - 1)))
        self._next = parts.button("Next ›", self._safe(lambda: self._go_to(self._turn + 1)))
        self._trouble = parts.button("Next problem", self._safe(self._to_trouble), "danger")
        self._slider = parts.make(w.IntSlider, "slider", min=1, readout=False)
        self._slider.observe(self._safe(lambda: self._go_to(self._slider.value)), "value")
        tabs = [(title, view) for view, title in VIEWS.items()]
        self._tabs = parts.make(
            w.ToggleButtons, "tabs", options=tabs[: 7 if session.tools is None else 8]
        )
        self._tabs.observe(self._safe(lambda: self._open(self._tabs.value)), "value")
        self._branch = parts.menu("Branch", self._safe(self._switch_branch))
        repaint = self._safe(lambda: None)
        self._drive = Drive(parts, session, guard, repaint, lambda: self._open("play"))
        self._what_if = WhatIf(parts, session, guard, repaint)
        self._play = Play(parts, session, guard, repaint)
        save = parts.button("Save page", self._guarded(self._save), "save")
        return [
            parts.html("hidden", f"<style>{sheet}</style>"),
            parts.row("top", self._banner, self._trouble, self._slider, self._back, self._next),
            self._guide,
            self._drive.box,
            self._notice,
            parts.row("bar", self._tabs, self._branch, save),
            self._what_if.box,
            self._play.box,
            self._pane,
        ]

    def _safe(self, callback: Callable[[], object]) -> Callable[..., None]:
        """Repaint after a callback. Jupyter would hide its exception, so show that here."""

        def handle(*_: object) -> None:
            if self._painting:
                return
            self._notice.value = ""
            for work in (callback, self._paint):
                try:
                    work()
                except (Exception, KeyboardInterrupt) as error:
                    text = "\n".join([str(error), *next_steps(error)])
                    title = "Not done" if isinstance(error, ToolkitError) else type(error).__name__
                    self._notice.value = m.callout(Mark("error", title, text))

        return handle

    def _guarded(self, action: Action) -> Callable[[], None]:
        """Run something that changes the run, once however often its button is hit."""

        def act() -> None:
            before = self.chat
            try:
                for _ in action() or ():
                    self._turn = self._session.story.last
                    self._paint()
            finally:
                if self.chat is not before:
                    self._turn = self._session.story.last

        def handle() -> None:
            if monotonic() < self._quiet_until:
                return
            self._quiet_until, focus = float("inf"), self._focus()
            switch(self, "busy", True)
            self._safe(act)()
            self._quiet_until = monotonic() + DOUBLE_CLICK_SECONDS
            switch(self, "busy", False)
            if self._focus() not in (focus, None):
                self._focus().focus()

        return handle

    def _focus(self) -> Any:
        return self._play.first or self._drive.first

    def _go_to(self, turn: int) -> None:
        self._turn = min(max(turn, 1), self._session.story.last)

    def _to_trouble(self) -> None:
        troubles = self._session.story.troubles
        self._go_to(next((turn for turn in troubles if turn > self._turn), troubles[0]))

    def _open(self, view: str) -> None:
        self._view = view

    def _switch_branch(self) -> None:
        self._session.current = self._branch.value
        self._turn = self._session.story.last

    def _save(self) -> None:
        paths = (Path(f"transcript-{number}.html") for number in count(1))
        self.chat.save(path := next(path for path in paths if not path.exists()))
        self._notice.value = m.callout(
            Mark("note", "Saved", f"{path} is in the notebook's working folder.")
        )

    def _paint(self) -> None:
        session, story, turn = self._session, self._session.story, self._turn
        self._painting = True  # setting a control calls its observers
        try:
            # A new element starts unscrolled, wherever the last view was left.
            html = self._hint() + self._draw(live=True)
            self._pane.value = f'<div class="tcl-scroll" tabindex="0">{html}</div>'
            self._banner.value = banner(story, "Inspector")
            self._guide.value = guide(story, turn)
            # The range goes first and alone: the browser clamps a value that is sent with it.
            self._slider.max = max(1, story.last)
            with self._slider.hold_sync():
                self._slider.value = max(1, turn)
                self._slider.description = f"Turn {turn:,} of {story.last:,}"
            self._back.disabled, self._next.disabled = turn <= 1, turn >= story.last
            for control in (self._slider, self._back, self._next):
                show(control, story.last)
            show(self._trouble, story.troubles)
            self._tabs.value = self._view
            offer(self._branch, [(branch.name, branch) for branch in session.branches])
            self._branch.value = session.current
            show(self._branch, session.branches[1:])
            self._drive.refresh(turn == story.last, self._view == "play")
            self._what_if.refresh(self._view == "whatif", turn)
            self._play.refresh(self._view == "play", turn)
        finally:
            self._painting = False

    def _hint(self) -> str:
        """Why a view has no controls just now."""
        story = self._session.story
        if self._view == "play" and story.last and not self._session.model_follows(self._turn):
            return '<p class="tcl-hint">To reply as the model, go to a question or a result.</p>'
        if self._view == "whatif" and not any(scene.calls for scene in story.scenes):
            return '<p class="tcl-hint">Once there is a call, you can edit it or its result.</p>'
        return ""

    def _draw(self, live: bool) -> str:
        story, view = self._session.story, self._view
        if view == "play":
            return seen_view(story, self._play.tools, self._turn, live)
        if view == "whatif" and live and (pair := self._session.pair())[1:]:
            return compare({branch.name: branch.story for branch in pair})
        html = draw("turns" if view == "whatif" else view, story, self._turn, live)
        return (m.callouts(story.marks, 6) if live else "") + html

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        """A saved notebook keeps the HTML and the text; the widget dies with its kernel."""
        footnote = "This is a still of the Inspector. Run the cell to use it."
        html = boxed(self._session.story, VIEWS[self._view], self._draw(live=False), footnote)
        return {**super()._repr_mimebundle_(**kwargs), "text/plain": repr(self), "text/html": html}

    def __repr__(self) -> str:
        return story_text(self._session.story)

    def close(self) -> None:
        super().close()
        if parts := getattr(self, "_parts", None):
            parts.close()
