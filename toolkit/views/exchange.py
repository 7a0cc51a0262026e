"""The exact JSON of one request and its reply."""

from dataclasses import replace
from typing import Any

from toolkit.formats.jsontext import loads
from toolkit.formats.values import Exchange
from toolkit.views import markup as m
from toolkit.views.scenes import Scene, Tie
from toolkit.views.story import Story
from toolkit.views.words import counted

_MESSAGES, _TRIES, _PART, _REPLY = 40, 3, 6_000, 30_000


def exchange_view(story: Story, number: int) -> str:
    places = [place for place in story.requests_at(number) if is_recorded(story.requests[place])]
    ids = ids_in(story.scenes[max(0, number - _MESSAGES) : number + 2])
    if places:
        return "".join(_exchange(story, place, ids) for place in places[-_TRIES:])
    turn = story.scene(number).turn
    messages = [loads(entry.raw) for entry in story.chat.entries[turn.start : turn.stop]]
    return m.aside(
        f"No request is on record for turn {number}. These are its messages in the history."
    ) + m.code_block(m.highlighted(m.pretty(messages, _REPLY), ids))


def is_recorded(exchange: Exchange) -> bool:
    return exchange.failed or exchange.status is not None


def ids_in(scenes: list[Scene]) -> dict[str, Tie]:
    return {tie.call.id: tie for scene in scenes for tie in scene.calls if tie.call.id}


def sent_before(story: Story, place: int) -> int:
    return story.requests[place - 1].sent if place else 0


def _exchange(story: Story, place: int, ids: dict[str, Tie]) -> str:
    exchange = replace(story.requests[place], history=story.chat.entries)
    body = exchange.request
    messages = body.pop(exchange.history_field)
    fresh = len(messages) - (exchange.sent - sent_before(story, place))
    fields = "".join(_field(name, value) for name, value in body.items())
    history = f"{_key(exchange.history_field)} [{_history(messages, fresh, ids)}]"
    request = m.heading(
        f"Request {place + 1}", f"POST {story.chat.wire.PATH} · new messages are shaded"
    )
    request += m.code_block("{" + m.div("margin-left:1.2em", fields, history) + "}")
    reply = m.heading("Reply", f"status {exchange.status or 'none'} · {m.esc(exchange.reason, 80)}")
    reply += m.code_block(m.highlighted(m.pretty(exchange.reply, _REPLY), ids))
    return m.columns([request, reply], 320)


def _key(name: str) -> str:
    return m.highlighted(f'"{m.esc(name)}":', {})


def _field(name: str, value: Any) -> str:
    html = m.highlighted(m.pretty(value, _REPLY), {}) + ","
    if isinstance(value, list) and html.count("\n") > 4:
        return m.fold(f"{_key(name)} {m.quiet(f'[{len(value)} in all]')}", html)
    return f"<div>{_key(name)} {html}</div>"


def _history(messages: list[Any], fresh: int, ids: dict[str, Tie]) -> str:
    first = max(0, len(messages) - _MESSAGES)
    where = "chat.exchanges holds the whole request."
    parts = [m.aside(f"{counted(first, 'earlier message')} left out. {where}") if first else ""]
    for index, message in enumerate(messages[first:], first):
        shade = f";background:{m.CODE}17;border-radius:4px" if index >= fresh else ""
        comma = "," if index < len(messages) - 1 else ""
        html = m.highlighted(m.pretty(message, _PART), ids)
        parts.append(m.div(f"padding-left:1.2em;margin:2px 0{shade}", html, comma))
    return "".join(parts)
