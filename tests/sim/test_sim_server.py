import http.client
import json
import socket
import subprocess
import sys

import openai
import pytest

from toolkit.errors import ToolkitError
from toolkit.sim.service import MAX_BODY_BYTES, serve


@pytest.fixture(scope="module")
def address():
    code = "from toolkit.sim.service import serve; serve(0)"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip().partition("http://")[2]
        finally:
            server.terminate()


def post(address, path, body, headers=None):
    connection = http.client.HTTPConnection(address, timeout=30)
    connection.request("POST", path, body, headers or {})
    with connection.getresponse() as response:
        answer = response.status, json.loads(response.read())
    connection.close()
    return answer


def test_an_sdk_streams_from_the_printed_address(address):
    assert address.startswith("127.0.0.1:")
    tool = {"type": "function", "name": "roll_dice", "parameters": {"type": "object"}}
    with openai.OpenAI(base_url=f"http://{address}/v1", api_key="any") as client:
        events = client.responses.create(model="m", input="Roll dice", tools=[tool], stream=True)
        assert list(events)[-1].response.output[0].name == "roll_dice"


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 999, b'{"model": "m"}'])
def test_a_bad_body_gets_the_services_error(address, body):
    status, answer = post(address, "/v1/messages", body)
    assert (status, answer["error"]["type"]) == (400, "invalid_request_error")


def test_a_large_body_is_refused_unread(address):
    headers = {"content-length": str(MAX_BODY_BYTES + 1)}
    status, answer = post(address, "/v1/messages", b"", headers)
    assert (status, answer["error"]["type"]) == (413, "request_too_large")


def test_a_port_that_cannot_be_used():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], 70000):
            with pytest.raises(ToolkitError, match="any free port"):
                serve(port)
