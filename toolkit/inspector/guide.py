"""The strip that says where a run stands among the four steps, and who acts next."""

from toolkit.views.narration import STEPS, next_move
from toolkit.views.story import Story


def guide(story: Story, number: int) -> str:
    move = next_move(story, number)
    now = story.scene(number).step if story.last else 0
    cells = "".join(
        f'<li class="tcl-step tcl-{"code" if step % 2 else "model"}'
        + (
            ' tcl-lit" aria-current="step"'
            if step == now
            else ' tcl-due"'
            if step in move.steps
            else '"'
        )
        + f"><b>{step}</b><span>{words}</span></li>"
        for step, words in STEPS.items()
    )
    return f'<ol>{cells}</ol><p class="tcl-next"><b>{move.headline}</b> {move.why}</p>'
