"""The run behind an Inspector, and its branches. No widget is involved."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from toolkit import sim
from toolkit.errors import ToolkitError
from toolkit.formats import history
from toolkit.loop import steps
from toolkit.model import Model
from toolkit.registry import Registry
from toolkit.transcript import Transcript
from toolkit.views.story import Story

TO_SEND = ("awaiting_model", "round_limit")


@dataclass(eq=False)
class Branch:
    name: str
    chat: Transcript
    parent: "Branch | None" = None
    _story: Story | None = None

    @property
    def story(self) -> Story:
        if self._story is None or self._story.chat is not self.chat:
            self._story = Story(self.chat)
        return self._story


class Session:
    def __init__(
        self, start: Any, model: Model | None, tools: Registry | None, system: str | None
    ) -> None:
        if not isinstance(model, Model | None) or not isinstance(tools, Registry | None):
            raise ToolkitError("To drive a run, pass model=Model(api) and tools=Registry([tool]).")
        self.model, self.tools = model, tools
        self.can_run = model is not None or tools is not None
        chat = self._opened(start)
        self.original = chat.with_system(system) if system else chat
        self.current = Branch("Original", self.original)
        self.branches = [self.current]

    def _opened(self, start: Any) -> Transcript:
        if start is None and not self.can_run:
            raise ToolkitError(
                "There is nothing to inspect. Pass a transcript, as in Inspector(chat), "
                "or drive a new run with Inspector(model=..., tools=...)."
            )
        if start is None or (isinstance(start, str) and self.can_run):
            empty = Transcript(self.model.api if self.model else "openai-chat")
            return empty if start is None else empty.say(start)
        chat = start if isinstance(start, Transcript) else Transcript.from_messages(start)
        if self.model and self.model.api != chat.api:
            raise ToolkitError(
                f"The transcript is in {chat.api!r} and the model speaks {self.model.api!r}. "
                f"Pass Model({chat.api!r}), or a transcript converted with .to({self.model.api!r})."
            )
        return chat

    @property
    def chat(self) -> Transcript:
        return self.current.chat

    @property
    def story(self) -> Story:
        return self.current.story

    def keep(self, chat: Transcript) -> None:
        self.current.chat = chat

    def branch(self, title: str, chat: Transcript, compared: bool = True) -> None:
        name = f"{len(self.branches)}. {title}"
        self.current = Branch(name, chat, self.current if compared else None)
        self.branches.append(self.current)

    def start_again(self, question: str) -> None:
        empty = Transcript(self.chat.api).with_system(self.chat.system)
        self.branch("New run", empty.say(question), compared=False)

    def pair(self) -> list[Branch]:
        """The current branch with the one that it came from, or else with its latest offshoot."""
        if self.current.parent:
            return [self.current.parent, self.current]
        offshoots = [branch for branch in self.branches if branch.parent is self.current]
        return [self.current, *offshoots[-1:]]

    def advance(self, most: int | None, model: Model | None = None) -> Iterator[None]:
        """Take up to `most` steps of the loop, yielding after each."""
        try:
            model = model or self.model or self._scripted(sim.stand_in)
            for chat in islice(steps(model, self.tools or Registry(), self.chat), most):
                self.keep(chat)
                yield
        except (Exception, KeyboardInterrupt) as error:
            self.keep(getattr(error, "transcript", self.chat))
            raise

    def model_follows(self, turn: int) -> bool:
        story = self.story
        if turn < story.last:
            roles = [story.scene(number).turn.role for number in (turn, turn + 1)]
            return roles[0] != "assistant" and roles[1] == "assistant"
        return bool(story.last) and story.status in TO_SEND

    def play(self, reply: Any, turn: int) -> Iterator[None]:
        """Reply to `turn` in the model's place, through the simulator. Your code runs any calls."""
        player = self._scripted(reply)
        if turn < self.story.last:
            before = self.chat.fork(self.story.scene(turn).turn.stop)
            self.branch(f"You play turn {turn + 1}", before)
        yield from self.advance(1, player)
        *earlier, last = self.chat.entries
        noted = history.annotated(last, notes=("You wrote this reply in the model's place.",))
        self.keep(replace(self.chat, entries=(*earlier, noted)))
        if self.chat.status == "wants_tools":
            yield from self.advance(1, player)

    def _scripted(self, reply: Any) -> Model:
        return Model(self.chat.api, script=[sim.forever(reply)])
