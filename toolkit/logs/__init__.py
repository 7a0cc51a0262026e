"""Saving and loading transcripts, and reading other programs' logs."""

from toolkit.logs.exchanges import HttpExchange, api_at
from toolkit.logs.files import from_messages, load, load_all, save, write
from toolkit.logs.saved import pack, unpack
from toolkit.logs.sorting import conversations

__all__ = [
    "HttpExchange",
    "api_at",
    "conversations",
    "from_messages",
    "load",
    "load_all",
    "pack",
    "save",
    "unpack",
    "write",
]
