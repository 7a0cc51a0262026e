"""Readable turns."""

from toolkit.formats.jsontext import loads
from toolkit.views import markup as m
from toolkit.views.scenes import Scene, Tie
from toolkit.views.story import Limits, Selection, Story


def cards(story: Story, selection: Selection, current: int | None, limits: Limits) -> str:
    """`current` is the Inspector's turn. Only there do tracebacks show: they hold file paths."""
    return "".join(
        m.aside(part)
        if isinstance(part, str)
        else placed(part, current, card(story, part, limits, current is not None))
        for part in selection
    )


def placed(scene: Scene, current: int | None, html: str) -> str:
    """Tell the Inspector's style sheet whether a turn is behind, at or ahead of the cursor."""
    if current is None:
        return html
    place = "past" if scene.number < current else "now" if scene.number == current else "ahead"
    return f'<div class="tcl-turn tcl-{place}">{html}</div>'


def card(story: Story, scene: Scene, limits: Limits, tracebacks: bool = False) -> str:
    turn = scene.turn
    stored = story.chat.entries[turn.start : turn.stop]
    corner = "position:absolute;top:8px;right:10px;font-size:12px;opacity:.72"
    raw = m.pretty([loads(entry.raw) for entry in stored], limits.json)
    return framed(
        scene,
        m.div(
            "padding-right:100px",
            m.step_tag(scene.step, "step "),
            f"<b>{scene.speaker}</b> {m.quiet(scene.action + unread(scene))}",
        ),
        content(scene, limits, tracebacks),
        m.callouts(scene.marks, limits.marks),
        m.fold(f"turn {scene.number} JSON", m.code_block(raw), corner) if stored else "",
    )


def framed(scene: Scene, *parts: str) -> str:
    colour = m.SPEAKERS[scene.turn.role]
    style = f"position:relative;margin:6px 0;padding:6px 12px;border-left:3px solid {colour}"
    return m.div(style, *parts)


def unread(scene: Scene) -> str:
    return f" · {m.esc(scene.unread)}" if scene.unread else ""


def content(scene: Scene, limits: Limits, tracebacks: bool = False) -> str:
    turn, most = scene.turn, limits.ties
    parts = (
        *(_result(tie, limits.share(scene.results), tracebacks) for tie in scene.results[:most]),
        m.more(scene.results, most, "result"),
        m.heading("User") if turn.role == "tool" and turn.text else "",
        m.prose(turn.text, limits.text) if turn.text else "",
        *(call(tie, limits.share(scene.calls)) for tie in scene.calls[:most]),
        m.more(scene.calls, most, "call"),
    )
    return "".join(parts)


def call(tie: Tie, limit: int) -> str:
    return _tied(tie, m.WASH, m.state(tie), m.esc(tie.call.arguments, limit))


def _result(tie: Tie, limit: int, tracebacks: bool) -> str:
    if not (result := tie.result):
        return ""
    text = m.esc(result.content, limit) or m.quiet("(empty)")
    if result.trace.traceback and tracebacks:
        trace = m.code_block(m.esc(result.trace.traceback, 20_000))
        text += m.fold("Traceback (the model is not sent this)", trace, "opacity:.72")
    elif result.trace.traceback:
        text += "\n" + m.quiet(
            "The model gets no traceback. Inspector(chat) shows it, under Turns."
        )
    return _tied(tie, f"{m.RED}1c" if result.is_error else m.WASH, m.flags(tie), text)


def _tied(tie: Tie, ground: str, tags: str, body: str) -> str:
    return m.div(
        f"{m.MONO};margin:5px 0;padding:5px 8px;border-radius:6px;background:{ground}",
        f"{m.label(tie)} <b>{m.esc(tie.call.name, 80)}</b> {m.quiet(m.esc(tie.call.id, 80))}{tags}",
        f"\n{body}",
    )
