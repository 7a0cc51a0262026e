"""Which calls a message asks for."""

import re
from dataclasses import dataclass, replace
from itertools import dropwhile, pairwise, product

from toolkit.formats.jsontext import Json
from toolkit.sim.standin.arguments import Reading
from toolkit.sim.standin.words import (
    ACTING,
    ASKING,
    ENGLISH,
    NOTHING,
    READING,
    Argument,
    Token,
    Tool,
    split,
    stem,
    stems,
    tokenize,
)

MAX_CALLS = 32
MAX_WORDS = 150
MAX_TEXT = 2000  # characters that are read of a message or an error, and repeated of a result
_NEGATION = re.compile(rf"\b({'|'.join(ENGLISH['groups']['negations'])})(?!\S| \. \d)")
_MAKING = stems("make send book buy")  # what "I need a taxi" can ask for


@dataclass(frozen=True)
class Step:
    """A planned call. It is made only if it lacks nothing and there is no doubt."""

    tool: Tool
    values: Json
    doubt: str = ""

    @property
    def lacking(self) -> list[Argument]:
        return [one for one in self.tool.arguments if one.required and one.name not in self.values]


def plan(text: str, tools: list[Tool], earlier: list[Step]) -> list[Step] | None:
    """The calls that `text` asks for, or None if it says what not to do."""
    if not tools:
        return []
    tokens = tokenize(text, free_text=True)
    closest = _closest(tokens, tools)
    if not any(argument.is_text for argument in closest.arguments):
        tokens = tokenize(text)
    # A later sentence may take the order back, even where free text would swallow it.
    later = dropwhile(lambda token: not token.opens, tokenize(text)[1:])
    if _NEGATION.search(" ".join(token.word for token in [*tokens, *later])):
        return None
    if len(text) >= MAX_TEXT or len(tokens) > MAX_WORDS:
        return [Step(closest, {}, "the message is too long for me")]
    steps = []
    for request in _requests(tokens, tools):
        tool = _best(text, request, tools)
        if tool and tool.acts and any(token.among("conditions") for token in tokens):
            steps.append(Step(tool, {}, "I cannot judge a condition"))
        elif tool:
            steps += _steps(text, request, tool)
    steps = [shared for step in steps[:MAX_CALLS] for shared in _borrow(step, steps)]
    if all(step.lacking and step.tool in [old.tool for old in earlier] for step in steps):
        return [new for old in earlier for new in _follow_up(text, old)] or steps
    return steps


def _closest(tokens: list[Token], tools: list[Tool]) -> Tool:
    return max(tools, key=lambda tool: tool.score(tokens))


def _clauses(tokens: list[Token]) -> list[list[Token]]:
    """Split at punctuation and at joining words."""
    ends = [
        n
        for n, t in enumerate(tokens)
        if t.among("joins") or (t.kind == "mark" and t.text not in ":=")
    ]
    return [tokens[start:end] for start, end in pairwise([0, *ends, len(tokens)])]


def _requests(tokens: list[Token], tools: list[Tool]) -> list[list[Token]]:
    """Join clauses up again, except where another tool, order or question begins."""
    requests: list[list[Token]] = [[]]
    for clause in _clauses(tokens):
        current, verb = _closest(requests[-1], tools), _verb(clause)
        orders = verb.stem in ACTING and (
            verb.stem in current.verbs or verb.stem not in current.known
        )
        asks = any(token.among("questions") for token in clause[:2])
        fresh = [token for token in clause if token.stem not in current.known]
        differs = _closest(clause, tools).score(fresh) >= (1 if asks or verb.stem in READING else 3)
        begins = orders or differs or (asks and clause[0].among("joins"))
        explained = any(t.among("referring") for t in clause) and _is_remark(requests[-1], current)
        if current.score(requests[-1]) >= 1 and begins and not explained:
            requests.append([])
        requests[-1] += clause
    return requests


