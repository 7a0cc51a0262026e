"""The stand-in on the tools and questions in `questions/`, which are made up and model-labelled."""

from pathlib import Path

import pytest
from score_questions import cases, play

FOLDER = Path(__file__).parent / "questions"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.txt")), ids=lambda path: path.stem)
def test_questions(path):
    for case in cases(path):
        for question, mark, outcome, happened in play(case):
            assert outcome == {"=": "right", "~": "asked", "!": "wrong"}[mark], (question, happened)
