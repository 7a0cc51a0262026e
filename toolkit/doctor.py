"""The preflight report: what is installed and set, with a fix for each fault. It sends nothing."""

import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from html import escape
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from toolkit import settings
from toolkit.errors import ToolkitError
from toolkit.guards import keys
from toolkit.rules.models import retirement

DISTRIBUTION = "tool-calling-lab"
_SHOWN = {"SDKs": ("openai", "anthropic"), "Jupyter": ("jupyterlab", "ipykernel", "ipywidgets")}
_REINSTALL = "Run `python start.py` in the kit's folder, and use the JupyterLab that it opens."
_TINTS = {"ok": "46,160,67", "warning": "210,153,34", "problem": "248,81,73"}


class Finding(NamedTuple):
    state: Literal["ok", "warning", "problem"]
    subject: str
    detail: str
    fix: str = ""


@dataclass(frozen=True, repr=False)
class Report:
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        """Whether the lessons can run as things are set. A warning does not stop them."""
        return all(finding.state != "problem" for finding in self.findings)

    @property
    def _verdict(self) -> str:
        return "Ready. No request was sent." if self.ok else "Not ready: fix each problem above."

    def __repr__(self) -> str:
        lines = [
            f"{state:<8} {subject:<16} {detail}" + (f"\n{'':<26}Fix: {fix}" if fix else "")
            for state, subject, detail, fix in self.findings
        ]
        return "\n".join([*lines, "", self._verdict])

    def _repr_html_(self) -> str:
        cell = '<td style="text-align:left;vertical-align:top">'
        rows = "".join(
            f'<tr>{cell}<span style="padding:1px 8px;border-radius:9px;'
            f'background:rgba({_TINTS[state]},0.25)">{state}</span></td>'
            f"{cell}<b>{escape(subject)}</b></td>{cell}{escape(detail)}"
            f"{f'<br><b>Fix:</b> {escape(fix)}' if fix else ''}</td></tr>"
            for state, subject, detail, fix in self.findings
        )
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f'<table style="margin-left:0;table-layout:auto;font-size:inherit">{rows}</table>'
            f"<p>{self._verdict}</p></div>"
        )


def report(today: date | None = None) -> Report:
    """Check versions, kernel, widgets, mode, keys and models. No key's value is ever shown."""
    checks: dict[str, Callable[[], Iterator[Finding]]] = {
        "Packages": _packages,
        "Kernel": _kernel,
        "Widgets": _widgets,
        "Settings": partial(_settings, today or date.today()),
    }
    findings = []
    for subject, check in checks.items():
        try:
            findings += list(check())
        except ImportError as error:
            findings.append(Finding("problem", subject, f"{error.name} is missing", _REINSTALL))
        except ToolkitError as error:
            findings.append(Finding("problem", subject, "cannot be used", str(error)))
    hidden = keys.redact
    return Report(tuple(f._replace(detail=hidden(f.detail), fix=hidden(f.fix)) for f in findings))


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _packages() -> Iterator[Finding]:
    from packaging.requirements import Requirement

    yield Finding("ok", "Python", platform.python_version())
    for subject, packages in _SHOWN.items():
        listed = ", ".join(f"{name} {_version(name) or 'missing'}" for name in packages)
        whole = all(map(_version, packages))
        yield Finding("ok" if whole else "problem", subject, listed, "" if whole else _REINSTALL)
    declared = metadata.requires(DISTRIBUTION) if _version(DISTRIBUTION) else None
    for needed in map(Requirement, declared or ()):
        applies = not needed.marker or needed.marker.evaluate({"extra": ""})
        found = _version(needed.name)
        if applies and not (found and needed.specifier.contains(found, prereleases=True)):
            detail = f"{found or 'missing'}; the kit needs {needed.name}{needed.specifier}"
            yield Finding("problem", needed.name, detail, _REINSTALL)


def _kernel() -> Iterator[Finding]:
    from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel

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


def _widgets() -> Iterator[Finding]:
    from jupyter_core.paths import jupyter_path

    folders = jupyter_path("labextensions", "@jupyter-widgets", "jupyterlab-manager")
    if any(Path(folder).is_dir() for folder in folders):
        yield Finding("ok", "Widgets", "the JupyterLab extension is installed")
    else:
        detail = "no JupyterLab extension, so the Inspector's buttons may not appear"
        yield Finding("warning", "Widgets", detail, _REINSTALL)


def _settings(today: date) -> Iterator[Finding]:
    values = settings.read()
    # A key may have been pasted after the wrong name.
    keys.refresh()
    live = [provider for provider in settings.PROVIDERS if settings.is_live(provider)]
    usable = [provider for provider in live if settings.can_go_live(provider)]
    servers = [f"{settings.PROVIDERS[p].title} at {_server(p, values)}" for p in usable]
    if usable:
        yield Finding("ok", "Mode", f"live: {' and '.join(servers)}")
    elif live:
        names = " or ".join(settings.PROVIDERS[provider].key_settings[0] for provider in live)
        fix = f"Put {names} in .env, or set TOOLKIT_LIVE=0."
        yield Finding("problem", "Mode", "live, but there is no key", fix)
    else:
        yield Finding("ok", "Mode", "simulated: no request leaves this machine")
    for provider, known in settings.PROVIDERS.items():
        yield _key(known, values, provider in live and provider not in usable, usable)
        yield _model(provider, provider in usable and known.url_setting not in values, today)


def _server(provider: str, values: dict[str, str]) -> str:
    known = settings.PROVIDERS[provider]
    try:
        address = urlsplit(values.get(known.url_setting, f"https://{known.host}"))
    except ValueError:
        address = urlsplit("")
    if address.scheme not in ("http", "https") or not address.hostname:
        raise ToolkitError(f"{known.url_setting} must be an address that starts with http(s)://.")
    return address.netloc.rpartition("@")[2]


def _key(
    known: settings.Provider, values: dict[str, str], needed: bool, usable: list[str]
) -> Finding:
    subject = f"{known.title} key"
    if name := next((name for name in known.key_settings if name in values), None):
        return Finding("ok", subject, f"{name} is set")
    if needed and usable:
        fix = f"Put it in .env, or set TOOLKIT_LIVE={usable[0]}."
        return Finding("warning", subject, f"{known.key_settings[0]} is not set", fix)
    return Finding("ok", subject, "not set" if needed else "not set, and not needed")


def _model(provider: str, on_service: bool, today: date) -> Finding:
    known, name = settings.PROVIDERS[provider], settings.model_name(provider)
    subject, day = f"{known.title} model", retirement(name)
    if day is None:
        return Finding("ok", subject, name)
    such_as = "" if retirement(known.default_model) else f", such as {known.default_model}"
    fix = f"Set {known.model_setting} in .env to a current model{such_as}."
    if day > today:
        return Finding("warning", subject, f"{name} retires on {day}", fix)
    if on_service:
        return Finding("problem", subject, f"{name} has been retired", fix)
    return Finding("warning", subject, f"{name} has been retired; offline lessons still run", fix)
