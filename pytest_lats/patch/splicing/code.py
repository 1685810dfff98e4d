"""A reply's code, beside the file that it is meant for."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.files import LineEdit, SourceFile, parse, split_lines
from pytest_lats.patch.names import bound, mentioned


@dataclass(frozen=True)
class Splice:
    file: SourceFile
    reply: SourceFile
    focus: Sequence[str]  # the qualified names that the prompt showed, likeliest first
    is_imported: Callable[[str], bool]  # whether other files take this name from the file
    small: bool  # a small model wrote the reply, and saw little of the file
    start: SourceFile  # the file as the user has it, before any candidate
    was_broken: bool  # the file did not parse until parts of the reply were put into it

    @cached_property
    def unit(self) -> str:
        return layout.unit_of(self.file.lines, self.file.tree.body)

    @cached_property
    def defined(self) -> set[str]:
        """The file's own names."""
        return bound(self.file.tree)

    @cached_property
    def mentions(self) -> set[str]:
        """Every name in the reply, its demonstration code included."""
        return mentioned([self.reply.tree])

    def is_users(self, text: str) -> bool:
        """Whether some words of the file are the user's own, and not an earlier candidate's."""
        return text.strip() in self.start.text

    def rows(self, new: ast.stmt, indent: str) -> list[str]:
        """A statement of the reply, indented as the file is."""
        return layout.placed(own_lines(self.reply, new), indent, self.unit)


def as_file(code: str) -> SourceFile:
    """A reply's code, moved to the left margin. Raises SyntaxError."""
    lines = split_lines(re.sub(r"\r\n?", "\n", code).removeprefix("\ufeff").rstrip() + "\n")
    text = layout.at_margin(lines)
    parse(text)
    # Past the second line, a coding line copied from the user's file has no effect.
    return SourceFile("reply.py", f"\n\n{text}".encode())


def with_bare_blank_lines(reply: SourceFile, file: SourceFile) -> SourceFile:
    """Models indent blank lines, which git and linters flag. A file that does so too keeps them."""
    if _indented_blank_lines(file):
        return reply
    indented = _indented_blank_lines(reply)
    rows = ("\n" if index in indented else row for index, row in enumerate(reply.lines))
    return SourceFile(reply.path, "".join(rows).encode())


def invalid(error: SyntaxError, subject: str = "The code") -> Rejected:
    line = (error.text or "").strip()[:120]
    where = f", in `{line}`" if line else ""
    return Rejected(f"{subject} is not valid Python: {error.msg}{where}.")


def own_lines(file: SourceFile, statement: ast.stmt) -> Sequence[str]:
    """A statement's lines, less any other statement that shares one."""
    if not shares_line(file, statement):
        return layout.lines_of(file.lines, statement)
    text = "".join(layout.lines_of(file.lines, statement))
    text = text.removeprefix(layout.before(file.lines, statement))
    return split_lines(text.removesuffix(_after(file, statement)) + "\n")


def shares_line(file: SourceFile, statement: ast.stmt) -> bool:
    """As in ``a = 1; b = 2`` and ``if a: b = 2``."""
    follows = _after(file, statement).partition("#")[0].strip(" \t\n;")
    return bool(layout.before(file.lines, statement).strip() or follows)


def replacement(file: SourceFile, old: ast.stmt, rows: Sequence[str]) -> LineEdit:
    """The edit that puts ``rows`` in the place of a statement."""
    if shares_line(file, old):
        if any(hasattr(each, "body") for each in parse(layout.at_margin(rows)).body):
            raise Rejected(
                f"`{headline(file, old)}` shares its line with other code. "
                "Change it with a SEARCH/REPLACE block."
            )
        code = "".join(rows).strip() or "pass"
        rest = _after(file, old)
        if rest.strip():
            code = ast.unparse(parse(code)).replace("\n", "; ")  # with no comment to hide the rest
        rows = split_lines(layout.before(file.lines, old) + code + rest)
    return LineEdit(layout.first_line(file.lines, old) - 1, layout.last_line(old), rows)


def comments_above(file: SourceFile, statement: ast.stmt, floor: int = 0) -> list[str]:
    """The comments right above a statement and at its depth, from no earlier than ``floor``."""
    start = end = layout.first_line(file.lines, statement) - 1
    opening = layout.indent_of(file.lines[end]) + "#"
    while start > floor and file.lines[start - 1].startswith(opening):
        start -= 1
    return file.lines[start:end]


def headline(file: SourceFile, statement: ast.stmt) -> str:
    """A statement's first line, to quote."""
    return file.lines[statement.lineno - 1].strip()[:120]


def _indented_blank_lines(file: SourceFile) -> set[int]:
    """Their indexes, less those in strings, where the spaces are data."""
    blank = {index for index, row in enumerate(file.lines) if row.isspace() and row[0] in " \t"}
    if not blank:
        return blank
    return blank - layout.inside_strings(file.lines)


def _after(file: SourceFile, statement: ast.stmt) -> str:
    return file.lines[layout.last_line(statement) - 1].encode()[statement.end_col_offset :].decode()
