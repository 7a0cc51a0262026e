from copy import deepcopy

import pytest
from lesson_checks import altered, assert_rejected

from toolkit import course

CACHING = course.exercise("14_cache_hits")
SHORTENING = course.exercise("14_shorten")
NOTE = 'history.append({"role": "developer", "content": f"The time is {now}."})'
SORTED = 'sorted(tools, key=lambda tool: tool["name"])'


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"developer"', '"user"'),
        (SORTED, "sorted(tools, key=str, reverse=True)"),
        (NOTE, 'history[-1]["output" if "output" in history[-1] else "content"] += f" ({now})"'),
        ('"input": history', '"input": list(history), "prompt_cache_key": "desk"'),
    ],
)
def test_other_ways_to_keep_the_prefix_pass(old, new):
    assert altered(CACHING, old, new).status == "passed"


def test_the_rules_may_be_a_message():
    def next_request(rules, tools, history, now):
        history += [{"role": "system", "content": now}]
        tools.sort(key=repr)
        return {"tools": tools, "input": [{"role": "developer", "content": rules}, *history]}

    assert CACHING.check(next_request).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        (SORTED, "tools", "`tools` differ"),
        (SORTED, f"{SORTED}[:2]", "every tool"),
        ('"instructions": rules', '"instructions": rules + now', "`instructions` differ"),
        ('"instructions": rules', '"instructions": rules[:5000]', "the `rules`"),
        (NOTE, "pass", "does not tell the model `now`"),
        (NOTE, f"len(history) == 1 and {NOTE}", "Request 2 does not tell the model `now`"),
        (NOTE, f"history = list(history); {NOTE}", "stay there"),
        ("history.append(", "history.insert(0, ", "`input[0]`"),
        (
            '"input": history',
            '"input": [i | {"output": i["output"][:20]} if "output" in i else i for i in history]',
            "lost or cut a `function_call_output`",
        ),
    ],
)
def test_a_miss_or_a_loss_is_named(old, new, naming):
    assert_rejected(altered(CACHING, old, new), naming)


def test_a_summary_in_a_message_of_its_own_passes():
    def shorten(messages, keep, summarise):
        messages = deepcopy(messages)
        starts = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
        if len(starts) <= keep:
            return messages
        for message in messages[1:]:
            blocks = message["content"]
            blocks[:] = [block for block in blocks if not block["type"].endswith("thinking")]
        summary = {"type": "text", "text": summarise(messages[: starts[-keep]])}
        return [messages[0], {"role": "user", "content": [summary]}, *messages[starts[-keep] :]]

    assert SHORTENING.check(shorten).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ("-2 * keep", "-keep", "is refused"),
        ("-2 * keep", "-2 * keep - 2", "more than `keep` rounds"),
        ('"thinking" not in b["type"]', 'b["type"] != "thinking"', "`redacted_thinking` block"),
        ('"thinking" not in b["type"]', '"thinking" not in str(b)', "nothing but thinking"),
        ("summarise(old)", "summarise(messages)", "a round that you keep"),
        ("summarise(old)", "summarise(old[1:])", "not given all"),
        ("summarise(old)", "summarise(old) and summarise(old)", "once, not 2"),
        ("summarise(old)", "len(summarise(old))", "the text that `summarise` returns"),
        ("{task['content']}", "", "the user's task"),
        ("if not old:", "if len(rounds) < 2 * keep:", "ask for no summary"),
        ("return messages", "return messages[:1]", "as it is"),
        ('message | {"content": blocks}', "message.update(content=blocks) or message", "changed"),
    ],
)
def test_an_unsafe_cut_is_named(old, new, naming):
    assert_rejected(altered(SHORTENING, old, new), naming)
