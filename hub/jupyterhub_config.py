"""A hub on one Linux server. Each learner is a Unix account. docs/classroom.md has the steps."""

import os
import pwd
import sys
from pathlib import Path

c = get_config()  # noqa: F821


def home(spawner):
    return Path(pwd.getpwnam(spawner.user.name).pw_dir)


# Passwords cross this connection, so publish it only through a proxy that adds HTTPS.
c.JupyterHub.bind_url = "http://127.0.0.1:8000"

c.JupyterHub.authenticator_class = "pam"
c.Authenticator.allowed_groups = {"learners"}
# Or else an account that once logged in would stay allowed after it left the group.
c.Authenticator.allow_existing_users = False

# A room logs in at once, and starting a server is mostly CPU.
c.Spawner.http_timeout = c.Spawner.start_timeout = 180

# Nothing of the hub's environment reaches a learner, so no key of the instructor's does.
c.JupyterHub.spawner_class = "localprocess"
c.Spawner.env_keep = []
c.Spawner.environment = {
    "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
    "LANG": "C.UTF-8",
    # A socket's path may have 107 characters. Jupyter's own folder leaves 22 for the name.
    "JUPYTER_RUNTIME_DIR": lambda spawner: str(home(spawner) / ".run"),
}

# This runs as the learner, so that root never writes through a link in a learner's home.
c.Spawner.cmd = [
    "/bin/sh",
    "-c",
    'umask 077 && tool-calling-lab init ~/course && cd ~/course && exec jupyterhub-singleuser "$@"',
    "sh",
]
c.Spawner.default_url = "/lab/tree/notebooks/00_start_here.ipynb"
c.Spawner.args = [
    # Any account on the machine can listen to a kernel's TCP ports. A socket file is private.
    "--KernelManager.transport=ipc",
    # Closing a lesson's tab leaves its kernel running, and kernels are most of the memory.
    "--MappingKernelManager.cull_idle_timeout=1800",
]
c.Spawner.pre_spawn_hook = lambda spawner: home(spawner).chmod(0o700)
