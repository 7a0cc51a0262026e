"""Stopping a request from inside an SDK's transport."""

import sys

from toolkit.errors import ToolkitError


def unwrapped_error(message: str) -> ToolkitError:
    """The anthropic SDK retries any error but its own, then reports it as a lost connection."""
    if (anthropic := sys.modules.get("anthropic")) is None:
        return ToolkitError(message)
    bases = (ToolkitError, anthropic.AnthropicError)
    kind: type[ToolkitError] = type("ToolkitError", bases, {"__module__": ToolkitError.__module__})
    return kind(message)
