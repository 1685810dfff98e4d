"""Failures of a test that disagrees with the function's own doctest.

A check must fail on the very call that the docstring shows, and the code must give the result that
is shown there. No patch could then satisfy both, so only the user can say which is right.
"""

import ast
from collections import Counter
from itertools import product

from pytest_lats.judge.assertions import Values, is_literal, parametrized, substituted
from pytest_lats.patch.definitions import Definition, Function, last_name
from pytest_lats.patch.files import parse
from pytest_lats.patch.names import affected
from pytest_lats.tasks.examples import Example, doctest_examples
from pytest_lats.tasks.planner import Planner
from pytest_lats.worker.outcomes import Check, Outcome


def against_doctest(outcome: Outcome, planner: Planner) -> str | None:
    test = planner.sources.test_function(outcome)
    if not (test and outcome.place and outcome.place.function):
        return None
    if planner.access.can_edit(outcome.place.path):
        return None  # the user has asked for such a test to be brought up to date
    failed = [check for check in outcome.checks if check.message]
    for target, function in planner.sources.functions_in(outcome.lines).items():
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


def _contradicts(check: Check, values: Values, example: Example, function: Definition) -> bool:
    try:
        [statement] = parse(check.text).body
    except (SyntaxError, ValueError):
        return False
    operands = [substituted(each, values) for each in _operands(statement)]
    shown = _call(ast.parse(example.call, mode="eval").body, function)
    others = [each for each in operands if _call(each, function) != shown]
    if len(others) != len(operands) - 1 or example.expected in list(map(ast.unparse, others)):
        return False
    if not all(map(is_literal, others)):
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


def _call(node: ast.expr, function: Definition) -> object:
    """Equal for ``f(1)``, ``module.f(1)`` and ``f(x=1)``. A method's object counts too."""
    if function.parent or not isinstance(node, ast.Call) or last_name(node) != function.node.name:
        return ast.unparse(node)
    assert isinstance(function.node, Function)
    given = dict(enumerate(map(ast.unparse, node.args)))
    places = {parameter.arg: at for at, parameter in enumerate(function.node.args.args)}
    named = {places.get(str(k.arg), k.arg): ast.unparse(k.value) for k in node.keywords}
    return given | named


def _values(outcome: Outcome, test: Definition) -> Values:
    """The test's row of ``parametrize``, and the variables that it assigns once and only reads."""
    values: Values = {}
    for mark in test.node.decorator_list:
        for row in parametrized(mark, {}):
            row_id = "-".join(ast.unparse(cell).strip("'") for cell in row.values())
            if outcome.id.endswith(f"[{row_id}]"):
                values.update(row)
    changes = Counter(name for statement in test.node.body for name in affected(statement))
    for statement in test.node.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) if changes[name] == 1:
                values[name] = substituted(value, values)
    return values
