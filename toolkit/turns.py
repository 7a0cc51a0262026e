"""The values that every other module passes around. They are the same in all three formats."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from toolkit.jsontext import Json, loads

Role = Literal["system", "user", "assistant", "tool", "unknown"]
Source = Literal["simulated", "recorded", "live", ""]
Ending = Literal["complete", "paused", "cut_off", "refused"]
Status = Literal[
    "awaiting_model",
    "wants_tools",
    "needs_approval",
    "answered",
    "cut_off",
    "refused",
    "round_limit",
]

# OpenAI's formats have no error flag, so the text itself has to say that a call failed.
ERROR_PREFIX = "Error: "
# The simulator and recordings name themselves in this response header; anything else is live.
SOURCE_HEADER = "x-toolkit-source"


@dataclass(frozen=True, slots=True)
class Call:
    """The model's request to run a tool. `arguments` is JSON text, and may be broken."""

    id: str
    name: str
    arguments: str
    free_text: bool = field(default=False, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Trace:
    """What only your side knows about a result. None of it is sent to the model."""

    started: float | None = None  # seconds after its batch began; None if the tool never ran
    seconds: float = 0.0
    timeout: float | None = None
    timed_out: bool = False
    cut_from: int | None = None  # the result's length before it was cut
    traceback: str = ""


@dataclass(frozen=True, slots=True)
class Result:
    """The answer to one call. `content` is the text that the model is sent."""

    call_id: str
    content: str
    is_error: bool = False
    trace: Trace = field(default=Trace(), repr=False, compare=False)

    @classmethod
    def error(cls, call_id: str, message: str) -> "Result":
        return cls(call_id, ERROR_PREFIX + message, True)


@dataclass(frozen=True, slots=True)
class Turn:
    """What one speaker said. It covers `messages[start:stop]`."""

    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    opaque: tuple[str, ...] = ()  # names of the parts that are passed on unread, such as thinking
    ending: Ending = "complete"
    source: Source = ""
    notes: tuple[str, ...] = ()  # repairs and edits
    start: int = 0
    stop: int = 0


class Entry(NamedTuple):
    """One stored message: the bytes that are sent, and what they mean."""

    raw: bytes
    turn: Turn


@dataclass(frozen=True, slots=True)
class Definition:
    """A tool as the model sees it."""

    name: str
    description: str
    schema: Json
    strict: bool | None = None


class Usage(NamedTuple):
    input_tokens: int = 0
    output_tokens: int = 0


class Fragment(NamedTuple):
    """A piece of a streamed reply: text, or part of the arguments of call number `call`."""

    text: str
    call: int | None = None
    name: str = ""


@dataclass(frozen=True, slots=True, repr=False)
class Exchange:
    """One request and its reply. It refers to the history instead of holding a copy."""

    settings: bytes  # the request body without its history
    history_field: str
    sent: int  # how many messages went out
    status: int | None = None  # None if no HTTP response arrived
    body: bytes = b"null"
    added: int = 0  # how many messages the reply put into the history
    ending: Ending = "complete"
    reason: str = ""  # the service's own word for why the reply ended, or the error
    failed: bool = False  # the request raised instead of giving a reply
    usage: Usage = Usage()
    source: Source = ""
    lead: tuple[bytes, ...] | None = None  # what stood for message 0, if that has since changed
    history: tuple[Entry, ...] = field(default=(), compare=False)

    @property
    def request(self) -> Json:
        messages = [entry.raw for entry in self.history[: self.sent]]
        if self.lead is not None:
            messages[:1] = self.lead
        return dict(loads(request_bytes(self.settings, self.history_field, messages)))

    @property
    def reply(self) -> Any:
        return loads(self.body)

    def __repr__(self) -> str:
        return f"<Exchange: {self.sent} messages sent, status {self.status}, {self.reason}>"


def request_bytes(settings: bytes, history_field: str, messages: list[bytes]) -> bytes:
    """Join a request from parts that were each encoded once."""
    return b'%b,"%b":[%b]}' % (settings[:-1], history_field.encode(), b",".join(messages))
