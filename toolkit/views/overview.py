"""A run as a sequence between the user, the tools, your code and the model.

Your code stands between the tools and the model, because nothing passes from one to the other.
"""

from collections.abc import Callable

from toolkit.formats.values import ERROR_PREFIX
from toolkit.views import markup as m
from toolkit.views.cards import placed
from toolkit.views.scenes import Scene, Tie
from toolkit.views.story import Selection, Story
from toolkit.views.words import counted

# Where each lifeline stands, in per cent of the width.
_USER, _TOOLS, _CODE, _MODEL = 5, 17, 55, 95
_LANES = {
    _USER: ("User", m.USER),
    _TOOLS: ("Tools", m.TOOLS),
    _CODE: ("Your code", m.CODE),
    _MODEL: ("Model", m.MODEL),
}
_ACROSS = f"margin:0 {101 - _MODEL}% 0 {_USER + 1}%"
_ROW = (
    "position:relative;display:grid;align-items:end;padding:4px 0 9px;grid-template-columns:"
    f"{_USER}% {_CODE - _USER}% {_MODEL - _CODE}%"
)
_LISTED, _TEXT = 5, 400


def overview(story: Story, selection: Selection, current: int | None = None) -> str:
    names = "".join(
        m.div(
            f"position:absolute;left:{left - 10}%;width:20%;text-align:center",
            m.solid(name, colour, 9),
        )
        for left, (name, colour) in _LANES.items()
    )
    rows = (
        m.div(f"{_ACROSS};text-align:center", m.aside(part))
        if isinstance(part, str)
        else placed(part, current, _row(story, part))
        for part in selection or ["Each turn will be drawn here."]
    )
    return (
        '<div class="tcl-sequence" style="overflow:hidden">'
        f'<div class="tcl-lanes" style="position:relative;height:24px">{names}</div>'
        f"{m.div('position:relative', _lifeline(_USER), _lifeline(_MODEL), *rows)}</div>"
    )


def _lifeline(left: int) -> str:
    line = f"1px solid {_LANES[left][1]}70"
    return m.div(f"position:absolute;top:0;left:{left}%;height:100%;border-left:{line}")


def _row(story: Story, scene: Scene) -> str:
    text = m.prose(scene.turn.text, _TEXT) if scene.turn.text else ""
    left = spoken = ""
    if scene.step == 1:
        spoken = _arrow(text or m.quiet(m.esc(scene.unread)), m.USER, "right")
        tools = f" and {counted(len(story.tools), 'tool definition')}" if story.tools else ""
        tools = tools or ("" if story.requests else " and any tool definitions")
        right = _request(
            story, scene, f"the {'question' if scene.number == 1 else 'history'}{tools}"
        )
    elif scene.step == 2:
        right = _reply(scene, text + _listed(scene.calls, _call, lambda tie: tie.state))
    elif scene.step == 3:
        left, spoken = _with_tools(story, scene), text and _arrow(text, m.USER, "right")
        right = _request(story, scene, f"the history and {counted(len(scene.results), 'result')}")
    elif scene.step == 4:
        spoken, right = text and _arrow(text, m.CODE, "left"), _reply(scene, "")
    else:
        right = m.div("padding:0 14px", m.quiet(scene.speaker), text)
    cells = m.div(
        _ROW,
        # The inner lifelines are drawn row by row, so that they can break for words.
        _lifeline(_CODE) + ("" if spoken else _lifeline(_TOOLS)),
        m.div("align-self:center;padding-left:6px;white-space:nowrap", m.quiet(str(scene.number))),
        f"<div>{left}{spoken}</div><div>{right}</div>",
    )
    return cells + (m.div(_ACROSS, m.callouts(scene.marks, 3)) if scene.marks else "")


def _arrow(html: str, colour: str, towards: str, line: str = "solid") -> str:
    behind = "left" if towards == "right" else "right"
    head = m.div(
        f"position:absolute;bottom:-6px;{towards}:-5px;border:5px solid transparent;"
        f"border-{behind}:9px solid {colour}"
    )
    box = f"position:relative;padding:4px 14px;border-bottom:2px {line} {colour}"
    return m.div(box, html, head)


def _with_tools(story: Story, scene: Scene) -> str:
    # An imported error does not say whether its tool ran.
    ran = [
        tie
        for tie in scene.results
        if tie.result
        and tie.number
        and (
            tie.result.trace.started is not None or not tie.result.is_error or not story.chat.source
        )
    ]
    results = _listed(scene.results, _result, lambda tie: tie.flags)
    if ran:
        body = _arrow(f"{m.quiet('runs')} {m.labels(ran)}", m.CODE, "left")
        body += _arrow(results, m.TOOLS, "right")
    else:
        body = m.div("padding:0 14px", m.quiet("no tool runs"), results)
    return m.div(f"margin-left:{100 * (_TOOLS - _USER) / (_CODE - _USER):g}%", body)


def _request(story: Story, scene: Scene, what: str) -> str:
    is_last = scene.number == story.last
    if not is_last and story.scene(scene.number + 1).turn.role != "assistant":
        return ""
    words = f"{m.step_tag(scene.step)}<b>{'To send:' if is_last else 'Sends'}</b> {what}"
    return _arrow(words, m.CODE, "right", line="dashed" if is_last else "solid")


def _reply(scene: Scene, html: str) -> str:
    return _arrow(
        f"{m.step_tag(scene.step)}<b>{scene.action.capitalize()}</b>{html}", m.MODEL, "left"
    )


def _call(tie: Tie) -> str:
    name, arguments = m.esc(tie.call.name, 80), m.esc(tie.call.arguments, 100)
    return f"{m.label(tie)} <b>{name}</b>{m.state(tie)} {arguments}"


def _result(tie: Tie) -> str:
    text = tie.result.content if tie.result else ""
    text = text.removeprefix(ERROR_PREFIX) if "error" in tie.flags else text  # the flag says it
    return f"{m.label(tie)}{m.flags(tie)} {m.esc(text, 120)}"


def _listed(ties: list[Tie], line: Callable[[Tie], str], unusual: Callable[[Tie], object]) -> str:
    """The first few, in order. Any that need attention get a place before the others."""
    shown = ties
    if len(ties) > _LISTED + 1:
        chosen = {id(tie) for tie in sorted(ties, key=lambda tie: not unusual(tie))[:_LISTED]}
        shown = [tie for tie in ties if id(tie) in chosen]
    style = f"{m.MONO};margin:4px 0;padding-left:27px;text-indent:-27px"
    lines = "".join(f'<div class="tcl-gist" style="{style}">{line(tie)}</div>' for tie in shown)
    rest = len(ties) - len(shown)
    return lines + (m.quiet(f"and {rest:,} more") if rest else "")
