"""Tools from an MCP server, over stdio or streamable HTTP, through the official package."""

import asyncio
import atexit
import math
import os
import re
import shlex
from base64 import b64decode
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from dataclasses import replace
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit
from weakref import WeakSet

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, ConnectionClosedError, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from toolkit import rules
from toolkit.errors import ToolError, ToolkitError
from toolkit.formats import APIS, wire_for
from toolkit.formats.base import PORTABLE_NAME
from toolkit.formats.jsontext import Json, as_text, canonical
from toolkit.formats.results import from_bytes
from toolkit.guards import keys

if TYPE_CHECKING:
    from toolkit.registry import Tool

_LOG_TAIL = 4000
# Process-wide: one connection for each server, so that running a cell again cannot pile them up.
_connections: dict[str, "_Connection"] = {}


class Server:
    """A server in use. `close()` ends it, as does `with`, unless another registry still uses it."""

    def __init__(
        self,
        command: str | Path,
        args: Sequence[str | Path],
        env: Mapping[str, str],
        headers: Mapping[str, str],
    ) -> None:
        if not all(isinstance(word, str | Path) for word in (command, *args)):
            raise ToolkitError(
                'Give the command word by word: add_mcp(sys.executable, "server.py").'
            )
        self.words = [str(word) for word in (command, *args)]
        self.url = self.words[0] if re.match("https?://", self.words[0]) else ""
        if (args or env) if self.url else headers:
            raise ToolkitError("A URL takes headers=. A command takes arguments and env=.")
        self.env, self.headers = dict(env), dict(headers)
        address = urlsplit(self.url)
        options = dict(pairwise(self.words))  # such as --api-key and its value
        for values in (headers, env, options):
            keys.remember_named(self, values)
        keys.remember(self, keys.find(" ".join(self.words)))
        self.label = keys.sendable(shlex.join(self.words))
        if self.url:  # without any password or query
            self.label = f"{address.scheme}://{address.netloc.split('@')[-1]}{address.path}"
        self._key = repr([self.words, self.env, self.headers, Path.cwd()])

    @contextmanager
    def starting(self, registry: object, timeout: float) -> Iterator[None]:
        """Connect. Only if the block succeeds does this replace an earlier connection."""
        self._connection = _Connection(self, timeout)
        self.name, self.listed = self._connection.name, self._connection.listed
        try:
            yield
        except BaseException:
            self._connection.close()
            raise
        self._registry = registry
        self._connection.users.add(registry)
        if earlier := _connections.get(self._key):
            self._connection.users |= earlier.users
        self.close()
        _connections[self._key] = self._connection

    def tools(
        self,
        make: Callable[..., "Tool"],
        only: Collection[str] | None,
        approval: bool | Collection[str] | None,
        prefix: str,
        earlier: Collection["Tool"],
    ) -> list["Tool"]:
        """The chosen tools. One that a service would refuse is left out, with a notice."""
        names = [tool.name for tool in self.listed]
        chosen = _named(names if only is None else only, names)
        guarded = _named(names if approval is True else approval or (), names)
        was_guarded = {tool.function.__qualname__ for tool in earlier if tool.approval}
        offered_names = _portable_names(names, prefix)
        tools = []
        for listed in self.listed:
            if listed.name not in chosen:
                continue
            call = self._caller(listed.name)
            stays_guarded = approval is not False and call.__qualname__ in was_guarded
            definition = {
                "name": offered_names[listed.name],
                "description": listed.description or "",
                "input_schema": listed.input_schema,
            }
            try:
                tool = make(definition, call, approval=listed.name in guarded or stays_guarded)
                tools.append(_where_accepted(tool))
            except ToolkitError as error:
                print(f"Tool {listed.name!r} is left out. {error}")
        return tools

    def offers(self, tool: "Tool") -> bool:
        return getattr(tool.function, "server_key", None) == self._key

    def _caller(self, name: str) -> Callable[..., Any]:
        async def call(**arguments: Any) -> list[Any] | str:
            if (connection := _connections.get(self._key)) is None:
                raise ToolError(
                    f"The MCP server {self.name!r} has been closed, so {name} did not run. "
                    "Tell the user to start it again."
                )
            return await connection.call(name, arguments)

        call.__qualname__ = f"{name} of `{self.label}`"
        vars(call)["server_key"] = self._key
        return call

    @property
    def log(self) -> str:
        """The end of what the server has written to its standard error."""
        return _connections.get(self._key, self._connection).log()

    def close(self) -> None:
        if connection := _connections.pop(self._key, None):
            connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        users = _connections.get(self._key, self._connection).users
        users.discard(self._registry)
        if not users:
            self.close()

    def __repr__(self) -> str:
        state = "" if self._key in _connections else ", closed"
        names = ", ".join(tool.name for tool in self.listed) or "no tools"
        return f"<MCP server {self.name!r}{state}: {names}>"


