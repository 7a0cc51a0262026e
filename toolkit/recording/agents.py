"""`watch` and `simulate`, for an agent that knows nothing of the kit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from toolkit import settings, sim
from toolkit.errors import ToolkitError
from toolkit.formats import wire_for
from toolkit.formats.jsontext import as_dict, loads
from toolkit.guards.keys import remember_named
from toolkit.logs import HttpExchange, conversations
from toolkit.recording.http import PLACEHOLDER_KEY, SEND, Handler, RoundTrip
from toolkit.sim.service import Answer, Service
from toolkit.transcript import Transcript

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@contextmanager
def watch() -> Iterator[list[Transcript]]:
    """Give a list that holds, once the block ends, a transcript of each conversation in it.

    It covers every client and thread, and changes nothing that is sent or received.
    """
    runs: list[Transcript] = []
    watcher = _Watcher()
    try:
        with watcher:
            yield runs
    finally:
        runs += conversations(Transcript, watcher.exchanges())


class _Watcher(Handler):
    """Reads nothing until the end, so that no request waits for it."""

    def __init__(self) -> None:
        self._trips: list[RoundTrip] = []

    def see(self, trip: RoundTrip) -> None:
        if trip.api:
            self._trips.append(trip)

    def exchanges(self) -> Iterator[HttpExchange]:
        for trip in self._trips:
            remember_named(trip.client, trip.request.headers)
        for trip in self._trips:
            with suppress(ToolkitError):  # a body that is not JSON belongs to no conversation
                request = as_dict(loads(trip.body))
                yield HttpExchange(
                    request, trip.status, trip.reply or None, trip.error, trip.source, trip.api
                )


@contextmanager
def simulate(script: sim.Script | None = None) -> Iterator[None]:
    """Have the simulator answer every model request in the block, from any client and thread.

    Its replies come from `script` or, without one, from the stand-in. No key is needed.
    """
    with Simulator(script), without_keys():
        yield


class Simulator(Handler):
    def __init__(self, script: sim.Script | None = None) -> None:
        self._service, self._scripted = Service(script), script is not None

    def answer(self, trip: RoundTrip) -> Answer | None:
        own_client = trip.request.url.host == settings.SIMULATOR_HOST and not trip.live
        if own_client and not self._scripted:
            return SEND  # it may have a script of its own
        if not trip.api and (is_loopback(trip) or not trip.live):
            return None
        # A provider's other endpoints cost money too, so they get the simulator's 404.
        return self.simulated(trip)

    def simulated(self, trip: RoundTrip) -> Answer:
        request = trip.request
        path = "/v1" + wire_for(trip.api).PATH.removeprefix("/v1") if trip.api else request.url.path
        answer = self._service.answer(request.method, path, request.headers, trip.body)
        if answer is None:
            dropped = trip.library.RemoteProtocolError
            raise dropped("The connection dropped (scripted).", request=request)
        return answer


def is_loopback(trip: RoundTrip) -> bool:
    return trip.request.url.host in _LOOPBACK


@contextmanager
def without_keys() -> Iterator[None]:
    """Let clients be made with no key, for a block in which a handler answers everything."""
    # A bare OpenAI() insists on a key, and looks for it only in the environment.
    missing = {
        provider.key_settings[0]: os.environ.get(provider.key_settings[0])
        for provider in settings.PROVIDERS.values()
        if not any(map(os.environ.get, provider.key_settings))
    }
    os.environ.update(dict.fromkeys(missing, PLACEHOLDER_KEY))
    try:
        with settings.override({"TOOLKIT_LIVE": "0", "TOOLKIT_INTERCEPTED": "1"}):
            yield
    finally:
        for name, before in missing.items():
            if os.environ.get(name) == PLACEHOLDER_KEY:
                del os.environ[name]
                if before is not None:  # an empty variable hides the key in `.env`
                    os.environ[name] = before
