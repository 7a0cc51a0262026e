"""Ask questions under several variants, and measure what the model did. See docs/experiments.md."""

from toolkit.experiments.rows import Question, Variant
from toolkit.experiments.runner import experiment
from toolkit.experiments.summary import plot, rates

__all__ = ["Question", "Variant", "experiment", "plot", "rates"]
