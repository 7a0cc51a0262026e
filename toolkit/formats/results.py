"""From whatever a tool returned to the text and pictures that the model is sent."""

import dataclasses
import json
import math
import re
import struct
import sys
from base64 import b64encode
from collections import deque
from collections.abc import Iterator, Mapping, MappingView, Set
from decimal import Decimal
from io import BytesIO
from typing import Any

from pydantic_core import to_jsonable_python

from toolkit.errors import ToolError
from toolkit.formats.base import read_image
from toolkit.formats.jsontext import as_text
from toolkit.formats.values import Image

# The tightest of the services' limits, which are Anthropic's.
MOST_BYTES = 5_000_000  # of base64
MOST_PIXELS = 8000  # on either side

_BLOCK_FIELDS = {"type", "source", "image_url", "detail", "cache_control"}
_OPENINGS = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}
# A generator is read to its end, or to its timeout. What it yields past this is not kept.
_MOST_YIELDED_BYTES = 50_000_000


def encode(value: Any, tool: str) -> tuple[str, tuple[Image, ...]]:
    """Text as it is, pictures as pictures, and anything else as JSON."""
    if isinstance(value, Iterator) and not isinstance(value, BytesIO):
        value = _read_all(value)  # a generator has not done its work yet
    try:
        return _encode(value)
    except ToolError:
        raise
    except Exception as error:
        raise ToolError(
            f"{tool} ran, but its result cannot be sent as JSON: {type(error).__name__}: "
            f"{str(error).rstrip('.')}. Do not repeat the call; tell the user."
        ) from error


def _encode(value: Any) -> tuple[str, tuple[Image, ...]]:
    parts = value if isinstance(value, list | tuple) else [value]
    pictures = [as_picture(part) for part in parts]
    if not any(pictures):
        return _as_text(value), ()
    others = [part for part, picture in zip(parts, pictures, strict=True) if not picture]
    texts = [part["text"] if _is_text_block(part) else _as_text(part) for part in others]
    distinct = dict.fromkeys(filter(None, pictures))  # each line of a plot leads to its figure
    return "\n".join(texts) or "A picture.", tuple(distinct)


def _read_all(items: Iterator[Any]) -> list[Any]:
    kept, size = [], 0
    for item in items:
        size += sys.getsizeof(item)
        if size <= _MOST_YIELDED_BYTES:
            kept.append(item)
    if size > _MOST_YIELDED_BYTES:
        raise ToolError("The tool ran, but it yielded far too much to send. Ask for less.")
    return kept


def _is_text_block(part: Any) -> bool:
    return isinstance(part, dict) and part.keys() == {"type", "text"}


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return str.__str__(value)
    return json.dumps(_jsonable(value), ensure_ascii=False)


def _jsonable(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        pairs = [[_jsonable(key), _jsonable(item)] for key, item in value.items()]
        keyed = {"null" if key is None else as_text(key): item for key, item in pairs}
        return keyed if len(keyed) == len(pairs) else pairs  # 1 and "1" would become one key
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return _jsonable(value._asdict())
    if isinstance(value, Iterator):
        return _jsonable(_read_all(value))
    if isinstance(value, list | tuple | range | deque | MappingView):
        return [_jsonable(item) for item in value]  # type: ignore[union-attr]
    if isinstance(value, Set):
        return sorted(map(_jsonable, value), key=as_text)
    if isinstance(value, Decimal) and not value.is_finite():
        return None
    if dataclasses.is_dataclass(value):
        return {f.name: _jsonable(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return _jsonable(value.model_dump())
    if (pandas := sys.modules.get("pandas")) and type(value).__module__.startswith("pandas"):
        return _from_pandas(pandas, value)
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.ndarray | numpy.generic):
        # At nanosecond precision `tolist` gives integers for dates.
        dated = value.dtype.kind in "mM" and "ns" in value.dtype.name
        return _jsonable(
            (value.astype(value.dtype.name.replace("ns", "us")) if dated else value).tolist()
        )
    if numpy and isinstance(value, numpy.dtype):
        return str(value)
    if hasattr(value, "keys"):
        return _jsonable(dict(value))
    return to_jsonable_python(value)


def _from_pandas(pandas: Any, value: Any) -> Any:
    if value is pandas.NA or value is pandas.NaT:
        return None
    if isinstance(value, pandas.DataFrame):
        numbered = value.index.names == [None] and value.index.equals(pandas.RangeIndex(len(value)))
        table = value if numbered else value.reset_index(allow_duplicates=True)
        columns, rows = list(table.columns), table.itertuples(index=False, name=None)
        if not table.columns.is_unique:  # records would keep one of the columns that share a name
            return _jsonable({"columns": columns, "rows": rows})
        return _jsonable(dict(zip(columns, row, strict=True)) for row in rows)
    if isinstance(value, pandas.Series):
        return _jsonable(value.to_dict() if value.index.is_unique else value.items())
    if hasattr(value, "tolist"):
        return _jsonable(value.tolist())
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def as_picture(value: Any) -> Image | None:
    """Image bytes, a PIL image, a matplotlib figure or a provider's image block; else None."""
    library = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    file = BytesIO()
    if "matplotlib" in library and hasattr(value, "figure"):
        value.figure.savefig(file, format="png")
    elif "PIL" in library and hasattr(value, "convert"):
        value.convert("RGBA" if value.has_transparency_data else "RGB").save(file, "PNG")
    elif isinstance(value, bytes | bytearray):
        file.write(value)
    elif isinstance(value, BytesIO):
        file = value
    is_block = isinstance(value, dict) and value.keys() <= _BLOCK_FIELDS
    image = read_image(value) if is_block else from_bytes(file.getvalue())
    if image and not image.data and not image.url.startswith(("http://", "https://")):
        return None
    if image and len(image.data) > MOST_BYTES:
        raise _too_large(f"{len(image.data):,} bytes as base64, over the limit of {MOST_BYTES:,}")
    return image


def from_bytes(data: bytes) -> Image | None:
    for media_type, opening in _OPENINGS.items():
        if data and re.match(opening, data, re.DOTALL):
            if data[12:16] == b"IHDR":  # a PNG's size; a plain one can be vast, yet few bytes
                side = max(struct.unpack(">II", data[16:24]))
                if side > MOST_PIXELS:
                    raise _too_large(f"{side:,} pixels across, over the limit of {MOST_PIXELS:,}")
            return Image(media_type, b64encode(data).decode())
    return None


def _too_large(size: str) -> ToolError:
    return ToolError(
        f"The tool ran, but its picture is too large to send: it is {size}. "
        "Ask for a smaller one, or tell the user that the tool should scale it down."
    )


def cut(text: str, limit: int) -> str:
    notice = f"\n[Result cut: it had {len(text):,} characters. Ask for less to see the rest.]"
    return text[: max(limit - len(notice), limit // 2)] + notice
