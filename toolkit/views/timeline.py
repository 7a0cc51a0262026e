"""When each call of a batch ran, and for how long."""

from toolkit.formats.values import Trace
from toolkit.views import markup as m
from toolkit.views.scenes import Tie
from toolkit.views.story import Story
from toolkit.views.words import counted

_BARS = 128


def timeline_view(story: Story, number: int) -> str:
    """The batch that turn `number` asks for or holds; otherwise the nearest one before it."""
    batches = [
        scene
        for scene in story.scenes
        if any(result.trace.started is not None for result in scene.turn.results)
    ]
    if not batches:
        return m.aside("No timings: no tool has run, or its results were imported or edited.")
    reach = number + bool(story.scene(number).calls)
    scene = next((batch for batch in reversed(batches) if batch.number <= reach), batches[0])
    traces = [result.trace for result in scene.turn.results]
    spans = [(t.started + t.seconds, t.seconds) for t in traces if t.started is not None]
    title = m.heading(
        f"Turn {scene.number}: {counted(len(traces), 'call')}",
        f"batch {sum(batch.number <= scene.number for batch in batches):,} of {len(batches):,}",
    )
    whole = max(1e-6, *(end for end, _ in spans))
    summary = f"The batch took <b>{duration(whole)}</b>."
    if len(spans) > 1:
        summary += f" Its calls add up to <b>{duration(sum(took for _, took in spans))}</b>."
    if limits := sorted({trace.timeout for trace in traces if trace.timeout}):
        summary += f" Each may take up to {' or '.join(map(duration, limits))}."
    rows = [
        _row(tie, trace, whole) for tie, trace in zip(scene.results[:_BARS], traces, strict=False)
    ]
    ticks = (m.quiet(text) for text in ("0", duration(whole / 2), duration(whole)))
    axis = m.div(
        f"display:flex;justify-content:space-between;border-top:1px solid {m.LINE}", *ticks
    )
    grid = (
        "display:grid;grid-template-columns:fit-content(36%) 1fr auto;gap:3px 12px;margin-top:8px"
    )
    chart = m.div(f"{grid};align-items:center", *rows, "<div></div>", axis)
    return title + summary + chart + m.more(traces, _BARS, "call")


def _row(tie: Tie, trace: Trace, whole: float) -> str:
    name = m.div(
        f"{m.MONO};white-space:nowrap;overflow:hidden;text-overflow:ellipsis",
        f"{m.label(tie)} <b>{m.esc(tie.call.name, 80)}</b> {m.esc(tie.call.arguments, 80)}",
    )
    if trace.started is None:
        return f"{name}{m.quiet('did not run')}<div>{m.flags(tie)}</div>"
    colour = m.colour_of(tie)
    place = (
        f"margin-left:{100 * trace.started / whole:.1f}%;width:{100 * trace.seconds / whole:.1f}%"
    )
    fill = f"background:{colour}"
    if trace.timed_out:
        fill = f"background:{colour}55;border-right:4px solid {m.RED};box-sizing:border-box"
    bar = m.div(f"{place};{fill};min-width:2px;height:16px;border-radius:3px")
    tag = m.solid("timed out", m.RED, 9) if trace.timed_out else m.flags(tie)
    track = m.div(f"background:{m.WASH};border-radius:3px", bar)
    return f"{name}{track}<div>{duration(trace.seconds)} {tag}</div>"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{round(seconds, 2):,g} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.01 else 1}f} ms"