def _is_remark(request: list[Token], tool: Tool) -> bool:
    """Whether it neither asks nor orders, like the start of "Task 17 is over, mark it done"."""
    verbs = {_verb(clause).stem for clause in _clauses(request)}
    asks = any(t.among("questions") or (t.opens and t.among("auxiliaries")) for t in request)
    return not (asks or "?" in [t.word for t in request] or verbs & (READING | ACTING | tool.verbs))


def _verb(clause: list[Token]) -> Token:
    """The word that gives an order, as in "Can you cancel it?" but not "Did you cancel it?"."""
    for index, token in enumerate(clause):
        before = clause[index - 1] if index else NOTHING
        asks = token.among("questions", "auxiliaries") and not token.among("requests")
        if (asks and not before.among("pronouns")) or token.among("determiners", "past"):
            break
        if not token.is_grammar:
            return token if token.kind == "word" else NOTHING
    return NOTHING


def _best(text: str, request: list[Token], tools: list[Tool]) -> Tool | None:
    """The tool that shares the most words and uses the most values, if one stands out."""
    fits = {}
    for tool in (tool for tool in tools if _obeys(request, tool)):
        reading = Reading(text, request, tool, tool.arguments)
        if _is_meant(request, reading):
            used = sum(token.kind != "word" for token in reading.values)
            unused = sum(0.5 if token.kind == "word" else 1.5 for token in reading.left)
            unsaid = tool.named - ASKING - tool.verbs - {token.stem for token in request}
            lacks = bool(Step(tool, reading.found).lacking)
            fits[tool] = tool.score(request) + used - unused - lacks - 0.2 * len(unsaid)
    best = [tool for tool, fit in fits.items() if fit == max(fits.values())]
    return best[0] if len(best) == 1 else None


def _obeys(request: list[Token], tool: Tool) -> bool:
    """A tool that acts needs an order with its verb, or a wish. No tool obeys another verb."""
    following = dict(pairwise([*request, NOTHING]))
    verbs = [verb for verb in map(_verb, _clauses(request)) if verb is not NOTHING]
    for verb in verbs:
        synonym = verb.stem in tool.verbs and not verb.word.endswith(("ed", "ing"))
        # "Remind me" does for set_reminder, but "Order status?" does not for create_order.
        noun = verb.stem in tool.named & ACTING and not verb.among("nouns")
        if verb.word in tool.openers or synonym or noun:
            return True
    if tool.acts:
        return _is_implied(request, tool)
    # "Shred the invoice" is an order, and "Total for invoice 7" is not.
    for verb in (verb for verb in verbs if verb.stem not in READING):
        after = following[verb]
        has_object = after.among("determiners", "pronouns") or after.stem in tool.named
        if verb.stem in ACTING and (after.among("determiners") or verb.stem not in tool.known):
            return False
        if verb is _verb(request) and has_object and verb.stem not in tool.known:
            return False
    return True


def _is_implied(request: list[Token], tool: Tool) -> bool:
    """An order in another form: "I need a taxi", "it must be renewed" or "volume down to 25"."""
    said = " ".join("a" if t.kind == "number" else t.word and t.text.lower() for t in request)
    if wish := re.search(r"\b(?:need|want|(?<!\bi )like|get me|i get) an? (\w+(?: \w+)?)", said):
        wares = tool.named.union(tool.described, *(map(stem, a.enum) for a in tool.arguments))
        return bool(stems(wish[1]) & wares and tool.verbs & _MAKING)
    passive = re.match(r"(?:\S+ ){1,3}(?:(?:should|must|needs to) be|needs) (\w+(ed|ing))\b", said)
    setting = re.fullmatch(r"(?:\w+ )??(\w+) (?:(?:up |down )?to \S+|on|off)(?: \W| please)*", said)
    sets = setting and stem(setting[1]) in tool.named and "set" in tool.verbs
    return bool(sets or (passive and stem(passive[1]) in tool.verbs)) and _is_remark(request, tool)


