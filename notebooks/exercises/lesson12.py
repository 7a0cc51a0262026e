"""Lesson 12: compare two variants, and word a description. Neither check needs a recording."""

import re
from functools import partial
from numbers import Real
from random import Random

from toolkit.course import Exercise, expect

from .shared import attempt, expect_of, made_up

NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
# The digits of an id, shown as an example, as placeholders or as a pattern.
SHOWN = r"ORD-[<{\[(]?(\d+|[NXDnxd#]+)(?![\w-]| digit)"
COUNTED = r"(?<![\w-])(\d+)[ -](?:\w+ )?(?:digits?|numerals)\b|(?:\\d|\[0-9\])\{(\d+)\}"
LEAVE_OUT = (
    r"(?i)(\b(without|omit|strip|remove|drop|leave (out|off)|no)"
    r"|(not|n't|never) (include|add|use|send|put|prefix|prepend|start))\b[^,]{0,20}\bORD\b"
    r"|^(send|use|give|pass|provide) (only|just) the (\S+ )?(digits|number)(?!.*(after|with) ORD)"
)
# Such a sentence is about what customers say, or warns against leaving the prefix out.
EXCUSED = (
    r"(?i)customer|user|people|they|\b(if|when)\b|invalid|wrong|fail|reject|not (be )?found"
    r"|(not|n't|never)\b.*(without|omit|strip|remove|drop|leave)"
)


def made_up_results(pick, pairs, variants, shuffled=False):
    """Rows like an experiment's. `pairs` has each question's marks, before and after."""
    import pandas

    questions = [f"What is {made_up(pick)}?" for _ in pairs]
    rows = []
    for place, variant in enumerate(variants):
        for question, pair in zip(questions, pairs, strict=True):
            right = pair[place] if place < 2 else pick.choice([True, False, None])
            # As in a real experiment, the other columns have gaps where a run is sound.
            error = "No reply." if right is None else None
            rows.append({"variant": variant, "question": question, "right": right, "error": error})
    if shuffled:
        pick.shuffle(rows)
    return pandas.DataFrame(rows).astype({"right": "boolean"})


def counts(advice, changes, variants=("old", "new"), shuffled=False, missing=False):
    pick = Random(advice)
    for fixed, broken in [(2, 1), (3, 5), (4, 0)]:
        pairs = [(False, True)] * fixed + [(True, False)] * broken
        pairs += [(True, True)] * 3 + [(False, False)] * 2
        if missing:
            pairs += [(None, True), (True, None), (None, False), (False, None), (None, None)]
        pick.shuffle(pairs)
        got = attempt(changes, made_up_results(pick, pairs, variants, shuffled), *variants[:2])
        if isinstance(got, Exception) and not missing:
            raise got
        expect_of(got, not isinstance(got, Exception), advice)
        expect(
            isinstance(got, tuple | list)
            and len(got) == 2
            and all(isinstance(count, Real) for count in got),
            f"Return two numbers, `fixed, broken`, not {got!r:.60}.",
        )
        got = tuple(int(count) for count in got)
        expect(
            got == (fixed, broken),
            f"{fixed} questions were fixed and {broken} broke, but you gave {got}. "
            + (advice or diagnosis(got, fixed, broken)),
        )


def diagnosis(got, fixed, broken):
    if got == (broken, fixed):
        return "The two counts are swapped. Fixed means wrong before and right after."
    if got == (fixed - broken, 0):
        return "That is the net change, which hides the questions that broke."
    if got == (0, 0):
        return (
            "Nothing was counted. Test a mark with `if mark:`, not with `is True`. Other columns "
            "have gaps too, so `dropna()` on the whole table drops every row."
        )
    return "Are those totals? Compare each question's pair of marks."


def gives_the_prefix(description):
    expect(isinstance(description, str), "The description is one string.")
    hyphen = r"['\"`]?-|.*(['\"`]-['\"`]|(?<!no )(?<!without a )\b(hyphen|dash))"
    told = re.search(rf"\bord\b({hyphen})", description, re.IGNORECASE | re.DOTALL)
    expect(told, "Nothing tells the model that an id starts with `ORD-`.")
    expect(re.search(r"\bORD\b", description), "The prefix is `ORD-`, in capitals.")
    for sentence in re.split(r"[.;]\s", description):
        leaves_out = re.search(LEAVE_OUT, sentence) and not re.search(EXCUSED, sentence)
        expect(not leaves_out, "That tells the model to leave `ORD-` out, and the id needs it.")
    last = re.search(r"(followed by|ends? (with|in)|ending (with|in)) ['\"`]?-?ORD", description)
    expect(not last, "`ORD-` comes first, and the digits follow it.")


def says_what_follows(description):
    for digit, word in enumerate(NUMBERS, 1):
        description = re.sub(rf"(?i)\b{word}\b", str(digit), description)
    # Leave out what it says that an id is not.
    description = re.sub(r"(?i)\b(not|never)\b((?!but)[^.,;:])*", "", description)
    lengths = [len(digits) for digits in re.findall(SHOWN, description)]
    for found in re.finditer(COUNTED, description, re.IGNORECASE):
        if 1 < int(found[1] or found[2]) < 100:  # any other number is no length
            lengths.append(int(found[1] or found[2]))
    for length in lengths:
        expect(length == 4, f"An id has four digits, and that gives it {length}.")
    expect(
        lengths or re.search(r"(?i)digit|number|numeric|ORD-[<{\[\\]", description),
        "Say what follows `ORD-`: the order's number, which has four digits.",
    )


def keeps_clear_of_the_questions(description):
    expect(
        not re.search(r"(?<!\d)10(0[1-9]|1[0-2])(?!\d)", description),
        "Your example is an answer to one of the test questions, so copying it would score. "
        "Use a number outside 1001 to 1012.",
    )


EXERCISES = [
    Exercise(
        name="12_count_the_changes",
        work="changes",
        cases={
            "gains and losses": partial(counts, ""),
            "rows in another order": partial(
                counts, "Pair the rows by `question`, not by their position.", shuffled=True
            ),
            "a table with other variants in it": partial(
                counts,
                "Use only the two variants that are named, whatever the others hold.",
                variants=("brief", "full", "old", "new"),
                shuffled=True,
            ),
            "a run that failed": partial(
                counts,
                "A run that got no reply is neither right nor wrong. Leave its question out: "
                "`pd.isna(mark)` finds one.",
                missing=True,
            ),
        },
        imports=("pandas",),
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
            "it gives the prefix": gives_the_prefix,
            "it gives away no test answer": keeps_clear_of_the_questions,
            "it says what follows (only a model can show that it works)": says_what_follows,
        },
        imports=(),
        hints=(
            "What would a new colleague need to know to turn 'order 1004' into an id?",
            "State the form of an id, and give one example that is not among the questions.",
        ),
        starter='id_description = "The id."',
        # The recordings named order_ids.json hold models' replies to this exact wording.
        solution="""
            id_description = "The order's id: ORD- and then its four digits, such as ORD-7352."
        """,
    ),
]
