"""Which calls a message asks for, and which tools it forbids."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise, product

from toolkit.formats.jsontext import Json
from toolkit.sim.standin.arguments import Reading
from toolkit.sim.standin.tools import ACTING, ACTING_WORDS, Argument, Tool
from toolkit.sim.standin.words import (
    ASKING,
    GRAMMAR,
    NOTHING,
    READING,
    WORDS,
    Token,
    split,
    stem,
    stems,
    tokenize,
)

MAX_CALLS = 32
MAX_CLAUSES = 40
MAX_TEXT = 2000  # characters that are read of a message or an error, and repeated of a result
Clause = list[Token]


@dataclass(frozen=True)
class Step:
    """A planned call. It is made only if it lacks nothing and there is no doubt."""

    tool: Tool
    values: Json
    doubt: str = ""

    @property
    def lacking(self) -> list[Argument]:
        return [one for one in self.tool.arguments if one.required and one.name not in self.values]


def plan(text: str, tools: list[Tool]) -> tuple[list[Step], list[Tool]]:
    """The calls that `text` asks for, and the tools that it forbids."""
    if not (tools and text):
        return [], []
    tokens = tokenize(text, free_text=True)
    if not any(argument.is_text for argument in _closest(tokens, tools).arguments):
        tokens = tokenize(text)
    standing, negated = _clauses(tokens)
    if len(text) >= MAX_TEXT or len(standing + negated) > MAX_CLAUSES:
        return [Step(_closest(tokens, tools), {}, "the message is too long for me")], []
    forbidden = [tool for clause in negated for tool in _forbidden(clause, tools)]
    conditional = any(token.among("conditions") for token in tokens)
    steps = []
    for request in _requests(standing, tools):
        tool = _best(text, request, tools)
        if tool and tool.acts and conditional:
            steps.append(Step(tool, {}, "I cannot judge a condition"))
        elif tool:
            off = {name: False for clause in negated for name in _booleans(clause, tool)}
            steps += [replace(s, values=s.values | off) for s in _steps(text, request, tool)]
    steps = [step for step in steps if step.tool not in forbidden][:MAX_CALLS]
    return [shared for step in steps for shared in borrow(step, steps)], forbidden


def _closest(tokens: Clause, tools: list[Tool]) -> Tool:
    return max(tools, key=lambda tool: tool.score(tokens))


def _clauses(tokens: Clause) -> tuple[list[Clause], list[Clause]]:
    """Split at punctuation and at joining words: the clauses that stand, and those negated."""
    clauses: list[Clause] = [[]]
    for token, following in pairwise([*tokens, NOTHING]):
        if f"{token.word}_{following.word}" in WORDS["exception_pairs"]:
            token = replace(token, text="without")
        joins = token.among("joins") and not any(t.text == "without" for t in clauses[-1][-1:])
        if joins or token.among("exceptions") or (token.kind == "mark" and token.text not in ":="):
            clauses.append([])
        clauses[-1].append(token)
    standing: list[Clause] = []
    negated: list[Clause] = []
    negating = False
    for clause in filter(None, clauses):
        # A negation runs on to the end of its sentence, or to "but", "just" or a new question.
        first, second = [*clause, NOTHING][:2]
        asks = first.kind == "mark" and second.among("questions", "asking")
        if first.text in ".?!;\n" or asks or any(t.among("contrasts") for t in clause[:3]):
            negating = False
        negating = negating or any(token.among("negations", "exceptions") for token in clause)
        (negated if negating else standing).append(clause)
    return standing, negated


def _booleans(clause: Clause, tool: Tool) -> list[str]:
    """The arguments that a clause such as "without a refund" turns off."""
    said = {token.stem for token in clause}
    names = [one.name for one in tool.arguments if one.kind == "boolean" and one.labels & said]
    return [] if said & tool.own_verbs else names


def _forbidden(clause: Clause, tools: list[Tool]) -> list[Tool]:
    """The tools that a negated clause speaks of. If that is unclear, all that it might mean."""
    content = [t for t in clause if t.kind != "mark" and not t.among("negations", "exceptions")]
    said = {token.stem for token in content if token.word not in GRAMMAR}
    if said <= stems("mind call tools functions") | ASKING:
        return tools
    top = _closest(clause, tools).score(clause)
    meant = []
    for tool in tools:
        named = tool.score(clause) == top >= 1 or bool(
            tool.named & said and tool.named - ASKING <= said
        )
        if named or (tool.acts and (top < 3 or said & tool.verbs)):
            meant.append(tool)
    return [tool for tool in meant if not _booleans(clause, tool)]


def _requests(clauses: list[Clause], tools: list[Tool]) -> list[Clause]:
    """Join clauses up again, except where another tool, order or question begins."""
    requests: list[Clause] = [[]]
    for clause in clauses:
        current, other = _closest(requests[-1], tools), _closest(clause, tools)
        verb = _verb(clause)
        repeated = verb.stem in [token.stem for token in requests[-1]]
        orders = verb.stem in ACTING - current.labels and (
            repeated or verb.stem not in current.known
        )
        asks_again = clause[0].among("joins") and any(t.among("questions") for t in clause[1:2])
        opens = verb.stem in READING or any(token.among("questions") for token in clause)
        fresh = other.score([token for token in clause if token.stem not in current.known])
        differs = fresh >= (1 if opens else 3) or other.score(clause) >= current.score(clause) + 2
        if current.score(requests[-1]) >= 1 and (orders or asks_again or differs):
            requests.append([])
        requests[-1] += clause
    return requests


def _verb(clause: Clause) -> Token:
    """The word that gives an order, as in "Can you cancel it?" but not "Did you cancel it?"."""
    for index, token in enumerate(clause):
        further, before = [NOTHING, NOTHING, *clause[:index]][-2:]
        asks = token.among("questions", "auxiliaries") and not token.among("requests")
        if (asks and not before.among("pronouns")) or token.among("determiners", "past"):
            break
        if token.kind != "mark" and token.word not in GRAMMAR:
            states = before.among("subjects") and not further.among("requests")
            return token if token.kind == "word" and not token.capital and not states else NOTHING
    return NOTHING


def _best(text: str, request: Clause, tools: list[Tool]) -> Tool | None:
    """The tool that shares the most words and uses the most values, if one stands out."""
    top = _closest(request, tools).score(request)
    fits = {}
    for tool in tools:
        reading = Reading(text, request, tool, tool.arguments)
        # Free text can swallow any question, even one about another tool.
        swallows = len(reading.taken) > len(reading.values)
        if swallows and tool.score(request) + 2 < top:
            continue
        if _obeys(request, reading) and _is_meant(request, reading):
            fits[tool] = _fit(request, reading) - 0.3 * swallows
    best = [tool for tool, fit in fits.items() if fit == max(fits.values())]
    return best[0] if len(best) == 1 else None


def _obeys(request: Clause, reading: Reading) -> bool:
    """A tool that acts needs an order with its verb. No tool obeys another verb."""
    tool, following = reading.tool, dict(pairwise([*request, NOTHING]))
    starts = [n for n, token in enumerate(request) if token.kind == "mark" or token.among("joins")]
    verbs = [verb for n in [0, *starts] if (verb := _verb(request[n:])) is not NOTHING]
    makes = tool.verbs & stems("make send book buy")
    for verb in verbs:
        synonym = verb.stem in tool.verbs and not verb.word.endswith(("ed", "ing"))
        # "Refund it" does for issue_refund, but "Order status?" does not for create_order.
        is_verb = verb.word in ACTING_WORDS and not verb.among("nouns")
        is_verb = is_verb or following[verb].word in ("me", "on")
        noun = makes and verb.stem in tool.named and is_verb
        if verb.word in tool.openers or synonym or noun:
            return True
    if tool.acts:
        said = " ".join(token.word for token in request)
        wish = re.search(r"\b(?:need|want|like|get me) an? (\w+(?: \w+)?)", said)
        return bool(wish and stems(wish[1]) & (tool.named if makes else tool.own_verbs))
    for verb in verbs:
        has_object = following[verb].among("determiners", "pronouns")
        if verb.stem in ACTING and (has_object or verb.stem not in tool.known):
            return False
    # "Shred invoice 7" is an order, and "Total for invoice 7" is not.
    verb = _verb(request)
    if verb.start not in [token.start for token in reading.left] or verb.stem in READING:
        return True
    return following[verb].kind == "mark" or following[verb].among("prepositions", "auxiliaries")


def _is_meant(request: Clause, reading: Reading) -> bool:
    """Whether the words that the tool knows outweigh those that it does not."""
    tool, said = reading.tool, {token.stem for token in request} - ASKING
    unknown = [token for token in reading.left if token.kind == "word"]
    # An unknown word in place of part of the name: "memory usage" is not get_cpu_usage.
    words = ["?" if t in unknown else t.stem for t in reading.tokens if not t.among("determiners")]
    pairs = set(pairwise(words))
    odd_object = tool.acts and any((verb, "?") in pairs for verb in tool.verbs)
    for left, right in pairwise(word for word in map(stem, split(tool.name)) if word not in ASKING):
        if (("?", right) in pairs and left not in said | tool.verbs) or (
            odd_object and right not in said
        ):
            return False
    score = tool.score(request)
    arguments = {label for argument in tool.arguments for label in argument.labels}
    topical = len(said & (tool.named | tool.described | tool.labels) - arguments)
    if score >= 3 or (topical and topical + len(reading.found) >= len(unknown)):
        return True
    # Values can speak for themselves: "250 GBP in JPY".
    if len(reading.left) > len(unknown) or (tool.acts and said.isdisjoint(tool.labels)):
        return False
    shaped = sum(token.kind not in ("word", "name", "quote") for token in reading.values)
    return (score > 0 or shaped > 1) and len(unknown) <= (shaped if len(reading.found) > 1 else 0)


def _fit(request: Clause, reading: Reading) -> float:
    tool = reading.tool
    used = min(len(reading.found), sum(token.kind != "word" for token in reading.values))
    unused = sum(0.5 if token.kind == "word" else 1.5 for token in reading.left)
    unsaid = tool.named - ASKING - tool.verbs - {token.stem for token in request}
    complete = not Step(tool, reading.found).lacking
    return tool.score(request) + used + complete - unused - 0.2 * len(unsaid)


def _steps(text: str, request: Clause, tool: Tool) -> list[Step]:
    whole = steps_from(Reading(text, request, tool, tool.arguments))
    joins = [index for index, token in enumerate(request) if token.word == "and"]
    if not (whole[0].doubt and joins):
        return whole
    # "2 of A and 3 of B" is the same request twice.
    halves = request[: joins[-1]], request[joins[-1] :]
    steps = [s for half in halves for s in steps_from(Reading(text, half, tool, tool.arguments))]
    alike = all(not s.doubt and s.values.keys() == steps[0].values.keys() for s in steps)
    return steps if alike else whole


def steps_from(reading: Reading) -> list[Step]:
    """One call, or one for each item of a list. A value that has no place raises a doubt."""
    tool = reading.tool
    spare = {one.kind for one in tool.arguments if one.name not in reading.found}
    harmless = {"word"}
    if not tool.acts and spare.isdisjoint({"date", "time", "moment"}):
        harmless |= {"date", "time"}
    if not tool.acts and not any(one.kind in ("thing", "place") for one in tool.arguments):
        harmless |= set() if spare & {"option", "id"} else {"name", "capitals"}
    strays = [t for t in reading.left if t.kind not in harmless and t.word not in GRAMMAR]
    strays = reading.unsure + [t for t in strays if not (t.opens and t.kind == "name")]
    doubt = f'I cannot tell what "{strays[0].text}" is for' if strays else ""
    many = [argument.name for argument in tool.arguments if argument.many]
    columns = {name: [found] if name in many else found for name, found in reading.found.items()}
    if sum(len(column) > 1 for column in columns.values()) > 1:
        return [Step(tool, {}, "I cannot tell which values go together")]
    rows = product(*columns.values())
    return [Step(tool, dict(zip(columns, row, strict=True)), doubt) for row in rows]


def borrow(step: Step, others: list[Step]) -> list[Step]:
    """Share what is said once for two tools, as in "the weather and the time in Oslo"."""
    names = [argument.name for argument in step.lacking if not argument.is_text]
    lenders = [other for other in others if other.tool is not step.tool or step not in others]
    lent = [{name: one.values[name] for name in names if name in one.values} for one in lenders]
    return [replace(step, values=step.values | values) for values in lent if values] or [step]
