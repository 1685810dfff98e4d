"""Failures of a test that disagrees with the function's own doctest."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_lats.patch.definitions import Definition, Function, last_name
from pytest_lats.patch.target import Target
from pytest_lats.tasks.diagnosis.experiments import Experiments, Explanation
from pytest_lats.tasks.examples import Example, doctest_examples
from pytest_lats.tasks.planner import Planner
from pytest_lats.worker.outcomes import Outcome

_Values = Mapping[str, ast.expr]  # of a test's parameters and variables


@dataclass(frozen=True)
class _Failed:
    """A check that failed: the expressions that it holds, and what it said."""

    text: str
    operands: tuple[ast.expr, ...]
    message: str


def against_doctests(
    failing: Sequence[Outcome], planner: Planner, _: Experiments
) -> dict[str, Explanation]:
    """A check that fails on the very call, and the very result, that the docstring shows."""
    findings = {}
    for outcome in failing:
        planner.check_clock()
        test = planner.sources.test_function(outcome)
        if not (test and outcome.place and outcome.place.function):
            continue
        for target in planner.runs([outcome.id]):
            function = planner.sources.find(target)
            if function and (finding := _disagreement(outcome, test, target, function)):
                findings[outcome.id] = finding
    return findings


def _disagreement(
    outcome: Outcome, test: Definition, target: Target, function: Definition
) -> Explanation | None:
    examples = doctest_examples(ast.get_docstring(function.node) or "", target.name)
    if not examples:
        return None
    for check in _failed_checks(outcome, test):
        for example in examples:
            if _contradicts(check, example, function):
                shown = f"raises {example.raises}" if example.raises else f"is {example.expected}"
                return Explanation(
                    f"{outcome.id} fails on `{check.text}`, but the doctest of {target} says "
                    f"that {example.call} {shown}, as it does. One of the two is out of date: "
                    "correct the test, or else the example, and run again."
                )
    return None


def _failed_checks(outcome: Outcome, test: Definition) -> Iterator[_Failed]:
    values = {**_parameters(outcome, test), **_variables(test)}
    for check in outcome.checks:
        if check.passed or not check.message:
            continue
        try:
            [statement] = ast.parse(check.text).body
        except (SyntaxError, ValueError):
            continue
        operands = tuple(_substituted(each, values) for each in _operands(statement))
        yield _Failed(check.text, operands, check.message)


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Assert(inner) | ast.UnaryOp(ast.Not(), inner) | ast.With(body=[ast.Expr(inner)]):
            return _operands(inner)
        case ast.Compare(left, _, others):
            return [left, *others]
        case ast.Expr(ast.Call(args=arguments)):  # self.assertEqual(one, other)
            return arguments
        case ast.Call(args=[value, *_]) if last_name(node) == "approx":
            return [value]
        case ast.expr():
            return [node]
    return []


def _contradicts(check: _Failed, example: Example, function: Definition) -> bool:
    shown = _call_key(ast.parse(example.call, mode="eval").body, function)
    others = [each for each in check.operands if _call_key(each, function) != shown]
    if len(others) != len(check.operands) - 1 or not all(map(_is_literal, others)):
        return False  # the other side may be what is wrong
    kind = check.message.partition(":")[0].rpartition(".")[2]
    if example.raises:
        return kind == example.raises.rpartition(".")[2]
    if "DID NOT RAISE" in check.message or check.message.endswith(" not raised"):
        return True
    if kind != "AssertionError" or any(ast.unparse(each) == example.expected for each in others):
        return False
    # The code must give what the example shows: if it gives neither, there is a bug to repair.
    result = re.escape(example.expected or "")
    return (
        re.search(rf"(?:: |assert (?:not )?|[=<>] |is ){result}(?= |$)", check.message, re.M)
        is not None
    )


def _call_key(node: ast.expr, function: Definition) -> str:
    """Equal for ``f(1)``, ``module.f(1)`` and ``f(x=1)``."""
    if not (isinstance(node, ast.Call) and isinstance(function.node, Function)):
        return ast.unparse(node)
    if function.parent or last_name(node.func) != function.node.name:
        return ast.unparse(node)
    signature = function.node.args
    names = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    names += map(str, range(len(names), len(node.args)))
    given = dict(zip(names, node.args, strict=False)) | {k.arg: k.value for k in node.keywords}
    return repr(sorted((str(name), ast.unparse(value)) for name, value in given.items()))


def _is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.Call) and last_name(node) == "approx":
        return all(map(_is_literal, node.args))
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def _substituted(node: ast.expr, values: _Values) -> ast.expr:
    class Substitute(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.expr:
            return values.get(name.id, name)

    for _ in range(2):  # `result = f(age)`, and then `age`
        node = ast.parse(ast.unparse(Substitute().visit(node)), mode="eval").body
    return node


def _variables(test: Definition) -> _Values:
    """Those that are assigned once, and that no call of a method may have changed."""
    nodes = list(ast.walk(test.node))
    stored = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    touched = {last_name(n.value) for n in nodes if isinstance(n, ast.Attribute | ast.Subscript)}
    values = {}
    for statement in test.node.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) if stored.count(name) == 1:
                values[name] = value
    return {name: value for name, value in values.items() if name not in touched}


def _parameters(outcome: Outcome, test: Definition) -> _Values:
    """Those of the row of ``parametrize`` that pytest's id for the test stands for."""
    given_id = outcome.id.partition("[")[2].removesuffix("]")
    for decorator in test.node.decorator_list:
        match decorator:
            case ast.Call(args=[listed, ast.List(rows) | ast.Tuple(rows), *_]):
                names = re.findall(r"\w+", ast.unparse(listed))
                for index, row in enumerate(rows):
                    values = _row(row, len(names))
                    if len(values) == len(names) and _row_id(names, values, index) == given_id:
                        return dict(zip(names, values, strict=True))
    return {}


def _row(row: ast.expr, width: int) -> list[ast.expr]:
    if isinstance(row, ast.Call) and last_name(row) == "param":
        return row.args
    if width > 1 and isinstance(row, ast.Tuple | ast.List):
        return row.elts
    return [row]


def _row_id(names: Sequence[str], values: Sequence[ast.expr], index: int) -> str:
    parts = []
    for name, value in zip(names, values, strict=True):
        if isinstance(value, ast.Constant):
            parts.append(str(value.value))
        elif isinstance(value, ast.UnaryOp):
            parts.append(ast.unparse(value))
        else:
            parts.append(f"{name}{index}")
    return "-".join(parts)
