"""Tool Calling Lab: the loop, the tool registry, a simulator and a view of every turn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolkit.errors import ToolError, ToolkitError, recover
from toolkit.formats.values import Call, Result
from toolkit.loop import run, steps
from toolkit.model import Model, connect
from toolkit.registry import Registry
from toolkit.settings import model_name
from toolkit.transcript import Transcript

if TYPE_CHECKING:
    from toolkit import sim
    from toolkit.inspector import Inspector
    from toolkit.recording import simulate, watch
    from toolkit.rules import check, explain_strict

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

# Loaded when first used, so that a plain run loads only the helper.
_HOMES = {
    "Inspector": "inspector",
    "check": "rules",
    "explain_strict": "rules",
    "simulate": "recording",
    "watch": "recording",
}


def __getattr__(name: str) -> Any:
    if name == "sim":
        return import_module("toolkit.sim")
    if name in _HOMES:
        return getattr(import_module(f"toolkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'toolkit' has no attribute {name!r}")
