"""From a function to a JSON Schema, and from a call's JSON to the function's arguments."""

import inspect
import re
from collections.abc import Callable
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import from_json

from toolkit import rules
from toolkit.errors import ToolError, ToolkitError
from toolkit.formats import schemas
from toolkit.formats.docstrings import move_parameters
from toolkit.formats.jsontext import Json, dumps
from toolkit.formats.values import Definition
from toolkit.guards.identity import Function, origin

_CONFIG = ConfigDict(regex_engine="python-re")  # the default engine has no look-around
# With any of these, `properties` is not the whole list of arguments.
_OPENERS = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref")
_LONG_NUMBER = re.compile(r"[\d.]{17}|\d[eE]")


class Arguments:
    """What a tool accepts. Calls are validated against `schema`, whatever the service is sent."""

    name: str
    schema: Json

    @cached_property
    def _validator(self) -> Any:
        return schemas.validator(self.schema)

    def parse(self, text: str, strict: bool) -> Json:
        try:
            arguments = from_json(text, allow_inf_nan=False)
        except ValueError as error:
            raise self._invalid(f"they are not valid JSON ({error})") from None
        if not isinstance(arguments, dict):
            raise self._invalid("they must be one JSON object")
        if strict:
            arguments = rules.drop_strict_nulls(arguments, self.schema)
        if not self._validator.is_valid(arguments):
            raise self._invalid(*self._validator.iter_errors(arguments))
        return dict(arguments)

    def bind(self, arguments: Json, text: str) -> Callable[[], Any]:
        raise NotImplementedError

    def _invalid(self, *faults: Any) -> ToolError:
        from toolkit.formats.faults import invalid_arguments

        return invalid_arguments(self.name, self.schema, faults)


class HandWritten(Arguments):
    """The function gets the JSON values as keyword arguments."""

    def __init__(self, fn: Function, definition: Definition) -> None:
        self.name = definition.name
        self.schema = definition.schema
        self._fn = fn
        # A parameter that the schema leaves out, such as `admin`, is not the model's to set.
        kinds = [p.kind for p in inspect.signature(fn).parameters.values()]
        takes_any = inspect.Parameter.VAR_KEYWORD in kinds or "properties" not in self.schema
        stays_open = kinds and takes_any and not definition.strict
        if not stays_open and not any(key in self.schema for key in _OPENERS):
            self.schema = self.schema | {"additionalProperties": False}

    def bind(self, arguments: Json, text: str) -> Callable[[], Any]:
        from toolkit.formats.flatten import with_integers

        return partial(self._fn, **with_integers(arguments, [self.schema], self.schema))


class Signature(Arguments):
    """The schema comes from the type hints, and the function gets the types that it asks for."""

    def __init__(self, fn: Function, name: str) -> None:
        self.name = name
        self._fn = fn
        fixed = fn.keywords if isinstance(fn, partial) else {}
        parameters = [p for p in inspect.signature(fn).parameters.values() if p.name not in fixed]
        if starred := [p for p in parameters if p.kind is p.VAR_POSITIONAL]:
            raise ToolkitError(
                f"Tool {name!r} takes *{starred[0].name}, but a model names each argument. "
                "Take a list instead."
            )
        # Fields are numbered, as pydantic reserves names such as `schema`, `json` and `_id`.
        named = [p for p in parameters if p.kind is not p.VAR_KEYWORD]
        self._parameters = {f"p{number}": p for number, p in enumerate(named)}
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
        if "$defs" in schema:
            from toolkit.formats.flatten import inline_references

            schema = inline_references(schema)
        self.schema = schema
        self.description = move_parameters(_docstring(fn), self.schema["properties"], fixed)

    def bind(self, arguments: Json, text: str) -> Callable[[], Any]:
        try:
            values = self._model.model_validate_json(dumps(arguments))
        except ValidationError as error:
            raise self._invalid(*error.errors()) from None
        if _LONG_NUMBER.search(text):
            from toolkit.formats.faults import rounded_decimals

            if rounded := rounded_decimals(text, values.model_dump(warnings=False)):
                raise self._invalid(
                    f"{rounded[0]} has too many digits; give it as a string, or as a whole number"
                )
        positional, named = [], {}
        for key, p in self._parameters.items():
            if p.kind is p.POSITIONAL_ONLY:
                positional.append(getattr(values, key))
            elif p.name in arguments or p.default is p.empty or isinstance(p.default, FieldInfo):
                named[p.name] = getattr(values, key)
        return partial(self._fn, *positional, **named)


def _docstring(fn: Function) -> str:
    """All that the author wrote: on the function or a wrapper, or on a class and its method."""
    written = origin(fn)
    texts = [getattr(fn, "__dict__", {}).get("__doc__") or inspect.getdoc(written)]
    if isinstance(fn, partial) and "__doc__" not in vars(fn):
        return _docstring(fn.func)
    if inspect.isfunction(fn):
        texts = [fn.__doc__ or texts[0]]
    if inspect.isclass(written):
        method = written.__init__ if fn is written else written.__call__
        if inspect.isfunction(method) and not method.__module__.startswith("pydantic"):
            texts.append(method.__doc__)
    return "\n\n".join(inspect.cleandoc(text) for text in texts if text)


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
    if field := getattr(fn, "model_fields", {}).get(parameter.name):  # a pydantic class as a tool
        notes += filter(None, [field.description])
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
        generated = found = super().generate_inner(schema)
        if self.json_to_defs_refs.get(generated.get("$ref", "")) in self.definitions:
            found = self.resolve_ref_schema(generated)
        found.pop("title", None)
        found.pop("discriminator", None)  # the `const` in each branch says the same
        if "properties" in found:
            found.setdefault("additionalProperties", False)
        if "prefixItems" in found:
            found.setdefault("items", {"anyOf": found["prefixItems"]})
        return generated
