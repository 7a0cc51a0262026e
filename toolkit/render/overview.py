"""A run as a sequence between the user, the tools, your code and the model.

Your code stands between the tools and the model, because nothing passes from one to the other.
"""

from collections.abc import Callable

from toolkit.render import markup as m
from toolkit.render.cards import placed
from toolkit.render.scenes import Scene, Tie
from toolkit.render.story import Selection, Story
from toolkit.render.words import counted

# Where each lifeline stands, in per cent of the width.
_USER, _TOOLS, _CODE, _MODEL = 5, 16, 55, 95
_LANES = (
    ("User", _USER, m.USER),
    ("Tools", _TOOLS, m.TOOLS),
    ("Your code", _CODE, m.CODE),
    ("Model", _MODEL, m.MODEL),
)
_ROW = (
    "display:grid;align-items:end;padding:4px 0 9px;grid-template-columns:"
    f"{_USER}% {_TOOLS - _USER}% {_CODE - _TOOLS}% {_MODEL - _CODE}%"
)
_LISTED, _LABELLED, _TEXT = 6, 64, 400


def overview(story: Story, selection: Selection, current: int | None = None) -> str:
    names = (
        m.div(
            f"position:absolute;left:{left - 10}%;width:20%;text-align:center",
            m.solid(name, colour, 9),
        )
        for name, left, colour in _LANES
    )
    lines = (
        m.div(f"position:absolute;top:0;left:{left}%;height:100%;border-left:1px solid {colour}66")
        for _, left, colour in _LANES
    )
    rows = (
        m.div(f"margin-left:{_TOOLS + 2}%", m.aside(part))
        if isinstance(part, str)
        else placed(part, current, _row(story, part))
        for part in selection
    )
    return (
        f'<div style="overflow:hidden" class="tcl-sequence"><div class="tcl-lanes" '
        f'style="position:relative;height:24px">{"".join(names)}</div>'
        f"{m.div('position:relative;min-height:40px', *lines, *rows)}</div>"
    )


def _row(story: Story, scene: Scene) -> str:
    turn = scene.turn
    text = m.prose(turn.text, _TEXT) if turn.text else ""
    left = right = ""
    if scene.step == 1:
        left = _with_user(text or m.quiet(m.esc(", ".join(turn.opaque))), m.USER, "right")
        tools = f" and {counted(len(story.tools), 'tool definition')}" if story.tools else ""
        right = _request(
            story, scene, f"the {'question' if scene.number == 1 else 'history'}{tools}"
        )
    elif scene.step == 3:
        left = _with_tools(story, scene) + (_with_user(text, m.USER, "right") if text else "")
        right = _request(story, scene, f"the history and {counted(len(scene.results), 'result')}")
    elif scene.step == 2:
        right = _reply(scene, text + _listed(scene.calls, _call, lambda tie: tie.state))
    elif scene.step == 4:
        left, right = _with_user(text, m.CODE, "left") if text else "", _reply(scene, "")
    else:
        left = m.div("margin-left:22%;padding:0 14px", m.quiet(scene.speaker), text)
    cells = m.div(
        _ROW,
        m.div("align-self:center;padding-left:6px;white-space:nowrap", m.quiet(str(scene.number))),
        m.div("grid-column:span 2", left),
        f"<div>{right}</div>",
    )
    notes = m.callouts(scene.marks, 3)
    return cells + (notes and m.div(f"margin:0 {102 - _MODEL}% 8px {_TOOLS + 2}%", notes))


def _arrow(html: str, colour: str, towards: str, style: str = "", line: str = "solid") -> str:
    behind = "left" if towards == "right" else "right"
    head = m.div(
        f"position:absolute;bottom:-6px;{towards}:-5px;border:5px solid transparent;"
        f"border-{behind}:9px solid {colour}"
    )
    box = f"position:relative;padding:4px 14px;border-bottom:2px {line} {colour};{style}"
    return m.div(box, html, head)


# The left cell spans two gaps. Its words keep to the wider one, clear of the tools' lifeline.
_PAST_TOOLS = 100 * (_TOOLS - _USER) // (_CODE - _USER)


def _with_user(html: str, colour: str, towards: str) -> str:
    return _arrow(html, colour, towards, f"padding-left:calc({_PAST_TOOLS}% + 14px)")


def _with_tools(story: Story, scene: Scene) -> str:
    # An imported error does not say whether its tool ran.
    ran = [
        tie
        for tie in scene.results
        if tie.result
        and (
            tie.result.trace.started is not None or not tie.result.is_error or not story.chat.source
        )
    ]
    results = _listed(scene.results, _result, lambda tie: tie.flags)
    if ran:
        body = _arrow(f"{m.quiet('runs')} {_labels(ran)}", m.CODE, "left")
        body += _arrow(results, m.TOOLS, "right")
    else:
        body = m.div("padding:0 14px", m.quiet("no tool runs"), results)
    return m.div(f"margin-left:{_PAST_TOOLS}%", body)


def _request(story: Story, scene: Scene, what: str) -> str:
    is_last = scene.number == story.last
    if not is_last and story.scene(scene.number + 1).turn.role != "assistant":
        return ""
    words = f"{m.step_disc(scene.step)} <b>{'To send:' if is_last else 'Sends'}</b> {what}"
    return _arrow(words, m.CODE, "right", line="dashed" if is_last else "solid")


def _reply(scene: Scene, html: str) -> str:
    return _arrow(
        f"{m.step_disc(scene.step)} <b>{scene.action.capitalize()}</b>{html}", m.MODEL, "left"
    )


def _call(tie: Tie) -> str:
    name, arguments = m.esc(tie.call.name, 80), m.esc(tie.call.arguments, 120)
    return f"{m.label(tie)} <b>{name}</b> {arguments}{m.state(tie)}"


def _result(tie: Tie) -> str:
    return f"{m.label(tie)}{m.flags(tie)} {m.esc(tie.result.content if tie.result else '', 120)}"


def _listed(ties: list[Tie], line: Callable[[Tie], str], unusual: Callable[[Tie], object]) -> str:
    """The first few in full, and any that need attention. The rest are only their labels."""
    full = {id(tie) for tie in sorted(ties, key=lambda tie: not unusual(tie))[:_LISTED]}
    lines = [line(tie) for tie in ties if id(tie) in full]
    if rest := [tie for tie in ties if id(tie) not in full]:
        lines.append(f"{m.quiet('and')} {_labels(rest)}")
    return "".join(m.div(f"{m.MONO};margin:3px 0", html) for html in lines)


def _labels(ties: list[Tie]) -> str:
    rest = f" and {len(ties) - _LABELLED:,} more" if ties[_LABELLED:] else ""
    return " ".join(map(m.label, ties[:_LABELLED])) + rest
