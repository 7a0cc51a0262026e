"""Recorded exchanges with the real services, from the folder that `TOOLKIT_TRAFFIC` names."""

import gzip
import json
import os
from pathlib import Path

import pytest

APIS = ("openai-chat", "openai-responses", "anthropic")


def exchanges():
    """Every exchange, read afresh: `id`, `api`, `official`, `request`, `status`, and so on."""
    return [record for api in APIS for record in _read(api)]


def schemas():
    """Every tool schema: `source`, `name`, `description`, `schema`."""
    return _read("schemas")


def _read(name):
    folder = os.environ.get("TOOLKIT_TRAFFIC")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TOOLKIT_TRAFFIC does not name a folder of recorded exchanges")
    with gzip.open(Path(folder) / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
