"""The changes to a whole statement, which rewrite, drop, indent or add one."""

import ast
from collections.abc import Iterator

from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Function, Node, code_of, parameters_of
from pytest_lats.patch.files import split_lines
from pytest_lats.patch.names import mentioned, stored
from pytest_lats.proposers.small_edits.operators import confusions
from pytest_lats.proposers.small_edits.operators.scope import Scope, nearest
from pytest_lats.proposers.small_edits.operators.site import Change, Site, is_short

_LOOPS = ast.For | ast.AsyncFor | ast.While
_BLOCKS = _LOOPS | ast.If | ast.With
_JUMPS = ast.Return | ast.Raise | ast.Break | ast.Continue
_DECLARATIONS = Node | ast.Import | ast.ImportFrom | ast.Global | ast.Nonlocal | ast.Pass


def changes(site: Site, scope: Scope, node: ast.stmt) -> Iterator[Change]:
    if isinstance(node, _DECLARATIONS) or not is_short(node):
        return
    yield from _rewrites(site, node)
    if site.is_elif(node):
        return
    block = site.block(node)
    yield _dropped(site, node, block)
    if _has_own_lines(site, node):
        yield from _indentations(site, node, block)
        yield from _first_guards(site, node)
        if node is block[-1] and not isinstance(node, _JUMPS):
            yield from _last_steps(site, scope, node)


def _rewrites(site: Site, node: ast.stmt) -> Iterator[Change]:
    span = site.span(node)
    match node:
        case ast.AugAssign(target, operator, value):
            sign = site.operator(target, value)
            for rank, (symbol, weight) in enumerate(confusions.ARITHMETIC[type(operator)].items()):
                yield site.within(node, weight, (sign, symbol + "="), is_mutant=rank == 0)
            yield site.within(node, 0.55, (sign, "="))
        case ast.Assign([ast.Name() | ast.Attribute() | ast.Subscript() as target], value):
            yield site.within(node, 0.55, (site.operator(target, value), "+="))
        case ast.Break():
            yield Change(0.7, span, "continue", is_mutant=True)
        case ast.Continue():
            yield Change(0.7, span, "break", is_mutant=True)
        case ast.Expr(value) if not isinstance(value, ast.Yield | ast.YieldFrom):
            # Its result is thrown away.
            yield Change(0.3, span, f"return {site.text(node)}")
            match value:
                case ast.Call(ast.Attribute(ast.Name(name))) | ast.Call(_, [ast.Name(name), *_]):
                    yield Change(0.25, span, f"{name} = {site.text(node)}")
        case ast.Return(ast.Constant(bool())):
            yield from _inverted(site, node)
        case ast.If(test):
            old, new = ("elif", "if") if site.is_elif(node) else ("if", "elif")
            header = span[0], site.outer(test)[1]
            yield Change(0.3, header, site.source[span[0] : header[1]].replace(old, new, 1))


def _inverted(site: Site, node: ast.Return) -> Iterator[Change]:
    """A predicate that answers the opposite question: all of its verdicts change at once."""
    function = next(each for each in site.ancestors(node) if isinstance(each, Function))
    verdicts = []
    for each in ast.walk(function) if is_short(function) else ():
        match each:
            case ast.Return(ast.Constant(bool(value)) as verdict):
                verdicts.append((site.span(verdict), str(not value)))
    if len(verdicts) > 1:
        span = min(verdicts)[0][0], max(verdicts)[0][1]
        yield Change(0.4, span, site.spliced(span, *verdicts))


def _dropped(site: Site, node: ast.stmt, block: list[ast.stmt]) -> Change:
    """It is a standard mutant where it has an effect. To lose a variable would only crash."""
    has_effect = isinstance(node, ast.AugAssign | ast.Expr | ast.Raise | ast.Delete) or (
        isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Attribute | ast.Subscript)
    )
    weight = 0.35 if hasattr(node, "body") else 0.5
    start, end = site.span(node)
    if len(block) == 1 or not _has_own_lines(site, node):
        return Change(weight / 3, (start, end), "pass", has_effect)
    if comment := site.source[end : site.lines(node)[1]].strip():
        return Change(weight, (start, site.source.index(comment, end)), "", has_effect)
    return Change(weight, site.lines(node), "", has_effect)


def _indentations(site: Site, node: ast.stmt, block: list[ast.stmt]) -> Iterator[Change]:
    """The last statement of a block moves out of it, or the one after a block moves into it."""
    parent, at = site.parents[node], block.index(node)
    if at == 0:
        return
    if node is block[-1] and isinstance(parent, _BLOCKS):
        yield _indented_like(site, node, parent, 0.4)
    if isinstance(before := block[at - 1], _BLOCKS):
        last = (getattr(before, "orelse", None) or before.body)[-1]
        if _has_own_lines(site, last) and not isinstance(last, _JUMPS):
            yield _indented_like(site, node, last, 0.3)


def _indented_like(site: Site, node: ast.stmt, other: ast.stmt, weight: float) -> Change:
    start, end = site.lines(node)
    lines = split_lines(site.source[start:end])
    shifted = layout.shifted(lines, _indent(site, node), _indent(site, other))
    return Change(weight, (start, end), "".join(shifted))


def _first_guards(site: Site, node: ast.stmt) -> Iterator[Change]:
    """An early return for an empty argument, before the first statement of the function."""
    function = site.node
    if not isinstance(function, Function) or node is not code_of(function)[0]:
        return
    start, indent = site.lines(node)[0], _indent(site, node)
    deeper = indent + indent.removeprefix(_indent(site, function))
    for parameter in parameters_of(function):
        if parameter.arg not in ("self", "cls"):
            for rank, value in enumerate(("None", "0", "[]", '""', "False")):
                guard = f"{indent}if not {parameter.arg}:\n{deeper}return {value}\n"
                yield Change(0.1 - rank / 100, (start, start), guard)


def _last_steps(site: Site, scope: Scope, node: ast.stmt) -> Iterator[Change]:
    """What is forgotten at the end of a block: a loop's step, a `break` or a `return`."""
    parent, added = site.parents[node], []
    loop = next((each for each in site.ancestors(node) if isinstance(each, _LOOPS)), None)
    if isinstance(loop, ast.While):
        for name in sorted(mentioned([loop.test]) & scope.locals):
            added += [(f"{name} += 1", 0.25), (f"{name} -= 1", 0.25)]
    if loop and isinstance(parent, ast.If):
        added += [("break", 0.25), ("continue", 0.2)]
    if isinstance(parent, Function):
        for name in nearest([*sorted(stored(node)), *scope.variables(node)]):
            added.append((f"return {name}", 0.3))
    end = site.lines(node)[1]
    newline = "" if site.source[end - 1] == "\n" else "\n"
    for text, weight in added:
        yield Change(weight, (end, end), f"{newline}{_indent(site, node)}{text}\n")


def _indent(site: Site, node: ast.stmt) -> str:
    return layout.indent_of(site.file.lines[node.lineno - 1])


def _has_own_lines(site: Site, node: ast.stmt) -> bool:
    """Whether nothing but a comment shares its lines."""
    (first, last), (start, end) = site.lines(node), site.span(node)
    return not site.source[first:start].strip() and site.source[end:last].strip()[:1] in "#"
