"""The `tool-calling-lab` command. docs/commands.md describes it."""

from toolkit.cli.commands import main

__all__ = ["main"]
