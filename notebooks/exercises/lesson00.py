"""Lesson 00: change the question."""

import json
import re

from toolkit import Model, Registry, run
from toolkit.course import Exercise, expect
from toolkit.course.tools import get_current_weather, get_pod_status

from .shared import ANTHROPIC

POD = {"namespace": "default", "name": "api-7d9f"}


def calls_both_tools(question):
    expect(isinstance(question, str) and question.strip(), "Give your question as text, in quotes.")
    # A model reads kubectl's notation. The stand-in has to have it spelled out.
    spelled_out = "pod api-7d9f in the default namespace"
    question = re.sub(r"(pod )?`?default/api-7d9f`?", spelled_out, question)
    chat = run(Model("anthropic"), Registry([get_pod_status, get_current_weather]), question)
    for result in chat.results:
        expect(not result.is_error, f"A call failed. {result.content}")
    for tool, needs in [
        ("get_current_weather", "Ask for the weather, and name a city."),
        ("get_pod_status", "Ask for a pod's status, and give its name and its namespace."),
    ]:
        expect(
            any(call.name == tool for call in chat.calls),
            f"`{tool}` was not called. {needs} If you did, use plainer words: the stand-in is a "
            f"small rule, not a model. It said: {chat.answer}",
        )
    asked = [json.loads(call.arguments) for call in chat.calls]
    expect(POD in asked, "That is another pod. Ask about `api-7d9f`, in `default`.")


EXERCISES = [
    Exercise(
        name="00_change_the_question",
        work="my_question",
        cases={"both tools are called, and neither fails": calls_both_tools},
        imports=ANTHROPIC,
        hints=(
            "One question can ask for two things. Join them with 'and'.",
            "The stand-in never makes up an argument. Name the city, the pod and its namespace.",
        ),
        starter='my_question = "What is the weather in Oslo?"',
        solution="""
            my_question = (
                "What is the weather in Tokyo, "
                "and is pod api-7d9f in the default namespace running?"
            )
        """,
    )
]
