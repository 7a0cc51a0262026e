"""The tools on offer."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from toolkit import rules
from toolkit.errors import ToolError, ToolkitError
from toolkit.formats import APIS, wire_for
from toolkit.formats.base import PORTABLE_NAME, read_tool
from toolkit.formats.jsontext import Json, dumps, loads, plain
from toolkit.formats.values import Call, Definition
from toolkit.guards import identity
from toolkit.schema import Arguments, HandWritten, Signature

if TYPE_CHECKING:
    from toolkit.mcp import Server

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Tool:
    """A function, what the model is told about it, and how its calls run."""

    function: Callable[..., Any]
    definition: Definition
    arguments: Arguments
    timeout: float | None
    approval: bool
    concurrent: bool
    apis: tuple[str, ...] = APIS  # the formats that it is offered on
    added_at: identity.Place = field(default_factory=identity.current_place)

    @cached_property
    def author(self) -> str:
        """The function's module and qualified name."""
        return identity.full_name(self.function)

    def offered(self, api: str) -> Definition:
        """The definition as this format is sent it."""
        tool = self.definition
        try:
            return (
                replace(tool, schema=rules.make_strict(tool.schema, api)) if tool.strict else tool
            )
        except ToolkitError as error:
            raise ToolkitError(f"Tool {tool.name!r} cannot be strict. {error}") from None

    def parse(self, text: str) -> Json:
        """The arguments, if they fit the schema. No code of the user's runs here."""
        return self.arguments.parse(text, bool(self.definition.strict))

    def bind(self, text: str) -> Callable[[], Any]:
        """The function with these arguments filled in, ready to call."""
        return self.arguments.bind(self.parse(text), text)


