"""Every Python block in the manual runs, and every relative link leads somewhere."""

import json
import re
import subprocess
import sys
from urllib.parse import unquote, urlsplit

import pytest

from toolkit.course.folder import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("data/**/*.md")])
LESSONS = sorted(ROOT.glob("notebooks/*.ipynb"))
FENCED = re.compile(r"^( *)(`{3,})(\w*)[^\n]*\n(.*?)^ *\2$", re.MULTILINE | re.DOTALL)


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def markdown(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix != ".ipynb":
        return text
    cells = json.loads(text)["cells"]
    return "\n\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")


def program(text):
    """The page's Python blocks as one script, each line at its number on the page."""
    lines = [""] * (text.count("\n") + 1)
    for block in FENCED.finditer(text):
        if block[3] in ("python", "py"):
            first = text.count("\n", 0, block.start(4))
            for number, line in enumerate(block[4].splitlines(), first):
                lines[number] = line.removeprefix(block[1])
    return "\n".join(lines)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", markdown(path)), re.MULTILINE)
    if path.suffix == ".ipynb":
        return {heading.replace(" ", "-") for heading in headings}
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(path):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", markdown(path)))
    for link in re.findall(r'(?:\]\(|<img src=")([^\s)"]+)', prose):
        address = urlsplit(link)
        goal = path.parent / unquote(address.path or path.name)
        if address.scheme:
            continue
        if not goal.exists() or address.fragment and unquote(address.fragment) not in anchors(goal):
            yield link


@pytest.mark.parametrize("page", [p for p in PAGES if program(markdown(p)).strip()], ids=name_of)
def test_the_python_blocks_run(page, tmp_path):
    script = tmp_path / f"{page.stem}_blocks.py"
    script.write_text(program(markdown(page)), encoding="utf-8")
    command = [sys.executable, "-X", "utf8", script]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES + LESSONS, ids=name_of)
def test_relative_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_these_checks_find_blocks_and_broken_links(tmp_path):
    text = (
        "# A `title`\n[a](#a-title) [b](#other) [c](gone.md) [d](https://example.com)\n"
        "1. Step\n   ```python\n   x = [0](1)\n   ```\n```text\nno code\n```\n"
    )
    (tmp_path / "page.md").write_text(text, encoding="utf-8")
    assert list(broken_links(tmp_path / "page.md")) == ["#other", "gone.md"]
    assert program(text).rstrip() == "\n\n\n\nx = [0](1)"
