"""Try a change on only the code around it, so that it costs the same in a function of any size."""

import ast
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
    """The same for a change to statements, which compile only within their whole function.

    In a very long one that would cost more than to try the few edits that are not valid.
    """
    function = site.outermost
    if not is_short(function):
        return change.span, change.text
    (first, last), (start, end) = site.lines(function), change.span
    text = site.source[first:start] + change.text + site.source[end:last]
    check_compiles(f"if 1:\n{text}" if function.col_offset else text)
    return text
