import os

import pytest
from live_server import live

from toolkit import offline, settings

# These tests start servers of their own, which the offline plugin would otherwise stand in for.
os.environ["TOOLKIT_ALLOW_LOOPBACK"] = "1"


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, monkeypatch):
    """No test finds the developer's `.env`, or leaves a file in the checkout."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(settings, "simulate_without_key", False)
    # These tests make their own clients, and some are about having no key.
    for name, value in offline.PLACEHOLDERS.items():
        if os.environ.get(name) == value:
            monkeypatch.delenv(name)


@pytest.fixture
def server(monkeypatch):
    with live(monkeypatch) as started:
        yield started
