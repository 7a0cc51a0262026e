"""The link to the browser: HTML goes out, and each press comes back as one message."""

import asyncio
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
from traitlets import Dict, Unicode

from toolkit.formats.jsontext import Json
from toolkit.settings import IN_BROWSER
from toolkit.views.page import STYLE

_TEMPLATES = Path(__file__).with_name("templates")


class Screen(ipywidgets.Widget):  # type: ignore[misc]
    """What the browser shows.

    It is a widget of its own because an AnyWidget ignores its kernel for good if its script takes
    over two seconds to load, as it can on a slow laptop.
    """

    owner = Unicode().tag(sync=True)  # the id by which a cell's output names the Inspector
    html = Unicode().tag(sync=True)
    still = Dict().tag(sync=True)  # what the notebook saves: "html" and "metadata"
    handled = Unicode().tag(sync=True)  # the id of the last press that has been dealt with


class HtmlWidget(anywidget.AnyWidget):
    _esm = (_TEMPLATES / "widget.js").read_text(encoding="utf-8")
    _css = STYLE + (_TEMPLATES / "controls.css").read_text(encoding="utf-8")
    _screen_id = Unicode().tag(sync=True)

    def __init__(self) -> None:
        self._screen = Screen()
        self._screen.on_msg(self._receive)
        self._one_at_a_time = asyncio.Lock()
        self._cells_loop: asyncio.AbstractEventLoop | None = None
        if threading.current_thread() is threading.main_thread():
            with suppress(RuntimeError):  # outside a notebook there is none
                self._cells_loop = asyncio.get_running_loop()
        super().__init__(_screen_id=self._screen.model_id)
        self._screen.owner = self.model_id

    def _handle(self, press: Json) -> None:
        raise NotImplementedError

    def _receive(self, _screen: Screen, press: Json, _buffers: Any) -> None:
        """Act where cells run, so that a tool can use what they made, and can be timed out.

        JupyterLab can be set to deliver presses on another thread. In a browser's own Python,
        only a task can wait for an async tool.
        """
        is_elsewhere = threading.current_thread() is not threading.main_thread()
        if self._cells_loop and (is_elsewhere or IN_BROWSER):
            asyncio.run_coroutine_threadsafe(self._handle_in_task(press), self._cells_loop)
        else:
            self._handle(press)

    async def _handle_in_task(self, press: Json) -> None:
        async with self._one_at_a_time:  # in a browser, a tool that sleeps lets other tasks run
            # Between cells, the kernel ignores the stop button.
            ignoring = signal.signal(signal.SIGINT, signal.default_int_handler)
            try:
                self._handle(press)
            finally:
                signal.signal(signal.SIGINT, ignoring)

    def close(self) -> None:
        if screen := getattr(self, "_screen", None):
            screen.close()
            self.layout.close()
        super().close()
