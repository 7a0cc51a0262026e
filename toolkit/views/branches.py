"""Two branches of one run, side by side from where they part."""

from toolkit.views import markup as m
from toolkit.views import narration
from toolkit.views.cards import card
from toolkit.views.story import Limits, Story
from toolkit.views.words import numbered

_FIRST, _LAST = 4, 2


def compare(stories: dict[str, Story]) -> str:
    one, other = stories.values()
    shared = 0
    while shared < min(one.last, other.last) and _raw(one, shared + 1) == _raw(other, shared + 1):
        shared += 1
    same = m.aside(f"{numbered(1, shared)}: the same in both.") if shared else ""
    return same + m.columns([_branch(name, story, shared) for name, story in stories.items()], 260)


def _raw(story: Story, number: int) -> list[bytes]:
    turn = story.scene(number).turn
    return [entry.raw for entry in story.chat.entries[turn.start : turn.stop]]


def _branch(name: str, story: Story, shared: int) -> str:
    numbers = range(shared + 1, story.last + 1)
    skipped = numbers[_FIRST:-_LAST]
    parts = [
        card(story, story.scene(n), Limits(ties=32), True) for n in numbers if n not in skipped
    ]
    if skipped:
        parts.insert(_FIRST, m.aside(f"{numbered(skipped[0], skipped[-1])} left out."))
    title = m.heading(m.esc(name), f"{story.source} · {narration.status(story)}")
    answer = m.esc(story.scene(story.last).turn.text, 300) if story.status == "answered" else ""
    ending = answer and m.div("margin-bottom:8px", m.quiet("Ends with"), f" <bdi>{answer}</bdi>")
    return f'<div class="tcl-branch">{title}</div>{ending}{"".join(parts)}'
