"""Score the stand-in on files of questions: python tests/sim/score_questions.py FILE...

A case is a paragraph, and each of its lines starts with a mark:

    > get_tide(harbour: str, days: int = 1)  Get tide times. | harbour: Its name.
    ? When is high tide in Whitby?
    = get_tide(harbour="Whitby")

`>` offers a tool: a Python signature, two spaces, a description, and any arguments' descriptions.
`?` is the user's message. `=` is what should follow: calls with commas between them, or `ask` or
`none` for no call. In its place, `~` marks a known miss and `!` a known wrong call.
Several `?` in one paragraph are one conversation, unless a line `-` starts a new one.
"""

import datetime
import inspect
import json
import sys
import typing
from collections import Counter
from pathlib import Path

from pydantic import TypeAdapter, create_model

from toolkit.formats import openai_chat as wire
from toolkit.formats.values import Definition, Result, Turn
from toolkit.sim.prompt import read_prompt
from toolkit.sim.standin import respond

NAMES = {
    "Literal": typing.Literal,
    "date": datetime.date,
    "record": lambda **fields: create_model("Record", **{k: (v, ...) for k, v in fields.items()}),
}


def cases(path):
    return Path(path).read_text(encoding="utf-8").strip().split("\n\n")


def tool(line):
    """The tool as it is sent, and a function that gives a call with its defaults filled in."""
    signature, _, described = line.partition("  ")
    description, *arguments = described.split(" | ")
    name, namespace = signature.partition("(")[0], dict(NAMES)
    exec(f"def {signature}: ...", namespace)
    schema = TypeAdapter(namespace[name]).json_schema()
    for argument in arguments:
        key, _, text = argument.partition(": ")
        schema["properties"][key]["description"] = text

    def call(*values, **named):
        bound = inspect.signature(namespace[name]).bind(*values, **named)
        bound.apply_defaults()
        return name, bound.arguments

    return wire.write_tool(Definition(name, description, schema)), call


def play(case):
    """Yield each message with its mark, its outcome (right, asked or wrong) and what happened."""
    request, functions = {"tools": [], "messages": []}, {}
    for line in case.splitlines():
        mark, text = line[0], line[2:]
        if mark == ">":
            sent, functions[text.partition("(")[0]] = tool(text)
            request["tools"].append(sent)
        elif mark == "-":
            request["messages"] = []
        elif mark == "?":
            question = text
            request["messages"].append({"role": "user", "content": text})
        elif mark in "=~!":
            expected = [] if text in ("ask", "none") else eval(f"[{text}]", dict(functions))
            calls, answer = turn(request)
            made = [functions[call.name](**json.loads(call.arguments)) for call in calls]
            if any(call not in expected for call in made):
                outcome = "wrong"
            else:
                outcome = "right" if len(made) == len(expected) else "asked"
            yield question, mark, outcome, made or answer


def turn(request):
    made = []
    for _ in range(5):
        prompt = read_prompt(request, wire)
        draft = respond(prompt)
        calls = tuple(draft.calls(prompt, "call_"))
        request["messages"] += wire.write_turn(Turn("assistant", draft.text, calls))
        if not calls:
            return made, draft.text
        made += calls
        request["messages"] += wire.write_results([Result(call.id, "ok") for call in calls], calls)
    raise AssertionError(f"The stand-in never answered: {made}")


if __name__ == "__main__":
    for path in sys.argv[1:]:
        counts = Counter()
        for case in cases(path):
            for question, _, outcome, happened in play(case):
                counts[outcome] += 1
                if outcome != "right":
                    print(f"{outcome}: {question}\n    {str(happened)[:150]}")
        print(f"{path}: {counts['right']} right, {counts['asked']} asked, {counts['wrong']} wrong")
