"""What everyone does with a JSON Schema: validate, and follow references."""

from typing import Any
from urllib.parse import unquote

from toolkit.formats.jsontext import as_dict, as_list


def validator(schema: Any, *, formats: bool = False) -> Any:
    """An object with `is_valid(value)` and `iter_errors(value)`. Nothing is ever fetched.

    Raises ValueError if the schema itself is invalid.
    """
    import jsonschema_rs

    return jsonschema_rs.validator_for(schema, validate_formats=formats, offline=True)


def steps_of(ref: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in unquote(ref).split("/")[1:]]


def resolve(ref: Any, root: Any) -> Any:
    """What a pointer such as `#/$defs/Name` leads to, or None."""
    if not isinstance(ref, str) or not (ref == "#" or ref.startswith("#/")):
        return None
    for step in steps_of(ref):
        root = (as_dict(root) or {str(n): one for n, one in enumerate(as_list(root))}).get(step)
    return root if isinstance(root, dict | bool) else None
