"""Read what each test of a file asserts, without running it.

Two ways of writing the same check should read the same, so each check is put in one form:

- `assert a and b` is two checks, and `self.assertEqual(a, b)` is `a == b`;
- a variable stands for the value that was assigned to it;
- a row of `parametrize`, or a turn of a loop over a literal, gives a check of its own;
- a call of one of the file's helpers stands for the checks in that helper.
"""

import ast
import copy
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from pytest_lats.patch.definitions import Definition, Function, Node, definitions, last_name
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.names import mentioned

Part = TypeVar("Part", bound=ast.AST)
Values = dict[str, ast.expr]  # what each variable stands for

# Stacked `parametrize` marks multiply, and `x = f(x, x)` doubles an expression at each line.
# These keep both in bounds, far above what is written by hand.
_MOST_ROWS = 500
_MOST_NODES = 200
_SHORT = 60  # characters of a value that still leave a sentence easy to read

_UNITTEST = {
    "assertEqual": "a == b",
    "assertNotEqual": "a != b",
    "assertIs": "a is b",
    "assertIsNot": "a is not b",
    "assertIn": "a in b",
    "assertNotIn": "a not in b",
    "assertLess": "a < b",
    "assertLessEqual": "a <= b",
    "assertGreater": "a > b",
    "assertGreaterEqual": "a >= b",
    "assertIsInstance": "isinstance(a, b)",
    "assertTrue": "a",
    "assertFalse": "not a",
    "assertIsNone": "a is None",
    "assertIsNotNone": "a is not None",
}
_PYTEST_CHECKS = ("raises", "warns", "deprecated_call", "fail")
_SKIPS = (
    *("skip", "skipif", "xfail", "importorskip"),
    *("skipIf", "skipUnless", "skipTest", "SkipTest", "expectedFailure"),
)
_CATCH_A_FAILED_ASSERT = {"AssertionError", "Exception", "BaseException"}


@dataclass(frozen=True)
class Assertion:
    claim: ast.expr  # in the one form
    text: str  # that form, as source
    shown: str  # as the test has it, with the values of a row or a constant where they are short
    guards: int  # the conditions and handlers that may keep it from failing the test


@dataclass
class Checker:
    """A test, or a fixture or helper that none of the file's tests calls."""

    is_test: bool
    assertions: list[Assertion] = field(default_factory=list)
    skips: set[str] = field(default_factory=set)


def read_checkers(file: SourceFile) -> dict[str, Checker]:
    """By pytest's node id, less any parameters. A file that does not parse has none."""
    if not file.parses:
        return {}
    functions = [each for each in definitions(file) if _is_function_or_method(each)]
    helpers = {each.node.name: each.node for each in functions if not _is_test(each)}
    module = _Reader(Checker(is_test=False), {})
    constants = module.read_top_level(file.tree.body, {})
    called: set[str] = set()
    checkers = {}
    for function in sorted(functions, key=_is_test, reverse=True):
        if function.node.name in called:
            continue
        reader = _Reader(Checker(_is_test(function), skips={*module.checker.skips}), helpers)
        # What `ast` cannot write back, such as a sum of a thousand terms, ends this test's list.
        with suppress(RecursionError, ValueError):
            reader.read_function(function, constants)
        called |= reader.called
        # Of two tests with one name, Python keeps the last.
        name = function.qualname.partition("#")[0].replace(".", "::")
        checkers[f"{file.path}::{name}"] = reader.checker
    return checkers


def read_claims(file: SourceFile, more: Sequence[ast.stmt] = ()) -> list[ast.expr]:
    """All that a file asserts, in its functions or at its top level, and that ``more`` do."""
    loose = [each for each in file.tree.body if not isinstance(each, Node)] if file.parses else []
    reader = _Reader(Checker(is_test=False), {})
    with suppress(RecursionError, ValueError):
        reader.read([*loose, *more], {}, 0)
    checkers = [reader.checker, *read_checkers(file).values()]
    return [each.claim for checker in checkers for each in checker.assertions]


def _owners(definition: Definition) -> list[Function | ast.ClassDef]:
    parent = definition.parent
    return [*_owners(parent), parent.node] if parent else []


def _is_function_or_method(definition: Definition) -> bool:
    in_classes = all(isinstance(owner, ast.ClassDef) for owner in _owners(definition))
    return in_classes and isinstance(definition.node, Function)


def _is_test(definition: Definition) -> bool:
    """By pytest's defaults. A class with bases may be a `TestCase` under any name."""
    if "fixture" in map(last_name, definition.node.decorator_list):
        return False
    classes = [owner for owner in _owners(definition) if isinstance(owner, ast.ClassDef)]
    is_collected = all(each.name.startswith("Test") or each.bases for each in classes)
    return is_collected and definition.node.name.startswith("test")


