"""Lesson 05: repair a schema for each provider, and check what a schema cannot."""

import re
from copy import deepcopy
from functools import partial
from random import Random

from toolkit import explain_strict
from toolkit.course import Exercise, expect
from toolkit.formats.schemas import validator

from .shared import made_up, strings_in

BOOKING = {"name": "Ada", "guests": 2, "seating": "terrace"}
NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# What may stand just before a number, or just after it, to say which side of it is allowed.
FILLER = r"( (?!and\b)[a-z]+){0,4}[ .:=\"']*$"  # as in "the minimum party size is 1"
FLOOR = r"least|min(imum)?|smallest|lowest|lower (bound|limit)|start\w*"
CEILING = r"most|max(imum)?|largest|highest|upper bound|limit(ed)?|cap(ped|acity)?"
AT_LEAST = rf"\b({FLOOR}){FILLER}|(>=|≥|\bfrom) *$"
AT_MOST = rf"\b({CEILING}){FILLER}|(<=|≤|\bup to) *$"
ABOVE = r"((more|greater|larger|higher) than|\babove|\bover|exceeds?|(?<!-)>) *$"
BELOW = r"((fewer|less|smaller|lower) than|\bbelow|\bunder|<) *$"
OR_MORE = r"( \w+)? ((or|and) (more|above|over|greater|up)|at least|min(imum)?)\b(?![ .:=]*\d)|\+"
OR_FEWER = r"( \w+)? ((or|and) (fewer|less|below|under)|at most|max(imum)?)\b(?![ .:=]*\d)"
SPANS = (
    r"(\d+) ?(?:-|–|\.\.+|…) ?(\d+)",
    r"(\d+)(?: \w+)? (?:to|through) (\d+)",
    r"between (\d+)(?: \w+)? and (\d+)",
    r"\[(\d+), ?(\d+)\]",
)
NEGATION = r"\b(no|not|never|cannot|refus\w+|reject\w*|invalid)\b|n't"


def schema_for(provider, schemas):
    given = isinstance(schemas, dict) and isinstance(schemas.get(provider), dict)
    expect(given, f"`my_schemas` needs a schema under the key `{provider}`.")
    return schemas[provider]


def is_accepted(provider, schemas):
    for problem in explain_strict(schema_for(provider, schemas))[provider].problems:
        expect(problem.severity != "error", f"{problem.message} {problem.fix}")


def keeps_its_meaning(provider, schemas):
    schema = schema_for(provider, schemas)
    fits = validator(schema).is_valid
    good = [BOOKING | {"guests": guests} for guests in range(1, 9)]
    good += [BOOKING | {"seating": "inside"}, BOOKING | {"name": "Zoë O'Neil-Smith"}]
    for arguments in good:
        expect(fits(arguments), f"It no longer accepts `{arguments}`.")
    expect(
        fits({"name": "Ada", "guests": 2}) or fits(BOOKING | {"seating": None}),
        "Every booking now has to choose `seating`. Allow `null`; an `enum` has to allow it too.",
    )
    for name in schema.get("properties", {}).keys() - BOOKING.keys():
        expect(False, f"A booking has no `{name}`. Keep the three properties.")
    places = [text for text in strings_in(schema) if text not in ("inside", "terrace")]
    bad = [BOOKING | {"seating": seating} for seating in ("roof", 7, *places)]
    bad += [BOOKING | {"guests": guests} for guests in ("two", 2.5, None)]
    bad += [BOOKING | {"name": name} for name in (7, None)]
    bad += [{key: BOOKING[key] for key in BOOKING if key != name} for name in ("name", "guests")]
    for arguments in bad:
        expect(not fits(arguments), f"It gives up too much: it accepts `{arguments}`.")


def enforces_the_bounds(schema):
    fits = validator(schema).is_valid
    return not any(fits(BOOKING | {"guests": guests}) for guests in (-1, 0, 9, 10, 100))


def bounds_told(text):
    """Whether the text gives 1 as the least, and whether it gives 8 as the most."""
    text = text.lower()
    for digit, word in enumerate(NUMBERS):
        text = re.sub(rf"\b{word}\b", str(digit), text)
    negated = re.search(NEGATION, text)
    exclusive = re.search(r"\bexclusive\b|strictly between", text)
    spans = [] if exclusive else [span for form in SPANS for span in re.findall(form, text)]
    if ("1", "8") in spans or re.search(r"\b1\D+2\D+3\D+4\D+5\D+6\D+7\D+8\D*$", text):
        return True, True
    if spans:
        return spans[0][0] == "1", spans[0][1] == "8"
    # A number is a bound only if its neighbours say so: "for one table" gives none.
    least, most = "positive" in text, False
    for found in re.finditer(r"\d+", text):
        number, before, after = int(found[0]), text[: found.start()], text[found.end() :]
        above = re.search(ABOVE, before) or re.match(" *<(?!=)", after)
        below = re.search(BELOW, before)
        if number == 0:
            least |= bool(above or exclusive)
        elif number == 9:
            most |= bool(below or exclusive)
        elif number == 1 and not exclusive:
            is_a_floor = re.search(AT_LEAST, before) or re.match(f"{OR_MORE}| *(<=|≤)", after)
            least |= bool(negated if below else is_a_floor and not above)
        elif number == 8 and not exclusive:
            is_a_ceiling = re.search(AT_MOST, before) or re.match(OR_FEWER, after)
            most |= bool(negated if above else is_a_ceiling and not below)
    return least, most


