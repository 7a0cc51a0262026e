"""Captured HTTP traffic: vcrpy cassettes and HAR files."""

from base64 import b64decode
from contextlib import suppress
from typing import Any

import httpx2

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts, loads, plain
from toolkit.formats.values import SOURCE_HEADER
from toolkit.guards.keys import remember_named
from toolkit.logs import files
from toolkit.logs.exchanges import HttpExchange, api_at, not_understood


class Capture:
    """The model requests in a cassette or a HAR file. Keys in its headers are hidden meanwhile."""

    def __init__(self, document: Json, name: str) -> None:
        self.exchanges: list[HttpExchange] = []
        self.others = 0  # requests to anything but the three endpoints
        self._name = name
        self._decompressed = 0
        for interaction in dicts(document.get("interactions")):
            self._add_interaction(interaction)
        entries = dicts(as_dict(document.get("log")).get("entries"))
        for entry in sorted(entries, key=lambda entry: as_text(entry.get("startedDateTime"))):
            self._add_entry(entry)
        if not self.exchanges:
            raise not_understood(f"{name} has no request to any of the three model endpoints.")

    def _add_interaction(self, interaction: Json) -> None:
        request, response = (as_dict(interaction.get(side)) for side in ("request", "response"))
        status = response.get("status", response.get("status_code"))
        sent, received = (
            side.get("parsed_body") or side.get("body") or side.get("content")
            for side in (request, response)
        )
        self._add(
            request | {"url": request.get("uri"), "body": as_dict(sent).get("string", sent)},
            response | {"body": as_dict(received).get("string", received)},
            as_dict(status).get("code", status),
        )

    def _add_entry(self, entry: Json) -> None:
        request, response = (as_dict(entry.get(side)) for side in ("request", "response"))
        content = as_dict(response.get("content"))
        received = content.get("text")
        if content.get("encoding") == "base64":
            with suppress(ValueError):  # the text then shows as a reply that cannot be read
                received = b64decode(as_text(received))
        self._add(
            request | {"body": as_dict(request.get("postData")).get("text")},
            response | {"body": received},
            response.get("status"),
        )

    def _add(self, request: Json, response: Json, status: Any) -> None:
        api = api_at(as_text(request.get("url")))
        is_redirect = status in (301, 302, 303, 307, 308)
        if not api or as_text(request.get("method")).upper() != "POST" or is_redirect:
            self.others += 1
            return
        what = f"Request {len(self.exchanges) + self.others + 1} in {self._name}"
        remember_named(self, _headers(request))
        body = self._body(request, what)
        body = loads(body, what) if body and isinstance(body, str) else body
        if not isinstance(body, dict) or not isinstance(status, int):
            raise not_understood(f"{what} was saved without its body or its status.")
        reply = self._body(response, what)
        error = "" if status > 0 else as_text(response.get("_error")) or "No reply arrived."
        is_simulated = _headers(response).get(SOURCE_HEADER) == "simulated"
        source: Any = "simulated" if is_simulated else "recorded"
        status = status if status > 0 else None
        self.exchanges.append(HttpExchange(body, status, reply or None, error, source, api))

    def _body(self, side: Json, what: str) -> Any:
        """Recorders keep the header even where they decompress, so the bytes have to decide."""
        body = side["body"]
        if not isinstance(body, bytes):
            return plain(body)
        with suppress(UnicodeDecodeError):
            return body.decode()
        encoding = _headers(side).get("content-encoding", "")
        chunks = []
        try:
            headers = {"content-encoding": encoding}
            for chunk in httpx2.Response(200, headers=headers, content=iter([body])).iter_bytes():
                chunks.append(chunk)
                self._decompressed += len(chunk)
                if self._decompressed > files.MAX_BYTES:
                    raise ToolkitError(
                        f"{self._name} is over {files.MAX_BYTES // 10**6} MB once it is "
                        "decompressed. Keep fewer requests in it."
                    )
            return b"".join(chunks).decode()
        except (httpx2.DecodingError, UnicodeError):
            raise not_understood(
                f"{what} has a body that cannot be decoded (compression: {encoding or 'none'}). "
                "For br, install brotli; for zstd, backports.zstd."
            ) from None


def _headers(side: Json) -> dict[str, str]:
    """A cassette maps each name to a list of values; a HAR file lists names with values."""
    given = side.get("headers")
    pairs = as_dict(given).items() or [(h.get("name"), h.get("value")) for h in dicts(given)]
    return {str(name).lower(): str((as_list(value) or [value])[0]) for name, value in pairs}
