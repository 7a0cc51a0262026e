"""What if? Branches of a transcript in which one call or result is different."""

from dataclasses import replace

from toolkit.errors import ToolkitError
from toolkit.formats import history
from toolkit.formats.jsontext import loads
from toolkit.formats.values import ERROR_PREFIX, Result, Turn
from toolkit.guards.keys import sendable
from toolkit.transcript import Transcript


def edit_result(chat: Transcript, call_id: str, content: str, is_error: bool = False) -> Transcript:
    """Go back to the batch that answered a call, and answer that call differently."""
    asked, others = _round_of(chat, call_id)
    if is_error and not content.startswith(ERROR_PREFIX):
        content = ERROR_PREFIX + content
    order = [call.id for call in asked.calls]
    results = [*others, Result(call_id, sendable(content), is_error)]
    results.sort(key=lambda result: order.index(result.call_id))
    branch = chat.fork(asked.stop).with_results(results)
    last = history.annotated(branch.entries[-1], notes=(f"The result of {call_id} was edited.",))
    return replace(branch, entries=(*branch.entries[:-1], last), halt=None)


def edit_arguments(chat: Transcript, call_id: str, arguments: str) -> Transcript:
    """Go back to a call and change its arguments. The other calls keep their results."""
    asked, others = _round_of(chat, call_id)
    branch = chat.fork(asked.stop)
    entries = list(branch.entries)
    for index in range(asked.start, asked.stop):
        raw, turn = entries[index]
        if any(call.id == call_id for call in turn.calls):
            calls = [
                replace(call, arguments=sendable(arguments)) if call.id == call_id else call
                for call in turn.calls
            ]
            edited = history.entry(chat.wire, chat.wire.with_calls(loads(raw), calls))
            notes = (*turn.notes, f"The arguments of {call_id} were edited.")
            entries[index] = history.annotated(
                edited, ending=turn.ending, source=turn.source, notes=notes
            )
    return replace(branch, entries=tuple(entries), halt=None).with_results(others)


def _round_of(chat: Transcript, call_id: str) -> tuple[Turn, list[Result]]:
    """The latest turn that made the call, and the results of its other calls."""
    turns = chat.turns
    for index, turn in reversed(list(enumerate(turns))):
        if call_id in (ids := {call.id for call in turn.calls}):
            results = [result for after in turns[index + 1 : index + 2] for result in after.results]
            return turn, [result for result in results if result.call_id in ids - {call_id}]
    raise ToolkitError(f"There is no call with id {call_id!r}. See chat.calls for the ids.")
