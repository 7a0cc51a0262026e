"""A tool with a side effect. It writes to a local folder, and sends nothing."""

import re
from email import message_from_bytes, policy
from email.message import EmailMessage
from pathlib import Path
from time import time_ns
from uuid import uuid4

from toolkit.errors import ToolError

_OUTBOX = Path("outbox")
_ADDRESS = re.compile(r"[\w+'-]+(\.[\w+'-]+)*@[\w-]+(\.[\w-]+)+", re.ASCII)


def send_email(to: str, subject: str, body: str) -> str:
    """Send an email to one recipient. The user has to approve each message first.

    Use it only when the user asks for an email to be sent.

    Args:
        to: One email address, such as "team@example.com".
        subject: The subject, on one line.
        body: The message, as plain text.
    """
    if len(to) > 254 or not _ADDRESS.fullmatch(to):
        raise ToolError(f"{to!r:.80} is not one email address. Give one, as in team@example.com.")
    # The email package decodes "=?...?=" in a header, and a line break can hide inside it.
    if len(subject) > 200 or "".join(subject.splitlines()) != subject or "=?" in subject:
        raise ToolError("The subject must be plain text on one line, of up to 200 characters.")
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "lab@example.com", to, subject
    message.set_content(body)
    _OUTBOX.mkdir(exist_ok=True)
    (_OUTBOX / f"{time_ns()}-{uuid4().hex[:8]}.eml").write_bytes(bytes(message))
    return f"The email to {to} is in the local outbox. This demo delivers nothing."


send_email.needs_approval = True  # type: ignore[attr-defined]


def outbox() -> list[EmailMessage]:
    """The messages that `send_email` has written in this working directory, oldest first."""
    paths = sorted(_OUTBOX.glob("*.eml"))
    return [message_from_bytes(path.read_bytes(), policy=policy.default) for path in paths]
