"""Small changes to a solution's source, each of which a check ought to notice."""

import ast
from copy import deepcopy
from textwrap import shorten

COMPARISONS = {
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
}
NARROW = ("KeyError", "(OSError, LookupError, TypeError, ValueError)")


def mutants(source, skipping=()):
    """Pairs of a label, which says what changed, and the changed source."""
    tree = ast.parse(source)
    seen = {ast.unparse(tree)}
    for number, node in enumerate(ast.walk(tree)):
        for label, replacement in () if isinstance(node, skipping) else _changes(node):
            copy = deepcopy(tree)
            target = list(ast.walk(copy))[number]
            changed = ast.unparse(ast.fix_missing_locations(_Swap(target, replacement).visit(copy)))
            if changed not in seen:
                seen.add(changed)
                yield label, changed


class _Swap(ast.NodeTransformer):
    def __init__(self, target, replacement):
        self.target, self.replacement = target, replacement

    def visit(self, node):
        return self.replacement if node is self.target else self.generic_visit(node)


def _changes(node):
    if isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.AsyncFunctionDef):
        return  # without one of these nothing runs, so dropping it would prove nothing
    if isinstance(node, ast.stmt):
        yield f"drop {_brief(node)}", ast.Pass()
    if _is_program(node):
        # Each of these starts a process, so only the program's logic is changed, and not its data.
        for label, program in mutants(node.value, skipping=(ast.Dict, ast.Constant)):
            yield label, ast.Constant(program)
    if isinstance(node, ast.Dict):
        for place, key in enumerate(node.keys):
            rest = _with(node, keys=_without(node.keys, place), values=_without(node.values, place))
            yield f"drop {_brief(key or node.values[place])} from {_brief(node)}", rest
    if isinstance(node, ast.List | ast.Tuple | ast.Set) and len(node.elts) > 1:
        for place, item in enumerate(node.elts):
            rest = _with(node, elts=_without(node.elts, place))
            yield f"drop {_brief(item)} from {_brief(node)}", rest
    if isinstance(node, ast.Call):
        for place, keyword in enumerate(node.keywords):
            rest = _with(node, keywords=_without(node.keywords, place))
            yield f"drop {_brief(keyword)} from {_brief(node.func)}", rest
    if isinstance(node, ast.ExceptHandler) and node.type:
        for narrow in NARROW:
            narrowed = _with(node, type=ast.parse(narrow, mode="eval").body)
            yield f"except {_brief(node.type)} -> {narrow}", narrowed
    for replacement in _replacements(node):
        yield f"{_brief(node)} -> {_brief(replacement)}", replacement


def _replacements(node):
    if isinstance(node, ast.Compare):
        for place, operator in enumerate(node.ops):
            for other in COMPARISONS[type(operator)]:
                yield _with(node, ops=[*node.ops[:place], other(), *node.ops[place + 1 :]])
    elif isinstance(node, ast.BoolOp):
        yield _with(node, op=ast.And() if isinstance(node.op, ast.Or) else ast.Or())
        yield from node.values
    elif isinstance(node, ast.UnaryOp):
        yield node.operand
    elif isinstance(node, ast.IfExp):
        yield from (node.body, node.orelse)
    elif isinstance(node, ast.Call):
        for place in range(len(node.args) - 1):
            args = list(node.args)
            args[place : place + 2] = args[place + 1], args[place]
            yield _with(node, args=args)
    elif isinstance(node, ast.Constant):
        yield from map(ast.Constant, _other_values(node.value))


def _other_values(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value + 1, value - 1]
    # A full stop, or text with a space in it, is prose, which can be worded in many right ways.
    if isinstance(value, str) and value != "." and not any(letter.isspace() for letter in value):
        return ["other"]
    return []


def _is_program(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and "\ndef " in node.value


def _with(node, **fields):
    return type(node)(**dict(ast.iter_fields(node)) | fields)


def _without(items, place):
    return items[:place] + items[place + 1 :]


def _brief(node):
    return shorten(ast.unparse(ast.fix_missing_locations(node)), 70, placeholder="...")
