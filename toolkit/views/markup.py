"""Rendering the views' templates, and making any text safe to show in them."""

import re
import tomllib
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from jinja2 import Environment, select_autoescape
from jinja2.ext import Extension
from markupsafe import Markup
from pydantic_core import to_json

from toolkit import templates
from toolkit.formats.values import Image
from toolkit.guards.keys import sendable

TEMPLATES = Path(__file__).with_name("templates")
WORDING = tomllib.loads((TEMPLATES / "wording.toml").read_text(encoding="utf-8"))
# A terminal obeys control characters and a browser hides them, so show their pictures.
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\n\t"}
_TEMPLATE_LAYOUT = re.compile(r"(?<=[>};])\n\s*|\n\s*(?=[<{])")
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+"?:?)')
_INNERMOST = re.compile(r"[\[{]\n[^\[\]{}]{0,200}\n *[\]}]")
_BASE64 = re.compile(r'(;base64,|"(?:data|file_data|result)": ")([A-Za-z0-9+/=]{200,})')
# SVG is left out, as it can hold scripts and links.
_DRAWABLE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=\s]+")


def clip(text: str, limit: int = 200) -> str:
    # Keys go first: a cut through the middle of one would leave its first half.
    text = sendable(text)
    if len(text) > limit + 40:
        text = f"{text[:limit]}... [{len(text) - limit:,} more characters not shown]"
    return text.replace("\r\n", "\n").translate(_CONTROL_PICTURES)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def numbered(first: int, last: int, noun: str = "Turn") -> str:
    return f"{noun} {first:,}" if first == last else f"{noun}s {first:,} to {last:,}"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{round(seconds, 2):,g} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.01 else 1}f} ms"


def json_lines(value: Any, limit: int) -> list[list[str]]:
    """Indented JSON, line by line. Each line is split so that its strings stand alone."""
    text = sendable(to_json(value, indent=2).decode())
    text = _BASE64.sub(lambda found: f"{found[1]}[{len(found[2]):,} characters of base64]", text)
    text = _INNERMOST.sub(_on_one_line, clip(text, limit))
    return [_JSON_STRING.split(line) for line in text.split("\n")]


def _on_one_line(found: re.Match[str]) -> str:
    line = re.sub(r"\n *", "", re.sub(r",\n *", ", ", found[0]))
    return line if len(line) <= 44 else found[0]


def data_url(image: Image) -> str:
    """Empty unless the picture is one that a browser can draw without fetching anything."""
    url = image.as_url()
    return url if _DRAWABLE.fullmatch(url) else ""


def _content(text: str) -> Markup:
    """Escape for the inside of an element, where the many quotes of JSON can stay as they are."""
    return Markup(escape(text, quote=False))


class _WithoutLayout(Extension):
    """Drop a template's own line breaks, which would swell notebooks and show in JSON."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return source if str(name).endswith(".txt") else _TEMPLATE_LAYOUT.sub("", source)


@cache
def environment() -> Environment:
    escapes = select_autoescape(disabled_extensions=["txt"], default=True)
    overlay = templates.environment().overlay(extensions=[_WithoutLayout], autoescape=escapes)
    overlay.filters = overlay.filters | {
        "clip": clip,
        "content": _content,
        "text": lambda text, limit=200: _content(clip(text, limit)),
        "counted": counted,
        "numbered": numbered,
        "commas": "{:,}".format,
        "duration": duration,
        "json_lines": json_lines,
        "data_url": data_url,
    }
    return overlay


def render(name: str, folder: str = "views", /, **values: Any) -> Markup:
    return Markup(environment().get_template(f"{folder}/templates/{name}.html").render(values))
