"""What a function does with one of its arguments, which says what that argument must be.

The value is followed through variables, attributes of ``self`` and calls within its file.
"""

import ast
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from pytest_lats.patch.definitions import Function, last_name, parameters_of
from pytest_lats.probes.values.build.syntax import ParsedFile, literals

_DEEPEST = 4  # variables and calls to follow a value through; further on it is seldom the same one
_LOOKUPS = ("get", "pop", "setdefault")
_ITERATING = {"len", "sorted", "sum", "list", "tuple", "set", "iter", "enumerate", "zip", "any"}
_ITERATING |= {"all", "reversed", "join", "extend"}
_NUMBER = [int, int, float]
# What functions of the standard library take.
_TAKEN_BY: dict[tuple[str, ...], list[Any]] = {
    ("range", "round", "abs", "divmod", "sqrt", "floor", "ceil", "int", "float"): _NUMBER,
    ("load", "dump", "reader", "writer", "DictReader", "DictWriter", "read_csv"): [TextIO],
    ("open", "Path", "exists", "isfile", "isdir", "listdir", "fspath", "stat"): [Path],
}


@dataclass
class Uses:
    kinds: list[Any] = field(default_factory=list)  # a type for each use that points to one
    attributes: set[str] = field(default_factory=set)
    methods: set[str] = field(default_factory=set)  # the attributes that are called
    keys: dict[str, "Uses"] = field(default_factory=dict)
    item: "Uses | None" = None  # where it is iterated over or indexed
    constants: list[Any] = field(default_factory=list)  # that it is compared with
    types: list[str] = field(default_factory=list)  # the source of what `isinstance` asks about
    arity: int | None = None  # where it is called
    is_condition: bool = False

    def of_item(self) -> "Uses":
        self.item = self.item or Uses()
        return self.item


def uses_of(file: ParsedFile, function: Function, parameter: str) -> Uses:
    uses = Uses()
    _Follower(file).follow(uses, parameter, function, 0)
    return uses


@dataclass
class _Follower:
    file: ParsedFile
    followed: set[tuple[str, ast.AST]] = field(default_factory=set)

    def follow(self, uses: Uses, variable: str, scope: ast.AST, depth: int) -> None:
        """Learn from each place in ``scope`` that reads ``name`` or ``self.name``."""
        if depth > _DEEPEST or (variable, scope) in self.followed:
            return
        self.followed.add((variable, scope))
        for node in self.file.reads(scope)[variable]:
            self._learn(uses, node, depth)

    def _learn(self, uses: Uses, node: ast.AST, depth: int) -> None:
        parent = self.file.parents[node]
        match parent:
            case ast.Attribute(attr=name):
                uses.attributes.add(name)
                call = self.file.parents[parent]
                if isinstance(call, ast.Call) and call.func is parent:
                    self._method_called(uses, name, call, depth)
            case ast.Subscript(value, ast.Constant(str(key))) if value is node:
                self._learn(uses.keys.setdefault(key, Uses()), parent, depth)
            case ast.Subscript(value, ast.Slice()) if value is node:
                uses.of_item()
            case ast.Subscript(value) if value is node:
                self._learn(uses.of_item(), parent, depth)
            case ast.For(target, over) | ast.comprehension(target, over) if over is node:
                self._assigned(uses.of_item(), target, depth)
            case ast.Assign([target, *_]) | ast.AnnAssign(target):
                self._assigned(uses, target, depth)
            case ast.Call(function, args) if function is node:
                uses.arity = len(args)
            case ast.Call(args=args) if node in args:
                self._passed(uses, args.index(node), parent, depth)
            case ast.Compare(left, [ast.In() | ast.NotIn(), *_]) if left is not node:
                uses.of_item()
            case ast.Compare(left, [operator, *_], others):
                found = literals(left, *others)
                uses.constants += found
                if not found and isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                    uses.kinds += _NUMBER
            case ast.BinOp(left, operator, right):
                is_beside_number = {int, float} & set(map(type, literals(left, right)))
                if is_beside_number or isinstance(operator, ast.Sub | ast.Div | ast.FloorDiv):
                    uses.kinds += _NUMBER
            case ast.If(test) | ast.IfExp(test) | ast.UnaryOp(ast.Not(), test) if test is node:
                uses.is_condition = True
            case ast.BoolOp() | ast.IfExp():
                self._learn(uses, parent, depth)

    def _method_called(self, uses: Uses, name: str, call: ast.Call, depth: int) -> None:
        uses.methods.add(name)
        match call.args:
            case [ast.Constant(str(key)), *_] if name in _LOOKUPS:
                self._learn(uses.keys.setdefault(key, Uses()), call, depth)

    def _assigned(self, uses: Uses, target: ast.expr, depth: int) -> None:
        match target:
            case ast.Name(name):
                self.follow(uses, name, self.file.around(target, Function), depth + 1)
            case ast.Attribute(ast.Name("self"), name):
                self.follow(uses, f"self.{name}", self.file.around(target, ast.ClassDef), depth + 1)
            case ast.Tuple():
                uses.of_item()

    def _passed(self, uses: Uses, place: int, call: ast.Call, depth: int) -> None:
        name = last_name(call.func)
        if name == "isinstance" and place == 0:
            asked = call.args[-1]
            uses.types += map(ast.unparse, getattr(asked, "elts", [asked]))
        elif name in ("map", "filter") and place == 0:
            uses.arity = len(call.args) - 1
        elif name in _ITERATING:
            uses.of_item()
        for functions, kinds in _TAKEN_BY.items():
            if name in functions:
                uses.kinds += kinds
        for callee in self.file.named(name)[:2]:
            if isinstance(callee, Function):
                names = [p.arg for p in parameters_of(callee) if p.arg not in ("self", "cls")]
                if place < len(names):
                    self.follow(uses, names[place], callee, depth + 2)
