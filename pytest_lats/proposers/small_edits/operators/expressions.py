"""The changes to the shape of an expression: its operators, terms, order and wrapping."""

import ast
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from pytest_lats.patch.definitions import last_name
from pytest_lats.proposers.small_edits.operators import confusions
from pytest_lats.proposers.small_edits.operators.scope import Comprehension, Scope
from pytest_lats.proposers.small_edits.operators.site import (
    ATOM,
    LAMBDA,
    NOT,
    SIGN,
    SUM,
    Change,
    Site,
    is_read,
)

_VALUES = ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.BinOp
_TABLE = 40  # a longer row of items is data, and keeps its order
_SWAP_ALL_PAIRS = 4  # in a longer row, only neighbours change places, since the pairs are many


def changes(site: Site, scope: Scope, node: ast.expr) -> Iterator[Change]:
    """Another operator, another order, or a part left out."""
    match node:
        case ast.BinOp():
            yield from _arithmetic(site, node)
        case ast.Compare():
            yield from _comparison(site, node)
        case ast.BoolOp():
            yield from _logic(site, node)
        case ast.UnaryOp(operator, operand):
            is_mutant = not isinstance(operand, ast.Constant) and not isinstance(operator, ast.UAdd)
            yield site.put(node, 0.8, site.text(operand), is_mutant=is_mutant)
        case ast.Call():
            yield from _call(site, node)
            yield from _arguments(site, scope, node)
        case ast.Subscript(value, index):
            if is_read(node):
                yield site.put(node, 0.45, site.text(value))
            if isinstance(index, ast.Slice):
                yield from _slice(site, node, index)
        case ast.IfExp(_, body, orelse):
            yield _swapped(site, node, body, orelse, 0.6)
            for branch in (body, orelse):
                yield site.put(node, 0.3, site.text(branch))
        case ast.Tuple(items) | ast.List(items) | ast.Set(items) if len(items) <= _TABLE:
            yield from _reordered(site, node, items)
            if len(items) > 1 + isinstance(node, ast.Tuple):  # `(a)` would be no tuple
                yield from _shortened(site, node, items, 0.35)
        case ast.Attribute(value, _, ast.Load()) if not site.is_callee(node):
            yield site.put(node, 0.3, site.text(value))
    for loop in node.generators if isinstance(node, Comprehension) else ():
        for before, condition in pairwise([loop.iter, *loop.ifs]):  # a filter is left out
            yield site.within(node, 0.4, ((site.outer(before)[1], site.outer(condition)[1]), ""))
    if site.is_condition(node):
        yield from _condition(site, node)


def _arithmetic(site: Site, node: ast.BinOp) -> Iterator[Change]:
    left, right, sign = node.left, node.right, site.operator(node.left, node.right)
    for rank, (symbol, weight) in enumerate(confusions.ARITHMETIC[type(node.op)].items()):
        yield site.within(node, weight, (sign, symbol), is_mutant=rank == 0)
    if not isinstance(node.op, ast.Mult | ast.BitAnd | ast.BitXor):
        yield _swapped(site, node, left, right, 0.45 if isinstance(node.op, ast.Add) else 0.65)
    yield site.put(node, 0.65, site.text(left))
    yield site.put(node, 0.55, site.text(right))
    yield from _regrouped(site, node, left, right)


def _regrouped(site: Site, node: ast.expr, left: ast.expr, right: ast.expr) -> Iterator[Change]:
    """The mistakes of precedence around one operator."""
    for operand in (left, right):
        if not isinstance(operand, ast.BinOp | ast.BoolOp) or type(operand) is not type(node):
            continue
        if site.outer(operand) != site.span(operand):
            yield site.within(node, 0.4, (site.outer(operand), site.text(operand)))
            continue
        # In `a + b * c`, a reader sees `a + b` as a pair too: group it, or drop one of the two.
        terms = [each for each in ast.iter_child_nodes(operand) if isinstance(each, ast.expr)]
        first, last = (terms[-1], right) if operand is left else (left, terms[0])
        (start, first_end), (last_start, end) = site.outer(first), site.outer(last)
        yield site.within(node, 0.45, ((start, start), "("), ((end, end), ")"))
        yield site.within(node, 0.4, ((start, last_start), ""))
        yield site.within(node, 0.4, ((first_end, end), ""))


