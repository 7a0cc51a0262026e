"""The lessons and the docs as pages that need no Python and no network."""

import re
from functools import partial
from itertools import takewhile
from operator import is_not
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import nbformat
from bs4 import BeautifulSoup, Tag
from nbconvert import HTMLExporter
from pygments.formatters import HtmlFormatter

from toolkit.course import exercise
from toolkit.errors import ToolkitError
from toolkit.inspector.still import steppable
from toolkit.templates import render
from toolkit.views import page as inspector

_END_OF_FOLD = re.compile(r"(?<=\n\n)</details>")
_SIGNATURE = b'<meta name="generator" content="tool-calling-lab export">'


def export(course: Path, target: Path) -> Path:
    """Write the saved outputs as they are; no cell is run. Returns the contents page."""
    sources = sorted([*course.glob("notebooks/[!.]*.ipynb"), *course.glob("docs/[!.]*.md")])
    exporter = HTMLExporter(
        template_name="basic",
        embed_images=True,
        exclude_anchor_links=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )
    exporter.log.setLevel("ERROR")
    colours = HtmlFormatter().get_style_defs(".highlight")
    pages, titles = {}, {}
    for source in sources:
        body = _rendered(source, exporter)
        _relink(body, source.parent, sources)
        name = source.relative_to(course).with_suffix(".html").as_posix()
        titles[name] = body.h1.get_text() if body.h1 else source.stem
        values = {"title": titles[name], "body": body, "colours": colours, "inspector": inspector}
        pages[target / name] = render("cli/templates/page.html", **values)
    pages[target / "index.html"] = render("cli/templates/contents.html", titles=titles)
    for path in pages:
        if path.exists() and _SIGNATURE not in path.read_bytes():
            raise ToolkitError(f"{path} is not from an earlier export. Give an empty folder.")
    for path, page in pages.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8", errors="replace")
    return target / "index.html"


def _rendered(source: Path, exporter: HTMLExporter) -> BeautifulSoup:
    try:
        text = source.read_text(encoding="utf-8-sig")
        if source.suffix == ".md":
            notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(text)])
        else:
            notebook = nbformat.reads(text, as_version=4)
            notebook.metadata.pop("widgets", None)  # so that a widget's HTML form is shown
        cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
        for cell in cells:
            cell.outputs = [output for output in cell.outputs if output.get("data") != {}]
            for output in cell.outputs:
                if stepper := steppable(output):
                    output.data = {"text/html": stepper}
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _END_OF_FOLD.sub('<hr class="end-of-fold">', cell.source)
        html, _ = exporter.from_notebook_node(notebook, {"metadata": {"path": str(source.parent)}})
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise ToolkitError(f"{source} is damaged. Repair it, or move it elsewhere.") from None
    body = BeautifulSoup(html, "html.parser")
    _refill_folds(body)
    exercises: dict[str, str] = {}
    for cell, shown in zip(cells, body.select(".code_cell"), strict=False):
        _describe_plots(shown)
        _fold_answer(cell, shown)
        exercises.update(
            re.findall(r"""(\w+) = (?:course\.)?exercise\(["'](.+?)["']""", cell.source)
        )
        for variable in re.findall(r"(\w+)\.check\(", cell.source):
            if name := exercises.pop(variable, None):
                shown.append(_fragment("help.html", exercise=exercise(name, source.parent)))
    return body


def _refill_folds(body: BeautifulSoup) -> None:
    """nbconvert closes a `details` at its first blank line, which would show what it hides."""
    for end in body.select("hr.end-of-fold"):
        if fold := end.find_previous_sibling("details"):
            fold.extend(list(takewhile(partial(is_not, end), fold.next_siblings)))
        end.decompose()


def _describe_plots(shown: Tag) -> None:
    """A plot that was saved without a description is named after its section."""
    heading = shown.find_previous(["h1", "h2", "h3"])
    for image in shown.select("img[alt^='No description has been provided']"):
        section = f" for “{heading.get_text()}”" if heading else ""
        image["alt"] = f"The plot that the code above draws{section}"


def _fold_answer(cell: Any, shown: Tag) -> None:
    """A lesson hides the output that answers a prediction."""
    output = shown.select_one(".output_wrapper")
    if output and cell.metadata.get("jupyter", {}).get("outputs_hidden"):
        output.wrap(_fragment("answer.html"))


def _fragment(template: str, **values: Any) -> Tag:
    return BeautifulSoup(render(f"cli/templates/{template}", **values), "html.parser").select("*")[
        0
    ]


def _relink(body: BeautifulSoup, folder: Path, sources: list[Path]) -> None:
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
        elif (folder / unquote(address.path)).resolve() in map(Path.resolve, sources):
            link["href"] = f"{address.path.rpartition('.')[0]}.html{anchor}"
        else:
            link.unwrap()


def _anchor(heading: str) -> str:
    """GitHub's spelling. Jupyter's spelling of the same heading reduces to it."""
    return re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-")
