"""Telling whether a tool returned a picture, and making one that every service takes."""

import re
import struct
from base64 import b64encode
from io import BytesIO
from typing import Any

from toolkit.errors import ToolError
from toolkit.formats.base import read_image
from toolkit.formats.values import Image

# The tightest of the services' limits, which are Anthropic's.
MOST_BYTES = 5_000_000  # of base64
MOST_PIXELS = 8000  # on either side

_OPENINGS = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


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
    image = read_image(value) if isinstance(value, dict) else from_bytes(file.getvalue())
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
