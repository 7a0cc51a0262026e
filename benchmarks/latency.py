"""Parallel calls, and the time from import to a first answer: python benchmarks/latency.py"""

import asyncio
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import canned
from contestants import PEERS, kit


def sleeps(query: str, limit: int) -> str:
    time.sleep(0.1)
    return "rested"


async def sleeps_async(query: str, limit: int) -> str:
    return await asyncio.sleep(0.1, "rested")


def seconds(url: str, replies: list[dict], action) -> float:
    canned.load(url, replies)
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def parallel(url: str) -> None:
    for fn in (sleeps, sleeps_async):
        label, fn.__name__ = fn.__name__, "tool_0"
        for api in PEERS:
            ask = kit(api, url, [fn], concurrent=True)
            scripts = [canned.replies_for(api, 2, n) for n in (1, 32)]
            one, many = (median(seconds(url, s, ask) for _ in range(9)) for s in scripts)
            print(f"{label}, {api}: 1 call {one:.3f} s, 32 calls {many:.3f} s, {many / one:.2f}x")


def cold(url: str) -> None:
    for api in PEERS:
        replies, times = canned.replies_for(api, 2), {"kit": [], "plain": []}
        for name in list(times) * 21:
            program = f"import contestants as c; c.{name}({api!r}, {url!r}, c.make_tools(5))()"
            command = [sys.executable, "-c", program]
            times[name].append(
                seconds(url, replies, lambda c=command: subprocess.check_call(c, cwd=HERE))
            )
        ours, theirs = map(median, times.values())
        print(f"cold, {api}: kit {ours:.2f} s, plain loop {theirs:.2f} s, {ours / theirs:.2f}x")


HERE = Path(__file__).parent

if __name__ == "__main__":
    with canned.server() as address:
        parallel(address)
        cold(address)
