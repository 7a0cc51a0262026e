"""A static server for the built site, and Chromium as a learner who can reach nothing else."""

import json
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

PATIENCE = 300_000  # milliseconds
# To a browser, this name is like a laptop's address in a classroom: not a secure origin.
CLASSROOM = "classroom.test"
ONLY_LOOPBACK = f"MAP {CLASSROOM} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
PANEL = "window.lesson"  # the notebook that is being driven


class Files(SimpleHTTPRequestHandler):
    """`python -m http.server`, counting the bytes that it sends."""

    def copyfile(self, source, outputfile):
        content = source.read()
        self.server.bytes_sent.append(len(content))
        outputfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder: Path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        server.bytes_sent = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chrome"))), None)
    with sync_playwright() as playwright:
        options = [f"--host-resolver-rules={ONLY_LOOPBACK}", "--no-proxy-server"]
        with playwright.chromium.launch(executable_path=program, args=options) as browser:
            yield browser


class Visitor:
    """One browser profile. `asked_for` has every address that its pages and workers requested."""

    def __init__(self, browser):
        self.context = browser.new_context(viewport={"width": 1280, "height": 900})
        self.context.set_default_timeout(PATIENCE)
        self.asked_for = []
        self.context.on("request", lambda request: self.asked_for.append(request.url))
        self.page = self.context.new_page()
        self.page.on("dialog", lambda dialog: dialog.accept())

    def visit(self, address):
        self.page.goto(address, wait_until="commit")
        self.wait_for_notebook()
        self.wait_for_kernel()

    def wait_for_notebook(self, path=""):
        """Wait until this notebook is open, or any if none is named, and drive it from now on."""
        script = f"""path => {{
            const panels = [...(window.jupyterapp?.shell.widgets("main") ?? [])];
            {PANEL} = panels.find(one => one.context?.isReady && one.context.path.endsWith(path));
            return Boolean({PANEL});
        }}"""
        self.page.wait_for_function(script, arg=path, polling=100)
        self.page.evaluate(f"jupyterapp.shell.activateById({PANEL}.id)")

    def wait_for_kernel(self):
        self.page.wait_for_function(f"Boolean({PANEL}.sessionContext.session?.kernel)", polling=100)
        self.finish(f"{PANEL}.sessionContext.session.kernel.info")

    def finish(self, promise):
        """Wait for a promise in the page. Playwright's `evaluate` would wait for ever."""
        patience = f"new Promise((_, fail) => setTimeout(fail, {PATIENCE}, 'No answer'))"
        self.page.evaluate(f"async () => {{ await Promise.race([{promise}, {patience}]) }}")

    def command(self, name, **arguments):
        self.finish(f"jupyterapp.commands.execute({json.dumps(name)}, {json.dumps(arguments)})")

    def open(self, path):
        """Open a notebook on the running kernel, emptied: starting another takes much longer."""
        kernel = f"{PANEL}.sessionContext.session.kernel"
        self.finish(f"{kernel}.requestExecute({{code: '%reset -f'}}).done")
        self.command(
            "docmanager:open", path=path, kernel={"id": self.page.evaluate(f"{kernel}.id")}
        )
        self.wait_for_notebook(path)
        self.wait_for_kernel()

    def cells(self):
        return self.page.evaluate(f"{PANEL}.model.toJSON().cells")

    def run_cells(self, indexes):
        """Run these cells in turn. Returns the notebook's cells as they then stand."""
        for index in indexes:
            self.page.evaluate(f"index => {{ {PANEL}.content.activeCellIndex = index }}", index)
            self.command("notebook:run-cell")
        return self.cells()

    def run_to(self, text):
        """Run the code cells up to the first that has this text. Returns that cell."""
        code = {n: cell for n, cell in enumerate(self.cells()) if cell["cell_type"] == "code"}
        last = next(n for n, cell in code.items() if text in cell["source"])
        return self.run_cells(n for n in code if n <= last)[last]

    def run(self, source):
        """Add a cell at the end and run it. Returns what it printed."""
        add = f"source => {{ {PANEL}.model.sharedModel.addCell({{cell_type: 'code', source}}) }}"
        self.page.evaluate(add, source)
        outputs = self.run_cells([len(self.cells()) - 1])[-1]["outputs"]
        assert not errors(outputs), errors(outputs)
        return "".join("".join(output.get("text", "")) for output in outputs).strip()


def errors(outputs):
    failed = [output for output in outputs if output["output_type"] == "error"]
    return ["\n".join([error["evalue"], *error["traceback"]])[-2500:] for error in failed]
