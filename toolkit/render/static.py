"""A transcript as HTML that needs no kernel."""

from html import escape

from toolkit.record import Record
from toolkit.render.text import as_text


def as_html(chat: Record) -> str:
    return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(as_text(chat))}</pre>'


def as_page(chat: Record) -> str:
    return f'<!doctype html><meta charset="utf-8"><title>Transcript</title>{as_html(chat)}'