def _is_meant(request: list[Token], reading: Reading) -> bool:
    """Whether the words that the tool knows outweigh those that it does not."""
    tool, said = reading.tool, {token.stem for token in request} - ASKING
    unknown = [token for token in reading.left if token.kind == "word"]
    # An unknown word in place of part of the name: "memory usage" is not get_cpu_usage.
    words = ["__" if t in unknown else t.stem for t in reading.tokens if not t.among("determiners")]
    pairs = set(pairwise(words))
    odd_object = tool.acts and any((verb, "__") in pairs for verb in tool.verbs)
    for left, right in pairwise(word for word in map(stem, split(tool.name)) if word not in ASKING):
        odd_kind = ("__", right) in pairs and left not in said | tool.verbs
        if odd_kind or (odd_object and right not in said):
            return False
    labels = {label for argument in tool.arguments for label in argument.labels}
    topical = len(
        said & tool.known - labels - (tool.verbs - tool.described if tool.acts else set())
    )
    if tool.score(request) >= 3 or (topical and topical + len(reading.found) >= len(unknown)):
        return True
    # Values can speak for themselves: "What's in notes/todo.txt?"
    if len(reading.left) > len(unknown):
        return False
    if said & labels or (tool.score(request) and not tool.acts):
        return len(unknown) < len(reading.found)
    shapes = {token.kind for token in reading.values}
    is_clear = bool(shapes - {"name"}) and shapes.isdisjoint({"word", "text"})
    is_clear = is_clear and ("option" in shapes or not tool.acts)  # "I'd like a large latte"
    return is_clear and (not unknown or (len(reading.found) > 2 and not tool.acts))


def _steps(text: str, request: list[Token], tool: Tool) -> list[Step]:
    whole = steps_from(Reading(text, request, tool, tool.arguments))
    if not whole[0].doubt:
        return whole
    # "2 of A and 3 of B" is the same request twice.
    readings = [Reading(text, clause, tool, tool.arguments) for clause in _clauses(request)]
    steps = [step for one in readings if one.found or one.left for step in steps_from(one)]
    alike = all(not step.doubt and step.values.keys() == steps[0].values.keys() for step in steps)
    return steps if alike and steps else whole


def steps_from(reading: Reading) -> list[Step]:
    """One call, or one for each item of a list. A value that has no place raises a doubt."""
    tool = reading.tool
    kinds = {one.kind for one in tool.arguments}
    harmless = {"word"}
    if not tool.acts:
        harmless |= {"date", "time"} if kinds.isdisjoint({"date", "time", "moment"}) else set()
        harmless |= {"name"} if kinds.isdisjoint({"thing", "place", "option"}) else set()
    strays = reading.unsure + [token for token in reading.left if token.kind not in harmless]
    doubt = f'I cannot tell what "{strays[0].text}" is for' if strays else ""
    many = [argument.name for argument in tool.arguments if argument.many]
    columns = {name: [found] if name in many else found for name, found in reading.found.items()}
    if sum(len(column) > 1 for column in columns.values()) > 1:
        return [Step(tool, {}, "I cannot tell which values go together")]
    rows = product(*columns.values())
    return [Step(tool, dict(zip(columns, row, strict=True)), doubt) for row in rows]


def _borrow(step: Step, others: list[Step]) -> list[Step]:
    """Share what is said once for two tools, as in "the weather and the time in Oslo"."""
    names = [argument.name for argument in step.lacking if not argument.is_text]
    lent = [{name: one.values[name] for name in names if name in one.values} for one in others]
    return [replace(step, values=step.values | values) for values in lent if values] or [step]


def _follow_up(text: str, old: Step) -> list[Step]:
    """A message of values alone answers a question, or varies a call: "And in Cairo?"."""
    tokens = tokenize(text, free_text=True)
    goes_on = re.match(r"(?i)\W*(and|also|now|in|what about|how about)\b", text)
    answers = old.lacking and not any(token.among("questions") for token in tokens)
    reading = Reading(text, tokens, old.tool, old.lacking or old.tool.arguments)
    if not (goes_on or answers) or reading.left or not reading.found:
        return []
    return [
        Step(old.tool, old.values | new.values, new.doubt or old.doubt)
        for new in steps_from(reading)
    ]
