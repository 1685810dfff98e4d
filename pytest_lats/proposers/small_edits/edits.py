"""The small edits of a function, likeliest first. The standard few of them are its mutants."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from pytest_lats.patch.definitions import Definition, Node, find
from pytest_lats.patch.files import SourceFile
from pytest_lats.proposers.small_edits import surroundings
from pytest_lats.proposers.small_edits.operators import (
    FOR_FUNCTIONS,
    FOR_MUTANTS,
    Operator,
    statements,
)
from pytest_lats.proposers.small_edits.operators.scope import Scope, roots
from pytest_lats.proposers.small_edits.operators.site import (
    Change,
    Check,
    EditKind,
    Site,
    Span,
    joined,
)
from pytest_lats.worker.swap import FunctionSource

MAX_EDITS = 2500  # in one round; past it, the least likely kinds of edit are left out
_ROUND = 20_000  # changes that are weighed against each other: those of about 200 statements
_LONG = 2000  # characters, past which an expression is edited only in its parts

PlacedChange = tuple[Change, ast.expr | None]  # with the expression that holds it, if one does
_ADJUSTMENTS = (EditKind.OFF_BY_ONE, EditKind.NEGATE, EditKind.ADD_TERM, EditKind.CONSTANT)


@dataclass(frozen=True)
class Edit:
    """``prior``, in (0, 1], orders edits by how likely each is to be what the author meant."""

    line: int
    kind: EditKind
    description: str
    prior: float
    span: Span = field(repr=False)
    text: str = field(repr=False)

    def apply(self, file: SourceFile) -> SourceFile:
        """``file`` is the one that this edit was made for."""
        start, end = self.span
        return file.with_text(file.text[:start] + self.text + file.text[end:])


def _no_limit() -> None:
    """The check of work that has no limit."""


def small_edits(
    file: SourceFile,
    qualname: str,
    check: Check = _no_limit,
    lines: Mapping[int, float] | None = None,
) -> list[Edit]:
    """Each distinct edit of the function's body, or of a very long one's start, likeliest first."""
    return list(next(in_rounds(file, qualname, check, lines), ()))


def in_rounds(
    file: SourceFile, qualname: str, check: Check, lines: Mapping[int, float] | None
) -> Iterator[Iterator[Edit]]:
    """Edits as they are asked for, likeliest first. Only a very long function has many rounds.

    With ``lines``, only the statements on them are changed, and the highest scores come first.
    """
    if (definition := find(file, qualname)) is None:
        return
    site, scope = _read(file, definition, check)
    changes = _changes(site, scope, lines, FOR_FUNCTIONS)
    while found := list(islice(changes, _ROUND)):
        yield distinct(site, _by_weight(found)[:MAX_EDITS])


def mutants(file: SourceFile, qualname: str, check: Check = _no_limit) -> list[Edit]:
    """The standard mutants, about one for each operator, literal and effect, in source order."""
    if (definition := find(file, qualname)) is None:
        return []
    site, scope = _read(file, definition, check)
    found = _by_weight(each for each in _changes(site, scope, None, FOR_MUTANTS) if each[0].classic)
    return sorted(distinct(site, found), key=lambda edit: edit.span)


def function_source(file: SourceFile, definition: Definition) -> tuple[FunctionSource, int]:
    """What a swap compiles for an edit of this function, and the offset of that in the file."""
    top = _outermost(definition)
    text = "".join(file.lines[top.first - 1 : top.last])
    source = FunctionSource(file.path, top.first, text, top.parent.node.name if top.parent else "")
    return source, sum(map(len, file.lines[: top.first - 1]))


def changes_of(
    site: Site, scope: Scope, node: ast.expr, operators: Sequence[Operator]
) -> Iterator[Change]:
    """What the operators make of one expression, leaving its parts to their own turn."""
    start, end = site.span(node)
    if end - start <= _LONG and _is_located(site, node):
        site.check()
        for operator in operators:
            yield from operator(site, scope, node)


def _outermost(definition: Definition) -> Definition:
    """The function itself, or the outermost function around it."""
    found, around = definition, definition.parent
    while around:
        if not isinstance(around.node, ast.ClassDef):
            found = around
        around = around.parent
    return found


def _read(file: SourceFile, definition: Definition, check: Check) -> tuple[Site, Scope]:
    node, parent = definition.node, definition.parent
    members = []
    if parent and isinstance(parent.node, ast.ClassDef):
        members = [each.name for each in parent.node.body if isinstance(each, Node)]
    site = Site(file, node, _outermost(definition).node, check)
    return site, Scope(site, node.name, ast.get_docstring(node) or "", members)


def _by_weight(found: Iterable[PlacedChange]) -> list[PlacedChange]:
    return sorted(found, key=lambda each: -each[0].weight)


def _changes(
    site: Site, scope: Scope, lines: Mapping[int, float] | None, operators: Sequence[Operator]
) -> Iterator[PlacedChange]:
    chosen = list(site.statements())
    if lines is not None:
        scores = {each: max(lines.get(n, 0) for n in own_lines(each)) for each in chosen}
        chosen = sorted((each for each in chosen if scores[each]), key=lambda each: -scores[each])
    for statement in chosen:
        if isinstance(statement, ast.stmt):
            yield from ((change, None) for change in statements.changes(site, scope, statement))
        for root in roots(statement):
            # A target means something else outside its statement, so it is compiled in place.
            is_target = isinstance(getattr(root, "ctx", None), ast.Store | ast.Del)
            for node in site.walk(root):
                if isinstance(node, ast.expr):
                    unit = None if is_target else surroundings.unit(site, node, root)
                    for change in changes_of(site, scope, node, operators):
                        yield _less_if_an_offset(site, scope, change), unit


def _less_if_an_offset(site: Site, scope: Scope, change: Change) -> Change:
    """As ``LIMIT + 1`` is, where the fix is more likely a new value for ``LIMIT``."""
    old = site.source[change.span[0] : change.span[1]]
    if change.kind in _ADJUSTMENTS and scope.is_setting(old):
        return replace(change, weight=change.weight / 2)
    return change


def own_lines(statement: ast.stmt | ast.ExceptHandler) -> range:
    """A block's header runs apart from the statements inside it."""
    ends = roots(statement) if hasattr(statement, "body") else [statement]
    last = max((each.end_lineno or 0 for each in ends), default=statement.lineno)
    return range(statement.lineno, last + 1)


