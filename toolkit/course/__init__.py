"""What the lessons share: their opening line, their data folder and their exercises."""

from toolkit.course.contain import Wrong
from toolkit.course.engine import Exercise, exercise, expect
from toolkit.course.folder import DATA
from toolkit.course.mode import begin
from toolkit.course.staging import model_that_refuses

__all__ = ["DATA", "Exercise", "Wrong", "begin", "exercise", "expect", "model_that_refuses"]
