"""Lesson 08: spell `tool_choice` for each format, and extract a table."""

import json
from functools import partial
from random import Random

from toolkit import sim
from toolkit.course import Exercise, expect
from toolkit.formats.jsontext import as_dict
from toolkit.formats.requests import read_choice
from toolkit.formats.schemas import validator

from .shared import OPENAI, attempt, expect_of, made_up, scripted_client, strings_in

COLUMNS = ["customer", "topic", "urgent"]
TOPICS = ["billing", "delivery", "product"]


def choice_for(api, choices):
    expect(isinstance(choices, dict) and api in choices, f"`choices` needs the key {api!r}.")
    given = choices[api]
    expect("tool_choice" not in as_dict(given), "Give only the value of `tool_choice`.")
    return given


def names_the_tool(choices):
    given = choice_for("openai-chat", choices)
    expect(given != "required", "`required` lets the model pick any tool. Name this one.")
    expect(isinstance(given, dict), "A bare name works only in the kit. The API takes an object.")
    names = read_choice({"tool_choice": given}).names
    expect(names == ("search_docs",), "It has to name `search_docs`, and no other tool.")
    named = {"type": "function", "function": {"name": "search_docs"}}
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [named]}}
    expect(
        given in (named, allowed),
        "That is not this format's spelling. Its type is `function`, and the name is nested "
        "under a `function` key.",
    )


def allows_none(choices):
    given = choice_for("openai-responses", choices)
    expect(given is not None, 'Python\'s `None` sends null, not the word "none".')
    expect(given != {"type": "none"}, "That is how Messages spells it. OpenAI takes a bare word.")
    expect(given == "none", f"With {given!r} the model is not kept from calling a tool.")


def forces_exactly_one(choices):
    given = choice_for("anthropic", choices)
    expect(isinstance(given, dict), "On Messages, `tool_choice` is always an object with a `type`.")
    expect(given.get("type") != "required", "Messages has its own word for `required`.")
    expect(given.get("type") != "auto", "With `auto` the model may also make no call at all.")
    expect(given.get("type") == "any", "The model must call a tool, and may pick which.")
    expect(
        given.get("disable_parallel_tool_use") is True and len(given) == 2,
        "That is at least one call. For exactly one, add the switch that ends parallel calls, "
        "and nothing else.",
    )


def made_up_tickets(pick, count):
    """The text of each, and the row that the model reads from it."""
    tickets = {}
    for number in range(count):
        customer = None if number == 2 else made_up(pick).title()
        text = f"Ticket {made_up(pick)} needs a look. {customer or ''}".strip()
        tickets[text] = (customer, TOPICS[number % 3], number % 2 == 0)
    return tickets


def extracts(faults, what, extract):
    """`faults` maps a ticket's place to a function that spoils its reply."""
    tickets = made_up_tickets(Random(what), 4 + len(faults))
    replies, wanted = {}, []
    for place, (text, row) in enumerate(tickets.items()):
        replies[text] = json.dumps(dict(zip(COLUMNS, row, strict=True)))
        if place in faults:
            replies[text] = faults[place](replies[text])
        else:
            wanted.append(row)
    asked = []

    def reply(_):
        held = [text for text in tickets if text in str(requests[-1]["messages"])]
        expect(len(held) == 1, "Each request has to hold the text of one ticket, and no other.")
        expect_schema(as_dict(requests[-1].get("response_format")))
        asked.extend(held)
        return replies[held[0]]

    client, requests = scripted_client([sim.forever(reply)])
    table = attempt(extract, client, list(tickets))
    if isinstance(table, Exception) and not faults:
        raise table
    expect_of(
        table,
        not isinstance(table, Exception),
        f"It raised on {what}, and the good rows were lost. See how the reply ended before you "
        "use it, and skip that ticket.",
    )
    if faults and asked == list(tickets)[: min(faults) + 1]:
        stopped = f"It stopped at {what}. Skip only that ticket, and go on to the next."
        expect(len(asked) == len(tickets), stopped)
    expect(
        sorted(asked) == sorted(tickets),
        f"Send one request for each ticket, with `client`: {len(tickets)}, and not {len(asked)}.",
    )
    rows = rows_of(table)
    if faults:
        extra = f"The ticket with {what} still got a row. Leave it out. You have {rows}."
        expect(len(rows) != len(tickets), extra)
    expect(
        len(rows) == len(wanted),
        f"Expected {len(wanted)} rows, one for each whole reply, and there are {len(rows)}.",
    )
    for row in wanted:
        expect(row in rows, f"The model replied {row}, and no row says so. You have {rows}.")


