"""Lesson 06: write an error that gets a recovery, and answer every call."""

import re
from functools import partial
from random import Random

from toolkit import Model, Registry, run, sim
from toolkit.course import Exercise, expect

from .shared import (
    ANTHROPIC,
    StationError,
    attempt,
    carries,
    expect_of,
    is_error,
    made_up,
    read_result_block,
)

ROTA = {"payments": "Ada", "platform": "Grace", "security": "Edsger"}
# What was typed, and the team that was meant.
SLIPS = {"payment": "payments", "securty": "security", "platfrom": "platform"}
NEAR_MISSES = ("Payments", "sec", "platform team", " security")


def results_for(teams, get_on_call):
    """What the model is sent for each team."""
    tools = Registry()
    tools.add(get_on_call, name="get_on_call")
    calls = [sim.call("get_on_call", team=team) for team in teams]
    chat = run(Model("anthropic", script=[calls, "Done."]), tools, "Who is on call?")
    return zip(teams, chat.results, strict=True)


def still_works(get_on_call):
    for team, result in results_for(ROTA, get_on_call):
        named = [name for name in ROTA.values() if name in result.content]
        expect(
            not result.is_error and named == [ROTA[team]],
            f"For `{team}` it should still give {ROTA[team]}. It gave: {result.content}",
        )


def says_what_failed(get_on_call):
    for team, result in results_for(["catering", made_up(Random(6))], get_on_call):
        expect(
            result.is_error,
            f"{result.content!r} went out as a success. Raise `ToolError`, to set `is_error`.",
        )
        advice = f"Name the team that was not found, `{team}`. You sent: {result.content}"
        expect(team in result.content, advice)


def stays_exact(get_on_call):
    for team, result in results_for([*SLIPS, *NEAR_MISSES], get_on_call):
        expect(result.is_error, f"The tool guessed what {team!r} meant. Keep the lookup exact.")


def allows_recovery(get_on_call):
    # The stand-in understands only some wordings, so it is not the judge of a learner's.
    for typed, result in results_for(SLIPS, get_on_call):
        expect(
            SLIPS[typed] in result.content,
            f"Nothing in {result.content!r} leads to `{SLIPS[typed]}`. List the valid teams.",
        )
        advice = f"Name the team that was not found, `{typed}`. You sent: {result.content}"
        expect(re.search(rf"\b{typed}\b", result.content), advice)


class Cluster:
    """Three tools with names that no answer could have listed. One keeps what it was given."""

    def __init__(self, outcome="Running"):
        self.pick = Random(repr(outcome))
        self.outcome = outcome
        self.received = []
        self.name = made_up(self.pick, "get_")
        self.functions = {
            made_up(self.pick, "list_"): lambda: "Another tool's output.",
            self.name: self.get_pod_status,
            made_up(self.pick, "count_"): lambda: "Another tool's output.",
        }

    def get_pod_status(self, pod, namespace="default"):
        self.received.append({"pod": pod, "namespace": namespace})
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome

    def text_for(self, safe_result, name, arguments, failed):
        from anthropic.types import ToolUseBlock

        call_id = made_up(self.pick, "toolu_")
        call = ToolUseBlock(type="tool_use", id=call_id, name=name, input=arguments)
        block = attempt(safe_result, call, dict(self.functions))
        escaped = isinstance(block, Exception)
        expect_of(
            block, not escaped, "An exception escaped, which would leave the call unanswered."
        )
        expect(block is not None, "It returned `None`, which would leave the call unanswered.")
        quoted, text = read_result_block(block)
        expect(quoted == call_id, f"The call's id is {call_id!r}, and your result has {quoted!r}.")
        advice = "failed, so set `is_error` to `True`" if failed else "should work, with no error"
        expect(is_error(block) == failed, f"This call {advice}. You sent: {text}")
        expect("Traceback" not in text, "Keep the traceback from the model. Send it one line.")
        expect(len(self.received) <= 1, f"Run the function once, not {len(self.received)} times.")
        return text


def passes_on(safe_result):
    for output in ("Running", "Error rate: 0 in the last hour", ""):
        cluster = Cluster(output)
        arguments = {"namespace": "staging", "pod": made_up(cluster.pick)}
        text = cluster.text_for(safe_result, cluster.name, dict(arguments), failed=False)
        expect(
            cluster.received == [arguments],
            f"The function got {cluster.received} for `{arguments}`. Call it with `**block.input`.",
        )
        advice = f"The function returned {output!r}, and you sent {text!r}."
        expect(carries(text, output) or not output, advice)


def lists_the_tools(safe_result):
    cluster = Cluster()
    text = cluster.text_for(safe_result, "pod_health", {"pod": "api-7d9f"}, failed=True)
    for name in cluster.functions:
        expect(name in text, f"List the real tools: it should mention `{name}`. You sent: {text}")


def explains_arguments(arguments, fault, safe_result):
    cluster = Cluster()
    text = cluster.text_for(safe_result, cluster.name, dict(arguments), failed=True)
    expect(
        re.search(rf"(?i)\b{fault}\b|\barg|param|input", text),
        f"Say that the arguments do not fit: it should mention `{fault}`. You sent: {text}",
    )


def reports(kinds, safe_result):
    for kind in kinds:
        message = f"node {made_up(Random(kind.__name__))} did not answer"
        cluster = Cluster(kind(message))
        text = cluster.text_for(safe_result, cluster.name, {"pod": "api-7d9f"}, failed=True)
        expect(
            not re.search(r"(?i)(unknown|no|no such) (tool|function)", text),
            f"The tool exists, and raised `{kind.__name__}`. You sent: {text}",
        )
        advice = f"Say what went wrong: it should mention `{message}`. You sent: {text}"
        expect(message in text, advice)


EXERCISES = [
    Exercise(
        name="06_actionable_error",
        work="get_on_call",
        cases={
            "a right name still works": still_works,
            "a wrong name is an error that names it": says_what_failed,
            "the lookup stays exact": stays_exact,
            "a slip can be corrected": allows_recovery,
        },
        imports=ANTHROPIC,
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
        cases={
            "a call that works": passes_on,
            "an unknown tool": lists_the_tools,
            "a missing argument": partial(explains_arguments, {}, "pod"),
            "an unknown argument": partial(
                explains_arguments, {"pod": "api-7d9f", "zone": "b"}, "zone"
            ),
            "a tool that raises KeyError": partial(reports, [KeyError]),
            "a tool that raises anything else": partial(
                reports, [TimeoutError, TypeError, ValueError, StationError]
            ),
        },
        imports=ANTHROPIC,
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
