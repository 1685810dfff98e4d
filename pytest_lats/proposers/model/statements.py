"""A function as a list of statements, and the file with a line put in at one of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_lats.errors import Rejected
from pytest_lats.patch import definitions as defs
from pytest_lats.patch import layout
from pytest_lats.patch.files import LineEdit, SourceFile, check_compiles

_MOST_SUSPECTS = 12
_BINDING = re.compile(r"\s*(for [\w, ()]+? in\b|\w[\w, .]* =(?!=))")
_FIRST_WORD = re.compile(r"\s*(?!(?:else|try|finally|pass|break|continue)\b)(\w[\w.]*)")
_LATER_CLAUSE = re.compile(r"\s*(elif|else|except|finally)\b")
_JUMP = re.compile(r"\s*(return|raise|break|continue)\b")


@dataclass(frozen=True)
class Statement:
    """A simple statement, or the header of a block, as ``file.lines[start:end]``."""

    start: int
    end: int
    line: layout.LogicalLine


def statements_of(file: SourceFile, function: defs.Definition) -> list[Statement]:
    """Those of the body, less any docstring."""
    code = defs.code_of(function.node)
    if not code:
        return []
    statements, end = [], function.first - 1
    for line in layout.logical_lines(file.lines[function.first - 1 : function.last]):
        start = end + len(line.lead)
        end = start + len(line.rows)
        if line.depth and start + 1 >= layout.first_line(file.lines, code[0]):
            statements.append(Statement(start, end, line))
    return statements


def suspect_statements(
    file: SourceFile, function: defs.Definition, scores: Mapping[int, float]
) -> list[Statement]:
    """Those that have a score, or with no scores any. The most suspect come first."""

    def score(statement: Statement) -> float:
        return max(scores.get(row + 1, 0) for row in range(statement.start, statement.end))

    statements = statements_of(file, function)
    suspects = [each for each in statements if score(each)] or statements
    return sorted(suspects, key=score, reverse=True)[:_MOST_SUSPECTS]


def statements_around(file: SourceFile, function: defs.Definition, line: int) -> list[Statement]:
    """The statement at a line and the start of each block that holds it, outermost first."""
    around: dict[int, Statement] = {}
    for statement in statements_of(file, function):
        depth = statement.line.depth
        if statement.start < line:
            around = {outer: each for outer, each in around.items() if outer <= depth}
            if not _LATER_CLAUSE.match(statement.line.text):
                around[depth] = statement
    return list(around.values())


def head_of(code: str) -> str:
    """The names that a statement binds, or else its first word, unless nothing can follow that."""
    if binding := _BINDING.match(code):
        return binding[1]
    word = _FIRST_WORD.match(code)
    return word[1] if word else ""


def with_lines(
    file: SourceFile, statement: Statement, written: Sequence[str]
) -> Iterator[tuple[SourceFile, str]]:
    """The file with ``written`` for the statement, and then before it, where that makes sense."""
    old, new = statement.line.text, written[0]
    if new.split() == old.split():
        return
    if _JUMP.match(new) and statement.line.depth == 1 and not _JUMP.match(old):
        return  # the rest of the function would be dead code
    loses_a_name = _BINDING.match(old) and _BINDING.match(new) and head_of(old) != head_of(new)
    if not loses_a_name:
        yield from _edited(file, LineEdit(statement.start, statement.end, written), "rewritten")
    if not _JUMP.match(new):  # which would leave the statement as dead code
        yield from with_lines_before(file, statement, written)


def with_lines_before(
    file: SourceFile, statement: Statement, written: Sequence[str]
) -> Iterator[tuple[SourceFile, str]]:
    return _edited(file, LineEdit(statement.start, statement.start, written), "inserted")


def _edited(file: SourceFile, edit: LineEdit, how: str) -> Iterator[tuple[SourceFile, str]]:
    """Nothing, if it does not compile."""
    try:
        changed = file.edited([edit])
        check_compiles(changed.text)
    except (Rejected, SyntaxError):
        return
    yield changed, f"line {edit.start + 1} {how}"
