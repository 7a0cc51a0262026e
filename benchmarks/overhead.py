"""Milliseconds per round, beside the peer libraries: python benchmarks/overhead.py [20x5 ...]"""

import gc
import random
import sys
from statistics import geometric_mean, median
from time import perf_counter

import canned
from contestants import PEERS, kit, make_tools, plain

CELLS = ["2x5", "20x5", "200x5", "2x128", "20x128", "200x128"]


def measure(api: str, url: str, rounds: int, tool_count: int) -> dict[str, float]:
    replies, tools = canned.replies_for(api, rounds), make_tools(tool_count)
    asks = {make.__name__: make(api, url, tools) for make in (kit, plain, *PEERS[api])}
    times = {name: [] for name in asks}
    for repeat in range(1 + max(3, min(31, 200 // rounds))):
        script = replies if repeat else [replies[0], replies[-1]]  # the first pass only warms up
        for name in random.sample(list(asks), len(asks)):
            canned.load(url, script)
            before, start = tools[0].calls, perf_counter()
            answer = asks[name]()
            times[name].append((perf_counter() - start) * 1000 / rounds)
            assert (answer, tools[0].calls - before) == ("Done.", len(script) - 1), name
        gc.collect()
        gc.freeze()  # nobody pays for scanning the other libraries' objects
    return {name: median(seen[1:]) for name, seen in times.items()}


def main(cells: list[str]) -> None:
    with canned.server() as url:
        for api, peers in PEERS.items():
            table = [measure(api, url, *map(int, cell.split("x"))) for cell in cells]
            gains = [min(row[peer.__name__] for peer in peers) / row["kit"] for row in table]
            print(f"\n| {api} | {' | '.join(cells)} |\n|---|{'--:|' * len(cells)}")
            for name in table[0]:
                print(f"| {name} | {' | '.join(f'{row[name]:.2f}' for row in table)} |")
            print(f"| fastest peer / kit | {' | '.join(f'{gain:.1f}' for gain in gains)} |")
            print(f"\nGeometric mean: {geometric_mean(gains):.2f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or CELLS)
