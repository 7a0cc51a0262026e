"""The preflight report: what is installed and set, with a fix for each fault."""

import json
import platform
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from importlib import metadata
from pathlib import Path
from textwrap import shorten
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from packaging.requirements import Requirement

from toolkit import Model, Registry, run, settings
from toolkit.course import folder as kit
from toolkit.errors import ToolkitError, next_steps
from toolkit.formats import APIS, wire_for
from toolkit.guards import keys
from toolkit.rules.models import formats_without_tools, retirement
from toolkit.templates import render

DISTRIBUTION = "tool-calling-lab"
_REINSTALL = "Run `python start.py` in the kit's folder, and use the JupyterLab that it opens."
_QUESTION = "What is the stock on shelf A1? Use the tool."


class Finding(NamedTuple):
    state: Literal["ok", "warning", "problem"]
    subject: str
    detail: str
    fix: str = ""


@dataclass(frozen=True, repr=False)
class Report:
    findings: tuple[Finding, ...]
    sent: bool = False

    @property
    def ok(self) -> bool:
        """Whether the lessons can run as things are set. A warning does not stop them."""
        return all(finding.state != "problem" for finding in self.findings)

    @property
    def verdict(self) -> str:
        if not self.ok:
            return "Not ready: fix each problem above."
        warned = any(finding.state == "warning" for finding in self.findings)
        ready = "Ready, but read each warning above." if warned else "Ready."
        return ready if self.sent else f"{ready} No request was sent."

    def lines(self) -> list[str]:
        lines = []
        for state, subject, detail, fix in self.findings:
            lines.append(f"{state:<8} {subject:<16} {detail}")
            if fix:
                lines.append(f"{'':<26}Fix: {fix}")
        return [*map(keys.redact, lines), "", self.verdict]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        return render("templates/doctor.html", report=self, redact=keys.redact)


def report(today: date | None = None) -> Report:
    """Check versions, kernel, widgets, mode, keys and models. Nothing is sent, and no key shown."""
    checks: dict[str, Iterator[Finding]] = {"Packages": _packages()}
    if not settings.IN_BROWSER:
        checks["Jupyter"] = _jupyter()
    checks["Settings"] = _settings(today or date.today())
    findings: list[Finding] = []
    for subject, check in checks.items():
        try:
            findings.extend(check)
        except ImportError as error:
            findings.append(Finding("problem", subject, f"{error.name} is missing", _REINSTALL))
        except ToolkitError as error:
            findings.append(Finding("problem", subject, "cannot be used", str(error)))
    return Report(tuple(findings))


def send(so_far: Report, announce: Callable[[str], None]) -> Report:
    """Add the outcome of one tool call, from question to answer, on each format that is live."""
    findings = []
    for wire in map(wire_for, APIS):
        if wire.PROVIDER in _usable():
            where = f"{settings.model_name(wire.PROVIDER)} at {_server(wire.PROVIDER)}"
            announce(keys.redact(f"{wire.TITLE}: sending two short requests to {where}."))
            findings.append(_round_trip(wire.API))
    if not findings:
        fix = "Set TOOLKIT_LIVE=1 and a key in .env. See docs/live.md."
        findings.append(Finding("problem", "Round trip", "nothing is live, so none was made", fix))
    return Report((*so_far.findings, *findings), sent=True)


def _round_trip(api: str) -> Finding:
    def count_stock(shelf: str) -> int:
        """Count the stock on a shelf, such as B2."""
        return 417

    title, provider = wire_for(api).TITLE, settings.PROVIDERS[wire_for(api).PROVIDER]
    try:
        chat = run(Model(api, timeout=120), Registry([count_stock]), _QUESTION, max_rounds=2)
    except Exception as error:  # each SDK has its own
        fix = " ".join(next_steps(error))
        fix = fix or f"Check {provider.model_setting} and {provider.url_setting} in .env."
        return Finding("problem", title, shorten(keys.redact(str(error)), 400), fix)
    fix = f"Set {provider.model_setting} to a model that is trained to call tools."
    if not chat.calls:
        fix += " A local server may need tool calling switched on."
        return Finding("problem", title, "the model replied, but called no tool", fix)
    if "417" not in (chat.answer or ""):
        return Finding("warning", title, "the model made a call, but did not use its result", fix)
    return Finding("ok", title, "the model called the tool, and answered from its result")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _packages() -> Iterator[Finding]:
    yield Finding("ok", "Python", platform.python_version())
    yield _installed("SDKs", "openai", "anthropic")
    if settings.IN_BROWSER:
        yield _installed("Widgets", "ipywidgets")
        yield Finding("ok", "Browser", "saved work stays in this browser; no threads or programs")
        return
    yield _installed("Jupyter", "jupyterlab", "ipykernel", "ipywidgets")
    declared = metadata.requires(DISTRIBUTION) if _version(DISTRIBUTION) else None
    for needed in map(Requirement, declared or ()):
        applies = not needed.marker or needed.marker.evaluate({"extra": ""})
        found = _version(needed.name)
        if applies and not (found and needed.specifier.contains(found, prereleases=True)):
            detail = f"{found or 'missing'}; the kit needs {needed.name}{needed.specifier}"
            yield Finding("problem", needed.name, detail, _REINSTALL)


def _installed(subject: str, *packages: str) -> Finding:
    listed = ", ".join(f"{name} {_version(name) or 'missing'}" for name in packages)
    if all(map(_version, packages)):
        return Finding("ok", subject, listed)
    return Finding("problem", subject, listed, _REINSTALL)


