import pytest
from lesson_checks import altered, assert_rejected

from toolkit import course, explain_strict

REPAIRING = course.exercise("05_repair_a_schema")
REFUNDING = course.exercise("05_valid_but_wrong")
NULLABLE = '{"anyOf": [seating, {"type": "null"}]}'


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("From 1 to 8.", "More than 0 and fewer than 9"),
        ("From 1 to 8.", "Party size (1-8)."),
        ("From 1 to 8.", "At least one, and no more than eight."),
        ("From 1 to 8.", "minimum: 1, maximum: 8"),
        ("From 1 to 8.", "1 <= guests <= 8"),
        ("From 1 to 8.", "Party size: at least one person and no more than eight."),
        ("From 1 to 8.", "Between one and eight guests."),
        ("From 1 to 8.", "1 guest minimum and 8 guests maximum"),
        ("From 1 to 8.", "The minimum party size is 1, and the limit is 8."),
        ("From 1 to 8.", "One or more, up to 8 for one table."),
        ("From 1 to 8.", "Children of 2-12 count. 1 to 8 in all."),
        ("From 1 to 8.", "One of 1, 2, 3, 4, 5, 6, 7 or 8."),
        ("From 1 to 8.", "In the range [1, 8]."),
        ("From 1 to 8.", "Min. 1, max. 8"),
        ("From 1 to 8.", "A positive number, capped at 8."),
        ("From 1 to 8.", "Must be >= 1 and must not exceed 8."),
        ("From 1 to 8.", "Must not be less than 1 or more than 8."),
        (NULLABLE, '{"type": ["string", "null"], "enum": ["inside", "terrace", None]}'),
        ('"description": "From 1 to 8."', '"enum": list(range(1, 9))'),
    ],
)
def test_another_repair_passes(old, new):
    assert altered(REPAIRING, old, new).status == "passed"


def test_the_conversion_that_explain_strict_shows_passes():
    repaired = REPAIRING.load(REPAIRING.source)
    booking = repaired["anthropic"]
    booking["properties"]["guests"] = repaired["openai"]["properties"]["guests"]
    del booking["additionalProperties"]
    converted = {name: outcome.schema for name, outcome in explain_strict(booking).items()}
    assert REPAIRING.check(converted).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ('"additionalProperties": False,', "", "additionalProperties"),
        ("From 1 to 8.", "At least 8", "cannot find"),
        ("From 1 to 8.", "Up to 8 for one table", "the least is 1"),
        ("From 1 to 8.", "Number of guests in one booking, at most 8.", "the least is 1"),
        ("From 1 to 8.", "At least 1. We open at 8.", "the most is 8"),
        ("From 1 to 8.", "At least one, and usually eight.", "the most is 8"),
        ("From 1 to 8.", "1 or 8", "the least is 1"),
        ("From 1 to 8.", "min 8 max 1", "the least is 1"),
        ("From 1 to 8.", "Between 1 and 8, exclusive.", "the least is 1"),
        ("From 1 to 8.", "At most 8.", "the least is 1"),
        ("From 1 to 8.", "From 1 to 80, usually 8.", "the most is 8"),
        ("From 1 to 8.", "More than 1 and fewer than 8.", "the least is 1"),
        (
            '"name": {"type": "string"}',
            '"name": {"type": ["string", "null"]}',
            "It gives up too much",
        ),
        ('"integer", "minimum"', '["integer", "null"], "minimum"', "It gives up too much"),
        ('"guests", "seating"]', '"guests"]', "every property is required"),
        (NULLABLE, "seating", "has to choose `seating`"),
        (NULLABLE, 'seating | {"type": ["string", "null"]}', "an `enum` has to allow it too"),
        (NULLABLE, '{"type": ["string", "null"]}', "It gives up too much"),
        ('"description": "From 1 to 8."', '"minimum": 1', "`minimum`"),
        (', "description": "From 1 to 8."', "", "no longer told the bounds"),
        (', "minimum": 1, "maximum": 8', "", "keep them there"),
    ],
)
def test_a_wrong_repair_is_named(old, new, naming):
    assert_rejected(altered(REPAIRING, old, new), naming)


def test_a_check_that_collects_its_faults_passes():
    def refund_problem(arguments, orders, customer):
        mine = {
            key: order["paid"] for key, order in orders.items() if order["customer"] == customer
        }
        faults = ["Too little."] * (arguments["amount"] <= 0)
        faults += ["Not refundable."] * (arguments["amount"] > mine.get(arguments["order_id"], 0))
        return " ".join(faults) or None

    assert REFUNDING.check(refund_problem).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        (' or order["customer"] != customer', "", "another customer's"),
        ("0 < ", "1 <= ", "'amount': 0.5}"),
        ("!= customer", '!= "ada"', "is fine, so return `None`"),
        ("0 < ", "", "below zero"),
        ("0 < ", "0 <= ", "the amount is zero"),
        ("<= order", "< order", "is fine, so return `None`"),
        ("order is None or ", "", "an order that does not exist"),
    ],
)
def test_a_gap_in_the_check_is_named(old, new, naming):
    assert_rejected(altered(REFUNDING, old, new), naming)
