"""Transcripts to look at, and ways to read what a view shows."""

import json
from html.parser import HTMLParser

from toolkit import Registry, Transcript
from toolkit.views import as_html, as_page, as_text
from toolkit.views.outline import Outline
from toolkit.views.panes import draw

VIEWS = ("overview", "turns", "json", "sent", "timeline", "formats")


def stock(item: str) -> str:
    """Count an item."""
    return f"4 {item}"


def divide(by: int) -> float:
    """Divide one by a number."""
    return 1 / by


TOOLS = Registry([stock, divide])


class Reading(HTMLParser):
    """The words and tags of some HTML. It insists that every element is closed in order."""

    def __init__(self, html):
        super().__init__()
        self.tags, self._open, self._words = set(), [], []
        self.feed(html)
        assert self._open == []
        self.words = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._open += [tag] * (tag not in ("meta", "img", "input"))
        self._words += " " * (tag in ("div", "small"))

    handle_startendtag = handle_starttag

    def handle_endtag(self, tag):
        assert self._open.pop() == tag
        self._words += " " * (tag in ("div", "small"))

    def handle_data(self, data):
        if not {"style", "script"} & set(self._open[-1:]):
            self._words.append(data)


def words(html):
    return Reading(html).words


def static(chat):
    return [as_text(chat), words(as_html(chat)), words(as_page(chat))]


def view(name, chat, turn=None, medium="live"):
    outline = Outline(chat)
    return words(draw(name, outline, turn or outline.last, medium))


def all_html(chat):
    outline = Outline(chat)
    turns = {min(1, outline.last), outline.last}
    drawn = [draw(v, outline, turn, m) for v in VIEWS for turn in turns for m in ("live", "still")]
    return [as_html(chat), *drawn]


def asks(*ids):
    calls = [
        {"id": i, "type": "function", "function": {"name": "stock", "arguments": "{}"}} for i in ids
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def answers(call_id, content="4"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def says(text, role="user"):
    return {"role": role, "content": text}


def long_history(rounds, content="4"):
    pairs = [m for n in range(rounds) for m in (asks(f"c{n}"), answers(f"c{n}", content))]
    return Transcript.from_messages([says("First words"), *pairs, says("Last words", "assistant")])


def trimmed_log(folder):
    """A made-up log whose program keeps only its last three messages, until that is refused."""
    history = [says("First"), asks("a"), answers("a"), says("Four.", "assistant"), says("More?")]
    usage = {"prompt_tokens": 12, "completion_tokens": 3}
    lines = []
    for size in (1, 3, 5):
        request = {"model": "small-model", "temperature": 0.5, "messages": history[:size][-3:]}
        if size < len(history):
            choice = {"message": history[size], "finish_reason": "stop"}
            lines.append({"request": request, "response": {"choices": [choice], "usage": usage}})
        else:
            error = {"error": {"message": "No call precedes it"}}
            lines.append({"request": request, "response": error, "status": 400})
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
    return Transcript.load(folder / "log.jsonl")
