"""What a function does with one of its arguments, which says what that argument must be."""

import ast
from dataclasses import dataclass, field
from typing import Any

from pytest_lats.probes.values.build.syntax import Function, ParsedFile

_DEEPEST = 4  # variables and calls to follow a value through
_LOOKUPS = ("get", "pop", "setdefault")
_ITERATING = {"len", "sorted", "sum", "list", "tuple", "set", "iter", "enumerate", "zip", "any"}
_ITERATING |= {"all", "reversed", "join", "extend"}
_NUMERIC = {"range", "round", "abs", "divmod", "sqrt", "floor", "ceil", "int", "float"}
_ARITHMETIC = ast.Sub | ast.Div | ast.FloorDiv | ast.Pow
_ORDER = ast.Lt | ast.LtE | ast.Gt | ast.GtE


@dataclass
class Uses:
    attributes: set[str] = field(default_factory=set)
    methods: set[str] = field(default_factory=set)  # the attributes that are called
    keys: dict[str, "Uses"] = field(default_factory=dict)
    item: "Uses | None" = None  # where it is iterated over or indexed
    constants: list[Any] = field(default_factory=list)  # that it is compared with
    types: list[str] = field(default_factory=list)  # the source of what `isinstance` asks about
    passed_to: set[str] = field(default_factory=set)  # the last names of those functions
    arity: int | None = None  # where it is called
    is_number: bool = False
    is_condition: bool = False
    is_compared_with_none: bool = False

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
        for node in self.file.reads(scope).get(variable, ()):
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
            case ast.Call():
                self._passed(uses, node, parent, depth)
            case ast.Compare():
                _compared(uses, node, parent)
            case ast.BinOp(left, operator, right):
                numbers = (_constants(side) for side in (left, right))
                beside_number = any(n and type(n[0]) in (int, float) for n in numbers)
                uses.is_number |= beside_number or isinstance(operator, _ARITHMETIC)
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

    def _passed(self, uses: Uses, node: ast.AST, call: ast.Call, depth: int) -> None:
        name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
        place = next((at for at, argument in enumerate(call.args) if argument is node), 0)
        uses.passed_to.add(name)
        if name == "isinstance" and place == 0:
            asked = call.args[-1]
            uses.types += map(ast.unparse, getattr(asked, "elts", [asked]))
        elif name in _ITERATING:
            uses.of_item()
        elif name in _NUMERIC:
            uses.is_number = True
        elif name in ("map", "filter") and place == 0:
            uses.arity = len(call.args) - 1
        for callee in self.file.named(name)[:2]:
            if isinstance(callee, Function):
                names = [each.arg for each in (*callee.args.posonlyargs, *callee.args.args)]
                names = [each for each in names if each not in ("self", "cls")]
                if place < len(names):
                    self.follow(uses, names[place], callee, depth + 2)


def _compared(uses: Uses, node: ast.AST, comparison: ast.Compare) -> None:
    found = [c for side in (comparison.left, *comparison.comparators) for c in _constants(side)]
    if isinstance(comparison.ops[0], ast.In | ast.NotIn) and node is not comparison.left:
        return
    uses.is_compared_with_none |= None in found
    uses.constants += [constant for constant in found if constant is not None]
    if isinstance(comparison.ops[0], _ORDER) and not any(type(each) is str for each in found):
        uses.is_number = True


def _constants(node: ast.expr) -> list[Any]:
    items = getattr(node, "elts", [node])
    return [item.value for item in items if isinstance(item, ast.Constant)]
