"""A transcript as plain text."""

from collections.abc import Iterator
from textwrap import indent
from typing import TYPE_CHECKING

from toolkit.views import narration
from toolkit.views.scenes import Mark, Scene
from toolkit.views.story import Limits, Story
from toolkit.views.words import clip, counted

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

_LIMITS = Limits()


def as_text(chat: "Transcript") -> str:
    return story_text(Story(chat))


def story_text(story: Story) -> str:
    facts = (story.chat.wire.TITLE, story.source, narration.status(story), story.size)
    blocks = [f"Transcript ({'; '.join(facts)})", *_marks(story.marks)]
    blocks += [part if isinstance(part, str) else _scene(part) for part in story.excerpt()]
    return "\n".join(filter(None, [*blocks, narration.outcome(story)]))


def _scene(scene: Scene) -> str:
    step = f" (step {scene.step})" if scene.step else ""
    heading = f"{scene.number}. {scene.speaker} {scene.action}".rstrip() + step
    return "\n".join([heading, *(indent(line, "   ") for line in _lines(scene))])


def _lines(scene: Scene) -> Iterator[str]:
    turn, most = scene.turn, _LIMITS.ties
    for tie in scene.results[:most]:
        content = clip(tie.result.content if tie.result else "", _LIMITS.share(scene.results))
        about = ", ".join([clip(tie.call.id, 80), *tie.flags])
        yield f"[{tie.label}] result ({about}): {content}"
    if scene.unread:
        yield f"({clip(scene.unread, 200)})"
    if turn.text:
        yield ("User: " if turn.role == "tool" else "") + clip(turn.text, _LIMITS.text)
    for tie in scene.calls[:most]:
        about = ", ".join(filter(None, [clip(tie.call.id, 80), tie.state]))
        arguments = clip(tie.call.arguments, _LIMITS.share(scene.calls))
        yield f"[{tie.label}] {clip(tie.call.name, 80)} {arguments} ({about})"
    for ties, noun in ((scene.results, "more result"), (scene.calls, "more call")):
        if ties[most:]:
            yield f"{counted(len(ties) - most, noun)} left out."
    yield from _marks(scene.marks)


def _marks(marks: list[Mark]) -> Iterator[str]:
    for mark in marks[: _LIMITS.marks]:
        fix = f" Fix: {clip(mark.fix, 600)}" if mark.fix else ""
        yield f"! {clip(mark.title, 200)}: {clip(mark.text, 600)}{fix}"
    if rest := len(marks[_LIMITS.marks :]):
        yield f"! {counted(rest, 'more note')} left out."
