"""The stand-in: a rule that plays the model. docs/simulator.md states it in a paragraph.

It plans the calls that the user's last message asks for, makes those not yet made, retries a
failed one if the error says how, and then reports the results and asks for what it lacked.
"""

import json
import re
from bisect import bisect
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any
from uuid import UUID

from toolkit.errors import ToolkitError
from toolkit.formats.history import pair_calls
from toolkit.formats.jsontext import Json, as_dict, as_text, loads
from toolkit.formats.schemas import validator
from toolkit.formats.values import Call, Result, Turn
from toolkit.sim.prompt import PICTURES, Draft, Intent, Prompt, Unanswerable, is_spoken, parts
from toolkit.sim.standin.arguments import Reading
from toolkit.sim.standin.choose import MAX_CALLS, MAX_TEXT, Step, plan, steps_from
from toolkit.sim.standin.words import Argument, Tool, split, tokenize

MAX_MESSAGES = 4  # the user's last message, and those that it may be following up
_FORMS = {"date": "YYYY-MM-DD", "prose": "in quotes", "formal": "in quotes"}
Made = list[tuple[Call, Result]]


def respond(prompt: Prompt) -> Draft:
    choice = prompt.choice
    if prompt.built_in:
        kind = prompt.built_in[0]
        raise Unanswerable(f"A `{kind}` tool is not simulated. Stage it with a script.")
    offered = [tool for tool in prompt.tools if not choice.names or tool.name in choice.names]
    offered = [] if choice.mode == "none" else offered
    tools = [Tool(t.name, t.description, as_dict(t.schema), as_dict(t.schema)) for t in offered]
    steps: list[Step] = []
    made: Made = []
    for text, calls in _messages(prompt.turns)[-MAX_MESSAGES:]:
        planned = plan(text, tools, _remembered(steps, made, tools))
        steps, made = planned or [], calls
    steps = [
        replace(step, values=_from_results(step.lacking, made) | step.values) for step in steps
    ]

    ready = [_intent(step) for step in steps if not step.lacking and not step.doubt]
    allowed = [tool for tool in tools if planned is not None or tool.score(tokenize(text)) < 3]
    due, final = _progress(ready, made, [tool.name for tool in allowed])
    called = {call.name for call, _ in made}
    lines = [_report(call, result) for call, result in final]
    lines += dict.fromkeys(
        _question(s) for s in steps if (s.lacking or s.doubt) and s.tool.name not in called
    )
    said = "\n".join(lines) or _no_call(tools, negated=planned is None)
    if choice.mode == "required" and not due:
        due = [_forced(allowed, steps, text, made, said)]
    if due:
        return Draft(intents=tuple(due[: MAX_CALLS if choice.parallel else 1]))
    asked = max((turn.start for turn in prompt.turns if is_spoken(turn)), default=0)
    if any(parts(prompt.history[asked:], *PICTURES)):
        said += "\nI was sent a picture, and as a simulated model I cannot see it."
    return Draft(said if prompt.output is None else _structured(prompt.output, text, made, said))


def _messages(turns: list[Turn]) -> list[tuple[str, Made]]:
    """Each thing that the user said, with the calls that followed it."""
    spoken = [index for index, turn in enumerate(turns) if is_spoken(turn)]
    messages: list[tuple[str, Made]] = [("", [])]
    messages += [(turns[index].text.strip()[:MAX_TEXT], []) for index in spoken]
    for pair in pair_calls(turns):
        if pair.call and pair.result:
            messages[bisect(spoken, pair.call_index)][1].append((pair.call, pair.result))
    return messages


def _remembered(steps: list[Step], made: Made, tools: list[Tool]) -> list[Step]:
    """What the next message can follow up: an open question, or else the calls that were made."""
    called = {call.name for call, _ in made}
    waiting = [step for step in steps if step.lacking and step.tool.name not in called]
    done = [
        (call, as_dict(_parsed(call.arguments))) for call, result in made if not result.is_error
    ]
    return waiting or [
        Step(tool, values)
        for call, values in done[-MAX_CALLS:]
        for tool in tools
        if tool.name == call.name
    ]


