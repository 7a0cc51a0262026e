"""A loopback HTTP server that stands where a provider would. The simulator writes its replies."""

import gzip
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from toolkit import Registry
from toolkit.sim.service import Service

CANARY = "FAKE-CANARY-0001"
QUESTION = "What is the stock on shelf A1?"
HANG = "hang"


def count_stock(shelf: str) -> int:
    """Count the stock on a shelf."""
    return 4


def stock_tools():
    return Registry([count_stock])


class Provider(ThreadingHTTPServer):
    """`faults` are used up one a request: a status, HANG, a function to call, or None for none."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.service, self.faults, self.seen = Service(), [], []
        self.released = threading.Event()

    def settings(self):
        return {
            "TOOLKIT_LIVE": "1",
            "OPENAI_API_KEY": CANARY,
            "ANTHROPIC_API_KEY": CANARY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
        }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.seen.append((self.headers, json.loads(body)))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == HANG:
            self.server.released.wait()
        elif isinstance(fault, int):
            # As careless servers do, it repeats the key.
            error = {"type": "error", "message": f"Refused {self.headers['authorization']}"}
            self.reply(fault, json.dumps({"type": "error", "error": error}).encode())
        else:
            if fault:
                fault()
            headers = {name.lower(): value for name, value in self.headers.items()}
            answer = self.server.service.answer("POST", self.path, headers, body)
            self.reply(answer.status, answer.content, answer.headers["content-type"])

    def do_GET(self):
        self.reply(200, b'"a page"')

    def reply(self, status, content, kind="application/json"):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-encoding", "gzip")
        self.send_header("set-cookie", "session=COOKIE-CANARY")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(gzip.compress(content))

    def log_message(self, *_):
        pass


@contextmanager
def live(monkeypatch):
    """Start the server, and point both providers' default clients at it."""
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name, value in server.settings().items():
            monkeypatch.setenv(name, value)
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
