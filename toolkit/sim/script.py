"""Scripts: replies written once for all three formats, and finding a request's place in one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any, Literal, TypeAlias

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import Json, plain
from toolkit.formats.values import Result
from toolkit.sim.prompt import Draft, Ending, Intent, Prompt, ServerPart, Unanswerable, is_spoken

_FAILURES = ("http_error", "dropped")


@dataclass(frozen=True, slots=True, repr=False)
class Line:
    """One reply of a script, checked."""

    write: Callable[[Prompt], Draft]
    label: str
    ending: Ending = "complete"
    repeats: bool = False

    def __repr__(self) -> str:
        return self.label


Part: TypeAlias = str | Intent | ServerPart
Reply: TypeAlias = "Part | Line | Sequence[Part] | Callable[[list[Result]], Reply]"
Script: TypeAlias = Sequence[Reply]


def _respond(prompt: Prompt) -> Draft:
    from toolkit.sim.standin import respond

    return respond(prompt)


stand_in = Line(_respond, "stand_in")


def call(
    name: str, arguments: Json | str | None = None, /, *, id: str | None = None, **kwargs: Any
) -> Intent:
    """A tool call. Give its arguments as keywords, a dict, or JSON text, which may be broken.

    `id` forces the call's id: repeat one, or pass "" for a missing one.
    """
    if not isinstance(name, str) or not isinstance(id, str | None):
        raise ToolkitError('A call\'s name and id are text, as in sim.call("add", a=1, id="c1").')
    if isinstance(arguments, dict | None):
        return Intent.of(name, plain((arguments or {}) | kwargs), id)
    if kwargs or not isinstance(arguments, str):
        raise ToolkitError(f"Give the arguments of {name} as keywords, a dict or JSON text alone.")
    return Intent(name, arguments, id)


def server_call(
    name: Literal["web_search", "code_execution", "tool_search"], **arguments: Any
) -> ServerPart:
    """The provider starts a tool of its own. Give it a `query`, or `code`."""
    if name not in ("web_search", "code_execution", "tool_search"):
        raise ToolkitError(
            f"A server call is web_search, code_execution or tool_search, not {name!r}."
        )
    return ServerPart(name, plain(arguments))


def server_result(value: str | list[Any]) -> ServerPart:
    """What the oldest open server call gave: a list of pages, printed text, or tool names."""
    return ServerPart("result", plain(value))


def compaction(summary: str) -> ServerPart:
    """The provider replaces the history so far with a summary."""
    return ServerPart("compaction", summary)


def paused(reply: Reply) -> Line:
    """`reply`, ended by `pause_turn`: send the history again to go on. Messages only."""
    return _ended(reply, "paused")


def cut_off(reply: Reply) -> Line:
    """`reply`, ended by the token limit. Its arguments are sent as given."""
    return _ended(reply, "cut_off")


def dropped(reply: Reply) -> Line:
    """`reply` as a stream that ends partway. Without streaming, a connection error."""
    return _ended(reply, "dropped")


def refusal(text: str = "I can't help with that.") -> Line:
    """The model declines."""
    if not isinstance(text, str) or not text:
        raise ToolkitError('A refusal needs text, as in sim.refusal("I can\'t help with that.").')
    return Line(lambda _: Draft(text, ending="refused"), f"refusal({text!r})", "refused")


def http_error(status: int) -> Line:
    """The request fails. Sent again, it gets the script's next reply."""
    if not isinstance(status, int) or not 400 <= status <= 599:
        raise ToolkitError(f"sim.http_error takes a status from 400 to 599, not {status!r}.")
    phrase = next((known.phrase for known in HTTPStatus if known == status), "Overloaded")
    draft = Draft(f"{phrase} (scripted).", ending="http_error", status=status)
    return Line(lambda _: draft, f"http_error({status})", "http_error")


def forever(reply: Reply) -> Line:
    """`reply` to this request and to every later one."""
    line = _line(reply)
    return replace(line, label=f"forever({line})", repeats=True)


def _ended(reply: Reply, ending: Ending) -> Line:
    line = _line(reply)
    if line.ending != "complete":
        raise ToolkitError(f"sim.{ending} takes text or calls, and {line} already has an ending.")

    def write(prompt: Prompt) -> Draft:
        draft = line.write(prompt)
        return replace(draft, ending=ending) if draft.ending == "complete" else draft

    return Line(write, f"{ending}({line})", ending, line.repeats)


