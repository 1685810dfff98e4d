"""The whole tests in a model's reply that are fit to be tried. Running them decides the rest."""

import ast
import re
from collections.abc import Iterator, Sequence, Set

from pytest_lats.patch.files import parse
from pytest_lats.patch.imports import Import, imports_in
from pytest_lats.probes.suite.cases import Case, ModuleAddress, Provenance
from pytest_lats.proposers.replies import without_thinking
from pytest_lats.proposers.replies.markdown import passages, pieces
from pytest_lats.suite.documented import import_line

_MOST_TESTS, _MOST_LINES = 8, 30
# A kept test will run unconfined. These could hide what it does, or whether it checks anything.
_BARRED_NAMES = re.compile(
    r"eval|exec|compile|globals|vars|breakpoint|__(import|builtins|code|globals|subclasses)__"
    r"|subprocess|socket|ctypes|inspect|importlib|linecache|multiprocessing|threading"
    r"|skip|xfail|importorskip|suppress|system|popen|modules|_getframe"
)
_BARRED_NODES = ast.Try | ast.Global | ast.Nonlocal | ast.While
_OUTPUTS = {"capsys", "caplog", "tmp_path"}


def read_tests(
    text: str, subject: str, address: ModuleAddress, defined: Set[str]
) -> Iterator[Case]:
    """``defined`` are the module's own names, which a reply may use without importing them."""
    blocks = (passage.lines for passage in passages(without_thinking(text)) if passage.fence)
    code = (piece for lines in blocks for piece, error in pieces(lines) if not error)
    body = [statement for piece in code for statement in parse(piece).body]
    tests = [s for s in body if isinstance(s, ast.FunctionDef) and s.name.startswith("test")]
    for test in tests[:_MOST_TESTS]:
        imports = [each for statement in (*body, *test.body) for each in imports_in(statement)]
        own = [s for s in test.body if not imports_in(s) and not _is_docstring(s)]
        # The model's copy of the code under test would be tested in its place.
        helpers = [s for s in body if s not in tests and _bound(s).isdisjoint(defined)]
        statements = _without_unused_variables([*_needed(helpers, own), *own])
        lines = tuple(map(ast.unparse, statements))
        package = address.name.partition(".")[0]
        ours = {*defined, *(each.name for each in imports if each.module.split(".")[0] == package)}
        fixtures = {name for file in address.fixture_files for name in file.fixtures}
        is_short = "\n".join(lines).count("\n") < _MOST_LINES
        is_plain = not test.decorator_list and is_short and _is_open(statements, imports)
        if is_plain and _asserts_about(statements, ours | fixtures):
            given = tuple(filter(None, map(import_line, imports)))
            used = tuple(line for line in given if _last_name(line) in _mentioned(statements))
            yield Case(subject, "", lines, Provenance.MODEL, imports=used, name=test.name)


def _last_name(line: str) -> str:
    return line.split()[-1].partition(".")[0]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _mentioned(nodes: Sequence[ast.AST]) -> set[str]:
    names = (node for top in nodes for node in ast.walk(top) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def _bound(statement: ast.AST) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _needed(helpers: Sequence[ast.stmt], body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The reply's helpers that the test uses, to go inside it."""
    needed: list[ast.stmt] = []
    for helper in reversed(helpers):
        if _bound(helper) & _mentioned([*needed, *body]):
            needed.insert(0, helper)
    return needed


def _without_unused_variables(statements: list[ast.stmt]) -> list[ast.stmt]:
    used = _mentioned(statements)
    kept: list[ast.stmt] = []
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value) if name not in used:
                if isinstance(value, ast.Call):
                    kept.append(ast.Expr(value))
            case _:
                kept.append(statement)
    return kept


def _is_open(statements: Sequence[ast.stmt], imports: Sequence[Import]) -> bool:
    """Whether all of it runs, in plain sight."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    words = {getattr(node, "id", "") or getattr(node, "attr", "") for node in nodes}
    for each in imports:
        if each.name in words:
            words.update([*each.module.split("."), each.member or ""])
    has_branches = any(
        isinstance(node, ast.If | ast.Return) for node in _outside_functions(statements)
    )
    is_barred = any(isinstance(node, _BARRED_NODES | ast.Import | ast.ImportFrom) for node in nodes)
    return not (has_branches or is_barred or any(map(_BARRED_NAMES.fullmatch, words)))


def _outside_functions(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _outside_functions(list(ast.iter_child_nodes(node)))


def _asserts_about(statements: Sequence[ast.stmt], ours: Set[str]) -> bool:
    """Whether it checks something that came from, or went through, the project's code."""
    affected = set(ours)
    for node in _outside_functions(statements):
        if not isinstance(node, ast.stmt) or affected.isdisjoint(_mentioned([node])):
            continue
        if isinstance(node, ast.Assert):
            if not _is_vacuous(node.test) and affected & _mentioned([node.test]):
                return True
        elif isinstance(node, ast.With) and _expects(node):
            return True
        elif ast.unparse(node).partition("(")[0].rpartition(".")[2].startswith("assert_"):
            return True  # of a mock
        else:
            affected |= _bound(node) | (
                _mentioned([node]) & _bound(ast.Module(list(statements), []))
            )
            affected |= _OUTPUTS
    return False


def _expects(block: ast.With) -> bool:
    """A bare ``pytest.raises(Exception)`` passes on any mistake in the test itself."""
    source = ast.unparse(block.items[0].context_expr)
    is_specific = not re.fullmatch(r"pytest\.raises\((Base)?Exception\)", source)
    return bool(re.match(r"(pytest\.)?(raises|warns)\(", source)) and is_specific


def _is_vacuous(test: ast.expr) -> bool:
    match test:
        case ast.Compare(_, [ast.IsNot()], [ast.Constant(None)]):
            return True
        case ast.Compare(left, _, [right]):
            return ast.dump(left) == ast.dump(right)
        case ast.BoolOp(ast.Or()) | ast.Tuple() | ast.Call(ast.Name("callable")):
            return True
    return False
