"""Lesson 01: answer a call, by hand and in code. Later lessons reuse the readers of results."""

import json
import re
from functools import partial
from typing import Any

from toolkit.course import Exercise, expect
from toolkit.formats.base import read_content
from toolkit.formats.jsontext import Json


def chat_call(call_id: str, name: str, arguments: str) -> Any:
    """One item of `message.tool_calls`, as the SDK gives it."""
    from openai.types.chat import ChatCompletionMessageFunctionToolCall

    function = {"name": name, "arguments": arguments}
    return ChatCompletionMessageFunctionToolCall.model_validate(
        {"id": call_id, "type": "function", "function": function}
    )


def read_tool_message(message: Any) -> tuple[Any, str]:
    """The id and the text of a Chat Completions result."""
    expect(isinstance(message, dict), f"A result is a dict, and this is {message!r:.80}.")
    expect(message.get("role") == "tool", "On Chat Completions a result has the role `tool`.")
    expect("tool_call_id" in message, "Quote the call's id as `tool_call_id`.")
    return message["tool_call_id"], _text(message.get("content"))


def read_result_block(block: Any) -> tuple[Any, str]:
    """The id and the text of an Anthropic result."""
    is_result = isinstance(block, dict) and block.get("type") == "tool_result"
    expect(is_result, f'A result is a dict with `"type": "tool_result"`, not {block!r:.80}.')
    expect("tool_use_id" in block, "Quote the call's id as `tool_use_id`.")
    return block["tool_use_id"], _text(block.get("content"))


def read_result_message(message: Any) -> list[tuple[Any, str]]:
    """The results in an Anthropic message, which text may follow."""
    expect(isinstance(message, dict), "Write one message: a dict with `role` and `content`.")
    expect(message.get("role") == "user", "Anthropic takes results in a `user` message.")
    blocks = message.get("content")
    expect(isinstance(blocks, list) and blocks, "`content` has to be a list of blocks.")
    blocks = list(blocks)
    while len(blocks) > 1 and isinstance(blocks[-1], dict) and blocks[-1].get("type") == "text":
        blocks.pop()
    return [read_result_block(block) for block in blocks]


def _text(content: Any) -> str:
    parts = content if isinstance(content, list) and content else [None]
    in_parts = all(isinstance(part, dict) and part.get("type") == "text" for part in parts)
    expect(
        isinstance(content, str) or in_parts,
        f"A result's `content` has to be text, and this is {content!r:.80}. "
        "`json.dumps` turns other values into text.",
    )
    return read_content(content)[0]


def _quotes_the_id(message: Any) -> None:
    ids = [call_id for call_id, _ in read_result_message(message)]
    expect(ids == ["toolu_7Qx"], f"Send one result, with the id of the call. You sent {ids}.")


def _has_the_status(message: Any) -> None:
    ((_, text),) = read_result_message(message)
    sent = re.search(r"(?<!not )\brunning\b", text.lower())
    expect(sent, f"{text!r} is not what `PODS` holds for the pod in the call.")


def _answers(call_id: str, arguments: str, output: Any, answer_call: Any) -> None:
    received: list[Json] = []

    def function(*positional: Any, **named: Any) -> Any:
        expect(not positional, "Parse the arguments with `json.loads`, and pass them with `**`.")
        received.append(named)
        return output

    message = answer_call(chat_call(call_id, "look_up", arguments), function)
    expect(len(received) == 1, f"Run `function` once. It ran {len(received)} times.")
    expect(received[0] == json.loads(arguments), f"`function` got {received[0]} for {arguments}.")
    quoted, text = read_tool_message(message)
    expect(quoted == call_id, f"The call's id is {call_id!r}, and your result has {quoted!r}.")
    try:
        sent = json.loads(text)
    except ValueError:
        sent = text
    expect(
        sent == output,
        f"The function returned {output!r}, and you sent `{text}`. "
        "Send text as it is, and anything else through `json.dumps`.",
    )


EXERCISES = [
    Exercise(
        name="01_answer_by_hand",
        work="my_message",
        cases={
            "the message holds one result, with the call's id": _quotes_the_id,
            "the result is the pod's status": _has_the_status,
        },
        hints=(
            "The result is from your side of the conversation. Which role is that?",
            "`content` is a list with one block, whose keys are `type`, `tool_use_id` and "
            "`content`. Compare `result` in step 3.",
        ),
        solution="""
            block = {"type": "tool_result", "tool_use_id": "toolu_7Qx", "content": "Running"}
            my_message = {"role": "user", "content": [block]}
        """,
    ),
    Exercise(
        name="01_answer_any_call",
        work="answer_call",
        cases={
            "a function that returns text": partial(
                _answers, "call_a1", '{"namespace":"default","name":"api-7d9f"}', "Running"
            ),
            "arguments with spaces, an escape and a boolean": partial(
                _answers, "call_b2", '{ "city": "Troms\\u00f8", "hourly": true }', "snow"
            ),
            "a function that returns a dict": partial(
                _answers, "call_c3", '{"abn":"51824753556"}', {"active": True, "state": "NSW"}
            ),
        },
        hints=(
            "`call.function.arguments` is JSON text. Parse it, and call `function(**arguments)`.",
            "Return a dict with `role`, `tool_call_id` and `content`. The id is `call.id`.",
            "`content` has to be text. Use `json.dumps` for an output that is not.",
        ),
        solution="""
            import json


            def answer_call(call, function):
                output = function(**json.loads(call.function.arguments))
                text = output if isinstance(output, str) else json.dumps(output)
                return {"role": "tool", "tool_call_id": call.id, "content": text}
        """,
    ),
]
