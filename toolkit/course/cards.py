"""How a verdict, a hint or a solution looks, as text and as HTML."""

from dataclasses import dataclass
from html import escape
from typing import Literal

Status = Literal["passed", "wrong", "not_attempted", "help"]

# Translucent, over the theme's own background and under its own text colour.
_COLOURS = {
    "passed": "46,160,67",
    "wrong": "229,83,75",
    "not_attempted": "128,128,128",
    "help": "56,139,253",
}


@dataclass(frozen=True, repr=False)
class Card:
    status: Status
    title: str
    lines: tuple[str, ...] = ()
    code: str = ""

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self.title, *self.lines, self.code]))

    def _repr_html_(self) -> str:
        colour = _COLOURS[self.status]
        lines = "".join(
            f'<div style="margin-top:4px;white-space:pre-wrap">{_inline(line)}</div>'
            for line in self.lines
        )
        code = self.code and (
            '<pre style="margin:8px 0 0;padding:8px;background:rgba(128,128,128,0.12);'
            f'white-space:pre-wrap">{escape(self.code)}</pre>'
        )
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="max-width:52em;padding:8px 12px;'
            f"border-left:4px solid rgb({colour});background:rgba({colour},0.1);"
            f'line-height:1.45"><b>{escape(self.title)}</b>{lines}{code}</div>'
        )


def _inline(line: str) -> str:
    """Text between backticks is code."""
    parts = escape(line).split("`")
    return "".join(f"<code>{part}</code>" if n % 2 else part for n, part in enumerate(parts))
