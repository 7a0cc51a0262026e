"""The stand-in on tools and questions from many fields, kept in `questions/`.

A case is a paragraph. `> signature  Description | argument: description` offers a tool, `? text`
is a user turn, and `= ...` is what should follow: calls, `ask` or `none`. `~` marks a turn that the
stand-in is known to get wrong.
"""

import datetime
import json
import typing
from pathlib import Path

import pytest
from pydantic import TypeAdapter, create_model

from toolkit.formats import openai_chat as wire
from toolkit.formats.values import Definition, Result, Turn
from toolkit.sim.prompt import read_prompt
from toolkit.sim.standin import respond

FOLDER = Path(__file__).parent / "questions"
NAMES = {
    "Literal": typing.Literal,
    "date": datetime.date,
    "record": lambda **fields: create_model("Record", **{k: (v, ...) for k, v in fields.items()}),
}


def cases(path):
    return path.read_text(encoding="utf-8").strip().split("\n\n")


def tool(line):
    signature, _, described = line.partition("  ")
    description, *arguments = described.split(" | ")
    name, namespace = signature.partition("(")[0], dict(NAMES)
    exec(f"def {signature}: ...", namespace)
    schema = TypeAdapter(namespace[name]).json_schema()
    for argument in arguments:
        key, _, text = argument.partition(": ")
        schema["properties"][key]["description"] = text
    return wire.write_tool(Definition(name, description, schema))


def play(case):
    """Yield what was expected and what happened, for each user turn."""
    request = {"tools": [], "messages": []}
    for line in case.splitlines():
        mark, text = line[0], line[2:]
        if mark == ">":
            request["tools"].append(tool(text))
        elif mark == "?":
            request["messages"].append({"role": "user", "content": text})
        else:
            recorders = {
                (name := t["function"]["name"]): lambda name=name, /, **given: (name, given)
                for t in request["tools"]
            }
            yield (
                mark,
                text if text in ("ask", "none") else eval(f"[{text}]", recorders),
                turn(request),
            )


def turn(request):
    made = []
    for _ in range(5):
        prompt = read_prompt(request, wire)
        draft = respond(prompt)
        calls = tuple(draft.calls(prompt, "call_"))
        request["messages"] += wire.write_turn(Turn("assistant", draft.text, calls))
        if not calls:
            return made or ("ask" if draft.text.endswith("?") else "none")
        made += [(call.name, json.loads(call.arguments)) for call in calls]
        request["messages"] += wire.write_results([Result(call.id, "ok") for call in calls], calls)
    return "endless"


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=f"{path.stem}-{number}")
        for path in sorted(FOLDER.glob("*.txt"))
        for number, case in enumerate(cases(path), 1)
    ],
)
def test_question(case):
    for mark, expected, happened in play(case):
        assert (happened == expected) == (mark == "="), happened
