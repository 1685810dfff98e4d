"""Making a file parse, with a reply's versions of its broken parts.

With no syntax tree, a part is known by how its first line starts, and ends with its indentation.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.files import LineEdit, SourceFile, explain, parse
from pytest_lats.patch.splicing.code import USE_A_BLOCK

_OPENING = re.compile(r"\s*((?:async )?def \w+|class \w+|from \S+|import \w+|\w+(?= *=))")
_GOES_ON = re.compile(r"\s*(?:[)\]}#]|(?:return|raise|yield|else|elif|except|finally)\b|$)")


def mended(file: SourceFile, reply: SourceFile) -> SourceFile:
    """``file``, which parses once its broken parts are the reply's. Raises Rejected if not."""
    for new in _parts(reply.tree.body):
        if edit := _replacement(file, reply.lines[new.lineno - 1 : layout.last_line(new)]):
            file = file.edited([edit])
    try:
        parse(file.text)
    except SyntaxError as error:
        raise Rejected(
            f"{file.path} would still not be valid Python ({explain(error)}). "
            f"That line needs a change too. {USE_A_BLOCK}"
        ) from None
    return file


def _parts(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.ClassDef):
            yield from _parts(statement.body)
        yield statement


def _replacement(file: SourceFile, rows: Sequence[str]) -> LineEdit | None:
    """The edit that puts ``rows`` over a namesake which does not parse."""
    opening = _opening(rows[0])
    for start, line in enumerate(file.lines):
        if not opening or _opening(line) != opening:
            continue
        indent, end = layout.indent_of(line), _end(file.lines, start)
        if layout.parses(file.lines[start:end]):
            continue
        if opening.startswith("class "):  # Its members have had their own turns.
            return LineEdit(start, start + 1, [indent + rows[0].lstrip()])
        inner = layout.indent_of(file.lines[min(start + 1, end - 1)]).removeprefix(indent)
        return LineEdit(start, end, layout.placed(rows, indent, inner or layout.SPACES))
    return None


def _opening(line: str) -> str:
    found = _OPENING.match(line)
    return found[1] if found else ""


def _end(lines: Sequence[str], start: int) -> int:
    """Where the statement that starts at a line ends, less the comments after it."""
    margin = len(layout.indent_of(lines[start]))
    quoted = layout.inside_triple_quotes(lines[start:])
    end = start + 1
    for index in range(start + 1, len(lines)):
        line = lines[index]
        is_inside = len(layout.indent_of(line)) > margin or index - start in quoted
        if not is_inside and not _GOES_ON.match(line):
            break
        if line.strip() and (is_inside or not line.lstrip().startswith("#")):
            end = index + 1
    return end
