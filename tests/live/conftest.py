import pytest
from live_server import live


@pytest.fixture
def server(monkeypatch):
    with live(monkeypatch) as started:
        yield started
