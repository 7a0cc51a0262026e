"""Driving a run: ask, send, run the calls, approve or deny."""

from collections.abc import Callable, Iterable

from toolkit.inspector.parts import Parts, Widget, offer, show
from toolkit.inspector.session import TO_SEND, Session
from toolkit.views import cards
from toolkit.views.words import clip, counted

# Does something to the run. If it gives an iterable, the view is repainted at each item.
Action = Callable[[], Iterable[None] | None]
Guard = Callable[[Action], Callable[[], None]]

_APPROVED_TEXT = 100_000  # characters of each call: nobody should approve what they cannot read


class Drive:
    def __init__(
        self,
        parts: Parts,
        session: Session,
        guard: Guard,
        repaint: Callable[[], None],
        play: Action,
    ) -> None:
        self._session, self._play = session, play
        self._question = parts.text("Question", "Ask something", guard(self._ask))
        self._go = parts.button("", guard(self._step), "primary")
        self._finish = parts.button("Run to the end", guard(lambda: session.advance(None)))
        self._call = parts.menu("Call", repaint)
        self._at_stake = parts.html("line stake")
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
            self._at_stake,
        ]
        self.box = parts.row("drive", *self._asking, self._go, self._finish, *self._deciding)
        self.first: Widget | None = None  # where the keyboard belongs

    def refresh(self, at_end: bool, playing: bool) -> None:
        visible = self._due(playing) if at_end and self._session.can_run else []
        for control in self.box.children:
            show(control, control in visible)
        show(self.box, visible)
        self.first = visible[0] if visible else None

    def _due(self, playing: bool) -> list[Widget]:
        story = self._session.story
        if not story.last or story.status in ("answered", "cut_off", "refused"):
            return self._asking if story.last else self._asking[:2]
        if story.status == "needs_approval":
            ties = [t for s in story.scenes[-2:] for t in s.calls if t.state == "needs approval"]
            calls = [(f"{t.label}: {clip(t.call.name, 60)}", t.call.id) for t in ties]
            offer(self._call, calls + ([(f"All {len(ties)}", "")] if ties[1:] else []))
            chosen = (tie for tie in ties if self._call.value in (tie.call.id, ""))
            self._at_stake.value = "".join(cards.call(tie, _APPROVED_TEXT) for tie in chosen)
            return self._deciding
        if playing and story.status in TO_SEND:
            return []
        self._go.description = self._step_name()
        return [self._go, self._finish] if self._session.model and not playing else [self._go]

    def _step_name(self) -> str:
        session = self._session
        if session.story.status not in TO_SEND:
            return f"Run {counted(len(session.chat.open_calls), 'call')}"
        if not session.model:
            return "Play the model"
        return f"Send request {len(session.story.requests) + 1} ({session.model.source})"

    def _step(self) -> Iterable[None] | None:
        if self._session.story.status in TO_SEND and not self._session.model:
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
