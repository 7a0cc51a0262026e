import pytest
from lesson_checks import altered, assert_rejected, verdict

from toolkit import course

COUNTING = course.exercise("12_count_the_changes")
WORDING = course.exercise("12_improve_a_description")
FIXED, BROKEN = "int((~old & new).sum())", "int((old & ~new).sum())"


def test_counting_with_sets_passes():
    def changes(results, before, after):
        def asked(variant, right):
            rows = results.dropna(subset="right")
            return set(rows[(rows.variant == variant) & (rows.right == right)].question)

        return [len(asked(before, was) & asked(after, not was)) for was in (False, True)]

    assert COUNTING.check(changes).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        (f"{FIXED}, {BROKEN}", f"{BROKEN}, {FIXED}", "swapped"),
        (f"{FIXED}, {BROKEN}", "new.sum(), old.sum()", "totals"),
        (f"{FIXED}, {BROKEN}", "new.sum() - old.sum(), 0", "net change"),
        (f"{FIXED}, {BROKEN}", "~old & new, old & ~new", "two numbers"),
        ("dropna()", "fillna(False)", "neither right nor wrong"),
        ("table[[before, after]].dropna()", "table.dropna()", "only the two variants"),
        (
            "pairs[before], pairs[after]",
            "(results.right[results.variant == name].values for name in (before, after))",
            "not by their position",
        ),
    ],
)
def test_a_miscount_is_named(old, new, naming):
    assert_rejected(altered(COUNTING, old, new), naming)


@pytest.mark.parametrize(
    "description",
    [
        "Put ORD- in front of the order number.",
        "Format: ORD-NNNN",
        "For order 5521, send ORD-5521.",
        "The prefix 'ORD', a hyphen, and then four digits.",
        "ORD-dddd",
        "ORD-<four digits>",
        "ORD-nnnn. Each n is one digit. An id without ORD- is invalid.",
        "Not the bare number but ORD-4821.",
        "Uppercase ORD, then '-', then four digits",
        r"It matches ORD-\d{4}.",
        "'ORD-' and a 4-digit number. Customers leave out the ORD- prefix, so add it.",
        "ORD- and four digits, never five digits. Do not omit ORD-.",
        "ORD-####",
    ],
)
def test_other_descriptions_pass(description):
    assert WORDING.check(description).status == "passed"


@pytest.mark.parametrize(
    ("description", "naming"),
    [
        ("The unique identifier of the order.", "starts with `ORD-`"),
        ("ord- and the number.", "in capitals"),
        ("It starts with ORD-.", "what follows"),
        ("An id such as ORD-1004.", "one of the test questions"),
        ("ORD and a 4-digit number, no hyphen.", "starts with `ORD-`"),
        ("Send only the four digits: for ORD-2345 send 2345.", "leave `ORD-` out"),
        ("ORD- and five digits.", "gives it 5"),
        ("An id such as ORD-12345.", "gives it 5"),
        ("Four digits, without the ORD- prefix.", "leave `ORD-` out"),
        ("ORD and four digits, as in ORD7352.", "starts with `ORD-`"),
    ],
)
def test_a_description_that_lacks_something_is_named(description, naming):
    assert_rejected(WORDING.check(description), naming)


BY_ROW = """
    import pandas as pd

    def changes(results, before, after):
        old, new = {}, {}
        for row in results.itertuples():
            if pd.isna(row.right):
                continue
            if row.variant == before:
                old[row.question] = row.right
            elif row.variant == after:
                new[row.question] = row.right
        both = [(old[question], new[question]) for question in old if question in new]
        return both.count((False, True)), both.count((True, False))
"""


def test_counting_row_by_row_passes():
    assert verdict(COUNTING, BY_ROW).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ("elif row.variant == after:", "else:", "only the two variants"),
        ("results.itertuples()", "results.dropna().itertuples()", "`dropna()` on the whole table"),
    ],
)
def test_a_slip_row_by_row_is_named(old, new, naming):
    assert_rejected(verdict(COUNTING, BY_ROW.replace(old, new)), naming)
