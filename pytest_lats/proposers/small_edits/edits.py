"""Small edits: candidates one step from the code, which cost no tokens. Some are mutants too."""

import ast
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from pytest_lats.patch.definitions import find
from pytest_lats.patch.files import SourceFile, check_compiles, parse
from pytest_lats.proposers.small_edits.naturalness import Naturalness
from pytest_lats.proposers.small_edits.operators import expressions, leaves, statements
from pytest_lats.proposers.small_edits.operators.scope import Scope, own_nodes, roots
from pytest_lats.proposers.small_edits.operators.site import Change, Site, Span, joined

MAX_EDITS = 2500  # for one function; past it, the least likely kinds of edit are left out
_LONG = 200  # characters
_ROWS = ast.List | ast.Tuple | ast.Set | ast.Dict | ast.Call

_Found = tuple[Change, ast.expr | None]  # with the whole expression that holds it, if one does


@dataclass(frozen=True)
class Edit:
    """``prior``, in (0, 1], orders edits by how likely each is to be what the author meant."""

    line: int
    kind: str
    description: str
    prior: float
    span: Span = field(repr=False)
    text: str = field(repr=False)

    def apply(self, file: SourceFile) -> SourceFile:
        """``file`` is the one that this edit was made for."""
        start, end = self.span
        return file.with_text(file.text[:start] + self.text + file.text[end:])


def small_edits(
    file: SourceFile, qualname: str, lines: Collection[int] | None = None
) -> list[Edit]:
    """Each distinct edit of the function's body that compiles, most likely fix first.

    With ``lines``, only the statements that have one of those lines are changed.
    """
    return sorted(_edits(file, qualname, lines, classic=False), key=lambda edit: -edit.prior)


def mutants(file: SourceFile, qualname: str) -> list[Edit]:
    """The standard mutants, about one for each operator, literal and effect, in source order."""
    return sorted(_edits(file, qualname, None, classic=True), key=lambda edit: edit.span)


def _edits(
    file: SourceFile, qualname: str, lines: Collection[int] | None, classic: bool
) -> Iterator[Edit]:
    definition = find(file, qualname)
    if definition is None:
        return
    site = Site(file, definition)
    scope = Scope(site)
    naturalness = Naturalness(site, scope)
    found = [each for each in _changes(site, scope, lines) if each[0].classic or not classic]
    found.sort(key=lambda each: -each[0].weight)
    seen: set[object] = {(root, ast.dump(root)) for root in {root for _, root in found if root}}
    for change, root in found[: None if classic else MAX_EDITS]:
        change = _spaced(site, change)
        try:
            key, old, new = _in_expression(site, change, root) if root else _in_body(site, change)
        except (SyntaxError, RecursionError):
            continue
        if key not in seen and change.text != site.source[change.span[0] : change.span[1]]:
            seen.add(key)
            odds = change.weight * naturalness.odds(change, old, new)
            line, description = _describe(site, change)
            yield Edit(line, change.kind, description, odds / (1 + odds), change.span, change.text)


def _changes(site: Site, scope: Scope, lines: Collection[int] | None) -> Iterator[_Found]:
    for statement in site.statements():
        # A block's header runs apart from the statements inside it.
        ends = [statement] if not hasattr(statement, "body") else roots(statement)
        last = max((each.end_lineno or 0 for each in ends), default=statement.lineno)
        if lines is not None and not any(n in lines for n in range(statement.lineno, last + 1)):
            continue
        if isinstance(statement, ast.stmt):
            yield from ((change, None) for change in statements.changes(site, scope, statement))
        for root in roots(statement):
            # A target means something else outside its statement, so it is compiled in place.
            whole = None if isinstance(getattr(root, "ctx", None), ast.Store | ast.Del) else root
            for node in ast.walk(root):
                if isinstance(node, ast.expr) and _is_located(site, node):
                    unit = whole and _unit(site, node, whole)
                    for operators in (expressions, leaves):
                        yield from ((each, unit) for each in operators.changes(site, scope, node))


