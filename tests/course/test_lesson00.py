import pytest
from lesson_checks import assert_rejected

from toolkit import course

ASKING = course.exercise("00_change_the_question")


@pytest.mark.parametrize(
    "question",
    [
        "Is api-7d9f in the default namespace healthy? And what's the weather in Paris?",
        "What is the weather in Oslo, and is the pod default/api-7d9f running?",
        "Weather in Oslo? Status of default/api-7d9f?",
        "weather in Sydney and status of pod api-7d9f in namespace default",
        "What is the weather in Oslo and the status of the pod api-7d9f in the default namespace?",
        "Give me the weather in London and the status of `api-7d9f` in the `default` namespace.",
    ],
)
def test_other_wordings_pass(question):
    assert ASKING.check(question).status == "passed"


@pytest.mark.parametrize(
    ("question", "naming"),
    [
        ("What is the weather in Rome?", "`get_pod_status` was not called"),
        ("Is api-7d9f in the default namespace healthy?", "name a city"),
        ("What is the weather in Rome, and is pod api-7d9f running?", "its namespace"),
        ("What is the weather in Atlantis?", "Known cities"),
        (
            "What is the weather in Rome, and is pod worker-5c2a in the default namespace running?",
            "another pod",
        ),
        (42, "as text"),
    ],
)
def test_a_mistake_is_named(question, naming):
    assert_rejected(ASKING.check(question), naming)