def _named(given: Collection[str], names: list[str]) -> set[str]:
    chosen = {given} if isinstance(given, str) else set(given)
    if unknown := sorted(chosen.difference(names)):
        raise ToolkitError(f"The server has no tool {unknown[0]!r}. It has: {', '.join(names)}.")
    return chosen


def _portable_names(names: list[str], prefix: str) -> dict[str, str]:
    """MCP allows names that the model APIs refuse: longer ones, and such as "files.read"."""
    portable = {name: prefix + name for name in names if PORTABLE_NAME.fullmatch(prefix + name)}
    for name in sorted(set(names) - portable.keys()):
        mended = re.sub(r"[^a-zA-Z0-9_-]", "_", prefix + name)
        if len(mended) > 64 or mended in portable.values():
            mended = f"{mended[:57]}_{sha256(name.encode()).hexdigest()[:6]}"
        portable[name] = mended
    return portable


def _where_accepted(tool: "Tool") -> "Tool":
    """One schema that a service refuses would make it refuse every request."""
    apis = []
    for api in APIS:
        wire = wire_for(api)
        try:
            problems = rules.check({"tools": [wire.write_tool(tool.offered(api))]}, api)
            faults = [problem.message for problem in problems if problem.severity == "error"]
        except ToolkitError as error:
            faults = [str(error)]
        if faults:
            print(f"Tool {tool.definition.name!r} is left out on {wire.TITLE}. {faults[0]}")
        else:
            apis.append(api)
    return replace(tool, apis=tuple(apis))


