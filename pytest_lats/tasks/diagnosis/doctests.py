"""Failures of a test that disagrees with the function's own doctest."""

import ast
import re
from collections.abc import Mapping
from itertools import product

from pytest_lats.patch.definitions import Definition, Function, last_name
from pytest_lats.tasks.examples import Example, doctest_examples
from pytest_lats.tasks.planner import Planner
from pytest_lats.worker.outcomes import Check, Outcome

_Values = Mapping[str, ast.expr]  # of a test's parameters and variables


def against_doctest(outcome: Outcome, planner: Planner) -> str | None:
    """A check that fails on the very call, and the very result, that the docstring shows."""
    test = planner.sources.test_function(outcome)
    if not (test and outcome.place and outcome.place.function):
        return None
    if planner.access.can_edit(outcome.place.path):
        return None  # the user has asked for such a test to be brought up to date
    failed = [check for check in outcome.checks if check.message]
    for target in planner.runs([outcome.id]):
        function = planner.sources.find(target)
        assert function is not None
        examples = doctest_examples(ast.get_docstring(function.node) or "", target.name)
        for check, example in product(failed, examples):
            if _contradicts(check, _values(outcome, test), example, function):
                shown = f"raises {example.raises}" if example.raises else f"is {example.expected}"
                return (
                    f"{outcome.id} fails on `{check.text}`, but the doctest of {target} says "
                    f"that {example.call} {shown}, as it does. One of the two is out of date: "
                    "correct the test, or else the example, and run again."
                )
    return None


def _contradicts(check: Check, values: _Values, example: Example, function: Definition) -> bool:
    try:
        [statement] = ast.parse(check.text).body
    except (SyntaxError, ValueError):
        return False
    operands = [values.get(ast.unparse(each), each) for each in _operands(statement)]
    shown = _call(ast.parse(example.call, mode="eval").body, function, {})
    others = [ast.unparse(each) for each in operands if _call(each, function, values) != shown]
    if len(others) != len(operands) - 1 or example.expected in others:
        return False
    if any(isinstance(node, ast.Name) for other in others for node in ast.walk(ast.parse(other))):
        return False  # the other side is computed, and may be what is wrong
    kind, _, said = check.message.partition("\n")[0].partition(": ")
    if example.raises:
        return kind.rpartition(".")[2] == example.raises.rpartition(".")[2]
    if example.expected is None:
        return False
    if isinstance(statement, ast.With):
        return kind == "Failed" or said.endswith(" not raised")  # pytest's, and unittest's
    # The code must give what the example shows: if it gives neither, there is a bug to repair.
    return kind == "AssertionError" and f" {example.expected} " in f" {said} "


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Assert(inner) | ast.UnaryOp(ast.Not(), inner) | ast.With(body=[ast.Expr(inner)]):
            return _operands(inner)
        case ast.Compare(left, _, others):
            return [part for each in (left, *others) for part in _operands(each)]
        case ast.Expr(ast.Call(args=arguments)):  # self.assertEqual(one, other)
            return arguments
        case ast.Call(args=[value, *_]) if last_name(node) == "approx":
            return [value]
    return [node] if isinstance(node, ast.expr) else []


def _call(node: ast.expr, function: Definition, values: _Values) -> object:
    """Equal for ``f(1)``, ``module.f(1)`` and ``f(x=1)``."""
    if not (isinstance(node, ast.Call) and isinstance(function.node, Function)):
        return ast.unparse(node)
    if function.parent or last_name(node) != function.node.name:
        return ast.unparse(node)
    given = {keyword.arg: keyword.value for keyword in node.keywords}
    for place, argument in enumerate(node.args):
        parameters = function.node.args.args
        given[parameters[place].arg if place < len(parameters) else str(place)] = argument
    return {name: ast.unparse(values.get(ast.unparse(each), each)) for name, each in given.items()}


def _values(outcome: Outcome, test: Definition) -> _Values:
    """The test's row of ``parametrize``, and the variables that it assigns once and only reads."""
    values: dict[str, ast.expr] = {}
    for decorator in test.node.decorator_list:
        match decorator:
            case ast.Call(args=[listed, ast.List(rows) | ast.Tuple(rows), *_]):
                names = re.findall(r"\w+", ast.unparse(listed))
                for row in rows:
                    cells = row.elts if isinstance(row, ast.Tuple) and len(names) > 1 else [row]
                    row_id = "-".join(ast.unparse(cell).strip("'") for cell in cells)
                    if outcome.id.endswith(f"[{row_id}]"):
                        values.update(zip(names, cells, strict=False))
    nodes = list(ast.walk(test.node))
    stored = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    stored += [last_name(n.value) for n in nodes if isinstance(n, ast.Attribute | ast.Subscript)]
    for statement in test.node.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) if stored.count(name) == 1:
                values[name] = value
    return values
