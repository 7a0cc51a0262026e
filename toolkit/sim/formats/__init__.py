"""Each service's reply and stream, written from a draft."""

from collections.abc import Iterator
from typing import Protocol

from toolkit.formats.jsontext import Json
from toolkit.sim.formats import anthropic, openai_chat, openai_responses
from toolkit.sim.prompt import Draft, Prompt


class Format(Protocol):
    API: str
    PATH: str
    LAST_LINE: bytes  # what follows the last event of a whole stream
    NOT_SIMULATED: tuple[str, ...]  # request fields that need more than the simulator has

    def write(self, prompt: Prompt, draft: Draft) -> Json: ...
    def stream(self, prompt: Prompt, draft: Draft) -> Iterator[Json]: ...


_MODULES: tuple[Format, ...] = (openai_chat, openai_responses, anthropic)
FORMATS = {form.PATH: form for form in _MODULES}
