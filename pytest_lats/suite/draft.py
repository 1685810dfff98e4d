"""The test file that a model is writing, read from its replies.

As in any Python file, a definition replaces the earlier one of its name. So a reply need hold only
what is new or changed. Each test is handed out in the model's own text, with the imports and
helpers that it needs, and is kept or left out by itself.
"""

import ast
from collections.abc import Iterator, Set
from dataclasses import dataclass

from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Node
from pytest_lats.patch.files import parse, split_lines
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import bound, globals_read, mentioned
from pytest_lats.proposers.replies import without_thinking
from pytest_lats.proposers.replies.markdown import passages, pieces
from pytest_lats.suite.documented import import_line
from pytest_lats.suite.writing import ruff
from pytest_lats.suite.writing.render import WrittenTest

# A kept test will run unconfined, so neither we nor its reader may be blind to what it does.
_OPAQUE = {"eval", "exec", "__import__", "ctypes", "breakpoint"}
_EXPECTATIONS = ("raises", "warns", "deprecated_call")  # pytest's


@dataclass(frozen=True)
class _Piece:
    """One statement at the top of the file."""

    names: frozenset[str]  # that it binds
    text: str  # with its comments
    needs: frozenset[str] = frozenset()
    is_import: bool = False
    is_test: bool = False


class Draft:
    def __init__(self, module: str, defined: Set[str], taken: Set[str]) -> None:
        """``defined`` are the module's functions and classes, and ``taken`` is in the file."""
        self._defined, self._taken = defined, taken
        self._pieces: dict[str, _Piece] = {}
        # A model often forgets these.
        self._add("import pytest\n" + "".join(f"from {module} import {n}\n" for n in defined))

    def read(self, reply: str, *, is_cut: bool = False) -> None:
        blocks = (each.lines for each in passages(without_thinking(reply)) if each.fence)
        code = [text for lines in blocks for text, error in pieces(lines) if not error]
        for at, text in enumerate(code, 1):
            self._add(ruff.fixed(text), is_cut=is_cut and at == len(code))

    def _add(self, code: str, *, is_cut: bool = False) -> None:
        statements = parse(code).body
        lines = split_lines(code)
        for statement in statements[:-1] if is_cut else statements:  # half a test may well parse
            for each in imports_in(statement):
                if (line := import_line(each)) and each.name not in self._taken:
                    # `import a.b` does not replace `import a.c`.
                    key = each.name if each.member or each.alias else each.module
                    self._pieces[key] = _Piece(frozenset([each.name]), line, is_import=True)
            text = "".join(lines[layout.above(lines, statement) : statement.end_lineno])
            piece = _definition(statement, text.rstrip() + "\n")
            # A copy of the code under test would be tested in its place.
            if piece and (piece.is_test or piece.names.isdisjoint({*self._defined, *self._taken})):
                self._pieces[min(piece.names)] = piece

    def tests(self) -> list[WrittenTest]:
        return [self._test(piece) for piece in self._pieces.values() if piece.is_test]

    def _test(self, test: _Piece) -> WrittenTest:
        needed = self._needed(test, [test])
        imports = tuple(piece.text for piece in needed if piece.is_import)
        helpers = tuple(piece.text for piece in needed if not piece.is_import)
        return WrittenTest(min(test.names), test.text, "", imports, helpers=helpers)

    def _needed(self, user: _Piece, seen: list[_Piece]) -> list[_Piece]:
        """Each piece comes after those that it needs itself."""
        found = []
        for piece in self._pieces.values():
            if piece.names & user.needs and not piece.is_test and piece not in seen:
                seen.append(piece)
                found += [*self._needed(piece, seen), piece]
        return found


def _definition(statement: ast.stmt, text: str) -> _Piece | None:
    """None for a statement that defines nothing: it would act on the user's other tests too."""
    names = frozenset(bound(statement))
    if not names or not isinstance(statement, ast.Assign | ast.AnnAssign | Node):
        return None
    try:
        needs = globals_read(text)
    except SyntaxError:  # such as two parameters of one name
        return None
    if not isinstance(statement, Node):
        return _Piece(names, text, frozenset(needs))
    marks = " ".join(map(ast.unparse, statement.decorator_list))
    if "autouse" in marks:
        return None
    # A fixture is asked for by a parameter, or by a string in `usefixtures`.
    needs |= {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
    needs |= set(marks.split("'")) if "usefixtures" in marks else set()
    is_test = statement.name.lower().startswith("test") and ".fixture" not in marks
    return _Piece(names, text, frozenset(needs), is_test=is_test)


def objection(test: WrittenTest) -> str | None:
    """Why the test is not worth running, as a clause."""
    tree = parse(test.key)
    imported = {each.module for node in ast.walk(tree) for each in imports_in(node)}
    if opaque := _OPAQUE & (mentioned([tree]) | imported):
        return f"it uses {min(opaque)}, which hides what it does"
    if not any(map(_is_a_check, _unconditional(tree))):
        return "it has no assert that can fail"
    if found := ruff.findings(test.key):
        return f"ruff finds {found[0]}"
    return None


def _unconditional(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, ast.If):
        for child in ast.iter_child_nodes(node):
            yield from _unconditional(child)


def _is_a_check(node: ast.AST) -> bool:
    match node:
        case ast.Assert(ast.BoolOp(ast.Or()) | ast.Tuple()):
            return False
        case ast.Assert(ast.Compare(left, [operator], [right])) if _is_idle(left, operator, right):
            return False
        case ast.Assert(test):
            return bool(mentioned([test]))
        # This passes on any mistake in the test itself.
        case ast.Call(ast.Attribute(attr="raises"), [ast.Name("Exception" | "BaseException")], []):
            return False
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name)):
            return name in _EXPECTATIONS or name.startswith("assert")  # as mocks and numpy have
    return False


def _is_idle(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> bool:
    """Whether it is ``x is not None`` or ``x == x``. ``f() is f()`` does test a cache."""
    if isinstance(operator, ast.IsNot):
        return ast.unparse(right) == "None"
    return isinstance(operator, ast.Eq) and ast.dump(left) == ast.dump(right)
