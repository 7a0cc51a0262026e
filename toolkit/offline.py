"""A pytest plugin, `-p toolkit.offline`: tests and their kernels reach only the simulator.

Whatever the shell or `.env` says, they also get the default models, and see no key.
"""

import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from toolkit import settings
from toolkit.recording import Simulator
from toolkit.recording.http import PLACEHOLDER_KEY, RoundTrip
from toolkit.sim.service import Answer

pytest_plugins = ["toolkit.recording.outputs"]

# For a bare OpenAI(). A program that a test starts inherits them, and finds no such host.
PLACEHOLDERS = {
    "OPENAI_API_KEY": PLACEHOLDER_KEY,
    "OPENAI_BASE_URL": f"https://{settings.SIMULATOR_HOST}/v1",
    "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
    "ANTHROPIC_BASE_URL": f"https://{settings.SIMULATOR_HOST}",
}
_OF_THE_SDKS = ("OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_")
_MODELS = [provider.model_setting for provider in settings.PROVIDERS.values()]
# IPython runs the file that PYTHONSTARTUP names before a kernel's first cell.
_STARTUP = "__import__('toolkit.offline').offline.start_kernel()\n"

# Process-wide, as it stays open for as long as the tests or the kernel do.
_offline = ExitStack()


class _Offline(Simulator):
    """Answers whatever would use the network. A test's own mock transport is left alone."""

    def answer(self, trip: RoundTrip) -> Answer | None:
        # A server on this machine may be a gateway to a provider, so a test has to ask for it.
        allowed = trip.loopback and os.environ.get("TOOLKIT_ALLOW_LOOPBACK") == "1"
        return self.simulated(trip) if trip.live and not allowed else None


def pytest_configure() -> None:
    for name in _choices():
        os.environ.pop(name, None)
    # What is left comes from `.env`, and an empty variable hides it.
    os.environ.update(dict.fromkeys(_choices(), "") | PLACEHOLDERS, TOOLKIT_LIVE="0")
    folder = Path(_offline.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
    (folder / "startup.py").write_text(_STARTUP, encoding="utf-8")
    os.environ["PYTHONSTARTUP"] = str(folder / "startup.py")
    os.environ["TOOLKIT_STATE_DIR"] = str(folder / "state")
    _offline.enter_context(_Offline())


def pytest_load_initial_conftests() -> None:
    """A conftest.py may make a client as it is imported, which is before `pytest_configure`."""
    pytest_configure()


def pytest_unconfigure() -> None:
    _offline.close()


def start_kernel() -> None:
    _offline.enter_context(_Offline())
    # The placeholders are for the SDKs. The kit should report that there is no key.
    unset = {name: "" for name, value in PLACEHOLDERS.items() if os.environ.get(name) == value}
    _offline.enter_context(settings.override(unset))


def _choices() -> list[str]:
    names = [name for name in settings.read() if name != "OPENAI_AGENTS_DISABLE_TRACING"]
    return [name for name in names if name.startswith(_OF_THE_SDKS) or name in _MODELS]
