"""Lesson 14: get a run's cache hits back, and shorten a history safely."""

import json
from copy import deepcopy
from functools import partial
from random import Random

from toolkit import check, model_name, sim
from toolkit.course import Exercise, expect

from .shared import made_up, strings_in

REQUESTS = 6
THINKING = ("thinking", "redacted_thinking")


def words(pick, count):
    return " ".join(made_up(pick) for _ in range(count))


def all_text(value):
    return "\n".join(strings_in(value))


class Run:
    """A loop on Responses whose requests the learner builds."""

    def __init__(self, next_request, seed):
        pick = Random(seed)
        self.rules = words(pick, 800)  # long enough to be cached from the first request
        self.tools = [definition(pick) for _ in range(pick.randint(3, 6))]
        self.sent, self.usage, self.times, self.histories = [], [], [], []
        call = sim.call(self.tools[0]["name"])
        client = sim.openai_client([call, [call, call], sim.forever(call)])
        untouched = [{"role": "user", "content": words(pick, 8)}]
        history = deepcopy(untouched)
        for number in range(REQUESTS):
            now = f"2027-03-01 {9 + number:02}:{pick.randrange(60):02}:{pick.randrange(60):02}"
            turn = number % len(self.tools)
            tools = deepcopy(self.tools[turn:] + self.tools[:turn])
            request = next_request(self.rules, tools, history, now)
            expect(isinstance(request, dict), f"Return the request, a dict, not {request!r:.80}.")
            expect("input" in request, "The request has no `input`. The history goes there.")
            settings = {"model": model_name("openai"), "store": False}
            raw = client.responses.with_raw_response.create(**settings | request)
            response = raw.parse()
            self.sent.append(json.loads(raw.http_request.content))
            self.usage.append(response.usage)
            self.times.append(now)
            self.histories.append(list(untouched))
            added = [item.to_dict() for item in response.output]
            added += [
                {"type": "function_call_output", "call_id": one.call_id, "output": words(pick, 90)}
                for one in response.output
                if one.type == "function_call"
            ]
            untouched += added
            history += deepcopy(added)


def definition(pick):
    schema = {"type": "object", "properties": {}}
    name = made_up(pick, "get_")
    return {"type": "function", "name": name, "description": "Look it up.", "parameters": schema}


def keeps_everything(next_request):
    run = Run(next_request, "everything")
    for number, request in enumerate(run.sent):
        where = f"Request {number + 1}"
        text = all_text([request.get("instructions"), request["input"]])
        expect(run.rules in text, f"{where} does not give the model the `rules`.")
        offered = request.get("tools") or []
        expect(all(tool in offered for tool in run.tools), f"{where} does not offer every tool.")
        now = run.times[number]
        expect(now in text, f"{where} does not tell the model `now`, which was {now}.")
        for item in run.histories[number]:
            kind = item.get("type", "question")
            expect(
                all(part in text for part in strings_in(item)),
                f"{where} has lost or cut a `{kind}` of the history. Send all of it, as it was.",
            )


def first_difference(before, after):
    if before.get("tools") != after.get("tools"):
        return "Its `tools` differ, and they come first. Give them the same order every time."
    if before.get("instructions") != after.get("instructions"):
        return "Its `instructions` differ, and all of the history comes after them."
    for place, item in enumerate(before["input"]):
        if after["input"][place : place + 1] != [item]:
            return (
                f"`input[{place}]` was {item!r:.110}, and that has changed or gone. "
                "What you add has to go at the end of `history` itself, and stay there."
            )
    return "Leave the model and the cache's settings as they are."


def hits_the_cache(seed, next_request):
    run = Run(next_request, seed)
    for number in range(1, REQUESTS):
        read = run.usage[number].input_tokens_details.cached_tokens
        earlier = run.usage[number - 1].input_tokens
        expect(
            read >= 0.9 * earlier,
            f"Request {number + 1} read {read:,} of the previous request's {earlier:,} tokens from "
            f"the cache. {first_difference(run.sent[number - 1], run.sent[number])}",
        )


