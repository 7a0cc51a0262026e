"""The rules against what the real services accepted and refused. Run with -s for the figures."""

import copy
import re
from collections import Counter

import pytest
import traffic
from rule_examples import ANTHROPIC, APIS, CHAT, RESPONSES, closed, errors, tool

from toolkit.errors import ToolkitError
from toolkit.formats.jsontext import dicts
from toolkit.formats.requests import WIRES
from toolkit.rules import check, make_strict, refusal, schema_faults

OPENAI = (CHAT, RESPONSES)
# Refusals that the request does not decide, or that are not about tools, schemas or history.
ELSEWHERE = {
    "unknown model": r"^model: |does not exist|invalid model ID",
    "file type": r"Invalid file data|file type",
    "token limit": r"Could not finish",
    "server state": r"Previous response",
}


@pytest.fixture(scope="module")
def official():
    return [exchange for exchange in traffic.exchanges() if exchange["official"]]


@pytest.fixture(scope="module")
def accepted(official):
    return [(e["api"], e["request"]) for e in official if e["status"] == 200]


def test_accepted_requests_have_no_error_with_or_without_a_named_format(accepted):
    print(f"\naccepted: {len(accepted)}")
    for api, body in accepted:
        assert errors(body, api) == errors(body) == []
        assert refusal(body, api, {}) is None


def test_recorded_refusals_are_refused_with_the_same_status_param_and_code(official):
    outcomes = Counter()
    for exchange in (e for e in official if e["status"] != 200):
        api, body, said = exchange["api"], exchange["request"], exchange["response"]["error"]
        if errors(body, api):
            status, ours = refusal(body, api, {})
            assert status == exchange["status"]
            if said.get("code") and said["code"] != "unsupported_value":
                assert (ours["error"]["param"], ours["error"]["code"]) == (
                    said["param"],
                    said["code"],
                )
            outcomes["error"] += 1
        elif "role 'system'" in said["message"]:
            # The same model is recorded as accepting the role, so this stays a warning.
            assert "system-message" in [problem.rule for problem in check(body, api)]
            outcomes["warning"] += 1
        else:
            kinds = [kind for kind, words in ELSEWHERE.items() if re.search(words, said["message"])]
            assert kinds, said["message"]
            outcomes[kinds[0]] += 1
    print(f"\nrefused: {dict(outcomes)}")


def test_real_schemas_register_and_convert():
    outcomes = Counter()
    for record in traffic.schemas():
        faults = schema_faults(record["schema"])
        if "gorilla" in record["source"]:
            assert faults and all("is not a JSON Schema type" in fault for fault in faults)
            assert any('Write "object"' in fault for fault in faults)
            outcomes["misspelt"] += 1
            continue
        assert faults == []
        for api in (CHAT, ANTHROPIC):
            try:
                strict = make_strict(record["schema"], api)
            except ToolkitError as error:
                assert re.search("free keys|any value", str(error))
                outcomes[f"{api}, no strict form"] += 1
            else:
                assert check({"tools": [tool(api, strict, True)]}, api) == []
                outcomes[f"{api}, converted"] += 1
    print(f"\nschemas: {dict(outcomes)}")


class Victim:
    """A copy of an accepted request, and handles on its parts. A missing part is a LookupError."""

    def __init__(self, api, body):
        self.api, self.body = api, copy.deepcopy(body)
        self.history = dicts(self.body.get(WIRES[api].HISTORY))
        if self.history:
            self.body[WIRES[api].HISTORY] = self.history

    def find(self, *kinds):
        """The last message, item or block of a role or type, and the list that holds it."""
        lists = [self.history, *(m.get(k) for m in self.history for k in ("content", "tool_calls"))]
        found = [(one, inside) for inside in lists for one in dicts(inside)]
        return [pair for pair in found if pair[0].get("type", pair[0].get("role")) in kinds][-1]

    def call(self):
        return self.find("function", "function_call", "tool_use")

    def result(self):
        self.call()
        return self.find("tool", "function_call_output", "tool_result")

    def function(self):
        found = [t.get("function", t) for t in dicts(self.body.get("tools"))]
        return [t for t in found if t.get("parameters") or t.get("input_schema")][-1]

    def schema(self, strict=False):
        function = self.function()
        if strict and not function.get("strict"):
            raise LookupError
        return function.get("parameters") or function["input_schema"]

    def add_property(self, value, strict=False):
        schema = self.schema(strict)
        schema["properties"]["added"] = value
        schema["required"] = [*schema.get("required", []), "added"]

    def rename_call(self, new):
        (call, _), (result, _) = self.call(), self.result()
        call["call_id" if self.api == RESPONSES else "id"] = new
        result[{CHAT: "tool_call_id", RESPONSES: "call_id", ANTHROPIC: "tool_use_id"}[self.api]] = (
            new
        )

    def before_result(self, message):
        _, blocks = self.result()
        self.history.insert([m["content"] is blocks for m in self.history].index(True), message)

    def stateless(self):
        if self.body.get("previous_response_id") or self.body.get("conversation"):
            raise LookupError
        return self


