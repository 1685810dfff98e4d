"""Indentation and lines: moving code sideways without changing what it means."""

import ast
import re
import tokenize
from collections.abc import Iterator, Sequence

# Python 3.12 and later split f-strings and t-strings into several tokens.
_OPENS = {kind for kind, name in tokenize.tok_name.items() if name.endswith("STRING_START")}
_CLOSES = {kind for kind, name in tokenize.tok_name.items() if name.endswith("STRING_END")}


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def first_line(lines: Sequence[str], node: ast.stmt) -> int:
    """The line where a statement starts, counting its decorators."""
    decorators = getattr(node, "decorator_list", None)
    if not decorators:
        return node.lineno
    line: int = decorators[0].lineno
    while line > 1 and not lines[line - 1].lstrip().startswith("@"):
        line -= 1
    return line


def last_line(node: ast.stmt | ast.expr) -> int:
    return node.end_lineno or node.lineno


def before(lines: Sequence[str], node: ast.stmt) -> str:
    """What precedes a statement on its line. The tree's columns count UTF-8 bytes."""
    return lines[node.lineno - 1].encode()[: node.col_offset].decode()


def tokens(lines: Sequence[str]) -> Iterator[tokenize.TokenInfo]:
    """The tokens of a fragment, as far as they can be read.

    Columns count from each line's first character that is not indentation.
    """
    # With no indentation, a fragment that starts deep and steps back out is no error.
    flat = (line.lstrip(" \t") for line in lines)
    try:
        yield from tokenize.generate_tokens(flat.__next__)
    except (tokenize.TokenError, SyntaxError, ValueError):
        return


def inside_strings(lines: Sequence[str]) -> set[int]:
    """Indexes of the lines that start inside a string, where indentation is data."""
    inside: set[int] = set()
    opened: list[int] = []
    for token in tokens(lines):
        if token.type in _OPENS:
            opened.append(token.start[0])
        elif token.type in _CLOSES:
            inside.update(range(opened.pop(), token.end[0]))
        elif token.type == tokenize.STRING:
            inside.update(range(token.start[0], token.end[0]))
    return inside


def shifted(lines: Sequence[str], old: str, new: str, units: tuple[str, str] = ("", "")) -> list[str]:
    """Lines moved from the indentation ``old`` to ``new``.

    With ``units``, each further level changes from the first of them to the second.
    """
    data = inside_strings(lines)
    moved = []
    for index, line in enumerate(lines):
        if index in data or (line.strip() and not line.startswith(old)):
            moved.append(line)
        elif not line.strip():
            moved.append("\n")
        else:
            rest = line.removeprefix(old)
            levels = re.match(f"(?:{units[0]})*", rest) if units[0] else None
            depth = levels.end() // len(units[0]) if levels else 0
            moved.append(new + units[1] * depth + rest[depth * len(units[0]) :])
    return moved
