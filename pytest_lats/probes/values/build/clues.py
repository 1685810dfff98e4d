"""Collect what the text of a function says of its inputs: constants, keys, patterns and formats.

The helpers and tables that it names in its file are read too. Unlike ``uses.py``, this does not
know which argument a clue belongs to.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_lats.patch.definitions import Function, last_name
from pytest_lats.probes.values.build.syntax import ParsedFile, literals

_HOPS = 2  # from a function to the helpers and tables that it names; further ones say little of it
_MOST_NAMESAKES = 3  # definitions of one name that are read, as every class may have a `get`
# Functions whose first argument is a key, a regular expression, or a separator.
_KEYED = {"get", "pop", "setdefault", "groupby", "sort_values", "set_index", "itemgetter"}
_MATCHING = {"compile", "match", "fullmatch", "search", "sub", "findall", "finditer", "split"}
_SPLITTING = {"split", "rsplit", "partition", "rpartition"}


@dataclass
class InputClues:
    """Each list has the function's own clues first."""

    constants: list[Any] = field(default_factory=list)  # short numbers and strings
    dotted: list[str] = field(default_factory=list)  # such as `Color.RED` or `LIMIT`
    words: set[str] = field(default_factory=set)  # every name and attribute
    keys: list[str] = field(default_factory=list)  # of dicts, or columns
    patterns: list[str] = field(default_factory=list)
    date_formats: list[str] = field(default_factory=list)
    separators: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # of the environment


def clues_in(file: ParsedFile, functions: Sequence[Function]) -> InputClues:
    layer: list[ast.AST] = list(functions)
    clues, visited = InputClues(), set(layer)
    for _ in range(_HOPS + 1):
        known = set(clues.words)
        for node in (node for top in layer for node in _running(top)):
            _note(clues, file, node)
        new_words = sorted(clues.words - known)
        named = [node for word in new_words for node in file.named(word)[:_MOST_NAMESAKES]]
        layer = [node for node in named if node not in visited]
        visited.update(layer)
    for found in vars(clues).values():
        if isinstance(found, list):
            found[:] = dict.fromkeys(found)
    return clues


def _running(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes below, less docstrings, hints and the messages of errors."""
    yield node
    hints = (getattr(node, "annotation", None), getattr(node, "returns", None))
    for child in ast.iter_child_nodes(node):
        is_docstring = isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)
        if not is_docstring and not isinstance(child, ast.Raise) and child not in hints:
            yield from _running(child)


def _note(clues: InputClues, file: ParsedFile, node: ast.AST) -> None:
    match node:
        case ast.Constant(str(text)) if re.search("%[Yy].*%[dm]|%[dm].*%[Yy]|%H.*%M", text):
            clues.date_formats.append(text)
        case ast.Constant(value) if _is_input(value):
            if not isinstance(file.parents.get(node), ast.JoinedStr):
                clues.constants.append(value)
        case ast.Name(name) | ast.Attribute(attr=name):
            clues.words.add(name)
            is_whole = not isinstance(file.parents.get(node), ast.Attribute)
            if is_whole and re.fullmatch(r"[\w.]+", text := ast.unparse(node)):
                clues.dotted.append(text)
        case ast.Subscript(holder, index):
            keys = clues.variables if last_name(holder) == "environ" else clues.keys
            keys += _strings(index)
        case ast.Call(function, [first, *_]):
            name, owner = last_name(function), last_name(getattr(function, "value", function))
            if name == "getenv" or owner == "environ":
                clues.variables += _strings(first)
            elif name in _MATCHING and owner == "re":
                clues.patterns += _strings(first)
            elif name in _KEYED:
                clues.keys += _strings(first)
            elif name in _SPLITTING:
                clues.separators += _strings(first)


def _is_input(value: object) -> bool:
    """Whether it is short, and neither a regular expression nor a template."""
    if type(value) not in (int, float, str, bytes) or len(repr(value)) > 30:
        return False
    return not re.search(r"\(\?|\[\^|\\[a-zA-Z1-9]|[\])][+*$]|%[sd]|\{\w*\}", str(value))


def _strings(node: ast.expr) -> list[str]:
    return [value for value in literals(node) if isinstance(value, str)]
