"""Tool Calling Lab."""
