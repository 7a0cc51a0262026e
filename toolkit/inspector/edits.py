"""What if? Branches in which one thing is different, and finding where two branches differ."""

import re
from dataclasses import replace
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import NamedTuple

from toolkit.errors import ToolkitError
from toolkit.formats import history
from toolkit.formats.jsontext import loads
from toolkit.formats.values import ERROR_PREFIX, Result
from toolkit.guards.keys import sendable
from toolkit.inspector.session import Branch, Session
from toolkit.transcript import Transcript
from toolkit.views.annotations import EDITED_ARGUMENTS, EDITED_RESULT
from toolkit.views.markup import clip
from toolkit.views.outline import NumberedTurn, Outline

_MOST_WORDS_MATCHED = 30_000  # matching can take quadratic time
_CONTEXT, _MOST_MARKED = 60, 600  # characters at each end of a stretch


class Target(NamedTuple):
    """Something that can be edited."""

    part: str  # "result", "arguments", "question", "system prompt" or "description"
    turn: int  # where the branch leaves the run
    place: int  # of the call in its turn, or of the tool
    label: str
    text: str

    @property
    def key(self) -> str:
        return f"{self.part}:{self.turn}:{self.place}"


def targets(session: Session, number: int) -> list[Target]:
    """What can be edited from turn `number`: the nearest calls and question, and the set-up."""
    outline, found = session.outline, []
    if asked := _nearest([turn for turn in outline.turns if turn.calls], number):
        for place, call in enumerate(asked.calls):
            result = call.result.content if call.result else ""
            for part, text in (("result", result), ("arguments", call.call.arguments)):
                label = f"{part} of {call.label}: {clip(call.call.name, 40)}"
                found.append(Target(part, asked.number, place, label, text))
    if question := _nearest([turn for turn in outline.turns if turn.step == 1], number):
        at = question.number
        found.append(Target("question", at, 0, f"question in turn {at}", question.said.text))
        found.append(Target("system prompt", at, 0, "system prompt", outline.chat.system))
        for place, tool in enumerate(session.offered()):
            label = f"description of {clip(tool.name, 40)}"
            found.append(Target("description", at, place, label, tool.description))
    return found


def _nearest(turns: list[NumberedTurn], number: int) -> NumberedTurn | None:
    earlier = (turn for turn in reversed(turns) if turn.number <= number)
    return next(earlier, turns[0] if turns else None)


def apply(session: Session, target: Target, text: str, as_error: bool) -> None:
    """Make the branch, and go to it."""
    outline, text = session.outline, sendable(text)
    chat, turn = outline.chat, outline.turn(target.turn)
    if target.part in ("result", "arguments"):
        call = turn.calls[target.place]
        if sum(other.call.id == call.call.id for other in turn.calls) > 1:
            raise ToolkitError("Two calls in this turn share that id. Give each its own first.")
        title = f"{call.label} fails" if as_error else f"Edited {target.part} of {call.label}"
        if target.part == "arguments":
            session.branch(title, _with_arguments(outline, turn, call.call.id, text))
            return
        if as_error and text.strip() in ("", sendable(target.text).strip()):
            text = f"{call.call.name} failed."
        if as_error:
            result = Result.error(call.call.id, text.removeprefix(ERROR_PREFIX))
        else:
            result = Result(call.call.id, text, images=call.result.images if call.result else ())
        session.branch(title, _answered(chat.fork(turn.said.stop), turn, result))
    elif target.part == "question":
        session.branch("Edited question", chat.fork(turn.said.start).say(text))
    elif target.part == "system prompt":
        session.branch("Edited system prompt", chat.fork(turn.said.stop).with_system(text))
    else:
        name = session.offered()[target.place].name
        session.branch(f"Edited description of {clip(name, 40)}", chat.fork(turn.said.stop))
        session.current.descriptions[name] = text


