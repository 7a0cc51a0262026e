"""The stand-in: a rule that plays the model. docs/simulator.md states it in full.

It plans the calls that the user's last turn asks for, makes those not yet made, retries a failed
one if the error says how, and then reports the results and asks for what it lacked.
"""

from typing import NamedTuple

from toolkit.formats.jsontext import as_dict
from toolkit.formats.values import Call, Result
from toolkit.sim.prompt import Draft, Intent, Prompt, is_spoken
from toolkit.sim.standin import structured, wording
from toolkit.sim.standin.chain import first_steps, with_results
from toolkit.sim.standin.fill import MAX_CALLS, Form
from toolkit.sim.standin.plan import Step, plan
from toolkit.sim.standin.retry import progress
from toolkit.sim.standin.words import MAX_TEXT, parsed

# How many user turns are read: the last, and those that it may be following up.
MAX_TURNS = 4


class _Request(NamedTuple):
    """A user turn and the calls that followed it."""

    text: str
    made: list[tuple[Call, Result]]


def respond(prompt: Prompt) -> Draft:
    forms, forced = _forms(prompt), prompt.choice.mode == "required"
    *past, (text, made) = _requests(prompt)[-MAX_TURNS:]
    steps: list[Step] = []
    for request in past:
        steps = _left_by(request, forms, steps)
    steps = plan(text, forms, steps, forced)
    steps = [with_results(step, made, text) for step in first_steps(steps, forms, text) + steps]

    ready = [_intent(step) for step in steps if not step.lacking]
    due, final = progress(ready, made, {form.name for form in forms})
    if forced and not due:
        due = list(dict.fromkeys(map(_intent, steps)))
    if due:
        return Draft(intents=tuple(due[: MAX_CALLS if prompt.choice.parallel else 1]))

    lines = [wording.report(call, result) for call, result in final]
    lines += dict.fromkeys(map(wording.question, _unfinished(steps, made)))
    said = "\n".join(lines) or wording.no_tool(text, [form.name for form in forms])
    return Draft(said if prompt.output is None else structured.answer(prompt, text, final, said))


def _forms(prompt: Prompt) -> list[Form]:
    choice = prompt.choice
    return [
        Form(tool.name, tool.description, schema, schema, bool(tool.strict), choice.mode != "auto")
        for tool in prompt.tools
        if choice.mode != "none" and (not choice.names or tool.name in choice.names)
        for schema in [as_dict(tool.schema)]
    ]


def _requests(prompt: Prompt) -> list[_Request]:
    requests = [_Request("", [])]
    calls: dict[str, Call] = {}
    for turn in prompt.turns:
        calls |= {call.id: call for call in turn.calls}
        requests[-1].made.extend((calls[r.call_id], r) for r in turn.results if r.call_id in calls)
        if is_spoken(turn):
            requests.append(_Request(turn.text[:MAX_TEXT].strip(), []))
    return requests


def _left_by(request: _Request, forms: list[Form], earlier: list[Step]) -> list[Step]:
    """What the next turn can follow up: an open question, or else the last calls really made."""
    if unfinished := _unfinished(plan(request.text, forms, earlier), request.made):
        return unfinished
    worked = [call for call, result in request.made if not result.is_error]
    return [
        Step(form, form.row_of(as_dict(parsed(call.arguments))))
        for call in (worked or [call for call, _ in request.made])[-MAX_CALLS:]
        for form in forms
        if form.name == call.name
    ] or [step for step in earlier if not step.lacking]


def _unfinished(steps: list[Step], made: list[tuple[Call, Result]]) -> list[Step]:
    called = {call.name for call, _ in made}
    return [step for step in steps if step.lacking and step.form.name not in called]


def _intent(step: Step) -> Intent:
    return Intent.of(step.form.name, step.form.arguments(step.row))
