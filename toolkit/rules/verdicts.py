"""One set of rules, told two ways: as problems to a person, and as a refusal to a client."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from toolkit.errors import ToolkitError
from toolkit.formats import wire_for
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, as_dict, dumps, loads, plain
from toolkit.formats.requests import WIRES, detect
from toolkit.formats.values import Exchange, Result
from toolkit.rules.history import check_history
from toolkit.rules.problems import (
    Finding,
    Findings,
    Problem,
    Problems,
    described,
    fill,
    found,
    path_of,
)
from toolkit.rules.request import PARAMETERS, check_request
from toolkit.rules.shapes import check_shape, dig

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

_MOST_TOLD = 5
_MOST_REFUSED = 20  # each of a transcript's refused requests costs a pass over its history


def check(request_or_messages: Any, api: str | None = None) -> Problems:
    """List what the official service would refuse (errors) or might refuse (warnings).

    Args:
        request_or_messages: A request body, whole or in part; a list of messages, as dicts or
            SDK objects; or a transcript, which is checked as it was last sent.
        api: The format. Without it, the format is told from the content.
    """
    given = request_or_messages
    if not hasattr(given, "exchanges"):
        problems = _check_body(given, api)
    elif api not in (None, given.api):
        problems = _check_body(given.messages, api)
    else:
        problems = list(dict.fromkeys(_check_transcript(given)))
    return Problems(sorted(problems, key=lambda p: (p.severity, p.index is None, p.index or 0)))


def _check_body(given: Any, api: str | None) -> list[Problem]:
    why = f"A {type(given).__name__} is neither a request nor a list of messages."
    if _is_from_a_framework(given):
        given = None
        why = (
            "These are a framework's messages, and not what it sends. Check "
            "Transcript.from_messages(messages), or a run from `with watch() as runs:`."
        )
    try:
        given = plain(given)
    except ToolkitError as error:
        given, why = None, str(error)
    wire = detect(given) if api is None else wire_for(api)
    findings = [found("unreadable", (), why=why)]
    if isinstance(given, list):
        given = {wire.HISTORY: given}
    if isinstance(given, dict):
        # These may be the keyword arguments of `create`, of which some are not for the body.
        options = PARAMETERS[wire.API]["sdk_options"]
        findings = list(_findings({k: v for k, v in given.items() if k not in options}, wire))
    return [problem for problem, _, _ in described(findings, wire)]


def _is_from_a_framework(given: Any) -> bool:
    """LangChain's objects or dumps, or OpenTelemetry's parts, whose calls no rule would see."""
    held = as_dict(given).get("messages") or as_dict(given).get("input") or given
    for message in held if isinstance(held, list | tuple) else [held]:
        fields = as_dict(as_dict(message).get("data") or message)
        is_dump = "role" not in fields and fields.keys() & {"lc", "additional_kwargs"}
        has_parts = "parts" in fields and "content" not in fields
        if is_dump or has_parts or hasattr(message, "additional_kwargs"):
            return True
    return False


def _check_transcript(chat: "Transcript") -> Iterator[Problem]:
    """Its history holds all that was ever said, so what counts is what each request carried."""
    messages, calls = chat.messages, chat.open_calls
    if calls and (chat.pause or (chat.log and chat.log[-1].added)):
        # The run is under way, and will answer these calls before it sends anything.
        messages += chat.wire.write_results([Result(call.id, "...") for call in calls], calls)
    refused = [exchange for exchange in chat.log if exchange.status in (400, 404, 422)]
    for exchange in refused[-_MOST_REFUSED:]:
        yield from _check_exchange(exchange, messages[: exchange.sent], chat.wire)
    if chat.log:
        problems = list(_check_exchange(chat.log[-1], messages, chat.wire))
        is_request = not chat.log[-1].added
    else:
        problems = _check_body(chat.request_fields | {chat.wire.HISTORY: messages}, chat.api)
        is_request = "max_tokens" in chat.request_fields
    # After a reply, these two rules of Messages are for the next request to meet.
    yield from (p for p in problems if is_request or p.rule not in ("prefill", "missing-container"))


def _check_exchange(exchange: Exchange, history: list[Any], wire: Wire) -> Iterator[Problem]:
    """A problem's path is a place in the request, and its index a place in the history."""
    sent = list(enumerate(history))
    for start, stop, messages in reversed(exchange.edits):
        last = max(start, stop - 1)
        sent[start:stop] = [(min(start + n, last), loads(raw)) for n, raw in enumerate(messages)]
    request = loads(exchange.settings) | {wire.HISTORY: [message for _, message in sent]}
    for problem, _, _ in described(_findings(request, wire), wire):
        yield problem if problem.index is None else replace(problem, index=sent[problem.index][0])


