"""Changes to the shape of an expression: its operators, terms, order and wrapping."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, pairwise

from pytest_lats.patch.definitions import last_name
from pytest_lats.proposers.small_edits.operators import confusions
from pytest_lats.proposers.small_edits.operators.scope import Comprehension, Scope
from pytest_lats.proposers.small_edits.operators.site import (
    ATOM,
    BINARY,
    LAMBDA,
    NOT,
    PRODUCT,
    SIGN,
    SUM,
    Change,
    EditKind,
    Site,
    Span,
)

_VALUES = ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.BinOp
_TABLE = 40  # a longer row of items is data, and keeps its order
_SWAP_ALL_PAIRS = 4  # in a longer row of items, only neighbours change places


def changes(site: Site, scope: Scope, node: ast.expr) -> Iterator[Change]:
    match node:
        case ast.BinOp():
            yield from _arithmetic(site, node)
        case ast.Compare():
            yield from _comparison(site, node)
        case ast.BoolOp():
            yield from _logic(site, node)
        case ast.UnaryOp(operator, operand):
            dropped = site.put(node, EditKind.DROP_TERM, 0.8, site.text(operand))
            plain = not isinstance(operand, ast.Constant) and not isinstance(operator, ast.UAdd)
            yield replace(dropped, classic=plain)
        case ast.Call():
            yield from _call(site, scope, node)
        case ast.Subscript():
            yield from _subscript(site, node)
        case ast.IfExp(_, body, orelse):
            yield _swapped(site, node, body, orelse, 0.6)
            for branch in (body, orelse):
                yield site.put(node, EditKind.DROP_TERM, 0.3, site.text(branch))
        case ast.Tuple(items) | ast.List(items) | ast.Set(items) if len(items) <= _TABLE:
            yield from _reordered(site, node, items)
            if len(items) > 1 + isinstance(node, ast.Tuple):
                yield from _shortened(site, node, items, 0.35)
        case ast.Attribute(value, _, ast.Load()) if not _is_callee(site, node):
            yield site.put(node, EditKind.DROP_TERM, 0.3, site.text(value))
    if isinstance(node, Comprehension):
        for loop in node.generators:
            for before, condition in pairwise([loop.iter, *loop.ifs]):
                gap = site.outer(before)[1], site.outer(condition)[1]
                yield site.within(node, EditKind.DROP_TERM, 0.4, (gap, ""))
    if _is_value(site, node):
        yield from _negations(site, scope, node)


def _is_value(site: Site, node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and not _is_callee(site, node)


def _is_callee(site: Site, node: ast.expr) -> bool:
    return getattr(site.parents[node], "func", None) is node


def _arithmetic(site: Site, node: ast.BinOp) -> Iterator[Change]:
    left, right, sign = node.left, node.right, site.operator(node.left, node.right)
    for rank, (symbol, weight) in enumerate(confusions.ARITHMETIC[type(node.op)].items()):
        yield replace(
            site.within(node, EditKind.OPERATOR, weight, (sign, symbol)), classic=rank == 0
        )
    if not isinstance(node.op, ast.Mult | ast.BitAnd | ast.BitXor):
        yield _swapped(site, node, left, right, 0.45 if isinstance(node.op, ast.Add) else 0.65)
    yield site.put(node, EditKind.DROP_TERM, 0.65, site.text(left))
    yield site.put(node, EditKind.DROP_TERM, 0.55, site.text(right))
    level = BINARY[type(node.op)][1]
    for operand in (left, right):
        if not isinstance(operand, ast.BinOp):
            continue
        if site.outer(operand) != site.span(operand):
            yield site.within(
                node, EditKind.REGROUP, 0.4, (site.outer(operand), site.text(operand))
            )
            continue
        # Read as text, the terms on each side of this operator are a pair too.
        first, last = (operand.right, right) if operand is left else (left, operand.left)
        (start, _), (middle, end) = site.outer(first), site.outer(last)
        yield site.within(node, EditKind.DROP_TERM, 0.4, ((start, middle), ""))
        yield site.within(node, EditKind.DROP_TERM, 0.4, ((site.outer(first)[1], end), ""))
        if operand is left or BINARY[type(operand.op)][1] > level:
            yield site.within(
                node, EditKind.REGROUP, 0.45, ((start, start), "("), ((end, end), ")")
            )


def _comparison(site: Site, node: ast.Compare) -> Iterator[Change]:
    for operator, (left, right) in zip(
        node.ops, pairwise([node.left, *node.comparators]), strict=True
    ):
        # The classic mutants move the boundary and negate; an equality has no boundary.
        classics = 2 if isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE) else 1
        for rank, (symbol, weight) in enumerate(confusions.COMPARISONS[type(operator)].items()):
            change = site.within(
                node, EditKind.COMPARISON, weight, (site.operator(left, right), symbol)
            )
            yield replace(change, classic=rank < classics)
        if isinstance(operator, ast.In | ast.NotIn):
            yield _swapped(site, node, left, right, 0.5)
    if len(node.ops) > 1:
        yield from _shortened(site, node, [node.left, *node.comparators], 0.35)


def _logic(site: Site, node: ast.BoolOp) -> Iterator[Change]:
    other = "or" if isinstance(node.op, ast.And) else "and"
    signs = [(site.operator(left, right), other) for left, right in pairwise(node.values)]
    yield replace(site.within(node, EditKind.LOGIC, 0.9, *signs), classic=True)
    if len(signs) > 1:
        yield from (site.within(node, EditKind.LOGIC, 0.55, sign) for sign in signs)
        yield from _shortened(site, node, node.values, 0.5)
    else:
        yield from (
            site.put(node, EditKind.DROP_TERM, 0.5, site.text(kept)) for kept in node.values
        )
    for left, right in pairwise(node.values):
        yield _swapped(site, node, left, right, 0.3)
        for operand, first, last in _looser_pairs(left, right):
            start, end = site.outer(first)[0], site.outer(last)[1]
            if site.outer(operand) == site.span(operand):
                yield site.within(
                    node, EditKind.REGROUP, 0.45, ((start, start), "("), ((end, end), ")")
                )


def _looser_pairs(left: ast.expr, right: ast.expr) -> Iterator[tuple[ast.expr, ast.expr, ast.expr]]:
    if isinstance(left, ast.BoolOp):
        yield left, left.values[-1], right
    if isinstance(right, ast.BoolOp):
        yield right, left, right.values[0]


def _call(site: Site, scope: Scope, node: ast.Call) -> Iterator[Change]:
    name, plain = last_name(node.func), [a for a in node.args if not isinstance(a, ast.Starred)]
    if not isinstance(site.parents[node], ast.Expr | ast.Raise):
        for argument in plain:
            weight = 0.55 if argument is plain[0] else 0.35
            yield site.put(node, EditKind.DROP_CALL, weight, site.text(argument))
        if isinstance(node.func, ast.Attribute):
            dropped = site.put(node, EditKind.DROP_CALL, 0.55, site.text(node.func.value))
            yield replace(dropped, classic=name in vars(str) and not node.args)
    yield from _reordered(site, node, plain)
    given: list[ast.expr | ast.keyword] = sorted([*node.args, *node.keywords], key=site.span)
    end = site.span(node)[1]
    if given and site.span(given[0])[1] == end:
        return  # a lone generator, which has no room for another argument
    yield from _shortened(site, node, given, 0.5)
    extras = dict.fromkeys(confusions.ARGUMENTS.get(name, ()), 0.4)
    for unused in sorted(scope.unused.intersection(scope.variables(node))):
        extras |= {unused: 0.25, f"{unused}={unused}": 0.25}
    after = site.outer(given[-1])[1] if given else end - 1
    for extra, weight in extras.items():
        text = f", {extra}" if given else extra
        yield site.within(node, EditKind.ADD_ARGUMENT, weight, ((after, after), text))
    if name == "range" and len(given) == 2:
        yield site.within(
            node, EditKind.CONSTANT, 0.7, ((site.outer(given[0])[0], site.outer(given[1])[0]), "")
        )
    if name == "range" and len(given) == 1:
        start = site.outer(given[0])[0]
        for first, weight in (("1, ", 0.55), ("2, ", 0.25)):
            yield site.within(node, EditKind.ADD_ARGUMENT, weight, ((start, start), first))


def _subscript(site: Site, node: ast.Subscript) -> Iterator[Change]:
    index = node.slice
    if isinstance(node.ctx, ast.Load):
        yield site.put(node, EditKind.DROP_TERM, 0.45, site.text(node.value))
    if not isinstance(index, ast.Slice):
        if isinstance(node.ctx, ast.Load) and not isinstance(index, ast.Tuple):
            key = site.text(index, LAMBDA)
            yield site.put(node, EditKind.CALL, 0.25, f"{site.text(node.value, ATOM)}.get({key})")
            for text in (f"{key}:", f":{key}"):
                yield site.within(node, EditKind.SLICE, 0.25, (site.outer(index), text))
        return
    parts = [site.text(p, LAMBDA) if p else "" for p in (index.lower, index.upper, index.step)]
    variants = [(0.45, [parts[1], parts[0], parts[2]])]
    for place, fillers in enumerate((("1",), ("-1",), ("-1", "2"))):
        for filler in ("",) if parts[place] else fillers:
            weight = 0.4 if filler else 0.55
            variants.append((weight, [*parts[:place], filler, *parts[place + 1 :]]))
    for weight, (lower, upper, step) in variants:
        text = f"{lower}:{upper}:{step}" if step else f"{lower}:{upper}"
        yield site.within(node, EditKind.SLICE, weight, (site.span(index), text))
    if not parts[2] and bool(parts[0]) != bool(parts[1]):
        yield site.within(node, EditKind.SLICE, 0.3, (site.span(index), parts[0] or parts[1]))


def _negations(site: Site, scope: Scope, node: ast.expr) -> Iterator[Change]:
    returned = isinstance(site.parents[node], ast.Return)
    if not site.is_condition(node):
        if returned and isinstance(node, ast.Call | ast.Name | ast.BoolOp):
            yield site.put(node, EditKind.NEGATE, 0.3, f"not {site.text(node, NOT)}")
        return
    # A comparison has an opposite operator, and `not x` is negated by dropping the `not`.
    negated = isinstance(node, ast.UnaryOp) or isinstance(site.parents[node], ast.UnaryOp)
    if not negated and not (isinstance(node, ast.Compare) and len(node.ops) == 1):
        change = site.put(node, EditKind.NEGATE, 0.65, f"not {site.text(node, NOT)}")
        yield replace(change, classic=not isinstance(node, ast.BoolOp | ast.Constant))
    match node:
        case ast.Name() | ast.Attribute():
            yield site.put(node, EditKind.COMPARISON, 0.45, f"{site.text(node)} is not None")
        case ast.UnaryOp(ast.Not(), ast.Name() | ast.Attribute() as value):
            yield site.put(node, EditKind.COMPARISON, 0.45, f"{site.text(value)} is None")
        case ast.Compare(value, [ast.Is() | ast.IsNot() as operator], [ast.Constant(None)]):
            prefix = "not " if isinstance(operator, ast.Is) else ""
            yield site.put(node, EditKind.COMPARISON, 0.35, prefix + site.text(value, NOT))
    for unused in sorted(scope.unused.intersection(scope.variables(node))):
        for clause in ("and", "or", "and not", "or not"):
            yield site.put(
                node, EditKind.ADD_TERM, 0.1, f"{site.text(node, NOT)} {clause} {unused}"
            )


def additions(site: Site, scope: Scope, node: ast.expr) -> Iterator[Change]:
    """A forgotten call, sign or term."""
    parent = site.parents[node]
    if not _is_value(site, node) or isinstance(parent, ast.Expr | ast.Raise | ast.ExceptHandler):
        return
    if isinstance(node, ast.Name) and not _is_data(scope, node.id):
        return
    if isinstance(node, _VALUES) and scope.is_boolean(node):
        for function in ("int", "str"):
            yield site.put(node, EditKind.ADD_CALL, 0.2, f"{function}({site.text(node, LAMBDA)})")
        if isinstance(parent, ast.keyword | ast.Assign):
            yield site.put(node, EditKind.NEGATE, 0.4, f"not {site.text(node, NOT)}")
        return
    if isinstance(node, _VALUES | Comprehension):
        argument, receiver = site.text(node, LAMBDA), site.text(node, ATOM)
        if isinstance(node, ast.GeneratorExp):
            argument = argument[1:-1]
        for template in confusions.FOR_NUMBERS if scope.is_number(node) else confusions.WRAPPERS:
            weight = confusions.WRAPPERS[template]
            yield site.put(
                node, EditKind.ADD_CALL, weight, template.format(argument, atom=receiver)
            )
    if not isinstance(node, _VALUES) or isinstance(parent, ast.Attribute):
        return
    # Off-by-one faults gather in bounds and indexes.
    bound = isinstance(parent, ast.Slice) or getattr(parent, "slice", None) is node
    bound |= isinstance(parent, ast.Call) and last_name(parent.func) == "range"
    weight = 0.55 if bound else 0.2 if isinstance(parent, ast.BinOp) else 0.3
    for sign in "+-":
        yield site.put(node, EditKind.OFF_BY_ONE, weight, f"{site.text(node, SUM)} {sign} 1")
    if not site.is_added(node):
        yield site.put(node, EditKind.NEGATE, 0.25, f"-{site.text(node, SIGN)}")
    terms = dict.fromkeys(sorted(scope.unused.intersection(scope.variables(node))), "+-*/%")
    for term, signs in (terms | {"2": ("*", "/", "//", "**")}).items():
        for sign in signs:
            operand = site.text(node, {"+": SUM, "-": SUM, "**": ATOM}.get(sign, PRODUCT))
            yield site.put(node, EditKind.ADD_TERM, 0.1, f"{operand} {sign} {term}")


def _is_data(scope: Scope, name: str) -> bool:
    return name not in ("self", "cls") and (name in scope.locals or name in scope.constants)


def _swapped(site: Site, node: ast.expr, one: ast.expr, other: ast.expr, weight: float) -> Change:
    parts = site.placed(one, site.text(other)), site.placed(other, site.text(one))
    return site.within(node, EditKind.SWAP, weight, *parts)


def _reordered(site: Site, node: ast.expr, items: Sequence[ast.expr]) -> Iterator[Change]:
    items = [item for item in items if not isinstance(item, ast.Starred | ast.Slice)]
    pairs = combinations(items, 2) if len(items) <= _SWAP_ALL_PAIRS else pairwise(items)
    if not isinstance(node, ast.Set):
        yield from (_swapped(site, node, one, other, 0.65) for one, other in pairs)


def _shortened(
    site: Site, node: ast.expr, items: Sequence[ast.expr | ast.keyword], weight: float
) -> Iterator[Change]:
    """Each way to leave out one item with its separator."""
    spans: list[Span] = [site.outer(item) for item in items]
    for place, (start, end) in enumerate(spans):
        if place:
            start = spans[place - 1][1]
        elif len(spans) > 1:
            end = spans[1][0]
        if "#" not in site.source[start : spans[place][0]] + site.source[spans[place][1] : end]:
            yield site.within(node, EditKind.DROP_TERM, weight, ((start, end), ""))
