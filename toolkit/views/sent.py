"""What each request carried: what was new, what was sent again, and how it grows."""

from functools import cache
from itertools import accumulate
from typing import NamedTuple

from toolkit.formats.jsontext import as_text, loads
from toolkit.formats.values import Definition
from toolkit.views import markup as m
from toolkit.views.exchange import is_recorded, sent_before
from toolkit.views.scenes import Scene
from toolkit.views.story import Story, definitions
from toolkit.views.words import counted, numbered

_PARTS = {
    "tool definitions": m.TOOLS,
    "system prompt": m.MODEL,
    "turns sent before": "#8c96a6",
    "new turns": m.CODE,
}
_BARS, _TURNS, _TOOLS = 12, 8, 40


class _Load(NamedTuple):
    """One request in bytes, by the parts above."""

    parts: tuple[int, ...]
    tokens: int
    tools: list[Definition]


def sent_view(story: Story, number: int) -> str:
    if not story.requests:
        return m.aside("Nothing has been sent yet.")
    places = story.requests_at(number)
    place = places[-1] if places else len(story.requests) - 1
    weights = _weigh(story)
    return _chart(story, weights, place) + _contents(story, weights, place)


def _weigh(story: Story) -> list[_Load]:
    @cache
    def fixed(settings: bytes) -> tuple[list[Definition], int, int]:
        fields = loads(settings)
        tools, system = fields.get("tools"), fields.get(story.chat.wire.SYSTEM)
        return definitions(tools), len(as_text(tools).encode()), len(as_text(system).encode())

    before = [0, *accumulate(len(entry.raw) for entry in story.chat.entries)]
    prompt = 0 if story.scenes[0].number else story.scenes[0].turn.stop
    weights = []
    for place, exchange in enumerate(story.requests):
        tools, offered, system = fixed(exchange.settings)
        old, sent = (before[max(prompt, n)] for n in (sent_before(story, place), exchange.sent))
        system += sum(map(len, exchange.edits[0].messages)) if exchange.edits else before[prompt]
        parts = (offered, system, old - before[prompt], sent - old)
        weights.append(_Load(parts, exchange.usage.input_tokens, tools))
    return weights


def _chart(story: Story, weights: list[_Load], current: int) -> str:
    first = current // _BARS * _BARS
    shown = range(first, min(first + _BARS, len(weights)))
    widest = max(1, *(sum(weight.parts) for weight in weights))
    cells = []
    for place in shown:
        weight, exchange = weights[place], story.requests[place]
        bars = (
            m.div(f"width:{100 * size / widest:.1f}%;background:{colour}")
            for size, colour in zip(weight.parts, _PARTS.values(), strict=True)
            if size
        )
        amount = (
            counted(weight.tokens, "token") if weight.tokens else counted(sum(weight.parts), "byte")
        )
        tag = "b" if place == current else "span"
        cells += [
            f"<{tag}>Request {place + 1}</{tag}>",
            m.div("display:flex;gap:1px;height:18px", *bars),
            f'<{tag} style="text-align:right">{"failed" if exchange.failed else amount}</{tag}>',
        ]
    key = (
        f'<span style="color:{colour}">■</span> {m.quiet(name)} &nbsp; '
        for part, (name, colour) in enumerate(_PARTS.items())
        if any(weight.parts[part] for weight in weights)
    )
    grid = "display:grid;grid-template-columns:auto 1fr auto;gap:5px 14px;align-items:center"
    return (
        m.heading("Every request carries everything so far")
        + m.div(grid, *cells)
        + m.div("margin-top:6px", *key)
        + m.quiet(_caption(story, weights, shown))
    )


def _caption(story: Story, weights: list[_Load], shown: range) -> str:
    sentences = ["Bars are drawn by size in bytes."]
    if total := sum(weight.tokens for weight in weights):
        written = sum(exchange.usage.output_tokens for exchange in story.requests)
        sentences.append(f"In all, the model read {counted(total, 'token')} and wrote {written:,}.")
    if "simulated" in story.source and total:
        sentences.append("Simulated token counts are estimates.")
    if not all(map(is_recorded, story.requests)):
        sentences.append("Requests that are not on record are worked out from the history.")
    if len(shown) < len(weights):
        sentences.append(f"{numbered(shown[0] + 1, shown[-1] + 1, 'Request')} of {len(weights):,}.")
    return " ".join(sentences)


def _contents(story: Story, weights: list[_Load], place: int) -> str:
    exchange, old = story.requests[place], sent_before(story, place)
    rows = []
    if tools := weights[place].tools:
        names = m.esc(", ".join(tool.name for tool in tools))
        body = "".join(m.definition(tool) for tool in tools[:_TOOLS]) + m.more(
            tools, _TOOLS, "tool"
        )
        is_new = not place or weights[place - 1].tools != weights[place].tools
        rows.append(_row(is_new, "Tool definitions", m.fold(names, body)))
    carried = [
        s for s in story.scenes if s.number and s.turn.start < min(s.turn.stop, exchange.sent)
    ]
    if weights[place].parts[1]:
        is_new = not place or weights[place - 1].parts[1] != weights[place].parts[1]
        rows.append(_row(is_new, "System prompt", m.esc(story.chat.system, 110)))
    if early := carried[:-_TURNS]:
        rows.append(
            _row(early[0].turn.start >= old, numbered(1, early[-1].number), m.quiet("not listed"))
        )
    for scene in carried[-_TURNS:]:
        rows.append(_row(scene.turn.start >= old, f"{scene.number}. {scene.speaker}", _gist(scene)))
    grid = "display:grid;grid-template-columns:auto auto minmax(0,1fr);gap:4px 12px"
    return m.div("margin-top:12px", m.heading(f"In request {place + 1}"), m.div(grid, *rows))


def _row(is_new: bool, name: str, html: str) -> str:
    tag = m.solid("new", m.CODE, 9) if is_new else m.pill("resent", m.USER)
    return f"<div>{tag}</div><div>{name}</div><div>{html}</div>"


def _gist(scene: Scene) -> str:
    ties = scene.calls or scene.results
    noun = counted(len(ties), "call" if scene.calls else "result")
    labels = f" {m.quiet(noun)} {m.labels(ties)}" if ties else ""
    return m.esc(scene.turn.text, 110) + labels
