"""Saving and loading transcripts, and reading other programs' logs."""

from toolkit.logs.files import from_messages, load, load_all, save, write

__all__ = ["from_messages", "load", "load_all", "save", "write"]