def rows_of(table):
    if hasattr(table, "columns"):  # a DataFrame, where a missing value may be NaN
        table = table.astype(object).where(table.notna(), None).to_dict("records")
    expect(isinstance(table, list), f"Return a list or a DataFrame, not {type(table).__name__}.")
    for row in table:
        expect(
            isinstance(row, dict) and sorted(row, key=str) == COLUMNS,
            f"Make each row a dict with the keys {COLUMNS}, not {row!r:.120}.",
        )
    return [tuple(row[column] for column in COLUMNS) for row in table]


def expect_schema(response_format):
    expect(response_format.get("type") != "json_object", "JSON mode fixes no keys. Send a schema.")
    sent = as_dict(response_format.get("json_schema"))
    expect(sent, "The request has no schema. Pass one as `response_format`.")
    expect(sent.get("strict"), "Without `strict`, the schema is only advice.")
    fits = validator(sent.get("schema", {})).is_valid
    good = {"customer": "Ada", "topic": "billing", "urgent": True}
    for change in [{"urgent": False}, *({"topic": topic} for topic in TOPICS)]:
        expect(fits(good | change), f"The schema should accept {good | change}.")
    for topic in ["x", None, *strings_in(sent)]:
        expect(
            topic in TOPICS or not fits(good | {"topic": topic}),
            f"{topic!r} passes as a `topic`. List the three values, and no other.",
        )
    for urgent in ("very", 3, None):
        expect(not fits(good | {"urgent": urgent}), f"`urgent` is true or false, not {urgent!r}.")
    expect(not fits(good | {"customer": 7}), "`customer` is text, or null.")
    expect(
        fits(good | {"customer": None}),
        "`customer` cannot be null, so an unsigned ticket forces the model to invent a name.",
    )


def refused(_):
    return sim.refusal()


def cut_in_half(reply):
    return sim.cut_off(reply[:30])


EXERCISES = [
    Exercise(
        name="08_choices",
        work="choices",
        cases={
            "Chat Completions must call search_docs": names_the_tool,
            "Responses may call nothing": allows_none,
            "Messages must make exactly one call": forces_exactly_one,
        },
        imports=(),
        hints=(
            "The table under 'Three spellings' has the first two.",
            "The third needs two keys: one for at least one call, and one for at most one.",
        ),
        solution="""
            choices = {
                "openai-chat": {"type": "function", "function": {"name": "search_docs"}},
                "openai-responses": "none",
                "anthropic": {"type": "any", "disable_parallel_tool_use": True},
            }
        """,
    ),
    Exercise(
        name="08_extract",
        work="extract",
        cases={
            "four tickets, one of them unsigned": partial(extracts, {}, "good replies"),
            "the model refuses two tickets": partial(
                extracts, {0: refused, 3: refused}, "a refusal"
            ),
            "a reply is cut off": partial(extracts, {1: cut_in_half}, "a cut-off reply"),
            "a reply is cut off just after its JSON": partial(
                extracts, {3: sim.cut_off}, "a cut-off reply"
            ),
        },
        imports=OPENAI,
        hints=(
            "Write a `Ticket` class like `Order`, with a `Literal` and a `str | None`.",
            "Call `client.chat.completions.parse` for each text, and collect `.model_dump()`s.",
            "A refusal sets `message.refusal`. A cut-off raises `openai.LengthFinishReasonError`.",
        ),
        solution="""
            from typing import Literal

            import openai
            from pydantic import BaseModel

            from toolkit import model_name


            class Ticket(BaseModel):
                customer: str | None
                topic: Literal["billing", "delivery", "product"]
                urgent: bool


            def extract(client, texts):
                rows = []
                for text in texts:
                    try:
                        reply = client.chat.completions.parse(
                            model=model_name("openai"),
                            messages=[{"role": "user", "content": text}],
                            response_format=Ticket,
                        )
                    except openai.LengthFinishReasonError:
                        continue
                    message = reply.choices[0].message
                    if not message.refusal:
                        rows.append(message.parsed.model_dump())
                return rows
        """,
    ),
]
