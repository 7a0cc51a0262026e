"""What the model is given, and nothing else: no function, no traceback, no note of ours."""

from toolkit.render import markup as m
from toolkit.render.cards import content, framed, placed, unread
from toolkit.render.scenes import Scene, Tie
from toolkit.render.story import Limits, Story
from toolkit.turns import Definition, Result

_TOOLS = 128
_SPEAKERS = {"assistant": "You, the model", "tool": "Results"}


def seen_view(story: Story, tools: list[Definition], number: int, live: bool) -> str:
    turns = "".join(
        m.aside(part)
        if isinstance(part, str)
        else placed(part, number if live else None, _turn(part))
        for part in story.page(number)
    )
    offered = "".join(map(m.definition, tools[:_TOOLS])) + m.more(tools, _TOOLS, "tool")
    return m.columns(
        [
            m.heading("The history you are sent") + (turns or m.aside("Ask a question to begin.")),
            m.heading("The tools you are offered") + (offered or m.aside("None.")),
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
