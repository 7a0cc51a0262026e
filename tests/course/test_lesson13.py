import pytest
from lesson_checks import altered, assert_rejected

from toolkit import course

TRANSLATING = course.exercise("13_translate_a_reply")
SERVING = course.exercise("13_serve_your_tool")


def test_a_result_kept_in_parts_passes():
    def to_tool_result(call_id, reply):
        result = reply.get("result") or {
            "content": [{"type": "text", "text": str(reply["error"])}],
            "isError": True,
        }
        parts = [part for part in result["content"] if "text" in part]
        flag = {"is_error": True} if result.get("isError") else {}
        return {"type": "tool_result", "tool_use_id": call_id, "content": parts, **flag}

    assert TRANSLATING.check(to_tool_result).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ('"tool_use_id": call_id', '"tool_use_id": reply["id"]', "the MCP request's id"),
        ('"is_error": failed', '"isError": failed', "MCP's spelling"),
        (', "is_error": failed', "", "set `is_error`"),
        ('result.get("isError", False)', 'result["isError"]', "KeyError: 'isError'"),
        ('"\\n".join(texts)', "texts[0]", "`api-7d9f` is lost"),
        ('"\\n".join(texts)', 'result["content"]', "Skip the parts"),
        ('"is_error": failed', '"is_error": failed or "False"', "and it is 'False'"),
        ('"\\n".join(texts)', "str(texts)", "brackets and quotes"),
        ('== "text"', '!= "image"', "KeyError: 'text'"),
        ('"error" in reply', "False", "a refused request"),
    ],
)
def test_a_faulty_translation_is_named(old, new, naming):
    assert_rejected(altered(TRANSLATING, old, new), naming)


def test_a_server_that_lists_the_teams_in_its_schema_passes():
    source = """
from typing import Literal
from mcp.server.mcpserver import MCPServer

app = MCPServer("mine")

@app.tool(name="get_on_call", description="Who is on call.")
async def lookup(team: Literal["payments", "platform", "security"]) -> dict:
    print("asked about", team)
    return {"engineer": {"payments": "Ada", "platform": "Grace", "security": "Edsger"}[team]}

app.run()
"""
    assert SERVING.check(source).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ("server.run()", "", "end with `server.run()`"),
        ("-> str:", "-> str", "SyntaxError"),
        ("@server.tool()", "", "lists no tools"),
        ('"""Get the name of the engineer who is on call for a team."""', "", "no description"),
        ("return ROTA[team]", 'return "Grace"', "should give Ada"),
        ("return ROTA[team]", "return str(ROTA)", "should give Ada alone"),
        ("join(ROTA)", "join(ROTA.values())", "It leaves out payments, platform, security"),
        ("raise ToolError", "return ", "went out as a success"),
        ("mcp.server.mcpserver.exceptions", "toolkit", "stays on the server"),
    ],
)
def test_a_faulty_server_is_named(old, new, naming):
    assert_rejected(altered(SERVING, old, new), naming)
