from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from toolkit import course
from toolkit.cli import main
from toolkit.course import folder as kit
from toolkit.views.page import SCRIPT


def page(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


@pytest.fixture
def lesson(tmp_path):
    forms = {
        "application/vnd.jupyter.widget-view+json": {"model_id": "gone"},
        "text/html": "<b>the static form</b>",
    }
    cells = [
        new_markdown_cell("# 01 · A &lt;b&gt; {title}\n\nSee [the data](../data/a.csv)."),
        new_code_cell("chat", outputs=[new_output("display_data", forms)]),
        new_code_cell("print(x)", outputs=[new_output("stream", text="<img src=x>")]),
    ]
    path = tmp_path / "notebooks/01_mine.ipynb"
    path.parent.mkdir()
    (tmp_path / ".originals").mkdir()
    widgets = {"application/vnd.jupyter.widget-state+json": {"state": {"gone": {}}}}
    nbformat.write(new_notebook(cells=cells, metadata={"widgets": widgets}), path)
    return path


def test_the_real_course_is_whole_and_needs_nothing_outside(tmp_path):
    assert main(["export", "site"]) == 0
    pages = {path.resolve(): page(path) for path in tmp_path.glob("site/**/*.html")}
    lessons = {path.stem for path in kit.ROOT.glob("notebooks/*.ipynb")}
    assert {path.stem for path in pages if path.parent.name == "notebooks"} == lessons
    between_lessons = 0
    for path, soup in pages.items():
        assert not soup.select("script[src], link, iframe")
        assert [script.string for script in soup.select("script")] in ([], [SCRIPT])
        assert all(image["src"].startswith("data:") for image in soup.select("img"))
        for address in (urlsplit(link["href"]) for link in soup.select("a[href]")):
            if not address.scheme:
                goal = (path.parent / unquote(address.path or path.name)).resolve()
                assert not address.fragment or pages[goal].find(id=address.fragment), address
                assert goal in pages
                between_lessons += goal != path and {goal.stem, path.stem} <= lessons
    assert between_lessons >= len(lessons) - 2
    folded = [
        pre.get_text()
        for soup in pages.values()
        for pre in soup.select(".help details:not([open]) pre")
    ]
    assert sorted(folded) == sorted(one.source for one in course.exercises().values())


def test_your_own_copy_is_exported_with_text_kept_as_text(lesson, tmp_path):
    assert main(["export", "site"]) == main(["export", "site"]) == 0
    soup = page(tmp_path / "site/notebooks/01_mine.html")
    assert soup.title.get_text() == "01 · A <b> {title}"
    assert [tag.get_text() for tag in soup.select("b, img, main a")] == ["the static form"]
    assert "See the data." in soup.get_text()


def test_someone_elses_page_is_not_overwritten(lesson, tmp_path):
    (tmp_path / "index.html").write_text("mine", encoding="utf-8")
    assert main(["export", "."]) == 2
    assert [path.read_text(encoding="utf-8") for path in tmp_path.glob("**/*.html")] == ["mine"]


@pytest.mark.parametrize("content", [b"<<<<<<< HEAD", b"{}", b"[]", b"\xff", b'{"nbformat": 4}'])
def test_a_damaged_notebook_is_named(lesson, capsys, content):
    lesson.write_bytes(content)
    assert main(["export", "site"]) == 2
    assert "01_mine.ipynb is damaged" in capsys.readouterr().err


def test_a_new_lesson_is_exported_with_its_hints_and_a_solution_that_passes(lesson, tmp_path):
    assert main(["new-lesson", "Our invoices"]) == main(["export", "site"]) == 0
    exercise = course.exercise("02_price_of")
    assert exercise.check(exercise.load(exercise.source)).status == "passed"
    assert exercise.check(lambda item, prices: prices.get(item)).status == "wrong"
    soup = page(tmp_path / "site/notebooks/02_our_invoices.html")
    labels = [tag.get_text() for tag in soup.select(".code_cell:last-child details > summary")]
    assert labels == ["Hint 1", "Hint 2", "One solution"]


def test_plots_are_described_and_the_answer_to_a_prediction_is_folded(lesson, tmp_path):
    picture = {"image/png": "iVBORw0KGgo="}
    described = new_output("display_data", picture, metadata={"image/png": {"alt": "Two bars"}})
    cells = [
        new_markdown_cell("## Who wins?"),
        new_code_cell("plot()", outputs=[described, new_output("display_data", picture)]),
        new_code_cell(
            "print(x)",
            outputs=[new_output("stream", text="the answer")],
            metadata={"jupyter": {"outputs_hidden": True}},
        ),
    ]
    nbformat.write(new_notebook(cells=cells), lesson)
    assert main(["export", "site"]) == 0
    soup = page(tmp_path / "site/notebooks/01_mine.html")
    own, named = (image["alt"] for image in soup.select("img"))
    assert own == "Two bars" and "Who wins?" in named
    assert [tag.get_text() for tag in soup.select("details pre")] == ["the answer"]


def test_the_answer_to_a_prediction_stays_inside_its_fold(lesson, tmp_path):
    text = "<details><summary>Open</summary>\n\nIt is `4`.\n\nReally.\n\n</details>\n\nNext."
    nbformat.write(new_notebook(cells=[new_markdown_cell(text)]), lesson)
    assert main(["export", "site"]) == 0
    soup = page(tmp_path / "site/notebooks/01_mine.html")
    assert [p.get_text() for p in soup.select("details p")] == ["It is 4.", "Really."]
    assert "Next." in soup.get_text() and not soup.hr
