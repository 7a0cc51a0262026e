"""Playing the model: you choose the next call or give the answer."""

from collections.abc import Callable, Iterator
from typing import Any

from toolkit import sim
from toolkit.errors import ToolkitError
from toolkit.formats.values import Definition
from toolkit.inspector.drive import Guard
from toolkit.inspector.form import Form
from toolkit.inspector.parts import Parts, Widget, offer, show
from toolkit.inspector.session import Session
from toolkit.views import markup as m
from toolkit.views.story import definitions
from toolkit.views.words import counted


class Play:
    def __init__(
        self, parts: Parts, session: Session, guard: Guard, repaint: Callable[[], None]
    ) -> None:
        self._session = session
        self._held: list[Any] = []  # calls that will go in the same reply as the next one
        self._at = (session.current, 0)  # the branch and the turn that are being replied to
        self._form = Form(parts)
        self._tool = parts.menu("Call", repaint)
        self._form_for: Definition | None = None
        self._send = parts.button("", guard(self._call), "primary")
        self._answer = parts.text("Or answer", "Your reply to the user", guard(self._reply))
        hold = parts.button("Add a parallel call", guard(self._hold))
        self._calling = parts.row("line", self._tool, self._form.box, hold, self._send)
        answering = parts.row("line", self._answer, parts.button("Answer", guard(self._reply)))
        self._reply_so_far = parts.html("line stake")
        self.box = parts.row("panel", self._reply_so_far, self._calling, answering)
        self.first: Widget | None = None

    @property
    def tools(self) -> list[Definition]:
        """The definitions as the model is sent them."""
        tools = self._session.tools
        return definitions(tools.schemas(self._session.chat.api) if tools else [])

    def refresh(self, visible: bool, turn: int) -> None:
        session = self._session
        due = visible and session.model_follows(turn)
        show(self.box, due)
        self.first = self._tool if due else None
        if self._at != (session.current, turn):
            self._held, self._at = [], (session.current, turn)
        if due:
            offer(self._tool, [(tool.name, tool) for tool in self.tools])
            show(self._calling, self._tool.options)
            if self._tool.value and self._tool.value != self._form_for:
                self._form.build(self._tool.value.schema)
                self._form_for = self._tool.value
            held = "\n".join(m.esc(f"{call.name} {call.arguments}") for call in self._held)
            self._reply_so_far.value = held and m.quiet("In your reply so far") + m.code_block(held)
            show(self._reply_so_far, held)
            self._send.description = f"Make {counted(len(self._held) + 1, 'call')}"

    def _filled_in(self) -> Any:
        return sim.call(self._tool.value.name, self._form.arguments())

    def _hold(self) -> None:
        self._held.append(self._filled_in())
        self._form_for = None

    def _call(self) -> Iterator[None]:
        yield from self._session.play([*self._held, self._filled_in()], self._at[1])
        self._form_for = None

    def _reply(self) -> Iterator[None]:
        if not self._answer.value.strip():
            raise ToolkitError("Type your answer first.")
        yield from self._session.play(self._answer.value, self._at[1])
        self._answer.value = ""
