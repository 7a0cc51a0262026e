import openai
import pytest

from toolkit import ToolkitError, course
from toolkit.course import Exercise, expect


@pytest.fixture
def doubling():
    return Exercise(
        name="99_double",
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
