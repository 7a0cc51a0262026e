"""One request through the real SDK."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from toolkit import clients, failures, rules, settings, sim
from toolkit.clients import connect as connect
from toolkit.errors import ToolkitError, keep_transcript
from toolkit.formats import wire_for
from toolkit.formats.base import OnFragment
from toolkit.formats.choice import portable_choice
from toolkit.formats.jsontext import Json, as_dict, dumps, loads, plain
from toolkit.formats.values import SOURCE_HEADER, Exchange, Source, request_bytes
from toolkit.guards.keys import redact, redact_bytes, sendable
from toolkit.registry import Registry
from toolkit.transcript import Transcript

# Arguments of the SDKs' `create` that are not part of the body, by their name in `post`.
_TRANSPORT = {"extra_headers": "headers", "extra_query": "params", "timeout": "timeout"}
_NOT_OPTIONS = {
    "messages": "Pass the history to run().",
    "input": "Pass the history to run().",
    "model": "Give the name as the second argument.",
    "system": "Pass system= to run().",
    "instructions": "Pass system= to run().",
    "background": "The loop waits for each reply.",
    "previous_response_id": "The loop sends the whole history each time.",
    "conversation": "The loop sends the whole history each time.",
}


class Model:
    """A model behind an official SDK client: the simulator's, unless you say otherwise.

    `options` go into each request. `tool_choice` ("auto", "none", "required" or a tool's name)
    and `parallel_tool_calls` are translated for the format. `on_fragment` turns streaming on and
    is called with each piece of the reply.
    """

    def __init__(
        self,
        api: str,
        name: str | None = None,
        *,
        client: Any = None,
        script: Any = None,
        stream: bool = False,
        on_fragment: OnFragment | None = None,
        **options: Any,
    ) -> None:
        self.api, self._wire = api, wire_for(api)
        provider = self._wire.PROVIDER
        if client is not None and script is not None:
            raise ToolkitError("A script runs on the simulator. Give client or script, not both.")
        for option in _NOT_OPTIONS.keys() & options.keys():
            raise ToolkitError(f"Model takes no {option!r} option. {_NOT_OPTIONS[option]}")
        self.name = name or settings.model_name(provider)
        self.client = clients.connect(provider, script=script) if client is None else client
        clients.require_sync(self.client, provider)
        clients.guard_keys(self.client)
        self.source: Source = "simulated" if self.client.base_url.host == sim.HOST else "live"
        self.stream, self._on_fragment = bool(stream or on_fragment), on_fragment
        transport = {new: options.pop(old) for old, new in _TRANSPORT.items() if old in options}
        options |= options.pop("extra_body", None) or {}
        defaults = self._wire.DEFAULTS | rules.request_defaults(api, self.name)
        streaming = self._wire.STREAM if self.stream else {}
        self._fields: Json = plain({"model": self.name} | defaults | streaming | options)
        self._post_options = clients.request_options(self.client, provider, self._fields, transport)
        self._built_in_tools = self._fields.pop("tools", None)
        self._choices = {
            force: self._wire.write_choice(*portable_choice(self._fields, force))
            for force in (True, False)
        }
        self._fields.pop("tool_choice", None)
        self._fields.pop("parallel_tool_calls", None)

    def vet(self, chat: Transcript) -> None:
        """Refuse a history that the service would refuse. Other servers have their own rules."""
        if self.client.base_url.host in (sim.HOST, settings.PROVIDERS[self._wire.PROVIDER].host):
            problems = rules.check(chat.settled().messages, self.api)
            if errors := [
                f"{p.path}: {p.message} {p.fix}" for p in problems if p.severity == "error"
            ]:
                heading = "Nothing was sent, because the service would refuse this history."
                raise ToolkitError("\n".join([heading, *errors[:10]]))

    def reply(self, chat: Transcript, tools: Registry) -> Transcript:
        """Send the history and the tools, and add the model's reply."""
        chat = chat.settled()
        fields, size = self._settings(chat, tools), len(chat.entries)
        request = request_bytes(fields, self._wire.HISTORY, [entry.raw for entry in chat.entries])
        exchange, response, body = partial(Exchange, fields, self._wire.HISTORY, size), None, None
        try:
            response, body = self._post(redact_bytes(request))
            reply = self._wire.read_reply(body)
        except Exception as error:
            if sent := getattr(error, "request", None):
                clients.guard_sent_key(self.client, sent)
            failures.explain(error, self)
            if response is None and (refused := getattr(error, "response", None)) is not None:
                response = refused
                with suppress(RuntimeError):  # the body of a stream is gone once it has been read
                    body = _parsed(refused.text)
            reason = sendable(f"{type(error).__name__}: {error}")
            failed = exchange(**self._received(response, body), reason=reason, failed=True)
            keep_transcript(error, replace(chat, log=(*chat.log, failed)))
            raise
        read: Json = {"ending": reply.ending, "reason": reply.reason, "usage": reply.usage}
        return chat.with_reply(reply.messages, exchange(**self._received(response, body), **read))

    def _received(self, response: Any, body: Any) -> Json:
        if response is None:
            return {"source": self.source}
        label = response.headers.get(SOURCE_HEADER)
        source = label if label in ("simulated", "recorded") else self.source
        return {"status": response.status_code, "body": dumps(body), "source": source}

    def _settings(self, chat: Transcript, tools: Registry) -> bytes:
        offered = tools.encoded(self.api) if len(tools) else b""
        if self._built_in_tools:
            offered = dumps(tools.schemas(self.api) + self._built_in_tools)
        last = chat.entries[-1].turn
        # Forced on every request, a tool would be called for ever.
        force = last.role != "assistant" and (last.role != "tool" or bool(last.text))
        # Without tools the services refuse a choice, which matters only if it was a forced one.
        wanted = offered or self._choices[True] != self._choices[False]
        fields = self._fields | (self._choices[force] if wanted else {})
        if system := chat.request_fields.get(self._wire.SYSTEM):
            fields[self._wire.SYSTEM] = system
        return _joined(dumps(fields), offered)

    def _post(self, request: bytes) -> tuple[Any, Any]:
        """Send what `create` would, without its walk over the whole history and every tool."""
        import httpx2

        provider, client = self._wire.PROVIDER, self.client
        body = (
            {"content": request} if clients.is_plain(client, provider) else {"body": loads(request)}
        )
        options = self._post_options
        if not self.stream:
            response = client.post(
                self._wire.PATH, cast_to=httpx2.Response, options=options, **body
            )
            clients.guard_sent_key(self.client, response.request)
            return response, _parsed(response.text)
        events = clients.sdk(provider).Stream[object]
        with client.post(
            self._wire.PATH, cast_to=object, options=options, stream=True, stream_cls=events, **body
        ) as stream:
            response = stream.response
            clients.guard_sent_key(self.client, response.request)
            # A sign-in page, or a server that ignores `stream`, sends one whole body.
            labelled = "event-stream" in response.headers.get("content-type", "")
            if not labelled and response.read().lstrip().startswith((b"{", b"<")):
                return response, _parsed(response.text)
            folded = self._wire.fold(map(as_dict, stream), self._on_fragment or (lambda _: None))
        # The standard encoder, as it rejoins a character whose two halves came in two events.
        return response, _parsed(json.dumps(folded))

    def __repr__(self) -> str:
        return f"<Model {self.name} on {self._wire.TITLE}, {self.source}>"


def _parsed(text: str) -> Any:
    """A body without keys: its JSON or, from a proxy or a sign-in page, its text."""
    try:
        return loads(redact(text))
    except ToolkitError:
        return redact(text)


@lru_cache(maxsize=32)
def _joined(fields: bytes, tools: bytes) -> bytes:
    """Cached so that the exchanges of a run share one copy of the tools."""
    return redact_bytes(b'%b,"tools":%b}' % (fields[:-1], tools) if tools else fields)