class _Reader:
    def __init__(self, checker: Checker, helpers: dict[str, Function | ast.ClassDef]) -> None:
        self.checker, self._helpers = checker, helpers
        self.called: set[str] = set()

    def read_top_level(self, body: Sequence[ast.stmt], outer: Values) -> Values:
        """Of a module or a class. Returns its constants, with those around it."""
        values = dict(outer)
        for statement in body:
            if isinstance(statement, ast.Expr):
                self._note_skips(statement.value)
            with suppress(RecursionError):
                _assign(statement, values)
        return values

    def read_function(self, function: Definition, constants: Values) -> None:
        owners = _owners(function)
        values = self.read_top_level([each for owner in owners for each in owner.body], constants)
        is_collected = values.get("__test__")
        if isinstance(is_collected, ast.Constant) and not is_collected.value:
            self.checker.skips.add("__test__ = False")
        marks = [mark for node in (*owners, function.node) for mark in node.decorator_list]
        marks.append(ast.Name("pytestmark"))
        for mark in marks:
            self._note_skips(substituted(mark, values))
        assert isinstance(function.node, Function)
        for parameter in function.node.args.args:
            values.pop(parameter.arg, None)
        tables = [parametrized(mark, values) for mark in marks]
        for rows in itertools.islice(itertools.product(*tables), _MOST_ROWS):
            bound = {name: value for row in rows for name, value in row.items()}
            self.read(function.node.body, values | bound, 0)

    def read(self, body: Sequence[ast.stmt], values: Values, guards: int) -> None:
        for statement in body:
            match statement:
                case ast.Assert(test):
                    self._add(test, values, guards)
                case ast.For(target, cases, inner) | ast.AsyncFor(target, cases, inner):
                    for row in _rows(cases, values):
                        self.read(inner, values | _bound(target, row), guards)
                case ast.With(items, inner) | ast.AsyncWith(items, inner):
                    managers = [item.context_expr for item in items]
                    for manager in managers:
                        self._read_call(manager, values, guards)
                    self.read(inner, values, guards + any(map(_names_a_failure, managers)))
                case ast.Try(inner, handlers, orelse, finalbody):
                    self.read(inner, values, guards + any(map(_swallows, handlers)))
                    self.read([*orelse, *finalbody], values, guards)
                    for handler in handlers:
                        self.read(handler.body, values, guards + 1)
                case ast.If(_, inner, orelse) | ast.While(_, inner, orelse):
                    self.read(inner, dict(values), guards + 1)
                    self.read(orelse, dict(values), guards + 1)
                    leaves = ast.Return | ast.Continue | ast.Break
                    guards += any(isinstance(each, leaves) for each in [*inner, *orelse])
                case ast.FunctionDef(body=inner) | ast.AsyncFunctionDef(body=inner):
                    self.read(inner, dict(values), guards + 1)  # it may never be called
                case ast.Expr(value) | ast.Assign(value=value) | ast.Raise(ast.expr() as value):
                    self._read_call(value, values, guards)
            if isinstance(statement, ast.Return | ast.Continue | ast.Break):
                return
            _assign(statement, values)

    def _read_call(self, call: ast.expr, values: Values, guards: int) -> None:
        if isinstance(call, ast.Await):
            call = call.value
        if not isinstance(call, ast.Call):
            return
        self._note_skips(call)
        name = last_name(call)
        helper = self._helpers.get(name)
        if isinstance(helper, Function):
            self.called.add(name)
            names = [each.arg for each in helper.args.args if each.arg not in ("self", "cls")]
            given = dict(zip(names, call.args, strict=False))
            given |= {each.arg: each.value for each in call.keywords if each.arg}
            del self._helpers[name]  # while we are in it, in case it calls itself
            self.read(helper.body, {k: substituted(v, values) for k, v in given.items()}, guards)
            self._helpers[name] = helper
        elif name in _UNITTEST:
            form = ast.parse(_UNITTEST[name], mode="eval").body
            self._add(substituted(form, dict(zip("ab", call.args, strict=False))), values, guards)
        elif name.startswith("assert") or name in _PYTEST_CHECKS:
            self._add(call, values, guards)

    def _add(self, test: ast.expr, values: Values, guards: int) -> None:
        match test:
            case ast.BoolOp(ast.And(), parts):
                for part in parts:
                    self._add(part, values, guards)
            case ast.Compare(left, [ast.Eq()], [ast.Constant(True)]):
                self._add(left, values, guards)
            case _:
                claim = substituted(test, values)
                names = mentioned([test]) & values.keys()
                short = {name: values[name] for name in names if _is_short_literal(values[name])}
                shown = ast.unparse(substituted(test, short))
                self.checker.assertions.append(Assertion(claim, ast.unparse(claim), shown, guards))

    def _note_skips(self, expression: ast.expr) -> None:
        """Each with its condition, and without its reason, which may be reworded."""
        conditions = {}
        for node in ast.walk(expression):
            if isinstance(node, ast.Call) and last_name(node).lower().endswith(("if", "unless")):
                conditions[node.func] = f"({', '.join(map(ast.unparse, node.args[:1]))})"
            if isinstance(node, ast.Name | ast.Attribute) and last_name(node) in _SKIPS:
                name = ast.unparse(node)
                # `reader.skip(3)` is a call of the code under test.
                if name.startswith(("pytest.", "unittest.", "mark.", "self.skipTest", *_SKIPS)):
                    self.checker.skips.add(name + conditions.get(node, ""))


