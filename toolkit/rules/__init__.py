"""What each service accepts. `check` and the simulator's refusals are the same rules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolkit.rules.models import reasons as reasons
from toolkit.rules.models import request_defaults as request_defaults
from toolkit.rules.models import retirement as retirement

if TYPE_CHECKING:
    from toolkit.rules.explain import explain_strict as explain_strict
    from toolkit.rules.problems import Problem as Problem
    from toolkit.rules.problems import Problems as Problems
    from toolkit.rules.schemas import drop_strict_nulls as drop_strict_nulls
    from toolkit.rules.schemas import schema_faults as schema_faults
    from toolkit.rules.strict import make_strict as make_strict
    from toolkit.rules.verdicts import check as check
    from toolkit.rules.verdicts import error_body as error_body
    from toolkit.rules.verdicts import refusal as refusal

# Every run needs `models`. The rest is loaded on first use.
_MODULES = {
    "Problem": "problems",
    "Problems": "problems",
    "check": "verdicts",
    "drop_strict_nulls": "schemas",
    "error_body": "verdicts",
    "explain_strict": "explain",
    "make_strict": "strict",
    "refusal": "verdicts",
    "schema_faults": "schemas",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