def position(one, inside):
    return [other is one for other in inside].index(True)


def remove(one, inside):
    del inside[position(one, inside)]


def repeat(one, inside):
    inside.insert(position(one, inside), dict(one))


def cut_after(one, inside):
    del inside[position(one, inside) + 1 :]


def repeat_identified(victim):
    repeat([item for item in victim.history if item.get("id")][0], victim.history)


def forget_reasoning(victim):
    victim.find("reasoning")[0].pop("encrypted_content", None)
    victim.body["store"] = False


def ask_for_json(victim):
    if "json" in str(victim.stateless().body).lower():
        raise LookupError
    mode = {"type": "json_object"}
    victim.body |= {"response_format": mode} if victim.api == CHAT else {"text": {"format": mode}}


def nest_tool(victim):
    function = victim.function()
    inner = {key: function.pop(key) for key in list(function) if key != "type"}
    function["function"] = inner


def add_tools(count, strict=False):
    def mutate(victim):
        victim.function()
        victim.body["tools"] += [tool(victim.api, closed(), strict, f"t{n}") for n in range(count)]

    return mutate


MUTATIONS = [
    ("unanswered-call", APIS, lambda v: remove(*v.result())),
    ("orphan-result", APIS, lambda v: remove(*v.stateless().call())),
    ("duplicate-result", APIS, lambda v: repeat(*v.result())),
    ("empty-calls", [CHAT], lambda v: v.call()[1].clear()),
    ("too-many", [CHAT], add_tools(128)),
    ("too-many", [CHAT], lambda v: v.call()[1].extend([v.call()[0]] * 128)),
    ("null-content", [CHAT], lambda v: v.result()[0].update(content=None)),
    ("name-pattern", APIS, lambda v: v.function().update(name="a.b")),
    ("name-pattern", [CHAT], lambda v: v.call()[0]["function"].update(name="a b")),
    ("name-too-long", [CHAT, ANTHROPIC], lambda v: v.function().update(name="a" * 129)),
    ("call-id-too-long", [RESPONSES], lambda v: v.rename_call("c" * 65)),
    ("choice-without-tools", [CHAT], lambda v: v.body.update(tools=None, tool_choice="auto")),
    ("json-not-mentioned", OPENAI, ask_for_json),
    ("array-without-items", OPENAI, lambda v: v.add_property({"type": "array"})),
    ("strict-optional", OPENAI, lambda v: v.schema(strict=True)["required"].pop()),
    ("strict-open-object", APIS, lambda v: v.schema(strict=True).pop("additionalProperties")),
    ("strict-keyword", OPENAI, lambda v: v.add_property({"allOf": [closed()]}, True)),
    ("strict-keyword", [ANTHROPIC], lambda v: v.add_property({"minimum": 1}, True)),
    ("dangling-reasoning", [RESPONSES], lambda v: cut_after(*v.find("reasoning"))),
    ("item-not-stored", [RESPONSES], forget_reasoning),
    ("duplicate-item", [RESPONSES], repeat_identified),
    ("missing-field", [RESPONSES], nest_tool),
    ("text-before-result", [ANTHROPIC], lambda v: v.result()[1].insert(0, {"type": "text"})),
    ("duplicate-call-id", [ANTHROPIC], lambda v: repeat(*v.call())),
    ("call-id-pattern", [ANTHROPIC], lambda v: v.rename_call("functions.f:0")),
    ("duplicate-tool", [ANTHROPIC], lambda v: v.body["tools"].append(v.function())),
    ("empty-message", [ANTHROPIC], lambda v: v.find("user")[0].update(content=[])),
    ("empty-text", [ANTHROPIC], lambda v: v.find("text")[0].update(text="")),
    ("invalid-schema", APIS, lambda v: v.add_property({"type": "float"})),
    ("root-union", APIS, lambda v: v.schema().update(oneOf=[closed()])),
    (
        "forced-tool-undefined",
        [ANTHROPIC],
        lambda v: v.body.update(tool_choice={"type": "tool", "name": "absent"}),
    ),
    (
        "status-with-is-error",
        [ANTHROPIC],
        lambda v: v.result()[0].update(status="failed", is_error=True),
    ),
    (
        "system-between-call-and-result",
        [ANTHROPIC],
        lambda v: v.before_result({"role": "system", "content": "Be brief."}),
    ),
    ("strict-too-large", [ANTHROPIC], add_tools(21, strict=True)),
]


@pytest.mark.parametrize(("rule", "apis", "mutate"), MUTATIONS, ids=[m[0] for m in MUTATIONS])
def test_accepted_requests_broken_on_purpose_are_caught_by_the_right_rule(
    accepted, rule, apis, mutate
):
    caught = []
    for victim in (Victim(api, body) for api, body in accepted if api in apis):
        try:
            mutate(victim)
        except LookupError:
            continue
        caught.append(rule in errors(victim.body, victim.api))
    print(f"\nbroken: {rule} {sum(caught)} {len(caught)}")
    assert len(caught) >= 20 and sum(caught) >= 0.995 * len(caught)
