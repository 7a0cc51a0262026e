"""The one switch: which SDK client a provider gets, and what is known about a client."""

import importlib
from collections.abc import Callable
from typing import Any

from toolkit import settings, sim
from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import Json
from toolkit.guards import keys

_CLASSES = {"openai": "OpenAI", "anthropic": "Anthropic"}
_SIMULATED: dict[str, Callable[..., Any]] = {
    "openai": sim.openai_client,
    "anthropic": sim.anthropic_client,
}
_KEY_ATTRIBUTES = (
    "api_key",
    "auth_token",
    "access_token",
    "admin_api_key",
    "_azure_ad_token",
    "aws_access_key",
    "aws_secret_key",
    "aws_session_token",
)


def connect(provider: str, *, script: Any = None, asynchronous: bool = False) -> Any:
    """A real SDK client: on the simulator, or on the service when `TOOLKIT_LIVE` says so."""
    if provider not in settings.PROVIDERS:
        raise ToolkitError(f"Unknown provider {provider!r}. Use 'openai' or 'anthropic'.")
    if script is not None or not settings.is_live(provider):
        return _SIMULATED[provider](script, asynchronous=asynchronous)
    known, values = settings.PROVIDERS[provider], settings.read()
    if not settings.can_go_live(provider):
        raise ToolkitError(
            f"TOOLKIT_LIVE is on, but {known.key_settings[0]} is not set. Put the key in .env, "
            "or set TOOLKIT_LIVE to 0 or to the provider whose key you have."
        )
    found = zip(("api_key", "auth_token"), map(values.get, known.key_settings), strict=False)
    # The SDKs insist on a key, though a local server needs none.
    credential = next(({name: key} for name, key in found if key), {"api_key": "none"})
    client_class = getattr(sdk(provider), "Async" * asynchronous + _CLASSES[provider])
    client = client_class(base_url=values.get(known.url_setting), **credential)
    guard_keys(client)
    return client


def sdk(provider: str) -> Any:
    return importlib.import_module(provider)


def is_plain(client: Any, provider: str) -> bool:
    """Cloud clients and middleware rewrite a request's body, so they must be given it as a dict."""
    plain_class = type(client) is getattr(sdk(provider), _CLASSES[provider])
    return plain_class and not getattr(client, "middleware", ())


def require_sync(client: Any, provider: str) -> None:
    if not isinstance(client, sdk(f"{provider}._base_client").SyncAPIClient):
        raise ToolkitError(
            f"This format needs a sync client of the {provider} package, such as "
            f"{provider}.{_CLASSES[provider]}(), not {type(client).__name__}."
        )


def guard_keys(client: Any) -> None:
    """Have the client's keys removed from all text, and any key that a tool could read."""
    keys.refresh()
    keys.remember(client, [getattr(client, name, None) for name in _KEY_ATTRIBUTES])


def guard_sent_key(client: Any, request: Any) -> None:
    """A key that comes from a function is known only once a request has carried it."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    keys.remember(client, [token if scheme == "Bearer" else "", request.headers.get("api-key")])


def request_options(client: Any, provider: str, body: Json, given: Json) -> Json:
    """What the SDK's own `create` passes to `post`, besides the body."""
    if provider == "openai":
        return given | {"security": {"bearer_auth": True}}
    if body.get("stream") or "timeout" in given or client.timeout != sdk(provider).DEFAULT_TIMEOUT:
        return given
    return given | {
        "timeout": client._calculate_nonstreaming_timeout(body["max_tokens"] or 0, None)
    }
