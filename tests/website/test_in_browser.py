"""The site, built from an instructor's copy and served under a sub-path, in Chromium.

It downloads what the site is made of and takes minutes, so it runs only on request:
TOOLKIT_SITE=1 pytest tests/website
"""

import json
import os
import re
import subprocess
import sys
from contextlib import chdir
from zipfile import ZipFile

import pytest

from toolkit.cli import main
from toolkit.course.folder import ROOT

if not os.environ.get("TOOLKIT_SITE"):
    pytest.skip("TOOLKIT_SITE is not set", allow_module_level=True)

from visitor import CLASSROOM, Visitor, chromium, errors, serving

FIRST = "notebooks/00_start_here.ipynb"
PRIVATE = "private-0123456789"


def runs_there(path):
    first_cell = json.loads(path.read_bytes())["cells"][0]
    return "needs the installed course" not in "".join(first_cell["source"])


LESSONS = [path.name for path in sorted(ROOT.glob("notebooks/*.ipynb")) if runs_there(path)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    copy, host = tmp_path_factory.mktemp("course"), tmp_path_factory.mktemp("host")
    with chdir(copy):
        assert main(["init", "."]) == main(["new-lesson", "Our invoices"]) == 0
    for name in (
        ".env",
        ".progress.json",
        "my-work/a.ipynb",
        "notebooks/outbox/1.eml",
        "data/.env",
    ):
        (copy / name).parent.mkdir(exist_ok=True)
        (copy / name).write_text(f"OPENAI_API_KEY={PRIVATE}", encoding="utf-8")
    target = host / "some" / "my course"
    subprocess.run([sys.executable, ROOT / "website/build.py", target], cwd=copy, check=True)
    return target


@pytest.fixture(scope="module")
def address(site):
    with serving(site.parents[1]) as server:
        yield f"http://127.0.0.1:{server.server_port}/some/my%20course/"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def learner(browser, address):
    visitor = Visitor(browser)
    visitor.visit(address)
    yield visitor
    visitor.context.close()


@pytest.fixture
def newcomer(browser):
    visitor = Visitor(browser)
    yield visitor
    visitor.context.close()


def work_through(learner, path):
    """Run a lesson to its end, and then each of its exercises' solutions."""
    learner.open(path)
    saved = learner.cells()
    code = [index for index, cell in enumerate(saved) if cell["cell_type"] == "code"]
    learner.command("notebook:clear-all-cell-outputs")
    cells = learner.run_cells(code)
    assert all(cells[index]["execution_count"] for index in code)
    for index in code:
        if not errors(saved[index]["outputs"]):  # some cells fail on purpose
            assert not errors(cells[index]["outputs"]), cells[index]["source"]
    for name in re.findall(r'exercise\("(\w+)"', "".join(cells[n]["source"] for n in code)):
        check = f"e = course.exercise({name!r}); card = e.check(e.load(e.source))"
        assert learner.run(f"{check}; print(card.status, card)").startswith("passed"), name


def test_the_site_holds_nothing_private(site):
    for path in filter(lambda path: path.is_file(), site.rglob("*")):
        content = path.read_bytes()
        if path.name.startswith("course-"):
            with ZipFile(path) as wheel:
                content = b"".join(map(wheel.read, wheel.namelist()))
        assert PRIVATE.encode() not in content and os.fsencode(site.parents[2]) not in content, path


def test_the_front_page_opens_lesson_00_whose_preflight_and_inspector_work(learner):
    assert learner.page.evaluate("lesson.context.path") == FIRST
    preflight = str(learner.run_to("doctor.report()")["outputs"])
    assert "Ready. No request was sent." in preflight and "this browser" in preflight
    learner.run_to("Inspector(")
    inspector = learner.page.locator(".tcl").first
    for turn in (2, 3, 4):
        inspector.get_by_role("button", name="Next").click()
        inspector.get_by_text(f"Turn {turn} of 4").wait_for()
    inspector.get_by_role("button", name="JSON").click()
    inspector.get_by_text("tool_use_id").first.wait_for()


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_runs_to_its_end_and_its_solutions_pass(learner, name):
    work_through(learner, f"notebooks/{name}")


def test_the_half_day_and_at_least_twelve_notebooks_run():
    assert [name[:2] for name in LESSONS[:7]] == [f"{n:02}" for n in range(7)]
    assert len(LESSONS) >= 12


@pytest.fixture(scope="module")
def scratch(learner):
    """Back in the first notebook."""
    learner.open(FIRST)
    return learner


def test_a_button_runs_an_async_tool(newcomer, address):
    newcomer.visit(address)  # widgets need a kernel that no other notebook has shared
    newcomer.run("""
import asyncio
from toolkit import Inspector, Model, Registry, course, run, sim
async def count() -> int:
    "Count."
    await asyncio.sleep(0.01)
    return 6 * 7
model = Model("anthropic", script=[sim.call("count", {}), "Done."])
driven = Inspector("Count.", model, Registry([count]))
driven""")
    inspector = newcomer.page.locator(".tcl").last
    inspector.get_by_role("button", name="Run to the end").click()
    inspector.get_by_text("Done.").first.wait_for()
    assert newcomer.run("print(driven.chat.results[0].content)") == "42"


ENDLESS = {
    "loop": "while True: pass",
    "loop that catches everything": """while True:
        try:
            while True: pass
        except BaseException: pass""",
    "loop in a coroutine": """async def spin():
        while True: pass
    return spin()""",
    "sleep": "import time; time.sleep(3600)",
}


@pytest.mark.parametrize("body", ENDLESS.values(), ids=ENDLESS)
def test_endless_code_is_stopped_in_a_check_and_in_a_tool(scratch, body):
    printed = scratch.run(f"""
from toolkit import Model, Registry, course, run, sim
def endless():
    "Never end."
    {body}
cases = {{"it ends": lambda work: work()}}
exercise = course.Exercise(name="x", work="f", cases=cases, hints=(), solution="", seconds=0.3)
print(exercise.check(endless).status)
for concurrent in (False, True):
    model = Model("anthropic", script=[sim.call("endless", {{}}), "Done."])
    chat = run(model, Registry([endless], timeout=0.3, concurrent=concurrent), "Go.")
    print("timed out" in chat.results[0].content)""")
    assert printed.split() == ["wrong", "True", "True"]


def test_concurrent_calls_overlap(scratch):
    printed = scratch.run("""
import asyncio, time
from toolkit import Model, Registry, run, sim
arrived = []
def meet(name: str) -> int:
    "Wait for the others."
    arrived.append(name)
    while len(arrived) < 4: time.sleep(0.01)
    return len(arrived)
async def join(name: str) -> int:
    "Wait for the others."
    arrived.append(name)
    while len(arrived) < 4: await asyncio.sleep(0.01)
    return len(arrived)
calls = [sim.call(tool, {"name": name}) for tool in ("meet", "join") for name in "ab"]
model = Model("anthropic", script=[calls, "Done."])
chat = run(model, Registry([meet, join], concurrent=True), "Go.")
print(*[result.content for result in chat.results])""")
    assert printed == "4 4 4 4"


def test_work_survives_a_reload_and_can_be_downloaded_and_reset(newcomer, address):
    page = newcomer.page
    page.goto(address, wait_until="commit")
    newcomer.wait_for_notebook(FIRST)
    page.evaluate(
        "void lesson.model.sharedModel.addCell({cell_type: 'code', source: 'my own work'})"
    )
    page.wait_for_function("!lesson.context.model.dirty")  # by autosave
    page.reload()
    newcomer.wait_for_notebook(FIRST)
    assert "my own work" in newcomer.cells()[-1]["source"]
    with page.expect_download() as download:
        newcomer.command("docmanager:download")
    assert b"my own work" in download.value.path().read_bytes()

    page.evaluate("lesson.dispose()")
    newcomer.command("filebrowser:go-to-path", path=FIRST)
    page.locator(".jp-DirListing-item", has_text="00_start_here").click(button="right")
    page.locator(".lm-Menu-item[data-command='filebrowser:delete']").click()
    page.locator(".jp-Dialog .jp-mod-accept").click()
    page.wait_for_selector(".jp-Dialog", state="detached")
    page.locator(".jp-DirListing-item", has_text="00_start_here").dblclick()
    newcomer.wait_for_notebook(FIRST)
    assert len(newcomer.cells()) == len(json.loads((ROOT / FIRST).read_bytes())["cells"])


def test_nothing_was_asked_of_any_other_address(learner, address):
    assert any(url.endswith(".wasm") for url in learner.asked_for)  # so the kernel's are seen too
    origin = address.partition("/some/")[0]
    local = (f"{origin}/", f"blob:{origin}/", "data:")
    assert [url for url in learner.asked_for if not url.startswith(local)] == []


def test_an_instructors_own_lesson_runs_from_a_laptops_plain_address(newcomer, site, address):
    newcomer.visit(address.replace("127.0.0.1", CLASSROOM))
    assert not newcomer.page.evaluate("isSecureContext")
    [own] = site.glob("files/notebooks/*_our_invoices.ipynb")
    work_through(newcomer, f"notebooks/{own.name}")
    assert newcomer.run("print((course.DATA / 'pods.csv').exists())") == "True"


@pytest.mark.parametrize(
    ("lack", "said"),
    [("WebAssembly", "cannot run the course"), ("WebAssembly.Suspending", "cannot run all")],
)
def test_a_browser_that_cannot_run_it_is_told_so(newcomer, address, lack, said):
    newcomer.page.add_init_script(f"delete window.{lack}")
    newcomer.page.goto(address)
    assert said in newcomer.page.inner_text("#message")
    newcomer.page.get_by_text("Read the lessons").click()
    newcomer.page.get_by_text("Start here").click()
    assert "Start here" in newcomer.page.inner_text("h1")
