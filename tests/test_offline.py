import os
import subprocess
import sys

import nbformat
import pytest

LIVE = {
    "TOOLKIT_LIVE": "1",
    "TOOLKIT_OPENAI_MODEL": "my-model",
    "ANTHROPIC_API_KEY": "sk-canary-0123456789abcdef",
    "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
}
CELL = """
from toolkit import clients, settings
for provider, known in settings.PROVIDERS.items():
    assert not settings.is_live(provider)
    assert not settings.can_go_live(provider)
    assert settings.model_name(provider) == known.default_model
"""


@pytest.mark.parametrize(("plugin", "status"), [(["-p", "toolkit.offline"], 0), ([], 1)])
def test_a_kernel_ignores_a_live_shell_and_env_file(tmp_path, plugin, status):
    lines = "".join(f"{name}={value}\n" for name, value in LIVE.items())
    (tmp_path / ".env").write_text(lines, encoding="utf-8")
    cell = nbformat.v4.new_code_cell(CELL, execution_count=1)
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "mine.ipynb")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", *plugin],
        env=os.environ | LIVE | {"OPENAI_API_KEY": "only-in-the-shell"},
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == status, result.stdout
