"""When a run is stopped by an exception: say what to do, and keep the work."""

from typing import Any

from toolkit import settings
from toolkit.formats import wire_for
from toolkit.guards.keys import sendable


def explain(error: Exception, model: Any) -> None:
    """Take any key out of an SDK's error, and add the next step to it."""
    _scrub(error)
    if advice := _advice(error, getattr(error, "status_code", None), model):
        error.add_note(advice)


def _advice(error: Exception, status: int | None, model: Any) -> str:
    if model.source == "simulated":
        return ""
    known = settings.PROVIDERS[wire_for(model.api).PROVIDER]
    server = model.client.base_url.netloc.decode()
    kinds = [kind.__name__ for kind in type(error).__mro__]
    if status == 401:
        return f"{server} did not accept the key. Check {known.key_settings[0]} in .env."
    if status == 404 or getattr(error, "code", None) == "model_not_found":
        return (
            f"{server} has no model {model.name!r} at this address. "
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
    return sendable(value) if isinstance(value, str) else value
