"""What ten times the history, or the log, costs: python benchmarks/scaling.py"""

import json
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit

import canned
import yaml
from contestants import PEERS, make_tools, sdk_client

from toolkit import Model, Registry, Transcript, check, run

TOOLS = Registry(make_tools(5))


def long_run(api: str, url: str, rounds: int) -> tuple[Transcript, int]:
    first, last = canned.replies_for(api, 2)
    model = Model(api, "canned", client=sdk_client(api, url))
    # The repeated call ids are repaired by the loop; item ids have to differ to begin with.
    replies = [
        first | {"output": [item | {"id": f"fc_{n}"} for item in first.get("output", [])]}
        for n in range(rounds - 1)
    ]
    canned.load(url, [last, *replies, last])
    run(model, TOOLS, "Warm up.")
    tracemalloc.start()
    chat = run(model, TOOLS, "Go.", max_rounds=rounds)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return chat, peak


def actions(chat: Transcript, path: Path) -> dict[str, Callable[[], object]]:
    api = chat.api
    messages, asked, simulator = chat.messages, chat.say("Look up 'a', limit 2."), Model(api)
    return {
        "check": lambda: check(messages, api),
        "save": lambda: chat.save(path),
        "load": lambda: Transcript.load(path),
        "to": lambda: chat.to("openai-chat" if api == "anthropic" else "anthropic"),
        "to_frame": chat.to_frame,
        "simulator's reply": lambda: simulator.reply(asked, TOOLS),
        "static view": chat._repr_html_,
    }


def timed(small: Callable[[], object], large: Callable[[], object], times: int) -> list[float]:
    """The two sizes take turns, so that a slow spell of the machine falls on both."""
    pairs = [[timeit(work, number=1) * 1e3 for work in (small, large)] for _ in range(times)]
    return list(map(median, zip(*pairs, strict=True)))


def costs(api: str, url: str, folder: Path) -> dict[str, list[float]]:
    chats, peaks = zip(*(long_run(api, url, rounds) for rounds in (100, 1000)), strict=True)
    small, large = (actions(chat, folder / f"{n}.json") for n, chat in enumerate(chats))
    table = {f"{name}, ms": timed(small[name], large[name], 15) for name in small}
    return table | {"peak memory of the run, MB": [peak / 1e6 for peak in peaks]}


def logged(conversations: int, rounds: int) -> list[dict]:
    """Conversations that open alike and take turns. Each request keeps its last 11 messages."""
    histories = [[{"role": "user", "content": "Count the stock."}] for _ in range(conversations)]
    lines = []
    for round in range(rounds):
        for number, history in enumerate(histories):
            function = {"name": "stock", "arguments": json.dumps({"shelf": round})}
            said = {"role": "assistant", "tool_calls": [{"id": f"c{round}", "function": function}]}
            request = {"model": "canned", "messages": history[-11:]}
            lines.append({"request": request, "response": {"choices": [{"message": said}]}})
            history += [said, {"role": "tool", "tool_call_id": f"c{round}", "content": str(number)}]
    return lines


def as_lines(lines: list[dict]) -> str:
    return "\n".join(map(json.dumps, lines))


def as_cassette(lines: list[dict]) -> str:
    post = {"method": "POST", "uri": "http://localhost/v1/chat/completions"}
    interactions = [
        {
            "request": post | {"body": json.dumps(line["request"])},
            "response": {"status": {"code": 200}, "body": {"string": json.dumps(line["response"])}},
        }
        for line in lines
    ]
    return yaml.dump({"interactions": interactions}, Dumper=yaml.CSafeDumper)


def as_har(lines: list[dict]) -> str:
    post = {"method": "POST", "url": "http://localhost/v1/chat/completions"}
    entries = [
        {
            "request": post | {"postData": {"text": json.dumps(line["request"])}},
            "response": {"status": 200, "content": {"text": json.dumps(line["response"])}},
        }
        for line in lines
    ]
    return json.dumps({"log": {"entries": entries}})


def log_costs(written: Callable[[list[dict]], str], folder: Path) -> dict[str, list[float]]:
    shapes = {
        "one conversation": [(1, 200), (1, 2000)],
        "10 → 100 conversations": [(10, 20), (100, 20)],
    }
    table = {}
    for name, sizes in shapes.items():
        loads, peaks = [], []
        for number, (conversations, rounds) in enumerate(sizes):
            path = folder / f"log{number}"
            path.write_text(written(logged(conversations, rounds)))
            loads.append(partial(Transcript.load_all, path))
            assert len(loads[-1]()) == conversations
            tracemalloc.start()
            loads[-1]()
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
        table |= {f"{name}, ms": timed(*loads, 5), f"{name}, peak MB": peaks}
    return table


def show(title: str, columns: dict[str, dict[str, list[float]]]) -> None:
    print(f"| {title} | {' | '.join(columns)} |\n|---|--:|--:|--:|")
    for name in next(iter(columns.values())):
        pairs = (column[name] for column in columns.values())
        cells = [f"{a:.1f} → {b:.1f} ({b / a:.1f}×)" for a, b in pairs]
        print(f"| {name} | {' | '.join(cells)} |")
    print()


if __name__ == "__main__":
    kinds = {"JSON Lines": as_lines, "cassette": as_cassette, "HAR": as_har}
    with canned.server() as address, tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        show("200 → 2,000 messages", {api: costs(api, address, folder) for api in PEERS})
        logs = {name: log_costs(written, folder) for name, written in kinds.items()}
        show("Opening a log of 200 → 2,000 requests", logs)
