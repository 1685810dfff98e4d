"""The function that a stub most resembles, which shows the project's own way."""

import ast
import re

from pytest_lats.patch import definitions as defs
from pytest_lats.patch.definitions import Definition
from pytest_lats.patch.files import SourceFile

_LONGEST_BODY = 12  # lines


def closest_sibling(file: SourceFile, stub: Definition) -> Definition | None:
    """A short one at the top of the same module that shares a parameter's name, if there is any."""
    parameters, words = _parameters(stub), _words(stub)
    siblings = [
        each
        for each in defs.definitions(file)
        if each.parent is None and _parameters(each) & parameters and _has_short_body(each)
    ]

    def likeness(sibling: Definition) -> float:
        return _overlap(_parameters(sibling), parameters) + _overlap(_words(sibling), words)

    return max(siblings, key=likeness, default=None)


def _parameters(definition: Definition) -> set[str]:
    if not isinstance(definition.node, defs.Function):
        return set()
    return {each.arg for each in defs.parameters_of(definition.node)}


def _words(definition: Definition) -> set[str]:
    text = f"{definition.node.name} {ast.get_docstring(definition.node) or ''}"
    return set(re.findall(r"[^\W_]+", text.lower()))


def _has_short_body(definition: Definition) -> bool:
    if defs.is_empty(definition.node):
        return False
    return definition.last - defs.code_of(definition.node)[0].lineno < _LONGEST_BODY


def _overlap(ours: set[str], theirs: set[str]) -> float:
    return len(ours & theirs) / max(len(ours | theirs), 1)
