"""A model behind an official SDK client, and the one switch that takes it live."""

import inspect
from dataclasses import replace
from functools import lru_cache
from typing import Any

from toolkit import rules, settings
from toolkit.errors import ToolkitError, keep_transcript
from toolkit.formats import wire_for
from toolkit.formats.base import OnFragment
from toolkit.formats.jsontext import Json, as_dict, dumps, loads, plain
from toolkit.formats.values import Exchange, Source, request_bytes
from toolkit.guards import keys
from toolkit.registry import Registry
from toolkit.rules.models import request_defaults
from toolkit.sdk import Request, post_options
from toolkit.transcript import Transcript

_KEY_ATTRIBUTES = ("api_key", "auth_token", "access_token", "admin_api_key")
_AWS_ATTRIBUTES = ("aws_access_key", "aws_secret_key", "aws_session_token")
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


def connect(provider: str, *, script: Any = None, asynchronous: bool = False) -> Any:
    """A real SDK client: on the simulator, or on the service when `TOOLKIT_LIVE` says so."""
    if provider not in settings.PROVIDERS:
        raise ToolkitError(f"Unknown provider {provider!r}. Use 'openai' or 'anthropic'.")
    if script is not None or not settings.is_live(provider):
        from toolkit import sim

        make: Any = sim.openai_client if provider == "openai" else sim.anthropic_client
        return make(script, asynchronous=asynchronous)
    from toolkit.sdk.live import live_client

    client = live_client(provider, asynchronous)
    _hide_keys(client)
    return client


