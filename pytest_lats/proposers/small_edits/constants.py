"""Find the values that are set at import: constants, tables, class fields and defaults."""

import ast
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field

from pytest_lats.patch.definitions import Function, definitions, last_name
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.names import members
from pytest_lats.patch.target import Target
from pytest_lats.proposers.small_edits.operators.scope import defaults


@dataclass(frozen=True, eq=False)
class Constant:
    """One assignment, or all the defaults of one function, whose target is that function."""

    target: Target
    file: SourceFile
    statement: ast.stmt = field(repr=False)  # the assignment, or the function less its body
    values: list[ast.expr] = field(repr=False)


def constants_in(file: SourceFile) -> Iterator[Constant]:
    yield from _assigned(file, file.tree.body, "")
    for definition in definitions(file):
        node = definition.node
        if not isinstance(node, Function):
            yield from _assigned(file, node.body, f"{definition.qualname}.")
        elif values := [value for _, value in defaults(node)]:
            signature = copy(node)
            signature.body = []
            yield Constant(Target(file.path, definition.qualname), file, signature, values)


def _assigned(file: SourceFile, body: list[ast.stmt], prefix: str) -> Iterator[Constant]:
    for statement in members(body):
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                pairs = list(zip(targets, values, strict=False))
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
                pairs = [(target, value)]
            case _:
                continue
        for target, value in pairs:
            name = last_name(target)  # `TABLE["key"] = value` is a part of TABLE
            if name and not name.startswith("__"):
                yield Constant(Target(file.path, prefix + name), file, statement, [value])
