"""Props for staged faults and for checks."""

from typing import Any

from toolkit.course.contain import Wrong
from toolkit.errors import ToolkitError
from toolkit.jsontext import Json, loads
from toolkit.rules.models import MODELS


def model_that_refuses(feature: str) -> str:
    """The name of a model with this restriction, so that no lesson has to hold one."""
    for names, traits in MODELS.items():
        if feature in traits.refuses:
            return names.split()[0]
    raise ToolkitError(f"No model is known to refuse {feature!r}. Try 'forced choice'.")


def watch(client: Any, most: int = 20) -> list[Json]:
    """A list that gains the body of each request that this sync client sends."""
    bodies: list[Json] = []

    def note(request: Any) -> None:
        if len(bodies) == most:
            raise Wrong(f"It sent {most} requests and had not stopped. Limit the rounds.")
        bodies.append(loads(request.read()))

    client._client.event_hooks["request"].append(note)
    return bodies
