"""The Inspector in JupyterLab under Chromium: python benchmarks/inspector.py

Both times are taken in the browser. Paint runs from starting a cell that makes an Inspector to the
first frame with its current turn. A step runs from a click on Back to the frame with the new turn.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "browser"))
from lab import Lab  # noqa: E402

SIZES, REPEATS, STEPS = (200, 2_000), 7, 20
SET_UP = f'''
from ipywidgets.widgets.widget import _instances as widgets
from toolkit import Inspector, Model, Registry, Transcript

def look_up(key: str) -> str:
    """Look up a key."""
    return key

def one_question(n):
    call = dict(type="tool_use", id=f"toolu_{{n}}", name="look_up", input=dict(key=f"key {{n}}"))
    result = dict(type="tool_result", tool_use_id=call["id"], content="A line of text. " * 12)
    contents = [f"What is under key {{n}}?", [call], [result], "It is a line of text."]
    return [dict(role=r, content=c) for r, c in zip(["user", "assistant"] * 2, contents)]

model, tools = Model("anthropic"), Registry([look_up])
chats = {{
    size: Transcript.from_messages([m for n in range(size // 4) for m in one_question(n)])
    for size in {SIZES}
}}
inspector = Inspector(chats[{SIZES[0]}], model, tools)
'''
# Milliseconds from an action until a frame has been drawn with a new current turn.
TIMED = """async action => {
    const frame = () => new Promise(requestAnimationFrame);
    const now = () => document.querySelector('.tcl .tcl-now');
    const back = [...document.querySelectorAll('.tcl button')].find(b => /Back/.test(b.innerText));
    const before = now(), start = performance.now();
    if (action === 'paint') jupyterapp.commands.execute('notebook:run-cell');
    else back.click();
    while (!now()?.offsetHeight || now() === before) {
        if (performance.now() - start > 60000) throw new Error('The Inspector did not ' + action);
        await frame();
    }
    await new Promise(drawn => setTimeout(drawn));
    return performance.now() - start;
}"""


def measure(lab: Lab, page, size: int) -> tuple[int, float, float]:
    """Widgets alive, one paint, and the median step."""
    lab.run_cell(page, "inspector.close()")
    lab.command(page, "notebook:clear-all-cell-outputs")
    lab.add_cell(page, f"inspector = Inspector(chats[{size}], model, tools)\ninspector")
    page.wait_for_timeout(500)  # for the last Inspector to be taken down
    paint = page.evaluate(TIMED, "paint")
    step = median(page.evaluate(TIMED, "step") for _ in range(STEPS))
    count = lab.run_cell(page, "len(widgets)").locator(".jp-OutputArea-output pre")
    return int(count.text_content()), paint, step


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        page = lab.open(lab.write("benchmark.ipynb", SET_UP))
        lab.run_all(page)
        measure(lab, page, SIZES[0])  # the first widget on a page loads the widget library
        rounds = [[measure(lab, page, size) for size in SIZES] for _ in range(REPEATS)]
    print(f"Medians of {REPEATS} runs\n\n| Messages | Widgets | Paint, ms | Step, ms |")
    print("|--:|--:|--:|--:|")
    for size, runs in zip(SIZES, zip(*rounds, strict=True), strict=True):
        count, paint, step = map(median, zip(*runs, strict=True))
        print(f"| {size:,} | {count} | {paint:.0f} | {step:.0f} |")
