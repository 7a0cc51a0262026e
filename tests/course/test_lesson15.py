import inspect
import json

import nbformat
import pytest
from lesson_checks import NOTEBOOKS, altered, assert_rejected

from toolkit import ToolError, course

CHARTING = course.exercise("15_chart")
MIXING = course.exercise("15_mixed_reply")
TEXT = """f"The bars, from the left: {', '.join(bars)}\""""
GUARD = "not values or len(labels) != len(values)"


def test_the_check_has_the_lessons_own_chart_helper():
    helper = CHARTING.load(CHARTING.source).__globals__["bar_chart"]
    lesson = nbformat.read(NOTEBOOKS / "15_beyond_text.ipynb", as_version=4)
    assert inspect.getsource(helper).strip() in [cell.source for cell in lesson.cells]


@pytest.mark.parametrize(
    "text",
    [
        "dict(zip(labels, values))",
        'f"Labels: {labels}. Values: {values}."',
        "str(sorted(zip(values, labels)))",
        '"; ".join(f"{n}. {a.title()} ${b:.2f}" for n, (a, b) in enumerate(zip(labels, values)))',
        "*bars",
    ],
)
def test_other_ways_to_give_the_figures_pass(text):
    assert altered(CHARTING, TEXT, text).status == "passed"


def with_matplotlib(labels, values):
    figure = pytest.importorskip("matplotlib.figure").Figure(figsize=(2, 1))
    figure.subplots().bar(labels, values)
    return figure


def with_pil(labels, values):
    picture = pytest.importorskip("PIL.Image").new("RGB", (10 * len(labels), 200))
    for place, value in enumerate(values):
        picture.paste("blue", (10 * place, 199 - int(value / 10), 10 * place + 8, 200))
    return picture


@pytest.mark.parametrize("draw", [with_matplotlib, with_pil])
def test_a_library_may_draw_it(draw):
    draw(["a"], [1])  # skips the test where the library is missing

    def draw_chart(labels, values):
        if not 0 < len(labels) == len(values):
            raise ToolError("One value for each label, please.")
        return draw(labels, values), json.dumps(dict(zip(labels, values, strict=True)))

    assert CHARTING.check(draw_chart).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ("bar_chart(values)", "str(bar_chart(values))", "0 pictures"),
        ("bar_chart(values)", "bar_chart(values), bar_chart([1, 2])", "2 pictures"),
        ("bar_chart(values)", "bar_chart([1, 2, 3])", "The picture is the same"),
        (TEXT, '"A chart."', "The text should give"),
        (TEXT, "str(labels)", "The text should give"),
        (TEXT, "*bars, __import__('base64').b64encode(bar_chart(values)).decode()", "base64"),
        ("zip(labels, values)", "zip(labels, values[::-1])", "the wrong value"),
        (GUARD, "len(labels) != len(values)", "Raise `ToolError`"),
        (GUARD, "not values or len(labels) > len(values)", "Raise `ToolError`"),
        (GUARD, "not all(values) or len(labels) != len(values)", "It should draw"),
        ("raise ToolError", "raise ValueError", "Raise `ToolError`"),
    ],
)
def test_a_chart_that_does_not_arrive_is_named(old, new, naming):
    assert_rejected(altered(CHARTING, old, new), naming)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"content": reply.content', '"content": [b.model_dump() for b in reply.content]'),
        ('{"role": "assistant", "content": reply.content}', "reply.to_param()"),
        ('"content": output', '"content": [{"type": "text", "text": output}]'),
        ('"content": output', '"content": __import__("json").dumps(output)'),
        ('"content": results', '"content": results[::-1]'),
        ('request | {"messages": messages}', "request.update(messages=messages) or request"),
        ('{"messages": messages}', '{"messages": messages, "container": None}'),
    ],
)
def test_other_ways_to_follow_up_pass(old, new):
    assert altered(MIXING, old, new).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ('== "end_turn"', '!= "tool_use"', "`pause_turn`"),
        ('== "end_turn"', '== "stop"', "return `None`"),
        ('block.type == "tool_use"', '"tool_use" in block.type', "KeyError"),
        (
            '"content": reply.content',
            '"content": [b for b in reply.content if "server" not in b.type]',
            "the provider's own blocks",
        ),
        ("if results:", "if True:", "add no message"),
        ('"content": results', '"content": results[:1]', "Answer every"),
        (
            '"content": results',
            '"content": [*results, {"type": "text", "text": "Go on."}]',
            "nothing but results",
        ),
        ('"content": output', '"content": functions[block.name](**block.input)', "once"),
        ('request | {"messages": messages}', '{"messages": messages}', "Keep the request's"),
        ("reply.container.id", "reply.container", "`container` should be"),
        ("if reply.container:", "if reply.container and results:", "`container` should be"),
        ("reply.container.id", '"container_simulated"', "`container` should be"),
        (
            'following["container"] = reply.container.id',
            'following.setdefault("container", reply.container.id)',
            "`container` should be",
        ),
    ],
)
def test_a_wrong_follow_up_is_named(old, new, naming):
    assert_rejected(altered(MIXING, old, new), naming)
