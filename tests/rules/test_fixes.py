"""Every fix that a problem offers, followed as it is written, mends the request."""

import json
import re

import pytest
from openai.types.responses import ResponseReasoningItem
from rule_examples import ANTHROPIC, APIS, CHAT, RESPONSES, closed, history, request, tool
from test_rule_catalog import EXAMPLES, ROUND, SDK_HEADERS, TEXT, reasoning_round

from toolkit.formats.jsontext import plain
from toolkit.formats.requests import WIRES
from toolkit.rules import check, make_strict, models, refusal
from toolkit.rules.problems import CATALOG, entry
from toolkit.rules.request import FEATURES


class Repair:
    """A request with a problem, and the edits that fixes ask for."""

    def __init__(self, api, body, problem):
        self.api, self.body, self.problem = api, body, problem
        self.steps = [int(s) if s.isdigit() else s for s in re.findall(r"[^.\[\]]+", problem.path)]

    @property
    def history(self):
        return self.body[WIRES[self.api].HISTORY]

    @property
    def message(self):
        return self.history[self.problem.index]

    @property
    def function(self):
        return self.body["tools"][0].get("function", self.body["tools"][0])

    @property
    def schema(self):
        return self.function.get("parameters") or self.function["input_schema"]

    def at(self, up=0):
        value = self.body
        for step in self.steps[: len(self.steps) - up]:
            value = value[step]
        return value

    def put(self, value):
        self.at(1)[self.steps[-1]] = value

    def drop(self):
        return self.at(1).pop(self.steps[-1])

    def drop_result(self):
        self.drop()
        self.history[:] = [message for message in self.history if message.get("content") != []]

    def insert(self, index, *steps):
        self.history[index:index] = history(self.api, *steps)

    def replace(self, old, new):
        self.body = json.loads(json.dumps(self.body).replace(old, new))

    def offer(self, *tools):
        self.body["tools"] = list(tools)

    def send_result(self):
        self.insert(len(self.history), "R " + re.search(r"with id (\w+)", self.problem.message)[1])

    def drop_reply(self):
        del self.history[1:]

    def own_id(self):
        self.at()["call_id" if self.api == RESPONSES else "id"] = "c9"
        if self.problem.rule == "reused-call-id":
            self.history.pop()
        self.insert(len(self.history), "R c9")

    def to_system(self):
        self.body["system"] = self.history.pop(self.problem.index)["content"]

    def to_responses(self):
        self.api, self.body = RESPONSES, request(RESPONSES, *ROUND, model=self.body["model"])

    def drop_thinking(self):
        for message in self.history[self.problem.index :]:
            message["content"] = [b for b in message["content"] if b["type"] != "thinking"]

    def resend_output(self):
        self.body = reasoning_round(range(4))

    def undump(self):
        self.put(ResponseReasoningItem(id=self.at()["id"], type="reasoning", summary=[]))

    def as_shown(self):
        if self.problem.rule == "missing-field":
            return self.offer(tool(self.api))
        return self.put(json.loads(self.problem.fix.removeprefix("Write it as ")[:-1]))

    def use_parameter(self):
        self.body[re.search(r"`(\w+)`", self.problem.fix)[1]] = self.drop()

    def leave_out(self):
        for name in re.findall(r"`(\w+)`", self.problem.fix.split("eave")[-1]):
            self.body.pop(name, None)

    def picture_after(self):
        self.history.append({"role": "user", "content": self.message["content"]})
        self.message["content"] = "See the picture."

    def use_schema(self, schema):
        self.offer(tool(self.api, schema, self.function.get("strict", False)))

    def use_default_model(self):
        self.body["model"] = re.search(r"such as ([\w-]+)", self.problem.fix)[1]
        self.body.pop("reasoning_effort", None)
        self.body |= dict(re.findall(r'(\w+)="(\w+)"', self.problem.fix))

    def effort(self, effort):
        fields = {CHAT: {"reasoning_effort": effort}, RESPONSES: {"reasoning": {"effort": effort}}}
        self.body |= fields[self.api]

    def output_schema(self):
        named = {"name": "answer", "schema": closed(a=TEXT), "strict": True}
        self.body.pop("tool_choice", None)
        self.body |= {
            CHAT: {"response_format": {"type": "json_schema", "json_schema": named}},
            RESPONSES: {"text": {"format": {"type": "json_schema"} | named}},
            ANTHROPIC: {"output_config": {"format": {"type": "json_schema", "schema": closed()}}},
        }[self.api]


