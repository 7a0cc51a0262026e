import nbformat
import pytest
from lesson_checks import NOTEBOOKS, altered, assert_rejected, verdict

from toolkit import course, sim, watch

REPAIRING = course.exercise("16_repair")
PINNING = course.exercise("16_regression")
KEY = "(call.name, call.arguments)"
ERROR = 'f"Error: {error}"'
FAULTS = [
    ("if not calls:", "if response.output_text:"),
    (KEY, "call.name"),
    (ERROR, '"null"'),
]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (KEY, "call.name + call.arguments"),
        (KEY, "(call.name, *sorted(call.arguments.strip('{}').split(', ')))"),
        (ERROR, 'f"Error in {call.name}: {error!r}. Tell the customer."'),
        ("extend(response.output)", "extend(item.to_dict() for item in response.output)"),
        ("json.dumps(output)", "json.dumps(output, indent=2, sort_keys=True)"),
        ("input=history", 'input=history, instructions="Be brief."'),
    ],
)
def test_other_repairs_pass(old, new):
    assert altered(REPAIRING, old, new).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        (*FAULTS[0], "The first reply with no calls"),
        (*FAULTS[1], "own output"),
        (*FAULTS[2], "Start it with `Error`"),
        (KEY, "call.arguments", "own output"),
        (KEY, "call.call_id", "Run it once"),
        (ERROR, '"Error: that did not work."', "the exception's message"),
        (ERROR, f"json.dumps({ERROR})", "Start it with `Error`"),
        ("except Exception", "except (ValueError, LookupError)", "StationError"),
        ("done = {}", "done = vars(help_desk).setdefault(id(history), {})", "own output"),
        ("for call in calls:", "done = {}\n        for call in calls:", "Run it once"),
        ("history.append({", "history = list(history)\n    history.append({", "`history` itself"),
        ("json.dumps(output)", "str(output)", "as JSON"),
        ("range(6)", "range(10)", "The limit is 6"),
    ],
)
def test_a_fault_that_is_left_or_added_is_named(old, new, naming):
    assert_rejected(altered(REPAIRING, old, new), naming)


def test_the_starter_is_the_solution_with_the_three_faults():
    for fixed, faulty in [*FAULTS[:2], (ERROR, "json.dumps(None)")]:
        assert fixed in REPAIRING.source and fixed not in REPAIRING.starter
        assert faulty in REPAIRING.starter


def test_a_test_made_of_the_lessons_tickets_passes():
    cells = nbformat.read(NOTEBOOKS / "16_someone_elses_agent.ipynb", as_version=4).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    first = next(n for n, source in enumerate(code) if "def find_order" in source)
    lesson = "\n".join([code[0].replace("course.begin()", ""), *code[first:-2]])
    test = """
def test_help_desk(agent):
    assert reproduce(agent, stalled).answer == "Status: open."
    assert reproduce(agent, mixed_up).answer == "Status: shipped and open."
    assert reproduce(agent, false_promise).answer.startswith("Sorry")
"""
    assert verdict(PINNING, lesson + test).status == "passed"


def test_one_conversation_may_cover_all_three():
    def test_help_desk(agent):
        calls = [sim.call("halve", number=number) for number in (8, 6, "x")]

        def halve(number):
            return number / 2

        with watch() as runs:
            agent(sim.openai_client([["Wait.", *calls], "Done."]), {"halve": halve}, [], "Go.")
        if [result.content[:5] for result in runs[0].results] != ["4.0", "3.0", "Error"]:
            pytest.fail("The results are wrong.")

    assert PINNING.check(test_help_desk).status == "passed"


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ('["Let me look.", find("kettle")]', 'find("kettle")', "both text and a call"),
        ('[find("kettle"), find("scales")]', 'find("scales")', "two different arguments"),
        ('"We sell no such thing." in ', "", "whose tool raises"),
        ('"We sell no such thing." in', '"Error: We sell no such thing." ==', "only has to start"),
        ('"scales" in', '"grinder" in', "an agent that is correct"),
        ('assert "kettle" in', 'return "kettle" in', "whatever it printed or returned"),
    ],
)
def test_a_gap_in_the_test_is_named(old, new, naming):
    assert_rejected(altered(PINNING, old, new), naming)
