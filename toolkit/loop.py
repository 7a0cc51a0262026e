"""The loop: ask the model, run the calls it makes, and repeat until it answers."""

from collections.abc import Iterator
from dataclasses import replace

from toolkit.errors import ToolkitError, keep_transcript
from toolkit.execute import run_calls
from toolkit.guards import keys
from toolkit.model import Model
from toolkit.registry import Registry
from toolkit.transcript import Transcript


def steps(
    model: Model,
    tools: Registry,
    start: str | Transcript,
    *,
    system: str | None = None,
    max_rounds: int = 10,
) -> Iterator[Transcript]:
    """Yield a transcript after each reply and after each batch of results."""
    chat = _opening(model, tools, start, system, max_rounds)
    if chat.status not in ("awaiting_model", "wants_tools"):
        yield chat
    rounds = 0
    try:
        while chat.status in ("awaiting_model", "wants_tools"):
            if chat.status == "awaiting_model":
                chat = model.reply(chat, tools)
                chat = chat.paused_for(tools.needing_approval(chat.open_calls))
                rounds += 1
            else:
                chat = run_calls(chat, tools)
            if rounds == max_rounds and chat.status == "awaiting_model":
                chat = replace(chat, halt="round_limit")
            yield chat
    except (Exception, KeyboardInterrupt) as error:
        if not hasattr(error, "transcript"):
            keep_transcript(error, chat)
        raise


def run(
    model: Model,
    tools: Registry,
    start: str | Transcript,
    *,
    system: str | None = None,
    max_rounds: int = 10,
) -> Transcript:
    """Take a question or a transcript as far as it can go, and return the last transcript.

    Args:
        model: Who answers.
        tools: What it may call.
        start: A question, or a transcript to go on from.
        system: The system prompt.
        max_rounds: The most requests to send.
    """
    for step in steps(model, tools, start, system=system, max_rounds=max_rounds):
        chat = step
    return chat


def _opening(
    model: Model, tools: Registry, start: str | Transcript, system: str | None, max_rounds: int
) -> Transcript:
    if not isinstance(model, Model) or not isinstance(tools, Registry):
        raise ToolkitError("Pass a Model, then a Registry: run(Model(api), Registry([tool]), ...).")
    if not isinstance(max_rounds, int) or max_rounds < 1:
        raise ToolkitError(f"max_rounds must be a whole number from 1 up, not {max_rounds!r}.")
    keys.refresh()
    if isinstance(start, str):
        chat = Transcript(model.api).say(start)
    elif not isinstance(start, Transcript):
        raise ToolkitError("Start from a question, or from Transcript.from_messages(messages).")
    elif start.api != model.api:
        raise ToolkitError(f"The transcript is in {start.api!r}. Pass chat.to({model.api!r}).")
    elif all(entry.turn.role == "system" for entry in start.entries):
        raise ToolkitError("The transcript has no question yet. Pass chat.say('...').")
    else:
        chat = start.without_keys()
        if chat.halt == "round_limit":
            chat = replace(chat, halt=None)
        model.vet(chat)
    if system:
        chat = chat.with_system(system)
    return chat.paused_for(tools.needing_approval(chat.open_calls))
