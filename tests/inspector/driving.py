"""An Inspector without a browser: read its HTML, and send what widget.js would."""

import re

from bs4 import BeautifulSoup
from showing import words

from toolkit import Inspector


class Screen:
    def __init__(self, *arguments, **options):
        self.inspector = Inspector(*arguments, **options)
        self._drafts = {}
        self.is_frozen = False  # as when the kernel is busy: presses go out, and nothing comes back
        self.look()

    def look(self):
        self.html = self.inspector._screen.html
        self.page = BeautifulSoup(self.html, "html.parser")

    @property
    def chat(self):
        return self.inspector.chat

    def text(self, selector=None):
        return words("".join(map(str, self.page.select(selector))) if selector else self.html)

    def buttons(self):
        found = self.page.select("button:not([hidden], [aria-disabled=true])")
        return [button.text for button in found]

    def press(self, *labels):
        """Each label is a button's words, or the start of them."""
        for label in labels:
            known = self.buttons()
            matches = [one for one in known if one.startswith(label)]
            assert matches, (label, known, self.text(".tcl-notice"))
            button = self.page.find("button", string=label if label in known else matches[0])
            self.send(button["name"], button.get("value", ""))

    def field(self, label, place=0):
        spans = self.page.find_all("span", string=re.compile(f"^{re.escape(label)}( \\(.*)?$"))
        return [span for span in spans if span.parent.name == "label"][place].find_next_sibling()

    def fill(self, label, text, place=0):
        field = self.field(label, place)
        self._drafts[field["data-key"]] = text

    def choose(self, label, option):
        menu = self.field(label)
        value = menu.find("option", string=re.compile(f"^{re.escape(option)}"))["value"]
        if menu.has_attr("data-acts"):
            menu["chosen"] = value
            self.send(menu["name"], value)
        else:
            self._drafts[menu["data-key"]] = value

    def value(self, label):
        return self._value(self.field(label))

    def _value(self, field):
        if field.get("data-key") in self._drafts:
            return self._drafts[field["data-key"]]
        if field.name == "select":
            return field.get("chosen") or (field.select_one("[selected]") or field.option)["value"]
        return field.text.removeprefix("\n") if field.name == "textarea" else field["value"]

    def send(self, name, value):
        fields = {f["name"]: self._value(f) for f in self.page.select("input, select, textarea")}
        press = {"id": "1", "name": name, "value": value, "fields": fields}
        self.inspector._receive(self.inspector._screen, press, [])
        if not self.is_frozen:
            self.look()
