"""The Inspector: a debugger for tool calls. See docs/inspector.md."""

from toolkit.widgets.inspector import Inspector

__all__ = ["Inspector"]
