import json
import sys
from datetime import date
from pathlib import Path

import nbformat
import pytest
from live_server import CANARY

from toolkit import Model, Registry, doctor, run
from toolkit.cli import main
from toolkit.sim.service import Service

TODAY = date(2027, 1, 2)


def finding(subject):
    return next(f for f in doctor.report(TODAY).findings if f.subject == subject)


def test_a_fresh_install_is_ready():
    report = doctor.report(TODAY)
    assert report.ok, report
    for shown in (str(report), report._repr_html_()):
        assert all(word in shown for word in ("openai 3.", "Kernel", "Widgets", "simulated"))
        assert sys.prefix not in shown


def test_live_mode_names_the_server_and_the_keys_but_sends_and_shows_neither(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//me:hunter2@"))
    monkeypatch.setenv("TOOLKIT_OPENAI_MODEL", CANARY)
    shown = str(doctor.report(TODAY))
    assert f"OpenAI at 127.0.0.1:{server.server_port}" in shown and "OPENAI_API_KEY is set" in shown
    assert CANARY not in shown and "hunter2" not in shown and not server.seen


@pytest.mark.parametrize(
    ("values", "subject", "state", "fix"),
    [
        ({"TOOLKIT_LIVE": "1"}, "Mode", "problem", "OPENAI_API_KEY or ANTHROPIC_API_KEY"),
        ({"TOOLKIT_LIVE": "maybe"}, "Settings", "problem", "Set it to 1"),
        ({"TOOLKIT_LIVE": "1", "OPENAI_API_KEY": "k"}, "Anthropic key", "warning", "LIVE=openai"),
        ({"TOOLKIT_LIVE": "1", "OPENAI_BASE_URL": "localhost:1"}, "Settings", "problem", "http"),
        ({"TOOLKIT_OPENAI_MODEL": "gpt-4o"}, "OpenAI model", "warning", "TOOLKIT_OPENAI_MODEL"),
    ],
)
def test_each_fault_has_its_fix(monkeypatch, values, subject, state, fix):
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    assert finding(subject).state == state and fix in finding(subject).fix
    assert doctor.report(TODAY).ok is (state == "warning")


@pytest.mark.parametrize("model", ["claude-3-haiku-20240307", "claude-3-sonnet-20240229"])
def test_a_retired_model_stops_only_live_lessons(monkeypatch, model):
    monkeypatch.setenv("TOOLKIT_ANTHROPIC_MODEL", model)
    monkeypatch.setenv("ANTHROPIC_API_KEY", CANARY)
    assert finding("Anthropic model").state == "warning"
    assert run(Model("anthropic"), Registry(), "Hello").status == "answered"
    monkeypatch.setenv("TOOLKIT_LIVE", "anthropic")
    state, _, detail, fix = finding("Anthropic model")
    assert (state, detail) == ("problem", f"{model} has been retired")
    assert "TOOLKIT_ANTHROPIC_MODEL" in fix


def test_a_package_that_is_too_old_or_missing(monkeypatch):
    real = doctor._version
    changed = {"anthropic": "0.40.0", "ipywidgets": ""}
    monkeypatch.setattr(doctor, "_version", lambda name: changed.get(name, real(name)))
    monkeypatch.setattr(doctor.metadata, "requires", lambda _: ["anthropic>=2.25"])
    monkeypatch.setattr(doctor, "DISTRIBUTION", "pytest")
    assert finding("anthropic").detail == "0.40.0; the kit needs anthropic>=2.25"
    assert finding("Jupyter").state == "problem"


def test_a_kernel_of_another_python_and_a_missing_extension(monkeypatch):
    (folder := Path("kernels/python3")).mkdir(parents=True)
    spec = {
        "argv": [str(Path("other/python").resolve())],
        "display_name": "x",
        "language": "python",
    }
    (folder / "kernel.json").write_text(json.dumps(spec), encoding="utf-8")
    monkeypatch.setenv("JUPYTER_PATH", str(Path.cwd()))
    assert "ipykernel install" in finding("Kernel").fix
    monkeypatch.setattr("jupyter_core.paths.jupyter_path", lambda *_: [])
    assert finding("Widgets").state == "warning"


def test_a_setting_stays_text(monkeypatch):
    monkeypatch.setenv("TOOLKIT_OPENAI_MODEL", "<img src=x>")
    assert "&lt;img src=x&gt;" in doctor.report(TODAY)._repr_html_()


@pytest.mark.parametrize("content", [b"OPENAI_BASE_URL: x", b'A="open', "A=1".encode("utf-16")])
def test_an_unreadable_dotenv_is_a_problem(content, capsys):
    Path(".env").write_bytes(content)
    assert main(["doctor", "--send"]) == 1
    assert ".env" in finding("Settings").fix and "Not ready" in capsys.readouterr().out


def test_a_live_anthropic_key_is_told_of_the_workspace_setting(server, monkeypatch):
    assert "ANTHROPIC_WORKSPACE_ID is not set" in finding("Workspace").detail
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    assert finding("Workspace").detail == "ANTHROPIC_WORKSPACE_ID is set"


@pytest.mark.parametrize("model", ["gpt-6-astra", "openai.gpt-6-astra"])
def test_the_lessons_that_a_model_cannot_run_are_named(monkeypatch, model):
    Path("notebooks").mkdir()
    for name, code in {
        "00_start_here": 'Model("anthropic")',
        "01_kit": "Model('openai-chat')",
        "02_sdk": "client.chat.completions.create()",
        "03_responses": 'Model("openai-responses")',
    }.items():
        cells = [nbformat.v4.new_markdown_cell("openai-chat"), nbformat.v4.new_code_cell(code)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), f"notebooks/{name}.ipynb")
    Path("notebooks/04_damaged.ipynb").write_text("[", encoding="utf-8")
    assert doctor.report(TODAY).ok
    monkeypatch.setenv("TOOLKIT_OPENAI_MODEL", model)
    assert finding("Lessons").detail.endswith("lessons 01, 02")
    assert not doctor.report(TODAY).ok


def sent(capsys):
    status = main(["doctor", "--send"])
    return status, capsys.readouterr().out


def test_send_announces_and_makes_one_round_trip_for_each_format(server, capsys):
    before_any_request = []
    server.faults = [lambda: before_any_request.append(capsys.readouterr().out)]
    status, said = sent(capsys)
    assert f"127.0.0.1:{server.server_port}" in before_any_request[0]
    assert (status, len(server.seen), said.count("answered from its result")) == (0, 6, 3)
    assert "No request was sent" not in said


def test_send_tries_only_what_is_live(server, monkeypatch, capsys):
    monkeypatch.setenv("TOOLKIT_LIVE", "0")
    status, said = sent(capsys)
    assert (status, server.seen, "TOOLKIT_LIVE=1" in said) == (1, [], True)
    monkeypatch.setenv("TOOLKIT_LIVE", "anthropic")
    assert (sent(capsys)[0], len(server.seen)) == (0, 2)


@pytest.mark.parametrize(("refusal", "fix"), [(401, "_API_KEY"), (404, "_MODEL")])
def test_send_says_what_to_change_and_goes_on_to_the_next_format(server, capsys, refusal, fix):
    server.faults = [refusal]
    status, said = sent(capsys)
    assert (status, said.count("answered from its result")) == (1, 2)
    assert fix in said.partition("Fix:")[2].splitlines()[0] and CANARY not in said


def test_send_notices_a_model_that_calls_no_tool(server, capsys):
    server.service = Service(["About forty."])
    status, said = sent(capsys)
    assert (status, said.count("called no tool")) == (1, 3)