class Model:
    """A model behind an official SDK client: the simulator's, unless you say otherwise.

    Args:
        api: The format: "openai-chat", "openai-responses" or "anthropic".
        name: The model. The default is `model_name(provider)`.
        client: Any sync client of the official SDK. The default is `connect(provider)`.
        script: Replies for the simulator to give.
        stream: Stream the replies.
        on_fragment: Called with each piece of a reply. It turns streaming on.
        options: Go into each request. `tool_choice` ("auto", "none", "required" or a tool's
            name) and `parallel_tool_calls` are translated for the format.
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
        self.api = api
        self.wire = wire_for(api)
        provider = self.wire.PROVIDER
        if client is not None and script is not None:
            raise ToolkitError("A script runs on the simulator. Give client or script, not both.")
        for option in _NOT_OPTIONS.keys() & options.keys():
            raise ToolkitError(f"Model takes no {option!r} option. {_NOT_OPTIONS[option]}")
        self.name = name or settings.model_name(provider)
        self.client = connect(provider, script=script) if client is None else client
        _require_sync(self.client, provider)
        _hide_keys(self.client)
        simulated = self.client.base_url.host == settings.SIMULATOR_HOST
        self.source: Source = "simulated" if simulated else "live"
        self.stream = bool(stream or on_fragment)
        self.on_fragment = on_fragment
        self.options = options

        defaults = self.wire.DEFAULTS | request_defaults(api, self.name)
        fields = {"model": self.name} | defaults | (self.wire.STREAM if self.stream else {})
        fields |= options | (options.get("extra_body") or {})
        self._post_options = post_options(self.client, provider, fields)
        self._fields: Json = plain(fields)
        self._built_in_tools = self._fields.pop("tools", None)
        self._forced_choice: Json = {}
        self._later_choice: Json = {}
        if "tool_choice" in fields or "parallel_tool_calls" in fields:
            from toolkit.formats.requests import portable_choice

            self._forced_choice = self.wire.write_choice(*portable_choice(self._fields, True))
            self._later_choice = self.wire.write_choice(*portable_choice(self._fields, False))
            self._fields.pop("tool_choice", None)
            self._fields.pop("parallel_tool_calls", None)

    def vet(self, chat: Transcript) -> None:
        """Refuse a history that the service would refuse. Other servers have their own rules."""
        official = (settings.SIMULATOR_HOST, settings.PROVIDERS[self.wire.PROVIDER].host)
        if self.client.base_url.host not in official:
            return
        problems = rules.check(chat.settled().messages, self.api)
        errors = [f"{p.path}: {p.message} {p.fix}" for p in problems if p.severity == "error"]
        if errors:
            heading = "Nothing was sent, because the service would refuse this history."
            raise ToolkitError("\n".join([heading, *errors[:10]]))

    def reply(self, chat: Transcript, tools: Registry) -> Transcript:
        """Send the history and the tools, and add the model's reply."""
        chat = chat.settled()
        fields = self._request_fields(chat, tools)
        body = request_bytes(fields, self.wire.HISTORY, [entry.raw for entry in chat.entries])
        exchange = Exchange(fields, self.wire.HISTORY, len(chat.entries), source=self.source)
        request = Request(self.client, self.wire, self._post_options)
        try:
            reply = request.send(keys.redact_bytes(body), self.stream, self.on_fragment)
        except (Exception, KeyboardInterrupt) as error:
            from toolkit.sdk import failures

            if failures.is_stale_thinking(error) and (fresh := failures.without_thinking(chat)):
                return self.reply(fresh, tools)
            failed = failures.explain(error, request, exchange, self.name)
            keep_transcript(error, replace(chat, log=(*chat.log, failed)))
            raise
        read: Json = {"ending": reply.ending, "reason": reply.reason, "usage": reply.usage}
        return chat.with_reply(reply.messages, request.answered(exchange, **read))

    def _request_fields(self, chat: Transcript, tools: Registry) -> bytes:
        """The request, apart from its history."""
        offered = tools.encoded(self.api)
        if offered == b"[]":
            offered = b""
        if self._built_in_tools:
            offered = dumps(tools.schemas(self.api) + self._built_in_tools)
        last = chat.entries[-1].turn
        user_spoke = last.role != "assistant" and (last.role != "tool" or bool(last.text))
        fields = dict(self._fields)
        # Without tools the services refuse a choice, which matters only if it was a forced one.
        if offered or self._forced_choice != self._later_choice:
            # Forced on every request, a tool would be called for ever.
            fields |= self._forced_choice if user_spoke else self._later_choice
        if system := chat.request_fields.get(self.wire.SYSTEM):
            fields[self.wire.SYSTEM] = system
        if not user_spoke and (container := _container(chat)):
            fields.setdefault("container", container)
        return _with_tools(dumps(fields), offered, tuple(keys.known()))

    def __repr__(self) -> str:
        return f"<Model {self.name} on {self.wire.TITLE}, {self.source}>"


def _container(chat: Transcript) -> str | None:
    """Code that Anthropic runs waits in its container for the results of its calls."""
    last = next((exchange for exchange in reversed(chat.log) if not exchange.failed), None)
    if last is None or b'"container"' not in last.body:
        return None
    return as_dict(as_dict(loads(last.body)).get("container")).get("id")


@lru_cache(maxsize=32)
def _with_tools(fields: bytes, tools: bytes, known_keys: tuple[str, ...]) -> bytes:
    """Cached, until there is another key to hide, so that a run's exchanges share one copy."""
    return keys.redact_bytes(b'%b,"tools":%b}' % (fields[:-1], tools) if tools else fields)


def _require_sync(client: Any, provider: str) -> None:
    packages = {kind.__module__.partition(".")[0] for kind in type(client).__mro__}
    if provider not in packages or inspect.iscoroutinefunction(getattr(client, "post", None)):
        raise ToolkitError(
            f"This format needs a sync client of the {provider} package, such as "
            f"{provider}.{settings.PROVIDERS[provider].title}(), not {type(client).__name__}."
        )


def _hide_keys(client: Any) -> None:
    keys.refresh()
    names = (*_KEY_ATTRIBUTES, *_AWS_ATTRIBUTES)
    keys.remember(client, [getattr(client, name, None) for name in names])
    keys.remember_named(client, client.default_headers)
