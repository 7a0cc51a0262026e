"""The parts of the site's builder that need no download."""

import re
import runpy
import subprocess
import sys
from importlib import import_module

import jsonschema_rs
import pytest

from toolkit import Registry, ToolError, ToolkitError
from toolkit.course.folder import ROOT

WEBSITE = ROOT / "website"
IN_BROWSER = runpy.run_path(str(WEBSITE / "validator.py"))["validator_for"]


@pytest.fixture
def downloads(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(WEBSITE)
    module = import_module("downloads")
    monkeypatch.setattr(module, "CACHE", tmp_path / "cache")
    return module


def pins(path):
    return re.findall(r"^([\w-]+)==(\S+)(.*)", path.read_text(encoding="utf-8"), re.MULTILINE)


def test_the_site_has_the_kits_own_releases_each_with_a_hash():
    tested = {name: version for name, version, _ in pins(ROOT / "requirements.txt")}
    for name, version, rest in pins(WEBSITE / "browser.txt") + pins(WEBSITE / "jupyterlite.txt"):
        assert re.match(r" --hash=sha256:\w{64}", rest), name
        assert "#" in rest or version == tested.get(name, version), "Run website/pin.py"


def test_a_wheel_that_was_changed_is_refused(downloads, monkeypatch, tmp_path, capfd):
    (tmp_path / "doit-0.37.0-py3-none-any.whl").write_bytes(b"something else")
    (tmp_path / "pins.txt").write_text(f"doit==0.37.0 --hash=sha256:{'0' * 64}", encoding="utf-8")
    monkeypatch.setattr(downloads, "HERE", tmp_path)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(ToolkitError, match="download failed"):
        downloads.wheels("pins.txt")
    assert "DO NOT MATCH THE HASHES" in capfd.readouterr().err


def test_a_pyodide_that_was_changed_is_refused(downloads, monkeypatch):
    def fetch(package, scratch, folder):
        for name in downloads.PYODIDE["sha256"]:
            (folder / name).write_bytes(b"something else")

    monkeypatch.setattr(downloads, "_with_npm", fetch)
    monkeypatch.setattr(downloads, "_with_deno", fetch)
    with pytest.raises(ToolkitError, match="SHA-256"):
        downloads.pyodide()


@pytest.mark.parametrize(("target", "said"), [(".", "empty folder"), ("docs/site", "inside")])
def test_a_folder_with_other_files_is_left_alone(tmp_path, target, said):
    (tmp_path / ".originals").mkdir()
    (tmp_path / "index.html").write_text("mine", encoding="utf-8")
    command = [sys.executable, WEBSITE / "build.py", target]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert (result.returncode, said in result.stderr) == (1, True)
    assert (tmp_path / "index.html").read_text(encoding="utf-8") == "mine"


SCHEMA = {
    "type": "object",
    "properties": {
        "size": {"anyOf": [{"$ref": "#/$defs/Size"}, {"type": "null"}]},
        "counts": {"type": "array", "items": {"type": "integer", "minimum": 1}},
    },
    "required": ["counts"],
    "additionalProperties": False,
    "$defs": {"Size": {"enum": ["small", "large"]}},
}


@pytest.fixture(params=[jsonschema_rs.validator_for, IN_BROWSER], ids=["installed", "browser"])
def add(request, monkeypatch):
    monkeypatch.setattr(jsonschema_rs, "validator_for", request.param)

    def added(schema):
        tools = Registry()
        tools.add_schema(
            {"name": "pack", "description": "Pack.", "input_schema": schema}, lambda **given: given
        )
        return tools.find("pack")

    return added


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ('{"counts": [1], "size": "huge"}', 'size: "huge" is not one of "small", "large"'),
        ('{"counts": [1, 0]}', "counts.1: 0 is less than the minimum of 1"),
        ('{"counts": [true]}', "counts.0: .* is not of type"),
        ("{}", "counts. is a required property"),
        ('{"counts": [], "colour": 1}', "'colour' was unexpected"),
    ],
)
def test_both_validators_name_the_same_fault(add, arguments, said):
    assert add(SCHEMA).parse('{"counts": [2], "size": null}')["counts"] == [2]
    with pytest.raises(ToolError, match=said):
        add(SCHEMA).parse(arguments)


@pytest.mark.parametrize(
    "part", [{"type": "str"}, {"$ref": "#/$defs/Gone"}, {"$ref": "other.json"}, {"pattern": "("}]
)
def test_both_validators_refuse_a_broken_schema(add, part):
    with pytest.raises(ToolkitError):
        add({"type": "object", "properties": {"a": part}})
