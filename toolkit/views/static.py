"""A transcript as HTML that needs no kernel, and the frame around every view."""

from typing import TYPE_CHECKING

from toolkit.views import markup as m
from toolkit.views import narration
from toolkit.views.cards import cards
from toolkit.views.story import Limits, Story
from toolkit.views.words import counted

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

_SOURCES = {"simulated": m.AMBER, "recorded": m.BLUE, "live": m.CODE}
_STATUSES = {"answered": m.CODE, "awaiting_model": m.USER, "wants_tools": m.USER}


def as_html(chat: "Transcript") -> str:
    story = Story(chat)
    return boxed(story, "Transcript", cards(story, story.excerpt(), None, Limits()))


def boxed(story: Story, title: str, body: str, footnote: str = "") -> str:
    ending = m.esc(narration.outcome(story), 600) + (footnote and f"<div>{m.quiet(footnote)}</div>")
    style = (
        f"max-width:1000px;border:1px solid {m.LINE};border-radius:10px;font-size:14px;"
        "line-height:1.5;word-wrap:break-word"
    )
    parts = (
        m.div(f"padding:8px 14px;border-bottom:1px solid {m.LINE}", banner(story, title)),
        m.div("padding:6px 14px", m.callouts(story.marks, Limits().marks), body),
        ending and m.div(f"padding:8px 14px;border-top:1px solid {m.LINE}", ending),
    )
    # Without these classes, MathJax sets "$5 and $6" as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def banner(story: Story, title: str) -> str:
    marks = story.marks + [mark for n in story.faults for mark in story.scene(n).marks]
    faults = sum(mark.level == "error" for mark in marks)
    parts = (
        f"<b>{title}</b>",
        m.pill(story.source, _SOURCES.get(story.source, m.USER)) if story.last else "",
        m.pill(narration.status(story), _STATUSES.get(story.status, m.AMBER)),
        m.solid(counted(faults, "problem"), m.RED, 9) if faults else "",
        m.quiet(f"{story.chat.wire.TITLE} · {story.size}"),
    )
    return m.div("display:flex;flex-wrap:wrap;align-items:baseline;gap:2px 8px", *parts)
