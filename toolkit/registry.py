"""The tools on offer."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from toolkit import rules
from toolkit.errors import ToolError, ToolkitError
from toolkit.formats import WIRES, wire_for
from toolkit.formats.base import PORTABLE_NAME, read_tool
from toolkit.formats.jsontext import Json, dumps, loads, plain
from toolkit.formats.values import Call, Definition
from toolkit.tool import Tool

if TYPE_CHECKING:
    from toolkit.mcp import Server

F = TypeVar("F", bound=Callable[..., Any])
# With any of these, `properties` is not the whole list of arguments.
_OPENERS = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref")


class Registry:
    """Functions that a model may ask for. `timeout` is in seconds; None waits for ever."""

    def __init__(
        self,
        functions: Iterable[Callable[..., Any]] = (),
        *,
        strict: bool = False,
        timeout: float | None = 30,
        max_result_chars: int = 50_000,
    ) -> None:
        if not isinstance(functions, Iterable):
            raise ToolkitError("Registry takes a list of functions: Registry([my_tool]).")
        if not isinstance(max_result_chars, int) or max_result_chars < 1:
            raise ToolkitError(f"max_result_chars must be at least 1, not {max_result_chars!r}.")
        self.strict, self.timeout = strict, _seconds(timeout)
        self.max_result_chars = max_result_chars
        self._tools: dict[str, Tool] = {}
        self._encoded: dict[str, bytes] = {}
        for fn in functions:
            if (name := _origin(fn).__name__) in self._tools:
                raise ToolkitError(
                    f"Two tools are named {name!r}. Give one with add(fn, name=...)."
                )
            self.add(fn)

    @overload
    def add(self, fn: F, **options: Any) -> F: ...
    @overload
    def add(self, fn: None = None, **options: Any) -> Callable[[F], F]: ...
    def add(
        self,
        fn: Any = None,
        *,
        name: str | None = None,
        description: str | None = None,
        **options: Any,
    ) -> Any:
        """Offer a function, described by its signature and docstring. Returns it unchanged.

        Options: `strict`, `timeout` and `approval`; `name` and `description` replace its own.
        """
        from toolkit.schema import Signature

        if fn is None:
            return partial(self.add, name=name, description=description, **options)
        name = name or _origin(fn).__name__
        read = Signature(fn, name)
        described = read.description if description is None else description
        self._put(Definition(name, described, read.schema), read.schema, read.bind, fn, **options)
        return fn

    def add_schema(self, definition: Json, fn: F, **options: Any) -> F:
        """Offer a function under a hand-written definition, in any of the three shapes."""
        tool = read_tool(plain(definition))
        if tool is None:
            raise ToolkitError(
                "A tool definition needs a name, a description and its schema under "
                "'parameters' or 'input_schema'. Give a built-in tool as Model(tools=[...])."
            )
        if faults := rules.schema_faults(tool.schema):
            raise ToolkitError(
                f"The schema of tool {tool.name!r} cannot be used. {' '.join(faults)}"
            )
        strict = options.setdefault("strict", self.strict or tool.strict)
        _origin(fn)
        kinds = [p.kind for p in inspect.signature(fn).parameters.values()]
        takes_any = inspect.Parameter.VAR_KEYWORD in kinds or "properties" not in tool.schema
        stays_open = any(k in tool.schema for k in _OPENERS) or (kinds and takes_any and not strict)
        accepts = tool.schema | ({} if stays_open else {"additionalProperties": False})
        self._put(tool, accepts, lambda arguments: partial(fn, **arguments), fn, **options)
        return fn

    def add_mcp(self, command: str | Path, *args: str | Path, **options: Any) -> "Server":
        """Start an MCP server over stdio and offer its tools. See docs/mcp.md for the options."""
        from toolkit.mcp import add_tools

        return add_tools(self, command, *args, **options)

    def _put(
        self,
        definition: Definition,
        accepts: Json,
        binder: Callable[[Json], Callable[[], Any]],
        fn: Callable[..., Any],
        strict: bool | None = None,
        timeout: float | None = None,
        approval: bool | None = None,
    ) -> None:
        name = definition.name
        if not PORTABLE_NAME.fullmatch(name):
            raise ToolkitError(
                f"{name!r} cannot name a tool: use up to 64 ASCII letters, digits, '_' and '-'."
            )
        definition = replace(definition, strict=self.strict if strict is None else strict)
        if definition.strict and not any(_can_offer(definition, api) for api in WIRES):
            _offered(definition, next(iter(WIRES)))
        written = _origin(fn)
        author = f"{written.__module__}.{written.__qualname__}"
        if (old := self._tools.get(name)) and old.author != author:
            raise ToolkitError(
                f"The name {name!r} already belongs to {old.author}. Rename {author}, "
                "or start a new Registry."
            )
        seconds = _seconds(timeout) or self.timeout
        if approval is None:
            approval = any(getattr(f, "needs_approval", False) for f in (fn, written))
        self._tools[name] = Tool(definition, accepts, binder, author, seconds, approval)
        self._encoded.clear()
        if old:
            print(f"Tool {name!r} replaced with its new definition.")

    def schemas(self, api: str) -> list[Json]:
        """The list for a request's `tools` field."""
        return list(loads(self.encoded(api)))

    def encoded(self, api: str) -> bytes:
        if api not in self._encoded:
            write = wire_for(api).write_tool
            self._encoded[api] = dumps([write(_offered(tool.definition, api)) for tool in self])
        return self._encoded[api]

    def find(self, name: str) -> Tool:
        if name not in self._tools:
            available = ", ".join(self._tools) or "none"
            raise ToolError(f"There is no tool named {name!r}. Available tools: {available}.")
        return self._tools[name]

    def needing_approval(self, calls: Iterable[Call]) -> list[str]:
        """Nobody is asked to approve a call that could not run anyway."""
        ids = []
        for call in calls:
            with suppress(ToolError):
                if (tool := self.find(call.name)).approval:
                    tool.parse(call.arguments)
                    ids.append(call.id)
        return ids

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __repr__(self) -> str:
        return f"<Registry: {', '.join(self._tools) or 'no tools'}>"


def _origin(fn: Any) -> Any:
    from toolkit.schema import origin

    if not callable(fn):
        raise ToolkitError(f"A tool is a function, not {fn!r:.80}. Pass it without calling it.")
    if inspect.isasyncgenfunction(fn):
        raise ToolkitError(f"{fn.__name__} yields its results. Return them as a list instead.")
    try:
        inspect.signature(fn)
    except ValueError:
        raise ToolkitError(f"{fn!r} has no signature. Wrap it in a function of yours.") from None
    return origin(fn)


def _seconds(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise ToolkitError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
    return timeout


def _offered(tool: Definition, api: str) -> Definition:
    try:
        return replace(tool, schema=rules.make_strict(tool.schema, api)) if tool.strict else tool
    except ToolkitError as error:
        raise ToolkitError(f"Tool {tool.name!r} cannot be strict. {error}") from None


def _can_offer(tool: Definition, api: str) -> bool:
    with suppress(ToolkitError):
        return bool(_offered(tool, api))
    return False
