"""What the stand-in says: results and failures in sentences, and questions back."""

import re
from typing import Any

from toolkit.formats.jsontext import as_dict, as_text
from toolkit.formats.values import Call, Result
from toolkit.sim.standin import lexicon
from toolkit.sim.standin.plan import Step
from toolkit.sim.standin.slots import Slot
from toolkit.sim.standin.words import listed, parsed, spoken

MAX_ITEMS = 10
MAX_CHARACTERS = 1500


def report(call: Call, result: Result) -> str:
    arguments = as_dict(parsed(call.arguments))
    given = [as_text(v) for v in arguments.values() if type(v) in (str, int, float)]
    given = [value for value in given if 0 < len(value) <= 40][:3]
    subject = f" for {', '.join(given)}" if given else ""
    value = parsed(result.content)
    if result.is_error:
        cause = as_text(
            as_dict(value).get("error") or re.sub(r"(?i)^error:\s*", "", result.content)
        )
        return _sentence(f"The {call.name} call{subject} failed: {cause}")
    if isinstance(value, dict):
        value = {k: v for k, v in value.items() if as_text(v) not in given[:1]} or value
    said = _describe(value) if isinstance(value, dict | list) or value is None else result.content
    if isinstance(value, str):
        said = value.strip() or "nothing"
        if len(said.split()) > 2 and given and given[0].lower() in said.lower():
            return _sentence(said)
    verb, _, rest = spoken(call.name).partition(" ")
    title = rest if rest and verb in lexicon.FILLER else f"{call.name} result"
    gap = "" if said.startswith("\n") else " "
    return _sentence(f"The {title}{subject}:{gap}{said}")


def _describe(value: Any, nested: bool = False) -> str:
    if value is None or value in ([], {}):
        return "none" if nested else "nothing"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        said = ", ".join(
            f"{key.replace('_', ' ')} {_describe(item, True)}" for key, item in value.items()
        )
        return f"({said})" if nested else said
    if not isinstance(value, list):
        return " ".join(as_text(value).split())
    more = [f"{len(value) - MAX_ITEMS} more"] if len(value) > MAX_ITEMS else []
    if nested or len(value) == 1 or not any(isinstance(item, dict | list) for item in value):
        return listed([_describe(item, len(value) > 1) for item in value[:MAX_ITEMS]] + more)
    return "".join(f"\n- {line}" for line in [*map(_describe, value[:MAX_ITEMS]), *more])


def _sentence(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        return text[:MAX_CHARACTERS] + "…"
    return text if "\n" in text or text.endswith((".", "!", "?")) else text + "."


def question(step: Step) -> str:
    needs = listed([_need(slot) for slot in step.lacking])
    return f"To call {step.form.name} I need {needs}. What should I use?"


def _need(slot: Slot) -> str:
    name = spoken(" ".join(slot.path))
    if slot.options:
        return f"the {name} ({listed(list(map(as_text, slot.options[:MAX_ITEMS])), 'or')})"
    if slot.kind == "sql":
        return f"the {name}, written in SQL"
    return f'a value for "{name}"' if name in lexicon.FILLER or len(name) < 2 else f"the {name}"


def no_tool(text: str, names: list[str]) -> str:
    if re.match(r"(?i)\W*(thank|cheers)", text):
        return "You are welcome."
    if not names:
        return "I am a simulated model and can only answer from tools, and I may use none here."
    return (
        f"None of my tools ({', '.join(names[:MAX_ITEMS])}) fits that, "
        "and as a simulated model I have no knowledge of my own."
    )
