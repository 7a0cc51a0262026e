"""The kit's two exceptions."""


class ToolkitError(ValueError):
    """The kit cannot go on. The message names the cause and the next step."""


class ToolError(Exception):
    """Raise this in a tool to send its message to the model as an error result."""
