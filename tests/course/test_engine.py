import asyncio
from copy import copy

import openai
import pytest

from toolkit import ToolkitError, course
from toolkit.course import Exercise, Wrong, expect


@pytest.fixture
def doubling(request):
    return Exercise(
        name=f"99_{request.node.name}",  # hints are counted by name
        work="double",
        cases={
            "two": lambda double: expect(double(2) == 4, "2 should give 4."),
            "three": lambda double: expect(double(3) == 6, "You <b>squared</b> it."),
        },
        hints=("First.", "Second."),
        solution="def double(n): return 2 * n",
        starter="def double(n): return n",
        seconds=0.3,
    )


def verdict(exercise, body):
    return exercise.check(exercise.load(f"def double(n):\n    {body}"))


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        ("return n + n", "passed", "Passed: three"),
        ("pass", "not_attempted", "Edit `double`"),
        ("raise NotImplementedError", "not_attempted", "Edit `double`"),
        ("return n  # only a comment is new", "not_attempted", "Edit `double`"),
        ("print('given', n); raise NotImplementedError", "not_attempted", "given 2"),
        ("print('given', n); return 2 * n", "passed", "given 3"),
        ("return n * n", "wrong", "case 2 of 2"),
        ("return n / 0", "wrong", "`return n / 0` raised ZeroDivisionError"),
        ("raise SystemExit", "wrong", "tried to exit"),
        ("while True: pass", "wrong", "endless loop"),
        (
            "while True:\n        try: n += 1\n        except BaseException: pass",
            "wrong",
            "endless",
        ),
    ],
)
def test_the_verdict_names_what_happened(doubling, body, status, says):
    card = verdict(doubling, body)
    assert card.status == status
    assert says in repr(card)


def test_work_from_a_file_has_its_line_named(doubling):
    def double(n):
        return {}[n]

    assert "`return {}[n]` raised KeyError: 2" in repr(doubling.check(double))


def test_half_finished_data_is_told_what_is_left(doubling):
    assert "Replace each `...`" in repr(doubling.check({"a": 1, "b": ...}))


def test_a_flood_of_printing_is_cut_short(doubling):
    assert len(repr(verdict(doubling, "while True: print('again')"))) < 500


def test_a_mistake_is_shown_as_text(doubling):
    assert "You &lt;b&gt;squared" in verdict(doubling, "return n * n")._repr_html_()


def test_a_check_sends_no_live_request(doubling):
    client = openai.OpenAI(base_url="http://127.0.0.1:9/v1", api_key="unused")
    assert "live request" in repr(doubling.check(lambda _: client.models.list()))


def test_hints_come_one_at_a_time_and_then_the_solution(doubling):
    first, second, third = (repr(doubling.hint()) for _ in range(3))
    assert ("First." in first, "Second." in first, "Second." in second) == (True, False, True)
    assert third == second
    assert "2 * n" in repr(doubling.solution())


@pytest.mark.parametrize(("name", "advice"), [("09_fould", "09_fold"), ("fold", "09_fold")])
def test_an_unknown_exercise_gets_the_choices(name, advice):
    with pytest.raises(ToolkitError, match=advice):
        course.exercise(name)


def test_hints_advance_when_the_cell_makes_its_exercise_again(doubling):
    assert [copy(doubling).hint().title for _ in range(2)] == ["Hint 1 of 2", "Hint 2 of 2"]


def test_the_red_card_mentions_hints(doubling):
    assert "`.hint()`" in repr(verdict(doubling, "return n * n"))


def test_a_lost_name_gets_the_way_back_from_a_restart(doubling):
    assert "Run All Above" in repr(verdict(doubling, "return FACTOR * n"))
    for own_mistake in ("return null", "total += n"):
        said = repr(verdict(doubling, own_mistake))
        assert "raised" in said
        assert "Run All Above" not in said


def test_work_that_is_half_written_is_wrong_and_not_unattempted(doubling):
    card = verdict(doubling, "if n == 2: return 4\n    raise NotImplementedError")
    assert (card.status, "`raise NotImplementedError` raised" in repr(card)) == ("wrong", True)


def test_the_exception_behind_a_mistake_is_shown(doubling):
    def guarded(double):
        try:
            double(2)
        except KeyError as error:
            raise Wrong("It must not raise.") from error

    doubling.cases = {"guarded": guarded}
    shown = repr(verdict(doubling, "return {}[n]"))
    assert "It must not raise.\nThe line `return {}[n]` raised KeyError: 2" in shown


def test_an_async_case_runs_while_a_loop_is_running(doubling):
    async def awaited(double):
        expect(await double(2) == 4, "2 should give 4.")

    async def cell(body):
        return doubling.check(doubling.load(f"async def double(n): return {body}")).status

    doubling.cases, doubling.seconds = {"awaited": awaited}, 30
    assert [asyncio.run(cell(body)) for body in ("2 * n", "n + 1")] == ["passed", "wrong"]


def test_a_slow_import_is_not_counted_against_the_work(doubling, tmp_path, monkeypatch):
    (tmp_path / "slow_sdk.py").write_text("import time; time.sleep(0.6)")
    monkeypatch.syspath_prepend(tmp_path)
    doubling.imports = ["slow_sdk"]
    assert verdict(doubling, "import slow_sdk; return 2 * n").status == "passed"


OWN = """
from toolkit.course import Exercise, expect
from .shared import carries

def case(total):
    expect(carries(total, {right}), "No.")

EXERCISES = [Exercise(name="{name}", work="total", cases={{"it": case}}, hints=[], solution="")]
"""


@pytest.mark.parametrize("name", ["17_total", "09_fold"])
def test_an_exercise_beside_the_notebook_comes_first_and_is_read_afresh(name, tmp_path):
    (tmp_path / "exercises").mkdir()
    (tmp_path / "exercises" / "unfinished.py").write_text("EXERCISES = [")
    for right in (7, 700):
        (tmp_path / "exercises" / "invoices.py").write_text(OWN.format(name=name, right=right))
        assert course.exercise(name).check(str(right)).status == "passed"
    assert course.exercise("09_endings").work == "may_run"
