"""Spelling `tool_choice` for each format, and extracting a table."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from toolkit import sim
from toolkit.course import Exercise, Wrong, expect
from toolkit.formats.choice import read_choice
from toolkit.formats.jsontext import as_dict

from .shared import scripted_client


def _choice(choices: Any, api: str) -> Any:
    expect(isinstance(choices, dict) and api in choices, f"`choices` needs the key {api!r}.")
    return choices[api]


def _named(choices: Any) -> None:
    given = _choice(choices, "openai-chat")
    read = read_choice({"tool_choice": given})
    expect(given != "required", "`required` lets the model pick any tool. Name this one.")
    expect(isinstance(given, dict), "A bare name works only in the kit. The API takes an object.")
    expect(read.names == ("search_docs",), "It has to name `search_docs`, and no other tool.")
    named = {"type": "function", "function": {"name": "search_docs"}}
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [named]}}
    expect(
        given in (named, allowed),
        "That is not this format's spelling. Its type is `function`, and the name is nested "
        "under a `function` key.",
    )


def _none(choices: Any) -> None:
    given = _choice(choices, "openai-responses")
    expect(given is not None, 'Python\'s `None` sends null, not the word "none".')
    expect(given != {"type": "none"}, "That is how Messages spells it. OpenAI takes a bare word.")
    expect(given == "none", f"With {given!r} the model is not kept from calling a tool.")


def _exactly_one(choices: Any) -> None:
    given = _choice(choices, "anthropic")
    expect(isinstance(given, dict), "On Messages, `tool_choice` is always an object with a `type`.")
    expect(given.get("type") != "required", "Messages has its own word for `required`.")
    expect(given.get("type") == "any", "The model must call a tool, and may pick which.")
    expect(
        given == {"type": "any", "disable_parallel_tool_use": True},
        "That is at least one call. For exactly one, add the switch that ends parallel calls, "
        "and nothing else.",
    )


_TICKETS = {
    "Birch Books: I was billed twice. Urgent!": ("Birch Books", "billing", True),
    "Where is my parcel? No hurry. Elm Bakery": ("Elm Bakery", "delivery", False),
    "The grinder squeaks.": (None, "product", False),
}
_COLUMNS = ["customer", "topic", "urgent"]


def _extracts(fault: str, extract: Callable[..., Any]) -> None:
    import pandas

    replies: list[Any] = [
        json.dumps(dict(zip(_COLUMNS, r, strict=True))) for r in _TICKETS.values()
    ]
    wanted = list(_TICKETS.values())
    if fault:
        replies[1] = sim.refusal() if fault == "refusal" else sim.cut_off(replies[1][:30])
        del wanted[1]
    # A script starts again with each new history, so the replies are dealt out here.
    dealt = iter(replies)
    client, requests = scripted_client([lambda _: next(dealt, replies[-1])])
    try:
        table = extract(client, list(_TICKETS))
    except Exception as error:
        for request in requests:
            _has_schema(as_dict(request.get("response_format")))
        if fault:
            raise Wrong(
                f"It raised {type(error).__name__} on a {fault}, and the good rows were lost. "
                "See how the reply ended before you use it, and skip that ticket."
            ) from error
        raise
    expect(len(requests) == len(_TICKETS), "Send one request for each ticket, with `client`.")
    for request, text in zip(requests, _TICKETS, strict=True):
        expect(text in str(request["messages"]), "Each request has to hold its ticket's text.")
        _has_schema(as_dict(request.get("response_format")))
    expect(isinstance(table, pandas.DataFrame), f"Return a DataFrame, not {type(table).__name__}.")
    expect(
        set(table.columns) == set(_COLUMNS),
        f"The columns should be {_COLUMNS}, not {list(table.columns)}. Make each row a dict.",
    )
    cells = table[_COLUMNS].itertuples(index=False)
    rows = [tuple(None if pandas.isna(value) else value for value in row) for row in cells]
    expect(len(rows) == len(wanted), f"Expected {len(wanted)} rows, one for each whole reply.")
    expect(rows == wanted, f"The rows should be what the model replied: {wanted}, not {rows}.")


def _has_schema(response_format: dict[str, Any]) -> None:
    import jsonschema_rs

    expect(response_format.get("type") != "json_object", "JSON mode fixes no keys. Send a schema.")
    sent = as_dict(response_format.get("json_schema"))
    expect(sent, "The request has no schema. Pass one as `response_format`.")
    expect(sent.get("strict"), "Without `strict`, the schema is only advice.")
    fits = jsonschema_rs.validator_for(sent.get("schema", {}), offline=True).is_valid
    good = {"customer": "Ada", "topic": "billing", "urgent": True}
    for topic in ("billing", "delivery", "product"):
        expect(
            fits(good | {"topic": topic}), f"The schema should accept {good | {'topic': topic}}."
        )
    expect(not fits(good | {"topic": "x"}), "Any text passes as a `topic`. List the three values.")
    expect(not fits(good | {"urgent": "very"}), "`urgent` should be true or false, not text.")
    expect(
        fits(good | {"customer": None}),
        "`customer` cannot be null, so an unsigned ticket forces the model to invent a name.",
    )


EXERCISES = [
    Exercise(
        name="08_choices",
        work="choices",
        cases={
            "Chat Completions must call search_docs": _named,
            "Responses may call nothing": _none,
            "Messages must make exactly one call": _exactly_one,
        },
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
            "three tickets, one of them unsigned": partial(_extracts, ""),
            "the model refuses one ticket": partial(_extracts, "refusal"),
            "one reply is cut off": partial(_extracts, "cut-off reply"),
        },
        hints=(
            "Write a `Ticket` class like `Order`, with a `Literal` and a `str | None`.",
            "Call `client.chat.completions.parse` for each text, and collect `.model_dump()`s.",
            "A refusal sets `message.refusal`. A cut-off raises `openai.LengthFinishReasonError`.",
        ),
        solution="""
            from typing import Literal

            import openai
            import pandas as pd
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
                return pd.DataFrame(rows)
        """,
    ),
]
