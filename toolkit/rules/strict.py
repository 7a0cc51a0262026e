"""Turning a schema into a provider's strict form."""

from collections import deque
from typing import Any, NamedTuple

from toolkit.errors import ToolkitError
from toolkit.formats import wire_for
from toolkit.formats.base import Wire
from toolkit.formats.flatten import ANNOTATIONS, DEFINITIONS, expand, flatten, types_of
from toolkit.formats.jsontext import Json, as_dict, as_list, dumps, plain
from toolkit.formats.schemas import resolve, steps_of
from toolkit.rules import schemas
from toolkit.rules.problems import Place, Problem, described
from toolkit.rules.schemas import COMBINERS, KEYWORDS, admits_null
from toolkit.rules.subsets import SUBSETS, judge, outside
from toolkit.settings import PROVIDERS

_LABELS = ("title", "description")
_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_OPEN = "is a mapping with free keys, and strict objects are closed. Use a list of records"
_UNTYPED = "can hold any value, and strict mode needs a type. Give it one"
_TANGLED = "combines schemas in a way that strict mode cannot express. Write it as one schema"
_MOST_NODES = 50_000


class Change(NamedTuple):
    """One step of a conversion. `local` is a constraint that the provider no longer enforces."""

    path: str
    what: str
    why: str
    local: str = ""


def strict_problems(schema: Json, wire: Wire) -> dict[Problem, Place]:
    """What the provider objects to in a strict tool with this schema, and where."""
    findings = judge(dumps(schema), wire.PROVIDER, True, True).findings
    return {problem: finding.place for problem, finding, _ in described(findings, wire)}


def make_strict(schema: Json, api: str) -> Json:
    """The strict form of a tool's schema, for one format. The input is left unchanged."""
    return Conversion(schema, wire_for(api)).schema


