"""Telling one function from another of the same name, and from itself in a cell run again."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from types import CodeType, FrameType
from typing import Any, NamedTuple

Function = Callable[..., Any]


class Place(NamedTuple):
    """The top-level code that is running and, in JupyterLab, its cell and that cell's run."""

    code: CodeType | None
    cell_id: str | None = None
    execution: int | None = None


def current_place() -> Place:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    code = frame.f_code if frame else None
    with suppress(LookupError, AttributeError):  # outside a kernel
        shell = sys.modules["IPython"].get_ipython()
        return Place(code, shell.get_parent()["metadata"]["cellId"], shell.execution_count)
    return Place(code)


def origin(fn: Function) -> Any:
    """What the user wrote, under any decorators and partials."""
    fn = inspect.unwrap(fn)
    if isinstance(fn, partial):
        return origin(fn.func)
    return fn if hasattr(fn, "__name__") else type(fn)


def full_name(fn: Function) -> str:
    written = origin(fn)
    return f"{written.__module__}.{getattr(written, '__qualname__', written.__name__)}"


def replaces(new: Function, place: Place, old: Function, old_place: Place) -> bool:
    """Whether `new` is the same tool again, and not a second instance, closure or partial."""
    if full_name(new) != full_name(old):
        return False
    same_instance = getattr(new, "__self__", None) is getattr(old, "__self__", None)
    if same_instance and inspect.unwrap(new) == inspect.unwrap(old):
        return True
    if _code(new) is not _code(old):  # it has been defined again
        return True
    if place.cell_id and place.cell_id == old_place.cell_id:
        return place.execution != old_place.execution
    return place.code is not old_place.code and place.code == old_place.code


def fingerprint(fn: Function) -> str:
    """The same in every process: its name, its code, and any text that it was set up with."""
    code = _code(fn)
    values = [*getattr(code, "co_consts", ()), *getattr(fn, "keywords", {}).values()]
    values += getattr(getattr(fn, "__self__", fn), "__dict__", {}).values()
    with suppress(ValueError):  # a variable that is not yet assigned
        values += [cell.cell_contents for cell in getattr(origin(fn), "__closure__", None) or ()]
    texts = [value for value in values if isinstance(value, str)]
    return sha256(ascii([full_name(fn), getattr(code, "co_code", b""), texts]).encode()).hexdigest()


def _code(fn: Function) -> Any:
    return getattr(origin(fn), "__code__", origin(fn))
