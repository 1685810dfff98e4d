"""Cases that differ only in their arguments, as the rows of a ``parametrize``."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pytest_lats.patch.definitions import Definition
from pytest_lats.probes.suite.cases import Case
from pytest_lats.probes.suite.running.fixtures import BUILT_IN
from pytest_lats.suite.documented import parameter_names
from pytest_lats.suite.writing.layout import expression, fits, flat, laid_out

_UNFIT = ("l", "I", "O", "request", "expected", "pytest", "result")  # as a column's name


@dataclass(frozen=True)
class TableRow:
    call: str  # with the columns in the place of the subject's arguments
    columns: tuple[str, ...] = ()
    values: tuple[ast.expr, ...] = ()


def row_of(subject: Definition, case: Case) -> TableRow:
    tree = expression(case.call)
    calls = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and flat(node.func).split(".")[-1] == subject.node.name
    ]
    if len(calls) != 1 or case.fixtures:
        return TableRow(case.call)
    call, known = calls[0], parameter_names(subject)
    if any(isinstance(a, ast.Starred) for a in call.args) or not all(k.arg for k in call.keywords):
        return TableRow(case.call)
    # A table is read when the file is imported, before any variable of the test exists.
    setup = ast.parse("\n".join(case.setup))
    variables = {name.id for name in _names(setup) if isinstance(name.ctx, ast.Store)}
    if case.expected and _mentions(expression(case.expected), variables):
        return TableRow(case.call)
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    names = [*known, *[""] * len(call.args)][: len(call.args)]
    names += [str(keyword.arg) for keyword in call.keywords]
    used = {name.id for name in (*_names(tree), *_names(setup))}
    values: dict[str, ast.expr] = {}
    for at, (name, argument) in enumerate(zip(names, arguments, strict=True)):
        if _mentions(argument, variables):
            continue
        if not name or name in _UNFIT or name in used or name in BUILT_IN:
            spare = "items" if isinstance(argument, ast.List) else "value"
            name = f"{spare}{at + 1}" if spare in (*names, *values, *used) else spare
        values[name] = argument
        if at < len(call.args):
            call.args[at] = ast.Name(name)
        else:
            call.keywords[at - len(call.args)].value = ast.Name(name)
    return TableRow(ast.unparse(tree), tuple(values), tuple(values.values()))


def _names(tree: ast.AST) -> list[ast.Name]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name)]


def _mentions(tree: ast.AST, variables: Collection[str]) -> bool:
    return any(name.id in variables for name in _names(tree))


def parametrize(columns: Sequence[str], rows: Sequence[Sequence[ast.expr]]) -> list[str]:
    header = flat(repr(tuple(columns) if len(columns) > 1 else columns[0]))
    traits = [_traits(columns, row) for row in rows]
    items = []
    for row, own in zip(rows, traits, strict=True):
        # pytest names a row by its numbers and strings, but calls a list only `items0`.
        label = next((t for t in own if sum(t in other for other in traits) == 1), None)
        item = ast.Tuple(list(row)) if len(row) > 1 else row[0]
        named = expression(f"pytest.param({', '.join(map(flat, row))}, id={label!r})")
        items.append(named if label and fits(f"{'':8}{flat(named)},") else item)
    if fits(line := f"@pytest.mark.parametrize({header}, {flat(ast.List(items))})"):
        return [line]
    lines = laid_out(ast.List(items), 4, after=",")
    return ["@pytest.mark.parametrize(", f"    {header},", *lines, ")"]


def _traits(columns: Sequence[str], row: Sequence[ast.expr]) -> list[str]:
    traits = []
    for name, value in zip(columns, row, strict=True):
        if isinstance(value, ast.List) and name != "expected":
            items = [flat(item) for item in value.elts]
            found = {
                f"empty {name}": not items,
                f"one of {name}": len(items) == 1,
                f"negative {name}": any(item.startswith("-") for item in items),
                f"repeated {name}": len(set(items)) < len(items),
                f"zero in {name}": "0" in items,
            }
            traits += [trait.replace("one of", "one item in") for trait in found if found[trait]]
    return traits
