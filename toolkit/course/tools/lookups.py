"""Tools that look one thing up. A miss says what would have been found."""

import re
import unicodedata
from typing import Any, Literal

from toolkit.course.tools.tables import read_table
from toolkit.errors import ToolError

_ABN_WEIGHTS = (10, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19)


def get_current_weather(
    city: str, unit: Literal["celsius", "fahrenheit"] = "celsius"
) -> dict[str, Any]:
    """Get the current weather in one city: temperature, conditions and humidity.

    Use it when the user asks how warm, cold or wet a place is now. It has no forecasts.

    Args:
        city: The city's name in English, without its country, such as "London".
        unit: The temperature scale.
    """
    if unit not in ("celsius", "fahrenheit"):
        raise ToolError(f"Unknown unit {unit!r}. Valid units: celsius, fahrenheit.")
    rows = read_table("weather", "city", "celsius", "condition", "humidity")
    row = next((row for row in rows if _folded(row["city"]) == _folded(city)), None)
    if row is None:
        cities = ", ".join(row["city"] for row in rows)
        raise ToolError(f"No weather for {city!r}. Known cities: {cities}.")
    celsius = float(row["celsius"])
    return {
        "city": row["city"],
        "temperature": round(celsius if unit == "celsius" else celsius * 9 / 5 + 32),
        "unit": unit,
        "condition": row["condition"],
        "humidity": round(float(row["humidity"].removesuffix("%"))),
    }


def get_pod_status(namespace: str, name: str) -> str:
    """Get the status of one Kubernetes pod, such as Running or CrashLoopBackOff.

    Use it when the user asks whether a pod is running or healthy.

    Args:
        namespace: The namespace that the pod runs in, such as "default".
        name: The pod's full name, with its suffix, such as "web-1a2b".
    """
    rows = read_table("pods", "namespace", "name", "status")
    pods = {row["name"]: row["status"] for row in rows if row["namespace"] == namespace}
    if not pods:
        namespaces = ", ".join(dict.fromkeys(row["namespace"] for row in rows))
        raise ToolError(f"Namespace {namespace!r} not found. Known namespaces: {namespaces}.")
    if name not in pods:
        raise ToolError(f"Pod {name!r} not found. Pods in {namespace}: {', '.join(pods)}.")
    return pods[name]


def check_abn(abn: str) -> dict[str, str]:
    """Check an Australian Business Number (ABN): who holds it, and whether it is active.

    Use it when the user gives an ABN. It cannot search by business name.

    Args:
        abn: The ABN's 11 digits. Spaces are allowed.
    """
    digits = "".join(str(abn).split())
    if not re.fullmatch(r"[0-9]{11}", digits):
        raise ToolError(f"{abn!r} is not an ABN, which has exactly 11 digits. Ask the user for it.")
    # The rule: take 1 from the first digit; the weighted sum then divides by 89.
    weighted = sum(int(d) * weight for d, weight in zip(digits, _ABN_WEIGHTS, strict=True))
    if (weighted - _ABN_WEIGHTS[0]) % 89:
        raise ToolError(f"{abn!r} fails the ABN checksum. Ask the user to check each digit.")
    rows = read_table("abn_register", "abn", "entity", "status", "state")
    for row in rows:
        if "".join(row["abn"].split()) == digits:
            return row
    raise ToolError(
        f"{abn!r} has a correct checksum but is not in this sample register, which holds only "
        f"{', '.join(row['abn'] for row in rows)}. Tell the user; those are other businesses."
    )


def _folded(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if letter.isalnum())
