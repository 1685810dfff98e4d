"""What a formatter does not do for a test: split a long string, or name a long result."""

import ast
import re

from pytest_lats.patch.names import mentioned

WIDTH = 88  # ruff's

_LONGEST_STRING = WIDTH - 16  # what fits in a row of a table


def expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def readable(code: str) -> str:
    return ast.unparse(ast.fix_missing_locations(_Readable().visit(ast.parse(code)))) + "\n"


class _Readable(ast.NodeTransformer):
    """Text that no node can stand for goes into the tree as a name."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if isinstance(node.value, ast.Call | ast.Await):
            return self.generic_visit(node)
        # A bare `obj.size` would look like a mistake, to a linter too.
        return ast.Assign([ast.Name("_")], self.visit(node.value))

    def visit_Assert(self, node: ast.Assert) -> list[ast.AST]:
        steps: list[ast.AST] = [node]
        test = node.test
        # The recorder's own variable, `result`, has already taken the call out of the assert.
        is_long = len(ast.unparse(node)) + 4 > WIDTH and "result" not in mentioned([node])
        if is_long and isinstance(test, ast.Compare) and len(ast.unparse(test.left)) > WIDTH // 2:
            steps.insert(0, ast.Assign([ast.Name("actual")], test.left))
            test.left = ast.Name("actual")
        return list(map(self.generic_visit, steps))

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        for argument in node.args:
            if isinstance(argument, ast.Name):  # the call's own brackets will do
                argument.id = argument.id.removeprefix("(").removesuffix(")")
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        value = node.value
        if type(value) is int and value >= 10**6:
            return ast.Name(f"{value:_}")
        if isinstance(value, str) and len(repr(value)) > _LONGEST_STRING:
            return ast.Name(f"({' '.join(map(repr, _pieces(value)))})")
        return node


def _pieces(text: str) -> list[str]:
    """A long string as short ones, cut after a line, or else after a word."""
    pieces = [""]
    for word in re.findall(r"[^ \n]{0,40}[ \n]?", text):
        is_full = len(repr(pieces[-1] + word)) > _LONGEST_STRING
        if word and (is_full or pieces[-1].endswith("\n")):
            pieces.append("")
        pieces[-1] += word
    return pieces
