"""What if? Editing one result or one call's arguments, on a new branch."""

from collections.abc import Callable

import ipywidgets as w

from toolkit.errors import ToolkitError
from toolkit.guards.keys import sendable
from toolkit.inspector import edits
from toolkit.inspector.drive import Guard
from toolkit.inspector.parts import Parts, offer, show
from toolkit.inspector.session import Session
from toolkit.transcript import Transcript
from toolkit.views.scenes import Scene, Tie
from toolkit.views.story import Story
from toolkit.views.words import clip


class WhatIf:
    def __init__(
        self, parts: Parts, session: Session, guard: Guard, repaint: Callable[[], None]
    ) -> None:
        self._session = session
        self._round: Scene | None = None
        self._filled_for: tuple[str, int] | None = None
        self._target = parts.menu("Change", repaint)
        self._text = parts.make(
            w.Textarea, "wide", description="to", rows=2, continuous_update=False
        )
        self._as_error = parts.button("Branch as an error", guard(self._fail), "danger")
        apply = parts.button("Branch", guard(self._apply), "primary")
        self.box = parts.row("panel", self._target, self._text, apply, self._as_error)

    def refresh(self, visible: bool, number: int) -> None:
        asked = _round_at(self._session.story, number) if visible else None
        show(self.box, asked)
        if not asked or (asked is self._round and self._target.value == self._filled_for):
            return
        options = [
            (f"{part} of {tie.label}: {clip(tie.call.name, 40)}", (part, place))
            for place, tie in enumerate(asked.calls)
            for part in ("result", "arguments")
        ]
        offer(self._target, options)
        self._round, self._filled_for = asked, self._target.value
        self._fill()

    def _chosen(self) -> tuple[str, Tie]:
        part, place = self._target.value
        assert self._round
        return part, self._round.calls[place]

    def _fill(self) -> None:
        part, tie = self._chosen()
        result = tie.result.content if tie.result else ""
        self._text.value = sendable(result if part == "result" else tie.call.arguments)
        show(self._as_error, part == "result")

    def _apply(self) -> None:
        part, tie = self._chosen()
        edit = edits.edit_result if part == "result" else edits.edit_arguments
        branch = edit(self._up_to_round(tie), tie.call.id, self._text.value)
        self._session.branch(f"Edited {part} of {tie.label}", branch)

    def _fail(self) -> None:
        _, tie = self._chosen()
        text = self._text.value
        if not text.strip() or (tie.result and text == sendable(tie.result.content)):
            text = f"{tie.call.name} failed."
        branch = edits.edit_result(self._up_to_round(tie), tie.call.id, text, is_error=True)
        self._session.branch(f"{tie.label} fails", branch)

    def _up_to_round(self, tie: Tie) -> Transcript:
        """An edit finds its call by id, and in an imported history a later call may reuse it."""
        story = self._session.story
        assert self._round
        if sum(other.call.id == tie.call.id for other in self._round.calls) > 1:
            raise ToolkitError("Two calls in this turn share that id. Give each its own first.")
        after = story.scene(min(self._round.number + 1, story.last))
        return self._session.chat.fork((after if after.results else self._round).turn.stop)


def _round_at(story: Story, number: int) -> Scene | None:
    """The latest turn with calls up to turn `number`, or else the first there is."""
    asking = [scene for scene in story.scenes if scene.calls]
    return next((s for s in reversed(asking) if s.number <= number), next(iter(asking), None))
