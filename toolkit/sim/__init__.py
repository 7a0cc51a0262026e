"""A simulated OpenAI and Anthropic service behind the real SDK clients.

Its replies come from a script or, without one, from the stand-in. See docs/simulator.md.
"""

import os
from typing import Any

from toolkit.settings import SIMULATOR_HOST
from toolkit.sim.script import (
    Script,
    call,
    compaction,
    cut_off,
    dropped,
    forever,
    http_error,
    paused,
    refusal,
    server_call,
    server_result,
    stand_in,
)
from toolkit.sim.service import Service

__all__ = [
    "HOST",
    "Script",
    "anthropic_client",
    "call",
    "compaction",
    "cut_off",
    "dropped",
    "forever",
    "http_error",
    "openai_client",
    "paused",
    "refusal",
    "server_call",
    "server_result",
    "stand_in",
]

HOST = SIMULATOR_HOST
_KEY = "simulated"


def openai_client(script: Script | None = None, asynchronous: bool = False) -> Any:
    """An `OpenAI` or `AsyncOpenAI` client, answered by `script` or by the stand-in."""
    import openai

    kind = openai.AsyncOpenAI if asynchronous else openai.OpenAI
    headers = _overrides("OPENAI_CUSTOM_HEADERS", openai.Omit())
    client = kind(base_url=f"https://{HOST}/v1", **_options(script, asynchronous, headers))
    # The SDK reads these from the environment, and has no argument that says not to.
    client.admin_api_key = client.organization = client.project = client.webhook_secret = None
    return client


def anthropic_client(script: Script | None = None, asynchronous: bool = False) -> Any:
    """An `Anthropic` or `AsyncAnthropic` client, answered by `script` or by the stand-in."""
    import anthropic

    kind = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
    headers = _overrides("ANTHROPIC_CUSTOM_HEADERS", anthropic.Omit())
    client = kind(base_url=f"https://{HOST}", **_options(script, asynchronous, headers))
    client.webhook_key = None
    return client


def _overrides(variable: str, omit: object) -> dict[str, object]:
    """Cancel the headers that an SDK would take from the environment: they may hold keys."""
    lines = os.environ.get(variable, "").split("\n")
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    return {name: f"Bearer {_KEY}" if name.lower() == "authorization" else omit for name in names}


def _options(script: Script | None, asynchronous: bool, headers: object) -> dict[str, Any]:
    import httpx2

    service = Service(script)

    def handle(request: httpx2.Request) -> httpx2.Response:
        answer = service.answer(request.method, request.url.path, request.headers, request.read())
        if answer is None:
            raise httpx2.RemoteProtocolError("The connection dropped (scripted).", request=request)
        return httpx2.Response(answer.status, headers=answer.headers, content=answer.content)

    kind = httpx2.AsyncClient if asynchronous else httpx2.Client
    client = kind(transport=httpx2.MockTransport(handle), trust_env=False)
    return {"api_key": _KEY, "max_retries": 0, "default_headers": headers, "http_client": client}
