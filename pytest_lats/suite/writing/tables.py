"""Cases that differ only in their values, as the rows of a ``parametrize``.

A case's *shape* is its statements with a hole for each value: each argument, and each result that
is expected. Cases of one shape are one test. A hole whose value is the same in all of them is
filled in again, and each other hole is a column.
"""

import ast
import builtins
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from keyword import kwlist
from string import ascii_lowercase

from pytest_lats.patch.definitions import last_name
from pytest_lats.patch.names import mentioned, stored
from pytest_lats.probes.suite.cases import snake_case
from pytest_lats.probes.values.source import APPROX
from pytest_lats.suite.writing.layout import expression

_HOLE = re.compile(r"_hole(\d+)_")
_SINGLETONS = {"True", "False", "None"}
# pytest keeps the first for itself, and linters object to the others as names.
_UNFIT = {"request", "l", "I", "O", *vars(builtins), *kwlist}


@dataclass(frozen=True)
class Shape:
    template: str
    holes: tuple[tuple[str, ast.expr], ...]  # a name for each one's column, and its value


def shape_of(
    body: str, fixtures: Sequence[str], parameters: Callable[[str], Sequence[str]]
) -> Shape:
    """``parameters`` gives those of the module's function or class of some name."""
    tree = ast.parse(body)
    # A table is read when the file is imported, before any variable or fixture of the test exists.
    late = stored(tree) | {*fixtures}
    holes = _Holes(late, parameters)
    return Shape(ast.unparse(holes.visit(tree)), tuple(holes.found))


class _Holes(ast.NodeTransformer):
    def __init__(self, late: set[str], parameters: Callable[[str], Sequence[str]]) -> None:
        self._late, self._parameters = late, parameters
        self.found: list[tuple[str, ast.expr]] = []

    def _hole(self, node: ast.expr, name: str) -> ast.expr:
        if isinstance(node, ast.Starred | ast.Slice) or mentioned([node]) & self._late:
            inner: ast.expr = self.visit(node)
            return inner
        self.found.append((name, node))
        return ast.Name(f"_hole{len(self.found) - 1}_")

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        callee = last_name(node.func)
        if callee in ("raises", "warns"):  # another kind of error is another behaviour
            for keyword in node.keywords:
                keyword.value = self._hole(keyword.value, "message")
            return node
        if callee in vars(builtins) or callee in ("run", "islice"):  # which only wrap the call
            return self.generic_visit(node)
        node.func = self.visit(node.func)
        names = chain(self._parameters(callee), ["text" if "text" in callee else "value"] * 20)
        node.args = [self._hole(each, name) for each, name in zip(node.args, names, strict=False)]
        for keyword in node.keywords:
            keyword.value = self._hole(keyword.value, keyword.arg or "options")
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        node.value, node.slice = self.visit(node.value), self._hole(node.slice, "key")
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        node.left, node.right = self._hole(node.left, "other"), self._hole(node.right, "other")
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        node.left = self._hole(node.left, "other")
        node.comparators = [self._hole(each, "other") for each in node.comparators]
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if not isinstance(node.value, ast.Constant | ast.List | ast.Dict | ast.Set):
            return self.generic_visit(node)
        node.targets = [self.visit(node.targets[0])]
        node.value = self._hole(node.value, last_name(node.targets[0]))
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        if not isinstance(test := node.test, ast.Compare):
            return node
        what = snake_case(last_name(test.left))
        is_first = all(name != "expected" for name, _ in self.found)
        test.left, test.ops = self.visit(test.left), [ast.Eq()]
        test.comparators = [
            self._hole(test.comparators[0], "expected" if is_first else f"expected_{what}")
        ]
        return node


@dataclass(frozen=True)
class Table:
    body: str
    columns: tuple[str, ...]
    rows: tuple[tuple[ast.expr, ...], ...]


def table_of(shapes: Sequence[Shape]) -> Table:
    """For cases of one shape. A single one gives a table with no columns."""
    template, fillings, columns = shapes[0].template, [], {}
    taken = _UNFIT | mentioned([ast.parse(template), *(v for s in shapes for _, v in s.holes)])
    for at, (wish, _) in enumerate(shapes[0].holes):
        values = [shape.holes[at][1] for shape in shapes]
        texts = list(map(ast.unparse, values))
        if set(texts) <= _SINGLETONS:
            template = template.replace(f" == _hole{at}_", f" is _hole{at}_")
        if len(set(texts)) == 1:
            fillings.append(f"({texts[0]})")
            continue
        wish = wish.strip("_") if wish.isidentifier() and wish.strip("_") not in _UNFIT else "value"
        wishes = (wish, f"other_{wish}", *(f"{wish}_{each}" for each in ascii_lowercase[2:]))
        name = next(each for each in wishes if each.isidentifier() and each not in taken)
        if template.startswith(line := f"{wish} = _hole{at}_\n") or f"\n{line}" in template:
            name, template = wish, template.replace(line, "")  # the column is that variable
        taken.add(name)
        rough = [re.fullmatch(rf"{APPROX}\(([^=]*)\)", text) for text in texts]
        columns[name] = [expression(each[1]) for each in rough if each] if all(rough) else values
        fillings.append(f"{APPROX}({name})" if all(rough) else name)
    if "message" in columns:  # like any expectation, it reads best after the input
        columns["message"] = columns.pop("message")
    body = _HOLE.sub(lambda hole: fillings[int(hole[1])], template)
    return Table(body, tuple(columns), tuple(zip(*columns.values(), strict=True)))


def parametrize(table: Table) -> str:
    if len(table.columns) == 1:
        header, rows = repr(table.columns[0]), [row[0] for row in table.rows]
    else:
        header, rows = repr(table.columns), [ast.Tuple(list(row)) for row in table.rows]
    return f"pytest.mark.parametrize({header}, {ast.unparse(ast.List(rows))})"
