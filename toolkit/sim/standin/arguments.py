"""Finding a tool's arguments in a request: by their shape, and by the words beside them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from toolkit.sim.standin.tools import Argument, Tool
from toolkit.sim.standin.words import ENGLISH, GRAMMAR, NOTHING, READING, WORDS, Token, stems

_UNITS = [stems(group) for group in ENGLISH["groups"]["units"]]
_ENDS_TEXT = ("prepositions", "joins", "fillers", "auxiliaries", "determiners")


class Reading:
    """A request as one tool reads it. `found` has the values for each argument."""

    def __init__(self, text: str, tokens: list[Token], tool: Tool, wanted: list[Argument]) -> None:
        self.text, self.tool, self.arguments = text, tool, wanted
        self.tokens = list(self._phrases(tokens))
        self.found: dict[str, list[Any]] = {}
        self.taken: set[int] = set()
        self.unsure: list[Token] = []
        self._read_booleans()
        self._read_values()
        self.values = [self.tokens[index] for index in self.taken]
        self._read_free_text()
        free = (token for index, token in enumerate(self.tokens) if index not in self.taken)
        self.left = [token for token in free if self._is_value(token)]

    def _is_value(self, token: Token) -> bool:
        """Anything but grammar, punctuation and the tool's own words."""
        if token.kind != "word":
            return token.kind not in ("mark", "symbol") and not token.spells(self.tool.known)
        is_example = any(token.text in argument.examples for argument in self.arguments)
        is_known = token.stem in self.tool.known or token.word in WORDS["asking"]
        return token.word not in GRAMMAR and (is_example or not is_known)

    def _phrases(self, rest: list[Token]) -> Iterator[Token]:
        """Join the words of an enum value, of a name, or of any other run of unknown words."""
        while rest:
            kind, size = self._phrase_at(rest[:8])
            first, last = rest[0], rest[size - 1]
            said = self.text[first.start : last.end] if size > 1 else first.text
            if kind == "name":
                said = re.sub(r"['\u2019]s$", "", said)
                kind = "capitals" if said.isupper() else kind
            yield replace(first, kind=kind, text=said, end=last.end)
            rest = rest[size:]

    def _phrase_at(self, rest: list[Token]) -> tuple[str, int]:
        first = rest[0]
        before_name = len(rest) > 1 and rest[1].capital
        if (size := self._option_at(rest)) and not (size == 1 and first.capital and before_name):
            return "option", size
        if first.kind == "number" and before_name and self.tool.labels & stems("address street"):
            return "name", 1 + self._phrase_at(rest[1:])[1]
        if first.kind != "word" or not (first.capital or self._is_value(first)):
            return first.kind, 1
        if (
            first.stem in self.tool.known
            and first.capital
            and (first.text.isupper() or not before_name)
        ):
            return ("name" if self._is_value(first) else "word"), 1
        size, is_name = 1, not first.text.islower()
        places = {label for one in self.arguments if "near" in one.cues for label in one.labels}
        for index, token in enumerate(rest[1:], 1):
            previous = rest[index - 1].text
            plain = token.kind == "word" and not token.capital and self._is_value(token)
            plain = plain or (previous.endswith("ing") and token.stem in places)  # living room
            if self._option_at(rest[index:]) or previous.endswith("'s"):
                break
            if token.capital if is_name else plain:
                size = index + 1
            elif not (is_name and token.among("name_particles") and not first.opens):
                break
        return ("name" if is_name else "word"), size

    def _option_at(self, rest: list[Token]) -> int:
        """How many tokens at the start spell an enum value."""
        is_verb = rest[0].word in self.tool.openers
        arguments = [one for one in self.arguments if one.options and (one.required or not is_verb)]
        for size in range(min(3, len(rest)), 0, -1):
            said = " ".join(token.text for token in rest[:size])
            whole = {rest[0].kind, rest[size - 1].kind}.isdisjoint(("mark", "symbol"))
            if whole and any(argument.option(said) is not None for argument in arguments):
                return 0 if rest[0].kind == "number" and size == 1 else size
        return 0

    def _read_booleans(self) -> None:
        """A boolean follows "on" or "off", and is otherwise true if its name is said."""
        said = {token.stem for token in self.tokens}
        switches = [n for n, token in enumerate(self.tokens) if token.among("yes", "no")]
        for argument in self.arguments:
            if (
                argument.kind == "boolean"
                and switches
                and (argument.required or argument.labels & said)
            ):
                self.found[argument.name] = [not any(self.tokens[n].among("no") for n in switches)]
                self.taken.update(switches)
            elif argument.kind == "boolean" and (argument.labels - self.tool.named) & said:
                self.found[argument.name] = [True]

    def _beside(self, index: int) -> tuple[Token, Token, Token]:
        """The two tokens before a value, without determiners, and the one after it."""
        before = [t for t in self.tokens[max(index - 4, 0) : index] if not t.among("determiners")]
        after = [token for token in self.tokens[index + 1 : index + 3] if token.word != "more"]
        further, nearest = [NOTHING, NOTHING, *before][-2:]
        return further, nearest, [*after, NOTHING][0]

    def _evidence(self, argument: Argument, index: int) -> float:
        """How strongly the words beside a token point to this argument."""
        token = self.tokens[index]
        further, before, after = self._beside(index)
        following = self._beside(index + 1)[2] if after.text == "%" else after
        score = self._label(argument, before) + 0.7 * before.among("links") * self._label(
            argument, further
        )
        score += self._label(argument, following) * (1.1 if token.kind == "word" else 0.9)
        cues = {before.word}
        if before.word == "than" or before.stem in self.tool.known or before.kind == "symbol":
            cues.add(further.word)  # "less than 5", "from account 7", "under $9"
        if token.kind == "number":
            cues |= {after.word} & {"%", "percent", "dollars", "euros"}
            score += 3 * any(after.stem in unit and unit & argument.labels for unit in _UNITS)
            score += 3 * bool(
                "year" in argument.labels and re.fullmatch(r"(19|20)\d\d", token.text)
            )
        if token.kind != "number" or argument.kind in ("number", "id"):
            score += 2.5 * bool(cues & argument.cues)
        if token.kind in ("code", "capitals"):
            return score + 2 * (_shape(token.text) in map(_shape, argument.examples))
        return score + 0.5 * (token.text in argument.examples)

    def _label(self, argument: Argument, label: Token) -> float:
        """A word of an argument's name counts most. One that other arguments share counts less."""
        if rivals := [one for one in self.arguments if label.stem in one.labels]:
            return 4 * (argument in rivals) / len(rivals)
        if label.stem in argument.nouns:
            return 3
        rivals = [one for one in self.arguments if label.stem in one.hints]
        return 2 / len(rivals) if argument in rivals else 0

    def _score(self, argument: Argument, index: int) -> float:
        """How well a token fits an argument. Zero means not at all."""
        token = self.tokens[index]
        suits: float | None = ENGLISH["suits"].get(argument.kind, {}).get(token.kind)
        if suits is None or argument.value(token) is None or self._contradicts(argument, index):
            return 0
        _, before, after = self._beside(index)
        evidence = self._evidence(argument, index)
        if token.kind == "word" or (
            token.kind == "name" and token.opens and token.text[1:].islower()
        ):
            suits = 1 + 0.3 * before.among("prepositions")
            if not self._stands_as_value(argument, index, evidence):
                return 0
        if token.kind == "number" and not (evidence or argument.required):
            # A bare number has to count something: "10 times".
            suits = min(suits, after.word.isalpha() and after.word not in GRAMMAR)
        return suits + evidence + 0.2 * argument.required if suits or evidence >= 2 else 0

    def _contradicts(self, argument: Argument, index: int) -> bool:
        """The wrong direction, the wrong unit, or a change ("up by 10") instead of a value."""
        further, before, after = self._beside(index)
        directions = argument.cues & {"from", "to"}
        if before.word in ("from", "to") and directions and before.word not in directions:
            return True
        said = [
            unit for unit in _UNITS if after.stem in unit and self.tokens[index].kind == "number"
        ]
        wanted = [unit for unit in _UNITS if unit & (argument.labels | argument.hints)]
        if said and wanted and said[0] not in wanted:
            return True
        return before.word == "by" and further.among("particles")

    def _stands_as_value(self, argument: Argument, index: int, evidence: float) -> bool:
        """An ordinary word is a value only by its position: "in the kitchen", not "a nice room"."""
        further, before, after = self._beside(index)
        article = self.tokens[index - 1].word if index else ""
        describes = after.stem in self.tool.known
        if article in (("how", "a", "an") if describes else ("how", *WORDS["possessives"])):
            return False
        if len(self.tokens) < 3 or (index == 0 and not self.tokens[1].among("determiners")):
            return argument.required or bool(evidence)
        if argument.kind == "place":
            return article in ("in", "at", "for", "to", "from", "of", "near") or evidence > 3
        follows = (
            before.among("prepositions", "joins", "particles")
            or before.stem in READING | self.tool.verbs
        )
        counted = "number" in (before.kind, further.kind)
        return bool(evidence) or (argument.required and (follows or counted or describes))

    def _read_values(self) -> None:
        """Pair arguments with tokens, the clearest pair first. Equals go in their order."""
        indexes = [index for index, token in enumerate(self.tokens) if self._is_value(token)]
        pairs = [(self._score(one, n), one, n) for one in self.arguments for n in indexes]
        chosen: dict[Argument, int] = {}
        while pairs := [p for p in pairs if p[0] and p[1] not in chosen and p[2] not in self.taken]:
            best, argument, index = max(pairs, key=lambda pair: pair[0])
            rivals = [one for score, one, n in pairs if n == index and score == best]
            equals = {n for score, one, n in pairs if one is argument and score == best}
            candidates = sorted({n for _, one, n in pairs if one in rivals})
            series = self._series(argument, index)
            if len(candidates) == len(rivals):
                argument = rivals[candidates.index(index)]
            elif len(equals) != len(rivals) and (len(rivals) > 1 or equals - {*series}):
                self.unsure.append(self.tokens[index])
            chosen[argument] = index
            self._take(argument, series if argument.many else [index])
        for argument, index in chosen.items():
            if not argument.many:
                self._take(argument, self._series(argument, index))

    def _take(self, argument: Argument, indexes: list[int]) -> None:
        self.taken.update(indexes)
        self.found[argument.name] = [argument.value(self.tokens[index]) for index in indexes]

    def _series(self, argument: Argument, index: int) -> list[int]:
        """The token at `index`, with those that are listed with it: "Oslo, Cairo and Lima"."""
        series, joined = [index], argument.many
        for others in (range(index + 1, len(self.tokens)), range(index - 1, -1, -1)):
            between: list[Token] = []
            for n in others:
                token = self.tokens[n]
                if not self._is_value(token):
                    between += [] if token.stem in argument.labels else [token]
                    continue
                joins = [
                    t
                    for t in between
                    if not t.among("determiners", "prepositions") or t.word == "than"
                ]
                listed = joins and all(t.word in (",", "than") or t.among("joins") for t in joins)
                kinds = {token.kind, self.tokens[index].kind}
                alike = len(kinds) == 1 or kinds <= {"name", "capitals", "code"}
                if not (listed and alike) or n in self.taken or argument.value(token) is None:
                    break
                series.append(n)
                joined, between = joined or any(t.word != "," for t in joins), []
        return sorted(series) if joined or len(series) > 2 else [index]

    def _read_free_text(self) -> None:
        """An argument such as a query or a message gets the stretch that nothing else took."""
        wanted = [one for one in self.arguments if one.is_text and one.name not in self.found]
        labelled = [one for one in wanted if len(wanted) > 1 or not one.required]
        labels = {label: one for one in labelled for label in one.labels}
        free = [n not in self.taken and t.stem not in labels for n, t in enumerate(self.tokens)]
        runs = [[*run] for is_free, run in groupby(range(len(free)), free.__getitem__) if is_free]
        for run in sorted(runs, key=lambda run: -len(self._trimmed(run))):
            required = [one for one in wanted if one.required and one.name not in self.found]
            argument = labels.get(self.tokens[run[0] - 1].stem) if run[0] else None
            argument = argument or (required[0] if len(required) == 1 else None)
            if not argument or argument.name in self.found or not (kept := self._trimmed(run)):
                continue
            said = self.text[self.tokens[kept[0]].start : self.tokens[kept[-1]].end]
            if argument.name in ("query", "topic"):
                said = re.sub(r"^(the|an?) ", "", said)
            # SQL and arithmetic are copied, never composed.
            if argument.kind == "prose" or re.search(r"^[A-Z]{4,} |[*+/^=]|\d - \d", said):
                self.found[argument.name] = [said]
                self.taken.update(kept)

    def _trimmed(self, run: list[int]) -> range:
        """A stretch without the words that lead up to it and away from it."""
        tokens = self.tokens
        content = [n for n in run if self._is_value(tokens[n]) or tokens[n].kind == "symbol"]
        if not content or tokens[content[0]].kind in ("quote", "text"):
            return range(0)
        start, announced = content[0], run[0] > 0
        for n in range(run[0], content[0]):
            if announced and tokens[n].among("introducers"):
                start, announced = n + 1, False
            announced = announced or tokens[n].stem in self.tool.known | READING
        tail = range(content[-1] + 1, run[-1] + 1)
        end = next(
            (n for n in tail if tokens[n].kind == "mark" or tokens[n].among(*_ENDS_TEXT)), tail.stop
        )
        if tokens[start - 1].among("introducers") or tokens[end - 1].stem not in self.tool.known:
            return range(start, end)
        # The tool's own noun follows: "data engineer jobs" has a value, "a birthday message" none.
        return range(0) if tokens[start - 1].word in ("a", "an") else range(start, tail.start)


def _shape(text: str) -> str:
    """The same for INV-1001 and PO-7."""
    return re.sub(r"\d+", "0", re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", text)))
