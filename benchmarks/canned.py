"""A loopback server in its own process that plays back replies without reading the requests."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    replies: list[bytes] = []

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/load":
            Handler.replies = [b"{}", *(json.dumps(reply).encode() for reply in json.loads(body))]
        reply = Handler.replies.pop(0)
        head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
        self.wfile.write(head % len(reply) + reply)


@contextmanager
def server() -> Iterator[str]:
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


def load(url: str, replies: list[dict]) -> None:
    urlopen(f"{url}/load", json.dumps(replies).encode()).close()


def replies_for(api: str, rounds: int, width: int = 1) -> list[dict]:
    """The simulator's replies for a run of `rounds` requests with `width` calls in each."""
    from toolkit import Model, Registry, run, sim

    calls = [sim.call("tool_0", query="abc", limit=3)] * width
    model = Model(api, "canned", script=[calls] * (rounds - 1) + ["Done."])
    return [e.reply for e in run(model, Registry(), "Go.", max_rounds=rounds).exchanges]


if __name__ == "__main__":
    listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(listener.server_port, flush=True)
    listener.serve_forever()
