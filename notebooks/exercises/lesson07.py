"""Repairing histories, and trimming one without breaking it."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

from toolkit import Transcript, check
from toolkit.course import Exercise, Wrong, expect
from toolkit.formats.jsontext import Json

_BROKEN = """
    question = {"role": "user", "content": "Weather in Oslo?"}
    function = {"name": "get_current_weather", "arguments": '{"city": "Oslo"}'}
    tool_call = {"id": "call_1", "type": "function", "function": function}
    tool_use = {"type": "tool_use", "id": "toolu_1", "name": "get_current_weather"}

    histories = {
        "openai-chat": [
            question,
            {"role": "assistant", "tool_calls": [tool_call]},
            {"role": "tool", "tool_call_id": "call_1", "content": "snow"},
            {"role": "tool", "tool_call_id": "call_1", "content": "snow"},
        ],
        "openai-responses": [
            question,
            {"type": "function_call", "id": "fc_1", "call_id": "call_1", **function},
            {"type": "function_call_output", "call_id": "fc_1", "output": "snow"},
        ],
        "anthropic": [
            question,
            {"role": "assistant", "content": [{**tool_use, "input": {"city": "Oslo"}}]},
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Be brief."},
                    {"type": "tool_result", "tool_use_id": "toolu_1", "content": "snow"},
                ],
            },
        ],
    }
"""


def _repaired(api: str, histories: Any) -> None:
    expect(isinstance(histories, dict) and api in histories, f"`histories` needs the key {api!r}.")
    for problem in check(histories[api], api):
        expect(problem.severity != "error", f"`{problem.path}`: {problem.message}")
    chat = Transcript.from_messages(histories[api], api)
    said = " ".join(turn.text for turn in chat.turns)
    expect("Weather in Oslo?" in said, "The user's question is gone. Keep it.")
    expect(chat.calls, "You removed the call. That is accepted, but the lookup is lost. Keep it.")
    expect(
        [result.content for result in chat.results] == ["snow"],
        "The model should get the result, `snow`, exactly once.",
    )
    expect(api != "anthropic" or "Be brief." in said, "The user's words are gone. Move them.")


def _exchange(number: int, rounds: int, as_blocks: bool = False) -> list[Json]:
    text = f"Question {number}?"
    messages: list[Json] = [
        {"role": "user", "content": [{"type": "text", "text": text}] if as_blocks else text}
    ]
    for id in (f"toolu_{number}_{n}" for n in range(rounds)):
        call = {"type": "tool_use", "id": id, "name": "search_docs", "input": {"query": "leave"}}
        result = {"type": "tool_result", "tool_use_id": id, "content": "25 days"}
        messages += [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]
    return [*messages, {"role": "assistant", "content": f"Answer {number}."}]


def _trims(history: list[Json], limit: int, kept: int, trim: Callable[..., Any]) -> None:
    given = deepcopy(history)
    tail = trim(given, limit)
    expect(isinstance(tail, list), f"Return a list of messages, not {type(tail).__name__}.")
    expect(given == history, "It changed the list that it was given. Leave that as it is.")
    expect(
        tail, "Nothing is left. When no question fits with its replies, keep the last one whole."
    )
    expect(tail == history[-len(tail) :], "Keep the newest messages, in order and unchanged.")
    if any(problem.rule == "orphan-result" for problem in check(tail, "anthropic")):
        raise Wrong(
            "It starts with a result whose call was cut away, which gets a 400. "
            "In this format a result has the role `user` too."
        )
    expect(tail[0]["role"] == "user", "It starts with the model's turn. Start at a question.")
    expect(len(tail) <= kept, f"It kept {len(tail)} messages, and the limit was {limit}.")
    expect(len(tail) == kept, f"It kept {len(tail)} messages where {kept} would fit.")


_THREE = _exchange(1, 1) + _exchange(2, 1) + _exchange(3, 0)
_INTERRUPTED = _exchange(1, 1) + _exchange(2, 0)
_INTERRUPTED[2]["content"].append({"type": "text", "text": "Be brief."})

EXERCISES = [
    Exercise(
        name="07_repair",
        work="histories",
        starter=_BROKEN,
        cases={
            "Chat Completions": partial(_repaired, "openai-chat"),
            "Responses": partial(_repaired, "openai-responses"),
            "Messages": partial(_repaired, "anthropic"),
        },
        hints=(
            'Run `check(histories["openai-chat"], "openai-chat")`, and the same for the others.',
            "Count the first history's results. Compare the second one's two kinds of id.",
            "On Messages, results come first in their message and any text follows them.",
        ),
        solution="""
            question = {"role": "user", "content": "Weather in Oslo?"}
            function = {"name": "get_current_weather", "arguments": '{"city": "Oslo"}'}
            tool_call = {"id": "call_1", "type": "function", "function": function}
            tool_use = {"type": "tool_use", "id": "toolu_1", "name": "get_current_weather"}
            result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "snow"}

            histories = {
                "openai-chat": [  # one result for one call
                    question,
                    {"role": "assistant", "tool_calls": [tool_call]},
                    {"role": "tool", "tool_call_id": "call_1", "content": "snow"},
                ],
                "openai-responses": [  # pair on call_id, never on id
                    question,
                    {"type": "function_call", "id": "fc_1", "call_id": "call_1", **function},
                    {"type": "function_call_output", "call_id": "call_1", "output": "snow"},
                ],
                "anthropic": [  # results first, then text
                    question,
                    {"role": "assistant", "content": [{**tool_use, "input": {"city": "Oslo"}}]},
                    {"role": "user", "content": [result, {"type": "text", "text": "Be brief."}]},
                ],
            }
        """,
    ),
    Exercise(
        name="07_trim",
        work="trim",
        starter="""
            def trim(messages, limit):
                return messages[-limit:]
        """,
        cases={
            "a history that already fits": partial(_trims, _THREE, 20, 10),
            "a limit that falls on a question": partial(_trims, _THREE, 6, 6),
            "a limit that falls on a result": partial(_trims, _THREE, 8, 6),
            "a limit that falls on a call": partial(_trims, _THREE, 5, 2),
            "a question written as a list of text blocks": partial(
                _trims, _exchange(1, 1) + _exchange(2, 1, as_blocks=True) + _exchange(3, 0), 7, 6
            ),
            "a result with the user's words after it": partial(_trims, _INTERRUPTED, 4, 2),
            "a last question whose replies are over the limit": partial(
                _trims, _exchange(1, 0) + _exchange(2, 3), 4, 8
            ),
        },
        hints=(
            "First list the positions where it is safe to start. Then choose among them.",
            "A question has the role `user`, and its content holds no `tool_result` block.",
            "Take the first start with `len(messages) - start <= limit`, or else the last start.",
        ),
        solution="""
            def is_question(message):
                blocks = [] if isinstance(message["content"], str) else message["content"]
                return message["role"] == "user" and all(b["type"] != "tool_result" for b in blocks)


            def trim(messages, limit):
                starts = [n for n, message in enumerate(messages) if is_question(message)]
                fitting = [n for n in starts if len(messages) - n <= limit]
                return messages[fitting[0] if fitting else starts[-1] :]
        """,
    ),
]
