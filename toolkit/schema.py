"""From a function's signature and docstring to a JSON Schema, and from JSON to its arguments."""

import inspect
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import Json, dumps

Function = Callable[..., Any]
_CONFIG = ConfigDict(regex_engine="python-re")  # the default engine has no look-around


def origin(fn: Function) -> Any:
    """What the user wrote, under any decorators and partials."""
    fn = inspect.unwrap(fn)
    if isinstance(fn, partial):
        return origin(fn.func)
    return fn if hasattr(fn, "__name__") else type(fn)


class Signature:
    def __init__(self, fn: Function, name: str) -> None:
        self._fn = fn
        doc = docstring_parser.parse(inspect.getdoc(origin(fn)) or "")
        self.description = (doc.description or "").strip()
        fixed = fn.keywords if isinstance(fn, partial) else {}
        parameters = [p for p in inspect.signature(fn).parameters.values() if p.name not in fixed]
        if starred := [p for p in parameters if p.kind is p.VAR_POSITIONAL]:
            raise ToolkitError(
                f"Tool {name!r} takes *{starred[0].name}, but a model names each argument. "
                "Take a list instead."
            )
        # Fields are numbered, as pydantic reserves names such as `schema`, `json` and `_id`.
        self._parameters = {
            f"p{n}": p for n, p in enumerate(parameters) if p.kind is not p.VAR_KEYWORD
        }
        fields: dict[str, Any] = {key: _field(p, fn, name) for key, p in self._parameters.items()}
        try:
            self._model: type[BaseModel] = create_model(name, __config__=_CONFIG, **fields)
            schema = self._model.model_json_schema(schema_generator=_LeanSchema)
        except PydanticUserError as error:
            raise ToolkitError(
                f"Tool {name!r} has a parameter that JSON cannot carry. "
                f"{error.message.split('. ')[0]}. Use text, numbers, lists, enums, dataclasses "
                "or pydantic models."
            ) from None
        self.schema = _without_references(schema)
        for param in doc.params:
            if param.description and param.arg_name in self.schema["properties"]:
                described = self.schema["properties"][param.arg_name]
                described["description"] = " ".join(param.description.split())

    def bind(self, arguments: Json) -> Callable[[], Any]:
        """Make the enums, dates and models that the function asks for."""
        values = self._model.model_validate_json(dumps(arguments))
        positional, named = [], {}
        for key, p in self._parameters.items():
            if p.kind is p.POSITIONAL_ONLY:
                positional.append(getattr(values, key))
            elif p.name in arguments or p.default is p.empty or isinstance(p.default, FieldInfo):
                named[p.name] = getattr(values, key)
        return partial(self._fn, *positional, **named)


def _field(parameter: inspect.Parameter, fn: Function, name: str) -> tuple[Any, Any]:
    default = ... if parameter.default is parameter.empty else parameter.default
    hint = parameter.annotation
    if hint is parameter.empty:
        hint = type(default) if isinstance(default, str | int | float) else Any
    try:
        # Postponed annotations are resolved where the function was written.
        holder: Any = SimpleNamespace(__annotations__={"hint": hint})
        scope = vars(inspect.getmodule(origin(fn)) or inspect)
        scope = getattr(origin(fn), "__globals__", scope)
        hint = get_type_hints(holder, scope, include_extras=True)["hint"]
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise ToolkitError(
            f"Cannot read the type of {parameter.name!r} in tool {name!r}: {error}. "
            "Import or define the type at the top level, before the tool."
        ) from None
    notes = [note for note in getattr(hint, "__metadata__", ()) if isinstance(note, str)]
    described = Annotated[hint, Field(description=notes[0])] if notes else hint
    return Annotated[described, Field(alias=parameter.name)], default


class _LeanSchema(GenerateJsonSchema):
    """Titles only repeat names and cost tokens; an object that lists its fields takes no others."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value

    def generate_inner(self, schema: Any) -> Json:
        generated = super().generate_inner(schema)
        found = self.resolve_ref_schema(generated) if self._is_known(generated) else generated
        found.pop("title", None)
        if "properties" in found:
            found.setdefault("additionalProperties", False)
        if "prefixItems" in found:
            found.setdefault("items", {"anyOf": found["prefixItems"]})
        return generated

    def _is_known(self, schema: Json) -> bool:
        return self.json_to_defs_refs.get(schema.get("$ref", "")) in self.definitions


def _without_references(schema: Json) -> Json:
    """Write each nested type where it is used. Only a recursive one stays a reference."""
    definitions, kept = schema.pop("$defs", {}), set()

    def expand(node: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expand(item, inside) for item in node]
        if not isinstance(node, dict):
            return node
        # A discriminator maps to references; the `const` in each branch says the same.
        node = {k: v for k, v in node.items() if k != "discriminator" or "oneOf" not in node}
        name = str(node.get("$ref", "")).removeprefix("#/$defs/")
        if name in inside:
            kept.add(name)
        elif name in definitions:
            del node["$ref"]
            return expand(definitions[name] | node, (*inside, name))
        return {key: expand(value, inside) for key, value in node.items()}

    expanded: Json = expand(schema, ())
    return expanded | ({"$defs": definitions} if kept else {})
