"""One HTTP request in, one response out. The mock transport and the server both end here."""

from collections.abc import Mapping
from typing import NamedTuple

from toolkit.errors import ToolkitError
from toolkit.formats import WIRES
from toolkit.formats.jsontext import Json, as_dict, dumps, loads
from toolkit.formats.values import SOURCE_HEADER
from toolkit.rules import error_body, refusal
from toolkit.sim.formats import FORMATS, Format
from toolkit.sim.prompt import Prompt, Unanswerable, read_prompt
from toolkit.sim.script import Player, Script, stand_in
from toolkit.sim.tokens import until_dropped, within_limits


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    content: bytes


class Service:
    def __init__(self, script: Script | None = None) -> None:
        self._mind = stand_in.write if script is None else Player(script)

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
            given = [name for name, value in as_dict(body).items() if value or value == {}]
            if field := next((name for name in form.NOT_SIMULATED if name in given), None):
                message = f"`{field}` is not simulated. Send the whole history, without `{field}`."
                return failure(path, 400, message, field)
            if refused := refusal(body, form.API, headers):
                return _answer(refused[0], dumps(refused[1]))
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


def failure(path: str, status: int, message: str, param: str | None = None) -> Answer:
    """An error in the shape of the service that the path belongs to."""
    api = next((form.API for form in FORMATS.values() if path.startswith(form.PATH)), "openai-chat")
    # This code makes the Anthropic SDK's tool runner resend the whole history.
    error_code = "thread_unsupported_request" if param == "thread" else None
    return _answer(
        status, dumps(error_body(api, status, message, param=param, error_code=error_code))
    )


def _event(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return b"%bdata: %b\n\n" % (name.encode(), dumps(event))


def _answer(status: int, content: bytes, kind: str = "application/json") -> Answer:
    # With no hint the SDKs would wait half a second or more before each retry.
    headers = {"content-type": kind, SOURCE_HEADER: "simulated"}
    return Answer(status, headers | ({"retry-after-ms": "1"} if status >= 400 else {}), content)
