"""A whole transcript as one page to share. It has no script and fetches nothing."""

import sys
from typing import TYPE_CHECKING

from toolkit.views import markup as m
from toolkit.views.cards import cards
from toolkit.views.overview import overview
from toolkit.views.static import boxed
from toolkit.views.story import Limits, Story
from toolkit.views.views import draw

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

_WHOLE = Limits(sys.maxsize, sys.maxsize, sys.maxsize, sys.maxsize)
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Transcript · Tool Calling Lab</title>
<style>
:root { color-scheme: light dark }
body { font-family: system-ui, sans-serif; max-width: 1000px; margin: 24px auto; padding: 0 16px }
h2 { font-size: 17px; margin: 22px 0 10px }
</style></head><body>
"""


def as_page(chat: "Transcript") -> str:
    story = Story(chat)
    sections = {
        "Overview": overview(story, story.excerpt()),
        "Every turn": cards(story, list(story.scenes), None, _WHOLE),
        "What was sent": draw("sent", story, story.last, False),
    }
    body = "".join(f"<h2>{title}</h2>{html}" for title, html in sections.items())
    return f"{_HEAD}{boxed(story, 'Transcript', m.div('margin-bottom:12px', body))}</body></html>\n"
