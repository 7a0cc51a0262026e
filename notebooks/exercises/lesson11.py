"""A loop against hidden faults, and a test against hidden loops."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from unittest.mock import patch

from toolkit import Registry, Transcript, model_name, sim
from toolkit.course import Exercise, Wrong, expect
from toolkit.formats.jsontext import Json
from toolkit.rules import request_defaults

from .shared import scripted_client

Work = Callable[..., Any]
_MOST_REQUESTS = 5


def _play(agent: Work, script: list[Any]) -> tuple[Any, list[Json], list[str]]:
    """The answer or the RuntimeError, the requests that were sent and the shelves counted."""
    counted = []

    def count_shelf(shelf: str) -> dict[str, int]:
        """Count the items on a shelf."""
        counted.append(shelf)
        if shelf == "Z":
            raise OSError("the scanner is offline")
        return {"items": ord(shelf)}

    client, requests = scripted_client(script)
    try:
        return agent(client, {"count_shelf": count_shelf}, "Count."), requests, counted
    except NotImplementedError:
        raise
    except RuntimeError as error:
        return error, requests, counted


def _answers(calls: list[Any], mentions: list[str], agent: Work) -> None:
    answer, requests, _ = _play(agent, [calls, "Done."])
    expect(answer == "Done.", f"It should go on to return the model's text. It gave {answer!r}.")
    chat = Transcript.from_messages(requests[-1]["messages"], "openai-chat")
    results = {result.call_id: result.content for result in chat.results}
    for call, wanted in zip(chat.calls, mentions, strict=True):
        expect(
            wanted.lower() in results[call.id].lower() and results[call.id].strip('" '),
            f"The result for `{call.name} {call.arguments}` was {results[call.id]!r}. "
            + (f"It should mention `{wanted}`." if wanted else "Say what went wrong."),
        )
        expect(
            results[call.id].strip("\"' ") != call.name,
            f"The result {results[call.id]!r} does not say that anything went wrong.",
        )


def _gives_up(reply: Any, why: str, agent: Work) -> None:
    answer, requests, counted = _play(agent, [sim.forever(reply)])
    expect(not counted, "It ran a call from a reply that was cut off. Check `finish_reason` first.")
    expect(isinstance(answer, RuntimeError), f"It returned {answer!r}. {why} Raise RuntimeError.")
    expect(len(requests) == 1, f"{why} Stop at once, instead of asking again.")


def _filtered(agent: Work) -> None:
    from openai.types.chat import ChatCompletion

    choice = {"finish_reason": "content_filter", "message": {"content": "There are"}}
    client = sim.openai_client()
    reply = ChatCompletion.construct(choices=[choice])
    with (
        patch.object(client.chat.completions, "create", return_value=reply),
        suppress(RuntimeError),
    ):
        answer = agent(client, {}, "Count.")
        raise Wrong(f"It returned {answer!r} on `content_filter`. List the endings that are good.")


def _stops(agent: Work) -> None:
    answer, requests, _ = _play(agent, [sim.forever(_count("A"))])
    expect(len(requests) == _MOST_REQUESTS, f"It sent {len(requests)} requests. The limit is 5.")
    expect(isinstance(answer, RuntimeError), f"It returned {answer!r}. Raise RuntimeError.")


def _count(shelf: str) -> Any:
    return sim.call("count_shelf", shelf=shelf)


def _agent(bug: str, client: Any, functions: dict[str, Work], question: str) -> Any:
    name = model_name("openai")
    tools = Registry(functions.values()).schemas("openai-chat")
    settings = {"model": name, "tools": tools, **request_defaults("openai-chat", name)}
    messages: list[Any] = [{"role": "user", "content": question}]
    for _ in range(_MOST_REQUESTS):
        message = client.chat.completions.create(messages=messages, **settings).choices[0].message
        if not message.tool_calls:
            return message.content
        calls = message.tool_calls[: 1 if bug == "first only" else None]
        outputs = [functions[c.function.name](**json.loads(c.function.arguments)) for c in calls]
        messages += [] if bug == "forgets" else [message]
        for call, output in zip(calls, outputs[:: -1 if bug == "swaps" else 1], strict=True):
            content = json.dumps(output)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
    raise RuntimeError("No answer.")


def _catches(bug: str, advice: str, test: Work) -> None:
    try:
        test(partial(_agent, bug))
    except Exception:
        return
    raise Wrong(f"Your test passed this broken loop. {advice}")


EXERCISES = [
    Exercise(
        name="11_test",
        work="test_agent",
        starter="""
            def test_agent(agent):
                client = sim.openai_client(["Hello."])
                assert agent(client, FUNCTIONS, "Hello?") == "Hello."
        """,
        cases={
            "it passes a correct loop": lambda test: test(partial(_agent, "")),
            "it fails a loop that drops the model's turn": partial(
                _catches, "forgets", "The script has to make a call."
            ),
            "it fails a loop that answers only the first call": partial(
                _catches, "first only", "Put two calls in one reply, as a list."
            ),
            "it fails a loop that swaps two results": partial(
                _catches,
                "swaps",
                "The service accepts swapped results. Assert which result went with which id.",
            ),
        },
        hints=(
            "The simulator catches two of the loops for you, if one reply holds two calls.",
            "Give each call an id of your own: `sim.call(..., id='oslo')`.",
            "End the script with a function of the results. It can answer with the content of "
            "the result whose `call_id` is `oslo`, for you to assert on.",
        ),
        solution="""
            from toolkit import sim
            from toolkit.course.tools import get_current_weather


            def test_agent(agent):
                calls = [
                    sim.call("get_current_weather", city="Oslo", id="oslo"),
                    sim.call("get_current_weather", city="Paris", id="paris"),
                ]

                def repeat_oslo(results):
                    return next(r.content for r in results if r.call_id == "oslo")

                client = sim.openai_client([calls, repeat_oslo])
                functions = {"get_current_weather": get_current_weather}
                assert "Oslo" in agent(client, functions, "Oslo and Paris?")
        """,
    ),
    Exercise(
        name="11_harden",
        work="my_agent",
        starter="""
            def my_agent(client, functions, question):
                tools = Registry(functions.values()).schemas("openai-chat")
                messages = [{"role": "user", "content": question}]
                while True:
                    reply = client.chat.completions.create(
                        messages=messages, tools=tools, **SETTINGS
                    )
                    message = reply.choices[0].message
                    if not message.tool_calls:
                        return message.content
                    messages.append(message)
                    for call in message.tool_calls:
                        arguments = json.loads(call.function.arguments)
                        content = json.dumps(functions[call.function.name](**arguments))
                        messages.append(
                            {"role": "tool", "tool_call_id": call.id, "content": content}
                        )
        """,
        cases={
            "two calls in one reply": partial(_answers, [_count("A"), _count("B")], ["65", "66"]),
            "one tool raises, beside one that works": partial(
                _answers, [_count("Z"), _count("B")], ["the scanner is offline", "66"]
            ),
            "a tool that does not exist": partial(_answers, [sim.call("weigh")], ["weigh"]),
            "arguments that are not JSON": partial(
                _answers, [sim.call("count_shelf", '{"shelf": A}')], [""]
            ),
            "an argument with the wrong name": partial(
                _answers, [sim.call("count_shelf", rack="A")], [""]
            ),
            "a call in a reply that was cut off": partial(
                _gives_up, sim.cut_off(_count("A")), "The reply was cut off."
            ),
            "an answer that was cut off": partial(
                _gives_up, sim.cut_off("There are 6"), "Half an answer is no answer."
            ),
            "a refusal": partial(_gives_up, sim.refusal(), "The model refused."),
            "a reply that was filtered": _filtered,
            "a model that never stops calling": _stops,
        },
        hints=(
            "Replace `while True` with `for _ in range(5)`, and raise after the loop.",
            "Put the parsing, the look-up and the call in one `try`, inside the `for`. On an "
            "exception, its type and text become the content.",
            "Before anything else, raise if `message.refusal` is set, or if "
            '`reply.choices[0].finish_reason` is neither "stop" nor "tool_calls".',
        ),
        solution="""
            import json

            from toolkit import Registry, model_name
            from toolkit.rules import request_defaults

            MODEL = model_name("openai")
            SETTINGS = {"model": MODEL, **request_defaults("openai-chat", MODEL)}


            def my_agent(client, functions, question):
                tools = Registry(functions.values()).schemas("openai-chat")
                messages = [{"role": "user", "content": question}]
                for _ in range(5):
                    reply = client.chat.completions.create(
                        messages=messages, tools=tools, **SETTINGS
                    )
                    message, ending = reply.choices[0].message, reply.choices[0].finish_reason
                    if ending not in ("stop", "tool_calls") or message.refusal:
                        raise RuntimeError(f"No answer: {message.refusal or ending}")
                    if not message.tool_calls:
                        return message.content
                    messages.append(message)
                    for call in message.tool_calls:
                        try:
                            arguments = json.loads(call.function.arguments)
                            content = json.dumps(functions[call.function.name](**arguments))
                        except Exception as error:
                            content = f"Error: {error!r}. The tools are {list(functions)}."
                        messages.append(
                            {"role": "tool", "tool_call_id": call.id, "content": content}
                        )
                raise RuntimeError("No answer after 5 requests.")
        """,
    ),
]
