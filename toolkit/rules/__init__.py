"""What each service accepts. `check` and the simulator's refusals are the same rules."""

from toolkit.rules.explain import explain_strict
from toolkit.rules.models import reasons, request_defaults, retirement
from toolkit.rules.nulls import drop_strict_nulls
from toolkit.rules.problems import Problem, Problems
from toolkit.rules.schemas import schema_faults
from toolkit.rules.strict import make_strict
from toolkit.rules.verdicts import check, error_body, refusal

__all__ = [
    "Problem",
    "Problems",
    "check",
    "drop_strict_nulls",
    "error_body",
    "explain_strict",
    "make_strict",
    "reasons",
    "refusal",
    "request_defaults",
    "retirement",
    "schema_faults",
]
