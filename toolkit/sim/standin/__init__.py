"""The stand-in: a rule that plays the model."""

import json
import re

from toolkit.jsontext import as_dict
from toolkit.sim.prompt import Draft, Intent, Prompt


def respond(prompt: Prompt) -> Draft:
    last = prompt.turns[-1]
    if last.results:
        return Draft(" ".join(result.content for result in last.results))
    asked = set(re.findall(r"[a-z]{3,}", last.text.lower())) - {"the", "get", "for", "and"}
    for tool in prompt.tools if prompt.choice.mode != "none" else ():
        if asked & set(re.findall(r"[a-z]{3,}", tool.name.lower())):
            required = as_dict(tool.schema).get("required", [])
            values = re.findall(r"(?<= )[A-Z]\w+", last.text)
            if len(required) > 1 or (required and not values):
                return Draft(f"Which {required[0]} do you mean?")
            rows = [{name: value} for name in required for value in values] or [{}]
            return Draft(intents=tuple(Intent(tool.name, json.dumps(row)) for row in rows))
    return Draft("None of my tools fits that.")