class _Connection:
    """The official client, held open on a loop of its own, since a kernel's loop is busy."""

    def __init__(self, server: Server, timeout: float) -> None:
        self._server = server
        self._stack = ExitStack()
        self.users: WeakSet[object] = WeakSet()  # the registries that offer its tools
        self._last_log = ""
        self._refusal = 0  # the HTTP status with which the server last turned a request away
        # A real file, as a kernel's stderr cannot be handed to a child process.
        self._log: Any = self._stack.enter_context(TemporaryFile("a+b"))  # noqa: SIM115
        self._portal = self._stack.enter_context(start_blocking_portal())
        ready: Future[Any] = Future()
        self._task = self._portal.start_task_soon(self._hold_open, ready)
        atexit.register(self.close)
        try:
            wait([ready, self._task], timeout, FIRST_COMPLETED)
            if not ready.done():
                raise ToolkitError(keys.sendable(self._why_not(timeout)))
        except BaseException:
            self.close()
            raise
        self._client: Client = ready.result()
        self.name = getattr(self._client.server_info, "name", "") or server.label

    async def _hold_open(self, ready: Future[Any]) -> None:
        server = self._server
        async with AsyncExitStack() as stack:
            if server.url:
                hooks = {"response": [self._note_refusal]}
                http = httpx2.AsyncClient(headers=server.headers, timeout=None, event_hooks=hooks)
                await stack.enter_async_context(http)
                transport = streamable_http_client(
                    server.url, http_client=http, keep_open_on_network_error=True
                )
            else:
                command, *args = server.words
                launch = StdioServerParameters(command=command, args=args, env=server.env)
                transport = stdio_client(launch, errlog=self._log)
            client = await stack.enter_async_context(Client(transport))
            page = await client.list_tools()
            self.listed: list[types.Tool] = list(page.tools)
            cursors = set()
            while page.next_cursor is not None and page.next_cursor not in cursors:
                cursors.add(page.next_cursor)
                page = await client.list_tools(cursor=page.next_cursor)
                self.listed += [tool for tool in page.tools if tool not in self.listed]
            ready.set_result(client)
            await anyio.sleep(math.inf)

    async def _note_refusal(self, response: httpx2.Response) -> None:
        self._refusal = response.status_code if response.status_code in (401, 403) else 0

    def _why_not(self, timeout: float) -> str:
        server = self._server
        error = self._task.exception() if self._task.done() else None
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        why = f"stopped ({error})" if error else f"was silent for {timeout:g} s"
        if self._refusal:
            return (
                f"{server.label} refused the token (HTTP {self._refusal}). "
                'Pass a valid one as headers={"Authorization": "Bearer ..."}.'
            )
        if server.url:
            return f"{server.label} {why}. Check that an MCP server is running at that address."
        if isinstance(error, OSError):
            return (
                f"Cannot run {server.words[0]!r}: {error.strerror}. Give the program and each "
                'argument separately: add_mcp(sys.executable, "server.py").'
            )
        wrote = f" It wrote:\n{log}" if (log := self.log().strip()) else ""
        return (
            f"`{server.label}` {why} before listing its tools. Check that it starts an "
            f"MCP server on stdio, as `server.run()` does.{wrote}"
        )

    async def call(self, name: str, arguments: Json) -> list[Any] | str:
        calling = asyncio.wrap_future(
            self._portal.start_task_soon(self._client.call_tool, name, arguments)
        )
        # Nobody can promise that a server stops, so a call counts as running until it answers.
        while not calling.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([calling])
        server = f"The MCP server {self.name!r}"
        try:
            result = calling.result()
        except (ConnectionClosedError, asyncio.CancelledError):
            raise ToolError(
                f"{server} has stopped, so the outcome of {name} is unknown. "
                "Do not retry. Tell the user to start the server again."
            ) from None
        except MCPError as error:
            why = f"the token (HTTP {self._refusal})" if self._refusal else f"the call: {error}"
            raise ToolError(f"{server} refused {why}") from None
        except RuntimeError as error:  # how the client reports output that fails its schema
            fault = str(error).partition("\n")[0]
            raise ToolError(f"{name} ran, but: {fault}. Do not repeat it; tell the user.") from None
        parts = _parts(result)
        text = "\n".join(part for part in parts if isinstance(part, str))
        if result.is_error:
            raise ToolError(text)
        return parts if any(isinstance(part, bytes) for part in parts) else text

    def log(self) -> str:
        if not self._log.closed:
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
            self._last_log = keys.sendable(self._log.read().decode(errors="replace"))
        return self._last_log

    def close(self) -> None:
        atexit.unregister(self.close)
        self.log()
        self._task.cancel()
        with suppress(RuntimeError):  # it is closed already
            self._portal.call(self._portal.stop, True)
        self._stack.close()


def _parts(result: types.CallToolResult) -> list[str | bytes]:
    """A result's text and pictures, and its structured data unless the text repeats that."""
    parts: list[str | bytes] = []
    for block in result.content:
        part: Any = getattr(block, "resource", block)
        data = b64decode(getattr(part, "data", None) or getattr(part, "blob", ""))
        if hasattr(part, "text"):
            parts.append(part.text)
        elif from_bytes(data):
            parts.append(data)
        else:
            parts.append(f"[{getattr(part, 'uri', None) or part.mime_type}: not included]")
    structured = result.structured_content
    if structured is not None:
        # The Python package wraps a plain value as {"result": ...}, and writes a list item by item.
        wrapped = isinstance(structured, dict) and structured.keys() == {"result"}
        value = structured["result"] if wrapped else structured
        texts = [canonical(part) for part in parts if isinstance(part, str)]
        items = [
            canonical(as_text(item)) for item in (value if isinstance(value, list) else [value])
        ]
        if not texts or (texts != items and canonical(as_text(structured)) not in texts):
            parts.append(as_text(structured))
    return parts
