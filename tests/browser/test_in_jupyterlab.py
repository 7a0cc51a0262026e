"""The Inspector in real JupyterLab. In each browser, the tests share one page and one kernel.

TOOLKIT_BROWSERS="chromium firefox" runs them in both. Firefox 153 ESR lacks a command that
Playwright 1.66 sends, so put Playwright 1.59 on PYTHONPATH for it.
"""

import os
import re
from contextlib import contextmanager
from importlib.util import find_spec

import nbformat
import pytest

from toolkit import Inspector, Model, Registry, run, sim
from toolkit.inspector.still import VIEWS

REQUIRED = os.environ.get("TOOLKIT_REQUIRE_BROWSER") == "1"
if not REQUIRED and not find_spec("playwright"):
    pytest.skip("Playwright is not installed: pip install playwright", allow_module_level=True)

from lab import Lab, find_browser  # noqa: E402
from playwright.sync_api import expect  # noqa: E402

SET_UP = '''
import sqlite3, time
from pathlib import Path
from toolkit import Inspector, Model, Registry, run, sim

ran = []

def stock(item: str, seconds: float = 0) -> str:
    """Count an item."""
    ran.append(item)
    time.sleep(seconds)
    return f"{4 / len(item):g} {item}"

tools = Registry([stock])
tools.add(stock, name="hurry", timeout=0.2)
tools.add(stock, name="order", approval=True)
both = [sim.call("stock", item="nuts"), sim.call("stock", item="pins")]

def scripted(*script):
    return Model("anthropic", script=script or [both, lambda seen: f"Saw {seen[0].content}"])

chat = run(scripted(), tools, "Is it $5 or $6 for <b>nuts</b>?")
'''


@pytest.fixture(scope="module", params=os.environ.get("TOOLKIT_BROWSERS", "chromium").split())
def lab(tmp_path_factory, request):
    if not find_browser(request.param):
        (pytest.fail if REQUIRED else pytest.skip)(f"There is no {request.param} on PATH")
    expect.set_options(timeout=30_000)
    with Lab(tmp_path_factory.mktemp("lab"), request.param) as lab:
        yield lab


@pytest.fixture(scope="module")
def notebook(lab):
    page = lab.open(lab.write("live.ipynb", SET_UP), height=720)
    lab.run_all(page)
    page.set_default_timeout(30_000)
    return page


class Screen:
    """One Inspector on the page, named `inspector` in the kernel."""

    def __init__(self, lab, page, arguments):
        self._lab, self.page = lab, page
        lab.command(page, "notebook:clear-all-cell-outputs")
        source = f"inspector = Inspector({arguments})\nran.clear()\ninspector"
        self.root = lab.run_cell(page, source).locator(".tcl-host > .tcl")
        self.pane, self.now = self.root.locator(".tcl-pane"), self.root.locator(".tcl-now")
        expect(self.pane).to_be_visible()

    def button(self, name):
        return self.root.get_by_role("button", name=re.compile(f"^{name}")).first

    def field(self, label):
        named = self.page.get_by_text(label, exact=True)
        return self.root.locator("label", has=named).locator("input, select, textarea")

    def settle(self):
        expect(self.root).not_to_have_class(re.compile("tcl-busy"))

    def act(self, name, then):
        self.button(name).click()
        self.settle()
        expect(self.root).to_contain_text(then, use_inner_text=True)

    @contextmanager
    def busy_kernel(self):
        """Another cell runs for the whole block."""
        flag = self._lab.folder / "busy"
        flag.touch()
        source = "print('busy', flush=True)\nwhile Path('busy').exists(): time.sleep(0.05)"
        output = self._lab.add_cell(self.page, source)
        self.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
        expect(output).to_contain_text("busy")
        try:
            yield
            expect(self.root).to_have_class(re.compile("tcl-busy"))
        finally:
            flag.unlink()
        self.settle()

    def python(self, expression):
        output = self._lab.run_cell(self.page, f"print({expression})")
        # The output's box is in the page a moment before its text is.
        printed = output.locator(".jp-OutputArea-output").filter(has_text=re.compile(r"\S"))
        return printed.text_content().strip()

    def tab_to(self, control):
        for _ in range(30):
            if control.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {control}")


@pytest.fixture
def inspect(lab, notebook):
    return lambda arguments: Screen(lab, notebook, arguments)


