"""Real SDK clients whose transport is the simulator."""

from typing import TYPE_CHECKING, Any, Literal, overload

from toolkit.sim.script import Script
from toolkit.sim.service import Service

if TYPE_CHECKING:
    from anthropic import Anthropic, AsyncAnthropic
    from openai import AsyncOpenAI, OpenAI

# The .invalid domain never resolves, so a request could not leave even without the transport.
HOST = "simulator.invalid"
_KEY = "simulated"


@overload
def openai_client(script: Script | None = ..., asynchronous: Literal[False] = ...) -> "OpenAI": ...
@overload
def openai_client(script: Script | None = ..., *, asynchronous: Literal[True]) -> "AsyncOpenAI": ...
def openai_client(script: Script | None = None, asynchronous: bool = False) -> Any:
    """An `OpenAI` or `AsyncOpenAI` client, answered by `script` or by the stand-in."""
    options = _options(Service(script), asynchronous)
    import openai

    kind = openai.AsyncOpenAI if asynchronous else openai.OpenAI
    client = kind(base_url=f"https://{HOST}/v1", **options)
    return _without_environment(
        client, "admin_api_key", "organization", "project", "webhook_secret"
    )


@overload
def anthropic_client(
    script: Script | None = ..., asynchronous: Literal[False] = ...
) -> "Anthropic": ...
@overload
def anthropic_client(
    script: Script | None = ..., *, asynchronous: Literal[True]
) -> "AsyncAnthropic": ...
def anthropic_client(script: Script | None = None, asynchronous: bool = False) -> Any:
    """An `Anthropic` or `AsyncAnthropic` client, answered by `script` or by the stand-in."""
    options = _options(Service(script), asynchronous)
    import anthropic

    kind = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
    return _without_environment(kind(base_url=f"https://{HOST}", **options), "webhook_key")


def _without_environment(client: Any, *settings: str) -> Any:
    """The SDKs read these from the environment, and have no argument that says not to."""
    for name in settings:
        setattr(client, name, None)
    client._custom_headers = {}
    return client


def _options(service: Service, asynchronous: bool) -> dict[str, Any]:
    import httpx2

    def handle(request: httpx2.Request) -> httpx2.Response:
        answer = service.answer(request.method, request.url.path, request.headers, request.read())
        if answer is None:
            raise httpx2.RemoteProtocolError("The connection dropped (scripted).", request=request)
        return httpx2.Response(answer.status, headers=answer.headers, content=answer.content)

    kind = httpx2.AsyncClient if asynchronous else httpx2.Client
    http_client = kind(transport=httpx2.MockTransport(handle), trust_env=False)
    return {"api_key": _KEY, "max_retries": 0, "http_client": http_client}
