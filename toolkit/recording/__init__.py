"""Record what the SDKs send and receive, and replay it later without a key or a network."""

from toolkit.recording.session import current, record, replay

__all__ = ["current", "record", "replay"]
