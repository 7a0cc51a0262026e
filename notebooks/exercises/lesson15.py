"""Lesson 15: return a chart, and answer a reply that mixes the provider's calls with yours."""

import json
import re
import struct
import zlib
from copy import deepcopy
from functools import partial
from itertools import pairwise
from random import Random

from toolkit import Model, Registry, ToolError, model_name, run, sim
from toolkit.course import Exercise, expect

from .shared import ANTHROPIC, attempt, carries, expect_of, made_up, read_result_message


def bar_chart(values):
    """A PNG with one bar for each value, and no labels."""
    heights = [100 * value / (max(values) or 1) for value in values]
    rows = [
        b"".join(b"\0" * 8 + bytes([height >= y]) * 48 + b"\0" * 8 for height in heights)
        for y in range(110, 0, -1)
    ]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", len(rows[0]), len(rows), 8, 3, 0, 0, 0),
        b"PLTE" + bytes.fromhex("ffffff 3b6fd4"),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


class ChartExercise(Exercise):
    """In the lesson, an earlier cell defines `bar_chart`. Loaded elsewhere, the work needs it."""

    def load(self, source):
        work = super().load(source)
        work.__globals__.setdefault("bar_chart", bar_chart)
        return work


def figures(count):
    pick = Random(count)
    return [made_up(pick) for _ in range(count)], pick.sample(range(101, 999, 37), count)


def result_of(draw_chart, labels, values):
    """What the model is sent for this call."""
    output = attempt(draw_chart, list(labels), list(values))
    advice = f"It should draw the values {values}, and it raised."
    expect_of(output, not isinstance(output, Exception), advice)
    tools = Registry()
    tools.add(lambda: output, name="draw_chart", description="Draw a bar chart.")
    model = Model("anthropic", script=[sim.call("draw_chart"), "Done."])
    (result,) = run(model, tools, "Chart it.").results
    expect(not result.is_error, f"What it returned could not be sent. {result.content}")
    return result


def sends_a_picture(draw_chart):
    for labels, values in [figures(3), figures(1), (figures(2)[0], [0, 250.5])]:
        result = result_of(draw_chart, labels, values)
        expect(
            len(result.images) == 1,
            f"The model got {len(result.images)} pictures, and the text {result.content!r:.80}. "
            "Return the picture's bytes, or the figure, as an item of a list.",
        )


def draws_the_values(draw_chart):
    labels, values = figures(4)
    first = result_of(draw_chart, labels, values).images
    for place in (0, -1):
        changed = list(values)
        changed[place] += 700
        expect(
            result_of(draw_chart, labels, changed).images != first,
            f"The picture is the same for {values} and {changed}. Draw it from all of `values`.",
        )


def in_order(wanted, found):
    rest = iter(found)
    return all(one in rest for one in wanted)


def gives_the_figures(draw_chart):
    for count in (3, 7):
        labels, values = figures(count)
        values[1] += 0.5
        text = result_of(draw_chart, labels, values).content
        expect("iVBORw0KGgo" not in text, "The text holds the picture's base64. Leave that out.")
        tokens = re.findall(r"[a-z]+|\d+(?:\.\d+)?", text.lower())
        tokens = [float(token) if token[0].isdigit() else token for token in tokens]
        found = [token for token in tokens if token in labels + values]
        for wanted in labels + values:
            expect(wanted in found, f"The text should give `{wanted}`. It is {text!r:.200}.")
        neighbours = [set(pair) for pair in pairwise(found)]
        paired = all({*pair} in neighbours for pair in zip(labels, values, strict=True))
        expect(
            paired or (in_order(labels, found) and in_order(values, found)),
            f"For {labels} and {values}, the text gives a label the wrong value: {text!r:.200}.",
        )


def refuses(sizes, draw_chart):
    labels, values = figures(5)
    for label_count, value_count in sizes:
        arguments = labels[:label_count], values[:value_count]
        outcome = attempt(draw_chart, *arguments)
        advice = f"Raise `ToolError` for the labels {arguments[0]} and the values {arguments[1]}."
        expect_of(outcome, isinstance(outcome, ToolError), advice)
        expect(str(outcome).strip(), "Give the `ToolError` a message that says what is wrong.")


