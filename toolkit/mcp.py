"""Tools from an MCP server: its definitions go into a registry, and calls go to its process."""

import asyncio
import atexit
import math
import os
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Protocol, Self

import anyio
from anyio.from_thread import start_blocking_portal
from mcp import Client, ConnectionClosedError, MCPError, StdioServerParameters, stdio_client
from mcp.types import CallToolResult, Tool

from toolkit.errors import ToolError, ToolkitError
from toolkit.formats.jsontext import Json, as_text
from toolkit.guards.keys import sendable

_LOG_TAIL = 4000
# One process for each command, so that running a cell again cannot pile them up.
_running: dict[str, "_Process"] = {}


class _Registry(Protocol):
    def add_schema(self, definition: Json, fn: Any, **options: Any) -> Any: ...


def add_tools(
    registry: _Registry,
    command: str | Path,
    *args: str | Path,
    env: Mapping[str, str] | None = None,
    only: Collection[str] | None = None,
    prefix: str = "",
    approval: bool | Collection[str] = False,
    start_timeout: float = 60,
    **options: Any,
) -> "Server":
    """Start an MCP server and offer its tools, or `only` some. The same command restarts it.

    `approval` is True for all its tools, or names some. `options` are `timeout` and `strict`.
    """
    if not all(isinstance(word, str | Path) for word in (command, *args)):
        raise ToolkitError('Give the command word by word: add_mcp(sys.executable, "server.py").')
    launch = StdioServerParameters(
        command=str(command), args=list(map(str, args)), env=dict(env or {}), cwd=Path.cwd()
    )
    server = Server(launch, start_timeout)
    try:
        names = [tool.name for tool in server.listed]
        chosen = _named(names if only is None else only, names)
        guarded = _named(names if approval is True else approval or (), names)
        for tool in server.listed:
            if tool.name in chosen:
                # MCP allows names that the model APIs refuse, such as "files.read".
                name = re.sub(r"[^a-zA-Z0-9_-]", "_", prefix + tool.name)
                about = {"name": name, "description": tool.description or ""}
                registry.add_schema(
                    about | {"input_schema": tool.input_schema},
                    server.caller(tool.name),
                    approval=tool.name in guarded,
                    **options,
                )
    except BaseException as error:
        server.close()
        error.add_note("The server was stopped. only=[...] leaves tools out; prefix= renames them.")
        raise
    return server


def _named(given: Collection[str], names: list[str]) -> set[str]:
    chosen = {given} if isinstance(given, str) else set(given)
    if unknown := sorted(chosen.difference(names)):
        raise ToolkitError(f"The server has no tool {unknown[0]!r}. It has: {', '.join(names)}.")
    return chosen


class Server:
    """A running server. `close()` stops it, as does leaving its `with` block or Python."""

    def __init__(self, launch: StdioServerParameters, start_timeout: float) -> None:
        self._key, self._command = launch.model_dump_json(), _command_line(launch)
        self.close()
        self._process = _running[self._key] = _Process(launch, start_timeout)
        self.name, self.listed = self._process.name, self._process.listed

    @property
    def log(self) -> str:
        """The end of what the server has written to its standard error."""
        return _running.get(self._key, self._process).log()

    def caller(self, name: str) -> Callable[..., Any]:
        async def call(**arguments: Any) -> str:
            if (process := _running.get(self._key)) is None:
                raise ToolError(
                    f"The MCP server {self.name!r} has been closed, so {name} did not run. "
                    "Tell the user to start it again."
                )
            return await process.call(name, arguments)

        # The registry tells by this name a restarted server from another with the same tool.
        call.__qualname__ = f"{name} of `{self._command}`"
        return call

    def close(self) -> None:
        if process := _running.pop(self._key, None):
            process.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "" if self._key in _running else ", closed"
        names = ", ".join(tool.name for tool in self.listed) or "no tools"
        return f"<MCP server {self.name!r}{state}: {names}>"


class _Process:
    """The official client, held open on a loop of its own, since a kernel's loop is busy."""

    def __init__(self, launch: StdioServerParameters, start_timeout: float) -> None:
        self._stack, self._last_log = ExitStack(), ""
        # A real file, as a kernel's stderr cannot be handed to a child process.
        self._log: Any = self._stack.enter_context(TemporaryFile("a+b"))  # noqa: SIM115
        self._portal = self._stack.enter_context(start_blocking_portal())
        ready: Future[Any] = Future()
        self._task = self._portal.start_task_soon(self._serve, launch, ready)
        atexit.register(self.close)
        try:
            wait([ready, self._task], start_timeout, FIRST_COMPLETED)
            if not ready.done():
                raise ToolkitError(self._why_not(launch, start_timeout))
        except BaseException:
            self.close()
            raise
        self._client: Client = ready.result()
        self.name = getattr(self._client.server_info, "name", "") or Path(launch.command).name

    async def _serve(self, launch: StdioServerParameters, ready: Future[Any]) -> None:
        async with Client(stdio_client(launch, errlog=self._log)) as client:
            page = await client.list_tools()
            self.listed: list[Tool] = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                self.listed += page.tools
            ready.set_result(client)
            await anyio.sleep(math.inf)

    def _why_not(self, launch: StdioServerParameters, start_timeout: float) -> str:
        error = self._task.exception() if self._task.done() else None
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, OSError):
            return (
                f"Cannot run {launch.command!r}: {error.strerror}. Give the program and each "
                'argument separately: add_mcp(sys.executable, "server.py").'
            )
        why = f"stopped ({error})" if error else f"was silent for {start_timeout:g} s"
        wrote = f" It wrote:\n{log}" if (log := self.log().strip()) else ""
        return (
            f"`{_command_line(launch)}` {why} before listing its tools. Check that it starts an "
            f"MCP server on stdio, as `server.run()` does.{wrote}"
        )

    async def call(self, name: str, arguments: Json) -> str:
        try:
            calling = self._portal.start_task_soon(self._client.call_tool, name, arguments)
            result = await asyncio.wrap_future(calling)
        except ConnectionClosedError:
            raise ToolError(
                f"The MCP server {self.name!r} has stopped, so the outcome of {name} is unknown. "
                "Do not retry. Tell the user to start the server again."
            ) from None
        except MCPError as error:
            raise ToolError(f"The MCP server {self.name!r} refused the call: {error}") from None
        if result.is_error:
            raise ToolError(_text(result))
        return _text(result)

    def log(self) -> str:
        if not self._log.closed:
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
            self._last_log = sendable(self._log.read().decode(errors="replace"))
        return self._last_log

    def close(self) -> None:
        atexit.unregister(self.close)
        self.log()
        self._task.cancel()
        self._stack.close()


def _command_line(launch: StdioServerParameters) -> str:
    return sendable(shlex.join([launch.command, *launch.args]))


def _text(result: CallToolResult) -> str:
    """A result is sent as text, so any other part is named and left out."""
    if not result.content and result.structured_content is not None:
        return as_text(result.structured_content)
    parts: list[Any] = [getattr(part, "resource", part) for part in result.content]
    return "\n".join(
        part.text
        if hasattr(part, "text")
        else f"[{getattr(part, 'uri', None) or part.mime_type}: not text, so not included]"
        for part in parts
    )
