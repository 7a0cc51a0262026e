"""The Inspector in real JupyterLab. All the tests share one lab, one page and one kernel."""

import os
import re
from importlib.util import find_spec

import nbformat
import pytest

from toolkit import Inspector, Model, Registry, run, sim
from toolkit.inspector.inspector import DOUBLE_CLICK_SECONDS, VIEWS

REQUIRED = os.environ.get("TOOLKIT_REQUIRE_BROWSER") == "1"
if not REQUIRED and not find_spec("playwright"):
    pytest.skip("Playwright is not installed: pip install playwright", allow_module_level=True)

from lab import Lab, find_browser  # noqa: E402
from playwright.sync_api import expect  # noqa: E402

SET_UP = '''
import time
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


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    if not find_browser():
        (pytest.fail if REQUIRED else pytest.skip)("There is no Chromium or Chrome on PATH")
    expect.set_options(timeout=30_000)
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="module")
def notebook(lab):
    page = lab.open(lab.write("live.ipynb", SET_UP))
    lab.run_all(page)
    page.set_default_timeout(30_000)
    return page


class Screen:
    """One Inspector on the page, named `inspector` in the kernel."""

    def __init__(self, lab, page, arguments):
        self._lab, self.page = lab, page
        lab.command(page, "notebook:clear-all-cell-outputs")
        source = f"inspector = Inspector({arguments})\nran.clear()\ninspector"
        self.root = lab.run_cell(page, source).locator(".tcl")
        self.pane, self.now = self.root.locator(".tcl-pane"), self.root.locator(".tcl-now")
        expect(self.pane).to_be_visible()

    def button(self, name):
        return self.root.get_by_role("button", name=re.compile(f"^{name}")).first

    def field(self, label):
        return self.root.get_by_label(label, exact=True).filter(visible=True)

    def settle(self):
        """Wait out the kernel, and then the time in which a press counts as a double click."""
        expect(self.root).not_to_have_class(re.compile("tcl-busy"))
        self.page.wait_for_timeout(DOUBLE_CLICK_SECONDS * 1000 + 200)

    def act(self, name, then):
        self.button(name).click()
        expect(self.root).to_contain_text(then, use_inner_text=True)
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
    expect(screen.pane.get_by_text("len(item)")).to_be_visible()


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
    screen.act("Add a parallel call", "Make 2 calls")
    screen.field("item").fill("pins")
    screen.field("seconds (optional)").fill("soon")
    screen.act("Make 2 calls", "Invalid arguments")
    screen.field("Or answer").fill("One nut.")
    screen.act("Answer", "answered")
    assert screen.python("inspector.chat.answer, ran") == "One nut. ['nuts']"


def test_the_keyboard_alone_drives_a_run_and_steps_through_it(inspect):
    orders = "[sim.call('order', item='nuts'), sim.call('order', item='pins')]"
    screen = inspect(f"model=scripted({orders}, 'Done.'), tools=tools")
    keys = screen.page.keyboard

    def press(key, then):
        keys.press(key)
        expect(screen.root).to_contain_text(then, use_inner_text=True)
        screen.settle()

    screen.field("Question").focus()
    keys.insert_text("Order both.")
    press("Enter", "Send request 1")
    press("Enter", "needs approval")
    expect(screen.field("Call")).to_be_focused()
    for key in ("Space", "ArrowDown", "Enter"):  # JupyterLab takes the arrows of a closed menu
        keys.press(key)
    expect(screen.root.locator(".tcl-drive")).to_contain_text('{"item":"pins"}')
    screen.tab_to(screen.field("Reason"))
    keys.type("Too dear.")
    screen.tab_to(screen.button("Deny"))
    press("Space", "denied")
    screen.tab_to(screen.button("Approve"))
    press("Enter", "Run 2 calls")
    screen.tab_to(screen.button("Run to the end"))
    press("Enter", "Done.")
    expect(screen.root.get_by_role("slider")).to_have_attribute("aria-valuenow", "4.0")
    screen.tab_to(screen.button("Turns"))
    press("Enter", "turn 4 JSON")
    screen.tab_to(screen.button("Save page"))
    press("Enter", "Saved.")
    scroller = screen.pane.locator(".tcl-scroll")
    screen.tab_to(scroller)
    expect(scroller).not_to_have_js_property("scrollTop", 0)
    keys.press("PageUp")
    expect(scroller).to_have_js_property("scrollTop", 0)
    screen.tab_to(screen.pane.get_by_text("turn 1 JSON"))
    press("Enter", '"role": "user"')
    screen.button("Next problem").focus()
    press("Enter", "Turn 3 of 4")
    screen.tab_to(screen.root.get_by_role("slider"))
    press("ArrowLeft", "Turn 2 of 4")
    screen.tab_to(screen.button("‹ Back"))
    press("Space", "Turn 1 of 4")
    screen.tab_to(screen.button("Next ›"))
    press("Enter", "Turn 2 of 4")
    assert screen.python("ran, 'Too dear.' in inspector.chat.results[1].content") == "['nuts'] True"


def test_no_view_overflows_a_narrow_pane(inspect, notebook):
    calls = "[sim.call('stock', item=f'東京 مرحبا {n}' + 'x' * 400) for n in range(32)]"
    notebook.set_viewport_size({"width": 700, "height": 800})
    screen = inspect(f"run(scripted({calls}, 'Done.'), tools, 'Go.'), tools=tools, view='play'")
    content, scroller = (screen.pane.locator(c) for c in (".widget-html-content", ".tcl-scroll"))
    for title in VIEWS.values():
        before = content.inner_html()
        screen.button(title).click()
        notebook.wait_for_function(
            "([e, old]) => e.innerHTML !== old", arg=[content.element_handle(), before]
        )
        for box in (screen.root, scroller):
            assert box.evaluate("e => e.scrollWidth - e.clientWidth") <= 1, title
        assert screen.root.bounding_box()["height"] < 700, title
    notebook.set_viewport_size({"width": 1280, "height": 800})


def test_a_saved_page_opens_by_itself_and_fetches_nothing(inspect, lab):
    screen = inspect("chat")
    screen.act("Save page", "Saved.")
    name = re.search(r"transcript-\d+\.html", screen.root.inner_text())[0]
    address, fetched = (lab.folder / name).as_uri(), []
    with screen.page.context.browser.new_page() as page:
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(address)
        expect(page.get_by_text("Is it $5 or $6 for <b>nuts</b>?").first).to_be_visible()
    assert fetched == [address]


def test_a_saved_notebook_keeps_every_style_and_every_dollar_without_a_kernel(lab):
    def price(item: str) -> str:
        """Price an item."""
        return f"$5 and $6 for {item}"

    tools = Registry([price])
    script = [[sim.call("price", item="nuts"), sim.call("missing")], "It is $5 and $6."]
    chat = run(Model("anthropic", script=script), tools, "Is it $5 or $6?", system="Be brief.")
    stills = [Inspector(chat, tools=tools, view=v)._repr_mimebundle_()["text/html"] for v in VIEWS]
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
