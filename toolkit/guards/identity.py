"""Telling one function from another of the same name, and from itself in a cell run again."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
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
    unwrap = partial(inspect.unwrap, stop=lambda fn: isinstance(fn, partial))
    if same_instance and unwrap(new) == unwrap(old):
        return True
    if code_of(new) is not code_of(old):  # it has been defined again
        return True
    if place.cell_id and place.cell_id == old_place.cell_id:
        return place.execution != old_place.execution
    return place.code is not old_place.code and place.code == old_place.code


def code_of(fn: Function) -> Any:
    return getattr(origin(fn), "__code__", origin(fn))