def _findings(request: Json, wire: Wire) -> Findings:
    if isinstance(history := request.get(wire.HISTORY), list):
        history = list(history)
        for index, message in enumerate(history):
            # The other rules see the result as it was meant, so that its call is not blamed.
            if meant := _translated_result(message, wire):
                history[index] = meant
                yield found("foreign-result", (wire.HISTORY, index), shape=dumps(meant).decode())
            elif wire.HISTORY == "input" and as_dict(message).keys() == {"id"}:
                history[index] = message | {"type": "item_reference"}
        request = request | {wire.HISTORY: history}
    yield from check_shape(request, "request", wire.API)
    yield from check_history(request, wire)
    yield from check_request(request, wire)


def _translated_result(message: Any, wire: Wire) -> Json | None:
    """A result that is written in another format's shape, in this format's."""
    role, content = dig(message, "role"), dig(message, "content")
    is_speech = role == "assistant" or (role != "tool" and isinstance(content, str))
    if is_speech or wire.read_message(message).results:
        return None
    for other in WIRES.values():
        turn = other.read_message(message)
        if len(turn.results) == 1 and not turn.text:
            return wire.write_results([Result(turn.results[0].call_id, "...")], ())[0]
    return None


def refusal(
    request: Json, api: str, headers: Mapping[str, str] | None = None
) -> tuple[int, Json] | None:
    """The status and body with which the service refuses a request, or None if it takes it.

    The message has the service's own wording where it is known, then our explanation and fix.
    """
    wire = wire_for(api)
    if isinstance(request, dict):
        findings = [*_check_complete(request, wire), *_findings(request, wire)]
    else:
        findings = [found("unreadable", (), why="The body is not a JSON object.")]
    version = next((v for k, v in (headers or {}).items() if k.lower() == "anthropic-version"), "")
    refused = [
        (problem, finding, rule)
        for problem, finding, rule in described(findings, wire)
        if rule["level"] != "warning" and version >= rule.get("since_version", "")
    ]
    if not refused:
        return None
    # A service names one fault at a time. Naming the next few saves a learner the round trips.
    told = [
        f"{fill(rule.get('says', ''), finding)}\n[{problem.rule}] {problem.path}: "
        f"{problem.message} Fix: {problem.fix}".lstrip()
        for problem, finding, rule in refused[:_MOST_TOLD]
    ]
    if len(refused) > _MOST_TOLD:
        told.append(f"check(request) lists the other {len(refused) - _MOST_TOLD}.")
    _, finding, rule = refused[0]
    status = rule.get("status", 400)
    param, code = _param_and_code(finding, rule)
    return status, error_body(api, status, "\n\nAlso: ".join(told), param=param, code=code)


def _check_complete(request: Json, wire: Wire) -> Findings:
    for names in PARAMETERS[wire.API]["required"]:
        if all(request.get(name) in (None, []) for name in names):
            yield found("missing-parameter", (names[0],))


def _param_and_code(finding: Finding, rule: Json) -> tuple[str | None, str | None]:
    root = finding.facts.get("root")
    if root and root[0] == "tools":
        return path_of(root), "invalid_function_parameters"
    if root and root[0] == "text":
        return path_of(root), "invalid_json_schema"
    if root:
        return root[0], None
    return fill(rule.get("param", ""), finding) or None, fill(rule.get("code", ""), finding) or None


def error_body(
    api: str,
    status: int,
    message: str,
    *,
    param: str | None = None,
    code: str | None = None,
    error_code: str | None = None,
) -> Json:
    """An error body. `param` and `code` are OpenAI's fields; `error_code` is Anthropic's."""
    kinds = PARAMETERS[api]["error_types"]
    kind = kinds.get(str(status), kinds["500"] if status >= 500 else "invalid_request_error")
    if wire_for(api).PROVIDER == "openai":
        return {"error": {"message": message, "type": kind, "param": param, "code": code}}
    error: Json = {"type": kind, "message": message}
    if error_code:
        error["details"] = {"error_code": error_code}
    return {"type": "error", "error": error, "request_id": "req_simulated"}
