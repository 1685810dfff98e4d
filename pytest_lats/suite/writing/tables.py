"""Cases that differ only in their arguments, as the rows of a ``parametrize``."""

import ast
import copy
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_lats.patch.definitions import Definition
from pytest_lats.suite.documented import parameter_names
from pytest_lats.suite.writing.layout import expression, fits, flat, laid_out
from pytest_lats.worker.suite.cases import Case
from pytest_lats.worker.suite.running.fixtures import BUILT_IN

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
    values = copy.deepcopy([*call.args, *(keyword.value for keyword in call.keywords)])
    names = [*known, *[""] * len(call.args)][: len(call.args)]
    names += [str(keyword.arg) for keyword in call.keywords]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    used |= {line.partition(" = ")[0] for line in case.setup}
    for at, name in enumerate(names):
        if not name or name in _UNFIT or name in used or name in BUILT_IN:
            spare = "items" if isinstance(values[at], ast.List) else "value"
            names[at] = f"{spare}{at + 1}" if spare in (*names, *used) else spare
    call.args = [ast.Name(name) for name in names[: len(call.args)]]
    for keyword, name in zip(call.keywords, names[len(call.args) :], strict=True):
        keyword.value = ast.Name(name)
    return TableRow(ast.unparse(tree), tuple(names), tuple(values))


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
