"""Real exchanges, grouped by the file that they came from and written as cassettes."""

import gzip
import json
import re
from collections import Counter, defaultdict

import traffic
import yaml

from toolkit import Transcript
from toolkit.formats import wire_for


def cassette(records):
    interactions = []
    for number, record in enumerate(records):
        url = f"https://{record['host']}{wire_for(record['api']).PATH}"
        request = {"method": "POST", "uri": url, "body": json.dumps(record["request"])}
        body, headers = record["sse"] or json.dumps(record["response"]), {}
        if number % 2:
            body, headers = gzip.compress(body.encode()), {"Content-Encoding": ["gzip"]}
        response = {"status": {"code": record["status"]}, "headers": headers}
        interactions.append({"request": request, "response": response | {"body": {"string": body}}})
    return yaml.dump({"interactions": interactions, "version": 1}, Dumper=yaml.CSafeDumper)


def calls_in(value):
    """The id of each call anywhere in some JSON, found without the kit's readers."""
    if isinstance(value, list):
        for item in value:
            yield from calls_in(item)
    elif isinstance(value, dict):
        if value.get("type") in ("function_call", "custom_tool_call", "tool_use"):
            yield value.get("call_id", value.get("id"))
        for call in value.get("tool_calls") or ():
            if (call.get("function") or call.get("custom") or {}).get("name"):
                yield call.get("id")
        for name in ("choices", "message", "delta", "output", "content", "content_block", "item"):
            yield from calls_in(value.get(name))


def replied(record):
    events = re.findall(r"^data: ?(\{.*)", record["sse"] or "", re.MULTILINE)
    return set(calls_in([record["response"], *map(json.loads, events)]))


def as_listed(request):
    if isinstance(request.get("input"), str):
        return request | {"input": [{"role": "user", "content": request["input"]}]}
    return request


def test_recorded_traffic_opens_with_every_call(tmp_path):
    files = defaultdict(list)
    for record in traffic.exchanges():
        files[record["source"], record["path"]].append(record)
    figures, missed = Counter(), []
    for records in files.values():
        (tmp_path / "cassette.yaml").write_text(cassette(records), encoding="utf-8")
        chats = Transcript.load_all(tmp_path / "cassette.yaml")
        ids = {call.id for chat in chats for call in chat.calls}
        # Some agents send a call back under a new id. Its turn then notes the first one.
        notes = " ".join(note for chat in chats for turn in chat.turns for note in turn.notes)
        ids.update(re.findall(r"Call id '(.*?)' was sent back as", notes))
        opened = [(e.request, e.status) for chat in chats for e in chat.exchanges]
        figures.update(files=1, conversations=len(chats), exchanges=len(records))
        for record in records:
            request = as_listed(record["request"])
            sent = set(calls_in(request.get(wire_for(record["api"]).HISTORY)))
            calls = (sent | replied(record)) - {None, ""}
            figures.update(calls=len(calls))
            if (request, record["status"]) not in opened or calls - ids:
                missed.append(record["id"])
    print(dict(figures), "missed:", missed)
    assert figures["calls"] > 1000
    assert len(missed) <= 0.005 * figures["exchanges"]
