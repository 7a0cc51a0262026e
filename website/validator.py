"""What the kit uses of `jsonschema_rs`, which has no browser build, on top of `jsonschema`."""

from itertools import groupby
from types import SimpleNamespace

import jsonschema
from jsonschema_specifications import REGISTRY
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012


class ValidationError(ValueError):
    def __init__(self, error):
        super().__init__(error.message)
        self.message, self.instance = error.message, error.instance
        self.instance_path = list(error.absolute_path)
        self.kind = SimpleNamespace()
        wanted = error.validator_value
        if error.validator == "enum":
            self.kind.options = wanted
        elif error.validator == "type":
            self.kind.types = wanted if isinstance(wanted, list) else [wanted]
        elif error.context:
            branches = groupby(error.context, key=lambda inner: inner.relative_schema_path[0])
            self.kind.context = [list(map(ValidationError, errors)) for _, errors in branches]


class Validator:
    def __init__(self, validator):
        self._validator = validator
        self.is_valid = validator.is_valid

    def iter_errors(self, instance):
        return map(ValidationError, self._validator.iter_errors(instance))


def validator_for(schema, *, validate_formats=False, offline=True):
    """Raises ValueError for an invalid schema. Nothing is ever fetched."""
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
        resource = DRAFT202012.create_resource(schema)
        _follow_references(resource, REGISTRY.resolver_with_root(resource))
    except jsonschema.SchemaError as error:
        raise ValidationError(error) from None
    except Unresolvable as error:
        raise ValueError(f"The reference {error.ref!r} leads nowhere") from None
    formats = kind.FORMAT_CHECKER if validate_formats else None
    return Validator(kind(schema, registry=REGISTRY, format_checker=formats))


def _follow_references(resource, resolver):
    """`jsonschema` would find a broken one only when a value reached it."""
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        resolver.lookup(resource.contents["$ref"])
    for part in resource.subresources():
        _follow_references(part, resolver.in_subresource(part))
