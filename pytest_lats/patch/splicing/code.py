"""A reply's code, beside the file that it is meant for."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import definitions
from pytest_lats.patch.files import LineEdit, SourceFile, split_lines
from pytest_lats.patch.names import names_within

USE_A_BLOCK = "Send it as a SEARCH/REPLACE block."


@dataclass(frozen=True)
class Splice:
    file: SourceFile
    reply: SourceFile
    focus: Sequence[str]  # the qualified names that the prompt showed, likeliest first
    is_imported: Callable[[str], bool]  # whether other files take this name from the file
    small: bool  # a small model wrote the reply, and saw little of the file
    start: SourceFile  # the file as the user has it, before any candidate

    @cached_property
    def unit(self) -> str:
        """One level of the file's indentation."""
        return layout.unit_of(self.file.lines, self.file.tree.body)

    @cached_property
    def defined(self) -> set[str]:
        """The file's own names."""
        return names_within(*self.file.tree.body)

    @cached_property
    def asked(self) -> set[str]:
        """Each part of each name in focus, such as ``Cart`` and ``total``."""
        return {part for name in self.focus for part in name.partition("#")[0].split(".")}

    @cached_property
    def documented(self) -> dict[ast.stmt, ast.stmt]:
        """For each string that documents an attribute, in either file, the assignment above it."""
        found: dict[ast.stmt, ast.stmt] = {}
        for file in (self.file, self.reply):
            for body in (file.tree.body, *(each.node.body for each in definitions(file))):
                for pair in pairwise(body):
                    match pair:
                        case ast.Assign() | ast.AnnAssign(), ast.Expr(ast.Constant(str())):
                            found[pair[1]] = pair[0]
        return found

    def is_users(self, text: str) -> bool:
        """Whether some words of the file are the user's own, and not an earlier candidate's."""
        return text.strip() in self.start.text

    def rows(self, new: ast.stmt, indent: str) -> list[str]:
        """A statement of the reply, indented as the file is."""
        return layout.placed(own_lines(self.reply, new), indent, self.unit)


def invalid(error: SyntaxError, subject: str = "The code") -> Rejected:
    line = (error.text or "").strip()[:120]
    where = f", in `{line}`" if line else ""
    return Rejected(f"{subject} is not valid Python: {error.msg}{where}.")


def own_lines(file: SourceFile, statement: ast.stmt) -> Sequence[str]:
    """A statement's lines, less any other statement that shares one."""
    if _shares_line(file, statement):
        return split_lines(f"{ast.get_source_segment(file.text, statement)}\n")
    return layout.lines_of(file.lines, statement)


def replacement(file: SourceFile, old: ast.stmt, rows: Sequence[str]) -> LineEdit:
    """The edit that puts ``rows`` in the place of a statement."""
    refuse_shared_line(file, old)
    return LineEdit(layout.first_line(file.lines, old) - 1, layout.last_line(old), rows)


def refuse_shared_line(file: SourceFile, old: ast.stmt) -> None:
    if _shares_line(file, old):
        raise Rejected(f"The code changes a part of `{headline(file, old)}`. {USE_A_BLOCK}")


def headline(file: SourceFile, statement: ast.stmt) -> str:
    """A statement's first line, to quote."""
    return file.lines[statement.lineno - 1].strip()[:120]


def is_same(one: ast.AST, other: ast.AST) -> bool:
    return ast.dump(one) == ast.dump(other)


def _shares_line(file: SourceFile, statement: ast.stmt) -> bool:
    """As in ``a = 1; b = 2`` and ``if a: b = 2``."""
    after = file.lines[layout.last_line(statement) - 1].encode()[statement.end_col_offset :]
    is_followed = after.partition(b"#")[0].strip(b" \t\n;")
    return bool(is_followed or layout.before(file.lines, statement).strip())
