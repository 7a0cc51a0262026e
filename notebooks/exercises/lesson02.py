"""Lesson 02: read a stop reason, and write the loop."""

from functools import partial
from typing import Any, NamedTuple

from toolkit import Registry, sim
from toolkit.course import Exercise, expect
from toolkit.formats.jsontext import Json, dicts
from toolkit.formats.values import Result

from .shared import scripted_client

_MAX_ROUNDS = 4
_COUNT = sim.call("count_stock", item="bolts")
_ORDER = sim.call("order_more", item="bolts", quantity=12)
_FUNCTION = {"name": "count_stock", "arguments": '{"item": "bolts"}'}
_CALLS = {"tool_calls": [{"id": "call_1", "type": "function", "function": _FUNCTION}]}
_TEXT = {"content": "There are 4"}


def _decides(reason: str, fields: Json, move: str, why: str, next_move: Any) -> None:
    from openai.types.chat import ChatCompletionMessage
    from openai.types.chat.chat_completion import Choice

    message = ChatCompletionMessage(role="assistant", **fields)
    got = next_move(Choice.construct(index=0, finish_reason=reason, message=message))
    expect(got == move, f"For `{reason}` you returned {got!r}, and it should be {move!r}. {why}")


_MOVES: dict[str, tuple[str, Json, str, str]] = {
    "calls": ("tool_calls", _CALLS, "run", "The model is waiting for results."),
    "an answer": ("stop", _TEXT, "answer", "It finished, and made no calls."),
    "text that was cut off": ("length", _TEXT, "fail", "Half an answer is not an answer."),
    "a call that was cut off": ("length", _CALLS, "fail", "Read the reason before the calls."),
    "calls under `stop`": ("stop", _CALLS, "run", "Look at `tool_calls` as well as the reason."),
    "a refusal": ("stop", {"refusal": "No."}, "fail", "`message.refusal` is set."),
    "a filtered reply": ("content_filter", _TEXT, "fail", "The service withheld some of it."),
    "a reason that is new": ("overheated", _TEXT, "fail", "Accept only the reasons you know."),
}


class _Played(NamedTuple):
    outcome: Any  # what the loop returned, or the RuntimeError that it raised
    ran: list[str]
    requests: int


def _vet(requests: list[Json]) -> None:
    messages = dicts(requests[-1].get("messages"))
    answered = any(message.get("role") == "tool" for message in messages)
    expect(
        not answered or any(message.get("tool_calls") for message in messages),
        "The results went out without their calls. Append `choice.message`, whole, first.",
    )
    expect(len(requests) <= 3 * _MAX_ROUNDS, "It keeps on asking. Stop after `max_rounds`.")


def _play(loop: Any, script: sim.Script) -> _Played:
    ran: list[str] = []

    def count_stock(item: str) -> Json:
        """Count the stock of an item."""
        ran.append("count_stock")
        return {"item": item, "in_stock": 37}

    def order_more(item: str, quantity: int = 1) -> str:
        """Order more of an item."""
        ran.append("order_more")
        return f"Ordered {quantity} {item}."

    client, requests = scripted_client(script)
    functions = {"count_stock": count_stock, "order_more": order_more}
    tools = Registry([count_stock, order_more]).schemas("openai-chat")
    try:
        outcome = loop(client, tools, functions, "Do we need more bolts?", _MAX_ROUNDS)
    except NotImplementedError:
        raise
    except RuntimeError as error:
        outcome = error
    return _Played(outcome, ran, len(requests))


def _echo(results: list[Result]) -> str:
    return "Done. " + " ".join(result.content for result in results)