def without_nulls(value):
    """`model_dump()` adds them, and they mean the same as a field that is left out."""
    if isinstance(value, dict):
        return {key: without_nulls(one) for key, one in value.items() if one is not None}
    return [without_nulls(one) for one in value] if isinstance(value, list) else value


class Errand:
    """Two tools of yours beside two of the provider's, and a script that uses them."""

    def __init__(self, replies):
        self.pick = Random(str(replies))
        self.names = [made_up(self.pick, "get_"), made_up(self.pick, "web_")]
        self.functions = {name: self.function(name) for name in self.names}
        self.ran = []
        self.script = [self.reply(parts) for parts in replies]
        schema = {"type": "object", "properties": {"place": {}, "day": {}}}
        callers = ["direct", "code_execution_20260120"]
        tools = [
            {"name": n, "input_schema": schema, "allowed_callers": callers} for n in self.names
        ]
        tools.append({"type": "web_search_20250305", "name": "web_search"})
        tools.append({"type": "code_execution_20260120", "name": "code_execution"})
        self.request = {
            "model": model_name("anthropic"),
            "max_tokens": self.pick.randrange(2000, 4000),
            "system": f"You work for {made_up(self.pick)}.",
            "tools": tools,
            "messages": [{"role": "user", "content": f"Plan a day in {made_up(self.pick)}."}],
        }

    def function(self, name):
        def look_up(day, place):
            self.ran.append(output_of(name, day, place))
            return self.ran[-1]

        return look_up

    def reply(self, parts):
        written = [self.part(kind) for kind in parts.split() if kind != "pause"]
        return sim.paused(written) if "pause" in parts else written

    def part(self, kind):
        word = made_up(self.pick)
        if kind == "yours":
            self.names.reverse()
            return sim.call(self.names[0], place=word, day=made_up(self.pick))
        return {
            "search": sim.server_call("web_search", query=word),
            "pages": sim.server_result([{"title": word, "url": f"https://example.org/{word}"}]),
            "code": sim.server_call("code_execution", code=f"print(await {word}())"),
            "printed": sim.server_result(word),
            "text": f"Try {word}.",
        }[kind]


def output_of(name, day, place):
    return f"{name} says that {place} is open on {day}"


def expect_next(request, before, reply, ran):
    """`request` should follow `before` and its reply. Both are as they go on the wire."""
    for key in before.keys() - {"messages", "container"}:
        expect(request.get(key) == before[key], f"Keep the request's `{key}` as it was.")
    messages, known = request.get("messages") or [], len(before["messages"])
    expect(messages[:known] == before["messages"], "Keep the earlier messages as they were.")
    turn = {"role": "assistant", "content": without_nulls(reply.to_dict(mode="json")["content"])}
    expect(
        messages[known : known + 1] == [turn],
        "The model's turn comes next: the role `assistant`, and all of `reply.content`, "
        "the provider's own blocks included.",
    )
    after = messages[known + 1 :]
    due = {b.id: output_of(b.name, **b.input) for b in reply.content if b.type == "tool_use"}
    expect(due or not after, "This turn has no call of yours, so add no message after it.")
    expect(len(after) == 1 or not due, f"Send the results in one message, not {len(after)}.")
    for message in after:
        results = read_result_message(message)
        expect(len(results) == len(message["content"]), "Put nothing but results in the message.")
        for call_id, text in results:
            expect(call_id in due, f"`{call_id}` is not a call of yours. Answer only `tool_use`.")
            advice = f"The result for `{call_id}` should be {due[call_id]!r}, and it is {text!r}."
            expect(carries(text, due[call_id]), advice)
        expect(sorted(dict(results)) == sorted(due), "Answer every `tool_use` block.")
    expect(sorted(ran) == sorted(due.values()), "Run each of your calls once.")
    wanted = reply.container.id if reply.container else None
    advice = f"`container` should be {wanted!r}, and it is {request.get('container')!r}."
    expect(request.get("container") in (wanted, {"id": wanted}), advice)


def on_the_wire(request):
    def as_json(value):
        expect(hasattr(value, "to_dict"), f"A request cannot hold {value!r:.80}.")
        return value.to_dict(mode="json")

    from anthropic import NotGiven, Omit

    given = {key: one for key, one in request.items() if not isinstance(one, NotGiven | Omit)}
    return without_nulls(json.loads(json.dumps(given, default=as_json)))


