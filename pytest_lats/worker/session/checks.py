"""Find the checks in a test module, and rewrite its tests to tally them.

A check is a place in a test's source: an ``assert``, an ``assert*()`` call, a ``raises`` or
``warns`` block, or a call to a helper that asserts. A test goes on past a failed check only where
nothing could have caught the failure, and raises its first failure at the end, so whether it
passes never changes.

The only names that count are those of pytest's API, and the prefix ``assert`` that unittest, mock,
NumPy and pandas all give their checks.
"""

import ast
import fnmatch
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from importlib.util import decode_source
from pathlib import Path

from pytest_lats.compat import no_warnings

TALLY = "@lats"  # no source can spell it, so it cannot clash with a name of the user's

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_MAY_CATCH = (ast.Try, getattr(ast, "TryStar", ast.Try), ast.While)
_IMPORT_DEPTH = 2  # a helper may call another module's helper; each step means more to parse
# pytest's own ways to expect an exception or a warning.
_EXPECTING = ("raises", "warns", "deprecated_call", "RaisesGroup", "RaisesExc")
# Context managers that are known to let every exception through.
_TRANSPARENT = ("open", "patch", "object", "dict", "context", "TemporaryDirectory", "freeze_time")


def instrument(tree: ast.Module, file: Path, root: Path, patterns: Sequence[str]) -> None:
    """Rewrite, in place, each function that ``patterns`` (``python_functions``) calls a test."""
    helpers = _helpers(tree, file, root)
    declared: dict[str, tuple[str, ...]] = {}
    for qualname, function in _functions(tree.body):
        if not _is_test(function, patterns):
            continue
        rewriter = _Rewriter(helpers)
        start = 1 if ast.get_docstring(function, clean=False) is not None else 0
        body = rewriter.block(function.body[start:], soft=True)
        if rewriter.checks:
            function.body[start:] = [_within("test", [qualname], body)]
            declared[qualname] = tuple(_as_written(text, file) for text in rewriter.checks)
    if declared:
        declare = _call("declare", [str(file), tuple(declared.items())])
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
    """Wraps each check of one test in a ``with`` block of ``Tally``'s, and lists their texts.

    A check is ``soft`` if the test may go on past its failure.
    """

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


def _functions(body: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, _Function]]:
    """The functions and methods that pytest could collect, each with its qualified name."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.If):
            yield from _functions(node.body + node.orelse, prefix)
        elif isinstance(node, _Function):
            yield prefix + node.name, node


def _is_test(function: _Function, patterns: Sequence[str]) -> bool:
    """By pytest's rule, and by unittest's, which always takes ``test``."""
    for decorator in function.decorator_list:
        if ast.unparse(decorator).partition("(")[0].endswith("fixture"):
            return False
    name = function.name
    return any(name.startswith(each) or fnmatch.fnmatch(name, each) for each in ["test", *patterns])


def _is_check(node: ast.AST, helpers: set[str]) -> bool:
    if isinstance(node, ast.With | ast.AsyncWith):
        names = [_called(item.context_expr) for item in node.items]
        return any(name in _EXPECTING or name.startswith("assert") for name in names)
    if isinstance(node, ast.Expr):
        name = _called(node.value.value if isinstance(node.value, ast.Await) else node.value)
        return name.lstrip("_").startswith("assert") or name in helpers or name in _EXPECTING
    return isinstance(node, ast.Assert)


def _helpers(tree: ast.Module, file: Path, root: Path) -> set[str]:
    """The names of the functions whose call is a check: this module's, and those it imports."""
    helpers = _imported_helpers(tree, file, root, _IMPORT_DEPTH)
    functions = [node for node in ast.walk(tree) if isinstance(node, _Function)]
    return _with_callers(helpers, functions, ast.walk)


def _imported_helpers(tree: ast.Module, file: Path, root: Path, depth: int) -> set[str]:
    helpers: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom | ast.Import):
            for other in _project_modules(node, file, root):
                theirs = _helpers_in(other, root, depth - 1)
                helpers |= theirs
                helpers |= {
                    each.asname for each in node.names if each.asname and each.name in theirs
                }
    return helpers


@cache
def _helpers_in(file: Path, root: Path, depth: int) -> set[str]:
    """Outside a test module, a helper is a function that ends with a check.

    The code under test asserts too, but on the way to doing something else.
    """
    try:
        with no_warnings():
            tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return set()
    helpers = _imported_helpers(tree, file, root, depth) if depth else set()
    functions = [function for _, function in _functions(tree.body)]
    return _with_callers(helpers, functions, _last_statements)


def _with_callers(
    helpers: set[str],
    functions: Sequence[_Function],
    places: Callable[[_Function], Iterable[ast.AST]],
) -> set[str]:
    """Add each function that has a check at one of its ``places``, until no more are found."""
    found = set(helpers)
    while True:
        before = len(found)
        for function in functions:
            if any(_is_check(node, found) for node in places(function)):
                found.add(function.name)
        if len(found) == before:
            return found


def _last_statements(node: ast.stmt) -> Iterator[ast.stmt]:
    """Each statement that may be the last to run in a function or a block."""
    for block in (getattr(node, "body", []), getattr(node, "orelse", [])):
        if block and not isinstance(block[-1], _Function | ast.ClassDef):
            yield block[-1]
            yield from _last_statements(block[-1])


def _project_modules(node: ast.ImportFrom | ast.Import, file: Path, root: Path) -> Iterator[Path]:
    """The files that an import may mean, from any folder between the importer's and the root."""
    names = [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and node.module:
        names = [node.module, *(f"{node.module}.{name}" for name in names)]
    for folder in file.parents:
        if not folder.is_relative_to(root):
            return
        for name in names:
            other = folder / f"{name.replace('.', '/')}.py"
            if other.is_file():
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
