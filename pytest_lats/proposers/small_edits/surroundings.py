"""Try a change on only the code around it, so that it costs the same in a function of any size."""

import ast
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

from pytest_lats.patch.files import check_compiles, parse
from pytest_lats.proposers.small_edits.operators.site import Change, Site, is_short

_LONG_ROW = 200  # characters
_ROWS = ast.List | ast.Tuple | ast.Set | ast.Dict | ast.Call


def unit(site: Site, node: ast.expr, root: ast.expr) -> ast.expr:
    """What to compile: in a long table or call, the one item that holds the node."""
    for item, parent in pairwise([node, *site.ancestors(node)]):
        if item is root:
            break
        if isinstance(parent, _ROWS) and isinstance(item, ast.expr):
            start, end = site.span(parent)
            stands_alone = not isinstance(item, ast.Starred | ast.Slice | ast.GeneratorExp)
            is_callee = item is getattr(parent, "func", None)
            if end - start > _LONG_ROW and stands_alone and not is_callee:
                return item
    return root


def parse_expression(text: str) -> ast.expr:
    match parse(f"({text}\n)").body:
        case [ast.Expr(value)]:
            return value
    raise SyntaxError(text)


def in_expression(site: Site, change: Change, root: ast.expr) -> object:
    """The same for changes that give the same program. Raises SyntaxError if it gives none."""
    (first, last), (start, end) = site.outer(root), change.span
    text = site.source[first:start] + change.text + site.source[end:last]
    check_compiles(f"async def _(): ({text}\n)")
    return root, ast.dump(parse_expression(text))


def in_statements(site: Site, change: Change) -> object:
    """The same for a change to statements.

    A part of a long function is only parsed, since a ``break`` does not compile without its loop.
    """
    start, end = change.span
    low, high = bisect_right(site.starts, start) - 1, bisect_right(site.starts, end)
    around = _statements_around(site, low, high)
    first, last = site.lines(around[0])[0], site.lines(around[-1])[1]
    if not first <= start <= end <= last:
        raise SyntaxError("the change reaches into a long statement")
    text = site.source[first:start] + change.text + site.source[end:last]
    header = "if 1:\n" if around[0].col_offset else "\n"
    if around == [site.outermost]:
        check_compiles(header + text)
    else:
        parse(header + text)
    return first, text


def _statements_around(site: Site, low: int, high: int) -> list[ast.stmt]:
    """The outermost short statements that reach into these lines. They are siblings."""
    found = [site.outermost]
    while not all(is_short(each) and not site.is_elif(each) for each in found):
        holder = next((each for each in found if _reaches(each, low + 1, low + 1)), found[0])
        if is_short(holder) and not site.is_elif(holder):
            return [each for each in found if is_short(each)]
        blocks = (_reaching(block, low, high) for block in _blocks(holder))
        found = next((b for b in blocks if any(_reaches(each, low + 1, high) for each in b)), [])
        if not found:
            raise SyntaxError("the change is to a long statement itself")
    return found


def _blocks(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    clauses = [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    for holder in [statement, *clauses]:
        yield from (getattr(holder, name, []) for name in ("body", "orelse", "finalbody"))


def _reaching(block: list[ast.stmt], low: int, high: int) -> list[ast.stmt]:
    first = bisect_right(block, low - 1, key=lambda each: each.end_lineno or 0)
    return block[first : bisect_right(block, high, key=lambda each: each.lineno)]


def _reaches(node: ast.stmt | ast.ExceptHandler, low: int, high: int) -> bool:
    return node.lineno <= high and low <= (node.end_lineno or 0)