@pytest.fixture(params=[0, 300], ids=["direct", "300 ms"])
def delay(request, notebook):
    notebook.evaluate(f"window.kernelDelay = {request.param}")
    yield request.param
    notebook.evaluate("window.kernelDelay = 0")


def test_stepping_and_the_three_depths(inspect):
    screen = inspect("chat, turn=1")
    expect(screen.now).to_contain_text("Is it $5 or $6 for <b>nuts</b>?")
    screen.button("Next ›").click()
    expect(screen.root).to_contain_text("Next: your code, step 3.")
    expect(screen.root.locator("[aria-current=step]")).to_contain_text("asks for a call")
    screen.button("Turns").click()
    expect(screen.now).to_contain_text("A stock toolu_1")
    screen.now.get_by_text("turn 2 JSON").click()
    expect(screen.now.get_by_text('"type": "tool_use"')).to_be_visible()
    screen.button("‹ Back").click()
    expect(screen.root).to_contain_text("Next: the model, step 2.")
    screen.button("JSON").click()
    expect(screen.pane).to_contain_text('"stop_reason": "tool_use"')


def test_what_was_sent_and_the_three_formats(inspect):
    screen = inspect("chat, view='sent'")
    expect(screen.pane).to_contain_text(re.compile(r"resent\s*Tool definitions"))
    screen.button("Three formats").click()
    titles = ("Chat Completions", "Responses", "Messages")
    boxes = [screen.now.get_by_text(title, exact=True).bounding_box() for title in titles]
    assert len({box["y"] for box in boxes}) == 1
    assert boxes[0]["x"] < boxes[1]["x"] < boxes[2]["x"]


def test_the_timeline_and_the_traceback(inspect):
    calls = "[sim.call('hurry', item='slow', seconds=60), sim.call('stock', item='')]"
    screen = inspect(f"run(scripted({calls}, 'Oh.'), tools, 'Go.'), view='timeline'")
    expect(screen.pane).to_contain_text("timed out")
    screen.button("Turns").click()
    screen.pane.get_by_text("Traceback (the model").click()
    expect(screen.pane.get_by_text("len(item)").first).to_be_visible()


def test_a_fault_deep_in_a_long_history_is_in_view_at_once(inspect):
    many = "run(scripted(both * 16, 'Done.'), tools, 'Go.').messages[:2]"
    small_talk = "[chat.messages[0], chat.messages[-1]] * 502"
    screen = inspect(f"{small_talk} + {many} + {small_talk}, view='turns'")
    expect(screen.root).to_contain_text("Turn 1,006 of 2,010")
    fault = screen.now.locator(".tcl-error").first
    expect(fault).to_contain_text(re.compile("unanswered-call.*Fix:", re.DOTALL))
    screen.root.scroll_into_view_if_needed()
    expect(fault).to_be_in_viewport()
    screen.button("JSON").click()
    expect(screen.pane.get_by_text("No request is on record")).to_be_in_viewport()


def test_a_repair_and_a_cut_are_marked_at_their_turns(inspect):
    twins = "[sim.call('stock', item=item, id='same') for item in ('nuts', 'pins')]"
    screen = inspect(f"run(scripted({twins}, sim.cut_off('There are')), tools, 'Go.'), turn=2")
    expect(screen.now).to_contain_text("Repaired.")
    screen.button("Next problem").click()
    expect(screen.now).to_contain_text(re.compile("Cut off.*Fix: Raise the token limit", re.DOTALL))


def test_a_double_click_sends_one_request_and_runs_each_tool_once(inspect):
    slow = "[sim.call('stock', item='nuts', seconds=1)]"
    screen = inspect(f"'Go.', scripted({slow}, 'Done.'), tools")
    for name, state in [("Send request 1", "1 []"), ("Run 1 call", "1 ['nuts']")]:
        # In one go: on a busy machine, Playwright's two clicks can be seconds apart.
        screen.button(name).evaluate("button => { button.click(); button.click() }")
        expect(screen.button(name)).to_be_hidden()
        screen.settle()
        assert screen.python("len(inspector.chat.exchanges), ran") == state


