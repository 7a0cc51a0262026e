"""An MCP server over HTTP that wants a token, and lists odd tools over several pages."""

import socket
import sys

import uvicorn
from mcp import types
from mcp.server import Server
from starlette.responses import Response

OBJECT = {"type": "object"}
EITHER = {"anyOf": [OBJECT | {"required": ["a"]}, OBJECT | {"required": ["b"]}]}
PAGES = {
    None: [types.Tool(name="boats", input_schema=OBJECT)],
    "": [
        types.Tool(name="tags", input_schema=OBJECT | {"properties": {"tags": {"type": "array"}}}),
        types.Tool(name="either", input_schema=OBJECT | EITHER),
        types.Tool(name="typo", input_schema=OBJECT | {"properties": {"n": {"type": "int"}}}),
        types.Tool(name="odd", input_schema=OBJECT, output_schema=OBJECT | {"required": ["n"]}),
        types.Tool(name="token", input_schema=OBJECT),
    ],
}


async def list_tools(context, params):
    cursor = params and params.cursor
    return types.ListToolsResult(tools=PAGES[cursor], next_cursor="" if cursor is None else None)


async def call_tool(context, params):
    text = sys.argv[1] if params.name == "token" else "Found 2 boats."
    content = [types.TextContent(type="text", text=text)]
    return types.CallToolResult(content=content, structured_content={"boats": ["Ada", "Bo"]})


mcp_app = Server("harbour", on_list_tools=list_tools, on_call_tool=call_tool).streamable_http_app()


async def app(scope, receive, send):
    token = dict(scope.get("headers", ())).get(b"authorization")
    allowed = scope["type"] != "http" or token == f"Bearer {sys.argv[1]}".encode()
    await (mcp_app if allowed else Response(status_code=401))(scope, receive, send)


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
