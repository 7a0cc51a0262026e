"""Finding a tool's arguments in a request: by their shape, and by the words beside them."""

import re
from itertools import groupby, takewhile
from typing import Any

from toolkit.sim.standin.words import ENGLISH, NOTHING, READING, Argument, Token, Tool, stems

_UNITS = [stems(group) for group in ENGLISH["groups"]["units"]]


class Reading:
    """A request as one tool reads it. `found` has the values for each argument."""

    def __init__(self, text: str, tokens: list[Token], tool: Tool, wanted: list[Argument]) -> None:
        self.text, self.tool, self.arguments = text, tool, wanted
        self.tokens = self._phrases(tokens)
        self.found: dict[str, list[Any]] = {}
        self.free = [index for index, token in enumerate(self.tokens) if tool.is_value(token)]
        self.taken: set[int] = set()
        self.unsure: list[Token] = []
        self._read_booleans()
        self._read_values()
        self.values = [self.tokens[index] for index in self.taken]
        self._read_free_text()
        self.left = [self.tokens[index] for index in self.free if index not in self.taken]

    def _phrases(self, rest: list[Token]) -> list[Token]:
        """Join the words of an enum value, of a name, or of any other run of unknown words."""
        phrases: list[Token] = []
        while rest:
            size = next((n for n in (3, 2, 1) if self._is_option(rest[:n])), 0)
            token = rest[0].through(rest[:size][-1], self.text, "option") if size else rest[0]
            rest = rest[size or 1 :]
            last = phrases[-1] if phrases else NOTHING
            if self._continues(last, token):
                kind = "name" if token.kind == "date" else token.kind
                token = phrases.pop().through(token, self.text, kind)
            phrases.append(token)
        return phrases

    def _continues(self, last: Token, token: Token) -> bool:
        if {last.kind, token.kind} == {"name", "date"}:  # Black Friday, if no date is wanted
            is_dated = any(one.kind in ("date", "time", "moment") for one in self.arguments)
            return not is_dated and f"{last.text} {token.text}".istitle()
        if last.kind == "number":  # 14 Elm Street
            return token.kind == "name" and bool(self.tool.known & stems("address street"))
        if last.kind != "word" or not self.tool.is_value(last):
            return False
        if not self.tool.is_value(token):  # living room
            return last.word.endswith("ing") and token.word in {
                one.name for one in self.arguments if "near" in one.cues
            }
        return token.kind == "word" or (last.opens and token.kind == "name")

    def _is_option(self, tokens: list[Token]) -> bool:
        said = " ".join(token.text for token in tokens)
        whole = {tokens[0].kind, tokens[-1].kind}.isdisjoint(("mark", "symbol"))
        is_verb = tokens[0].opens and said.lower() in self.tool.openers - self.tool.orders
        plain = whole and not said.isdigit() and not is_verb
        return plain and any(argument.option(said) is not None for argument in self.arguments)

    def _read_booleans(self) -> None:
        """A boolean follows "on" or "off", and is otherwise true if its name is said."""
        said = {token.stem for token in self.tokens}
        switches = [n for n, token in enumerate(self.tokens) if token.among("yes", "no")]
        for argument in (one for one in self.arguments if one.kind == "boolean"):
            if switches and (argument.required or argument.labels & said):
                self.found[argument.name] = [not any(self.tokens[n].among("no") for n in switches)]
                self.taken.update(switches)
            elif (argument.labels - self.tool.named) & said:
                self.found[argument.name] = [True]

    def _read_values(self) -> None:
        """Pair arguments with tokens, the clearest pair first. Equals go in their order."""
        pairs = [(self._score(one, n), one, n) for one in self.arguments for n in self.free]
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

    def _score(self, argument: Argument, index: int) -> float:
        """How well a token fits an argument: its shape, plus its neighbours. Zero is not at all."""
        token = self.tokens[index]
        suits: float | None = ENGLISH["suits"].get(argument.kind, {}).get(token.kind)
        if suits is None or argument.value(token) is None:
            return 0
        further, before, after = self._beside(index)

        # A label comes after a word ("the billing service"), and before all else ("order 7").
        evidence = self._label(argument, before)
        evidence += self._label(argument, after) * (1.1 if token.kind == "word" else 0.9)
        if before.among("links"):  # "the city is Oslo"
            evidence += 0.7 * self._label(argument, further)
        cues = {before.word} | {after.word} & {"%"}
        if before.word in ("than", "$") or before.stem in self.tool.known:
            cues.add(further.word)  # "less than 5", "from account 7"
        if token.kind != "number" or argument.kind in ("number", "id"):
            evidence += 2.5 * bool(cues & argument.cues)
        if token.kind == "code":  # an argument whose example is an identifier too
            evidence += 2 * any(not example.isalpha() for example in argument.examples)
        if before.word in {"from", "to"} - argument.cues and argument.cues & {"from", "to"}:
            return 0
        if token.kind == "number":
            if "year" in argument.labels and re.fullmatch(r"(19|20)\d\d", token.text):
                evidence += 3
            # A bare number has to count something ("10 times"), and "up by 10" is only a change.
            counts = after.kind != "mark" and not after.among("prepositions", "joins")
            is_bare = not (counts or after.word == "of" or evidence or argument.required)
            is_change = before.word == "by" and further.among("particles")
            if is_bare or is_change or _is_other_unit(after, argument):
                return 0
        if token.kind == "word":
            if not self._stands_as_value(index, argument, bool(evidence)):
                return 0
            evidence += 0.3 * before.among("prepositions") + 0.2 * (after.stem in self.tool.known)
        return suits + evidence + 0.2 * argument.required if suits or evidence >= 2 else 0

    def _stands_as_value(self, index: int, argument: Argument, labelled: bool) -> bool:
        """An ordinary word is a value only by its position: "in the kitchen", not "a nice room"."""
        _, before, after = self._beside(index)
        article = [NOTHING, *self.tokens][index]
        describes = after.stem in self.tool.known
        if article.among("possessives") or (describes and article.word in ("a", "an")):
            return False
        if before.kind == "number" and any(self.tokens[index].stem in names for names in _UNITS):
            return not argument.labels or "unit" in argument.labels | argument.hints  # "12 miles"
        follows = before.among("prepositions", "joins", "particles") or before.kind == "number"
        follows = follows or before.stem in READING | self.tool.verbs | {"many"}
        return labelled or (argument.required and (follows or describes or len(self.tokens) < 3))

    def _beside(self, index: int) -> tuple[Token, Token, Token]:
        """The two tokens before a value, without determiners, and the one after it."""
        earlier = [t for t in self.tokens[max(index - 4, 0) : index] if not t.among("determiners")]
        further, before = [NOTHING, NOTHING, *earlier][-2:]
        return further, before, [*self.tokens[index + 1 : index + 2], NOTHING][0]

    def _label(self, argument: Argument, label: Token) -> float:
        """A word of an argument's name counts most. One that other arguments share counts less."""
        if rivals := [one for one in self.arguments if label.stem in one.labels]:
            return 4 * (argument in rivals) / len(rivals)
        if argument.name in ("name", "id", "title") and label.stem in self.tool.named - READING:
            return 3  # in get_pod(name), "pod" is what a person calls the name
        rivals = [one for one in self.arguments if label.stem in one.hints]
        return 2 / len(rivals) if argument in rivals else 0

    def _series(self, argument: Argument, index: int) -> list[int]:
        """The token at `index`, with those that are listed with it: "Oslo, Cairo and Lima"."""
        lists: list[list[int]] = []
        for n in self.free:
            if (n in self.taken and n != index) or argument.value(self.tokens[n]) is None:
                continue
            last = lists[-1][-1] if lists else n
            between = [t for t in self.tokens[last + 1 : n] if t.stem not in argument.labels]
            joins = [t for t in between if not t.among("determiners", "prepositions")]
            listed = joins and all(t.word == "," or t.among("joins") for t in joins)
            if listed and self.tokens[n].kind == self.tokens[last].kind:
                lists[-1].append(n)
            else:
                lists.append([n])
        series = next(one for one in lists if index in one)
        is_pair = len(series) == 2 and self.tokens[series[1] - 1].word == ","  # "Paris, France"
        return [index] if is_pair and not argument.many else series

    def _read_free_text(self) -> None:
        """A query or a message gets the longest stretch that nothing else took."""
        wanted = [one for one in self.arguments if one.is_text and one.required]
        wanted = [one for one in wanted if one.name not in self.found]
        runs = groupby(range(len(self.tokens)), self.taken.__contains__)
        stretches = [self._trimmed([*run]) for is_taken, run in runs if not is_taken]
        kept = max(stretches, key=len, default=range(0))
        if len(wanted) != 1 or not kept:
            return
        said = self.text[self.tokens[kept[0]].start : self.tokens[kept[-1]].end]
        if wanted[0].name in ("query", "topic"):
            said = re.sub(r"^(the|an?) ", "", said)
        # SQL and arithmetic are copied, never composed.
        if wanted[0].kind == "prose" or re.search(r"^[A-Z]{4,} |[*+/^=]|\d - \d", said):
            self.found[wanted[0].name] = [said]
            self.taken.update(kept)

    def _trimmed(self, run: list[int]) -> range:
        """A stretch without the words that lead up to it and away from it."""
        tokens = self.tokens
        content = [n for n in run if n in self.free or tokens[n].kind == "symbol"]
        if not content or tokens[content[0]].kind in ("quote", "text"):
            return range(0)
        start, end = content[0], content[-1] + 1
        for n in range(max(run[0], 1), content[0]):
            leads = n == run[0] or not tokens[n - 1].is_grammar or tokens[n - 1].word == "that"
            if tokens[n].among("introducers") and leads:
                start = n + 1
        # The tool's own noun may follow: "nursing jobs" gives a text, "a birthday message" none.
        lead = tokens[start - 1]
        tail = [*takewhile(lambda token: not token.is_grammar, tokens[end : run[-1] + 1])]
        if tail and lead.word in ("a", "an"):
            return range(0)
        if lead.among("introducers") and lead.word != "for":
            end += len(tail)
        return range(start, end)


def _is_other_unit(unit: Token, argument: Argument) -> bool:
    """Whether "2 hours" is offered for `minutes`. The stand-in converts nothing."""
    said = [names for names in _UNITS if unit.stem in names]
    wanted = [names for names in _UNITS if names & (argument.labels | argument.hints)]
    return bool(said and wanted and said[0] not in wanted)
