"""What each button does.

A press carries the control's name and value, every field that was on the screen, and that screen's
revision. So a slow kernel never acts on anything but what the person saw.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from io import StringIO
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from toolkit import sim
from toolkit.errors import ToolkitError, next_steps
from toolkit.formats.flatten import effective
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dumps, loads
from toolkit.formats.values import Definition
from toolkit.inspector import edits
from toolkit.inspector.session import Session
from toolkit.inspector.still import VIEWS
from toolkit.transcript import Transcript
from toolkit.views.annotations import Annotation


class Field(NamedTuple):
    """One argument in the form for a call."""

    name: str
    is_required: bool
    kind: str
    description: str
    choices: list[str]  # as JSON


def form_fields(tool: Definition) -> list[Field]:
    root = effective(tool.schema, tool.schema)
    fields = []
    for name, schema in as_dict(root.get("properties")).items():
        schema = effective(schema, tool.schema)
        kind = " or ".join(map(as_text, as_list(schema.get("type")))) or as_text(schema.get("type"))
        choices = as_list(schema.get("enum")) or ([True, False] if kind == "boolean" else [])
        encoded = [dumps(choice).decode() for choice in choices]
        is_required = name in as_list(root.get("required"))
        fields.append(Field(name, is_required, kind, as_text(schema.get("description")), encoded))
    return sorted(fields, key=lambda field: not field.is_required)


class Controls:
    def __init__(self, session: Session, paint: Callable[[], None]) -> None:
        self._session, self._paint = session, paint
        self.views = dict(VIEWS)
        if session.tools is None:
            del self.views["play"]
        self.view = "overview"
        self.turn = session.outline.opening_turn
        self.notices: list[Annotation] = []
        self.printed = ""
        self.is_working = False
        self.revision = 0  # counts the changes to the run
        self.cleared: Counter[str] = Counter()  # a box keeps its text until its count goes up
        self._chosen = {"tool": "", "target": ""}
        self._held: dict[object, list[Any]] = {}  # calls for a reply, by branch and turn
        self._deciding_since = 0  # the first revision that showed the calls now waiting
        self._last_change: object = None
        self._fields: dict[str, str] = {}

    def open_view(self, view: str) -> None:
        if not isinstance(view, str) or view not in VIEWS:
            raise ToolkitError(f"There is no view {view!r}. Use one of: {', '.join(VIEWS)}.")
        if view not in self.views:
            raise ToolkitError("To play the model, pass its tools: Inspector(..., tools=tools).")
        self.view = view

    @property
    def held(self) -> list[Any]:
        return self._held.setdefault((self._session.current, self.turn), [])

    def editor(self) -> tuple[list[edits.Target], edits.Target | None]:
        targets = edits.targets(self._session, self.turn)
        chosen = (target for target in targets if target.key == self._chosen["target"])
        return targets, next(chosen, targets[0] if targets else None)

    def form(self) -> tuple[list[Definition], Definition | None, list[Field]]:
        tools = self._session.offered()
        chosen = (tool for tool in tools if tool.name == self._chosen["tool"])
        tool = next(chosen, tools[0] if tools else None)
        return tools, tool, form_fields(tool) if tool else []

    def handle(self, press: Json) -> None:
        """Jupyter would hide an exception or a print from here, so keep them to be shown."""
        name, value, self._fields = press["name"], press["value"], press["fields"]
        seen = int(self._fields["revision"])
        if seen < self.revision and (name, value, seen) == self._last_change:
            return  # a double click
        self.notices, printed = [], StringIO()
        try:
            with redirect_stdout(printed), redirect_stderr(printed):
                if name in _LOOKING:
                    _LOOKING[name](self, value)
                else:
                    self._change(name, value, seen)
        except KeyboardInterrupt:
            self.notices = [Annotation("warning", "Interrupted", "The run keeps what it had done.")]
        except Exception as error:
            title = "Not done" if isinstance(error, ToolkitError) else type(error).__name__
            self.notices = [Annotation("error", title, "\n".join([str(error), *next_steps(error)]))]
        self.printed = printed.getvalue()

    def _change(self, name: str, value: str, seen: int) -> None:
        # One decision does not alter what another means, so several can be pressed in a row.
        is_decision = name in ("approve", "deny")
        if name != "branch" and seen < (self._deciding_since if is_decision else self.revision):
            raise ToolkitError("The run changed before that press arrived. Look, and press again.")
        session = self._session
        before = (session.outline, session.keeps_settings, self.cleared["held"])
        try:
            self.is_working = True
            for _ in _CHANGING[name](self, value) or ():
                self.turn = session.outline.last
                self._paint()
        finally:
            self.is_working = False
            if session.outline is not before[0] and name != "branch":
                self.turn = session.outline.last
            if (session.outline, session.keeps_settings, self.cleared["held"]) != before:
                self.revision += 1
                self._last_change = (name, value, seen)
                self._deciding_since = self._deciding_since if is_decision else self.revision

    def _go(self, turn: int | str) -> None:
        self.turn = min(max(int(turn), 1), self._session.outline.last)

    def _go_to_problem(self, _: str) -> None:
        troubles = self._session.outline.troubles or [self.turn]
        self._go(next((turn for turn in troubles if turn > self.turn), troubles[0]))

    def _save(self, _: str) -> None:
        paths = (Path(f"transcript-{number}.html") for number in count(1))
        path = next(path for path in paths if not path.exists())
        self._session.chat.save(path)
        self.notices = [Annotation("note", "Saved", f"{path} is in the notebook's working folder.")]

    def _switch_branch(self, place: str) -> None:
        session = self._session
        session.current = session.branches[int(place)]
        self.turn = session.outline.last if session.current.parent else session.outline.opening_turn

    def _ask(self, where: str) -> None:
        session, question = self._session, self._fields["question"]
        if not question.strip():
            raise ToolkitError("Type a question first.")
        if where == "new":
            empty = Transcript(session.chat.api).with_system(session.chat.system)
            session.branch("New run", empty.say(question), compared=False)
        else:
            session.keep(session.chat.say(question))
        self.cleared["question"] += 1

    def _decide(self, call_id: str, approves: bool) -> None:
        """With no id, decide every call of the pause."""
        chat = self._session.chat
        for one in [call_id] if call_id or not chat.pause else chat.pause.ids:
            chat = chat.approve(one) if approves else chat.deny(one, self._fields[f"reason:{one}"])
        self._session.keep(chat)

    def _toggle_settings(self, _: str) -> None:
        self._session.keeps_settings = not self._session.keeps_settings

    def _edit(self, how: str) -> None:
        self._require_showing("target")
        targets = edits.targets(self._session, int(self._fields["turn"]))
        (target,) = (one for one in targets if one.key == self._fields["target"])
        edits.apply(self._session, target, self._fields["text"], as_error=how == "error")
        self._chosen["target"] = target.key

    def _require_showing(self, menu: str) -> None:
        if self._fields[menu] != self._fields["showing"]:
            raise ToolkitError("The boxes were still those of your last choice. Look at them now.")

    def _filled_in(self) -> Any:
        """The call in the form. An empty box leaves its argument out; a mistake goes as typed."""
        self._require_showing("tool")
        (tool,) = (one for one in self._session.offered() if one.name == self._fields["tool"])
        arguments = {}
        for field in form_fields(tool):
            if text := self._fields.get(f"argument:{field.name}"):
                arguments[field.name] = text
                if field.choices or field.kind != "string":
                    with suppress(ToolkitError):
                        arguments[field.name] = loads(text)
        return sim.call(tool.name, arguments)

    def _held_on_screen(self) -> list[Any]:
        self.turn = int(self._fields["turn"])
        return self.held

    def _hold(self, _: str) -> None:
        self._held_on_screen().append(self._filled_in())
        self.cleared.update(["held", "form"])

    def _release(self, place: str) -> None:
        del self._held_on_screen()[int(place)]
        self.cleared["held"] += 1

    def _call(self, which: str) -> Iterable[None]:
        held = self._held_on_screen()
        calls = [*held] if which == "held" else [*held, self._filled_in()]
        yield from self._session.play(calls, self.turn)
        held.clear()
        outline = self._session.outline
        for call in outline.turn(outline.last).results:
            if call.result and call.result.is_error:
                self.notices.append(
                    Annotation("error", f"Call {call.label} failed", call.result.content)
                )
        if which != "held" and not self.notices:
            self.cleared["form"] += 1

    def _answer(self, _: str) -> Iterable[None]:
        if not self._fields["answer"].strip():
            raise ToolkitError("Type your answer first.")
        yield from self._session.play(self._fields["answer"], int(self._fields["turn"]))
        self.cleared["answer"] += 1


# By the control's name. One that yields is repainted each time that it does.
Action = Callable[[Controls, str], Iterable[None] | None]
_LOOKING: dict[str, Action] = {
    "go": Controls._go,
    "move": lambda controls, step: controls._go(controls.turn + int(step)),
    "problem": Controls._go_to_problem,
    "view": Controls.open_view,
    "tool": lambda controls, name: controls._chosen.update(tool=name),
    "target": lambda controls, key: controls._chosen.update(target=key),
    "save": Controls._save,
}
_CHANGING: dict[str, Action] = {
    "branch": Controls._switch_branch,
    "ask": Controls._ask,
    "step": lambda controls, _: controls._session.step(),
    "finish": lambda controls, _: controls._session.finish(),
    "approve": partial(Controls._decide, approves=True),
    "deny": partial(Controls._decide, approves=False),
    "settings": Controls._toggle_settings,
    "edit": Controls._edit,
    "hold": Controls._hold,
    "release": Controls._release,
    "call": Controls._call,
    "reply": Controls._answer,
}
