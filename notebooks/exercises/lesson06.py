"""Lesson 06: write an error that gets a recovery, and answer every call."""

from functools import partial
from typing import Any

from toolkit import Model, Registry, Result, run, sim
from toolkit.course import Exercise, Wrong, expect
from toolkit.formats.jsontext import Json

from .shared import read_result_block


def _result_for(team: str, get_on_call: Any) -> Result:
    tools = Registry()
    tools.add(get_on_call, name="get_on_call")
    model = Model("anthropic", script=[sim.call("get_on_call", team=team), "Done."])
    return run(model, tools, f"Who is on call for the {team} team?").results[0]


def _still_works(get_on_call: Any) -> None:
    result = _result_for("platform", get_on_call)
    works = not result.is_error and "Grace" in result.content
    expect(works, f"For `platform` it should still give Grace. It gave: {result.content}")


def _says_what_failed(get_on_call: Any) -> None:
    result = _result_for("catering", get_on_call)
    expect(
        result.is_error,
        f"{result.content!r} went out as a success. Raise `ToolError`, so that `is_error` is set.",
    )
    expect(
        "catering" in result.content,
        f"Name the team that was not found. You sent: {result.content}",
    )


def _allows_recovery(typed: str, meant: str, get_on_call: Any) -> None:
    # The stand-in understands only some wordings, so it is not the judge of a learner's.
    result = _result_for(typed, get_on_call)
    expect(result.is_error, f"The tool guessed what `{typed}` meant. Keep the lookup exact.")
    expect(
        meant in result.content,
        f"No model could get to `{meant}` from {result.content!r}. List the valid teams.",
    )


def _get_pod_status(name: str) -> str:
    if name == "api-7d9f":
        return "Running"
    if name == "worker-5c2a":
        raise TimeoutError("the cluster did not answer")
    raise KeyError(name)


def _answers(name: str, arguments: Json, failed: bool, naming: str, safe_result: Any) -> None:
    from anthropic.types import ToolUseBlock

    call = ToolUseBlock(type="tool_use", id=f"toolu_{len(naming)}", name=name, input=arguments)
    try:
        block = safe_result(call, {"get_pod_status": _get_pod_status})
    except (KeyError, TypeError, TimeoutError) as error:
        raise Wrong(f"`{error!r}` escaped, which would leave the call unanswered.") from None
    expect(block is not None, "It returned `None`, which would leave the call unanswered.")
    call_id, text = read_result_block(block)
    expect(call_id == call.id, f"The call's id is {call.id!r}, and your result has {call_id!r}.")
    flagged = block.get("is_error") is True or block.get("status") == "failed"
    advice = "failed, so set `is_error` to `True`" if failed else "worked, so it is no error"
    expect(flagged == failed, f"This call {advice}. You sent: {text}")
    expect("Traceback" not in text, "Keep the traceback from the model. Send it one line.")
    expect(naming in text, f"The result should mention `{naming}`. You sent: {text}")


_CALLS: dict[str, tuple[str, Json, bool, str]] = {
    "a call that works": ("get_pod_status", {"name": "api-7d9f"}, False, "Running"),
    "an unknown tool": ("pod_health", {"name": "api-7d9f"}, True, "get_pod_status"),
    "a missing argument": ("get_pod_status", {}, True, "name"),
    "a tool that raises KeyError": ("get_pod_status", {"name": "web-1"}, True, "web-1"),
    "a tool that times out": ("get_pod_status", {"name": "worker-5c2a"}, True, "did not answer"),
}

EXERCISES = [
    Exercise(
        name="06_actionable_error",
        work="get_on_call",
        cases={
            "a right name still works": _still_works,
            "a wrong name is an error that names it": _says_what_failed,
            "`payment` can be corrected": partial(_allows_recovery, "payment", "payments"),
            "`securty` can be corrected": partial(_allows_recovery, "securty", "security"),
        },
        hints=(
            "The model cannot see `rota`. What would you need to be told, in its place?",
            "Say which name was not found, and then list the valid ones: `', '.join(rota)`.",
        ),
        starter='''
            def get_on_call(team: str) -> str:
                """Get the name of the engineer who is on call for a team."""
                rota = {"payments": "Ada", "platform": "Grace", "security": "Edsger"}
                if team not in rota:
                    raise ToolError("Lookup failed.")
                return rota[team]
        ''',
        solution='''
            from toolkit import ToolError


            def get_on_call(team: str) -> str:
                """Get the name of the engineer who is on call for a team."""
                rota = {"payments": "Ada", "platform": "Grace", "security": "Edsger"}
                if team not in rota:
                    raise ToolError(f"There is no team {team!r}. Valid teams: {', '.join(rota)}.")
                return rota[team]
        ''',
    ),
    Exercise(
        name="06_always_answer",
        work="safe_result",
        cases={label: partial(_answers, *case) for label, case in _CALLS.items()},
        hints=(
            "Every path returns a block with `type`, `tool_use_id` and `content`.",
            "Test `block.name in functions` first, so that a `KeyError` from inside a tool is not "
            "mistaken for an unknown tool.",
            "Arguments that do not fit raise `TypeError`, so one `except Exception` covers the "
            "rest. Put the exception in the text, and add `'is_error': True`.",
        ),
        solution="""
            def safe_result(block, functions):
                result = {"type": "tool_result", "tool_use_id": block.id}
                if block.name not in functions:
                    text = f"There is no tool {block.name}. Tools: {', '.join(functions)}."
                    return result | {"content": text, "is_error": True}
                try:
                    return result | {"content": functions[block.name](**block.input)}
                except Exception as error:
                    return result | {"content": f"It failed with {error!r}.", "is_error": True}
        """,
    ),
]
