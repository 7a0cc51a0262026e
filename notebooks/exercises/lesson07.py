"""Lesson 07: repair histories, and trim one without breaking it."""

import json
from copy import deepcopy
from functools import partial
from random import Random

from toolkit import Transcript, check
from toolkit.course import Exercise, expect

from .shared import made_up

BROKEN = """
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


def is_repaired(api, histories):
    expect(isinstance(histories, dict) and api in histories, f"`histories` needs the key {api!r}.")
    expect(histories[api], "That history is empty. Keep the question, the call and the result.")
    for problem in check(histories[api], api):
        expect(problem.severity != "error", f"`{problem.path}`: {problem.message}")
    chat = Transcript.from_messages(histories[api], api)
    expect(chat.calls, "You removed the call. That is accepted, but the lookup is lost. Keep it.")
    expect(
        [(call.name, json.loads(call.arguments)) for call in chat.calls]
        == [("get_current_weather", {"city": "Oslo"})],
        "The model made one call, for the weather in Oslo. Keep it as it was, and add none.",
    )
    expect(len(chat.results) == 1, "The model should get the result, `snow`, exactly once.")
    expect(
        chat.results[0].content == "snow",
        f"The result now reads {chat.results[0].content!r}. The tool said only `snow`, and "
        "anything that the user said belongs outside the result.",
    )
    expect(not chat.results[0].is_error, "The lookup worked, so its result is no error.")
    first_reply = next(n for n, turn in enumerate(chat.turns) if turn.role == "assistant")
    expect_said("Weather in Oslo?", chat.turns[:first_reply], "The user's question is gone")
    if api == "anthropic":
        expect_said("Be brief.", chat.turns, "The user's words are gone")


def expect_said(words, turns, gone):
    speakers = {turn.role for turn in turns if words in turn.text}
    expect(speakers, f"{gone} from their place. Keep {words!r}.")
    expect(speakers <= {"user", "tool"}, f"The user said {words!r}. Keep it in a `user` message.")


def made_up_history(pick, as_blocks=False, interrupted=False, unfinished=False):
    """Messages, and the positions of the questions among them."""
    messages, starts = [], []
    for number in range(pick.randint(2, 4)):
        starts.append(len(messages))
        text = pick.choice(["And then?", f"What is {made_up(pick)}?"])
        content = [{"type": "text", "text": text}] if as_blocks and number % 2 else text
        messages.append({"role": "user", "content": content})
        for _ in range(pick.randint(0, 2)):
            ids = [made_up(pick, "toolu_") for _ in range(pick.randint(1, 2))]
            calls = [{"type": "tool_use", "id": id, "name": "now", "input": {}} for id in ids]
            results = [{"type": "tool_result", "tool_use_id": id, "content": "9:00"} for id in ids]
            if interrupted:
                results.append({"type": "text", "text": "Be brief."})
            messages.append({"role": "assistant", "content": calls})
            messages.append({"role": "user", "content": results})
        answer = f"Answer {number}."
        content = pick.choice([answer, [{"type": "text", "text": answer}]])
        messages.append({"role": "assistant", "content": content})
    return messages[:-1] if unfinished else messages, starts


def add_details(pick, history):
    """What a real history has besides, and a trim that rebuilds its messages would lose."""
    for message in history:
        blocks = message["content"]
        if isinstance(blocks, str):
            continue
        if message["role"] == "assistant":
            thinking = {"type": "thinking", "thinking": "Let me see.", "signature": made_up(pick)}
            redacted = {"type": "redacted_thinking", "data": made_up(pick)}
            blocks[:0] = [pick.choice([thinking, redacted]), {"type": "text", "text": "Right."}]
        elif blocks[0]["type"] == "tool_result":
            blocks[0] |= {"content": "No clock.", "is_error": True}


def trims(situation, trim, detailed=False, **style):
    """Every limit that meets this situation, on several histories."""
    pick = Random(7)
    for _ in range(8):
        history, starts = made_up_history(pick, **style)
        if detailed:
            add_details(pick, history)
        for limit in range(1, 2 * len(history) + 2):
            cut = len(history) - limit
            if situation in ("any", situation_at(cut, starts)):
                start = next((start for start in starts if start >= cut), starts[-1])
                expect_tail(history, starts, limit, len(history) - start, trim)


def situation_at(cut, starts):
    if cut <= 0:
        return "fits"
    if cut > starts[-1]:
        return "over"
    return "on a question" if cut in starts else "between"


def expect_tail(history, starts, limit, kept, trim):
    given = deepcopy(history)
    tail = trim(given, limit)
    expect(isinstance(tail, list), f"Return a list of messages, not {type(tail).__name__}.")
    expect(given == history, "It changed the messages that it was given. Leave them as they are.")
    expect(
        tail, "Nothing is left. When no question fits with its replies, keep the last one whole."
    )
    newest = history[-len(tail) :]
    expect(
        str(tail).count("thinking") >= str(newest).count("thinking"),
        "Thinking blocks are gone. Leave the messages unchanged: that step comes after `trim`.",
    )
    expect(tail == newest, "Keep the newest messages, in order and unchanged.")
    expect(tail[0]["role"] == "user", "It starts with the model's turn. Start at a question.")
    expect(
        len(history) - len(tail) in starts,
        "It starts with a result whose call was cut away, which gets a 400. "
        "In this format a result has the role `user` too, even with text after it.",
    )
    counts = f"Of {len(history)} messages, with a limit of {limit}, it kept {len(tail)}"
    expect(len(tail) <= kept, f"{counts}. That is too many: keep {kept}.")
    expect(len(tail) == kept, f"{counts} where {kept} would fit.")


EXERCISES = [
    Exercise(
        name="07_repair",
        work="histories",
        starter=BROKEN,
        cases={
            "Chat Completions": partial(is_repaired, "openai-chat"),
            "Responses": partial(is_repaired, "openai-responses"),
            "Messages": partial(is_repaired, "anthropic"),
        },
        imports=(),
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
            "a history that already fits": partial(trims, "fits"),
            "a limit that falls on a question": partial(trims, "on a question"),
            "a limit that falls on a call, a result or an answer": partial(trims, "between"),
            "a last question whose replies are over the limit": partial(trims, "over"),
            "a question written as a list of text blocks": partial(trims, "any", as_blocks=True),
            "a result with the user's words after it": partial(trims, "any", interrupted=True),
            "a history that is still waiting for its answer": partial(
                trims, "any", unfinished=True
            ),
            "turns with thinking, and results that failed": partial(trims, "any", detailed=True),
        },
        imports=(),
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
