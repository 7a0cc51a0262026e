"""Props for staged faults and for checks."""

from collections.abc import Callable
from typing import Any

from toolkit.course.contain import Wrong
from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import Json, loads
from toolkit.rules.models import MODELS

_MOST_REQUESTS = 20


def model_that_refuses(feature: str) -> str:
    """The name of a model with this restriction, so that no lesson has to hold one."""
    for names, traits in MODELS.items():
        if feature in traits.refuses:
            return names.split()[0]
    raise ToolkitError(f"No model is known to refuse {feature!r}. Try 'forced choice'.")


def _not_endless(bodies: list[Json]) -> None:
    if len(bodies) > _MOST_REQUESTS:
        raise Wrong(f"It sent {_MOST_REQUESTS} requests and had not stopped. Limit the rounds.")


def watch(client: Any, vet: Callable[[list[Json]], None] = _not_endless) -> list[Json]:
    """A list that gains the body of each request that this sync client sends. `vet` may object."""
    bodies: list[Json] = []

    def note(request: Any) -> None:
        bodies.append(loads(request.read()))
        vet(bodies)

    client._client.event_hooks["request"].append(note)
    return bodies
