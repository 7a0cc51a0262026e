"""The values that every other module passes around. They are the same in all three formats."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from toolkit.formats.jsontext import Json, loads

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
# The result of a call that the provider runs itself, once a person has approved it.
APPROVED = "Approved. The provider runs it."
# The simulator and recordings name themselves in this response header; anything else is live.
SOURCE_HEADER = "x-toolkit-source"


@dataclass(frozen=True, slots=True)
class Call:
    """The model's request to run a tool. `arguments` is JSON text, and may be broken."""

    id: str
    name: str
    arguments: str
    free_text: bool = field(default=False, repr=False, compare=False)
    # The provider runs this call itself, and asks only for approval.
    hosted: bool = field(default=False, repr=False, compare=False)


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
class Image:
    """A picture in a message: base64 `data`, or else a `url` for the provider to fetch."""

    media_type: str = ""
    data: str = field(default="", repr=False)
    url: str = ""
    call_id: str = field(default="", compare=False)  # set where it is sent apart from its result

    @classmethod
    def from_url(cls, url: str, call_id: str = "") -> "Image":
        media_type, is_data, data = url.removeprefix("data:").partition(";base64,")
        return cls(media_type, data, "", call_id) if is_data else cls(url=url, call_id=call_id)

    def as_url(self) -> str:
        return self.url or f"data:{self.media_type};base64,{self.data}"


@dataclass(frozen=True, slots=True)
class Result:
    """The answer to one call. `content` is the text that the model is sent."""

    call_id: str
    content: str
    is_error: bool = False
    trace: Trace = field(default=Trace(), repr=False, compare=False)
    images: tuple[Image, ...] = field(default=(), repr=False)

    @classmethod
    def error(cls, call_id: str, message: str) -> "Result":
        return cls(call_id, ERROR_PREFIX + message, True)


@dataclass(frozen=True)
class Pause:
    """A stop for approval. Call ids repeat across runs, so the token tells pauses apart."""

    token: str = field(repr=False)
    ids: tuple[str, ...]
    decisions: Mapping[str, str | None]  # None approves; text is the reason for a denial

    def denial(self, call_id: str) -> str:
        """What the model is told about this call if it was denied, and otherwise nothing."""
        if (reason := self.decisions.get(call_id)) is None:
            return ""
        because = f" Reason: {reason}" if reason else ""
        return f"The user denied this call, so it did not run. Do not retry.{because}"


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
    images: tuple[Image, ...] = ()  # pictures outside any result
    commentary: bool = False  # the text is a remark along the way, not the answer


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
    extras: Json = field(default_factory=dict)  # such as `cache_control`, for formats that have it


class Usage(NamedTuple):
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Fragment(NamedTuple):
    """A piece of a streamed reply: text, or part of the arguments of call number `call`."""

    text: str
    call: int | None = None
    name: str = ""


class Edit(NamedTuple):
    """Where a request differed from the history: it had `messages` for `history[start:stop]`."""

    start: int
    stop: int
    messages: tuple[bytes, ...] = ()


@dataclass(frozen=True, slots=True, repr=False)
class Exchange:
    """One request and its reply. It refers to the history instead of holding a copy."""

    settings: bytes  # the request body without its history
    history_field: str
    sent: int  # how long the history was; its reply starts at this index
    status: int | None = None  # None if no HTTP response arrived
    body: bytes = b"null"
    added: int = 0  # how many messages the reply put into the history
    ending: Ending = "complete"
    reason: str = ""  # the service's own word for why the reply ended, or the error
    failed: bool = False  # the request raised instead of giving a reply
    usage: Usage = Usage()
    source: Source = ""
    edits: tuple[Edit, ...] = ()  # in order, and not overlapping
    history: tuple[Entry, ...] = field(default=(), compare=False)

    @property
    def request(self) -> Json:
        messages = [entry.raw for entry in self.history[: self.sent]]
        for edit in reversed(self.edits):
            messages[edit.start : edit.stop] = edit.messages
        return dict(loads(request_bytes(self.settings, self.history_field, messages)))

    @property
    def reply(self) -> Any:
        return loads(self.body)

    def before_change(self, index: int, old: bytes | None) -> "Exchange":
        """The same request, now that message `index` was replaced or, with no `old`, inserted."""
        if old is None:
            moved = [Edit(e.start + 1, e.stop + 1, e.messages) for e in self.edits]
            return replace(self, sent=self.sent + 1, edits=(Edit(index, index + 1), *moved))
        if index >= self.sent or any(edit.start <= index < edit.stop for edit in self.edits):
            return self
        return replace(self, edits=tuple(sorted([Edit(index, index + 1, (old,)), *self.edits])))

    def __repr__(self) -> str:
        return f"<Exchange: {self.sent} messages sent, status {self.status}, {self.reason}>"


def request_bytes(settings: bytes, history_field: str, messages: list[bytes]) -> bytes:
    """Join a request from parts that were each encoded once."""
    opening = b"{" if settings == b"{}" else settings[:-1] + b","
    return b'%b"%b":[%b]}' % (opening, history_field.encode(), b",".join(messages))
