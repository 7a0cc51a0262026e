"""HTML comes from jinja2 templates, which escape every value. Each folder keeps its own."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal

from jinja2 import Environment, FileSystemLoader, StrictUndefined

Tone = Literal["good", "error", "warning", "note", "neutral"]


@cache
def environment() -> Environment:
    return Environment(
        loader=FileSystemLoader(Path(__file__).parent.parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def render(path: str, /, **values: Any) -> str:
    """Fill in a template. `path` starts at the package, as in "templates/card.html"."""
    return environment().get_template(path).render(values)


def card(tone: Tone, title: str, lines: Iterable[str] = (), code: str = "") -> str:
    """A coloured box. In `lines`, text between backticks is shown as code."""
    macros: Any = environment().get_template("templates/card.html").module
    return str(macros.card(tone, title, lines, code))
