"""One request through an official SDK.

It goes to the client's `post` as ready-made bytes, because `create` would walk the whole history
and every tool again. The URL, headers, retries and errors are still the SDK's.
"""

import json
from dataclasses import replace
from importlib import import_module
from typing import Any

from toolkit import settings
from toolkit.errors import ToolkitError
from toolkit.formats.base import OnFragment, Reply, Wire
from toolkit.formats.jsontext import Json, dumps, loads, whole_characters
from toolkit.formats.values import SOURCE_HEADER, Exchange
from toolkit.guards import keys

# Arguments of the SDKs' `create` that are not part of the body, by their name in `post`.
_TRANSPORT = {"extra_headers": "headers", "extra_query": "params", "timeout": "timeout"}
_ANTHROPIC_HEADERS = {
    "betas": "anthropic-beta",
    "workspace_id": "anthropic-workspace-id",
    "user_profile_id": "anthropic-user-profile-id",
}
# Anthropic's SDK expects a longer reply to outlast its default timeout.
_MOST_UNSTREAMED_TOKENS = 21_333


def post_options(client: Any, provider: str, fields: Json) -> Json:
    """Take out of `fields` what `create` would pass to `post` beside the body."""
    fields.pop("extra_body", None)
    options = {new: fields.pop(old) for old, new in _TRANSPORT.items() if old in fields}
    if provider == "openai":
        options["security"] = {"bearer_auth": True}
    else:
        for name, header in _ANTHROPIC_HEADERS.items():
            if value := fields.pop(name, None):
                text = value if isinstance(value, str) else ",".join(value)
                options["headers"] = {header: text} | dict(options.get("headers") or {})
        default = import_module(provider).DEFAULT_TIMEOUT
        if not fields.get("stream") and "timeout" not in options and client.timeout == default:
            if (fields["max_tokens"] or 0) > _MOST_UNSTREAMED_TOKENS:
                raise ToolkitError("So long a reply could time out. Pass stream=True or timeout=.")
            options["timeout"] = default
    keys.remember_named(client, options.get("headers") or {})
    return options


class Request:
    """After `send`, even one that raised, `response` and `body` hold whatever came back."""

    def __init__(self, client: Any, wire: Wire, options: Json) -> None:
        self.client = client
        self.wire = wire
        self.response: Any = None
        self.body: Any = None
        self._options = options
        self._garbled = False

    def send(self, body: bytes, stream: bool, on_fragment: OnFragment | None) -> Reply:
        import httpx2

        package = import_module(self.wire.PROVIDER)
        plain_client = getattr(package, settings.PROVIDERS[self.wire.PROVIDER].title)
        arguments: Json = {"options": self._options}
        if type(self.client) is plain_client and not getattr(self.client, "middleware", ()):
            arguments["content"] = body
        else:  # cloud clients and middleware rewrite the body, so they need it as a dict
            arguments["body"] = loads(body)
        if stream:
            from toolkit.sdk.streaming import read_stream

            arguments |= {"stream": True, "stream_cls": package.Stream[object]}
            with self.client.post(self.wire.PATH, cast_to=object, **arguments) as events:
                self._receive(events.response)
                read_stream(self, events, on_fragment)
        else:
            self._receive(self.client.post(self.wire.PATH, cast_to=httpx2.Response, **arguments))
            self.read_body()
        reply = self.wire.read_reply(self.body)
        if self._garbled:
            calls = [call for m in reply.messages for call in self.wire.read_message(m).calls]
            if any("\ufffd" in call.arguments for call in calls):
                return replace(reply, ending="cut_off", reason="broken_character")
        return reply

    def _receive(self, response: Any) -> None:
        self.response = response
        keys.remember_named(self.client, response.request.headers)

    def read_body(self) -> None:
        try:
            self.keep(json.loads(self.response.content))
        except UnicodeDecodeError:
            raise ToolkitError(
                "The server's reply is not UTF-8 text, so nothing in it was run. "
                "Check the server, or any proxy in front of it."
            ) from None
        except (ValueError, RecursionError):  # text, from a proxy or a sign-in page
            self.keep(self.response.text)

    def keep(self, body: Any) -> None:
        """Store a body without keys, and note whether a character in it was broken."""
        text = json.dumps(body, ensure_ascii=False)
        if not text.isascii():
            whole = whole_characters(text)
            self._garbled = whole.count("\ufffd") > text.count("\ufffd")
            text = whole
        self.body = loads(keys.redact(text))

    def answered(self, exchange: Exchange, **facts: Any) -> Exchange:
        """The exchange with what came back, and these other facts."""
        if self.response is None:
            return replace(exchange, **facts)
        label = self.response.headers.get(SOURCE_HEADER)
        source = label if label in ("simulated", "recorded") else exchange.source
        status = self.response.status_code
        return replace(exchange, status=status, body=dumps(self.body), source=source, **facts)