def _from_results(arguments: list[Argument], made: Made) -> Json:
    """Values from the fields of results: `id` from `find_customer` serves as `customer_id`."""
    found: Json = {}
    for call, result in made:
        for key, value in ({} if result.is_error else as_dict(_parsed(result.content))).items():
            names = {key, *(f"{word}_{key}" for word in split(call.name))}
            found |= {
                a.name: value for a in arguments if a.name in names and _fits(a.schema, value)
            }
    return found


def _intent(step: Step) -> Intent:
    arguments = [a for a in step.tool.arguments if a.listed or a.name in step.values]
    return Intent.of(step.tool.name, {a.name: step.values.get(a.name) for a in arguments})


def _progress(planned: list[Intent], made: Made, names: list[str]) -> tuple[list[Intent], Made]:
    """The calls still due, and the results that no retry replaces."""
    sent = [Intent.of(call.name, _parsed(call.arguments)) for call, _ in made]
    todo, retries, final = dict.fromkeys(planned), [], []
    for intent, (call, result) in zip(sent, made, strict=True):
        retry = None
        if intent not in retries:
            # A call that a script made in the stand-in's place counts as one of those planned.
            alike = (one for one in todo if call.name == one.name or call.name not in names)
            meant = intent if intent in planned else next(alike, intent)
            todo.pop(meant, None)
            retry = _retry(call, result.content[:MAX_TEXT], meant) if result.is_error else None
        if retry and retry != intent and retry.name in names:
            retries.append(retry)
        else:
            final.append((call, result))
    done = set(sent)
    return [intent for intent in dict.fromkeys([*retries, *todo]) if intent not in done], final


def _retry(call: Call, error: str, meant: Intent) -> Intent | None:
    """The call with a close value that the error lists, or as planned if it names the mistake."""
    arguments = as_dict(_parsed(call.arguments))
    items = re.split(r"""[:;,\n\[\]()?"']|\.(?:\s|$)|\b(?:or|and|are|of|mean)\s""", error)
    for name, value in arguments.items():
        if isinstance(value, str) and value:
            others = [item.strip() for item in items if value not in item.split()]
            listed = {item.lower(): item for item in others if item not in arguments.values()}
            listed |= {"".join(word[0] for word in split(item)): item for item in listed.values()}
            close = get_close_matches(value.lower()[:200], listed, 1, cutoff=0.65)
            offered = (
                re.findall(r"(?i)did you mean\W+([^?'\"]+)", error) if len(arguments) == 1 else []
            )
            if better := [listed[key] for key in close] or offered:
                return Intent.of(call.name, arguments | {name: better[0]})
    names = [*arguments, *as_dict(_parsed(meant.arguments)), "JSON", *{meant.name} - {call.name}]
    return meant if any(re.search(rf"\b{re.escape(name)}\b", error) for name in names) else None


def _forced(tools: list[Tool], steps: list[Step], text: str, made: Made, said: str) -> Intent:
    """A call, though none is due."""
    if not tools:
        raise Unanswerable("The question forbids the call that `tool_choice` forces. Change one.")
    # Frameworks ask for their answer as a call to `final_result`, or to a tool named as a class.
    answers = [t for t in tools if re.match(r"final_|[A-Z]", t.name) and (made or not steps)]
    called = [call.name for call, _ in made]
    candidates = [tool for tool in answers if tool.name not in called]
    candidates = candidates or [step.tool for step in steps] or tools
    tool = max(candidates, key=lambda tool: (not tool.acts, tool.score(tokenize(text))))
    return _intent(Step(tool, _filled(tool, text, made if tool in answers else [], said)))


def _filled(tool: Tool, text: str, made: Made, said: str, depth: int = 0) -> Json:
    """A value for every required argument: from results, from the message, or else a blank."""
    found = steps_from(Reading(text, tokenize(text), tool, tool.arguments))[0].values
    known = _from_results(tool.arguments, made)
    values = {}
    for argument in tool.arguments:
        name = argument.name
        if name in ("answer", "response") or (made and argument.is_text):
            found[name] = said
        value = known.get(name, found.get(name))
        if value is not None and _fits(argument.schema, value):
            values[name] = value
        elif argument.required and argument.kind == "object" and depth < 3:
            # A list of records gets one from each sentence.
            record = Tool("", "", argument.item, tool.root)
            texts = (
                re.split(r"(?<=\.) ", text.rpartition(": ")[2])[:10] if argument.many else [text]
            )
            records = [_filled(record, one, made, said, depth + 1) for one in texts]
            values[name] = records if argument.many else records[0]
        elif argument.listed:
            values[name] = _blank(argument) if argument.required else None
    return values