def _with_arguments(outline: Outline, turn: NumberedTurn, call_id: str, text: str) -> Transcript:
    chat = outline.chat.fork(turn.said.stop)
    entries = list(chat.entries)
    for index in range(turn.said.start, turn.said.stop):
        raw, said = entry = entries[index]
        if any(call.id == call_id for call in said.calls):
            calls = [replace(c, arguments=text) if c.id == call_id else c for c in said.calls]
            message = chat.wire.with_calls(loads(raw), calls)
            notes = {EDITED_ARGUMENTS.format(call_id)}.difference(said.notes)
            entries[index] = history.rewritten(chat.wire, entry, message, *notes)
    return _answered(replace(chat, entries=tuple(entries)), turn, call_id)


def _answered(chat: Transcript, turn: NumberedTurn, change: Result | str) -> Transcript:
    """Put a turn's results back in order, with one replaced, or with the one of this id gone."""
    changed_id = change if isinstance(change, str) else change.call_id
    results, notes = [], []
    for call in turn.calls:
        result = change if call.call.id == changed_id else call.result
        if isinstance(result, Result):
            results.append(result)
            if result is change or call.origin == "edited":
                notes.append(EDITED_RESULT.format(call.call.id))
    return replace(chat, halt=None).with_results(results, notes)


# A text in stretches, each with whether it differs from the other branch.
Marked = list[tuple[str, bool]]


class Differences(NamedTuple):
    shared: int  # how many turns the branches have in common
    shown: list[list[int]]  # for each branch, the turns to draw
    texts: list[dict[object, Marked]]  # for each branch, by the keys of `_texts`


def differences(one: Branch, other: Branch) -> Differences:
    outlines = (one.outline, other.outline)
    shared = 0
    while shared < min(outline.last for outline in outlines):
        first, second = (outline.messages(outline.turn(shared + 1)) for outline in outlines)
        if first != second:
            break
        shared += 1
    rests = [range(shared + 1, outline.last + 1) for outline in outlines]
    shown = [sorted({*rest[:4], *rest[-2:]}) for rest in rests]
    left, right = _texts(one, other, shown[0]), _texts(other, one, shown[1])
    texts = [
        {key: _marked(text, theirs.get(key, text)) for key, text in ours.items()}
        for ours, theirs in ((left, right), (right, left))
    ]
    return Differences(shared, shown, texts)


def _texts(branch: Branch, other: Branch, numbers: list[int]) -> dict[object, str]:
    """The set-up that differs, by its title; a turn's texts, by its number and their place."""
    texts: dict[object, str] = {}
    if branch.chat.system != other.chat.system:
        texts["System prompt"] = branch.chat.system
    sent = {tool.name: tool.description for tool in branch.outline.tools}
    for name in branch.descriptions | other.descriptions:
        if branch.descriptions.get(name) != other.descriptions.get(name):
            texts[f"Description of {name}"] = branch.descriptions.get(name, sent.get(name, ""))
    for number in numbers:
        turn = branch.outline.turn(number)
        texts[number, "text"] = turn.said.text
        for call, result in zip(turn.results, turn.said.results, strict=True):
            texts[number, "result", call.number] = result.content
        for call in turn.calls:
            texts[number, "call", call.number] = call.call.arguments
    return texts


def _marked(text: str, other: str) -> Marked:
    """Mark the words that differ, and shorten what lies between them."""
    if text == other:
        return [(_shortened(sendable(text), _MOST_MARKED), False)]
    ours, theirs = (re.findall(r"\w+|\W+", sendable(one)) for one in (text, other))
    head = len(commonprefix([ours, theirs]))
    tail = len(commonprefix([ours[head:][::-1], theirs[head:][::-1]]))
    middle, their_middle = ours[head : len(ours) - tail], theirs[head : len(theirs) - tail]
    stretches = [(middle, True)]
    if max(len(middle), len(their_middle)) <= _MOST_WORDS_MATCHED:
        matched = SequenceMatcher(None, middle, their_middle).get_opcodes()
        stretches = [(middle[start:stop], tag != "equal") for tag, start, stop, *_ in matched]
    return [
        (_shortened("".join(words), _MOST_MARKED if differs else _CONTEXT), differs)
        for words, differs in [(ours[:head], False), *stretches, (ours[len(ours) - tail :], False)]
    ]


def _shortened(text: str, ends: int) -> str:
    if len(text) <= 2 * ends + 40:
        return text
    return f"{text[:ends]} [... {len(text) - 2 * ends:,} characters ...] {text[-ends:]}"
