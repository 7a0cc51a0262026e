"""What ten times the history costs: python benchmarks/scaling.py"""

import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from statistics import median
from timeit import timeit

import canned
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


def costs(api: str, url: str, folder: Path) -> dict[str, list[float]]:
    """The two sizes take turns, so that a slow spell of the machine falls on both."""
    chats, peaks = zip(*(long_run(api, url, rounds) for rounds in (100, 1000)), strict=True)
    small, large = (actions(chat, folder / f"{n}.json") for n, chat in enumerate(chats))
    table = {}
    for name in small:
        pairs = [[timeit(f[name], number=1) * 1e3 for f in (small, large)] for _ in range(15)]
        table[f"{name}, ms"] = list(map(median, zip(*pairs, strict=True)))
    return table | {"peak memory of the run, MB": [peak / 1e6 for peak in peaks]}


if __name__ == "__main__":
    with canned.server() as address, tempfile.TemporaryDirectory() as folder:
        columns = [costs(api, address, Path(folder)) for api in PEERS]
    print(f"| 200 → 2,000 messages | {' | '.join(PEERS)} |\n|---|--:|--:|--:|")
    for name in columns[0]:
        cells = [f"{a:.1f} → {b:.1f} ({b / a:.1f}×)" for a, b in (c[name] for c in columns)]
        print(f"| {name} | {' | '.join(cells)} |")
