"""Captured HTTP traffic: vcrpy cassettes and HAR files."""

from base64 import b64decode
from contextlib import suppress
from typing import Any

import httpx2

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import Json, as_dict, as_list, as_text, dicts, loads, plain
from toolkit.formats.values import SOURCE_HEADER
from toolkit.guards.keys import remember_headers
from toolkit.logs.exchanges import HttpExchange, api_at, not_understood

MAX_DEPTH = 200  # as for JSON
MAX_ALIAS_GROWTH = 10


class Capture:
    """The model requests in a cassette or a HAR file. Keys in its headers are hidden meanwhile."""

    def __init__(self, document: Json, name: str, max_bytes: int) -> None:
        self.exchanges: list[HttpExchange] = []
        self.others = 0  # requests to anything but the three endpoints
        self._name = name
        self._max_bytes = max_bytes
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
        remember_headers(self, _headers(request))
        body = self._body(request, what)
        body = loads(body, what) if body and isinstance(body, str) else body
        if not isinstance(body, dict) or not isinstance(status, int):
            raise not_understood(f"{what} was saved without its body or its status.")
        reply = self._body(response, f"The reply to r{what[1:]}")
        error = "" if status > 0 else as_text(response.get("_error")) or "No reply arrived."
        if status <= 0 or (status == 200 and not reply):  # browsers leave out large bodies
            status = None
        is_simulated = _headers(response).get(SOURCE_HEADER) == "simulated"
        source: Any = "simulated" if is_simulated else "recorded"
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
                if self._decompressed > self._max_bytes:
                    raise ToolkitError(
                        f"{self._name} is over {self._max_bytes // 10**6} MB once it is "
                        "decompressed. Keep fewer requests in it."
                    )
            return b"".join(chunks).decode()
        except (httpx2.DecodingError, UnicodeError):
            raise not_understood(
                f"{what} is not UTF-8 text, or its compression ({encoding or 'none'}) cannot be "
                "undone. For br, install brotli; for zstd, backports.zstd."
            ) from None


def _headers(side: Json) -> dict[str, str]:
    """A cassette maps each name to a list of values; a HAR file lists names with values."""
    given = side.get("headers")
    pairs = as_dict(given).items() or [(h.get("name"), h.get("value")) for h in dicts(given)]
    return {str(name).lower(): str((as_list(value) or [value])[0]) for name, value in pairs}


def load_yaml(text: str, name: str) -> Any:
    """Plain data only: no tag can run code, and no alias can blow the file up."""
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # not every build has the fast one
    anchored: dict[str | None, tuple[int, int]] = {}  # each anchor's size and depth
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor, and where it began
    depths = [0]
    size = 0
    try:
        for event in yaml.parse(text, loader):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, size))
                depths.append(0)
                size += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, began = opened.pop()
                depth = depths.pop() + 1
                anchored[anchor] = (size - began, depth)
                depths[-1] = max(depths[-1], depth)
            elif isinstance(event, yaml.ScalarEvent):
                anchored[event.anchor] = (len(event.value) + 1, 0)
                size += len(event.value) + 1
            elif isinstance(event, yaml.AliasEvent):
                # An alias to a collection that is still open makes it contain itself.
                repeated, depth = anchored.get(event.anchor, (0, MAX_DEPTH))
                size += repeated
                depths[-1] = max(depths[-1], depth)
            if len(opened) + depths[-1] > MAX_DEPTH:
                raise not_understood(f"{name} is nested over {MAX_DEPTH} levels deep.")
            if size > MAX_ALIAS_GROWTH * len(text):
                raise not_understood(f"{name} has aliases that repeat it over ten times.")
        return yaml.load(text, loader)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise not_understood(f"{name} is not plain YAML: {' '.join(str(error).split())}.") from None
