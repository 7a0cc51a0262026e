"""When a request fails: take any key out of the error, and say what to do next."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import httpx2

from toolkit import settings
from toolkit.errors import ToolkitError
from toolkit.formats import history
from toolkit.formats.anthropic import THINKING
from toolkit.formats.jsontext import as_dict, as_list, loads
from toolkit.formats.values import Exchange
from toolkit.guards import keys

if TYPE_CHECKING:
    from toolkit.sdk import Request
    from toolkit.transcript import Transcript

_DROPPED_THINKING = (
    "Its thinking was dropped: the service refused it after a change to the tools, the system "
    "prompt or an earlier message."
)


def explain(error: BaseException, request: "Request", exchange: Exchange, model: str) -> Exchange:
    """Make the error safe to show and add its next step. Returns the exchange, as failed."""
    if sent := vars(error).get("request"):
        keys.remember_named(request.client, sent.headers)
    if request.response is None and (refused := getattr(error, "response", None)) is not None:
        request.response = refused
        with suppress(ToolkitError, httpx2.ResponseNotRead):
            request.read_body()
    _scrub(error)
    if exchange.source != "simulated" and (advice := _advice(error, request, model)):
        error.add_note(advice)
    reason = keys.sendable(f"{type(error).__name__}: {error}")
    if isinstance(error, KeyboardInterrupt):
        reason = "Interrupted. The request may have reached the service."
    return request.answered(exchange, reason=reason, failed=True)


def _advice(error: BaseException, request: "Request", model: str) -> str:
    known = settings.PROVIDERS[request.wire.PROVIDER]
    server = request.client.base_url.netloc.decode()
    status = getattr(error, "status_code", None)
    kinds = [kind.__name__ for kind in type(error).__mro__]
    if status == 400 and "anthropic-workspace-id" in str(error):
        return "This key is not tied to one workspace. Set ANTHROPIC_WORKSPACE_ID in .env."
    if status == 401:
        return f"{server} did not accept the key. Check {known.key_settings[0]} in .env."
    if status == 404 or getattr(error, "code", None) == "model_not_found":
        return (
            f"{server} has no model {model!r} at this address. "
            f"Check {known.model_setting} and {known.url_setting}."
        )
    if status == 429:
        return f"{server} is limiting your requests. Wait, or check your quota."
    if "APITimeoutError" in kinds:
        return f"{server} did not answer in time. Try again, or pass Model(timeout=...)."
    if "APIConnectionError" in kinds:
        return f"Cannot reach {server}. Check that it is running, and {known.url_setting}."
    return ""


def _scrub(error: BaseException | None) -> None:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        error.args = tuple(map(_scrubbed, error.args))
        vars(error).update({name: _scrubbed(value) for name, value in vars(error).items()})
        error = error.__cause__ or error.__context__


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_scrubbed, value))
    if isinstance(value, BaseException):  # httpcore's errors carry their cause as an argument
        value.args = tuple(map(_scrubbed, value.args))
    if isinstance(value, httpx2.Response):
        with suppress(httpx2.ResponseNotRead):
            if (text := keys.redact(value.text)) != value.text:
                headers = {name: keys.redact(one) for name, one in value.headers.items()}
                headers.pop("content-encoding", None)
                status = value.status_code
                return httpx2.Response(status, headers=headers, text=text, request=value.request)
    return keys.sendable(value) if isinstance(value, str) else value


def is_stale_thinking(error: BaseException) -> bool:
    """Claude's thinking is signed for the conversation as it stood. Only the service can tell."""
    said = str(error).lower()
    refused = getattr(error, "status_code", None) == 400
    return refused and "thinking" in said and ("bound to" in said or "signature" in said)


def without_thinking(chat: "Transcript") -> "Transcript | None":
    """The history without its thinking blocks, which is the documented repair, if it has any."""
    entries, log = list(chat.entries), chat.log
    for index, entry in enumerate(chat.entries):
        message = as_dict(loads(entry.raw))
        blocks = as_list(message.get("content"))
        kept = [block for block in blocks if as_dict(block).get("type") not in THINKING]
        if len(kept) < len(blocks):
            message["content"] = kept or "(thinking)"  # a message may not be empty
            entries[index] = history.rewritten(chat.wire, entry, message, _DROPPED_THINKING)
            log = tuple(exchange.before_change(index, entry.raw) for exchange in log)
    return replace(chat, entries=tuple(entries), log=log) if entries != list(chat.entries) else None
