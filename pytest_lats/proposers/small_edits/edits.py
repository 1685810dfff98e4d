"""The small edits of a function, and the standard few of them that are its mutants.

An operator's ``Change`` is cheap to make, and may be invalid or a repeat. To find that out takes a
compile, so a change becomes an ``Edit`` only when it is about to be used.
"""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Definition, Function, find
from pytest_lats.patch.files import SourceFile, check_compiles, parse
from pytest_lats.phrases import shortened
from pytest_lats.probes.swap import FunctionSource
from pytest_lats.proposers.small_edits.operators import (
    FOR_FUNCTIONS,
    FOR_MUTANTS,
    Operator,
    statements,
)
from pytest_lats.proposers.small_edits.operators.scope import Scope
from pytest_lats.proposers.small_edits.operators.site import (
    Change,
    Check,
    Site,
    Span,
    Statement,
    is_read,
    is_short,
    joined,
    roots,
)

# Of one list of edits. A function of 30 statements has about as many, so this cuts off only the
# least likely edits of longer ones.
MAX_EDITS = 2500
# That are weighed against each other at once: those of about 200 statements, or of a long table.
MAX_CHANGES = 20_000
_LONG = 2000  # characters, past which an expression costs too much to copy for each of its changes
_SHOWN = 60  # characters of the old or the new code that fit in a description


@dataclass(frozen=True)
class Edit:
    """``prior``, in (0, 1], orders edits by how likely each is to be what the author meant."""

    line: int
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


def small_edits(file: SourceFile, qualname: str, check: Check = _no_limit) -> list[Edit]:
    """Each distinct edit of the function's body, or of a very long one's start, likeliest first."""
    if (function := find(file, qualname)) is None:
        return []
    editor = Editor.of(file, function, check)
    changes = islice(editor.changes(editor.site.statements()), MAX_CHANGES)
    return list(islice(editor.edits(changes), MAX_EDITS))


def mutants(file: SourceFile, qualname: str, check: Check = _no_limit) -> list[Edit]:
    """The standard mutants, about one for each operator, literal and effect, in source order."""
    if (function := find(file, qualname)) is None:
        return []
    editor = Editor.of(file, function, check)
    changes = editor.changes(editor.site.statements(), FOR_MUTANTS)
    edits = editor.edits(change for change in changes if change.is_mutant)
    return sorted(edits, key=lambda edit: edit.span)


def function_source(file: SourceFile, definition: Definition) -> tuple[FunctionSource, int]:
    """What a swap compiles for an edit of this function, and the offset of that in the file."""
    top = _outermost(definition)
    text = "".join(file.lines[top.first - 1 : top.last])
    source = FunctionSource(file.path, top.first, text, top.parent.node.name if top.parent else "")
    return source, sum(map(len, file.lines[: top.first - 1]))


def _outermost(definition: Definition) -> Definition:
    """The function itself, or the outermost function around it."""
    found, around = definition, definition.parent
    while around:
        if isinstance(around.node, Function):
            found = around
        around = around.parent
    return found


