"""Find the checks in a test module, and rewrite its tests to tally them.

A check is a place in a test's source: an ``assert``, an ``assert*()`` call, a ``raises`` or
``warns`` block, or a call to a helper that asserts. A test goes on past a failed check only where
nothing could have caught the failure, and raises its first failure at the end, so whether it
passes never changes.
"""

import ast
import fnmatch
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path

TALLY = "@lats"  # no source can spell it, so it cannot clash with a name of the user's

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_MAY_CATCH = (ast.Try, getattr(ast, "TryStar", ast.Try), ast.While)
_EXPECTING = ("raises", "warns", "deprecated_call", "RaisesGroup", "RaisesExc")
# Context managers that are known to let every exception through.
_TRANSPARENT = ("open", "patch", "object", "dict", "context", "TemporaryDirectory", "freeze_time")


def instrument(tree: ast.Module, file: Path, root: Path, patterns: Sequence[str]) -> None:
    """Rewrite, in place, each function that ``patterns`` (``python_functions``) calls a test."""
    helpers = _helpers(tree, file, root, depth=2)
    declared: dict[str, list[str]] = {}
    for qualname, function in _tests(tree.body, "", ["test", *patterns]):
        rewriter = _Rewriter(helpers)
        start = 1 if ast.get_docstring(function, clean=False) is not None else 0
        body = rewriter.block(function.body[start:], soft=True)
        if rewriter.checks:
            function.body[start:] = [_within("test", [qualname], body)]
            declared[qualname] = [_as_written(text, file) for text in rewriter.checks]
    if declared:
        declare = _call("declare", [str(file), tuple((k, tuple(v)) for k, v in declared.items())])
        tree.body.append(ast.copy_location(ast.Expr(declare), tree.body[-1]))
        ast.fix_missing_locations(tree)


def _as_written(text: str, file: Path) -> str:
    """`ast.unparse` escapes a joiner or a wide space, even where the file has the character."""
    if "\\" not in text:
        return text
    for char in set(decode_source(file.read_bytes())):
        if not char.isascii():
            text = text.replace(repr(char)[1:-1], char)
    return text


class _Rewriter:
    def __init__(self, helpers: set[str]) -> None:
        self.helpers = helpers
        self.checks: list[str] = []

    def block(self, body: list[ast.stmt], *, soft: bool) -> list[ast.stmt]:
        return [self._statement(statement, soft) for statement in body]

    def _statement(self, node: ast.stmt, soft: bool) -> ast.stmt:
        if _is_check(node, self.helpers):
            self.checks.append(" ".join(map(str.strip, ast.unparse(node).split("\n"))))
            if isinstance(node, ast.Assert) and node.msg:
                node.msg = _as_message(node.msg)
            return _within("check", [len(self.checks) - 1, soft], [node])
        if isinstance(node, _Function | ast.ClassDef):
            return node
        # A `try` or a `with` might catch the failure, and a `while` might rely on it to end.
        guarded = isinstance(node, _MAY_CATCH) or (
            isinstance(node, ast.With | ast.AsyncWith)
            and any(_called(item.context_expr) not in _TRANSPARENT for item in node.items)
        )
        before = len(self.checks)
        for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for name in ("body", "orelse", "finalbody"):
                if hasattr(part, name):
                    setattr(part, name, self.block(getattr(part, name), soft=soft and not guarded))
        looped = isinstance(node, ast.For | ast.AsyncFor)
        if soft and (guarded or looped) and len(self.checks) > before:
            return _within("escape", [], [node])
        return node


def _tests(
    body: list[ast.stmt], prefix: str, patterns: Sequence[str]
) -> Iterator[tuple[str, _Function]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _tests(node.body, f"{prefix}{node.name}.", patterns)
        elif isinstance(node, ast.If):
            yield from _tests(node.body + node.orelse, prefix, patterns)
        elif isinstance(node, _Function):
            named = any(node.name.startswith(p) or fnmatch.fnmatch(node.name, p) for p in patterns)
            fixture = any("fixture" in ast.unparse(mark) for mark in node.decorator_list)
            if named and not fixture:
                yield prefix + node.name, node


def _is_check(node: ast.AST, helpers: set[str]) -> bool:
    if isinstance(node, ast.With | ast.AsyncWith):
        names = [_called(item.context_expr) for item in node.items]
        return any(name in _EXPECTING or name.startswith("assert") for name in names)
    if isinstance(node, ast.Expr):
        name = _called(node.value.value if isinstance(node.value, ast.Await) else node.value)
        return name.lstrip("_").startswith("assert") or name in helpers or name in _EXPECTING
    return isinstance(node, ast.Assert)


def _helpers(tree: ast.Module, file: Path, root: Path, depth: int) -> set[str]:
    """The names of the functions that assert: this module's, and those it takes from tests."""
    helpers: set[str] = set()
    functions = []
    for node in ast.walk(tree):
        if isinstance(node, _Function):
            functions.append(node)
        elif isinstance(node, ast.ImportFrom | ast.Import) and depth:
            for other in _test_modules(node, file, root):
                with suppress(SyntaxError, ValueError):
                    theirs = _helpers(ast.parse(other.read_bytes()), other, root, depth - 1)
                    helpers |= theirs | {a.asname or "" for a in node.names if a.name in theirs}
    helpers.discard("")
    while found := {
        function.name
        for function in functions
        if function.name not in helpers and any(_is_check(n, helpers) for n in ast.walk(function))
    }:
        helpers |= found
    return helpers


def _test_modules(node: ast.ImportFrom | ast.Import, file: Path, root: Path) -> Iterator[Path]:
    names = [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and node.module:
        names = [node.module, *(f"{node.module}.{name}" for name in names)]
    for folder in (folder for folder in file.parents if folder.is_relative_to(root)):
        for name in names:
            other = folder / f"{name.replace('.', '/')}.py"
            # An assert in the code under test is no check.
            where = str(other.relative_to(root))
            if ("test" in where or "helper" in where) and other.is_file():
                yield other


def _called(node: ast.expr) -> str:
    if not isinstance(node, ast.Call):
        return ""
    return str(getattr(node.func, "attr", getattr(node.func, "id", "")))


def _call(method: str, args: list[object]) -> ast.Call:
    function = ast.Attribute(ast.Name(TALLY, ast.Load()), method, ast.Load())
    return ast.Call(function, [ast.Constant(arg) for arg in args], [])  # type: ignore[arg-type]


def _as_message(message: ast.expr) -> ast.expr:
    """Mark what an assert's message runs, which is only to explain its failure."""
    marked = _call("end_message", [])
    marked.args = [_call("begin_message", []), message]
    return ast.copy_location(marked, message)


def _within(method: str, args: list[object], body: list[ast.stmt]) -> ast.stmt:
    return ast.copy_location(ast.With([ast.withitem(_call(method, args))], body), body[0])