def _answers(replies: list[Any], runs: list[str], loop: Any) -> None:
    outcome, ran, requests = _play(loop, [*replies, _echo])
    expect(
        requests > len(replies),
        f"It stopped after {requests} of the {len(replies) + 1} requests that this model needs. "
        "Keep going while there are calls, for up to `max_rounds` requests.",
    )
    expect(sorted(ran) == sorted(runs), f"The model asked for {runs}, and your loop ran {ran}.")
    is_answer = isinstance(outcome, str) and outcome.startswith("Done.")
    expect(is_answer, f"Return the text of the last reply. You gave {outcome!r:.120}.")
    expect(not runs or "37" in outcome, "The model was not sent what the function returned.")
    expect(
        "'in_stock'" not in outcome, "`str` gives Python's spelling of a dict. Use `json.dumps`."
    )


def _fails(reply: Any, what: str, loop: Any) -> None:
    outcome, ran, _ = _play(loop, [reply, "Done."])
    expect(not ran, f"The reply was {what}, and its call still ran. Read `finish_reason` first.")
    raised = isinstance(outcome, RuntimeError)
    expect(raised, f"The reply was {what}. Raise `RuntimeError`; you returned {outcome!r:.80}.")


def _gives_up(loop: Any) -> None:
    outcome, _, requests = _play(loop, [sim.forever(_COUNT)])
    expect(requests == _MAX_ROUNDS, f"`max_rounds` was {_MAX_ROUNDS}; it sent {requests} requests.")
    raised = isinstance(outcome, RuntimeError)
    expect(raised, f"Raise `RuntimeError` when the rounds run out; you returned {outcome!r:.80}.")


EXERCISES = [
    Exercise(
        name="02_next_move",
        work="next_move",
        cases={label: partial(_decides, *case) for label, case in _MOVES.items()},
        hints=(
            "Rule out the failures first. Only two finish reasons can mean success.",
            "Fail on any reason but `stop` and `tool_calls`, and on a refusal. After that, the "
            "presence of `choice.message.tool_calls` decides.",
        ),
        solution="""
            def next_move(choice):
                if choice.finish_reason not in ("stop", "tool_calls") or choice.message.refusal:
                    return "fail"
                return "run" if choice.message.tool_calls else "answer"
        """,
    ),
    Exercise(
        name="02_your_loop",
        work="my_loop",
        cases={
            "an answer with no calls": partial(_answers, [], []),
            "one call": partial(_answers, [_COUNT], ["count_stock"]),
            "three calls in turn": partial(
                _answers, [_COUNT, _ORDER, _COUNT], ["count_stock", "order_more", "count_stock"]
            ),
            "text and two calls in one reply": partial(
                _answers, [["On it.", _COUNT, _ORDER]], ["count_stock", "order_more"]
            ),
            "text that was cut off": partial(_fails, sim.cut_off("We need"), "cut off"),
            "a call that was cut off": partial(_fails, sim.cut_off(_ORDER), "cut off"),
            "a refusal": partial(_fails, sim.refusal(), "a refusal"),
            "a model that never stops": _gives_up,
        },
        hints=(
            "Start from `careful_loop`. Each round is `choice = ask_gpt(client, messages, tools)`, "
            "and your `next_move` says what to do with it.",
            "Append `choice.message` whole. Then append one `tool` message for every call in it.",
            "A call's output is `functions[call.function.name](**json.loads(call.function."
            "arguments))`. Pass it through `json.dumps`, and raise after the `for` loop ends.",
        ),
        solution="""
            import json

            from toolkit import model_name


            def my_loop(client, tools, functions, question, max_rounds):
                messages = [{"role": "user", "content": question}]
                for _ in range(max_rounds):
                    choice = client.chat.completions.create(
                        model=model_name("openai"),
                        reasoning_effort="none",
                        messages=messages,
                        tools=tools,
                    ).choices[0]
                    message = choice.message
                    if choice.finish_reason not in ("stop", "tool_calls") or message.refusal:
                        raise RuntimeError("The reply was cut off or declined.")
                    if not message.tool_calls:
                        return message.content
                    messages.append(message)
                    for call in message.tool_calls:
                        function = functions[call.function.name]
                        text = json.dumps(function(**json.loads(call.function.arguments)))
                        messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
                raise RuntimeError(f"No answer after {max_rounds} rounds.")
        """,
    ),
]
