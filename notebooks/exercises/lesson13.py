"""Lesson 13: translate an MCP reply, and serve a tool."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from toolkit import Model, Registry, Result, ToolkitError, run, sim
from toolkit.course import Exercise, Wrong, expect
from toolkit.formats.jsontext import Json, as_dict

from .shared import read_result_block

_PICTURE = {"type": "image", "data": "iVBORw0K", "mimeType": "image/png"}


def _result(*parts: str | Json, **flag: bool) -> Json:
    content = [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts]
    return {"result": {"content": content, **flag}}


def _translates(reply: Json, failed: bool, texts: list[str], to_tool_result: Any) -> None:
    call_id = f"toolu_{len(str(reply))}"
    block = to_tool_result(call_id, {"jsonrpc": "2.0", "id": 7, **reply})
    expect(block is not None, "It returned `None`, which would leave the call unanswered.")
    expect(as_dict(block).get("tool_use_id") != 7, "That is the MCP request's id. Use `call_id`.")
    expect("isError" not in as_dict(block), "`isError` is MCP's spelling. Anthropic's: `is_error`.")
    expect(_PICTURE["data"] not in str(block), "Skip the parts whose `type` is not `text`.")
    content = as_dict(block).get("content")
    listed = isinstance(content, list) and any(isinstance(part, str) for part in content)
    join = 'Join the parts into one string, with `"\\n".join(...)`.'
    expect(not listed, f"`content` cannot be a list of strings. {join}")
    answered, text = read_result_block(block)
    expect(not text.startswith("["), f"The model would read brackets and quotes: {text}. {join}")
    expect(answered == call_id, f"The call's id is {call_id!r}, and your result has {answered!r}.")
    for wanted in texts:
        expect(wanted in text, f"The text `{wanted}` is lost. You sent: {text}")
    advice = "failed, so set `is_error` to `True`" if failed else "worked, so it is no error"
    expect((block.get("is_error") is True) == failed, f"This call {advice}.")


_REFUSAL = {"error": {"code": -32601, "message": "Method not found"}}
_REPLIES: dict[str, tuple[Json, bool, list[str]]] = {
    "a call that works": (_result("Running", isError=False), False, ["Running"]),
    "a tool that fails": (_result("No such pod.", isError=True), True, ["No such pod."]),
    "no `isError`": (_result("Pending"), False, ["Pending"]),
    "two parts": (_result("api-7d9f", "worker-5c2a"), False, ["api-7d9f", "worker-5c2a"]),
    "an image among the parts": (_result(_PICTURE, "CPU by hour"), False, ["CPU by hour"]),
    "a refused request": (_REFUSAL, True, ["Method not found"]),
}


@contextmanager
def _serving(source: Any) -> Iterator[Registry]:
    expect(isinstance(source, str), "`my_server` is the server's source code, as one string.")
    tools = Registry(timeout=5)
    with TemporaryDirectory() as folder:
        path = Path(folder, "my_server.py")
        path.write_text(source, encoding="utf-8")
        try:
            server = tools.add_mcp(sys.executable, path, start_timeout=30)
        except ToolkitError as error:
            wrote = str(error).partition("It wrote:")[2].strip().splitlines()
            why = f"Its last words: {wrote[-1]}" if wrote else "Does it end with `server.run()`?"
            raise Wrong(f"The server did not list its tools. {why}") from None
        with server:
            yield tools


def _is_listed(source: Any) -> None:
    with _serving(source) as tools:
        offered = {tool.definition.name: tool.definition for tool in tools}
    expect(offered, "It lists no tools. Put `@server.tool()` on one, above `server.run()`.")
    expect("get_on_call" in offered, f"Name the tool `get_on_call`, not {', '.join(offered)}.")
    tool = offered["get_on_call"]
    expect(tool.description.strip(), "The tool has no description. Give it a docstring.")
    expect("team" in as_dict(tool.schema.get("properties")), "Name its argument `team`.")


def _results(source: Any, *teams: str) -> list[Result]:
    calls = [sim.call("get_on_call", team=team) for team in teams]
    with _serving(source) as tools:
        return list(run(Model("anthropic", script=[calls, "Done."]), tools, "Who is on?").results)


def _answers(source: Any) -> None:
    rota = {"platform": "Grace", "payments": "Ada"}
    for (team, name), result in zip(rota.items(), _results(source, *rota), strict=True):
        works = not result.is_error and name in result.content
        expect(works, f"For `{team}` it should give {name}. It gave: {result.content}")


def _explains_a_miss(source: Any) -> None:
    (result,) = _results(source, "catering")
    expect(result.is_error, f"{result.content!r} went out as a success. Raise `ToolError`.")
    expect(
        all(team in result.content for team in ("payments", "platform", "security")),
        f"The model got {result.content!r}. List the valid teams, in a `ToolError` imported from "
        "`mcp.server.mcpserver.exceptions`: any other exception's text stays on the server.",
    )


_STARTER = '''
from mcp.server.mcpserver import MCPServer

server = MCPServer("rota")
ROTA = {"payments": "Ada", "platform": "Grace", "security": "Edsger"}

# Your tool goes here. Put its docstring between """ marks.

server.run()
'''

EXERCISES = [
    Exercise(
        name="13_translate_a_reply",
        work="to_tool_result",
        cases={label: partial(_translates, *case) for label, case in _REPLIES.items()},
        hints=(
            "Every path returns a block with `type`, `tool_use_id`, `content` and `is_error`.",
            'Test `"error" in reply` first: such a reply has no `result`.',
            'Join the `text` of the parts whose type is `text`, and use `.get("isError", False)`.',
        ),
        solution="""
            def to_tool_result(call_id, reply):
                block = {"type": "tool_result", "tool_use_id": call_id}
                if "error" in reply:
                    return block | {"content": reply["error"]["message"], "is_error": True}
                result = reply["result"]
                texts = [part["text"] for part in result["content"] if part["type"] == "text"]
                failed = result.get("isError", False)
                return block | {"content": "\\n".join(texts), "is_error": failed}
        """,
    ),
    Exercise(
        name="13_serve_your_tool",
        work="my_server",
        cases={
            "the server starts and lists the tool": _is_listed,
            "a known team gets its engineer": _answers,
            "an unknown team gets an error that helps": _explains_a_miss,
        },
        hints=(
            "Follow `get_pod_status` in the first server: a decorator, type hints and a docstring.",
            "Add `from mcp.server.mcpserver.exceptions import ToolError`, and raise it with "
            "`', '.join(ROTA)` in the message.",
        ),
        starter=f"my_server = {_STARTER!r}",
        solution="""
            my_server = '''
            from mcp.server.mcpserver import MCPServer
            from mcp.server.mcpserver.exceptions import ToolError

            server = MCPServer("rota")
            ROTA = {"payments": "Ada", "platform": "Grace", "security": "Edsger"}

            @server.tool()
            def get_on_call(team: str) -> str:
                \"\"\"Get the name of the engineer who is on call for a team.\"\"\"
                if team not in ROTA:
                    raise ToolError(f"There is no team {team!r}. Valid teams: {', '.join(ROTA)}.")
                return ROTA[team]

            server.run()
            '''
        """,
        seconds=45,
    ),
]
