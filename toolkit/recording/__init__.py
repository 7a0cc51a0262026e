"""Record, replay, watch or simulate what any SDK client sends. See docs/testing.md."""

from toolkit.recording.agents import simulate, watch
from toolkit.recording.tape import record, replay

__all__ = ["record", "replay", "simulate", "watch"]
