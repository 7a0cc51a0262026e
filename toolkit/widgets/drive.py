"""Driving a run: ask, send, run the calls, approve or deny."""

from collections.abc import Callable, Iterable

from toolkit.render.words import clip, counted
from toolkit.widgets.parts import Parts, Widget, offer, show
from toolkit.widgets.session import Session

# Does something to the run. If it gives an iterable, the view is repainted at each item.
Action = Callable[[], Iterable[None] | None]
Guard = Callable[[Action], Callable[[], None]]

_TO_SEND = ("awaiting_model", "round_limit")


class Drive:
    def __init__(self, parts: Parts, session: Session, guard: Guard, play: Action) -> None:
        self._session, self._play = session, play
        self._question = parts.text("Question", "Ask something", guard(self._ask))
        self._go = parts.button("", guard(self._step), "primary")
        self._finish = parts.button("Run to the end", guard(lambda: session.advance(None)))
        self._call = parts.menu("Call")
        self._reason = parts.text("Reason", "Sent to the model if you deny")
        self._asking = [
            self._question,
            parts.button("Ask", guard(self._ask), "primary"),
            parts.button("Ask in a new run", guard(self._ask_afresh)),
        ]
        self._deciding = [
            self._call,
            self._reason,
            parts.button("Deny", guard(self._deny), "danger"),
            parts.button("Approve", guard(self._approve), "primary"),
        ]
        self._controls = [*self._asking, self._go, self._finish, *self._deciding]
        self.box = parts.row("drive", *self._controls)
        self.first: Widget | None = None  # where the keyboard belongs

    def refresh(self, at_end: bool, playing: bool) -> None:
        session = self._session
        story, model = session.story, session.model
        if not story.last or story.status in ("answered", "cut_off", "refused"):
            visible = self._asking if story.last else self._asking[:2]
        elif story.status == "needs_approval":
            visible = self._deciding
            ties = [t for s in story.scenes[-2:] for t in s.calls if t.state == "needs approval"]
            calls = [(f"{t.label}: {clip(t.call.name, 60)}", t.call.id) for t in ties]
            offer(self._call, calls + ([(f"All {len(ties)}", "")] if ties[1:] else []))
        elif story.status in _TO_SEND and playing:
            visible = []
        else:
            visible = [self._go, self._finish] if model and not playing else [self._go]
            self._go.description = self._step_name()
        for control in self._controls:
            show(control, control in visible)
            control.disabled = not at_end
        show(self.box, visible and session.can_run)
        self.first = visible[0] if visible and session.can_run else None

    def _step_name(self) -> str:
        session = self._session
        if session.story.status not in _TO_SEND:
            return f"Run {counted(len(session.chat.open_calls), 'call')}"
        if not session.model:
            return "Play the model"
        return f"Send request {len(session.story.requests) + 1} ({session.model.source})"

    def _step(self) -> Iterable[None] | None:
        if self._session.story.status in _TO_SEND and not self._session.model:
            return self._play()
        return self._session.advance(1)

    def _ask(self) -> None:
        self._session.keep(self._session.chat.say(self._question.value))
        self._question.value = ""

    def _ask_afresh(self) -> None:
        self._session.start_again(self._question.value)
        self._question.value = ""

    def _approve(self) -> None:
        self._session.keep(self._session.chat.approve(self._call.value or None))

    def _deny(self) -> None:
        self._session.keep(self._session.chat.deny(self._call.value or None, self._reason.value))
        self._reason.value = ""
