"""An MCP server for the tests, with a tool for each way that a call can go."""

import os
import sys

import anyio
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("awkward")


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool(name="text.echo")
def echo(name: str, self: str = "") -> str:
    return name + self


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def refuse() -> str:
    raise ToolError("No such shelf. Shelves: A, B.")


@server.tool()
def crash() -> str:
    raise KeyError("a detail for the log")


@server.tool()
def die() -> str:
    print("last words", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool()
async def hang() -> str:
    await anyio.sleep(600)


@server.tool()
def picture():
    return ["A dot.", Image(data=b"\x89PNG", format="png")]


@server.tool(name="text_echo")
def shout(name: str) -> str:
    return name.upper()


@server.tool(name="n" * 70)
def long_name() -> str:
    return "long"


@server.tool()
def numbers() -> list[int]:
    return [1, 2]


server.run()
