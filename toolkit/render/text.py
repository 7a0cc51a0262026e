"""A transcript as plain text."""

from toolkit.record import Record
from toolkit.secrets import sendable


def as_text(chat: Record) -> str:
    lines = [f"Transcript: {chat.wire.TITLE}, {chat.source or 'imported'}, {chat.status}"]
    for turn in chat.turns:
        lines.append(f"{turn.role}: {turn.text}".rstrip())
        lines += [f"  call {c.id}: {c.name} {c.arguments}" for c in turn.calls]
        lines += [f"  result {r.call_id}: {r.content}" for r in turn.results]
    return sendable("\n".join(lines))
