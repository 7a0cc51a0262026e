"""The lessons and the docs as pages that need no Python, no script and no network."""

import re
from html import escape
from importlib.resources import files as resources
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
from bs4 import BeautifulSoup
from nbconvert import HTMLExporter
from pygments.formatters import HtmlFormatter

from toolkit.cli import folders
from toolkit.course import folder as kit
from toolkit.errors import ToolkitError
from toolkit.logs import files

_TITLE = "Tool Calling Lab"
_SIGNATURE = '<meta name="generator" content="tool-calling-lab export">'
_PAGE = f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">{_SIGNATURE}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{{title}}</title><style>{{style}}</style></head>
<body>{{back}}<main>{{body}}</main></body></html>
"""


def export(target: Path) -> Path:
    """Write the saved outputs as they are; nothing is run. Returns the contents page."""
    course = folders.current() or kit.ROOT
    parts = {
        "Lessons": folders.belonging(course / "notebooks", "*.ipynb"),
        "Reference": folders.belonging(course / "docs", "*.md"),
    }
    sources = {source.resolve() for part in parts.values() for source in part}
    exporter = HTMLExporter(
        template_name="basic",
        embed_images=True,
        exclude_anchor_links=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )
    exporter.log.setLevel("ERROR")
    pages, contents = {}, f"<h1>{_TITLE}</h1><p>To read. To run them, install the course.</p>"
    for heading, part in parts.items():
        contents += f"<h2>{heading}</h2><ul>"
        for source in part:
            body = _rendered(source, exporter)
            _relink(body, source.parent, sources)
            title = body.h1.get_text() if body.h1 else source.stem
            name = source.relative_to(course).with_suffix(".html")
            pages[target / name] = _page(title, str(body), '<a href="../index.html">Contents</a>')
            contents += f'<li><a href="{escape(name.as_posix())}">{escape(title)}</a></li>'
        contents += "</ul>"
    pages[target / "index.html"] = _page(_TITLE, contents, "")
    for path in pages:
        if path.exists() and _SIGNATURE.encode() not in path.read_bytes():
            raise ToolkitError(f"{path} is not from an earlier export. Give an empty folder.")
    for path, page in pages.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write(path, page)
    return target / "index.html"


def _rendered(source: Path, exporter: HTMLExporter) -> BeautifulSoup:
    try:
        text = source.read_text(encoding="utf-8-sig")
        if source.suffix == ".md":
            notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(text)])
        else:
            notebook = nbformat.reads(text, as_version=4)
            notebook.metadata.pop("widgets", None)  # so that a widget's HTML form is shown
        html, _ = exporter.from_notebook_node(notebook, {"metadata": {"path": str(source.parent)}})
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise ToolkitError(f"{source} is damaged. Repair it, or move it elsewhere.") from None
    return BeautifulSoup(html, "html.parser")


def _relink(body: BeautifulSoup, folder: Path, sources: set[Path]) -> None:
    """Point links at the exported pages. A link to any other local file becomes plain text."""
    for heading in body.select(".text_cell_render :is(h1, h2, h3, h4)"):
        heading["id"] = _anchor(heading.get_text())
    for link in body.select("a[href]"):
        address = urlsplit(str(link["href"]))
        if address.scheme:
            continue
        anchor = f"#{_anchor(unquote(address.fragment))}" if address.fragment else ""
        if not address.path:
            link["href"] = anchor
        elif (folder / unquote(address.path)).resolve() in sources:
            link["href"] = f"{address.path.rpartition('.')[0]}.html{anchor}"
        else:
            link.unwrap()


def _anchor(heading: str) -> str:
    """GitHub's spelling. Jupyter's spelling of the same heading reduces to it."""
    return re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-")


def _page(title: str, body: str, back: str) -> str:
    style = (resources(__package__) / "export.css").read_text(encoding="utf-8")
    style += HtmlFormatter().get_style_defs(".highlight")
    return _PAGE.format(title=escape(title), style=style, back=back, body=body)
