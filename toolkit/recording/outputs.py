"""A pytest plugin for nbval: compare what a run says and not how it is styled.

pytest loads it wherever the kit is installed. It also adds `--accept-outputs`.
"""

from collections.abc import Generator
from typing import Any

import pytest

# The classes around all of the kit's HTML, in every release.
_KIT_HTML = "tex2jax_ignore mathjax_ignore"
_WIDGET = "application/vnd.jupyter.widget-view+json"


def pytest_addoption(parser: pytest.Parser) -> None:
    about = "with --nbval: save each cell's new outputs in its notebook, instead of comparing them"
    parser.addoption("--accept-outputs", action="store_true", help=about)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: Any) -> Generator[None, None, None]:
    if not hasattr(item, "compare_outputs"):  # not a notebook's cell
        return (yield)
    compare, accept = item.compare_outputs, item.config.getoption("accept_outputs")

    def compare_unstyled(new: list[Any], saved: list[Any]) -> bool:
        return bool(accept or compare(list(map(_unstyled, new)), list(map(_unstyled, saved))))

    item.compare_outputs = compare_unstyled
    yield  # a cell that raises ends here, so an error is never accepted
    if accept:
        _save_outputs(item)
    return None


def _unstyled(output: Any) -> Any:
    data = output.get("data", {})
    if _KIT_HTML not in data.get("text/html", ""):
        return output
    words = ""
    # The kit's values come with a text form, which is compared. IPython's HTML() has none.
    if data.get("text/plain", "<IPython").startswith("<IPython"):
        from bs4 import BeautifulSoup

        words = " ".join(BeautifulSoup(data["text/html"], "html.parser").get_text(" ").split())
    return type(output)(output, data={**data, "text/html": words})


def _save_outputs(item: Any) -> None:
    import nbformat

    from toolkit.logs import write

    item.cell.execution_count = item.cell_num + 1
    item.cell.outputs = nbformat.from_dict(item.test_outputs)
    for output in item.cell.outputs:
        # A widget dies with the test's kernel, and would reopen as an error.
        output.get("data", {}).pop(_WIDGET, None)
    write(item.path, nbformat.writes(item.parent.nb) + "\n")
