"""One set of rules, told two ways: as problems to a person, and as a refusal to a client."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.formats import detect, history_of, wire_for
from toolkit.formats.base import Wire
from toolkit.formats.jsontext import Json, plain
from toolkit.rules import anthropic_history, chat_history, responses_history, shapes
from toolkit.rules.model_checks import check_model
from toolkit.rules.parameters import check_complete, check_parameters
from toolkit.rules.problems import Finding, Problems, described, entry, fill, found, path_of
from toolkit.rules.shapes import Findings
from toolkit.rules.tool_checks import check_tools

_HISTORIES = {
    "openai-chat": (chat_history.check_history, (list,)),
    "openai-responses": (responses_history.check_history, (list, str)),
    "anthropic": (anthropic_history.check_history, (list,)),
}
_VERSION_WITHOUT_SAMPLING = "2026-10-21"
_ERROR_TYPES = {
    "openai": {429: "rate_limit_error", 500: "server_error"},
    "anthropic": {
        401: "authentication_error",
        402: "billing_error",
        403: "permission_error",
        404: "not_found_error",
        413: "request_too_large",
        429: "rate_limit_error",
        500: "api_error",
        504: "timeout_error",
        529: "overloaded_error",
    },
}
_TOLD = 5


def check(request_or_messages: Any, api: str | None = None) -> Problems:
    """List what the official service would refuse (errors) or might refuse (warnings).

    Args:
        request_or_messages: A request body, whole or in part; a list of messages, as dicts or
            SDK objects; or a transcript.
        api: The format. Without it, the format is told from the content.
    """
    given = request_or_messages
    if hasattr(given, "api") and hasattr(given, "messages"):
        given, api = given.messages, api or given.api
    why = f"A {type(given).__name__} is neither a request nor a list of messages."
    try:
        given = plain(given)
    except ToolkitError as error:
        given, why = None, str(error)
    wire = detect(given) if api is None else wire_for(api)
    if isinstance(given, dict | list):
        findings = _findings(given if isinstance(given, dict) else {wire.HISTORY: given}, wire)
    else:
        findings = iter([found("unreadable", (), why=why)])
    problems = [problem for problem, _ in described(findings, wire)]
    return Problems(sorted(problems, key=lambda p: (p.severity, p.index is None, p.index or 0)))


def _findings(request: Json, wire: Wire) -> Findings:
    check_history, kinds = _HISTORIES[wire.API]
    history = request.get(wire.HISTORY)
    if history is not None and not isinstance(history, kinds):
        yield shapes.wrong((wire.HISTORY,), history, "a list of messages")
    else:
        yield from check_history(history_of(request, wire), request)
    yield from check_tools(request, wire)
    yield from check_parameters(request, wire)
    yield from check_model(request, wire)


def refusal(
    request: Json, api: str, headers: Mapping[str, str] | None = None
) -> tuple[int, Json] | None:
    """The status and body with which the service refuses a request, or None if it takes it.

    The message has the service's own wording where it is known, then our explanation and fix.
    """
    wire = wire_for(api)
    findings = chain(check_complete(request, wire), _findings(request, wire))
    if not isinstance(request, dict):
        findings = chain([found("unreadable", (), why="The body is not a JSON object.")])
    version = next((v for k, v in (headers or {}).items() if k.lower() == "anthropic-version"), "")
    refused = [
        (problem, finding, rule)
        for problem, finding in described(findings, wire)
        if (rule := entry(finding.rule, wire))
        and (problem.severity == "error" or rule["level"] == "simulator")
        and (finding.rule != "sampling-removed" or version >= _VERSION_WITHOUT_SAMPLING)
    ]
    if not refused:
        return None
    # A service names one fault at a time. Naming the next few saves a learner the round trips.
    told = [
        f"{fill(rule.get('says', ''), finding)}\n[{problem.rule}] {problem.path}: "
        f"{problem.message} Fix: {problem.fix}".lstrip()
        for problem, finding, rule in refused[:_TOLD]
    ]
    if len(refused) > _TOLD:
        told.append(f"check(request) lists the other {len(refused) - _TOLD}.")
    _, finding, rule = refused[0]
    status = rule.get("status", 400)
    param, code = _param_and_code(finding, rule)
    return status, error_body(api, status, "\n\nAlso: ".join(told), param=param, code=code)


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
    provider = wire_for(api).PROVIDER
    kinds = _ERROR_TYPES[provider]
    kind = kinds.get(status, kinds[500] if status >= 500 else "invalid_request_error")
    details = {"details": {"error_code": error_code}} if error_code else {}
    bodies: dict[str, Json] = {
        "openai": {"error": {"message": message, "type": kind, "param": param, "code": code}},
        "anthropic": {
            "type": "error",
            "error": {"type": kind, "message": message} | details,
            "request_id": "req_simulated",
        },
    }
    return bodies[provider]
