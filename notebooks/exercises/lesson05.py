"""Lesson 05: repair a schema for each provider, and check what a schema cannot."""

import re
from functools import partial
from typing import Any

import jsonschema_rs

from toolkit import explain_strict
from toolkit.course import Exercise, expect
from toolkit.formats.jsontext import Json

_BOOKING = {"name": "Ada", "guests": 2, "seating": "terrace"}
_ORDERS = {"A-17": {"customer": "ada", "paid": 40.0}, "B-02": {"customer": "grace", "paid": 90.0}}


def _schema(schemas: Any, provider: str) -> Json:
    given = isinstance(schemas, dict) and isinstance(schemas.get(provider), dict)
    expect(given, f"`my_schemas` needs a schema under the key `{provider}`.")
    return dict(schemas[provider])


def _is_accepted(provider: str, schemas: Any) -> None:
    for problem in explain_strict(_schema(schemas, provider))[provider].problems:
        expect(problem.severity != "error", f"{problem.message} {problem.fix}")


def _keeps_its_meaning(provider: str, schemas: Any) -> None:
    fits = jsonschema_rs.validator_for(_schema(schemas, provider), offline=True).is_valid
    for good in (
        _BOOKING,
        _BOOKING | {"guests": 1},
        {**_BOOKING, "guests": 8, "seating": "inside"},
    ):
        expect(fits(good), f"It no longer accepts `{good}`.")
    expect(
        fits({"name": "Ada", "guests": 2}) or fits(_BOOKING | {"seating": None}),
        "Every booking now has to choose `seating`. Allow `null`; an `enum` has to allow it too.",
    )
    bad: list[Json] = [_BOOKING | {"seating": "roof"}, _BOOKING | {"guests": "two"}]
    bad += [{key: _BOOKING[key] for key in _BOOKING if key != name} for name in ("name", "guests")]
    for arguments in bad:
        expect(not fits(arguments), f"It gives up too much: it accepts `{arguments}`.")


def _keeps_the_bounds(schemas: Any) -> None:
    def enforces(provider: str) -> bool:
        fits = jsonschema_rs.validator_for(_schema(schemas, provider), offline=True).is_valid
        return not any(fits(_BOOKING | {"guests": guests}) for guests in (0, 9))

    expect(enforces("openai"), "OpenAI allows `minimum` and `maximum`, so keep them there.")
    described = schemas["anthropic"].get("properties", {}).get("guests", {}).get("description", "")
    expect(
        enforces("anthropic") or re.search(r"(?i)\b(8|eight)\b", described),
        "Anthropic's model is no longer told the bounds. Put them in the description of `guests`.",
    )


def _refunds(order_id: str, amount: float, customer: str, fault: str, problem_with: Any) -> None:
    arguments = {"order_id": order_id, "amount": amount}
    said = problem_with(dict(arguments), {k: dict(v) for k, v in _ORDERS.items()}, customer)
    if fault:
        explained = isinstance(said, str) and said.strip()
        expect(explained, f"For `{arguments}` you returned {said!r}. Say why not: {fault}.")
    else:
        expect(said is None, f"`{arguments}` is fine, so return `None`, not {said!r}.")


_REFUNDS = {
    "a part refund": ("A-17", 25.0, "ada", ""),
    "a full refund": ("B-02", 90.0, "grace", ""),
    "an order that does not exist": ("A-71", 25.0, "ada", "there is no such order"),
    "someone else's order": ("B-02", 25.0, "ada", "the order is another customer's"),
    "more than was paid": ("A-17", 40.01, "ada", "only 40.00 was paid"),
    "a negative amount": ("A-17", -5.0, "ada", "the amount is below zero"),
    "an amount of nothing": ("A-17", 0, "ada", "the amount is zero"),
}

EXERCISES = [
    Exercise(
        name="05_repair_a_schema",
        work="my_schemas",
        cases={
            "OpenAI accepts its schema": partial(_is_accepted, "openai"),
            "OpenAI's schema means the same": partial(_keeps_its_meaning, "openai"),
            "Anthropic accepts its schema": partial(_is_accepted, "anthropic"),
            "Anthropic's schema means the same": partial(_keeps_its_meaning, "anthropic"),
            "the bounds survive": _keeps_the_bounds,
        },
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
        cases={label: partial(_refunds, *case) for label, case in _REFUNDS.items()},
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
