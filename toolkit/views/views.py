"""The Inspector's views by name: for its pane, and for a notebook that is read without a kernel."""

from collections.abc import Callable

from toolkit.views import markup as m
from toolkit.views.cards import cards
from toolkit.views.exchange import exchange_view
from toolkit.views.formats import formats_view
from toolkit.views.overview import overview
from toolkit.views.sent import sent_view
from toolkit.views.story import Limits, Story
from toolkit.views.timeline import timeline_view

_ROOMY = Limits(text=6_000, ties=128, marks=20, json=12_000)


def _overview(story: Story, number: int, live: bool) -> str:
    return overview(story, story.page(number), number) if live else overview(story, story.excerpt())


def _turns(story: Story, number: int, live: bool) -> str:
    if live:
        return cards(story, story.page(number), number, _ROOMY)
    return cards(story, story.excerpt(), None, Limits())


_VIEWS: dict[str, Callable[[Story, int, bool], str]] = {
    "overview": _overview,
    "turns": _turns,
    "json": lambda story, number, _: exchange_view(story, number),
    "sent": lambda story, number, _: sent_view(story, number),
    "timeline": lambda story, number, _: timeline_view(story, number),
    "formats": formats_view,
}


def draw(view: str, story: Story, number: int, live: bool) -> str:
    """One view at turn `number`. Unless `live`, it has no cursor and no traceback."""
    if not story.last and view != "overview":
        return m.aside("There is no turn to show yet.")
    return _VIEWS[view](story, number, live)