def _line(reply: object) -> Line:
    if isinstance(reply, Line):
        return reply
    if reply in (call, cut_off, dropped, paused, refusal, http_error, forever):
        raise ToolkitError("A script holds a sim function that was not called. Add its brackets.")
    if callable(reply):
        return Line(lambda prompt: _ask(reply, prompt), getattr(reply, "__name__", "function"))
    parts = list(reply) if isinstance(reply, list | tuple) else [reply]
    if not parts or not all(isinstance(part, Part) for part in parts):
        raise ToolkitError(
            f"{reply!r:.200} is not a reply. Use text, sim.call(...), a list of calls, a fault "
            "such as sim.http_error(429), or a function of the results so far."
        )
    text = "\n".join(part for part in parts if isinstance(part, str))
    intents = tuple(part for part in parts if isinstance(part, Intent))
    draft = Draft(text, intents, server=tuple(p for p in parts if isinstance(p, ServerPart)))
    return Line(lambda _: draft, repr(reply))


def _ask(function: Callable[..., object], prompt: Prompt) -> Draft:
    # An exception left to escape would reach an Anthropic user as a connection error.
    try:
        line = _line(function([result for turn in prompt.turns for result in turn.results]))
    except Exception as error:
        raise Unanswerable(f"A function in the script failed: {error!r}") from error
    return line.write(prompt)


class Player:
    """Plays a script. The history says where a request stands: one reply for each model turn.

    A failed request adds no turn, so its retry looks the same as the first try. That is the one
    thing a player has to remember: which line it last played for each request.
    """

    def __init__(self, script: Script) -> None:
        if not isinstance(script, list | tuple) or not script:
            raise ToolkitError(
                'A script is a list of replies, such as [sim.call("add", a=1), "Done."].'
            )
        self._lines = [_line(reply) for reply in script]
        if any(line.repeats for line in self._lines[:-1]):
            raise ToolkitError("No reply after sim.forever(...) would be played. Put it last.")
        last = self._lines[-1]
        self._endless = last.repeats or last is stand_in or last.ending in _FAILURES
        self._played: dict[int, tuple[int, Ending]] = {}
        self._answered: dict[int, int] = {}

    def __call__(self, prompt: Prompt) -> Draft:
        *earlier, (request, _) = _requests(prompt)
        place = 0
        for key, has_turn in earlier:
            place = self._after(place, key, has_turn, prompt.streamed)
        tried, ending = self._played.get(request, (place, "complete"))
        if ending in _FAILURES and tried + 1 < len(self._lines):
            place = tried + 1
        elif ending in _FAILURES:
            place = tried
        if place >= len(self._lines) and not self._endless:
            raise Unanswerable(
                f"The script has run out: this request needs reply {place + 1}, and there are only "
                f"{len(self._lines)}. Each model turn in the history counts as one played. Add a "
                "reply, or end the script with sim.stand_in or sim.forever(...)."
            )
        draft = self._at(place).write(prompt)
        self._played[request] = place, draft.ending
        if draft.ending != "http_error":
            self._answered[request] = place
        return draft

    def _at(self, place: int) -> Line:
        return self._lines[min(place, len(self._lines) - 1)]

    def _after(self, place: int, request: int, has_turn: bool, streamed: bool) -> int:
        """Where the script stood after an earlier request, which another client may have sent."""
        if not has_turn:
            tried, ending = self._played.get(request, (place, self._at(place).ending))
            return place if ending == "complete" else tried + 1
        turnless = ("http_error",) if streamed else _FAILURES
        while place < len(self._lines) and self._at(place).ending in turnless:
            place += 1
        return self._answered.get(request, place) + 1


def _requests(prompt: Prompt) -> Iterator[tuple[int, bool]]:
    """Each point where a reply was due: a key for the history so far, and whether one came."""
    key, due = hash(prompt.api), False
    for turn in prompt.turns:
        if turn.role == "assistant" or (due and turn.role == "user"):
            yield key, turn.role == "assistant"
        key = hash((key, turn.role, turn.calls, turn.results))
        if turn.role == "tool" and is_spoken(turn):
            yield key, False
            key = hash((key, "user", (), ()))
        key = hash((key, turn.text)) if turn.text else key
        due = turn.role in ("user", "tool") or (due and turn.role != "assistant")
    yield key, False
