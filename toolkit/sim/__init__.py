"""A simulated OpenAI and Anthropic service behind the real SDK clients.

Its replies come from a script or, without one, from the stand-in. See docs/simulator.md.
"""

from toolkit.sim.clients import HOST, anthropic_client, openai_client
from toolkit.sim.script import (
    Script,
    call,
    cut_off,
    dropped,
    forever,
    http_error,
    refusal,
    stand_in,
)

__all__ = [
    "HOST",
    "Script",
    "anthropic_client",
    "call",
    "cut_off",
    "dropped",
    "forever",
    "http_error",
    "openai_client",
    "refusal",
    "stand_in",
]
