"""The pieces that every HTML view is made of.

JupyterLab strips style sheets and theme variables from a notebook that it does not trust. So
styles are inline, text inherits its colour, and grounds are solid under white or translucent.
"""

import re
from collections.abc import Mapping
from html import escape
from typing import Any

from pydantic_core import to_json

from toolkit.formats.values import Definition
from toolkit.views.scenes import Mark, Tie
from toolkit.views.words import clip, counted

USER, CODE, MODEL, TOOLS = "#64748b", "#0d8276", "#6f5bd6", "#b3640c"
RED, AMBER, BLUE = "#d13438", "#a86a00", "#2f6fde"
LINE, WASH = "#8884", "#8881"
SPEAKERS = {"user": USER, "assistant": MODEL, "tool": CODE, "system": USER, "unknown": RED}
LEVELS = {"error": RED, "warning": AMBER, "note": BLUE}
_CALLS = (BLUE, "#a8620a", "#a246c4", "#4d8016", "#0b7fa3", "#b83a8c", "#5b6b9e", "#1d8549")

MONO = "font:12.5px/1.5 Menlo,Consolas,monospace;white-space:pre-wrap"
_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*+)"?(:?)')
_LONG_LINE = re.compile(r"^( +)(?=(?:(?:<[^>]*>)*+[^<\n]){28})(.*)\n", re.MULTILINE)
_INNERMOST = re.compile(r"[\[{]\n[^\[\]{}]{0,200}\n *[\]}]")


def esc(text: str, limit: int = 200) -> str:
    """Text from anyone, as the content of an element. It never goes in an attribute."""
    return escape(clip(text, limit), quote=False)


def div(style: str, *parts: str) -> str:
    return f'<div style="{style}">{"".join(parts)}</div>'


def quiet(html: str) -> str:
    return f'<small style="opacity:.72;font-size:12px">{html}</small>'


def aside(text: str) -> str:
    return div("opacity:.72;padding:6px 0", text)


def heading(title: str, note: str = "") -> str:
    return div("margin:8px 0 4px", f"<b>{title}</b>", note and f" {quiet(note)}")


def prose(text: str, limit: int) -> str:
    return f'<div dir="auto" style="white-space:pre-wrap">{esc(text, limit)}</div>'


def fold(summary: str, body: str, style: str = "") -> str:
    return f'<details><summary style="cursor:pointer;{style}">{summary}</summary>{body}</details>'


def columns(cells: list[str], narrowest: int) -> str:
    """All side by side while they fit, then all one under another."""
    # The basis is huge in a box narrower than the cells need, and negative in a wider one.
    cell = f"flex:1 1 calc({narrowest * len(cells) * 1000}px - 100000%);min-width:0"
    return div("display:flex;flex-wrap:wrap;gap:0 14px", *(div(cell, html) for html in cells))


def solid(html: str, colour: str, radius: int = 4) -> str:
    style = (
        f"background:{colour};color:#fff;border-radius:{radius}px;padding:1px 6px;font-size:12px"
    )
    return f'<b style="{style}">{html}</b>'


def pill(text: str, colour: str) -> str:
    style = f"background:{colour}30;border-radius:9px;padding:1px 8px;white-space:nowrap"
    return f'<small style="{style};font-size:12px">{text}</small>'


def step_tag(step: int, word: str = "") -> str:
    """Odd steps are your code's, and even ones the model's."""
    return solid(f"{word}{step}", CODE if step % 2 else MODEL, 9) + " " if step else ""


def colour_of(tie: Tie) -> str:
    return _CALLS[(tie.number - 1) % len(_CALLS)] if tie.number else RED


def label(tie: Tie) -> str:
    return solid(tie.label, colour_of(tie))


def labels(ties: list[Tie]) -> str:
    """Past a few, labels are only confetti."""
    return " ".join(map(label, ties[:6])) + (
        quiet(f" and {len(ties) - 6:,} more") if ties[6:] else ""
    )


def flags(tie: Tie) -> str:
    return "".join(
        f" {solid(flag, RED, 9) if flag == 'error' else pill(flag, AMBER)}" for flag in tie.flags
    )


def state(tie: Tie) -> str:
    colour = {"no result": RED, "denied": RED, "approved": CODE}.get(tie.state, AMBER)
    return f" {pill(tie.state, colour)}" if tie.state else ""


def more(items: list[Any], shown: int, noun: str) -> str:
    rest = len(items) - shown
    return aside(f"{counted(rest, f'more {noun}')} left out.") if rest > 0 else ""


def callouts(marks: list[Mark], most: int) -> str:
    return "".join(map(callout, marks[:most])) + more(marks, most, "note")


def callout(mark: Mark) -> str:
    colour = LEVELS[mark.level]
    style = (
        f"margin:6px 0;padding:5px 10px;border-radius:6px;border:1px solid {colour}80;"
        f"background:{colour}1c;white-space:pre-wrap"
    )
    fix = f"\n<b>Fix:</b> {esc(mark.fix, 600)}" if mark.fix else ""
    words = f"<b>{esc(mark.title)}.</b> {esc(mark.text, 900)}{fix}"
    return f'<div class="tcl-{mark.level}" style="{style}">{words}</div>'


def code_block(html: str) -> str:
    return div(f"{MONO};background:{WASH};border-radius:6px;padding:6px 10px;margin:4px 0", html)


def pretty(value: Any, limit: int) -> str:
    """Indented JSON, escaped, with short innermost objects on one line."""

    def flattened(match: re.Match[str]) -> str:
        line = re.sub(r"\n *", "", re.sub(r",\n *", ", ", match[0]))
        return line if len(line) <= 44 else match[0]

    return _INNERMOST.sub(flattened, esc(to_json(value, indent=2).decode(), limit))


def highlighted(json: str, ids: Mapping[str, Tie]) -> str:
    """Colour the keys of `pretty` JSON, and each call id as its label. Long lines hang."""

    def coloured(match: re.Match[str]) -> str:
        if match[2]:
            return f'<span style="color:#4585d0">{match[0]}</span>'
        if tie := ids.get(match[1]):
            return f'<b style="background:{colour_of(tie)}40;border-radius:3px">{match[0]}</b>'
        return match[0]

    def hanging(match: re.Match[str]) -> str:
        depth = round(0.6 * len(match[1])) + 1
        return div(f"padding-left:{depth}em;text-indent:-{depth}em", match[1], match[2])

    return _LONG_LINE.sub(hanging, _STRING.sub(coloured, json))


def definition(tool: Definition) -> str:
    schema = code_block(highlighted(pretty(tool.schema, 6_000), {}))
    name = f'<b style="{MONO};font-weight:700">{esc(tool.name)}</b>'
    return div("margin:4px 0", fold(f"{name} {esc(tool.description, 1_500)}", schema))
