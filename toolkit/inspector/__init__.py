"""The Inspector: a debugger for tool calls. See docs/inspector.md."""

from toolkit.inspector.inspector import Inspector

__all__ = ["Inspector"]
