"""A terminal in JupyterLab has `tool-calling-lab` and `pytest` on its path."""

import os

c = get_config()  # noqa: F821

if os.name != "nt":
    # When its own output is redirected, Jupyter would start a login shell, which resets PATH.
    c.ServerApp.terminado_settings = {"shell_command": [os.environ.get("SHELL") or "/bin/sh"]}
