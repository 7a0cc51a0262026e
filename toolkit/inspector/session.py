"""The conversations behind an Inspector, their branches, and going on with them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from toolkit import rules, settings, sim
from toolkit.errors import ToolkitError
from toolkit.formats import history
from toolkit.formats.base import read_tool
from toolkit.formats.jsontext import Json, as_list, as_text
from toolkit.formats.values import Definition
from toolkit.loop import steps
from toolkit.model import Model
from toolkit.registry import Registry
from toolkit.transcript import Transcript
from toolkit.views.markup import clip
from toolkit.views.outline import Outline
from toolkit.views.requests import SERVER_STATE, definitions

TO_SEND = ("awaiting_model", "round_limit")
MOST_REQUESTS = 10  # for one press of "Run to the end"
# Fields of a logged request that are no setting of the model's.
_NOT_SETTINGS = {"model", "tools", "system", "instructions", "stream", "stream_options"}
_NOT_SETTINGS |= {"background", *SERVER_STATE}


@dataclass(eq=False)
class Branch:
    name: str
    chat: Transcript
    original: Transcript  # the conversation that it comes from, as that was opened
    parent: "Branch | None" = None
    descriptions: dict[str, str] = field(default_factory=dict)  # edited, by tool
    _outline: Outline | None = None

    @property
    def outline(self) -> Outline:
        if self._outline is None or self._outline.chat is not self.chat:
            self._outline = Outline(self.chat)
        return self._outline


class Session:
    def __init__(
        self, start: Any, model: Model | None, tools: Registry | None, system: str | None
    ) -> None:
        if not isinstance(model, Model | None) or not isinstance(tools, Registry | None):
            raise ToolkitError("To drive a run, pass model=Model(api) and tools=Registry([tool]).")
        self._model, self.tools = model, tools
        self.can_run = model is not None or tools is not None
        self.keeps_settings = True
        chats = [chat.with_system(system) if system else chat for chat in self._opened(start)]
        if model and all(chat.api != model.api for chat in chats):
            api = chats[0].api
            raise ToolkitError(
                f"The transcript is in {api!r} and the model speaks {model.api!r}. "
                f"Pass Model({api!r}), or a transcript converted with .to({model.api!r})."
            )
        self.conversations = len(chats)
        self.branches = []
        for number, chat in enumerate(chats, 1):
            name = f"{number}. {_first_question(chat)}" if chats[1:] else "Original"
            self.branches.append(Branch(name, self._paused(chat), chat))
        failed = (b for b in self.branches if b.chat.log and b.chat.log[-1].failed)
        self.current = next(failed, self.branches[0])

    def _opened(self, start: Any) -> list[Transcript]:
        if isinstance(start, list | tuple) and all(isinstance(one, Transcript) for one in start):
            if start:
                return list(start)
            start = None
        if start is None and not self.can_run:
            raise ToolkitError(
                "There is nothing to inspect. Pass a transcript, as in Inspector(chat), "
                "or drive a new run with Inspector(model=..., tools=...)."
            )
        if start is None or (isinstance(start, str) and self.can_run):
            empty = Transcript(self._model.api if self._model else "openai-chat")
            return [empty if start is None else empty.say(start)]
        return [start if isinstance(start, Transcript) else Transcript.from_messages(start)]

    @property
    def chat(self) -> Transcript:
        return self.current.chat

    @property
    def outline(self) -> Outline:
        return self.current.outline

    @property
    def model(self) -> Model | None:
        """The model, if it speaks the current conversation's format."""
        return self._model if self._model and self._model.api == self.chat.api else None

    def keep(self, chat: Transcript) -> None:
        self.current.chat = self._paused(chat)

    def _paused(self, chat: Transcript) -> Transcript:
        """Ask for approval at once, so that no button offers to run a call that cannot run yet."""
        return chat.paused_for(self.tools.needing_approval(chat.open_calls)) if self.tools else chat

    def branch(self, title: str, chat: Transcript, compared: bool = True) -> None:
        old, number = self.current, len(self.branches) + (self.conversations > 1)
        parent, descriptions = old if compared else None, dict(old.descriptions)
        self.current = Branch(f"{number}. {title}", chat, old.original, parent, descriptions)
        self.branches.append(self.current)
        self.keep(chat)

    def pair(self) -> list[Branch]:
        """The current branch with the one that it came from, or else with its latest offshoot."""
        if self.current.parent:
            return [self.current.parent, self.current]
        offshoots = [branch for branch in self.branches if branch.parent is self.current]
        return [self.current, offshoots[-1]] if offshoots else []

    def offered(self) -> list[Definition]:
        return definitions(self._tools_field())

    def _tools_field(self) -> list[Json]:
        """Your tools or, if you gave none, the log's; with this branch's descriptions."""
        if self.tools is None:
            tools = as_list(self.current.original.settings.get("tools"))
        else:
            tools = self.tools.schemas(self.chat.api)
        for tool in tools:
            if (read := read_tool(tool)) and read.name in self.current.descriptions:
                tool.get("function", tool)["description"] = self.current.descriptions[read.name]
        return tools

    def kept_settings(self) -> Json:
        """The conversation's model and settings, where your Model does not choose its own."""
        model, logged = self.model, self.current.original.settings
        if not model:
            return {}
        defaults = self.chat.wire.DEFAULTS | rules.request_defaults(model.api, model.name)
        kept = {
            name: value
            for name, value in logged.items()
            if name not in _NOT_SETTINGS | model.options.keys() and defaults.get(name) != value
        }
        is_unnamed = model.name == settings.model_name(self.chat.wire.PROVIDER)
        if is_unnamed and logged.get("model", model.name) != model.name:
            return {"model": logged["model"]} | kept
        return kept

    def changed_settings(self) -> list[str]:
        """How the next request will differ from the last one in the opened conversation."""
        model, original = self.model, self.current.original
        if not model or "model" not in (logged := original.settings):
            return []
        kept = self.kept_settings()
        given = {"model": model.name} | model.options
        given |= kept if self.keeps_settings else dict.fromkeys(kept.keys() - {"model"}, "unset")
        changes = [
            f"{name} was {as_text(logged.get(name, 'unset'))} and will be {as_text(value)}"
            for name, value in sorted(given.items())
            if not name.startswith(("extra_", "timeout", "tools")) and logged.get(name) != value
        ]
        before = {tool.name: tool for tool in definitions(logged.get("tools"))}
        after = {tool.name: tool for tool in self.offered()}
        if names := [name for name in before | after if before.get(name) != after.get(name)]:
            changes.append(f"these tools are new, changed or gone: {', '.join(names)}")
        if original.log and original.log[-1].edits:
            changes.append("the whole history will be sent, which the last request did not do")
        return changes

    def _sender(self, model: Model) -> tuple[Model, Registry]:
        """The model and tools for a request: your own, unless a log or an edit changes them."""
        kept = self.kept_settings() if self.keeps_settings else {}
        if not kept and not self.current.descriptions and self.tools is not None:
            return model, self.tools
        name = kept.pop("model", model.name)
        tools = self._tools_field()
        tools += [tool for tool in model.options.get("tools", []) if tool not in tools]
        options: Json = kept | model.options | ({"tools": tools} if tools else {})
        options |= {"stream": model.stream, "on_fragment": model.on_fragment}
        return Model(model.api, name, client=model.client, **options), Registry()

    def step(self, reply: Any = None) -> None:
        """Send one request or run one batch. `reply` answers in the model's place."""
        tools = self.tools or Registry()
        if self.model and reply is None and self.chat.status in TO_SEND:
            model, tools = self._sender(self.model)
        else:
            model = Model(self.chat.api, script=[sim.forever(reply or sim.stand_in)])
        try:
            self.keep(next(steps(model, tools, self.chat)))
        except (Exception, KeyboardInterrupt) as error:
            self.keep(getattr(error, "transcript", self.chat))
            raise

    def finish(self) -> Iterator[None]:
        """Go on until the run needs you, yielding after each step."""
        for _ in range(MOST_REQUESTS):
            if self.chat.status == "wants_tools" and self.tools is not None:
                self.step()
                yield
            if self.chat.status not in TO_SEND:
                return
            self.step()
            yield

    def model_follows(self, turn: int) -> bool:
        outline = self.outline
        if turn < outline.last:
            roles = [outline.turn(number).said.role for number in (turn, turn + 1)]
            return roles[0] != "assistant" and roles[1] == "assistant"
        return bool(outline.last) and outline.status in TO_SEND

    def play(self, reply: Any, turn: int) -> Iterator[None]:
        """Reply to `turn` in the model's place, through the simulator. Your code runs any calls."""
        if turn < self.outline.last:
            before = self.chat.fork(self.outline.turn(turn).said.stop)
            self.branch(f"You play turn {turn + 1}", before)
        self.step(reply)
        *earlier, last = self.chat.entries
        noted = history.annotated(last, notes=("You wrote this reply in the model's place.",))
        self.keep(replace(self.chat, entries=(*earlier, noted)))
        yield
        if self.chat.status == "wants_tools":
            self.step()


def _first_question(chat: Transcript) -> str:
    questions = (entry.turn.text for entry in chat.entries if entry.turn.role == "user")
    return " ".join(clip(next(questions, "No question"), 200).split())[:60]
