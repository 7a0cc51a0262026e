"""A real hub from hub/, and two learners in a browser.

It makes and removes two Unix accounts, so it runs only as root and on request:
TOOLKIT_HUB=/opt/tool-calling-lab pytest tests/test_hub.py -s
"""

import os
import secrets
import shutil
import socket
import subprocess
import time

import psutil
import pytest

from toolkit.course.folder import ROOT

HUB = os.environ.get("TOOLKIT_HUB", "")
KEY = "sk-instructor-0123456789abcdef"
pytestmark = pytest.mark.skipif(not HUB, reason="TOOLKIT_HUB does not name hub/install's folder")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def passwords():
    # The second name is as long as a name can be.
    names = [f"t{secrets.token_hex(4)}", f"t{secrets.token_hex(16)}"[:32]]
    printed = subprocess.check_output([ROOT / "hub/add-learners", *names], encoding="utf-8")
    made = dict(map(str.split, printed.splitlines()))
    yield made
    for name in made:
        subprocess.run(["userdel", "--remove", name], check=True)


@pytest.fixture
def address(passwords, tmp_path):
    address = f"http://127.0.0.1:{free_port()}"
    command = [
        *(f"{HUB}/bin/jupyterhub", "-f", ROOT / "hub/jupyterhub_config.py"),
        f"--JupyterHub.bind_url={address}",
        f"--JupyterHub.hub_port={free_port()}",
        f"--ConfigurableHTTPProxy.api_url=http://127.0.0.1:{free_port()}",
    ]
    environment = {"PATH": f"{HUB}/bin:{os.environ['PATH']}", "OPENAI_API_KEY": KEY}
    log = tmp_path / "hub.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as hub,
    ):
        try:
            while b"is now running" not in log.read_bytes():
                assert hub.poll() is None, log.read_text(encoding="utf-8")
                time.sleep(0.2)
            yield address
        finally:
            hub.terminate()


def log_in(browser, address, name, password):
    page = browser.new_page(base_url=address)
    page.set_default_timeout(180_000)
    page.goto("/")
    page.fill("[name=username]", name)
    page.fill("[name=password]", password)
    page.click("#login_submit")
    return page


def run_lesson_then(page, source):
    """Add a cell and run all. Jupyter gets to it only if every cell before it succeeds."""
    page.wait_for_selector("#jp-main-statusbar >> text=Idle")
    page.click(".jp-Notebook-footer")
    page.locator(".jp-mod-active .cm-content").fill(f"{source}\nprint('finished', 6 * 7)")
    page.click(".lm-MenuBar-itemLabel:text-is('Run')")
    page.click(".lm-Menu-itemLabel:text-is('Run All Cells')")
    return page.locator(".jp-OutputArea", has_text="finished 42").inner_text()


def list_files(page, owner):
    """The status of a request for the owner's files, with this browser's login."""
    return page.goto(f"/user/{owner}/api/contents/notebooks").status


def test_two_learners_run_a_lesson_and_are_kept_apart(passwords, address):
    from playwright.sync_api import sync_playwright

    first, second = passwords
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        refused = log_in(browser, address, first, passwords[second])
        assert "Invalid username or password" in refused.inner_text(".login_error")

        pages = {name: log_in(browser, address, name, word) for name, word in passwords.items()}
        for name, other in ((first, second), (second, first)):
            probe = f"!id -un; env; ls ~{other}/course {HUB}/hub ~/course"
            seen = run_lesson_then(pages[name], probe)
            assert seen.split()[0] == name
            assert KEY not in seen
            assert seen.count("Permission denied") == 2
            assert "pytest.ini" in seen
            assert [list_files(pages[name], owner) for owner in (name, other)] == [200, 403]

        for process in psutil.process_iter(["username"]):
            if process.info["username"] in passwords:
                print(process.username(), process.name(), process.memory_info().rss >> 20, "MiB")