def make_round(pick, number):
    """The kinds of block, and how many calls there are, vary from round to round."""
    thought = {"type": "thinking", "thinking": words(pick, 3), "signature": made_up(pick)}
    hidden = {"type": "redacted_thinking", "data": made_up(pick)}
    remark = {"type": "text", "text": f"I am thinking of {made_up(pick)}."}
    opening = [[thought], [thought, hidden, remark], [remark]][number % 3]
    calls = [
        {"type": "tool_use", "id": made_up(pick, "toolu_"), "name": "read_log", "input": {"n": n}}
        for n in range(1 + number % 2)
    ]
    results = [
        {"type": "tool_result", "tool_use_id": call["id"], "content": words(pick, 4)}
        | ({"is_error": True} if pick.random() < 0.3 else {})
        for call in calls
    ]
    return [{"role": "assistant", "content": opening + calls}, {"role": "user", "content": results}]


def without_thinking(messages):
    return [
        message | {"content": [b for b in message["content"] if b["type"] not in THINKING]}
        for message in messages
    ]


def holds(value, message):
    """Whether any of this message's calls or results is in `value`."""
    ids = [block.get("id") or block.get("tool_use_id") for block in message["content"]]
    return any(one in all_text(value) for one in ids if one)


class Shortened:
    """What the learner's function makes of a history with this many rounds."""

    def __init__(self, shorten, rounds, keep):
        pick = Random(f"{rounds} {keep}")
        self.task, self.summary, self.asked = words(pick, 6), words(pick, 6), []
        self.whole = [{"role": "user", "content": self.task}]
        self.whole += [message for n in range(rounds) for message in make_round(pick, n)]
        self.removed, self.kept = self.whole[1 : -2 * keep], self.whole[-2 * keep :]
        self.where = f"With `keep={keep}` and {len(self.whole)} messages"
        self.given = deepcopy(self.whole)
        self.history = shorten(self.given, keep, self.summarise)
        is_list = isinstance(self.history, list) and all(isinstance(m, dict) for m in self.history)
        expect(is_list, f"Return a list of messages, each a dict, not {self.history!r:.80}.")

    def summarise(self, messages):
        expect(isinstance(messages, list | tuple), "Give `summarise` a list of messages.")
        self.asked.append(deepcopy(messages))
        return self.summary


def long_histories(shorten):
    return [Shortened(shorten, *sizes) for sizes in [(7, 3), (2, 1), (12, 5), (5, 4), (6, 1)]]


def is_accepted(shorten):
    for short in long_histories(shorten):
        for problem in check(short.history, "anthropic"):
            advice = f"{short.where}, it is refused at `{problem.path}`: {problem.message}"
            expect(problem.severity != "error", advice)


def keeps_the_last_rounds(shorten):
    for short in long_histories(shorten):
        expect(
            all(holds(short.history, message) for message in short.kept),
            f"{short.where}, one of the last `keep` rounds is gone. A round is two messages.",
        )
        expect(
            not any(holds(short.history, message) for message in short.removed),
            f"{short.where}, more than `keep` rounds are left. A round is two messages.",
        )
        for kind in THINKING:
            expect(
                f"'type': '{kind}'" not in repr(short.history),
                f"A `{kind}` block is left. It is tied to the past that you changed: remove it.",
            )
        expect(
            short.history[-len(short.kept) :] == without_thinking(short.kept),
            "End with the rounds that you keep, and take nothing but thinking out of them.",
        )


