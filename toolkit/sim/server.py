"""The simulator on a loopback port, for curl and for programs in other languages."""

import socket
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from toolkit.errors import ToolkitError
from toolkit.sim.service import Answer, Service, failure

ADDRESS = "127.0.0.1"
# Anthropic's own limit for a Messages request.
MAX_BODY_BYTES = 32 * 2**20


def serve(port: int) -> None:
    """Answer with the stand-in until interrupted. Port 0 takes any free port."""
    if not 0 <= port <= 65535:
        raise ToolkitError(f"There is no port {port}. Give 1 to 65535, or 0 for any free port.")
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        raise ToolkitError(
            f"Cannot listen on port {port}: {error.strerror}. Give another, or 0 for any free port."
        ) from None
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    app = Starlette(routes=[Route("/{path:path}", _handle, methods=methods)])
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


async def _handle(request: Request) -> Response:
    answer = await _answer(request)
    return Response(answer.content, answer.status, answer.headers)


async def _answer(request: Request) -> Answer:
    path, body = request.url.path, bytearray()
    declared = int(request.headers.get("content-length", 0))
    if declared <= MAX_BODY_BYTES:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                break
    if max(declared, len(body)) > MAX_BODY_BYTES:
        return failure(
            path, 413, f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send less history."
        )
    answer = await run_in_threadpool(
        Service().answer, request.method, path, request.headers, bytes(body)
    )
    assert answer, "only a script drops a connection"
    return answer
