import os

import pytest
from live_server import live

from toolkit import settings


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, monkeypatch):
    """No test finds the developer's `.env`, or leaves a file in the checkout."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(settings, "simulate_without_key", False)
    # Out here there is no `.env` to hide, and the SDKs would take an empty address as given.
    for known in settings.PROVIDERS.values():
        if os.environ.get(known.url_setting) == "":
            monkeypatch.delenv(known.url_setting)


@pytest.fixture
def server(monkeypatch):
    with live(monkeypatch) as started:
        yield started
