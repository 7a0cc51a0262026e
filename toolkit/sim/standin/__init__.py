"""The stand-in: a rule that plays the model. docs/simulator.md states it in full.

It plans the calls that the user's last turn asks for, makes those not yet made, retries a failed
one if the error says how, and then reports the results and asks for what it lacked.
"""

import json
import re
from dataclasses import dataclass, field

from toolkit.jsontext import as_dict
from toolkit.sim.prompt import Draft, Intent, Prompt, is_spoken
from toolkit.sim.standin import structured, wording
from toolkit.sim.standin.chain import first_steps, with_results
from toolkit.sim.standin.fill import MAX_CALLS, Form
from toolkit.sim.standin.plan import Step, plan
from toolkit.sim.standin.retry import corrected
from toolkit.turns import Call, Result

# How much of a user turn or an error is read, and how many user turns back.
MAX_TEXT = 4000
MAX_TURNS = 4


@dataclass
class _Request:
    """A user turn and the calls that followed it."""

    text: str
    made: list[tuple[Call, Result]] = field(default_factory=list)


def respond(prompt: Prompt) -> Draft:
    choice = prompt.choice
    forms = [
        Form(tool.name, tool.description, as_dict(tool.schema), as_dict(tool.schema))
        for tool in prompt.tools
        if choice.mode != "none" and (not choice.names or tool.name in choice.names)
    ]
    forced = choice.mode == "required"
    *past, request = _requests(prompt)[-MAX_TURNS:]
    steps: list[Step] = []
    for earlier in past:
        unfinished = [step for step in plan(earlier.text, forms, steps) if step.lacking]
        steps = _steps_of(earlier, forms) or unfinished or steps
    steps = plan(request.text, forms, steps, forced)
    steps = first_steps(steps, forms, request.text) + steps
    steps = [with_results(step, request.made, request.text) for step in steps]

    ready = list(dict.fromkeys(_intent(step) for step in steps if not step.lacking))
    due, final = _progress(request, ready, forms)
    if forced and not due:
        due = list(dict.fromkeys(map(_intent, steps)))
    if due:
        return Draft(intents=tuple(due[: MAX_CALLS if choice.parallel else 1]))

    called = {call.name for call, _ in request.made}
    asked = [wording.question(s) for s in steps if s.lacking and s.form.name not in called]
    lines = [wording.report(call, result) for call, result in final] + list(dict.fromkeys(asked))
    text = "\n".join(lines) or wording.no_tool([form.name for form in forms])
    if prompt.output is not None:
        text = structured.answer(prompt, request.text, final, text)
    return Draft(text)


def _requests(prompt: Prompt) -> list[_Request]:
    requests = [_Request("")]
    calls: dict[str, Call] = {}
    for turn in prompt.turns:
        calls |= {call.id: call for call in turn.calls}
        requests[-1].made += [(calls[r.call_id], r) for r in turn.results if r.call_id in calls]
        if is_spoken(turn):
            requests.append(_Request(turn.text[:MAX_TEXT].strip()))
    return requests


def _steps_of(request: _Request, forms: list[Form]) -> list[Step]:
    """What was really called, which a script or another model may have chosen."""
    worked = [call for call, result in request.made if not result.is_error]
    return [
        Step(form, form.row_of(as_dict(wording.parsed(call.arguments))))
        for call in (worked or [call for call, _ in request.made])[-MAX_CALLS:]
        for form in forms
        if form.name == call.name
    ]


def _intent(step: Step) -> Intent:
    return _written(step.form.name, step.form.arguments(step.row))


def _written(name: str, arguments: object) -> Intent:
    return Intent(name, json.dumps(arguments, ensure_ascii=False))


def _progress(
    request: _Request, planned: list[Intent], forms: list[Form]
) -> tuple[list[Intent], list[tuple[Call, Result]]]:
    """The calls still due, and the results that no retry has replaced."""
    made = [_written(call.name, wording.parsed(call.arguments)) for call, _ in request.made]
    names = {form.name for form in forms}
    todo = [intent for intent in planned if intent not in made]
    retries: list[Intent] = []
    final = []
    for number, (intent, (call, result)) in enumerate(zip(made, request.made, strict=True)):
        retry = None
        if intent not in retries:
            # A call that a script made in the stand-in's place counts as one of the planned ones.
            own = None
            if intent not in planned:
                own = next(
                    (
                        i
                        for i in planned
                        if (i in todo or i in made[number:])
                        and (i.name == call.name or call.name not in names)
                    ),
                    None,
                )
            todo = [other for other in todo if other != own]
            retry = _retry(call, result, own, names) if result.is_error else None
        if retry and retry not in made[: number + 1]:
            retries.append(retry)
        else:
            final.append((call, result))
    return list(dict.fromkeys(i for i in retries + todo if i not in made)), final


def _retry(call: Call, result: Result, own: Intent | None, names: set[str]) -> Intent | None:
    """Take the closest value that the error names, or the planned call if the form was at fault."""
    error, arguments = result.content[:MAX_TEXT], wording.parsed(call.arguments)
    if call.name not in names:
        if own and own.name in error:
            return own
        name = as_dict(corrected({"name": call.name}, error)).get("name")
        return _written(name, arguments) if name in names else None
    if better := corrected(as_dict(arguments), error):
        return _written(call.name, better)
    if not own:
        return None
    fields = [*as_dict(arguments), *json.loads(own.arguments), "JSON"]
    return own if any(re.search(rf"\b{re.escape(name)}\b", error) for name in fields) else None