def _jupyter() -> Iterator[Finding]:
    from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
    from jupyter_core.paths import jupyter_path

    fix = "Run `python -m ipykernel install --sys-prefix` with the kit's Python."
    try:
        program = KernelSpecManager().get_kernel_spec("python3").argv[0]
    except (NoSuchKernel, ValueError, IndexError):
        yield Finding("problem", "Kernel", "Jupyter has no usable python3 kernel", fix)
        return
    # Jupyter starts a bare "python" as its own. Links are not followed: every venv has one.
    bare = program in ("python", "python3", f"python3.{sys.version_info.minor}")
    if bare or Path(shutil.which(program) or "").parent == Path(sys.executable).parent:
        yield Finding("ok", "Kernel", "python3 uses this Python")
    else:
        yield Finding("warning", "Kernel", "python3 starts another Python, not this one", fix)
    folders = jupyter_path("labextensions", "@jupyter-widgets", "jupyterlab-manager")
    if any(Path(folder).is_dir() for folder in folders):
        yield Finding("ok", "Widgets", "the JupyterLab extension is installed")
    else:
        detail = "no JupyterLab extension, so the Inspector's buttons may not appear"
        yield Finding("warning", "Widgets", detail, _REINSTALL)


def _settings(today: date) -> Iterator[Finding]:
    keys.refresh()  # A key may have been pasted after the wrong name.
    live = [provider for provider in settings.PROVIDERS if settings.is_live(provider)]
    if usable := _usable():
        servers = [f"{settings.PROVIDERS[name].title} at {_server(name)}" for name in usable]
        yield Finding("ok", "Mode", f"live: {' and '.join(servers)}")
    elif live:
        names = " or ".join(settings.PROVIDERS[provider].key_settings[0] for provider in live)
        fix = f"Put {names} in .env, or set TOOLKIT_LIVE=0."
        yield Finding("problem", "Mode", "live, but there is no key", fix)
    else:
        yield Finding("ok", "Mode", "simulated: no request leaves this machine")
    for provider in settings.PROVIDERS:
        yield _key(provider, needed=provider in live and provider not in usable)
        yield _model(provider, today)
        yield from _lessons_left_out(provider)
    if "anthropic" in usable:
        unset = "is not set; a key that has no workspace of its own needs it"
        state = "is set" if "ANTHROPIC_WORKSPACE_ID" in settings.read() else unset
        yield Finding("ok", "Workspace", f"ANTHROPIC_WORKSPACE_ID {state}")


def _usable() -> list[str]:
    """The providers that are switched to live, and have a key or a server of their own."""
    live = filter(settings.is_live, settings.PROVIDERS)
    return list(filter(settings.can_go_live, live))


def _server(provider: str) -> str:
    known, values = settings.PROVIDERS[provider], settings.read()
    try:
        address = urlsplit(values.get(known.url_setting, f"https://{known.host}"))
    except ValueError:
        address = urlsplit("")
    if address.scheme not in ("http", "https") or not address.hostname:
        raise ToolkitError(f"{known.url_setting} must be an address that starts with http(s)://.")
    return address.netloc.rpartition("@")[2]


def _key(provider: str, needed: bool) -> Finding:
    known, values = settings.PROVIDERS[provider], settings.read()
    subject = f"{known.title} key"
    if name := next((name for name in known.key_settings if name in values), None):
        return Finding("ok", subject, f"{name} is set")
    if needed and (usable := _usable()):
        fix = f"Put it in .env, or set TOOLKIT_LIVE={usable[0]}."
        return Finding("warning", subject, f"{known.key_settings[0]} is not set", fix)
    return Finding("ok", subject, "not set" if needed else "not set, and not needed")


def _model(provider: str, today: date) -> Finding:
    known, name = settings.PROVIDERS[provider], settings.model_name(provider)
    subject, day = f"{known.title} model", retirement(name)
    if day is None:
        return Finding("ok", subject, name)
    such_as = "" if retirement(known.default_model) else f", such as {known.default_model}"
    fix = f"Set {known.model_setting} in .env to a current model{such_as}."
    if day > today:
        return Finding("warning", subject, f"{name} retires on {day}", fix)
    if provider in _usable() and known.url_setting not in settings.read():
        return Finding("problem", subject, f"{name} has been retired", fix)
    return Finding("warning", subject, f"{name} has been retired; offline lessons still run", fix)


def _lessons_left_out(provider: str) -> Iterator[Finding]:
    """The simulator refuses what the service does, so this holds offline too."""
    known, name = settings.PROVIDERS[provider], settings.model_name(provider)
    for api in formats_without_tools(name):
        # A lesson uses a format through the kit, or through the SDK's own method.
        method = wire_for(api).PATH.removeprefix("/v1").strip("/").replace("/", ".")
        uses = re.compile(rf"\b{api}\b|\.{method}\.")
        lessons = sorted((kit.current() or kit.ROOT).glob("notebooks/*.ipynb"))
        numbers = [path.stem.split("_")[0] for path in lessons if uses.search(_code(path))]
        detail = f"{name} takes no tools on {wire_for(api).TITLE}, so cells fail in lessons "
        fix = f"For those lessons, set {known.model_setting} to {known.default_model}."
        if numbers:
            yield Finding("problem", "Lessons", detail + ", ".join(numbers), fix)


def _code(lesson: Path) -> str:
    with suppress(ValueError, KeyError, TypeError):  # a damaged lesson has none
        cells = json.loads(lesson.read_bytes())["cells"]
        return "".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    return ""