def _blank(argument: Argument) -> Any:
    """The first empty or lowest value that the schema allows."""
    if argument.many:
        return []
    lowest = argument.schema.get("minimum", 0)
    blanks: list[Any] = [*argument.options, lowest, "", False, {}, 1, 0.5]
    blanks += ["1970-01-01", "1970-01-01T00:00:00Z", str(UUID(int=0))]
    return next((blank for blank in blanks if _fits(argument.schema, blank)), None)


def _structured(schema: Json, text: str, made: Made, said: str) -> str:
    """An answer in JSON. JSON mode has no schema, and gets the one key `answer`."""
    answer = _filled(Tool("", "", schema, schema), text, made, said) if schema else {"answer": said}
    if not _fits(schema, answer):
        raise Unanswerable(
            "The stand-in found no answer that fits the output schema. "
            "Give the values in the question, or answer with a script."
        )
    return json.dumps(answer, ensure_ascii=False)


def _fits(schema: Json, value: Any) -> bool:
    with suppress(ValueError):  # the schema is invalid, or refers to a part of its parent
        return bool(validator(schema, formats=True).is_valid(value))
    return True


def _parsed(text: str) -> Any:
    with suppress(ToolkitError):
        return loads(text)
    return text


def _report(call: Call, result: Result) -> str:
    """A result as a sentence."""
    values = as_dict(_parsed(call.arguments)).values()
    given = [as_text(value) for value in values if type(value) in (str, int, float)]
    given = [value for value in given if 0 < len(value) <= 40][:3]
    subject = f" for {', '.join(given)}" if given else ""
    value = _parsed(result.content)
    if result.is_error:
        cause = as_dict(value).get("error") or result.content.removeprefix("Error: ")
        said = f"The {call.name} call{subject} failed: {as_text(cause)}"
    else:
        if isinstance(value, dict):
            value = {k: v for k, v in value.items() if as_text(v) not in given[:1]} or value
        verb, _, rest = " ".join(split(call.name)).partition(" ")
        title = (
            rest if rest and verb in ("get", "find", "fetch", "check") else f"{call.name} result"
        )
        said = f"The {title}{subject}: {_describe(value)}"
    if len(said) > MAX_TEXT:
        return said[:MAX_TEXT] + "…"
    return said if said.endswith((".", "!", "?")) else said + "."


def _describe(value: Any) -> str:
    if value in (None, "", [], {}):
        return "nothing"
    if isinstance(value, dict):
        return ", ".join(f"{key.replace('_', ' ')} {_describe(one)}" for key, one in value.items())
    if isinstance(value, list):
        return ("; " if isinstance(value[0], dict | list) else ", ").join(map(_describe, value))
    return as_text(value).strip()


def _question(step: Step) -> str:
    if step.doubt and not (step.lacking and step.values):
        example = ", ".join(f'{argument.name} "..."' for argument in step.tool.arguments)
        advice = f"name each value, as in: {example}" if example else "say that alone"
        return f"I did not call {step.tool.name}: {step.doubt}. Can you {advice}?"
    needs = []
    for argument in step.lacking:
        form = " or ".join(map(as_text, argument.options[:10])) or _FORMS.get(argument.kind)
        needs.append(f"the {' '.join(split(argument.name))}" + (f" ({form})" if form else ""))
    return f"To call {step.tool.name} I need {' and '.join(needs)}. What should I use?"


def _no_call(tools: list[Tool], negated: bool) -> str:
    if not tools:
        return "I am a simulated model and can only answer from tools, and I may use none here."
    if negated:
        return "I read that as saying what not to do, so I called nothing. Say only what you want."
    names = ", ".join(tool.name for tool in tools[:10])
    return (
        f"None of my tools ({names}) fits that, and as a simulated model I have no knowledge "
        "of my own. To use one, say the words of its name."
    )
