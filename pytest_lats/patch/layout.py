"""Indentation and lines: moving code sideways without changing what it means."""

import ast
import re
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_lats.patch.files import parse

SPACES = "    "

# Python 3.12 and later split f-strings and t-strings into several tokens.
_OPENS = {kind for kind, name in tokenize.tok_name.items() if name.endswith("STRING_START")}
_CLOSES = {kind for kind, name in tokenize.tok_name.items() if name.endswith("STRING_END")}
_STRING = re.compile(r"""#.*|("{3}|'{3})|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
_CLOSING = {quote: re.compile(rf"(?<!\\){quote}") for quote in ('"""', "'''")}
_SILENT = {tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER}


@dataclass(frozen=True)
class LogicalLine:
    """A logical line: its physical ``rows``, after a ``lead`` of comments and blank lines.

    ``depth`` counts the blocks around it, and ``unit`` is one level of its source's indentation.
    """

    lead: Sequence[str]
    rows: Sequence[str]
    depth: int = 0
    unit: str = SPACES

    @property
    def indent(self) -> str:
        return indent_of(self.rows[0])

    @property
    def text(self) -> str:
        return "".join(self.rows)

    def at(self, indent: str, unit: str) -> "LogicalLine":
        """The same line with another indentation."""
        # Rows under an open bracket hang by levels; other rows are aligned with spaces.
        hangs = self.rows[0].partition("#")[0].rstrip().endswith(("(", "[", "{"))
        units = (self.unit, unit) if hangs and unit != self.unit else None
        lead = shifted(self.lead, self.indent, indent)
        return LogicalLine(lead, shifted(self.rows, self.indent, indent, units), self.depth, unit)


def logical_lines(lines: Sequence[str]) -> list[LogicalLine]:
    """Valid code as logical lines. Comments after the last of them are left out."""
    found: list[LogicalLine] = []
    widths: list[int] = []
    done, start = 0, None
    for token in tokens(lines):
        start = token.start[0] - 1 if start is None else start
        if token.type == tokenize.NEWLINE:
            rows = [row.removesuffix("\n") + "\n" for row in lines[start : token.start[0]]]
            width = len(indent_of(rows[0]).expandtabs())
            widths = [*(outer for outer in widths if outer < width), width]
            found.append(LogicalLine(lines[done:start], rows, len(widths) - 1))
            done, start = token.start[0], None
    inner = (line.indent.removeprefix(found[0].indent) for line in found if line.depth == 1)
    unit = next(inner, SPACES)
    return [replace(line, unit=unit) for line in found]


def rows_of(lines: Iterable[LogicalLine]) -> list[str]:
    return [row for line in lines for row in (*line.lead, *line.rows)]


def placed(lines: Sequence[str], indent: str, unit: str) -> list[str]:
    """Valid code moved to ``indent``, with ``unit`` for each level within it."""
    return rows_of(line.at(indent + unit * line.depth, unit) for line in logical_lines(lines))


def at_margin(lines: Sequence[str]) -> str:
    """Code with its first statement at the left margin, and a final newline."""
    first = next((line for line in lines if line.strip()[:1] not in ("", "#")), "")
    return "".join(shifted(lines, indent_of(first), "")).removesuffix("\n") + "\n"


def parses(lines: Sequence[str]) -> bool:
    """Whether lines are valid Python once they are at the left margin."""
    try:
        parse(at_margin(lines))
    except SyntaxError:
        return False
    return True


def shifted(
    lines: Sequence[str], old: str, new: str, units: tuple[str, str] | None = None
) -> list[str]:
    """Lines moved from the indentation ``old`` to ``new``.

    With ``units``, each further level changes from the first of them to the second.
    """
    if old == new and not units:
        return list(lines)
    data = inside_strings(lines)
    moved = []
    for index, line in enumerate(lines):
        if index in data or (line.strip() and not line.startswith(old)):
            moved.append(line)
        elif not line.strip():
            moved.append("\n")
        else:
            rest = line.removeprefix(old)
            if units and (levels := re.match(f"(?:{units[0]})+", rest)):
                rest = levels[0].replace(*units) + rest[levels.end() :]
            moved.append(new + rest)
    return moved


def inside_strings(lines: Sequence[str], docstrings: bool = False) -> set[int]:
    """Indexes of the lines that start inside a string, where indentation is data.

    A docstring's lines move with the code, so they are among them only with ``docstrings``.
    """
    inside: set[int] = set()
    found = list(tokens(lines))
    kinds = [tokenize.NEWLINE, *(token.type for token in found), tokenize.NEWLINE]
    for index, token in enumerate(found):
        stands_alone = kinds[index] == kinds[index + 2] == tokenize.NEWLINE
        if token.type == tokenize.STRING and (docstrings or not stands_alone):
            inside.update(range(token.start[0], token.end[0]))
    return inside


def inside_triple_quotes(lines: Sequence[str]) -> set[int]:
    """Indexes of the lines that start within triple quotes, in text that need not be Python."""
    inside: set[int] = set()
    at = 0
    while at < len(lines):
        start, at = at, string_end(lines, at)
        inside.update(range(start + 1, at))
    return inside


def string_end(lines: Sequence[str], start: int) -> int:
    """The index of the next line, or of the one after any triple quotes that open in this line."""
    quote = ""
    for at in range(start, len(lines)):
        position = 0
        while found := (_CLOSING[quote] if quote else _STRING).search(lines[at], position):
            position, quote = found.end(), "" if quote else found[1] or ""
        if not quote:
            return at + 1
    return start + 1  # They never close, so they are no string's.


def tokens(lines: Sequence[str]) -> Iterator[tokenize.TokenInfo]:
    """A fragment's tokens as far as they can be read, less comments, with each f-string as one.

    Only their kinds and places count. Columns start after each line's indentation.
    """
    # With no indentation, a fragment that starts deep and steps back out is no error.
    flat = (line.lstrip(" \t") for line in lines)
    opened = []
    try:
        for token in tokenize.generate_tokens(flat.__next__):
            if token.type in _OPENS:
                opened.append(token.start)
            elif token.type in _CLOSES:
                token = token._replace(type=tokenize.STRING, start=opened.pop())
            if not opened and token.type not in _SILENT:
                yield token
    except (tokenize.TokenError, SyntaxError, ValueError):
        return


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def unit_of(lines: Sequence[str], nodes: Iterable[ast.stmt]) -> str:
    """One level of indentation, from the first of ``nodes`` that has an indented body."""
    for node in nodes:
        body = getattr(node, "body", None)
        if body and not before(lines, body[0]).strip():
            outer = indent_of(lines[node.lineno - 1])
            return indent_of(lines[body[0].lineno - 1]).removeprefix(outer) or SPACES
    return SPACES


def first_line(lines: Sequence[str], node: ast.stmt) -> int:
    """The line where a statement starts, counting its decorators."""
    decorators = getattr(node, "decorator_list", None)
    if not decorators:
        return node.lineno
    line: int = decorators[0].lineno
    while line > 1 and not lines[line - 1].lstrip().startswith("@"):
        line -= 1
    return line


def above(lines: Sequence[str], node: ast.stmt) -> int:
    """The index of the line where a statement starts, with the comments right above it."""
    index = first_line(lines, node) - 1
    opening = indent_of(lines[index]) + "#"
    while index and lines[index - 1].startswith(opening):
        # A shebang and a coding line work only at the very top.
        if index <= 2 and re.match(r"#!|#.*coding[:=]", lines[index - 1]):
            break
        if lines[index - 1].rstrip().endswith(('"""', "'''")):
            break  # It is the end of a string.
        index -= 1
    return index


def comments_after(lines: Sequence[str], node: ast.stmt) -> Sequence[str]:
    """The comments that follow a block's last statement and are indented into it."""
    margin = len(indent_of(lines[node.lineno - 1]))
    start = end = last_line(node)
    for index in range(start, len(lines)):
        if lines[index].lstrip().startswith("#") and len(indent_of(lines[index])) > margin:
            end = index + 1
        elif lines[index].strip():
            break
    return lines[start:end]


def last_line(node: ast.stmt | ast.expr) -> int:
    return node.end_lineno or node.lineno


def lines_of(lines: Sequence[str], node: ast.stmt) -> Sequence[str]:
    return lines[first_line(lines, node) - 1 : last_line(node)]


def before(lines: Sequence[str], node: ast.stmt) -> str:
    """What precedes a statement on its line. The tree's columns count UTF-8 bytes."""
    return lines[node.lineno - 1].encode()[: node.col_offset].decode()
