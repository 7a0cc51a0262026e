"""Tool Calling Lab: the loop, the tool registry, a simulator and a view of every turn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolkit import sim
from toolkit.errors import ToolError, ToolkitError, recover
from toolkit.formats.values import Call, Result
from toolkit.loop import run, steps
from toolkit.model import Model, connect
from toolkit.registry import Registry
from toolkit.rules import check, explain_strict
from toolkit.settings import model_name
from toolkit.transcript import Transcript

if TYPE_CHECKING:
    from toolkit.inspector import Inspector
    from toolkit.recording import simulate, watch

__all__ = [
    "Call",
    "Inspector",
    "Model",
    "Registry",
    "Result",
    "ToolError",
    "ToolkitError",
    "Transcript",
    "check",
    "connect",
    "explain_strict",
    "model_name",
    "recover",
    "run",
    "sim",
    "simulate",
    "steps",
    "watch",
]


def __getattr__(name: str) -> Any:
    # ipywidgets is slow to import, and a script never needs it.
    if name == "Inspector":
        return import_module("toolkit.inspector").Inspector
    if name in ("simulate", "watch"):
        return getattr(import_module("toolkit.recording"), name)
    raise AttributeError(f"module 'toolkit' has no attribute {name!r}")
