"""Judging how a stream ended, and folding one."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from toolkit import model_name, sim
from toolkit.course import Exercise, Wrong, expect
from toolkit.formats.jsontext import Json

_ENDINGS = {
    "A": (True, "The arguments are whole, and `tool_calls` says that the reply is too."),
    "B": (False, "This call parses, but `length` means that the reply was cut off after it."),
    "C": (False, "No `finish_reason` came, so the connection dropped. More may have been due."),
    "D": (True, "`stop` is a normal ending, and some services send it with calls."),
    "E": (False, "The reply is whole, but its arguments are not JSON. Send an error result."),
}


def _judged(letter: str, answers: Any) -> None:
    right, why = _ENDINGS[letter]
    given = answers.get(letter) if isinstance(answers, dict) else None
    expect(isinstance(given, bool), f"Give True or False for {letter!r}.")
    expect(given == right, why)


def _events(reply: Any) -> list[Any]:
    stream = sim.anthropic_client([reply]).messages.create(
        model=model_name("anthropic"),
        max_tokens=1000,
        messages=[{"role": "user", "content": "Restock."}],
        stream=True,
    )
    return list(stream)


def _folds(inputs: list[Json], fold: Callable[..., Any], before: str = "") -> None:
    calls = [sim.call("restock", given, id=f"toolu_{n}") for n, given in enumerate(inputs)]
    try:
        got = fold(iter(_events([before, *calls])))
    except json.JSONDecodeError as error:
        raise Wrong(
            "A tool with no arguments streams no JSON at all. Read empty text as `{}`."
            if inputs == [{}]
            else f"It tried to parse {error.doc!r}. Join each block's own fragments, and parse "
            "them only when the stream is over."
        ) from error
    expect(isinstance(got, list), f"Return a list of calls, not {type(got).__name__}.")
    expect(len(got) == len(inputs), f"The reply had {len(inputs)} call(s); you gave {len(got)}.")
    for n, (call, wanted) in enumerate(zip(got, inputs, strict=True)):
        expect(
            isinstance(call, dict) and {"id", "name", "input"} <= call.keys(),
            "Each call is a dict with the keys `id`, `name` and `input`.",
        )
        expect(
            (call["id"], call["name"]) == (f"toolu_{n}", "restock"),
            "Take each call's id and name from its `content_block_start`, and keep their order.",
        )
        expect(not isinstance(call["input"], str), "`input` is still text. Parse it.")
        expect(call["input"] or not wanted, "`input` is empty: it arrives later, in the deltas.")
        expect(call["input"] == wanted, f"`input` should be {wanted}, not {call['input']}.")


def _withholds(reply: Any, why: str, fold: Callable[..., Any]) -> None:
    try:
        got = fold(iter(_events(reply)))
    except json.JSONDecodeError as error:
        raise Wrong(f"It parsed before it looked at the stop reason. {why}") from error
    expect(got == [], f"It should return `[]`, and it returned {got!r}. {why}")


_A1, _B2 = {"sku": "A1", "quantity": 120}, {"sku": "B2", "quantity": 5}

EXERCISES = [
    Exercise(
        name="09_endings",
        work="may_run",
        cases={f"stream {letter}": partial(_judged, letter) for letter in _ENDINGS},
        hints=(
            "Ask two things of each: did the reply end normally, and are the arguments JSON?",
            "Both have to be true. `tool_calls` and `stop` are the normal endings.",
        ),
        solution='may_run = {"A": True, "B": False, "C": False, "D": True, "E": False}',
    ),
    Exercise(
        name="09_fold",
        work="fold",
        cases={
            "one call": partial(_folds, [_A1]),
            "text, then two calls": partial(_folds, [_A1, _B2], before="I will restock both."),
            "text and no call": partial(_folds, [], before="Nothing is low."),
            "a call with no arguments": partial(_folds, [{}]),
            "the token limit, just after a whole call": partial(
                _withholds,
                sim.cut_off(sim.call("restock", _A1)),
                "The JSON parses, but the stop reason is `max_tokens`.",
            ),
            "a connection that drops in the second call": partial(
                _withholds,
                sim.dropped([sim.call("restock", _B2), sim.call("restock", _A1)]),
                "No stop reason came, so the reply is incomplete.",
            ),
        },
        hints=(
            "Keep a dict from `event.index` to a call. Start an entry on `content_block_start` "
            "when `event.content_block.type` is `tool_use`.",
            "On `content_block_delta`, add `event.delta.partial_json` to that entry's text. "
            "Text and thinking blocks send deltas too, of other types.",
            "Start with `stop_reason = None` and set it on `message_delta`. After the loop, "
            'return `[]` unless it is `tool_use`; only then use `json.loads(text or "{}")`.',
        ),
        solution="""
            import json


            def fold(events):
                calls, stop_reason = {}, None
                for event in events:
                    if event.type == "content_block_start":
                        block = event.content_block
                        if block.type == "tool_use":
                            calls[event.index] = {"id": block.id, "name": block.name, "input": ""}
                    elif event.type == "content_block_delta":
                        if event.delta.type == "input_json_delta":
                            calls[event.index]["input"] += event.delta.partial_json
                    elif event.type == "message_delta":
                        stop_reason = event.delta.stop_reason
                if stop_reason != "tool_use":
                    return []
                return [{**c, "input": json.loads(c["input"] or "{}")} for c in calls.values()]
        """,
    ),
]
