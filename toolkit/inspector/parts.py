"""Making the Inspector's controls. The style sheet does all the styling, by class."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

Widget = Any  # ipywidgets has no type information


class Parts:
    """Left alone, each control would bring a layout and a style: two more widgets to send."""

    def __init__(self) -> None:
        self.layout = w.Layout()
        self._styles: dict[type, Widget] = {}
        self._made: list[Widget] = [self.layout]

    def make(self, kind: type, classes: str = "", **traits: Any) -> Widget:
        if style := getattr(kind, "style", None):
            if style.klass not in self._styles:
                self._styles[style.klass] = style.klass()
                self._made.append(self._styles[style.klass])
            traits["style"] = self._styles[style.klass]
        names = [f"tcl-{name}" for name in classes.split()]
        self._made.append(kind(layout=self.layout, _dom_classes=names, **traits))
        return self._made[-1]

    def html(self, classes: str, value: str = "") -> Widget:
        return self.make(w.HTML, classes, value=value)

    def row(self, classes: str, *children: Widget) -> Widget:
        return self.make(w.Box, f"row {classes}", children=children)

    def button(self, text: str, action: Callable[[], object], classes: str = "") -> Widget:
        button = self.make(w.Button, classes, description=text)
        button.on_click(lambda _: action())
        return button

    def text(self, label: str, hint: str, submit: Callable[[], object] | None = None) -> Widget:
        # While keys are sent one by one, the last few can arrive after the click that follows them.
        # Enter needs that all the same: it is reported before the change that it commits.
        box = self.make(
            w.Text, "wide", description=label, placeholder=hint, continuous_update=bool(submit)
        )
        if submit:
            box.on_msg(lambda _, content, __: content.get("event") == "submit" and submit())
        return box

    def menu(self, label: str, changed: Callable[[], object] | None = None) -> Widget:
        menu = self.make(w.Dropdown, description=label)
        if changed:
            menu.observe(lambda _: changed(), "value")
        return menu

    def discard(self, widgets: list[Widget]) -> None:
        for widget in widgets:
            self._made.remove(widget)
            widget.close()

    def close(self) -> None:
        self.discard(self._made[::-1])


def switch(widget: Widget, name: str, on: object) -> None:
    (widget.add_class if on else widget.remove_class)(f"tcl-{name}")


def show(widget: Widget, visible: object) -> None:
    switch(widget, "hidden", not visible)


def offer(menu: Widget, options: list[tuple[str, Any]], chosen: int = 0) -> None:
    """Set a menu's options, leaving the choice alone if they are the same."""
    if tuple(options) != tuple(menu.options):
        menu.index = None
        menu.options = options
        menu.index = chosen if options else None
