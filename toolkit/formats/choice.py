"""Reading `tool_choice` and the parallel switch, in whichever format they were written."""

from dataclasses import dataclass
from typing import Literal

from toolkit.formats.jsontext import Json, as_dict, as_text, dicts


@dataclass(frozen=True, slots=True)
class Choice:
    mode: Literal["auto", "none", "required"]
    names: tuple[str, ...]  # the only tools that may be called; empty means all
    parallel: bool


def read_choice(request: Json) -> Choice:
    given = request.get("tool_choice") or "auto"
    choice = given if isinstance(given, dict) else {"type": given}
    allowed = as_dict(choice.get("allowed_tools")) or choice
    kind = allowed.get("mode") if choice.get("type") == "allowed_tools" else choice.get("type")
    named = [
        as_dict(tool.get("function") or tool.get("custom")) or tool
        for tool in dicts(allowed.get("tools")) or [choice]
    ]
    serial = request.get("parallel_tool_calls") is False or choice.get("disable_parallel_tool_use")
    return Choice(
        "auto" if kind == "auto" else "none" if kind == "none" else "required",
        tuple(as_text(tool["name"]) for tool in named if "name" in tool),
        not serial,
    )


def portable_choice(options: Json, force: bool) -> tuple[str | Json | None, bool | None]:
    """Turn options into what `Wire.write_choice` takes. Without `force`, a forced choice lapses."""
    given, choice = options.get("tool_choice"), read_choice(options)
    parallel = options.get("parallel_tool_calls") if choice.parallel else False
    lapsed = choice.mode == "required" and not force
    kind = given.get("type") if isinstance(given, dict) else given
    if kind == "allowed_tools" and lapsed:
        inner = as_dict(given).get("allowed_tools")
        relaxed = {"allowed_tools": inner | {"mode": "auto"}} if inner else {"mode": "auto"}
        return as_dict(given) | relaxed, parallel
    if given is None or lapsed:
        return None, parallel
    if kind in ("auto", "none", "required", "any"):
        return choice.mode, parallel
    return (choice.names[0] if kind in ("function", "tool") and choice.names else given), parallel
