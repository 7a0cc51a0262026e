"""What `watch` adds to a request, and a recording's size: python benchmarks/watching.py"""

from contextlib import nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import canned
import openai

from toolkit import Model, Registry, run, sim, watch
from toolkit.recording import record

API = "openai-chat"


def tool_0(query: str, limit: int) -> str:
    """Look something up."""
    return "A result of ordinary length. " * 10


def timed_run(url: str, model: Model, replies: list[dict], block) -> tuple[float, float]:
    """Milliseconds for each request: while the run goes, and as the block ends."""
    canned.load(url, replies)
    tools = Registry([tool_0])
    with block():
        began = perf_counter()
        run(model, tools, "Go.", max_rounds=len(replies))
        answered = perf_counter()
    return (answered - began) * 1000 / len(replies), (perf_counter() - answered) * 1000 / len(
        replies
    )


def overhead(url: str) -> None:
    model = Model(API, "canned", client=openai.OpenAI(api_key="none", base_url=url))
    for rounds in (10, 100):
        replies = canned.replies_for(API, rounds)
        pairs = [
            [timed_run(url, model, replies, block) for block in (nullcontext, watch)]
            for _ in range(2000 // rounds)
        ]
        added = median(watched[0] - plain[0] for plain, watched in pairs)
        after = median(watched[1] for _, watched in pairs)
        print(
            f"{rounds} rounds: watch adds {added:.3f} ms to a request, "
            f"and takes {after:.3f} ms for each when the block ends"
        )


def sizes(folder: Path) -> None:
    for rounds in (10, 100, 300):
        model = Model(API, script=[sim.call("tool_0", query="abc", limit=3)] * rounds)
        with record(path := folder / f"{rounds}.json"):
            run(model, Registry([tool_0]), "Go.", max_rounds=rounds)
        print(f"{rounds} rounds: a recording of {path.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    with canned.server() as address, TemporaryDirectory() as scratch:
        overhead(address)
        sizes(Path(scratch))
