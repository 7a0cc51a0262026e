"""One HTTP request in, one response out. The mock transport and `serve` both end here."""

import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import Json, as_dict, dumps, loads
from toolkit.formats.requests import WIRES
from toolkit.formats.values import SOURCE_HEADER
from toolkit.rules import error_body, refusal
from toolkit.sim import anthropic, openai
from toolkit.sim.prompt import (
    Draft,
    Prompt,
    Unanswerable,
    read_prompt,
    until_dropped,
    within_limits,
)
from toolkit.sim.script import Player, Script, stand_in

ADDRESS = "127.0.0.1"
MAX_BODY_BYTES = 32 * 2**20  # Anthropic's own limit for a Messages request


class Endpoint(NamedTuple):
    api: str
    write: Callable[[Prompt, Draft], Json]
    stream: Callable[[Json, Prompt, Draft], Iterator[Json]]
    not_simulated: tuple[str, ...]  # request fields that need more than the simulator has


# A request is matched by the end of its path, so any base URL will do.
ENDPOINTS = {
    "/chat/completions": Endpoint(
        "openai-chat",
        openai.completion,
        openai.chunks,
        ("functions", "web_search_options", "audio", "logprobs"),
    ),
    "/responses": Endpoint(
        "openai-responses",
        openai.response,
        openai.events,
        ("previous_response_id", "conversation", "prompt", "background"),
    ),
    "/messages": Endpoint(
        "anthropic", anthropic.message, anthropic.events, ("thread", "mcp_servers")
    ),
}


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    content: bytes


class Service:
    def __init__(self, script: Script | None = None) -> None:
        self._mind = stand_in.write if script is None else Player(script)

    def answer(
        self, method: str, path: str, headers: Mapping[str, str], content: bytes
    ) -> Answer | None:
        """None means that the connection drops."""
        endpoint = _endpoint(path)
        if endpoint is None or method != "POST":
            served = ", ".join(f"POST /v1{known}" for known in ENDPOINTS)
            return failure(path, 404, f"{method} {path} is not simulated. Use one of: {served}.")
        try:
            body = loads(content, "The request body")
            given = [name for name, value in as_dict(body).items() if value or value == {}]
            if field := next((name for name in endpoint.not_simulated if name in given), None):
                message = f"`{field}` is not simulated. Send the whole history, without `{field}`."
                return failure(path, 400, message, field)
            if refused := refusal(body, endpoint.api, headers):
                return _answer(refused[0], dumps(refused[1]))
            prompt = read_prompt(body, WIRES[endpoint.api])
            draft = self._mind(prompt)
            if draft.ending == "http_error":
                return failure(path, draft.status, draft.text)
            return _reply(prompt, draft, endpoint)
        except (ToolkitError, Unanswerable) as error:
            return failure(path, 400, str(error))


def _endpoint(path: str) -> Endpoint | None:
    return next((one for end, one in ENDPOINTS.items() if path.rstrip("/").endswith(end)), None)


def _reply(prompt: Prompt, draft: Draft, endpoint: Endpoint) -> Answer | None:
    if (draft.server or draft.ending == "paused") and prompt.api != "anthropic":
        raise Unanswerable('Play server tools, compaction and `pause_turn` on "anthropic".')
    dropped = draft.ending == "dropped"
    draft = until_dropped(draft) if dropped else within_limits(draft, prompt)
    body = endpoint.write(prompt, draft)
    if not prompt.streamed:
        return None if dropped else _answer(200, dumps(body))
    events = b"".join(map(_event, endpoint.stream(body, prompt, draft)))
    if prompt.api == "openai-chat" and not dropped:
        events += b"data: [DONE]\n\n"
    return _answer(200, events, "text/event-stream")


def failure(path: str, status: int, message: str, param: str | None = None) -> Answer:
    """An error in the shape of the service that the path belongs to."""
    api = "anthropic" if "/messages" in path else "openai-chat"
    # This code makes the Anthropic SDK's tool runner resend the whole history.
    error_code = "thread_unsupported_request" if param == "thread" else None
    return _answer(
        status, dumps(error_body(api, status, message, param=param, error_code=error_code))
    )


def _event(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return b"%bdata: %b\n\n" % (name.encode(), dumps(event))


def _answer(status: int, content: bytes, kind: str = "application/json") -> Answer:
    # With no hint the SDKs would wait half a second or more before each retry.
    headers = {"content-type": kind, SOURCE_HEADER: "simulated"}
    return Answer(status, headers | ({"retry-after-ms": "1"} if status >= 400 else {}), content)


def serve(port: int) -> None:
    """Answer on loopback with the stand-in until interrupted. Port 0 takes any free port."""
    import uvicorn
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import Response
    from starlette.routing import Route

    async def handle(request: Request) -> Response:
        path, body = request.url.path, bytearray()
        declared = int(request.headers.get("content-length", 0))
        if declared <= MAX_BODY_BYTES:
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    break
        answer: Answer | None
        if max(declared, len(body)) > MAX_BODY_BYTES:
            message = f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send less history."
            answer = failure(path, 413, message)
        else:
            answer = Service().answer(request.method, path, request.headers, bytes(body))
        assert answer, "only a script drops a connection"
        return Response(answer.content, answer.status, answer.headers)

    if not 0 <= port <= 65535:
        raise ToolkitError(f"There is no port {port}. Give 1 to 65535, or 0 for any free port.")
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        raise ToolkitError(
            f"Cannot listen on port {port}: {error.strerror}. Give another, or 0 for any free port."
        ) from None
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    app = Starlette(routes=[Route("/{path:path}", handle, methods=methods)])
    with listener, suppress(KeyboardInterrupt):
        url = f"http://{ADDRESS}:{listener.getsockname()[1]}"
        print(
            f"The simulator is listening on {url}\n"
            f"  OPENAI_BASE_URL={url}/v1\n"
            f"  ANTHROPIC_BASE_URL={url}\n"
            "Any key will do. Press Ctrl+C to stop.",
            flush=True,
        )
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