def opens_with_task_and_summary(shorten):
    for short in long_histories(shorten):
        expect(len(short.asked) == 1, f"Call `summarise` once, not {len(short.asked)} times.")
        given = all_text(short.asked)
        said = [b for m in without_thinking(short.removed) for b in m["content"]]
        expect(
            all(text in given for text in strings_in(said)),
            f"{short.where}, `summarise` was not given all of the messages that you removed.",
        )
        expect(
            not any(holds(given, message) for message in short.kept),
            "`summarise` was given a round that you keep. Give it those that you remove.",
        )
        opening = all_text(short.history[: -len(short.kept)])
        first = short.history[0]
        has_task = first["role"] == "user" and short.task in all_text(first)
        expect(has_task, "Begin with the user's task, in their own words.")
        expect(
            short.summary in opening.partition(short.task)[2],
            "Put the text that `summarise` returns after the task, and before the rounds.",
        )


def leaves_a_short_history(shorten):
    for rounds, keep in [(3, 3), (2, 5), (1, 1), (0, 2), (3, 4)]:
        short = Shortened(shorten, rounds, keep)
        expect(
            not short.asked, f"{short.where}, there is nothing to remove, so ask for no summary."
        )
        expect(
            short.history == short.whole,
            f"{short.where}, return the history as it is. Any edit would lose the cache.",
        )


def leaves_the_log(shorten):
    for short in long_histories(shorten):
        advice = "`messages`, or a message in it, was changed. Build new lists and dicts instead."
        expect(short.given == short.whole, advice)


EXERCISES = [
    Exercise(
        name="14_cache_hits",
        work="next_request",
        cases={
            "the model gets the rules, the tools, the time and the history": keeps_everything,
            "each request is read from the cache": partial(hits_the_cache, "first"),
            "and so is another run, with other tools": partial(hits_the_cache, "second"),
        },
        imports=("openai.resources.responses",),
        hints=(
            "Go through the request in the order that the model reads it: tools, instructions, "
            "input. What in each could differ from last time?",
            "Sort the tools by name, keep the time out of `instructions`, and clear nothing.",
            "Append a message with the time to `history` itself, as `clock_kept` does, so that "
            "the next request still has it.",
        ),
        starter="""
            def next_request(rules, tools, history, now):
                older = [
                    item | {"output": "Cleared."} if "output" in item else item
                    for item in history[:-4]
                ]
                return {
                    "instructions": f"{rules}\\nThe time is {now}.",
                    "tools": tools,
                    "input": older + history[-4:],
                }
        """,
        solution="""
            def next_request(rules, tools, history, now):
                history.append({"role": "developer", "content": f"The time is {now}."})
                return {
                    "instructions": rules,
                    "tools": sorted(tools, key=lambda tool: tool["name"]),
                    "input": history,
                }
        """,
    ),
    Exercise(
        name="14_shorten",
        work="shorten",
        cases={
            "the service accepts it": is_accepted,
            "it ends with the last rounds, less their thinking": keeps_the_last_rounds,
            "it opens with the task and a summary of the rest": opens_with_task_and_summary,
            "a short history stays as it is": leaves_a_short_history,
            "the full log is untouched": leaves_the_log,
        },
        imports=(),
        hints=(
            "The task is `messages[0]`, and the last `keep` rounds are the last `2 * keep` "
            "messages. What lies between them is what you remove.",
            "If nothing lies between them, return at once. Otherwise the task and the summary can "
            "share one `user` message.",
            "`message | {'content': blocks}` makes a new message and leaves the old one alone. "
            "Leave out the blocks of type `thinking` and `redacted_thinking`.",
        ),
        solution="""
            def shorten(messages, keep, summarise):
                task, *rounds = messages
                old, recent = rounds[: -2 * keep], rounds[-2 * keep :]
                if not old:
                    return messages
                opening = f"{task['content']}\\n\\nYour notes so far: {summarise(old)}"
                history = [{"role": "user", "content": opening}]
                for message in recent:
                    blocks = [b for b in message["content"] if "thinking" not in b["type"]]
                    history.append(message | {"content": blocks})
                return history
        """,
    ),
]