class Registry:
    """Functions that a model may ask for.

    Args:
        functions: Tools to `add` now.
        strict: Have the service hold the model to each schema.
        timeout: Seconds before a call is stopped. None waits for ever.
        concurrent: Let calls overlap. Otherwise they run one at a time, in the model's order.
        max_result_chars: Where a long result is cut.
    """

    def __init__(
        self,
        functions: Iterable[Callable[..., Any]] = (),
        *,
        strict: bool = False,
        timeout: float | None = 30,
        concurrent: bool = False,
        max_result_chars: int = 50_000,
    ) -> None:
        if not isinstance(functions, Iterable):
            raise ToolkitError("Registry takes a list of functions: Registry([my_tool]).")
        if not isinstance(max_result_chars, int) or max_result_chars < 1:
            raise ToolkitError(f"max_result_chars must be at least 1, not {max_result_chars!r}.")
        self.strict = strict
        self.timeout = _seconds(timeout)
        self.concurrent = concurrent
        self.max_result_chars = max_result_chars
        self._tools: dict[str, Tool] = {}
        self._encoded: dict[str, bytes] = {}
        for fn in functions:
            if (name := _name_of(fn)) in self:
                raise ToolkitError(f"Two tools are named {name!r}. Use add(fn, name=...) for one.")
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
        strict: bool | None = None,
        timeout: float | None = None,
        approval: bool | None = None,
        concurrent: bool | None = None,
        **unknown: Any,
    ) -> Any:
        """Offer a function, described by its signature and docstring. Returns it unchanged.

        `name` and `description` replace its own; `strict`, `timeout` and `concurrent` replace the
        registry's. With `approval`, each call waits for a person, until `approval=False` is given.
        """
        _refuse_unknown(self.add, unknown)
        options: Json = {"timeout": timeout, "approval": approval, "concurrent": concurrent}
        if fn is None:
            return partial(self.add, name=name, description=description, strict=strict, **options)
        signature = Signature(fn, _name_of(fn) if name is None else name)
        if description is None:
            description = signature.description
        strict = self.strict if strict is None else strict
        definition = Definition(signature.name, description, signature.schema, strict)
        self._put([self._make(fn, definition, signature, **options)])
        return fn

    def add_schema(
        self,
        definition: Json,
        fn: F,
        *,
        strict: bool | None = None,
        timeout: float | None = None,
        approval: bool | None = None,
        concurrent: bool | None = None,
        **unknown: Any,
    ) -> F:
        """Offer a function under a hand-written definition, in any of the three shapes."""
        _refuse_unknown(self.add_schema, unknown)
        self._put([self._from_schema(definition, fn, strict, timeout, approval, concurrent)])
        return fn

    def add_mcp(
        self,
        command: str | Path,
        *args: str | Path,
        only: Collection[str] | None = None,
        approval: bool | Collection[str] | None = None,
        prefix: str = "",
        env: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        start_timeout: float = 60,
        strict: bool | None = None,
        timeout: float | None = None,
        concurrent: bool | None = None,
        **unknown: Any,
    ) -> "Server":
        """Offer the tools of an MCP server, given its URL or its command word by word.

        `only` and `approval` take the server's own names, and `prefix` goes before each. A
        command gets the variables in `env`, and a URL gets `headers`. If it fails, nothing changes.
        """
        from toolkit import mcp

        _refuse_unknown(self.add_mcp, unknown)
        seconds = _seconds(timeout)
        make = partial(self._from_schema, strict=strict, timeout=seconds, concurrent=concurrent)
        server = mcp.Server(command, args, env or {}, headers or {})
        with server.starting(self, start_timeout):
            tools = server.tools(make, only, approval, prefix, list(self))
            # With another `env` it is another server, unless it takes the same names.
            again = {(tool.definition.name, tool.author) for tool in tools}
            old = [t for t in self if server.offers(t) or (t.definition.name, t.author) in again]
            self._put(tools, dropping=old)
        return server

    def _from_schema(
        self,
        definition: Json,
        fn: Callable[..., Any],
        strict: bool | None = None,
        timeout: float | None = None,
        approval: bool | None = None,
        concurrent: bool | None = None,
    ) -> Tool:
        """A tool from a hand-written definition, not yet on offer."""
        _name_of(fn)
        if not (read := read_tool(plain(definition))):
            raise ToolkitError(
                "A tool definition needs a name, a description and its schema under "
                "'parameters' or 'input_schema'. Give a built-in tool as Model(tools=[...])."
            )
        if faults := " ".join(rules.schema_faults(read.schema)):
            raise ToolkitError(f"The schema of tool {read.name!r} cannot be used. {faults}")
        read = replace(read, strict=(self.strict or read.strict) if strict is None else strict)
        return self._make(fn, read, HandWritten(fn, read), timeout, approval, concurrent)

    def _make(
        self,
        fn: Callable[..., Any],
        definition: Definition,
        arguments: Arguments,
        timeout: float | None,
        approval: bool | None,
        concurrent: bool | None,
    ) -> Tool:
        name = definition.name
        if not PORTABLE_NAME.fullmatch(name):
            raise ToolkitError(
                f"{name!r} cannot name a tool: use up to 64 ASCII letters, digits, '_' and '-'."
            )
        if approval is None:
            marked = any(getattr(f, "needs_approval", False) for f in (fn, identity.origin(fn)))
            same = (tool for tool in self if tool.definition.name == name or tool.function == fn)
            approval = marked or any(tool.approval for tool in same)
        concurrent = self.concurrent if concurrent is None else concurrent
        seconds = _seconds(timeout) or self.timeout
        tool = Tool(fn, definition, arguments, seconds, approval, concurrent)
        _require_strict_somewhere(tool)
        return tool

    def _put(self, tools: Collection[Tool], dropping: Collection[Tool] = ()) -> None:
        """Offer all of these in place of `dropping` or, if a name is taken, change nothing."""
        dropped = {tool.definition.name for tool in dropping}
        new = {tool.definition.name: tool for tool in tools}
        replaced = [name for name in new if name in self and name not in dropped]
        for name in replaced:
            old, tool = self._tools[name], new[name]
            if not identity.replaces(tool.function, tool.added_at, old.function, old.added_at):
                owner = old.author if old.author != tool.author else f"another {old.author}"
                raise ToolkitError(
                    f"The name {name!r} already belongs to {owner}. Give this tool another with "
                    "name= (prefix= for an MCP server), or start a new Registry."
                )
        for name in dropped - new.keys():
            del self._tools[name]
        self._tools |= new
        self._encoded.clear()
        for name in replaced:
            print(f"Tool {name!r} replaced with its new definition.")

    def schemas(self, api: str) -> list[Json]:
        """The list for a request's `tools` field."""
        return list(loads(self.encoded(api)))

    def encoded(self, api: str) -> bytes:
        if api not in self._encoded:
            write = wire_for(api).write_tool
            offered = [tool.offered(api) for tool in self if api in tool.apis]
            self._encoded[api] = dumps([write(definition) for definition in offered])
        return self._encoded[api]

    def find(self, name: str) -> Tool:
        if name not in self:
            available = ", ".join(self._tools) or "none"
            raise ToolError(f"There is no tool named {name!r}. Available tools: {available}.")
        return self._tools[name]

    def needing_approval(self, calls: Iterable[Call]) -> list[str]:
        """The ids of the calls that wait for a person. An invalid call does not: it cannot run."""
        ids = []
        for call in calls:
            if call.hosted:
                ids.append(call.id)
            elif call.name in self and self._tools[call.name].approval:
                with suppress(ToolError):
                    self._tools[call.name].parse(call.arguments)
                    ids.append(call.id)
        return ids

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __repr__(self) -> str:
        return f"<Registry: {', '.join(self._tools) or 'no tools'}>"


def _name_of(fn: Any) -> str:
    """A function's name, once it is clear that it can be a tool."""
    if not callable(fn):
        raise ToolkitError(f"A tool is a function, not {fn!r:.80}. Pass it without calling it.")
    if inspect.isasyncgenfunction(fn):
        raise ToolkitError(f"{fn.__name__} yields its results. Return them as a list instead.")
    try:
        inspect.signature(fn)
    except ValueError:
        raise ToolkitError(f"{fn!r} has no signature. Wrap it in a function of yours.") from None
    return str(identity.origin(fn).__name__)


def _refuse_unknown(method: Callable[..., Any], unknown: Json) -> None:
    for name in unknown:
        parameters = inspect.signature(method).parameters.values()
        valid = ", ".join(p.name for p in parameters if p.kind is p.KEYWORD_ONLY)
        raise ToolkitError(f"{method.__name__} has no option {name!r}. Its options: {valid}.")


def _seconds(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise ToolkitError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
    return timeout


def _require_strict_somewhere(tool: Tool) -> None:
    """Refuse a strict tool now if no format can take it. Otherwise, only where it is sent."""
    refusals = []
    for api in APIS:
        try:
            tool.offered(api)
            return
        except ToolkitError as error:
            refusals.append(error)
    raise refusals[0]
