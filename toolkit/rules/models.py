"""What is known about each model. The facts are in `models.toml`."""

import re
import tomllib
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from toolkit.formats.jsontext import Json, as_dict, as_text


class Traits(NamedTuple):
    names: Sequence[str] = ()
    reasons: str = "never"
    refuses: Sequence[str] = ()
    may_refuse: Sequence[str] = ()
    binds_thinking: str = "no"


def load_table(name: str) -> Json:
    path = Path(__file__).parent / "data" / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


FACTS = load_table("models")
MODELS = {name: Traits(**row) for row in FACTS["models"] for name in row["names"]}
_SHUTDOWNS = {name: day for day, names in FACTS["shutdowns"].items() for name in names}
_SNAPSHOT = r"-(\d{4}-?\d\d-?\d\d|latest)$"


@lru_cache(maxsize=256)
def family(model: str) -> str:
    """The vendor's own name for a model, without a snapshot's date or a reseller's additions."""
    name = model.rpartition("/")[2]  # OpenRouter's openai/, and the paths of Vertex and Bedrock
    name = re.sub(r"^([a-z-]+\.)?(openai|anthropic)\.", "", name)  # Bedrock's us.anthropic.
    name = re.sub(r"(-v\d+)?([:@].*)?$", "", name)  # -v1:0, @20251001, :free
    name = re.sub(_SNAPSHOT, "", name)
    return name.replace(".", "-") if name.startswith("claude") else name


def traits(model: str) -> Traits:
    return MODELS.get(family(model), Traits())


def retirement(model: str) -> date | None:
    """The vendor's shutdown date. For a model dropped without one, the day it was found gone."""
    name = re.sub(_SNAPSHOT, "", model)  # not `family`: a reseller sets its own dates
    if day := _SHUTDOWNS.get(model) or _SHUTDOWNS.get(name):
        return date.fromisoformat(day)
    return FACTS["checked"] if re.fullmatch(FACTS["delisted"], name) else None


def request_defaults(api: str, model: str) -> Json:
    """What a request must add for this model to take function tools."""
    known = traits(model)
    if api == "openai-chat" and known.reasons == "by default" and "chat tools" in known.refuses:
        return {"reasoning_effort": "none"}
    return {}


def formats_without_tools(model: str) -> list[str]:
    """The formats on which this model refuses function tools, whatever the request's settings."""
    known = traits(model)
    return ["openai-chat"] if known.reasons == "always" and "chat tools" in known.refuses else []


def binds_thinking(model: str) -> bool:
    """Whether an edit to the system prompt, tools or history makes later thinking blocks stale."""
    return traits(model).binds_thinking != "no"


def reasons(request: Json) -> bool:
    """Whether the reply to this request, in any format, has reasoning or thinking."""
    asked = (
        request.get("reasoning_effort")
        or as_dict(request.get("reasoning")).get("effort")
        or as_dict(request.get("thinking")).get("type")
    )
    habit = traits(as_text(request.get("model"))).reasons
    if habit != "always" and asked:
        return asked not in ("none", "disabled", "between_tools")
    return habit in ("by default", "always")
