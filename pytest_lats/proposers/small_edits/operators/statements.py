"""Changes to whole statements: dropping, moving, adding and redirecting them."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Function, Node
from pytest_lats.patch.files import split_lines
from pytest_lats.proposers.small_edits.operators import confusions
from pytest_lats.proposers.small_edits.operators.scope import Scope, nearest, own_nodes, reads
from pytest_lats.proposers.small_edits.operators.site import (
    BINARY,
    Change,
    EditKind,
    Site,
    Span,
    is_short,
)

_LOOPS = ast.For | ast.AsyncFor | ast.While
_JUMPS = ast.Return | ast.Raise | ast.Break | ast.Continue
_DECLARATIONS = Node | ast.Import | ast.ImportFrom | ast.Global | ast.Nonlocal | ast.Pass


def changes(site: Site, scope: Scope, node: ast.stmt) -> Iterator[Change]:
    if isinstance(node, _DECLARATIONS) or _is_remark(node) or not is_short(node):
        return
    yield from _rewrites(site, node)
    if site.is_elif(node):
        return
    block, place = site.place(node)
    yield _dropped(site, node, block)
    if _has_own_lines(site, node):
        yield from _moves(site, node, block, place)
        yield from _insertions(site, scope, node, block)


def _rewrites(site: Site, node: ast.stmt) -> Iterator[Change]:
    start, end = site.span(node)
    match node:
        case ast.AugAssign(target, operator, value):
            sign = site.operator(target, value)
            for rank, (symbol, weight) in enumerate(confusions.ARITHMETIC[type(operator)].items()):
                change = site.within(node, EditKind.OPERATOR, weight, (sign, symbol + "="))
                yield replace(change, classic=rank == 0)
            yield site.within(node, EditKind.OPERATOR, 0.55, (sign, "="))
            if isinstance(operator, ast.Add):
                symbol, level = BINARY[ast.Add]
                prepended = f"{site.text(target)} = {site.text(value, level)} {symbol} "
                yield Change(EditKind.SWAP, 0.25, (start, end), prepended + site.text(target))
        case ast.Assign([ast.Name() | ast.Attribute() | ast.Subscript() as target], value):
            sign = site.operator(target, value)
            for symbol, weight in (("+=", 0.55), ("-=", 0.3), ("*=", 0.3)):
                yield site.within(node, EditKind.OPERATOR, weight, (sign, symbol))
        case ast.Break() | ast.Continue():
            other = "continue" if isinstance(node, ast.Break) else "break"
            yield Change(EditKind.CONTROL, 0.7, (start, end), other, classic=True)
        case ast.Expr(value) if not isinstance(value, ast.Yield | ast.YieldFrom):
            yield Change(EditKind.CONTROL, 0.3, (start, end), f"return {site.text(node)}")
            match value:
                case ast.Call(ast.Attribute(ast.Name(name))) | ast.Call(_, [ast.Name(name), *_]):
                    yield Change(
                        EditKind.CONTROL, 0.25, (start, end), f"{name} = {site.text(node)}"
                    )
        case ast.Return(ast.Constant(bool())):
            yield from _inverted(site, node)
        case ast.While():
            yield _keyword(site, node, "while", "if", 0.25)
        case ast.If() if site.is_elif(node):
            yield _keyword(site, node, "elif", "if", 0.35)
        case ast.If(orelse=orelse):
            yield _keyword(site, node, "if", "elif", 0.3)
            if not orelse:
                yield _keyword(site, node, "if", "while", 0.3)
    if isinstance(node, ast.If) and node.orelse and _has_own_lines(site, node.body[-1]):
        tail = site.lines(node.body[-1])[1], site.lines(node)[1]
        yield Change(EditKind.DROP_STATEMENT, 0.3, tail, "")


def _keyword(site: Site, node: ast.If | ast.While, old: str, new: str, weight: float) -> Change:
    start, end = site.span(node)[0], site.outer(node.test)[1]
    return Change(EditKind.CONTROL, weight, (start, end), new + site.source[start + len(old) : end])


def _inverted(site: Site, node: ast.Return) -> Iterator[Change]:
    """A predicate that answers the opposite question: all of its verdicts change at once."""
    function = next(each for each in site.ancestors(node) if isinstance(each, Function))
    if not is_short(function):
        return
    verdicts = sorted(
        (site.span(each.value), str(not each.value.value))
        for each in ast.walk(function)
        if isinstance(each, ast.Return)
        and isinstance(each.value, ast.Constant)
        and isinstance(each.value.value, bool)
    )
    span = verdicts[0][0][0], verdicts[-1][0][1]
    if len(verdicts) > 1:
        yield Change(EditKind.NEGATE, 0.4, span, site.spliced(span, *verdicts))


def _dropped(site: Site, node: ast.stmt, block: list[ast.stmt]) -> Change:
    compound = hasattr(node, "body")
    effect = isinstance(node, ast.AugAssign | ast.Expr | ast.Raise | ast.Delete) or (
        isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Attribute | ast.Subscript)
    )
    weight, span, text = 0.35 if compound else 0.5, site.span(node), ""
    if len(block) == 1 or not _has_own_lines(site, node):
        weight, text = weight / 3, "pass"
    elif comment := site.source[span[1] : site.lines(node)[1]].strip():
        span = span[0], site.source.index(comment, span[1])
    else:
        span = site.lines(node)
    return Change(EditKind.DROP_STATEMENT, weight, span, text, classic=effect)


def _moves(site: Site, node: ast.stmt, block: list[ast.stmt], place: int) -> Iterator[Change]:
    parent, lines = site.parents[node], site.lines(node)
    before = block[place - 1] if place else None
    if isinstance(node, ast.If) and not node.orelse and _has_own_lines(site, node.body[0]):
        body = site.starts[node.test.end_lineno or 0], lines[1]
        yield Change(EditKind.DROP_TERM, 0.3, lines, _shifted(site, body, node.body[0], node))
    if place and node is block[-1] and isinstance(parent, _LOOPS | ast.If | ast.With):
        yield Change(EditKind.MOVE, 0.4, lines, _shifted(site, lines, node, parent))
    if before is None or isinstance(before, _DECLARATIONS) or not _has_own_lines(site, before):
        return
    if isinstance(before, _LOOPS | ast.If | ast.With):
        last = (getattr(before, "orelse", None) or before.body)[-1]
        if _has_own_lines(site, last) and not isinstance(last, _JUMPS):
            yield Change(EditKind.MOVE, 0.3, lines, _shifted(site, lines, node, last))
    if not isinstance(node, _JUMPS) and not _is_remark(before) and is_short(before):
        earlier = site.lines(before)
        parts = (_text(site, lines), site.source[earlier[1] : lines[0]], _text(site, earlier))
        yield Change(EditKind.MOVE, 0.3, (earlier[0], lines[1]), "".join(parts))


def _insertions(
    site: Site, scope: Scope, node: ast.stmt, block: list[ast.stmt]
) -> Iterator[Change]:
    parent, (start, end) = site.parents[node], site.lines(node)
    indent, added = _indent(site, node), list[tuple[str, float]]()
    if node is block[-1] and not isinstance(node, _JUMPS):
        loop = next((each for each in site.ancestors(node) if isinstance(each, _LOOPS)), None)
        if isinstance(loop, ast.While):
            for name in sorted(scope.locals.intersection(reads(own_nodes(loop)))):
                added += [(f"{name} += 1", 0.25), (f"{name} -= 1", 0.25)]
        if loop and isinstance(parent, ast.If):
            added += [("break", 0.25), ("continue", 0.2)]
        if isinstance(parent, Function):
            stored = [each.id for each in own_nodes(node) if isinstance(each, ast.Name)]
            added += [(f"return {n}", 0.3) for n in nearest(stored[:1] + scope.variables(node))]
    newline = "" if site.source[end - 1] == "\n" else "\n"
    for text, weight in added:
        yield Change(EditKind.ADD_STATEMENT, weight, (end, end), f"{newline}{indent}{text}\n")
    if parent is site.node and node is next(site.statements()):
        step = indent.removeprefix(_indent(site, site.node))
        for name in scope.parameters():
            for rank, value in enumerate(("None", "0", "[]", '""', "False")):
                guard = f"{indent}if not {name}:\n{indent}{step}return {value}\n"
                yield Change(EditKind.ADD_STATEMENT, 0.1 - rank / 100, (start, start), guard)


def _is_remark(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _text(site: Site, span: Span) -> str:
    return site.source[span[0] : span[1]].removesuffix("\n") + "\n"


def _indent(site: Site, node: ast.stmt) -> str:
    return layout.indent_of(site.file.lines[node.lineno - 1])


def _has_own_lines(site: Site, node: ast.stmt) -> bool:
    (first, last), (start, end) = site.lines(node), site.span(node)
    return not site.source[first:start].strip() and site.source[end:last].strip()[:1] in "#"


def _shifted(site: Site, span: Span, old: ast.stmt, new: ast.stmt) -> str:
    """The lines, moved from the depth of ``old`` to that of ``new``."""
    lines = split_lines(site.source[span[0] : span[1]])
    return "".join(layout.shifted(lines, _indent(site, old), _indent(site, new)))
