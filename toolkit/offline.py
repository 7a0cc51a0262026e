"""A pytest plugin, `-p toolkit.offline`: tests and their kernels get the default settings.

Whatever the shell or `.env` says, they use the simulator and the default models, and see no key.
"""

import os

from toolkit import settings

_OF_THE_SDKS = ("OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_")
_MODELS = [known.model_setting for known in settings.PROVIDERS.values()]


def pytest_configure() -> None:
    for name in _choices():
        os.environ.pop(name, None)
    # What is left comes from `.env`, and an empty variable hides it.
    os.environ.update(dict.fromkeys(_choices(), ""), TOOLKIT_LIVE="0")


def _choices() -> list[str]:
    return [name for name in settings.read() if name.startswith(_OF_THE_SDKS) or name in _MODELS]
