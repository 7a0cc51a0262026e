"""One history in the three formats, side by side."""

from itertools import groupby
from typing import TYPE_CHECKING, Any

from toolkit.formats.jsontext import loads
from toolkit.views import markup as m
from toolkit.views.cards import placed
from toolkit.views.exchange import ids_in
from toolkit.views.scenes import Scene
from toolkit.views.story import Story
from toolkit.views.words import numbered

if TYPE_CHECKING:
    from toolkit.transcript import Transcript

_ROWS, _LIMIT = 8, 2_500


def formats_view(story: Story, number: int, live: bool) -> str:
    chats = [chat for chat, _ in story.formats]
    own = _sides(story.scenes)
    sides = [_sides(scenes) for _, scenes in story.formats]
    at = next(row for row, scenes in enumerate(own) if scenes[-1].number >= number)
    first = at // _ROWS * _ROWS
    parts = []
    if story.tools and not first:
        cells = [_cell(chat, [chat.wire.write_tool(story.tools[0])], []) for chat in chats]
        title = f"<b>Tool definition</b> {m.quiet(m.esc(story.tools[0].name))}"
        parts.append(m.fold(title, m.columns(cells, 240), "margin-top:6px"))
    if story.chat.system and not first:
        cells = [_cell(chat, _prompt(chat), []) for chat in chats]
        parts.append(m.heading("System prompt") + m.columns(cells, 240))
    shown = own[first : first + _ROWS]
    for row, scenes in enumerate(shown, first):
        cells = []
        for chat, side in zip(chats, sides, strict=True):
            same = side[row] if row < len(side) else []
            stored = chat.entries[same[0].turn.start : same[-1].turn.stop] if same else ()
            nearby = [scene for group in side[max(0, row - 1) : row + 1] for scene in group]
            cells.append(_cell(chat, [loads(entry.raw) for entry in stored], nearby))
        lead = scenes[0]
        span = numbered(lead.number, scenes[-1].number, "turn")
        html = m.heading(m.step_tag(lead.step, "step ") + lead.speaker, span) + m.columns(
            cells, 250
        )
        cursor = lead.number if row == at else number
        parts.append(placed(lead, cursor if live else None, html))
    if len(shown) < len(own):
        span = numbered(shown[0][0].number, shown[-1][-1].number)
        parts.append(m.aside(f"{span} of {story.last:,}; the rest are left out."))
    lost = dict.fromkeys(note for chat in chats for note in chat.notes[len(story.chat.notes) :])
    if lost:
        notes = "".join(f"<div>{m.esc(note, 300)}</div>" for note in list(lost)[:20])
        parts.append(m.fold("What a conversion leaves behind", notes, "opacity:.72;margin:6px 0"))
    return "".join(parts)


def _sides(scenes: list[Scene]) -> list[list[Scene]]:
    """Formats split turns differently, but all alternate between your side and the model's."""
    turns = (scene for scene in scenes if scene.number)
    return [list(side) for _, side in groupby(turns, lambda s: s.turn.role == "assistant")]


def _prompt(chat: "Transcript") -> list[Any]:
    field = chat.wire.SYSTEM
    return [{field: chat.request_fields.get(field)} if field else loads(chat.entries[0].raw)]


def _cell(chat: "Transcript", messages: list[Any], scenes: list[Scene]) -> str:
    limit = max(300, _LIMIT // max(1, len(messages)))
    json = ",\n".join(m.pretty(message, limit) for message in messages[:12])
    name = m.div("opacity:.72;font-weight:700", chat.wire.TITLE)
    return m.code_block(
        name + m.highlighted(json, ids_in(scenes)) + m.more(messages, 12, "message")
    )