def test_an_exception_is_shown_and_the_run_goes_on(inspect):
    screen = inspect("'Go.', scripted(both, sim.http_error(400), 'Done.'), tools")
    screen.act("Run to the end", "Request 2 failed")
    expect(screen.root.locator(".tcl-notice")).to_contain_text("BadRequestError")
    screen.act("Send request 3", "Done.")
    assert screen.python("sorted(ran)") == "['nuts', 'pins']"


def test_what_if_and_back_into_python(inspect):
    screen = inspect("chat, scripted(), tools, view='whatif'")
    screen.field("to").fill("none at all")
    screen.act("Branch$", "the same in both")
    screen.act("Run to the end", "Saw none at all")
    expect(screen.pane).to_contain_text("Saw 1 nuts")
    screen.act("Branch as an error", "A fails")
    screen.field("Change").select_option(index=1)
    expect(screen.field("to")).to_have_value('{"item":"nuts"}')
    screen.field("to").fill('{"item":"ab"}')
    screen.act("Branch$", "Run 1 call")
    screen.act("Run 1 call", "2 ab")
    state = "sorted(r.content for r in inspector.chat.results), ran, inspector.original is chat"
    assert screen.python(state) == "['1 pins', '2 ab'] ['ab'] True"
    screen.field("Branch").select_option("Original")
    expect(screen.pane).to_contain_text("Saw 1 nuts")


def test_playing_the_model(inspect):
    screen = inspect("'How many?', tools=tools, view='play'")
    expect(screen.pane).to_contain_text("Count an item.")
    screen.field("item").fill("nuts")
    screen.act("Turns", "turn 1 JSON")
    screen.act("Play the model", "Count an item.")
    expect(screen.field("item")).to_have_value("nuts")
    screen.act("Add a parallel call", "Make 2 calls")
    screen.field("item").fill("pins")
    screen.field("seconds (optional)").fill("soon")
    screen.act("Make 2 calls", "Invalid arguments")
    expect(screen.root.locator(".tcl-notice .tcl-error")).to_be_in_viewport()
    expect(screen.field("seconds (optional)")).to_have_value("soon")
    screen.field("Or answer").fill("One nut.")
    screen.act("Answer", "answered")
    assert screen.python("inspector.chat.answer, ran") == "One nut. ['nuts']"


ORDERS = "[sim.call('order', item='nuts'), sim.call('order', item='pins')]"


def test_a_busy_kernel_is_asked_the_whole_question(inspect, delay):
    screen = inspect("model=scripted(), tools=tools")
    with screen.busy_kernel():
        screen.field("Question").press_sequentially("How many nuts?")
        screen.button("Ask").click()
    assert screen.python("inspector.chat.turns[0].text") == "How many nuts?"


def test_a_busy_kernel_approves_only_the_call_that_was_chosen(inspect, delay):
    screen = inspect(f"run(scripted({ORDERS}), tools, 'Go.'), tools=tools")
    with screen.busy_kernel():
        screen.button("Approve B").click()
    assert screen.python("[call.arguments for call in inspector.chat.waiting]").count("nuts") == 1
    with screen.busy_kernel():
        screen.button("Approve A").click()
        screen.field("Reason").first.press_sequentially("Too dear.")
        screen.button("Deny A").click()
    screen.act("Run 1 call and deny 1", "Too dear.")
    assert screen.python("ran") == "['pins']"


def test_the_keyboard_alone_drives_a_run_and_steps_through_it(inspect, delay):
    screen = inspect(f"model=scripted({ORDERS}, 'Done.'), tools=tools")
    keys = screen.page.keyboard

    def press(key, then):
        keys.press(key)
        screen.settle()
        expect(screen.root).to_contain_text(then, use_inner_text=True)

    screen.field("Question").focus()
    keys.type("Order both.")
    press("Enter", "Send request 1")
    press("Shift+Enter", "Send request 1")
    press("Enter", "needs approval")
    expect(screen.field("Reason").first).to_be_focused()
    keys.type("Too dear.")
    screen.tab_to(screen.button("Deny A"))
    press("Space", "denied")
    screen.tab_to(screen.button("Approve B"))
    press("Enter", "Run 1 call and deny 1")
    screen.tab_to(screen.button("Run to the end"))
    press("Enter", "Done.")
    screen.tab_to(screen.button("Turns"))
    press("Enter", "turn 4 JSON")
    screen.tab_to(screen.button("Save page"))
    press("Enter", "Saved.")
    screen.tab_to(screen.pane)
    expect(screen.pane).not_to_have_js_property("scrollTop", 0)
    keys.press("Home")
    expect(screen.pane).to_have_js_property("scrollTop", 0)
    screen.tab_to(screen.pane.get_by_text("turn 1 JSON"))
    press("Enter", '"role": "user"')
    screen.button("Next problem").focus()
    press("Enter", "Turn 3 of 4")
    screen.tab_to(screen.root.get_by_role("slider"))
    keys.press("ArrowLeft")
    press("ArrowLeft", "Turn 1 of 4")
    screen.tab_to(screen.button("Next ›"))
    press("Enter", "Turn 2 of 4")
    assert screen.python("ran, 'Too dear.' in inspector.chat.results[0].content") == "['pins'] True"


