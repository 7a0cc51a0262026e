"""What the model is given, and nothing else: no function, no traceback, no note of ours."""

from toolkit.formats.values import Definition, Result
from toolkit.views import markup as m
from toolkit.views.cards import content, framed, placed, unread
from toolkit.views.scenes import Scene, Tie
from toolkit.views.story import Limits, Story

_TOOLS = 128
_SPEAKERS = {"assistant": "You, the model", "tool": "Results"}


def seen_view(story: Story, tools: list[Definition], number: int, live: bool) -> str:
    """The history up to turn `number`: the model cannot see what comes later."""
    turns = "".join(
        m.aside(part)
        if isinstance(part, str)
        else placed(part, number if live else None, _turn(part))
        for part in story.up_to(number)
    )
    offered = "".join(map(m.definition, tools[:_TOOLS])) + m.more(tools, _TOOLS, "tool")
    return m.columns(
        [
            m.heading("The history you are sent") + (turns or m.aside("Ask a question to begin.")),
            f'<div class="tcl-offer">{m.heading("The tools you are offered")}'
            f"{offered or m.aside('None.')}</div>",
        ],
        280,
    )


def _turn(scene: Scene) -> str:
    calls = [Tie(tie.number, tie.call) for tie in scene.calls]
    results = [
        Tie(tie.number, tie.call, Result(sent.call_id, sent.content, sent.is_error))
        for tie, sent in zip(scene.results, scene.turn.results, strict=True)
    ]
    speaker = _SPEAKERS.get(scene.turn.role, scene.speaker)
    bare = Scene(scene.number, scene.turn, calls, results)
    return framed(
        scene, f"<b>{speaker}</b>{m.quiet(unread(scene))}", content(bare, Limits(text=10_000))
    )
