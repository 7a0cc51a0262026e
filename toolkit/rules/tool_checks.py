"""The rules for `tools`, `tool_choice` and output schemas."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolkit.formats.base import Wire
from toolkit.formats.choice import read_choice
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts, dumps
from toolkit.rules import schema_checks, shapes
from toolkit.rules.problems import Place, found, path_of
from toolkit.rules.shapes import Findings, Shape, dig, numbered


class Layout(NamedTuple):
    """Where one format keeps its tools and schemas."""

    tool: Shape
    own_types: tuple[str | None, ...]  # the `type` of a tool that the caller defines and runs
    inner: tuple[str, ...]  # from a tool to the object that has its name and schema
    schema: str
    name_limit: int
    outputs: tuple[tuple[str, ...], ...]  # the objects that may hold an output schema
    modes: tuple[str, ...]  # `tool_choice` as a string
    choices: dict[str, Shape]  # `tool_choice` as an object, by its type
    open_choices: bool = False  # whether built-in tools add further types
    only_types: tuple[str, ...] = ()  # every `type` of tool, where the list is closed


def _choice(example: str, *fields: str) -> Shape:
    return Shape(dict.fromkeys(fields, object), example)


_MODES = ("auto", "none", "required")
LAYOUTS = {
    "openai-chat": Layout(
        Shape(
            {"type": str, "function": dict, "function.name": str},
            '{"type": "function", "function": {"name": ..., "parameters": {...}}}',
        ),
        ("function", None),
        ("function",),
        "parameters",
        64,
        (("response_format", "json_schema"),),
        _MODES,
        {
            "function": _choice('{"type": "function", "function": {"name": ...}}', "function.name"),
            "custom": _choice('{"type": "custom", "custom": {"name": ...}}', "custom.name"),
            "allowed_tools": _choice(
                '{"type": "allowed_tools", "allowed_tools": {"mode": ..., "tools": [...]}}',
                "allowed_tools.tools",
            ),
        },
        only_types=("function", "custom"),
    ),
    "openai-responses": Layout(
        Shape(
            {"type": str, "name": str},
            '{"type": "function", "name": ..., "parameters": {...}}, with no "function" inside',
        ),
        ("function", None),
        (),
        "parameters",
        64,
        (("text", "format"),),
        _MODES,
        {
            "function": _choice('{"type": "function", "name": ...}', "name"),
            "allowed_tools": _choice(
                '{"type": "allowed_tools", "mode": ..., "tools": [...]}', "tools"
            ),
        },
        open_choices=True,
    ),
    "anthropic": Layout(
        Shape({"name": str, "input_schema": dict}, '{"name": ..., "input_schema": {...}}'),
        ("custom", "function", None),
        (),
        "input_schema",
        128,
        (("output_config", "format"), ("output_format",)),
        (),
        {kind: _choice(f'{{"type": "{kind}"}}') for kind in ("auto", "any", "none")}
        | {"tool": _choice('{"type": "tool", "name": ...}', "name")},
    ),
}
# Anthropic compiles all the strict schemas of a request together, and output schemas are strict.
_SHARED_LIMITS = {
    "anthropic": {"strict tools": 20, schema_checks.OPTIONAL: 24, schema_checks.UNIONS: 16}
}


def check_tools(request: Json, wire: Wire) -> Findings:
    layout, tools = LAYOUTS[wire.API], request.get("tools")
    if not isinstance(tools, list | None):
        yield shapes.wrong(("tools",), tools, "a list of tools")
    if len(tools := as_list(tools)) > 128:
        yield found("too-many", ("tools",), length=len(tools))
    names: dict[str, Place] = {}
    for number, tool in enumerate(tools):
        place = ("tools", number)
        name = dig(tool, *layout.inner, "name") or dig(tool, "custom", "name")
        if dig(tool, "type") in layout.own_types:
            yield from shapes.check_shape(tool, layout.tool, place)
            given = dig(tool, *layout.inner, "name")
            yield from shapes.check_name(given, layout.name_limit, (*place, *layout.inner, "name"))
        elif layout.only_types:
            yield from shapes.check_one_of(tool["type"], layout.only_types, (*place, "type"))
        if isinstance(name, str) and names.setdefault(name, place) != place:
            yield found("duplicate-tool", place, name=name, first=path_of(names[name]))
    yield from _check_choice(request, layout, names)
    yield from _check_schemas(request, wire)


def _check_choice(request: Json, layout: Layout, names: dict[str, Place]) -> Findings:
    for name in ("tool_choice", "parallel_tool_calls"):
        if request.get(name) is not None and not request.get("tools"):
            yield found("choice-without-tools", (name,))
    choice = request.get("tool_choice")
    if choice is None or choice in layout.modes:
        return
    kind = as_text(dig(choice, "type"))
    if kind in layout.choices:
        yield from shapes.check_shape(choice, layout.choices[kind], ("tool_choice",))
    elif not layout.open_choices or kind in ("", "auto", "any", "none", "tool"):
        forms = [*map(repr, layout.modes), *(shape.example for shape in layout.choices.values())]
        yield shapes.wrong(("tool_choice",), choice, f"one of: {', '.join(forms)}")
        return
    # A toolset or an MCP server has members that the request does not name.
    hidden = any(
        "server_label" in t or "toolset" in as_text(t.get("type"))
        for t in dicts(request.get("tools"))
    )
    for name in () if hidden else read_choice(request).names:
        if name not in names:
            offered = ", ".join(list(names)[:20]) or "(there are no tools)"
            yield found("forced-tool-undefined", ("tool_choice",), name=name, names=offered)
            return


def _schemas(request: Json, wire: Wire) -> Iterator[tuple[Place, Any, Json, bool]]:
    """Each schema: its place, itself, the object that holds it, and whether it is a tool's."""
    layout = LAYOUTS[wire.API]
    for number, tool in numbered(request.get("tools")):
        holder = as_dict(dig(tool, *layout.inner))
        if tool.get("type") in layout.own_types and holder.get(layout.schema) is not None:
            place: Place = ("tools", number, *layout.inner, layout.schema)
            yield place, holder[layout.schema], holder, True
    for keys in layout.outputs:
        if (schema := dig(request, *keys, "schema")) is not None:
            yield (*keys, "schema"), schema, dig(request, *keys), False


def _check_schemas(request: Json, wire: Wire) -> Findings:
    limits = _SHARED_LIMITS.get(wire.PROVIDER, {})
    sizes: Counter[str] = Counter()
    for root, schema, holder, is_tool in _schemas(request, wire):
        if not isinstance(schema, dict):
            if root[-1] != "input_schema":  # whose type the tool's shape has covered
                yield shapes.wrong(root, schema, "a JSON Schema object")
            continue
        strict = holder.get("strict") is True or (bool(limits) and not is_tool)
        verdict = schema_checks.judge(dumps(schema), wire.PROVIDER, strict, is_tool)
        if strict:
            sizes.update(verdict.sizes)
            sizes["strict tools"] += is_tool
        for rule, place, facts in verdict.findings:
            owner = f"{'function' if is_tool else 'response_format'} {holder.get('name')!r}"
            context = tuple(map(str, place))
            yield found(rule, (*root, *place), root=root, owner=owner, context=context, **facts)
    for what, limit in limits.items():
        if sizes[what] > limit:
            yield found("strict-too-large", ("tools",), what=what, count=sizes[what], limit=limit)