def test_keys_pressed_inside_stay_inside(inspect, delay):
    screen = inspect("'How many?', tools=tools, view='play'")
    keys, cells = screen.page.keyboard, screen.page.locator(".jp-Notebook .jp-CodeCell")
    before = cells.count()
    screen.field("item").fill("nuts")
    screen.button("Make 1 call").focus()
    keys.press("Enter")
    screen.settle()
    expect(screen.field("Call")).to_be_focused()
    keys.type("ma")
    for place in (screen.button("Play the model"), screen.root.locator(".tcl-next"), screen.pane):
        place.click()
        screen.settle()
        keys.type("mabddx")
    assert cells.count() == before
    expect(screen.root).to_be_visible()


@pytest.mark.parametrize("subshells", ["disabled", "perCommTarget"])
def test_a_tool_runs_on_the_thread_of_the_cells(lab, subshells):
    source = """
import threading
db = sqlite3.connect(":memory:")

@tools.add
def query():
    "Ask the database."
    print("Asking")
    return db.execute("select 6 * 7").fetchone()

@tools.add(timeout=900)
def wait():
    "Wait for a long time."
    Path("waiting").touch()
    time.sleep(600)

script = [[sim.call("query"), sim.call("hurry", item="slow", seconds=600)], sim.call("wait")]
receivers = []
"""
    lab.set("apputils-extension/kernels-settings", {"commsOverSubshells": subshells})
    page = lab.open(lab.write(f"{subshells}.ipynb", SET_UP, source))
    lab.set("apputils-extension/kernels-settings", {})
    lab.run_all(page)
    screen = Screen(lab, page, "'Go.', scripted(*script), tools")
    spy = "lambda *_: receivers.append(threading.current_thread() is threading.main_thread())"
    screen.python(f"inspector._screen.on_msg({spy})")
    screen.act("Send request", "Run 2 calls")
    screen.act("Run 2 calls", re.compile(r"Printed\s+Asking.*\[42\].*was stopped", re.DOTALL))
    screen.act("Send request", "Run 1 call")
    screen.button("Run 1 call").click()
    while not (lab.folder / "waiting").exists():
        screen.page.wait_for_timeout(100)
    (lab.folder / "waiting").unlink()
    lab.command(page, "notebook:interrupt-kernel")
    expect(screen.root.locator(".tcl-notice")).to_contain_text("Interrupted")
    # The first press may arrive before JupyterLab has made its subshell.
    assert screen.python("set(receivers[1:])") == str({subshells == "disabled"})
    page.close()


def test_a_saved_notebook_reopens_on_the_run_as_it_last_stood(lab, delay):
    name = lab.write(f"reopened-{delay}.ipynb", SET_UP, "Inspector('Go.', scripted(), tools)")
    page = lab.open(name)
    page.evaluate(f"window.kernelDelay = {delay}")
    lab.run_all(page)
    page.locator(".tcl-host").get_by_text("Run to the end").click()
    expect(page.locator(".tcl-pane")).to_contain_text("Saw 1 nuts")
    expect(page.locator(".tcl-still")).to_be_hidden()
    page.keyboard.press("Control+s")
    page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
    saved = (lab.folder / name).read_text(encoding="utf-8")
    assert ("Saw 1 nuts" in saved, "widget-view" in saved) == (True, False)

    def assert_only_the_still(page):
        still = page.locator(".tcl-still")
        expect(still).to_be_visible()
        expect(still).to_contain_text(re.compile("Saw 1 nuts.*Run the cell to bring the controls"))
        expect(page.locator(".tcl, .jupyter-widgets-disconnected")).to_have_count(0)
        expect(page.get_by_text("model not found")).to_have_count(0)

    session = "jupyterapp.shell.currentWidget.sessionContext"
    page.evaluate(f"async () => {{ await {session}.restartKernel() }}")
    assert_only_the_still(page)
    page.close()
    page = lab.open(name)
    assert_only_the_still(page)
    lab.run_all(page)
    expect(page.get_by_role("button", name="Run to the end")).to_be_visible()
    page.evaluate(f"async () => {{ await {session}.shutdown() }}")
    expect(page.locator(".tcl-still")).to_be_visible()
    page.close()