def _is_located(site: Site, node: ast.expr) -> bool:
    """Whether the node's position holds it, which inside an f-string is not always so."""
    if not any(isinstance(each, ast.JoinedStr) for each in site.ancestors(node)):
        return True
    if isinstance(site.parents[node], ast.JoinedStr) or isinstance(node, ast.JoinedStr):
        return False
    try:
        return ast.dump(surroundings.parse_expression(site.text(node))) == ast.dump(node)
    except (SyntaxError, IndexError):
        return False


def distinct(site: Site, found: Sequence[PlacedChange]) -> Iterator[Edit]:
    """Each change that is valid Python and gives a new program, once."""
    units = {unit for _, unit in found if unit}
    seen: set[object] = {(unit, ast.dump(unit)) for unit in units}
    for unspaced, unit in found:
        site.check()
        change = _spaced(site, unspaced)
        try:
            if unit:
                key = surroundings.in_expression(site, change, unit)
            else:
                key = surroundings.in_statements(site, change)
        except (SyntaxError, RecursionError):
            continue
        if key not in seen and change.text != site.source[change.span[0] : change.span[1]]:
            seen.add(key)
            line, description = _describe(site, change)
            prior = change.weight / (1 + change.weight)
            yield Edit(line, change.kind, description, prior, change.span, change.text)


def _spaced(site: Site, change: Change) -> Change:
    start, end = change.span
    before, after = site.source[start - 1], site.source[end : end + 1]
    text = joined(before, change.text, after)[1:].removesuffix(after)
    return Change(change.kind, change.weight, change.span, text)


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
    text = re.sub(r"\s*\n\s*", " ", text[skipped:]).strip()
    if skipped:
        text = f"...{text}"
    return text if len(text) <= 60 else text[:57] + "..."