def _assign(statement: ast.stmt, values: Values) -> None:
    match statement:
        case ast.Assign([target], value) | ast.AnnAssign(target, value=ast.expr() as value):
            resolved = substituted(value, values)
            is_small = sum(1 for _ in ast.walk(resolved)) <= _MOST_NODES
            values.update(_bound(target, resolved if is_small else value))


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def is_literal(expression: ast.expr) -> bool:
    return not mentioned([expression])


def _is_short_literal(value: ast.expr) -> bool:
    return is_literal(value) and len(ast.unparse(value)) <= _SHORT


def _bound(target: ast.expr, value: ast.expr) -> Values:
    match target, value:
        case ast.Name(name), _:
            return {name: value}
        case ast.Tuple(names) | ast.List(names), ast.Tuple(parts) | ast.List(parts):
            pairs = zip(names, parts, strict=False)
            return {k: v for name, part in pairs for k, v in _bound(name, part).items()}
    return {}


def substituted(expression: Part, values: Values) -> Part | ast.expr:
    """A copy of an expression, with its value in place of each known variable."""
    if isinstance(expression, ast.Name):
        return values.get(expression.id, expression)
    if isinstance(expression, ast.FormattedValue):
        # Before Python 3.12, not every value can be written between an f-string's braces.
        value = substituted(expression.value, values)
        is_plain = expression.conversion == -1 and not expression.format_spec
        if is_plain and isinstance(value, ast.Constant):
            return ast.Constant(str(value.value))
        return expression
    new = copy.copy(expression)  # `deepcopy` would take most of the time of reading a file
    for name, part in ast.iter_fields(expression):
        if isinstance(part, ast.AST):
            setattr(new, name, substituted(part, values))
        elif isinstance(part, list):
            setattr(new, name, [each and substituted(each, values) for each in part])
    return new


def _rows(cases: ast.expr, values: Values) -> list[ast.expr]:
    """The items of a literal or a range. Anything else is one row, which stands for them all."""
    cases = substituted(cases, values)
    match cases:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return items
        case ast.Call(ast.Attribute(ast.Dict(keys, entries), "items")) if all(keys):
            return [ast.Tuple([key, it]) for key, it in zip(keys, entries, strict=True) if key]
        case ast.Call(ast.Name("range"), [ast.Constant(int(count))]):
            return [ast.Constant(each) for each in range(min(count, _MOST_ROWS))]
    return [ast.Call(ast.Name("each"), [cases], [])]


def parametrized(mark: ast.expr, values: Values) -> Iterator[Values]:
    """The rows of a ``parametrize`` mark. Any other mark has one empty row."""
    given: dict[str | None, ast.expr] = {}
    if isinstance(mark, ast.Call) and last_name(mark) == "parametrize":
        given.update(zip(("argnames", "argvalues"), mark.args, strict=False))
        given.update((each.arg, each.value) for each in mark.keywords)
    if not given.keys() >= {"argnames", "argvalues"}:
        yield {}
        return
    words = [each.value for each in ast.walk(given["argnames"]) if isinstance(each, ast.Constant)]
    names = ",".join(map(str, words)).replace(",", " ").split()
    for row in _rows(given["argvalues"], values):
        parts = [row]
        if isinstance(row, ast.Call) and last_name(row) == "param":
            parts = row.args
        elif isinstance(row, ast.Tuple | ast.List) and len(names) > 1:
            parts = row.elts
        yield dict(zip(names, parts, strict=False))


def _names_a_failure(expression: ast.expr) -> bool:
    """As `suppress(AssertionError)` does, or the types after `except`."""
    return bool(mentioned([expression]) & _CATCH_A_FAILED_ASSERT)


def _swallows(handler: ast.ExceptHandler) -> bool:
    catches = handler.type is None or _names_a_failure(handler.type)
    return catches and not isinstance(handler.body[-1], ast.Raise)