@pytest.mark.parametrize("width", [390, 700])
def test_no_view_overflows_a_narrow_pane(inspect, notebook, width):
    calls = "[sim.call('stock', item=f'東京 مرحبا {n}' + 'x' * 400) for n in range(32)]"
    notebook.set_viewport_size({"width": width, "height": 800})
    screen = inspect(f"run(scripted({calls}, 'Done.'), tools, 'Go.'), tools=tools, view='play'")
    for title in VIEWS.values():
        screen.act(title, title)
        for box in (screen.root, screen.pane):
            assert box.evaluate("e => e.scrollWidth - e.clientWidth") <= 1, title
        assert screen.root.bounding_box()["height"] < 700 or width == 390, title
    notebook.set_viewport_size({"width": 1280, "height": 720})


def test_a_saved_page_can_be_stepped_through_and_fetches_nothing(inspect, lab):
    screen = inspect("chat")
    screen.act("Save page", "Saved.")
    name = re.search(r"transcript-\d+\.html", screen.root.inner_text())[0]
    address, fetched = (lab.folder / name).as_uri(), []
    with screen.page.context.browser.new_page(viewport={"width": 390, "height": 800}) as page:
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(address)
        for label, shown in [
            ("‹ Back", "Turn 3 of 4"),
            ("‹ Back", "Next: your code, step 3."),
            ("JSON", "Request 1"),
            ("Next ›", "Request 2"),
            ("What was sent", "In request 2"),
            ("Timeline", "The batch took"),
            ("Three formats", "function_call_output"),
            ("Turns", "Is it $5 or $6 for <b>nuts</b>?"),
        ]:
            page.get_by_role("button", name=label, exact=True).click()
            expect(page.locator(".tcl")).to_contain_text(shown, use_inner_text=True)
            assert page.locator(".tcl-pane").evaluate("e => e.scrollWidth - e.clientWidth") <= 1
        expect(page.locator(".tcl-now:visible")).to_contain_text("sends 2 results back")
    assert set(fetched) <= {address}


def test_a_saved_notebook_keeps_every_style_and_every_dollar_without_a_kernel(lab):
    def price(item: str) -> str:
        """Price an item."""
        return f"$5 and $6 for {item}"

    tools = Registry([price])
    script = [[sim.call("price", item="nuts"), sim.call("missing")], "It is $5 and $6."]
    chat = run(Model("anthropic", script=script), tools, "Is it $5 or $6?", system="Be brief.")
    stills = [
        Inspector(chat, tools=tools, view=v)._repr_mimebundle_()[0]["text/html"] for v in VIEWS
    ]
    html = chat._repr_html_() + "".join(stills)
    output = nbformat.v4.new_output("display_data", {"text/html": html + "<p>$x$</p>"})
    saved = nbformat.read(lab.folder / lab.write("saved.ipynb", "chat"), 4)
    saved.cells[0].outputs = [output]
    nbformat.write(saved, lab.folder / "saved.ipynb")
    page = lab.open("saved.ipynb", theme="dark")
    shown = page.locator(".jp-RenderedHTML")
    expect(shown.locator("p mjx-container")).to_have_count(1)  # so MathJax has been over it
    expect(shown.locator("mjx-container")).to_have_count(1)
    styles = shown.locator(".mathjax_ignore, .mathjax_ignore [style]")
    kept = styles.evaluate_all("all => all.map(e => e.getAttribute('style'))")
    written = re.findall(r'style="([^"]*)"', html)
    assert [set(style.split(";")) - {""} for style in kept] == [
        set(style.split(";")) - {""} for style in written
    ]
    page.close()
