"""Lesson 13: translate an MCP reply, and serve a tool."""

import re
import sys
from copy import deepcopy
from functools import lru_cache, partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from toolkit import Model, Registry, ToolkitError, run, sim
from toolkit.course import Exercise, Wrong, expect
from toolkit.formats.jsontext import as_dict
from toolkit.formats.schemas import validator

from .shared import ANTHROPIC, is_error, made_up, read_result_block

PICTURE = {"type": "image", "data": "iVBORw0K", "mimeType": "image/png"}
SOUND = {"type": "audio", "data": "UklGRiQA", "mimeType": "audio/wav"}
LINK = {"type": "resource_link", "uri": "file:///cpu.csv", "name": "cpu.csv"}
JOIN = 'Join the parts into one string, with `"\\n".join(...)`.'
ROTA = {"payments": "Ada", "platform": "Grace", "security": "Edsger"}
UNKNOWN_TEAMS = ("catering", made_up(Random(13)))


def translate(reply, failed, to_tool_result):
    """The text that the model would get."""
    call_id = made_up(Random(str(reply)), "toolu_")
    block = to_tool_result(call_id, {"jsonrpc": "2.0", "id": 7, **deepcopy(reply)})
    expect(block is not None, "It returned `None`, which would leave the call unanswered.")
    expect(as_dict(block).get("tool_use_id") != 7, "That is the MCP request's id. Use `call_id`.")
    expect("isError" not in as_dict(block), "`isError` is MCP's spelling. Anthropic's: `is_error`.")
    for other in (PICTURE["data"], SOUND["data"], LINK["uri"]):
        expect(other not in str(block), "Skip the parts whose `type` is not `text`.")
    content = as_dict(block).get("content")
    listed = isinstance(content, list) and any(isinstance(part, str) for part in content)
    expect(not listed, f"`content` cannot be a list of strings. {JOIN}")
    quoted, text = read_result_block({"content": ""} | block if as_dict(block) else block)
    expect(quoted == call_id, f"The call's id is {call_id!r}, and your result has {quoted!r}.")
    advice = "failed, so set `is_error` to `True`" if failed else "worked, so it is no error"
    expect(is_error(block) == failed, f"This call {advice}.")
    return text


def keeps(parts, flag, to_tool_result):
    content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    reply = {"result": {"content": content, **flag}}
    text = translate(reply, flag.get("isError", False), to_tool_result)
    texts = [part for part in parts if isinstance(part, str)]
    added, rest = "", text
    for wanted in texts:
        expect(wanted in text, f"The text `{wanted}` is lost. You sent: {text}")
        before, found, rest = rest.partition(wanted)
        expect(found, f"Keep every text part, in order. You sent: {text}")
        added += before
    if texts:
        wrapped = re.search(r"[\[{]['\"{]", added)
        expect(not wrapped, f"The model would read brackets and quotes: {text}. {JOIN}")
        extra = re.search(r"\w", added + rest) and not flag.get("isError")
        expect(not extra, f"Send the text parts, and skip the others. You sent: {text}")


def reports_a_refusal(to_tool_result):
    for code, message in [(-32601, "Method not found"), (-32602, f"No {made_up(Random(13))}")]:
        text = translate({"error": {"code": code, "message": message}}, True, to_tool_result)
        expect(message in text, f"The error's message, `{message}`, is lost. You sent: {text}")


WORKED, FAILED = {"isError": False}, {"isError": True}
RESULTS = {
    "a call that works": (["Running"], WORKED),
    "a tool that fails": (["No such pod."], FAILED),
    "no `isError`": (["Pending"], {}),
    "several parts": (["worker-5c2a", "api-7d9f", "worker-5c2a"], WORKED),
    "a failure in several parts": (["No such pod.", "Try api-7d9f."], FAILED),
    "text that looks like a list, or like an error": (["[error] 0 errors today"], WORKED),
    "other types among the parts": ([PICTURE, "CPU by hour", SOUND, LINK, "Peak at 9"], {}),
    "no text at all": ([PICTURE], WORKED),
}


@lru_cache(maxsize=1)  # a server is slow to start, so all the cases share one run
def served(source):
    """The tools that the server lists, and by team the result of `get_on_call`."""
    tools = Registry(timeout=20)
    teams = [*ROTA, *UNKNOWN_TEAMS]
    calls = [sim.call("get_on_call", team=team) for team in teams]
    with TemporaryDirectory() as folder:
        path = Path(folder, "my_server.py")
        path.write_text(source, encoding="utf-8")
        try:
            server = tools.add_mcp(sys.executable, path, start_timeout=40)
        except ToolkitError as error:
            wrote = str(error).partition("It wrote:")[2].strip().splitlines()
            why = f"Its last words: {wrote[-1]}" if wrote else "Does it end with `server.run()`?"
            raise Wrong(f"The server did not list its tools. {why}") from None
        with server:
            offered = {tool["name"]: tool for tool in tools.schemas("anthropic")}
            chat = run(Model("anthropic", script=[calls, "Done."]), tools, "Who is on call?")
    return offered, dict(zip(teams, chat.results, strict=True))


def is_listed(source):
    expect(isinstance(source, str), "`my_server` is the server's source code, as one string.")
    advice = "A browser cannot start a server. This check needs the installed course."
    expect(sys.platform != "emscripten", advice)
    served.cache_clear()
    offered, _ = served(source)
    expect(offered, "It lists no tools. Put `@server.tool()` on one, above `server.run()`.")
    expect(list(offered) == ["get_on_call"], f"Offer just `get_on_call`, not {', '.join(offered)}.")
    tool = offered["get_on_call"]
    expect(tool.get("description", "").strip(), "The tool has no description. Give it a docstring.")
    expect("team" in tool["input_schema"].get("properties", {}), "Name its argument `team`.")
    fits = validator(tool["input_schema"]).is_valid
    is_text = fits({"team": "payments"}) and not fits({"team": 7})
    expect(is_text, "It should need only `team`, as a string. Give that the type hint `str`.")


def answers(source):
    _, results = served(source)
    for team, name in ROTA.items():
        named = [one for one in ROTA.values() if one in results[team].content]
        expect(
            not results[team].is_error and named == [name],
            f"For `{team}` it should give {name} alone. It gave: {results[team].content}",
        )


def explains_a_miss(source):
    _, results = served(source)
    for result in map(results.get, UNKNOWN_TEAMS):
        expect(result.is_error, f"{result.content!r} went out as a success. Raise `ToolError`.")
        got = f"The model got {result.content!r}."
        expect(
            not result.content.endswith("executing tool get_on_call"),
            f"{got} List the valid teams, in a `ToolError` from "
            "`mcp.server.mcpserver.exceptions`: any other exception's text stays on the server.",
        )
        missing = ", ".join(team for team in ROTA if team not in result.content)
        expect(not missing, f"{got} List the valid teams. It leaves out {missing}.")


STARTER = '''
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
        cases={
            **{label: partial(keeps, *case) for label, case in RESULTS.items()},
            "a refused request": reports_a_refusal,
        },
        imports=(),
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
            "the server starts and lists the tool": is_listed,
            "a known team gets its engineer": answers,
            "an unknown team gets an error that helps": explains_a_miss,
        },
        imports=ANTHROPIC,
        hints=(
            "Follow `get_pod_status` in the first server: a decorator, type hints and a docstring.",
            "Add `from mcp.server.mcpserver.exceptions import ToolError`, and raise it with "
            "`', '.join(ROTA)` in the message.",
        ),
        starter=f"my_server = {STARTER!r}",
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
        seconds=60,
    ),
]
