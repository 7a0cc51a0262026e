"""Moving the parameters of a docstring, in Google, NumPy or reST style, into a schema."""

import re
from collections.abc import Collection

from toolkit.formats.jsontext import Json

_MORE = r"(?:\n*(?P=indent)[ \t]+.*\n)*"  # an entry's further lines, which are indented deeper
# For each style: a section, as its heading and its body, and one entry in that body.
_STYLES = [
    (
        r"^((?:Args|Arguments|Parameters|Params|Attributes): *\n)((?:\n*[ \t]+.*\n)+)",
        rf"^(?P<indent>[ \t]+)(?P<names>\w+)(?: *\(.*?\))? *:(?P<text>.*\n{_MORE})",
    ),
    (
        r"^((?:Other )?Parameters *\n-+ *\n)((?:(?!.+\n-{3,} *\n).*\n)+)",
        rf"^(?P<indent>)(?P<names>\w+(?:, \w+)*)(?: *:.*)?\n(?P<text>{_MORE})",
    ),
    (
        r"^()([:@](?:.*\n)+)",
        rf"^(?P<indent>)[:@](?:(?:param|arg|key)\w* (?:[^:\n]* )?|(?P<type>type ))"
        rf"(?P<names>\w+):(?P<text>.*\n{_MORE})",
    ),
]


def move_parameters(docstring: str, properties: Json, hidden: Collection[str]) -> str:
    """Describe each of `properties`, and return the rest. Entries for `hidden` are dropped."""

    def move(entry: re.Match[str]) -> str:
        names = entry["names"].split(", ")
        if not all(name in properties or name in hidden for name in names):
            return entry[0]
        text = "" if entry.groupdict().get("type") else " ".join(entry["text"].split())
        for name in properties.keys() & names if text else ():
            known = properties[name].get("description", "")
            properties[name]["description"] = text if known in text else f"{text} {known}"
        return ""

    rest = docstring + "\n"
    for section_pattern, entry_pattern in _STYLES:
        for section in list(re.finditer(section_pattern, rest, re.MULTILINE)):
            left = re.sub(entry_pattern, move, section[2], flags=re.MULTILINE)
            rest = rest.replace(section[0], section[1] + left if left.strip() else "", 1)
    return re.sub(r"\n{3,}", "\n\n", rest).strip()