def keeps_the_bounds(schemas):
    advice = "OpenAI allows `minimum` and `maximum`, so keep them there, at 1 and 8."
    expect(enforces_the_bounds(schemas["openai"]), advice)
    schema = schemas["anthropic"]
    if enforces_the_bounds(schema):
        return
    guests = schema["properties"]["guests"]
    told = f"{guests.get('description', '')} {schema.get('description', '')}".strip()
    advice = (
        "Anthropic's model is no longer told the bounds. Put them in the description of `guests`."
    )
    expect(told, advice)
    for is_told, bound in zip(bounds_told(told), ("least is 1", "most is 8"), strict=True):
        expect(
            is_told,
            f"The check cannot find in {told!r} that the {bound}. It reads only plain wording, "
            "such as 'From 1 to 8.'",
        )


def refunds(seed):
    """Orders, a customer, and by label the refunds to try: an order, an amount and any fault."""
    pick = Random(seed)
    customer = made_up(pick)
    small, large, theirs, unknown = (made_up(pick, "A-") for _ in range(4))
    paid = pick.randrange(2000, 9000) / 100
    orders = {
        small: {"customer": customer, "paid": paid},
        theirs: {"customer": customer + "son", "paid": 90.0},
        large: {"customer": customer, "paid": 25000.0},
    }
    stranger = "the order is another customer's"
    return (
        orders,
        customer,
        {
            "a part refund": [(small, 12.0, ""), (large, 19999.99, "")],
            "a full refund": [(small, paid, ""), (large, 25000, "")],
            "a very small refund": [(small, 0.5, ""), (small, 0.01, "")],
            "an order that does not exist": [(unknown, 12.0, "there is no such order")],
            "someone else's order": [(theirs, 12.0, stranger)],
            "more than was paid": [(small, round(paid + 0.01, 2), f"only {paid:.2f} was paid")],
            "a negative amount": [(small, -5.0, "the amount is below zero")],
            "an amount of nothing": [(small, 0, "the amount is zero")],
        },
    )


def judges(label, refund_problem, seeds=range(3)):
    for seed in seeds:
        orders, customer, tries = refunds(seed)
        for order_id, amount, fault in tries[label]:
            arguments = {"order_id": order_id, "amount": amount}
            said = refund_problem(dict(arguments), deepcopy(orders), customer)
            given = f"`{arguments}`, from {customer}, on the order `{orders.get(order_id)}`"
            if fault:
                explained = isinstance(said, str) and said.strip()
                expect(explained, f"For {given}, you returned {said!r}. Say why not: {fault}.")
            else:
                expect(said is None, f"{given}, is fine, so return `None`, not {said!r}.")
    return said


def gives_reasons(refund_problem):
    faults = ("someone else's order", "more than was paid", "an amount of nothing")
    reasons = {judges(label, refund_problem, seeds=[0]) for label in faults}
    expect(len(reasons) > 1, f"Every refusal says {min(reasons)!r}. Say which rule was broken.")


EXERCISES = [
    Exercise(
        name="05_repair_a_schema",
        work="my_schemas",
        cases={
            "OpenAI accepts its schema": partial(is_accepted, "openai"),
            "OpenAI's schema means the same": partial(keeps_its_meaning, "openai"),
            "Anthropic accepts its schema": partial(is_accepted, "anthropic"),
            "Anthropic's schema means the same": partial(keeps_its_meaning, "anthropic"),
            "the bounds survive (a simple rule reads any that are in words)": keeps_the_bounds,
        },
        imports=(),
        hints=(
            "One thing is missing for both providers. See the first row of the table.",
            "OpenAI: require `seating`, and make it `anyOf` its old schema and null. "
            "Anthropic: replace `minimum` and `maximum` with a description.",
            "`explain_strict(booking)` lists every change.",
        ),
        solution="""
            seating = {"type": "string", "enum": ["inside", "terrace"]}
            my_schemas = {
                "openai": {
                    "type": "object",
                    "properties": {
                        "name": {"type": "string"},
                        "guests": {"type": "integer", "minimum": 1, "maximum": 8},
                        "seating": {"anyOf": [seating, {"type": "null"}]},
                    },
                    "required": ["name", "guests", "seating"],
                    "additionalProperties": False,
                },
                "anthropic": {
                    "type": "object",
                    "properties": {
                        "name": {"type": "string"},
                        "guests": {"type": "integer", "description": "From 1 to 8."},
                        "seating": seating,
                    },
                    "required": ["name", "guests"],
                    "additionalProperties": False,
                },
            }
        """,
    ),
    Exercise(
        name="05_valid_but_wrong",
        work="refund_problem",
        cases={
            **{label: partial(judges, label) for label in refunds(0)[2]},
            "different faults get different reasons": gives_reasons,
        },
        imports=(),
        hints=(
            "The types are guaranteed. Ask three things: does the order exist, whose is it, and "
            "is the amount in range?",
            "`orders.get(...)` gives `None` for an unknown id. The range is `0 < amount <= paid`.",
        ),
        solution="""
            def refund_problem(arguments, orders, customer):
                order = orders.get(arguments["order_id"])
                # One message for both, so that it does not reveal other people's orders.
                if order is None or order["customer"] != customer:
                    return f"This customer has no order {arguments['order_id']}."
                if not 0 < arguments["amount"] <= order["paid"]:
                    return f"The amount must be above 0 and at most {order['paid']:.2f}."
                return None
        """,
    ),
]
