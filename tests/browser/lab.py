"""JupyterLab on loopback, under Chromium or Firefox.

    with Lab(folder) as lab:
        page = lab.open("lesson.ipynb", theme="dark")
        lab.run_all(page)
        lab.screenshot(page, "lesson.png")

From a shell: python tests/browser/lab.py NOTEBOOK PICTURE.png [--dark] [--no-run] [--width N]
"""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import nbformat
from playwright.sync_api import sync_playwright

BROWSERS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome", "chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
PATIENCE = 180  # seconds
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
    # Every cell stays in the page, so that it can be found and photographed.
    "notebook-extension/tracker": {"windowingMode": "none", "scrollPastEnd": False},
}


# Holds each message to and from a kernel for `window.kernelDelay` milliseconds, keeping the order.
_SLOW_LINK = """{
    const send = WebSocket.prototype.send;
    const onmessage = Object.getOwnPropertyDescriptor(WebSocket.prototype, 'onmessage');
    const link = () => {
        let queue = Promise.resolve();
        return deliver => {
            const due = new Promise(go => window.kernelDelay ? setTimeout(go, kernelDelay) : go());
            queue = queue.then(() => due).then(deliver).catch(console.error);
        };
    };
    const [up, down] = [link(), link()];
    WebSocket.prototype.send = function (data) { up(() => send.call(this, data)) };
    Object.defineProperty(WebSocket.prototype, 'onmessage', {
        set(handle) { onmessage.set.call(this, event => down(() => handle?.call(this, event))) },
    });
}"""


def find_browser(kind="chromium"):
    return next(filter(None, map(shutil.which, BROWSERS[kind])), None)


class Lab:
    """Serves `folder`. It saves nothing unasked, and keeps its settings in a temporary folder."""

    def __init__(self, folder, browser="chromium"):
        self._kind = browser
        self.folder = Path(folder).resolve()
        self._token = secrets.token_hex(16)

    def __enter__(self):
        with ExitStack() as stack:
            self._home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self._url = self._start_server(stack)
            playwright = stack.enter_context(sync_playwright())
            # This channel drives an ordinary Firefox, over WebDriver BiDi.
            channel = "moz-firefox" if self._kind == "firefox" else None
            launch = getattr(playwright, self._kind).launch
            self._browser = launch(executable_path=find_browser(self._kind), channel=channel)
            stack.callback(self._browser.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _start_server(self, stack):
        for name, values in _SETTINGS.items():
            self.set(name, values)
        folders = {
            "JUPYTER_CONFIG_DIR": "config",
            "JUPYTER_DATA_DIR": "data",
            "JUPYTER_RUNTIME_DIR": "runtime",
            "JUPYTERLAB_SETTINGS_DIR": "settings",
            "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
            "IPYTHONDIR": "ipython",
        }
        env = os.environ | {name: str(self._home / part) for name, part in folders.items()}
        env |= {"JUPYTER_TOKEN": self._token, "TOOLKIT_LIVE": "0"}
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", "")])
        command = [
            *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
            *("--ip=127.0.0.1", "--port=0", f"--ServerApp.root_dir={self.folder}"),
            "--LabApp.expose_app_in_browser=True",
            "--LabApp.extension_manager=readonly",
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]
        log = self._home / "server.log"
        output = stack.enter_context(log.open("wb"))
        server = subprocess.Popen(command, env=env, stdout=output, stderr=output)
        stack.callback(server.wait, PATIENCE)
        stack.callback(server.terminate)
        deadline = time.monotonic() + PATIENCE
        while server.poll() is None and time.monotonic() < deadline:
            for info in self._home.glob("runtime/jpserver-*.json"):
                if (text := info.read_text(encoding="utf-8")).rstrip().endswith("}"):
                    return f"http://127.0.0.1:{json.loads(text)['port']}"
            time.sleep(0.2)
        raise RuntimeError(f"JupyterLab did not start:\n{log.read_text(encoding='utf-8')}")

    def set(self, plugin, values):
        path = self._home / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values), encoding="utf-8")

    def write(self, name, *sources):
        """Make a notebook of code cells."""
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, self.folder / name)
        return name

    def open(self, name, theme="light", width=1280, height=800, scale=1):
        """Open a notebook as it was saved, untrusted. Returns Playwright's page."""
        self.set("apputils-extension/themes", {"theme": f"JupyterLab {theme.title()}"})
        size = {"width": width, "height": height}
        page = self._browser.new_page(viewport=size, device_scale_factor=scale)
        page.set_default_timeout(PATIENCE * 1000)
        page.add_init_script(_SLOW_LINK)
        workspace = f"lab/workspaces/w{secrets.token_hex(4)}"
        page.goto(f"{self._url}/{workspace}/tree/{quote(name)}?token={self._token}")
        page.wait_for_selector(".jp-NotebookPanel .jp-Cell")
        page.wait_for_selector("#jupyterlab-splash", state="detached")
        page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        return page

    def command(self, page, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        page.evaluate(script, [name, arguments])

    def run_all(self, page):
        """Run every cell, and wait for the last one and for the widgets."""
        self.wait_for_kernel(page)
        self.command(page, "notebook:run-all-cells")
        page.wait_for_function("!document.body.textContent.includes('Loading widget...')")

    def wait_for_kernel(self, page):
        kernel = "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel"
        page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'")
        page.evaluate(f"async () => {{ await {kernel}.info }}")

    def run_cell(self, page, source):
        """Add a cell at the end and run it. Returns a locator for its output."""
        output = self.add_cell(page, source)
        self.command(page, "notebook:run-cell")
        return output

    def add_cell(self, page, source):
        script = """source => {
            const notebook = jupyterapp.shell.currentWidget.content;
            notebook.model.sharedModel.addCell({cell_type: 'code', source});
            notebook.activeCellIndex = notebook.widgets.length - 1;
            notebook.deselectAll();
            return notebook.activeCellIndex;
        }"""
        index = page.evaluate(script, source)
        return page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-OutputArea")

    def screenshot(self, page, path, slice_height=1600):
        """Photograph the whole notebook, as path-1.png, path-2.png... Returns their paths."""
        size, path, paths = page.viewport_size, Path(path), []
        page.set_viewport_size(size | {"height": slice_height})
        scroller = page.locator(".jp-Notebook .jp-WindowedPanel-outer")
        page.wait_for_timeout(500)
        whole, visible = scroller.evaluate("e => [e.scrollHeight, e.clientHeight]")
        for number, top in enumerate(range(0, max(1, whole - 40), visible - 40), 1):
            scroller.evaluate("(e, top) => { e.scrollTop = top }", top)
            page.wait_for_timeout(200)
            paths.append(path.with_stem(f"{path.stem}-{number}"))
            scroller.screenshot(path=paths[-1])
        page.set_viewport_size(size)
        return paths


def main():
    parser = argparse.ArgumentParser(description="Photograph a notebook in JupyterLab.")
    parser.add_argument("notebook", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--no-run", action="store_true", help="show the saved outputs")
    parser.add_argument("--width", type=int, default=1280)
    options = parser.parse_args()
    with Lab(options.notebook.parent) as lab:
        page = lab.open(options.notebook.name, "dark" if options.dark else "light", options.width)
        if not options.no_run:
            lab.run_all(page)
        print(*lab.screenshot(page, options.picture), sep="\n")


if __name__ == "__main__":
    main()