class Conversion:
    """Holds the strict `schema` and the `changes` that led to it, or raises `ToolkitError`."""

    def __init__(self, schema: Json, wire: Wire) -> None:
        self._root = plain(schema)
        self._wire = wire
        self._all_required = SUBSETS[wire.PROVIDER]["all_required"]
        self._title = PROVIDERS[wire.PROVIDER].title
        self._references = {"#": "#"}
        self._origins: dict[Place, str] = {}
        self._pending: deque[tuple[Place, Any, str]] = deque()
        self._nodes = 0
        self.changes: list[Change] = []
        if faults := schemas.schema_faults(self._root):
            raise ToolkitError(f"The schema is not valid. {' '.join(faults)}")
        try:
            self.schema = self._convert({"type": "object"} | self._root, "")
            while self._pending:
                (section, name), target, path = self._pending.popleft()
                self.schema.setdefault(str(section), {})[name] = self._convert(target, path)
        except RecursionError:
            raise self._impossible("", _TANGLED) from None
        self._verify()

    def _impossible(self, path: str, why: str) -> ToolkitError:
        subject = f"`{path}`" if path else "The root"
        return ToolkitError(
            f"The schema cannot be made strict for {self._title}. {subject} {why}, "
            "or turn strict off (strict=False)."
        )

    def _note(self, path: str, what: str, why: str, local: str = "") -> None:
        self.changes.append(Change(path or "(root)", what, why, local))

    def _convert(self, given: Any, path: str) -> Json:
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            raise self._impossible("", f"grows past {_MOST_NODES:,} parts. Simplify it")
        if not isinstance(given, dict):
            raise self._impossible(path, _UNTYPED)
        node = self._flattened(given, path)
        if "$ref" in node:
            return self._reference(node, path)
        moved = self._split_union(node, path)
        kinds = types_of(node)
        if "anyOf" in node:
            node["anyOf"] = [self._convert(branch, path) for branch in node["anyOf"]]
        elif not kinds:
            kinds = self._infer_type(node, path)
        if "object" in kinds:
            self._close(node, path)
        if "array" in kinds:
            self._convert_items(node, path)
        return self._described(node, moved, path)

    def _flattened(self, given: Json, path: str) -> Json:
        """A copy without `allOf`, and with `$ref` only where labels alone stand beside it."""
        node = dict(given)
        if "allOf" in node:
            self._note(path, "merged `allOf` into one schema", "strict mode limits `allOf`")
        constraints = (node.keys() & KEYWORDS) - ANNOTATIONS
        if constraints == {"allOf"} and len(node["allOf"]) == 1:
            # A reference that is only wrapped stays a reference, as it may be recursive.
            return self._flattened(as_dict(node.pop("allOf")[0]) | node, path)
        if constraints != {"$ref"}:
            node = flatten(node, self._root)
        if "allOf" in node:
            raise self._impossible(path, _TANGLED)
        for key in list(node):
            if key in DEFINITIONS:
                del node[key]
            elif key != "$ref" and (key not in KEYWORDS or key.startswith("$")):
                del node[key]
                self._note(path, f"removed `{key}`", "it does not say which values are valid")
        return node

    def _reference(self, node: Json, path: str) -> Json:
        """Each target is converted once, and kept as a definition at the root."""
        ref = node.pop("$ref")
        if (target := resolve(ref, self._root)) is None:
            raise self._impossible(path, f'refers to {ref!r}. Write it as "#/$defs/Name"')
        if ref not in self._references:
            home: Place = tuple(steps_of(ref))
            self._references[ref] = ref
            if len(home) != 2 or home[0] not in DEFINITIONS:
                home = ("$defs", f"shared_{len(self._references)}")
                self._references[ref] = f"#/$defs/{home[1]}"
                self._note(path, f"copied {ref} into `$defs`", "references must point there")
            self._origins[home] = path
            self._pending.append((home, target, path))
        labels, link = self._described(node, {}, path), {"$ref": self._references[ref]}
        if any(outside(link | labels, self._wire.PROVIDER)):
            self._note(path, "wrapped `$ref` in `anyOf`", "nothing may stand beside a reference")
            return {"anyOf": [link]} | labels
        return link | labels

    def _split_union(self, node: Json, path: str) -> dict[str, tuple[Any, str]]:
        """Leave `anyOf` alone in its node. Return a union that only adds conditions."""
        key = next((key for key in ("anyOf", "oneOf") if key in node), None)
        if key is None:
            return {}
        branches = node.pop(key)
        if "oneOf" in node:
            raise self._impossible(path, _TANGLED)
        inner = expand(branches, self._root, COMBINERS)
        named = {name for branch in inner for name in as_dict(branch.get("properties"))}
        if "properties" in node and named <= node["properties"].keys():
            return {key: (branches, f"`{key}` beside `properties`")}
        if not path:
            raise self._impossible(path, "is a choice of schemas. Move them into a property")
        if key == "oneOf":
            local = "exactly one alternative matches"
            self._note(path, "changed `oneOf` to `anyOf`", "strict mode has only `anyOf`", local)
        if shared := {name: node.pop(name) for name in list(node) if name not in ANNOTATIONS}:
            branches = [{"allOf": [shared, branch]} for branch in branches]
        node["anyOf"] = branches
        return {}

    def _infer_type(self, node: Json, path: str) -> list[str]:
        values = [node["const"]] if "const" in node else as_list(node.get("enum"))
        kinds = list(dict.fromkeys(_TYPE_NAMES.get(type(value), "") for value in values))
        kinds = kinds or ["object" if "properties" in node else "array" if "items" in node else ""]
        if "" in kinds:
            raise self._impossible(path, _UNTYPED)
        node["type"] = kinds if len(kinds) > 1 else kinds[0]
        self._note(path, f"added the type {' or '.join(kinds)}", "every value needs a type")
        return kinds

    def _close(self, node: Json, path: str) -> None:
        properties, extra = node.get("properties", {}), node.get("additionalProperties")
        bare = extra is None and path and not properties
        if bare or extra not in (None, False) or "patternProperties" in node:
            raise self._impossible(path, _OPEN)
        if extra is None:
            self._note(path, "added `additionalProperties: false`", "strict objects are closed")
        required = dict.fromkeys(node.get("required", []))
        converted = {}
        for name in {**properties, **required}:
            here = f"{path}.{name}" if path else name
            if properties.get(name) is False and name not in required:
                continue
            converted[name] = self._convert(properties.get(name), here)
            if self._all_required and name not in required:
                what, why = "made required", "no property may be left out"
                if not admits_null(properties[name], self._root):
                    converted[name] = _nullable(converted[name])
                    what, why = f"{what} and nullable", f"{why}; the model sends null instead"
                self._note(here, what, why)
        node |= {"properties": converted, "additionalProperties": False}
        if self._all_required:
            node["required"] = list(converted)

    def _convert_items(self, node: Json, path: str) -> None:
        if isinstance(node.get("items"), list):  # a tuple, as drafts before 2020 write it
            node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", True)
        first, rest = node.get("prefixItems", []), node.get("items", True)
        fixed = first and (rest is False or node.get("maxItems", len(first) + 1) <= len(first))
        kinds = [self._convert(one, f"{path}[]") for one in first + [rest] * (not fixed)]
        if first:
            self._note(path, "set `items` to the tuple's types", "every array needs `items`")
            node["prefixItems"] = kinds[: len(first)]
            node |= {"maxItems": node.get("maxItems", len(first))} if fixed else {}
        distinct = list({dumps(kind): kind for kind in kinds}.values())
        node["items"] = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}

    def _described(self, node: Json, moved: dict[str, tuple[Any, str]], path: str) -> Json:
        """Say in the description, where the model still reads it, what the schema cannot say."""
        for key, what, _ in list(outside(node, self._wire.PROVIDER)):
            moved[key] = (node.pop(key), what)
        said = []
        for key, (value, what) in moved.items():
            if (key, value) == ("default", None):
                self._note(path, "removed `default: null`", "null already stands for left out")
                continue
            text = f"{key}: {dumps(value).decode()}"
            why = f"the strict subset does not list {'it' if what == f'`{key}`' else what}"
            local = "" if key in ("default", "format") else text
            self._note(path, f"moved `{key}` into the description", why, local)
            said.append(text)
        if said:
            old, new = node.get("description"), ", ".join(said)
            node["description"] = f"{old} ({new})" if old else new
        return node

    def _verify(self) -> None:
        """Recursion and size are properties of the whole, so the rules themselves judge them."""
        for problem, place in strict_problems(self.schema, self._wire).items():
            if problem.severity == "error":
                origin = self._origins.get(place[:2])
                where = f" in `{origin}`" if origin else ""
                raise ToolkitError(
                    f"The schema cannot be made strict for {self._title}{where}. "
                    f"{problem.path or 'The root'}: {problem.message} {problem.fix}"
                )


def _nullable(node: Json) -> Json:
    if "type" in node and "const" not in node:
        kinds = list(dict.fromkeys([*types_of(node), "null"]))
        return node | {"type": kinds} | ({"enum": [*node["enum"], None]} if "enum" in node else {})
    labels = {key: node.pop(key) for key in _LABELS if key in node}
    branches = node["anyOf"] if node.keys() == {"anyOf"} else [node]
    return {"anyOf": [*branches, {"type": "null"}]} | labels
