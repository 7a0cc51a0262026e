"""Record, replay, watch or simulate what any SDK client sends. See docs/testing.md."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolkit import settings, sim
from toolkit.logs import conversations
from toolkit.recording.http import SEND, Handler, RoundTrip, placeholder_keys
from toolkit.recording.tape import record, replay
from toolkit.sim.service import Answer, Service
from toolkit.transcript import Transcript

__all__ = ["record", "replay", "simulate", "watch"]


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
    finally:  # nothing is read until now, so that no request waits for it
        runs += conversations(Transcript, [trip.exchange() for trip in watcher.trips])


class _Watcher(Handler):
    def __init__(self) -> None:
        self.trips: list[RoundTrip] = []

    def see(self, trip: RoundTrip) -> None:
        if trip.wire:
            self.trips.append(trip)


@contextmanager
def simulate(script: sim.Script | None = None) -> Iterator[None]:
    """Have the simulator answer every model request in the block, from any client and thread.

    Its replies come from `script` or, without one, from the stand-in. No key is needed.
    """
    with Simulator(script), placeholder_keys():
        yield


class Simulator(Handler):
    def __init__(self, script: sim.Script | None = None) -> None:
        self._service, self._scripted = Service(script), script is not None

    def answer(self, trip: RoundTrip) -> Answer | None:
        own_client = trip.request.url.host == settings.SIMULATOR_HOST and not trip.live
        if own_client and not self._scripted:
            return SEND  # it may have a script of its own
        # A provider's other endpoints cost money too, so they get the simulator's 404.
        return self.simulated(trip) if trip.wire or (trip.live and not trip.loopback) else None

    def simulated(self, trip: RoundTrip) -> Answer:
        request, wire = trip.request, trip.wire
        path = "/v1" + wire.PATH.removeprefix("/v1") if wire else request.url.path
        if answer := self._service.answer(request.method, path, request.headers, trip.body):
            return answer
        raise trip.library.RemoteProtocolError("The connection dropped (scripted).")
