"""One HTTP request in, one response out. The mock transport and the server both end here."""

from collections.abc import Mapping
from typing import NamedTuple

from toolkit.errors import ToolkitError
from toolkit.jsontext import Json, as_text, dicts, dumps, loads
from toolkit.sim.formats import FORMATS, Format
from toolkit.sim.prompt import Prompt, Unanswerable, read_prompt
from toolkit.sim.script import Player, Script
from toolkit.sim.standin import respond
from toolkit.sim.tokens import until_dropped, within_limits
from toolkit.turns import SOURCE_HEADER
from toolkit.wire import WIRES
from toolkit.wire.base import read_tool


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    content: bytes


class Service:
    def __init__(self, script: Script | None = None) -> None:
        self._mind = respond if script is None else Player(script)

    def answer(
        self, method: str, path: str, headers: Mapping[str, str], content: bytes
    ) -> Answer | None:
        """None means that the connection drops."""
        form = FORMATS.get(path)
        if form is None or method != "POST":
            served = ", ".join(f"POST {known}" for known in FORMATS)
            return failure(path, 404, f"{method} {path} is not simulated. Use one of: {served}.")
        try:
            body = loads(content, "The request body")
            if not isinstance(body, dict):
                raise ToolkitError("The request body has to be a JSON object.")
            _refuse_what_is_not_simulated(body, form)
            return self._reply(read_prompt(body, WIRES[form.API]), form)
        except (ToolkitError, Unanswerable) as error:
            return failure(path, 400, str(error))

    def _reply(self, prompt: Prompt, form: Format) -> Answer | None:
        draft = self._mind(prompt)
        if draft.ending == "http_error":
            return failure(form.PATH, draft.status, draft.text)
        dropped = draft.ending == "dropped"
        draft = until_dropped(draft) if dropped else within_limits(draft, prompt)
        if not prompt.streamed:
            return None if dropped else _answer(200, dumps(form.write(prompt, draft)))
        events = b"".join(map(_event, form.stream(prompt, draft)))
        return _answer(200, events + (b"" if dropped else form.LAST_LINE), "text/event-stream")


def failure(path: str, status: int, message: str) -> Answer:
    return _answer(
        status,
        dumps({"type": "error", "error": {"type": "invalid_request_error", "message": message}}),
    )


def _refuse_what_is_not_simulated(body: Json, form: Format) -> None:
    if field := next((name for name in form.NOT_SIMULATED if body.get(name)), None):
        raise Unanswerable(f"`{field}` is not simulated. Send the whole history without it.")
    if tool := next((tool for tool in dicts(body.get("tools")) if not read_tool(tool)), None):
        kind = as_text(tool.get("type"))
        raise Unanswerable(f"Tools of type `{kind}` are not simulated. Offer function tools only.")


def _event(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return b"%bdata: %b\n\n" % (name.encode(), dumps(event))


def _answer(status: int, content: bytes, kind: str = "application/json") -> Answer:
    headers = {"content-type": kind, SOURCE_HEADER: "simulated"}
    return Answer(status, headers | ({"retry-after-ms": "1"} if status >= 400 else {}), content)