SEARCH = {
    RESPONSES: {"type": "tool_search"},
    ANTHROPIC: {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
}
# How a fix begins, and what following it does.
EDITS = {
    "Send one result for every call": Repair.send_result,
    "drop the whole reply that made the call, with the results": Repair.drop_reply,
    "Put the call back": lambda r: r.insert(r.problem.index, "A c1"),
    "remove the (second )?result, with its message": Repair.drop_result,
    "Move the result": lambda r: r.history.insert(2, r.history.pop(r.problem.index)),
    "Quote the call's `call_id`": lambda r: r.message.update(call_id="c1"),
    "Write it as": Repair.as_shown,
    "Give every call an id of its own, and .*result": Repair.own_id,
    "Put all `tool_result` blocks first": lambda r: r.history.append(r.history.pop(2)),
    "Move its text to the request's `system`": Repair.to_system,
    "(make it|Use) a user message": lambda r: r.message.update(role="user"),
    "Leave `tool_calls` out.*`content` as text": lambda r: (r.drop(), r.message.update(content="")),
    "Send text, even": lambda r: r.put(""),
    "Give it some text": lambda r: r.put("Words."),
    "Give the block some text": lambda r: r.put("Words."),
    "leave the block out, if there is other content": lambda r: r.at(2).pop(0),
    "Shorten the id, in the call and in its result": lambda r: r.replace("c" * 65, "c1"),
    "Replace those characters, in the call and in": lambda r: r.replace("f:0", "f_0"),
    "Keep one. `status": lambda r: r.drop(),
    "Declare the `wait": lambda r: r.body["tools"].append(
        {"type": "wait_20261101", "name": "wait"}
    ),
    "end the call with": lambda r: r.put("completed"),
    "Send each item once, and each result": lambda r: r.body.update(input=r.history[:4]),
    "Send back all of": Repair.resend_output,
    "drop the reasoning item|Leave it out|leave `tool_choice` out": Repair.drop,
    "Send the item back with its": lambda r: r.at().update(encrypted_content="x"),
    "Append the SDK's item": Repair.undump,
    r"use `item.to_dict": lambda r: (r.undump(), r.put(r.at().to_dict())),
    "Send thinking blocks back exactly": lambda r: r.at().update(thinking="Look it up."),
    "Remove the thinking blocks": Repair.drop_thinking,
    "undo the change": lambda r: r.body.pop("system"),
    "Send json.dumps|Send text or a list": lambda r: r.put(json.dumps(r.at())),
    "Replace the arguments": lambda r: r.put("{}"),
    "Leave out 'usage'": Repair.drop,
    "Say what went wrong": lambda r: r.put("No such product."),
    "Send the image or file in a user message": Repair.picture_after,
    "use (the )?Responses|Use a higher effort, on Responses": Repair.to_responses,
    "Pass a request body": lambda r: setattr(r, "body", request(r.api)),
    "Use `(stream|max_completion_tokens)`": Repair.use_parameter,
    "Use a value from": lambda r: r.put(int(r.problem.fix.split()[-1][:-1])),
    'Say "Answer in JSON"': lambda r: r.history[0].update(content="Answer in JSON."),
    "use an output schema": Repair.output_schema,
    "Keep `cache_control` in at most four": Repair.drop,
    "Send the reply's `container.id`": lambda r: r.put("container_1"),
    "Rename the tool|Shorten it wherever": lambda r: r.put("a_b"),
    "Rename or remove one": Repair.drop,
    "Offer only the tools": lambda r: r.put(r.at()[:128]),
    "Add the tools": lambda r: r.offer(tool(r.api)),
    "Add that tool": lambda r: r.body["tools"].append(tool(r.api, name="price")),
    "name one of those on offer: stock": lambda r: r.replace("price", "stock"),
    "Move `cache_control`": lambda r: r.body["tools"][0].update(cache_control=r.drop()),
    'Add a tool search|Add {"type": "tool_search"}': lambda r: r.at().append(SEARCH[r.api]),
    "leave `defer_loading`": lambda r: r.function.pop("defer_loading"),
    "Correct the example": lambda r: r.put({"sku": "A1"}),
    'Write "number"': lambda r: r.put("number"),
    "Arguments are always an object": lambda r: r.use_schema(closed(value=r.schema)),
    "Move the alternatives": lambda r: r.use_schema(closed(value={"anyOf": r.at()})),
    "make a tool of each": lambda r: r.use_schema(closed() | r.at()[0]),
    "Add `items`": lambda r: r.at().update(items=TEXT),
    "Rename the property, in `required` too": lambda r: r.replace("where[port]", "where_port"),
    "List every property": lambda r: r.at().update(required=list(r.at()["properties"])),
    'Set "additionalProperties"': lambda r: r.at().update(additionalProperties=False),
    "Say it in the description": lambda r: r.use_schema(make_strict(r.schema, r.api)),
    "Give it a type": lambda r: r.put(TEXT),
    "Put the definition": lambda r: (r.put("#/$defs/A"), r.schema.update({"$defs": {"A": TEXT}})),
    "Use a flat list|Simplify": lambda r: r.use_schema(closed(parent_id=TEXT)),
    "for a tool, turn strict off": lambda r: r.function.update(strict=False),
    'Set reasoning_effort="none"|set the effort to "none"': lambda r: r.effort("none"),
    r"leave (out `\w+`|`(temperature|thinking)` out)": Repair.leave_out,
    "Send thinking=|Use `adaptive`": lambda r: r.body.update(thinking={"type": "adaptive"}),
    "Use 'max'": lambda r: r.put("max"),
    "Use `auto`": lambda r: r.body.update(tool_choice={"type": "auto"}),
    "End with a user message": lambda r: r.insert(len(r.history), "U"),
    "Use a current model": Repair.use_default_model,
}


def follow_each_fix(api, build, wanted):
    """Follow each alternative on a fresh request. It ends its own problem and starts no other."""
    before = check(build(), api)
    problem = next(filter(wanted, before))
    for words in re.split(r"\. Or,? ", problem.fix):
        repair = Repair(api, build(), problem)
        edits = [edit for start, edit in EDITS.items() if re.match(start, words, re.IGNORECASE)]
        assert edits, f"Nothing follows: {words}"
        edits[0](repair)
        after = check(repair.body, repair.api)
        assert not any(map(wanted, after)), words
        assert {one.rule for one in after} <= {one.rule for one in before}, words
        if not after:
            assert refusal(plain(repair.body), repair.api, SDK_HEADERS) is None


@pytest.mark.parametrize(
    ("rule", "api"),
    [
        (rule, api)
        for rule in CATALOG
        for api in APIS
        if entry(rule, WIRES[api]) and rule != "missing-parameter"  # `check` never reports it
    ],
)
def test_the_fixes_of_every_rule_work(rule, api):
    follow_each_fix(api, lambda: EXAMPLES[rule][0](api), lambda problem: problem.rule == rule)


@pytest.mark.parametrize("api", [CHAT, ANTHROPIC])
@pytest.mark.parametrize("steps", [("U", "A c1", "U", "A", "R c1"), (*ROUND, "A", "R c1")])
def test_the_fixes_for_a_late_result_work(api, steps):
    def build():
        return request(api, *steps, "U")

    follow_each_fix(api, build, lambda problem: problem.rule == "orphan-result")


def test_the_fix_for_a_result_that_quotes_the_item_id_works():
    def build():
        body = request(RESPONSES, "U", "A c1", "R fc_1")
        body["input"][1]["id"] = "fc_1"
        return body

    follow_each_fix(RESPONSES, build, lambda problem: problem.rule == "orphan-result")


USES = {
    "chat tools": {"tools": [tool(CHAT)], "reasoning_effort": "low"},
    "temperature": {"temperature": 0, "reasoning_effort": "low"},
    "top_p": {"top_p": 0.5, "reasoning_effort": "low"},
    "logprobs": {"logprobs": True, "top_logprobs": 2, "reasoning_effort": "low"},
    "logprobs always": {"logprobs": True, "top_logprobs": 2},
    "max_tokens": {"max_tokens": 50},
    "stop": {"stop": "x"},
    "n": {"n": 1},
    "web search": {"web_search_options": {}},
    "response_format": {"response_format": {"type": "json_schema"}},
    "system role": {"messages": history(CHAT, "S", "U")},
    "effort none": {"reasoning_effort": "none"},
    "effort xhigh": {"output_config": {"effort": "xhigh"}},
    "thinking enabled": {"thinking": {"type": "enabled", "budget_tokens": 1024}},
    "thinking adaptive": {"thinking": {"type": "adaptive"}},
    "thinking disabled": {"thinking": {"type": "disabled"}},
    "thinking off": {"thinking": {"type": "between_tools"}},
    "own keywords": {"tools": [tool(ANTHROPIC, closed(a=TEXT | {"nullable": True}))]},
    "forced choice": {"tools": [tool(ANTHROPIC)], "tool_choice": {"type": "any"}},
    "prefill": {"messages": history(ANTHROPIC, "U", "A")},
    "system message": {"messages": history(ANTHROPIC, "U", "S")},
}


@pytest.mark.parametrize("feature", FEATURES)
def test_the_fixes_work_on_every_model_that_refuses_a_feature(feature):
    names = [n for n, one in models.MODELS.items() if feature in (*one.refuses, *one.may_refuse)]
    rule = FEATURES[feature].get("rule", "unsupported-by-model")
    assert names
    for name in names:
        api = ANTHROPIC if name.startswith("claude") else CHAT
        body = {"model": name, "messages": history(api, "U")} | USES[feature]
        text = json.dumps(body | ({"max_tokens": 2000} if api == ANTHROPIC else {}))
        follow_each_fix(api, lambda text=text: json.loads(text), lambda one: one.rule == rule)
