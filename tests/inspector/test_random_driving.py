"""Press at random, often on a stale screen. After each press, every view agrees with the chat."""

import random
import re
from collections import Counter

import pytest
from driving import Screen
from helpers import APIS, assert_sendable
from showing import words

from toolkit import Model, Registry, check, sim
from toolkit.views.outline import Outline
from toolkit.views.panes import draw


def press_something(screen, rng, fresh):
    for field in screen.page.select("input[type=text], textarea"):
        if rng.random() < 0.8:
            is_arguments = field.name == "textarea" and "arguments:" in field["data-key"]
            screen._drafts[field["data-key"]] = f'{{"item":"{fresh}"}}' if is_arguments else fresh
    if rng.random() < 0.15:
        menu = rng.choice(screen.page.select("[data-acts]"))
        menu["chosen"] = rng.choice(menu.select("option"))["value"]
        screen.send(menu["name"], menu["chosen"])
        return
    changing = [button.text for button in screen.page.select("button[data-key]")]
    looking = [label for label in screen.buttons() if label != "Save page"]
    pool = rng.choices([changing or looking, looking, ["What if", "Play the model"]], [7, 2, 1])[0]
    screen.press(rng.choice(pool))


def assert_views_agree(screen):
    chat, number = screen.chat, screen.inspector.turn
    outline = Outline(chat)
    if not outline.last:
        return
    live = words(screen.inspector._screen.html)
    assert f"Turn {number} of {outline.last}" in live
    assert f"{len(chat.calls)} call" in live
    assert chat.status.replace("_", " ") in live
    assert chat.status.replace("_", " ") in words(screen.inspector._screen.still["html"])
    found = [one.rule for turn in outline.turns for one in turn.annotations if one.rule]
    assert sorted(found) == sorted(problem.rule for problem in check(chat))

    turn = outline.turn(number)
    shown = {
        name: words(draw(name, outline, number, "live"))
        for name in ("overview", "turns", "json", "formats", "timeline")
    }
    said = " ".join(map(str, chat.messages[turn.said.start : turn.said.stop]))
    for name in ("overview", "turns", "json", "formats"):
        in_view = set(re.findall(r"word\d+", shown[name]))
        in_chat = set(re.findall(r"word\d+", str([chat.messages, chat.settings, chat.system])))
        assert in_view <= in_chat, name
        if name != "overview":  # which shortens what it shows
            assert set(re.findall(r"word\d+", said)) <= in_view, name
    if turn.results:
        asked = [call.id for call in outline.turn(number - 1).said.calls]
        answered = [result.call_id for result in turn.said.results]
        assert answered == sorted(answered, key=asked.index)
        ran = [call.label for call in turn.results if call.result.trace.started is not None]
        assert (f"runs {' '.join(ran)} " if ran else "no tool runs") in shown["overview"]
        assert shown["timeline"].count("did not run") == len(turn.results) - len(ran)
    assert_sendable(chat)


@pytest.mark.parametrize("seed", range(3))
def test_all_views_agree_after_every_action(seed):
    rng, paid = random.Random(seed), Counter()

    def stock(item: str) -> str:
        """Count an item."""
        return f"4 {item}"

    def order(item: str) -> str:
        """Order an item."""
        paid[item] += 1
        return f"Ordered {item}"

    def reply(results):
        calls = [sim.call(rng.choice(["stock", "order"]), item=f"part{rng.random()}") for _ in "ab"]
        return rng.choice([calls, calls, calls[:1], "Done.", sim.cut_off("There")])

    tools = Registry([stock])
    tools.add(order, approval=True)
    screen = Screen(model=Model(APIS[seed % 3], script=[sim.forever(reply)]), tools=tools)
    for step in range(50):
        screen.is_frozen = rng.random() < 0.2
        press_something(screen, rng, f"word{step}")
        notices = [notice.title for notice in screen.inspector._controls.notices]
        assert all(title == "Not done" or title.endswith(" failed") for title in notices), notices
        assert_views_agree(screen)
    # Each run of the tool that needs approval is in some branch, with timings of its own.
    results = [result for chat in screen.inspector.branches.values() for result in chat.results]
    runs = {r.trace for r in results if r.content.startswith("Ordered") and r.trace.seconds}
    assert len(runs) == paid.total()
    assert len(screen.inspector.branches) > 1 or screen.chat.exchanges
