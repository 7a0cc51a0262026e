"""The two pytest plugins, run as a user would: on a project of their own, in another process."""

import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

OFFLINE = ["-p", "toolkit.offline"]
CHECKS = """
import asyncio, os, anthropic, openai
from toolkit import model_name, settings
for provider, known in settings.PROVIDERS.items():
    assert not settings.is_live(provider)
    assert model_name(provider) == known.default_model
assert "canary" not in str(settings.read()).lower()
assert "users-own" not in os.environ["TOOLKIT_STATE_DIR"]
ask = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 50}
ask["model"] = model_name("anthropic")
own = {"api_key": "hard-coded", "base_url": os.environ["GATEWAY"]}
replies = [
    anthropic.Anthropic().messages.with_raw_response.create(**ask),
    anthropic.Anthropic(**own).messages.with_raw_response.create(**ask),
    openai.OpenAI().responses.with_raw_response.create(model="any", input="Hi"),
    openai.OpenAI(**own).responses.with_raw_response.create(model="any", input="Hi"),
]
assert {reply.headers["x-toolkit-source"] for reply in replies} == {"simulated"}
"""
RUN = """
from toolkit import Model, Registry, run
run(Model("openai-chat", script=[{!r}]), Registry(), "Hi")
"""


def notebook(*cells):
    made = [nbformat.v4.new_code_cell(cell, execution_count=1) for cell in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=made), "mine.ipynb")


def run_pytest(*options, **settings):
    inherited = ("PYTHONSTARTUP", "TOOLKIT_ALLOW_LOOPBACK")
    env = {name: value for name, value in os.environ.items() if name not in inherited}
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", *options]
    return subprocess.run(command, env=env | settings, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(("plugin", "outcome"), [(OFFLINE, "2 passed"), ([], "AssertionError")])
def test_tests_and_kernels_reach_only_the_simulator(server, plugin, outcome):
    live = server.settings() | {"TOOLKIT_OPENAI_MODEL": "my-model"}
    Path(".env").write_text("".join(f"{name}={value}\n" for name, value in live.items()))
    notebook(CHECKS + "assert not any(map(settings.can_go_live, settings.PROVIDERS))")
    Path("conftest.py").write_text(CHECKS)
    Path("test_mine.py").write_text(f"def test_it():\n    exec({CHECKS!r}, {{}})")
    result = run_pytest(*plugin, GATEWAY=server.url, TOOLKIT_STATE_DIR="users-own")
    assert outcome in result.stdout + result.stderr
    assert not server.seen


def test_a_notebook_fails_for_a_changed_run_and_not_for_styling():
    cells = [RUN.format("Yes.")] * 3 + ['from IPython.display import HTML\nHTML("<b>Mine</b>")']
    notebook(*cells)
    assert run_pytest(*OFFLINE, "--accept-outputs").returncode == 0
    saved = nbformat.read("mine.ipynb", as_version=4)
    nbformat.validate(saved)
    restyled, changed, _, own = saved.cells
    for cell in (restyled, own):
        cell.outputs[0].data["text/html"] += '<hr style="color:red">'
    changed.source = RUN.format("No.")
    nbformat.write(saved, "mine.ipynb")
    report = run_pytest("-p", "toolkit.recording.outputs").stdout
    assert "mine.ipynb .F.F" in report, report


def test_an_error_is_not_accepted():
    notebook("1 / 0")
    before = Path("mine.ipynb").read_bytes()
    assert run_pytest(*OFFLINE, "--accept-outputs").returncode == 1
    assert Path("mine.ipynb").read_bytes() == before
