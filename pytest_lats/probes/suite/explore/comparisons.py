"""See what the module's comparisons compare, by recompiling it with a note around each operand."""

import ast
import builtins
import enum
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from pytest_lats.compat import no_warnings
from pytest_lats.probes.swap import live_functions

_MOST_NOTED = 150  # in one run, since a loop has no end of them
_MOST_AT_ONE_PLACE = 6  # so that one loop leaves room for the comparisons after it


class Relation(enum.Enum):
    ORDER = enum.auto()  # `<`, `==`, `is` and their like
    MEMBER = enum.auto()  # `left in right`
    LOOKUP = enum.auto()  # `left[right]` or `left.get(right)`
    INSTANCE = enum.auto()
    HAS = enum.auto()
    STARTS = enum.auto()
    ENDS = enum.auto()


_FUNCTIONS = {"isinstance": Relation.INSTANCE, "hasattr": Relation.HAS}
_METHODS = {"startswith": Relation.STARTS, "endswith": Relation.ENDS, "get": Relation.LOOKUP}


@dataclass(frozen=True, eq=False)
class Guard:
    """One comparison in the source."""

    relation: Relation
    line: int


class Compared(NamedTuple):
    guard: Guard
    left: Any
    right: Any


class ComparisonLog:
    def __init__(self, filename: str) -> None:
        """From here on, the file's functions report to this log."""
        self._guards: list[Guard] = []
        self._lefts: dict[int, Any] = {}
        self._counts: dict[int, int] = {}
        self._noted: list[Compared] = []
        vars(builtins).update(_lats_left=self._left, _lats_right=self._right)
        with no_warnings():
            tree = _Noting(self._guards).visit(ast.parse(Path(filename).read_bytes()))
            codes = [compile(ast.fix_missing_locations(tree), filename, "exec", dont_inherit=True)]
        for code in codes:  # which grows
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        by_place = {(c.co_name, c.co_firstlineno, c.co_freevars): c for c in codes}
        for function in live_functions(Path(filename)):
            old = function.__code__
            if old.co_name != "<lambda>":  # several may share a line
                place = old.co_name, old.co_firstlineno, old.co_freevars
                function.__code__ = by_place.get(place, old)

    def take(self) -> list[Compared]:
        """What was compared since the last call."""
        noted, self._noted, self._counts, self._lefts = self._noted, [], {}, {}
        return noted

    def _left(self, at: int, value: Any) -> Any:
        self._lefts[at] = value
        return value

    def _right(self, at: int, value: Any) -> Any:
        count = self._counts[at] = self._counts.get(at, 0) + 1
        if count <= _MOST_AT_ONE_PLACE and len(self._noted) < _MOST_NOTED:
            self._noted.append(Compared(self._guards[at], self._lefts.get(at), value))
        return value


class _Noting(ast.NodeTransformer):
    def __init__(self, guards: list[Guard]) -> None:
        self._guards = guards

    def _pair(self, relation: Relation, left: ast.expr, right: ast.expr) -> list[ast.expr]:
        at = ast.Constant(len(self._guards))
        self._guards.append(Guard(relation, left.lineno))
        return [
            ast.copy_location(ast.Call(ast.Name(name, ast.Load()), [at, operand], []), operand)
            for name, operand in (("_lats_left", left), ("_lats_right", right))
        ]

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return node  # its hint is no comparison

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        operands = [node.left, *node.comparators]
        for at, operator in enumerate(node.ops):
            is_member = isinstance(operator, ast.In | ast.NotIn)
            relation = Relation.MEMBER if is_member else Relation.ORDER
            operands[at : at + 2] = self._pair(relation, operands[at], operands[at + 1])
        node.left, *node.comparators = operands
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        is_plain = not isinstance(node.slice, ast.Slice | ast.Tuple | ast.Starred)
        if isinstance(node.ctx, ast.Load) and is_plain:
            node.value, node.slice = self._pair(Relation.LOOKUP, node.value, node.slice)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if any(isinstance(argument, ast.Starred) for argument in node.args):
            return node
        match node.func, node.args:
            case ast.Name(name), [left, right] if name in _FUNCTIONS:
                node.args = self._pair(_FUNCTIONS[name], left, right)
            case ast.Attribute(left, name) as method, [right, *_] if name in _METHODS:
                method.value, node.args[0] = self._pair(_METHODS[name], left, right)
        return node
