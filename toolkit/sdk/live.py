"""A client for the real service, which stops spending as soon as live is switched off."""

from importlib import import_module
from typing import Any

from toolkit import settings
from toolkit.errors import ToolkitError, through_sdk


def live_client(provider: str, asynchronous: bool) -> Any:
    known, values = settings.PROVIDERS[provider], settings.read()
    if not settings.can_go_live(provider):
        raise ToolkitError(
            f"TOOLKIT_LIVE is on, but {known.key_settings[0]} is not set. Put the key in .env, "
            "or set TOOLKIT_LIVE to 0 or to the provider whose key you have."
        )
    options: dict[str, Any] = {"base_url": values.get(known.url_setting)}
    if provider == "anthropic" and (workspace := values.get("ANTHROPIC_WORKSPACE_ID")):
        options["default_headers"] = {"anthropic-workspace-id": workspace}
    if key := values.get(known.key_settings[0]):
        options["api_key"] = key
    elif token := values.get(known.key_settings[-1]):
        options["auth_token"] = token
    else:
        options["api_key"] = "none"  # the SDKs insist on a key, though a local server needs none

    def require_live(request: Any) -> None:
        # Inside `replay` or `simulate` the request never leaves, so it may go ahead.
        if not settings.wants_live(provider) and not settings.read().get("TOOLKIT_INTERCEPTED"):
            message = (
                "Nothing was sent: TOOLKIT_LIVE has been switched off since this live client was "
                "made. Make the Model or client again to use the simulator, or switch it back on."
            )
            raise through_sdk(ToolkitError(message))

    async def require_live_async(request: Any) -> None:
        require_live(request)

    package = import_module(provider)
    if asynchronous:
        http = package.DefaultAsyncHttpxClient(event_hooks={"request": [require_live_async]})
        return getattr(package, f"Async{known.title}")(http_client=http, **options)
    http = package.DefaultHttpxClient(event_hooks={"request": [require_live]})
    return getattr(package, known.title)(http_client=http, **options)