def _comparison(site: Site, node: ast.Compare) -> Iterator[Change]:
    sides = [node.left, *node.comparators]
    for operator, (left, right) in zip(node.ops, pairwise(sides), strict=True):
        # The standard mutants move the boundary and negate. An equality has no boundary.
        mutants = 2 if isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE) else 1
        sign = site.operator(left, right)
        for rank, (symbol, weight) in enumerate(confusions.COMPARISONS[type(operator)].items()):
            yield site.within(node, weight, (sign, symbol), is_mutant=rank < mutants)
        if isinstance(operator, ast.In | ast.NotIn):
            yield _swapped(site, node, left, right, 0.5)


def _logic(site: Site, node: ast.BoolOp) -> Iterator[Change]:
    other = "or" if isinstance(node.op, ast.And) else "and"
    signs = [(site.operator(left, right), other) for left, right in pairwise(node.values)]
    yield site.within(node, 0.9, *signs, is_mutant=True)
    for sign in signs:
        yield site.within(node, 0.55, sign)
    yield from _shortened(site, node, node.values, 0.5)
    for left, right in pairwise(node.values):
        yield _swapped(site, node, left, right, 0.3)
        yield from _regrouped(site, node, left, right)


def _call(site: Site, node: ast.Call) -> Iterator[Change]:
    """A call that should not be there: one of its arguments, or its receiver, in its place."""
    if isinstance(site.parents[node], ast.Expr | ast.Raise):
        return
    for argument in node.args:
        if not isinstance(argument, ast.Starred):
            yield site.put(node, 0.55 if argument is node.args[0] else 0.35, site.text(argument))
    if isinstance(node.func, ast.Attribute):
        is_mutant = node.func.attr in vars(str) and not node.args  # such as `.strip()`
        yield site.put(node, 0.55, site.text(node.func.value), is_mutant=is_mutant)


def _arguments(site: Site, scope: Scope, node: ast.Call) -> Iterator[Change]:
    """The arguments in another order, one fewer, or one more."""
    given: list[ast.expr | ast.keyword] = sorted([*node.args, *node.keywords], key=site.span)
    name, end = last_name(node.func), site.span(node)[1]
    if given and site.span(given[0])[1] == end:
        return  # a lone generator, which has no room for another argument
    yield from _reordered(site, node, node.args)
    yield from _shortened(site, node, given, 0.5)
    extras = dict.fromkeys(confusions.ARGUMENTS.get(name, ()), 0.4)
    for unused in scope.forgotten(node):
        extras |= {unused: 0.25, f"{unused}={unused}": 0.25}
    after = site.outer(given[-1])[1] if given else end - 1
    for extra, weight in extras.items():
        yield site.within(node, weight, ((after, after), f", {extra}" if given else extra))
    if name == "range" and given:  # whose optional argument is the first
        start = site.outer(given[0])[0]
        if len(given) == 1:
            yield site.within(node, 0.55, ((start, start), "1, "))
        elif len(given) == 2:
            yield site.within(node, 0.7, ((start, site.outer(given[1])[0]), ""))


def _slice(site: Site, node: ast.Subscript, index: ast.Slice) -> Iterator[Change]:
    """The bounds change places, or one part is dropped or added."""
    parts = [site.text(p, LAMBDA) if p else "" for p in (index.lower, index.upper, index.step)]
    variants = [(0.45, [parts[1], parts[0], parts[2]])]
    for at, usual in enumerate(("1", "-1", "-1")):
        weight, new = (0.55, "") if parts[at] else (0.4, usual)
        variants.append((weight, [*parts[:at], new, *parts[at + 1 :]]))
    for weight, new_parts in variants:
        yield site.within(node, weight, (site.span(index), ":".join(new_parts).removesuffix(":")))


