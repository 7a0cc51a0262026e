"""Lesson 12: comparing two variants, and wording a description."""

import re
from typing import Any

from toolkit.course import Exercise, Wrong, expect

_Outcomes = dict[str, tuple[bool | None, bool | None]]


def _results(outcomes: _Outcomes, names: tuple[str, str] = ("old", "new")) -> Any:
    import pandas

    rows = [
        {"variant": name, "question": question, "right": pair[side]}
        for side, name in enumerate(names)
        for question, pair in outcomes.items()
    ]
    return pandas.DataFrame(rows).astype({"right": "boolean"})


def _counts(given: Any) -> tuple[Any, ...]:
    expect(
        isinstance(given, tuple | list)
        and len(given) == 2
        and not any(hasattr(count, "__len__") for count in given),
        f"Return two numbers, `fixed, broken`, not {given!r:.60}.",
    )
    return tuple(given)


_MIXED: _Outcomes = {
    "a": (False, True),
    "b": (False, True),
    "c": (True, False),
    "d": (True, True),
    "e": (True, True),
    "f": (True, True),
    "g": (False, False),
}


def _gains_and_losses(changes: Any) -> None:
    got = _counts(changes(_results(_MIXED), "old", "new"))
    expect(got != (1, 2), "The two counts are swapped. Fixed means wrong before and right after.")
    expect(got not in ((5, 4), (4, 5), (5, 2)), "Those are totals. Compare each question's pair.")
    expect(got != (1, 0), "That is the net change, which hides the question that broke.")
    expect(got != (0, 0), "Nothing was counted. Test a mark with `if mark:`, not with `is True`.")
    expect(got == (2, 1), f"Two questions were fixed and one broke, but you gave {got}.")


def _any_order(changes: Any) -> None:
    results = _results(_MIXED)
    shuffled = results.iloc[[*range(7), 9, 13, 7, 8, 10, 11, 12]].reset_index(drop=True)
    got = _counts(changes(shuffled, "old", "new"))
    expect(got == (2, 1), "Pair the rows by `question`, not by their position.")


def _other_variants(changes: Any) -> None:
    import pandas

    others = _results({"a": (True, False), "c": (False, True)}, ("old", "new"))
    results = pandas.concat([others, _results(_MIXED, ("short", "long"))], ignore_index=True)
    got = _counts(changes(results, "short", "long"))
    expect(got == (2, 1), "Use only the two variants named by `before` and `after`.")


def _failed_run(changes: Any) -> None:
    results = _results(_MIXED | {"h": (None, True), "i": (True, None)})
    advice = "Leave its pair out: `pd.isna(mark)` finds one, and `dropna()` drops them."
    try:
        got = _counts(changes(results, "old", "new"))
    except TypeError as error:
        raise Wrong(f"A missing mark raised `{error}`. {advice}") from None
    expect(got == (2, 1), f"A run that got no reply is neither right nor wrong. {advice}")


def _is_text(description: Any) -> None:
    expect(isinstance(description, str), "The description is one string.")


def _gives_the_form(description: str) -> None:
    prefix = re.search(r"\bord\b.*(-|hyphen|dash)", description, re.IGNORECASE)
    expect(prefix, "Nothing tells the model that an id starts with `ORD-`.")
    expect(re.search(r"\bORD\b", description), "The prefix is `ORD-`, in capitals.")


def _says_what_follows(description: str) -> None:
    expect(
        re.search(r"digit|number|ORD-(\d{4}\b|[NX#nx]{4}|[<{\[\\])", description),
        "Say what follows `ORD-`: the order's number, which has four digits.",
    )


def _keeps_clear_of_the_questions(description: str) -> None:
    expect(
        not re.search(r"\b10(0[1-9]|1[0-2])\b", description),
        "Your example is an answer to one of the test questions, so copying it would score. "
        "Use a number outside 1001 to 1012.",
    )


def _is_short(description: str) -> None:
    expect(len(description) <= 300, "It is sent with every request. Keep it to 300 characters.")


EXERCISES = [
    Exercise(
        name="12_count_the_changes",
        work="changes",
        cases={
            "gains and losses": _gains_and_losses,
            "rows in another order": _any_order,
            "a table with other variants in it": _other_variants,
            "a run that failed": _failed_run,
        },
        hints=(
            "You need each question's two outcomes side by side.",
            'Try `results.pivot(index="question", columns="variant", values="right")`.',
            "Keep the two columns, `dropna()`, then count `~old & new` and `old & ~new`.",
        ),
        solution="""
            def changes(results, before, after):
                table = results.pivot(index="question", columns="variant", values="right")
                pairs = table[[before, after]].dropna()
                old, new = pairs[before], pairs[after]
                return int((~old & new).sum()), int((old & ~new).sum())
        """,
    ),
    Exercise(
        name="12_improve_a_description",
        work="id_description",
        cases={
            "it is text": _is_text,
            "it gives the prefix": _gives_the_form,
            "it says what follows the prefix": _says_what_follows,
            "it gives away no test answer": _keeps_clear_of_the_questions,
            "it is short (only a model can say whether it works)": _is_short,
        },
        hints=(
            "What would a new colleague need to know to turn 'order 1004' into an id?",
            "State the form of an id, and give one example that is not among the questions.",
        ),
        starter='id_description = "The id."',
        # data/recordings/order_ids.json holds the model's replies to this exact wording.
        solution="""
            id_description = "The order's id: ORD- and then its four digits, such as ORD-7352."
        """,
    ),
]
