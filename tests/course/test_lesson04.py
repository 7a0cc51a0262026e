import pytest
from lesson_checks import altered, assert_rejected, verdict

from toolkit import course

MATCHING = course.exercise("04_match_by_id")
BATCHING = course.exercise("04_answer_batch")


def message(role="user", **outputs):
    blocks = [
        {"type": "tool_result", "tool_use_id": f"toolu_{letter}", "content": text}
        for letter, text in outputs.items()
    ]
    return {"role": role, "content": blocks}


def test_results_in_the_order_of_the_calls_pass():
    in_order = message(A="Tokyo: 10C, clear", B="10 °C and Showers", C="15 C, sunny")
    assert MATCHING.check(in_order).status == "passed"


@pytest.mark.parametrize(
    ("work", "naming"),
    [
        (message(A="15 C, sunny", B="10 C, clear", C="10 C, showers"), "not by position"),
        (message(A="10 C, clear", C="15 C, sunny"), "Every call needs exactly one result"),
        ([message(A="10 C, clear"), message(B="10 C, showers")], "Write one message"),
        (message("tool", A="10 C, clear"), "in a `user` message"),
    ],
)
def test_a_wrong_match_is_named(work, naming):
    assert_rejected(MATCHING.check(work), naming)


AS_COMPLETED = """
    from concurrent.futures import ThreadPoolExecutor, as_completed

    def answer_batch(calls, execute):
        messages = []
        with ThreadPoolExecutor(8) as pool:
            futures = {pool.submit(execute, call): call for call in calls}
            for number, future in enumerate(as_completed(futures)):
                error = future.exception()
                text = f"Error: {error!r}" if error else future.result()
                messages.append(dict(role="tool", tool_call_id=futures[future].id, content=text))
        return messages
"""


def test_results_in_the_order_of_finishing_pass():
    assert verdict(BATCHING, AS_COMPLETED).status == "passed"


def test_matching_by_position_is_named():
    by_position = AS_COMPLETED.replace("futures[future]", "calls[number]")
    assert_rejected(verdict(BATCHING, by_position), "Keep each id with its own work")


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        (
            "await asyncio.gather(*map(answer, calls))",
            "[await answer(c) for c in calls]",
            "ran in turn",
        ),
        ("except Exception", "except KeyError", "ended the whole batch"),
        ("except Exception", "except (OSError, ValueError)", "StationError"),
        ('f"Error: {error}"', '""', "The failed call got ''"),
        ('f"Error: {error}"', "error", "`str(error)`"),
        (
            "await execute(call)",
            "await execute(call) and await execute(call)",
            "Run each call once",
        ),
        ("await execute(call)", "execute(call).close()", "await it"),
        (
            "return await asyncio.gather(*map(answer, calls))",
            "return (await asyncio.gather(*map(answer, calls)))[:1]",
            "Every call needs exactly one result",
        ),
    ],
)
def test_a_wrong_batch_is_named(old, new, naming):
    assert_rejected(altered(BATCHING, old, new), naming)


def test_too_few_threads_are_named():
    assert_rejected(verdict(BATCHING, AS_COMPLETED.replace("(8)", "(2)")), "The calls ran in turn")


def test_one_try_around_the_whole_batch_is_named():
    source = """
        import asyncio

        async def answer_batch(calls, execute):
            try:
                texts = await asyncio.gather(*map(execute, calls))
            except Exception as error:
                texts = [f"Error: {error}"] * len(calls)
            return [dict(role="tool", tool_call_id=c.id, content=t) for c, t in zip(calls, texts)]
    """
    assert_rejected(verdict(BATCHING, source), "Catch the exception for each call")
