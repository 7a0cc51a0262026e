"""What ten times the history costs: python benchmarks/scaling.py"""

import tempfile
import timeit
import tracemalloc
from pathlib import Path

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


def costs(api: str, url: str, rounds: int, path: Path) -> dict[str, float]:
    chat, peak = long_run(api, url, rounds)
    messages, asked, simulator = chat.messages, chat.say("Look up 'a', limit 2."), Model(api)
    actions = {
        "check": lambda: check(messages, api),
        "save": lambda: chat.save(path),
        "load": lambda: Transcript.load(path),
        "to": lambda: chat.to("openai-chat" if api == "anthropic" else "anthropic"),
        "to_frame": chat.to_frame,
        "simulator's reply": lambda: simulator.reply(asked, TOOLS),
        "static view": chat._repr_html_,
    }
    times = {
        f"{n}, ms": min(timeit.repeat(f, number=1, repeat=9)) * 1e3 for n, f in actions.items()
    }
    return times | {"peak memory of the run, MB": peak / 1e6}


if __name__ == "__main__":
    with canned.server() as address, tempfile.TemporaryDirectory() as folder:
        columns = [
            [costs(api, address, rounds, Path(folder, "chat.json")) for rounds in (100, 1000)]
            for api in PEERS
        ]
    print(f"| 200 → 2,000 messages | {' | '.join(PEERS)} |\n|---|--:|--:|--:|")
    for name in columns[0][0]:
        cells = [f"{a[name]:.1f} → {b[name]:.1f} ({b[name] / a[name]:.1f}×)" for a, b in columns]
        print(f"| {name} | {' | '.join(cells)} |")
