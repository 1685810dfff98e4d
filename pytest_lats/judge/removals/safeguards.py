"""The places in a file that refuse, warn, validate, or hide an error."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from pytest_lats.patch.definitions import Function, is_placeholder, last_name
from pytest_lats.patch.files import SourceFile

_WARNINGS = ("warn", "warn_explicit", "warning", "deprecated")
_EXITS = ("exit", "abort", "fail")
_VALIDATION = re.compile(
    r"(^|_)(validate|verify|ensure|assert|requires?|required|authori[sz]e|authenticate"
    r"|saniti[sz]e|escape|raise)(_|$)|^full_clean$"
)
_CHECK = re.compile(r"(^|_)check(_|$)")  # only as a statement: many a helper is called `check`
_EVERY_ERROR = ("Exception", "BaseException")


class SafeguardKind(Enum):
    RAISE = "raise"
    ASSERT = "assert"
    EARLY_RETURN = "early return"
    WARNING = "warning"
    VALIDATION = "validation"
    CATCH_ALL = "catch-all handler"
    WARNING_FILTER = "warning filter"


@dataclass(frozen=True)
class Safeguard:
    kind: SafeguardKind
    action: str  # what it raises, returns or calls, less the message
    node: ast.stmt | ast.expr | ast.ExceptHandler = field(repr=False)
    condition: ast.expr | None  # under which it acts
    path: str
    qualname: str  # of the function or class that holds it; empty at the top of a module
    docstring: str

    @property
    def key(self) -> tuple[SafeguardKind, str, str]:
        return self.kind, self.action, ast.dump(self.condition) if self.condition else ""


@dataclass(frozen=True)
class _Surroundings:
    qualname: str = ""
    definition: Function | ast.ClassDef | None = None
    condition: ast.expr | None = None


def safeguards(file: SourceFile) -> list[Safeguard]:
    """In the order of the source."""
    found = []
    # A stack, because a long chain of elif is deeper than Python's recursion limit.
    stack: list[tuple[ast.AST, _Surroundings]] = [(file.tree, _Surroundings())]
    while stack:
        node, scope = stack.pop()
        if isinstance(node, ast.stmt | ast.expr | ast.ExceptHandler):
            for kind, action, condition in _actions(node, scope):
                docstring = ast.get_docstring(scope.definition) if scope.definition else ""
                place = file.path, scope.qualname, docstring or ""
                found.append(Safeguard(kind, action, node, condition, *place))
        stack += reversed(list(_children(node, scope)))
    return found


def negated(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    return ast.UnaryOp(ast.Not(), test)


def _children(node: ast.AST, scope: _Surroundings) -> Iterator[tuple[ast.AST, _Surroundings]]:
    if isinstance(node, Function | ast.ClassDef):
        scope = _Surroundings(f"{scope.qualname}.{node.name}".removeprefix("."), node)
    if not isinstance(node, ast.If):
        yield from ((child, scope) for child in ast.iter_child_nodes(node))
        return
    yield node.test, scope
    taken = _Surroundings(scope.qualname, scope.definition, node.test)
    yield from ((child, taken) for child in node.body)
    # What ends a chain of elif is for any other case, which a new branch does not change.
    is_chain = len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If)
    is_elif = isinstance(scope.condition, ast.Constant)
    rest = ast.Constant(True) if is_chain or is_elif else negated(node.test)
    yield from (
        (child, _Surroundings(scope.qualname, scope.definition, rest)) for child in node.orelse
    )


def _actions(
    node: ast.AST, scope: _Surroundings
) -> Iterator[tuple[SafeguardKind, str, ast.expr | None]]:
    condition = None if isinstance(scope.condition, ast.Constant) else scope.condition
    if isinstance(scope.condition, ast.Constant) and not scope.condition.value:
        return  # under `if False`, it never acts
    match node:
        case ast.Raise(error) if not is_placeholder(node):
            yield SafeguardKind.RAISE, last_name(error) if error else "", condition
        case ast.Expr(ast.Call(function)) if last_name(function) in _EXITS:
            yield SafeguardKind.RAISE, last_name(function), condition
        case ast.Assert(test):
            yield SafeguardKind.ASSERT, "AssertionError", negated(test)
        case ast.If(test, [*_, ast.Return(result)], []) if _is_early_return(node, result, scope):
            yield SafeguardKind.EARLY_RETURN, ast.unparse(result) if result else "None", test
        case ast.Expr(ast.Call(function)) if _is_only_a_check(last_name(function)):
            yield SafeguardKind.VALIDATION, last_name(function), condition
        case ast.Call(function, arguments, named):
            given = [*arguments, *(keyword.value for keyword in named)]
            if found := _call(last_name(function), given):
                yield *found, condition
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            for decorator in node.decorator_list:
                if not isinstance(decorator, ast.Call) and _VALIDATION.search(last_name(decorator)):
                    yield SafeguardKind.VALIDATION, f"@{last_name(decorator)}", None
        case ast.ExceptHandler(caught, _, body):
            classes = caught.elts if isinstance(caught, ast.Tuple) else [caught]
            catches_all = any(each is None or last_name(each) in _EVERY_ERROR for each in classes)
            if catches_all and not isinstance(body[-1], ast.Raise):
                yield SafeguardKind.CATCH_ALL, "except", None


def _call(name: str, arguments: list[ast.expr]) -> tuple[SafeguardKind, str] | None:
    names = [last_name(argument) for argument in arguments]
    if name in _WARNINGS:
        categories = [each for each in names if each.endswith("Warning")]
        return SafeguardKind.WARNING, " ".join([name, *categories])
    if name in ("simplefilter", "filterwarnings", "catch_warnings"):
        ignores = any(isinstance(a, ast.Constant) and a.value == "ignore" for a in arguments)
        return (SafeguardKind.WARNING_FILTER, name) if ignores else None
    if name == "suppress" and any(each in _EVERY_ERROR for each in names):
        return SafeguardKind.CATCH_ALL, "suppress"
    return (SafeguardKind.VALIDATION, name) if _VALIDATION.search(name) else None


def _is_only_a_check(name: str) -> bool:
    return bool(_CHECK.search(name)) and not _VALIDATION.search(name)


def _is_early_return(node: ast.If, result: ast.expr | None, scope: _Surroundings) -> bool:
    """Whether a function turns a case away before its work, with nothing or with a refusal."""
    function = scope.definition
    if not isinstance(function, Function) or node not in function.body[:-1]:
        return False
    text = ast.unparse(result) if result else "None"
    refusal = r"(?i)error|forbid|denied|invalid|unauthori|\b4\d\d\b"
    return text in ("None", "False", "0", "0.0", "''", "[]", "{}", "()") or bool(
        re.search(refusal, text)
    )