def _unit(site: Site, node: ast.expr, root: ast.expr) -> ast.expr:
    """What to compile: in a long table or call, the one item that holds the node."""
    for item, parent in pairwise([node, *site.ancestors(node)]):
        if item is root:
            break
        if isinstance(parent, _ROWS) and isinstance(item, ast.expr):
            start, end = site.span(parent)
            stands_alone = not isinstance(item, ast.Starred | ast.Slice | ast.GeneratorExp)
            if end - start > _LONG and stands_alone and item is not getattr(parent, "func", None):
                return item
    return root


def _is_located(site: Site, node: ast.expr) -> bool:
    """Whether the node's position holds it, which inside an f-string is not always so."""
    if not any(isinstance(each, ast.JoinedStr) for each in site.ancestors(node)):
        return True
    if isinstance(site.parents[node], ast.JoinedStr) or isinstance(node, ast.JoinedStr):
        return False
    try:
        return ast.dump(_expression(site.text(node))) == ast.dump(node)
    except (SyntaxError, IndexError):
        return False


def _spaced(site: Site, change: Change) -> Change:
    start, end = change.span
    before, after = site.source[start - 1], site.source[end : end + 1]
    text = joined(before, change.text, after)[1:].removesuffix(after)
    return Change(change.kind, change.weight, change.span, text)


def _expression(text: str) -> ast.expr:
    match parse(f"({text}\n)").body:
        case [ast.Expr(value)]:
            return value
    raise SyntaxError(text)


def _in_expression(
    site: Site, change: Change, root: ast.expr
) -> tuple[object, list[ast.AST], list[ast.AST]]:
    """A key that equal programs share, and the nodes before and after the change.

    Only the one expression is compiled, so an edit costs the same in a function of any length.
    """
    (first, last), (start, end) = site.outer(root), change.span
    text = site.source[first:start] + change.text + site.source[end:last]
    check_compiles(f"async def _(): ({text}\n)")
    new = _expression(text)
    return (root, ast.dump(new)), list(ast.walk(root)), list(ast.walk(new))


def _in_body(site: Site, change: Change) -> tuple[object, list[ast.AST], list[ast.AST]]:
    function, (start, end) = site.outermost, change.span
    first, last = site.starts[function.lineno - 1], site.starts[function.end_lineno or 0]
    text = site.source[first:start] + change.text + site.source[end:last]
    header = "if 1:\n" if function.col_offset else "\n"
    check_compiles(header + text)
    low, high = bisect_right(site.starts, start) - 1, bisect_right(site.starts, end)
    grown = change.text.count("\n") - site.source.count("\n", start, end)
    shift = 2 - function.lineno
    new = _near(parse(header + text).body[0], low + shift, high + grown + shift)
    return text, list(_near(function, low, high)), list(new)


def _near(top: ast.AST, low: int, high: int) -> Iterator[ast.AST]:
    """The statements that reach into these lines, with their own expressions."""
    stack = [top]
    while stack:
        node = stack.pop()
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            if node.lineno > high or (node.end_lineno or 0) < low:
                continue
            yield node
            yield from own_nodes(node)
        stack += (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr))


def _describe(site: Site, change: Change) -> tuple[int, str]:
    (start, end), new = change.span, change.text
    old = site.source[start:end]
    same = next((at for at, char in enumerate(new) if old[at : at + 1] != char), 0)
    line = min(bisect_right(site.starts, start + same), len(site.file.lines))
    skipped = max(same - 24, 0) if max(len(old), len(new)) > 60 else 0
    old, new = (_excerpt(text, skipped) for text in (old, new))
    if old == new:
        return line, f"changed the indentation of `{old}`"
    if old and new:
        return line, f"changed `{old}` to `{new}`"
    return line, f"removed `{old}`" if old else f"added `{new}`"


def _excerpt(text: str, skipped: int) -> str:
    text = "..." * bool(skipped) + re.sub(r"\s*\n\s*", " ", text[skipped:]).strip()
    return text if len(text) <= 60 else text[:57] + "..."