class Editor:
    """Makes the edits of one function or one assignment, and never the same program twice."""

    def __init__(self, site: Site, scope: Scope) -> None:
        self.site, self._scope = site, scope
        self._seen: set[object] = set()

    @classmethod
    def of(cls, file: SourceFile, function: Definition, check: Check) -> "Editor":
        site = Site(file, function.node, _outermost(function).node, check)
        return cls(site, Scope(site, ast.get_docstring(function.node) or "", function))

    def changes(
        self, chosen: Iterable[Statement], operators: Sequence[Operator] = FOR_FUNCTIONS
    ) -> Iterator[Change]:
        """The changes to these statements, less those to the blocks inside them."""
        for statement in chosen:
            if isinstance(statement, ast.stmt):
                yield from statements.changes(self.site, self._scope, statement)
            for root in roots(statement):
                for node in ast.walk(root):
                    if isinstance(node, ast.expr):
                        yield from self.changes_at(node, root, operators)

    def changes_at(
        self, node: ast.expr, root: ast.expr | None, operators: Sequence[Operator]
    ) -> Iterator[Change]:
        """The changes to one node of the expression ``root``, less those to its parts."""
        self.site.check()
        if self._is_long(node) or not _is_located(self.site, node):
            return
        # The fix is more likely a new value for LIMIT than `LIMIT + 1` where it is used.
        is_setting = isinstance(node, ast.Name) and node.id in self._scope.settings
        for operator in operators:
            for change in operator(self.site, self._scope, node):
                is_offset = is_setting and not change.text.isidentifier()
                weight = change.weight / 2 if is_offset else change.weight
                yield Change(weight, change.span, change.text, change.is_mutant, root)

    def edits(self, changes: Iterable[Change]) -> Iterator[Edit]:
        """Likeliest first."""
        ordered = sorted(changes, key=lambda change: -change.weight)
        return filter(None, map(self.edit, ordered))

    def edit(self, change: Change) -> Edit | None:
        """None for a change that is not valid Python, or that gives no new program."""
        self.site.check()
        source, (start, end) = self.site.source, change.span
        before, after = source[start - 1], source[end : end + 1]
        change = replace(change, text=joined(before, change.text, after)[1:].removesuffix(after))
        try:
            program = self._program(change)
        except (SyntaxError, RecursionError):
            return None
        if program in self._seen or change.text == source[start:end]:
            return None
        self._seen.add(program)
        line, description = _describe(self.site, change)
        return Edit(line, description, change.prior, change.span, change.text)

    def _program(self, change: Change) -> object:
        """A key that is equal for changes with the same result. Raises SyntaxError if invalid.

        Only the expression around the change is compiled, so that the cost is the same in a
        function of any size. A statement or a target is valid only within its function.
        """
        site, root = self.site, change.root
        if root and is_read(root) and not self._is_long(root):
            text = site.spliced(site.outer(root), (change.span, change.text))
            check_compiles(f"async def _(): ({text}\n)")
            if root not in self._seen:  # the code as it is counts as seen
                self._seen.update([root, (root, ast.dump(root))])
            return root, ast.dump(_parse_expression(text))
        if is_short(site.outermost):
            text = site.spliced(site.lines(site.outermost), (change.span, change.text))
            check_compiles(f"if 1:\n{text}" if layout.indent_of(text) else text)
            return text
        return change.span, change.text  # to compile would cost more than to try the invalid few

    def _is_long(self, node: ast.expr) -> bool:
        start, end = self.site.span(node)
        return end - start > _LONG


def _parse_expression(text: str) -> ast.expr:
    match parse(f"({text}\n)").body:
        case [ast.Expr(value)]:
            return value
    raise SyntaxError(text)


def _is_located(site: Site, node: ast.expr) -> bool:
    """Whether the node's position holds it, which inside an f-string is not always so."""
    if not any(isinstance(each, ast.JoinedStr) for each in site.ancestors(node)):
        return True
    if isinstance(site.parents[node], ast.JoinedStr) or isinstance(node, ast.JoinedStr):
        return False
    try:
        return ast.dump(_parse_expression(site.text(node))) == ast.dump(node)
    except (SyntaxError, IndexError):
        return False


def _describe(site: Site, change: Change) -> tuple[int, str]:
    """The line of the first character that changes, and the change in words."""
    (start, end), new = change.span, change.text
    old = site.source[start:end]
    same = next((at for at, char in enumerate(new) if old[at : at + 1] != char), 0)
    line = min(bisect_right(site.starts, start + same), len(site.file.lines))
    # Long code is shown from a little before the difference.
    skipped = max(same - 24, 0) if max(len(old), len(new)) > _SHOWN else 0
    old, new = _excerpt(old, skipped), _excerpt(new, skipped)
    if old == new:
        return line, f"changed the indentation of `{old}`"
    if old and new:
        return line, f"changed `{old}` to `{new}`"
    return line, f"removed `{old}`" if old else f"added `{new}`"


def _excerpt(text: str, skipped: int) -> str:
    text = re.sub(r"\s*\n\s*", " ", text[skipped:]).strip()
    return shortened(f"...{text}" if skipped else text, _SHOWN)