def _condition(site: Site, node: ast.expr) -> Iterator[Change]:
    """The opposite condition, or a test for None in place of one for truth, and the reverse."""
    # A comparison has an opposite operator, and `not x` is negated by dropping the `not`.
    is_negated = isinstance(node, ast.UnaryOp) or isinstance(site.parents[node], ast.UnaryOp)
    if not is_negated and not (isinstance(node, ast.Compare) and len(node.ops) == 1):
        is_mutant = not isinstance(node, ast.BoolOp | ast.Constant)
        yield site.put(node, 0.65, f"not {site.text(node, NOT)}", is_mutant=is_mutant)
    match node:
        case ast.Name() | ast.Attribute():
            yield site.put(node, 0.45, f"{site.text(node)} is not None")
        case ast.UnaryOp(ast.Not(), ast.Name() | ast.Attribute() as value):
            yield site.put(node, 0.45, f"{site.text(value)} is None")
        case ast.Compare(value, [ast.Is() | ast.IsNot() as operator], [ast.Constant(None)]):
            prefix = "not " if isinstance(operator, ast.Is) else ""
            yield site.put(node, 0.35, prefix + site.text(value, NOT))


def additions(site: Site, scope: Scope, node: ast.expr) -> Iterator[Change]:
    """A forgotten call, `not`, sign or term."""
    parent = site.parents[node]
    if not isinstance(node, _VALUES | Comprehension) or not is_read(node) or site.is_callee(node):
        return
    if isinstance(parent, ast.Expr | ast.Raise | ast.ExceptHandler):
        return
    if isinstance(node, ast.Name) and not _is_data(scope, node.id):
        return
    argument, receiver = site.text(node, LAMBDA), site.text(node, ATOM)
    if isinstance(node, ast.GeneratorExp):
        argument = argument[1:-1]
    kind = scope.type_of(node)
    for template in confusions.WRAPPERS_BY_TYPE.get(kind, confusions.WRAPPERS):
        yield site.put(
            node, confusions.WRAPPERS[template], template.format(argument, atom=receiver)
        )
    if site.is_condition(node):
        return  # `_condition` negates it, and nobody adds 1 to a truth value
    if kind == "bool" or isinstance(parent, ast.Return):
        yield site.put(node, 0.3, f"not {site.text(node, NOT)}")
    if kind == "bool" or isinstance(node, Comprehension) or isinstance(parent, ast.Attribute):
        return
    for sign in "+-":
        yield site.put(node, _off_by_one(node, parent), f"{site.text(node, SUM)} {sign} 1")
    if not site.is_added(node):
        yield site.put(node, 0.25, f"-{site.text(node, SIGN)}")
    for unused in scope.forgotten(node):
        for sign in "+-*/":
            yield site.put(node, 0.1, f"{receiver} {sign} {unused}")


def _off_by_one(node: ast.expr, parent: ast.AST) -> float:
    """The weight of that fault, which gathers in bounds and indexes."""
    match parent:
        case ast.Slice() | ast.Call(ast.Name("range")):
            return 0.55
        case ast.Subscript(_, index) if index is node:
            return 0.55
        case ast.BinOp():
            return 0.2
    return 0.3


def _is_data(scope: Scope, name: str) -> bool:
    return name not in ("self", "cls") and (name in scope.locals or name in scope.constants)


def _swapped(site: Site, node: ast.expr, one: ast.expr, other: ast.expr, weight: float) -> Change:
    parts = site.placed(one, site.text(other)), site.placed(other, site.text(one))
    return site.within(node, weight, *parts)


def _reordered(site: Site, node: ast.expr, items: Sequence[ast.expr]) -> Iterator[Change]:
    items = [item for item in items if not isinstance(item, ast.Starred | ast.Slice)]
    pairs = combinations(items, 2) if len(items) <= _SWAP_ALL_PAIRS else pairwise(items)
    if not isinstance(node, ast.Set):
        yield from (_swapped(site, node, one, other, 0.65) for one, other in pairs)


def _shortened(
    site: Site, node: ast.expr, items: Sequence[ast.expr | ast.keyword], weight: float
) -> Iterator[Change]:
    """Each way to leave out one item with its separator, unless a comment would go with it."""
    spans = [site.outer(item) for item in items]
    for at, (start, end) in enumerate(spans):
        if at:
            start = spans[at - 1][1]
        elif len(spans) > 1:
            end = spans[1][0]
        separator = site.source[start : spans[at][0]] + site.source[spans[at][1] : end]
        if "#" not in separator:
            yield site.within(node, weight, ((start, end), ""))