def follows(replies, follow_up):
    errand = Errand(replies)
    client, request = sim.anthropic_client(errand.script), errand.request
    for _ in replies:
        reply = client.messages.create(**request)
        if reply.container:  # The simulator's id never changes, so an old one would pass for it.
            reply.container.id = made_up(errand.pick, "container_")
        before = on_the_wire(request)
        errand.ran.clear()
        request = attempt(follow_up, request, deepcopy(reply), dict(errand.functions))
        kinds = ", ".join(block.type for block in reply.content)
        where = f"The reply has {kinds}, and ends with `{reply.stop_reason}`."
        expect_of(request, not isinstance(request, Exception), where)
        if reply.stop_reason == "end_turn":
            expect(request is None, f"{where} The model has finished, so return `None`.")
        else:
            expect(isinstance(request, dict), f"{where} Return the next request, as a dict.")
            expect_next(on_the_wire(request), before, reply, errand.ran)


EXERCISES = [
    ChartExercise(
        name="15_chart",
        work="draw_chart",
        cases={
            "the model gets one picture": sends_a_picture,
            "the picture changes with the values": draws_the_values,
            "the text gives each label with its value": gives_the_figures,
            "no values is an error": partial(refuses, [(0, 0), (2, 0)]),
            "too many or too few values is an error": partial(refuses, [(3, 2), (2, 5), (0, 1)]),
        },
        imports=ANTHROPIC,
        seconds=60,  # The first use of a plotting library can be slow.
        hints=(
            "The kit does the base64 for you. Give it the bytes that `bar_chart` returns.",
            "Return a list of two things: the text, and then the picture.",
            "`zip(labels, values)` pairs them for the text. Before that, raise `ToolError` if "
            "`values` is empty or the two lengths differ.",
        ),
        starter='''
            def draw_chart(labels: list[str], values: list[float]):
                """Draw a bar chart, with one value for each label."""
                return base64.b64encode(bar_chart(values)).decode()
        ''',
        solution="""
            from toolkit import ToolError


            def draw_chart(labels: list[str], values: list[float]):
                if not values or len(labels) != len(values):
                    raise ToolError("Give at least one label, and exactly one value for each.")
                bars = [f"{label}: {value}" for label, value in zip(labels, values)]
                return [f"The bars, from the left: {', '.join(bars)}", bar_chart(values)]
        """,
    ),
    Exercise(
        name="15_mixed_reply",
        work="follow_up",
        cases={
            "calls of yours alone": partial(follows, ["yours", "text yours yours", "text"]),
            "a search that has finished, and an answer": partial(follows, ["search pages text"]),
            "a search that has finished, and your call": partial(
                follows, ["search pages text yours", "text"]
            ),
            "a search that waits for your calls": partial(
                follows, ["search yours yours", "pages text"]
            ),
            "a turn that is paused": partial(
                follows, ["search pause", "pages search pause", "pages yours", "text"]
            ),
            "code that calls your tools": partial(
                follows, ["code yours", "yours yours", "printed text"]
            ),
            "code that is paused": partial(follows, ["code pause", "printed text"]),
        },
        imports=ANTHROPIC,
        hints=(
            "Only `end_turn` means finished. For the others, start from the old messages and "
            "`{'role': 'assistant', 'content': reply.content}`.",
            "Make a result for each block whose type is exactly `tool_use`. Add a `user` message "
            "only if there are any.",
            "`request | {'messages': messages}` keeps the settings. If `reply.container` is set, "
            "add its `id` as `container`.",
        ),
        solution="""
            def follow_up(request, reply, functions):
                if reply.stop_reason == "end_turn":
                    return None
                messages = [*request["messages"], {"role": "assistant", "content": reply.content}]
                results = []
                for block in reply.content:
                    if block.type == "tool_use":
                        output = functions[block.name](**block.input)
                        results.append(
                            {"type": "tool_result", "tool_use_id": block.id, "content": output}
                        )
                if results:
                    messages.append({"role": "user", "content": results})
                following = request | {"messages": messages}
                if reply.container:
                    following["container"] = reply.container.id
                return following
        """,
    ),
]
