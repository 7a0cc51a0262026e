"""Lesson 09: judge how a stream ended, and fold one."""

import json
from copy import deepcopy
from functools import partial
from random import Random

from toolkit import model_name, sim
from toolkit.course import Exercise, expect

from .shared import ANTHROPIC, attempt, expect_of, made_up

ENDINGS = {
    "A": (True, "The arguments are whole, and `tool_calls` says that the reply is too."),
    "B": (False, "This call parses, but `length` means that the reply was cut off after it."),
    "C": (False, "No `finish_reason` came, so the connection dropped. More may have been due."),
    "D": (True, "`stop` is a normal ending, and some services send it with calls."),
    "E": (False, "The reply is whole, but its arguments are not JSON. Send an error result."),
}
ORDER = {"sku": "A1", "quantity": 120}
NESTED = {"note": 'Say "hi" to Zoë {soon}', "lines": [{"sku": "B 2", "spare": None}], "rush": True}


def judged(letter, answers):
    right, why = ENDINGS[letter]
    given = answers.get(letter) if isinstance(answers, dict) else None
    expect(isinstance(given, bool), f"Give True or False for {letter!r}.")
    expect(given == right, why)


def made_up_calls(inputs):
    pick = Random(str(inputs))
    names = ["restock", made_up(pick), "restock"]
    return [
        {"id": made_up(pick, "toolu_"), "name": name, "input": given}
        for name, given in zip(names, inputs, strict=False)
    ]


def events_of(calls, text="", spoil=lambda reply: reply):
    reply = [sim.call(call["name"], call["input"], id=call["id"]) for call in calls]
    stream = sim.anthropic_client([spoil([text, *reply] if text else reply)]).messages.create(
        model=model_name("anthropic"),
        max_tokens=1000,
        messages=[{"role": "user", "content": "Restock."}],
        stream=True,
    )
    return list(stream)


def folded(fold, events, wanted):
    """The work may treat the events as a list, or as a stream that is read once."""
    got = attempt(fold, deepcopy(events))
    if got != wanted and attempt(fold, iter(deepcopy(events))) == wanted:
        return wanted
    if isinstance(got, Exception) and not isinstance(got, json.JSONDecodeError):
        raise got
    return got


def folds(inputs, fold, text=""):
    calls = made_up_calls(inputs)
    got = folded(fold, events_of(calls, text), calls)
    if {} in inputs:
        advice = "A tool with no arguments streams no JSON at all. Read empty text as `{}`."
    else:
        advice = "Join each block's own fragments, and parse them only when the stream is over."
    expect_of(got, not isinstance(got, Exception), advice)
    expect(isinstance(got, list), f"Return a list of calls, not {type(got).__name__}.")
    counts = f"The reply had {len(calls)} call(s); you gave {len(got)}."
    expect(len(got) == len(calls), counts + why_lost(calls, got))
    for call, wanted in zip(got, calls, strict=True):
        expect(
            isinstance(call, dict) and call.keys() == wanted.keys(),
            f"Each call is a dict with just the keys `id`, `name` and `input`, not {call!r:.120}.",
        )
        expect(
            (call["id"], call["name"]) == (wanted["id"], wanted["name"]),
            "Take each call's id and name from its `content_block_start`, and keep their order.",
        )
        expect(not isinstance(call["input"], str), "`input` is still text. Parse it.")
        arrived = call["input"] or not wanted["input"]
        expect(arrived, "`input` is empty: it arrives later, in the deltas.")
        expect(call == wanted, f"`input` should be {wanted['input']}, not {call['input']}.")


def why_lost(calls, got):
    lost = [call for call in calls if call["id"] not in str(got)]
    kept = [call for call in calls if call not in lost]
    if not lost or not kept:
        return ""
    if not any(call["input"] for call in lost):
        return " The one with no arguments is missing. Keep it, with `{}` as its `input`."
    if sorted(call["name"] for call in kept) == sorted({call["name"] for call in calls}):
        return " Two calls to the same tool became one. Tell calls apart by `index`, not by name."
    return " Keep an entry for each `index` that starts a `tool_use` block."


def expect_nothing(fold, events, why):
    got = folded(fold, events, [])
    advice = f"It parsed before it looked at the stop reason. {why}"
    expect_of(got, not isinstance(got, Exception), advice)
    expect(got == [], f"It should return `[]`, and it returned {got!r}. {why}")


def withholds_when_cut_off(fold):
    for second in (ORDER, '{"sku": "B2", "quan'):
        events = events_of(made_up_calls([ORDER, second]), spoil=sim.cut_off)
        expect_nothing(fold, events, "The stop reason is `max_tokens`, even if the JSON parses.")


def withholds_when_dropped(fold):
    events = events_of(made_up_calls([ORDER, NESTED]))
    ending = [event.type for event in events].index("message_delta")
    for length in range(ending, 0, -1):
        expect_nothing(fold, events[:length], "No stop reason came, so the reply is incomplete.")


def withholds_on_other_endings(fold):
    events = events_of(made_up_calls([ORDER]))
    (ending,) = [event.delta for event in events if event.type == "message_delta"]
    for reason in ("refusal", "end_turn", "pause_turn", "stop_sequence", made_up(Random(9))):
        ending.stop_reason = reason
        expect_nothing(fold, events, f"It ended with `{reason}`. Only `tool_use` lets calls run.")


EXERCISES = [
    Exercise(
        name="09_endings",
        work="may_run",
        cases={f"stream {letter}": partial(judged, letter) for letter in ENDINGS},
        imports=(),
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
            "one call": partial(folds, [ORDER]),
            "text, then three calls": partial(folds, [ORDER, NESTED, ORDER], text="On it."),
            "text and no call": partial(folds, [], text="Nothing is low."),
            "a call with no arguments, between two others": partial(folds, [NESTED, {}, ORDER]),
            "the token limit": withholds_when_cut_off,
            "a connection that drops, at any point": withholds_when_dropped,
            "a refusal, and other endings": withholds_on_other_endings,
        },
        imports=ANTHROPIC,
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
