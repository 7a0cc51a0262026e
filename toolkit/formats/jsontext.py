"""JSON in and out, and reading JSON whose shape nobody has promised."""

import json
from typing import Any

from pydantic_core import from_json, to_json

from toolkit.errors import ToolkitError

Json = dict[str, Any]


def dumps(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null")


def loads(text: str | bytes, what: str = "The text") -> Any:
    """Parse JSON. The parser refuses more than 200 levels, which keeps recursion safe above."""
    try:
        return from_json(text)
    except (ValueError, TypeError) as error:
        cause = str(error).replace("recursion limit exceeded", "nested over 200 levels deep")
        raise ToolkitError(f"{what} is not readable JSON: {cause}.") from None


def plain(value: Any) -> Any:
    """Copy dicts, lists and SDK objects as the JSON that an SDK would send for them."""
    try:
        return loads(to_json(_unwrapped(value), inf_nan_mode="null"))
    except RecursionError:
        raise ToolkitError("The value contains itself or is nested over 200 levels deep.") from None
    except ValueError as error:
        raise ToolkitError(f"Expected JSON values or SDK objects. {error}") from None


def _unwrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unwrapped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_unwrapped(item) for item in value]
    if hasattr(value, "model_dump") and not isinstance(value, type):
        private = getattr(value, "__api_exclude__", None)
        return value.model_dump(
            mode="json", exclude_unset=True, by_alias=True, exclude=private, warnings=False
        )
    return value


def whole_characters(text: str) -> str:
    """Join a character whose two halves came in two events, and mark a half that is alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def canonical(text: str) -> str:
    """One spelling for JSON texts that differ only in spacing, key order or 5.0 for 5."""
    try:
        return json.dumps(json.loads(dumps(loads(text)), parse_float=_number), sort_keys=True)
    except ToolkitError:
        return text


def _number(text: str) -> float:
    return int(float(text)) if float(text).is_integer() else float(text)


def is_object(text: str) -> bool:
    """Whether the text is one whole JSON object."""
    try:
        return text.rstrip().endswith("}") and isinstance(loads(text), dict)
    except ToolkitError:
        return False


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    """Text as it is, nothing for null, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else dumps(value).decode()


def dicts(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]
