"""Your side of the protocol: describing tools, validating calls and running them."""

from toolkit.tools.registry import Registry

__all__ = ["Registry"]
