"""A function's text and tree, and how to change a piece without disturbing its neighbours."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from pytest_lats.patch.definitions import Definition, Node, has_docstring
from pytest_lats.patch.files import SourceFile, parse

Span = tuple[int, int]  # offsets of characters in SourceFile.text

# How tightly an expression binds. One that binds less than its place asks needs parentheses.
BARE, LAMBDA, CHOICE, OR, AND, NOT, COMPARISON = range(7)
SUM, PRODUCT, SIGN, POWER, AWAIT, ATOM = range(11, 17)

BINARY: dict[type[ast.AST], tuple[str, int]] = {
    ast.BitOr: ("|", 7),
    ast.BitXor: ("^", 8),
    ast.BitAnd: ("&", 9),
    ast.LShift: ("<<", 10),
    ast.RShift: (">>", 10),
    ast.Add: ("+", SUM),
    ast.Sub: ("-", SUM),
    ast.Mult: ("*", PRODUCT),
    ast.Div: ("/", PRODUCT),
    ast.FloorDiv: ("//", PRODUCT),
    ast.Mod: ("%", PRODUCT),
    ast.MatMult: ("@", PRODUCT),
    ast.Pow: ("**", POWER),
}
_LEVELS: dict[type[ast.AST], int] = {
    **dict.fromkeys((ast.Yield, ast.YieldFrom, ast.NamedExpr, ast.Starred), BARE),
    **dict.fromkeys((ast.USub, ast.UAdd, ast.Invert), SIGN),
    **{operator: level for operator, (_, level) in BINARY.items()},
    ast.Lambda: LAMBDA,
    ast.IfExp: CHOICE,
    ast.Or: OR,
    ast.And: AND,
    ast.Not: NOT,
    ast.Compare: COMPARISON,
    ast.Await: AWAIT,
}
_OPERATOR = re.compile(r"#.*|(is\s+not\b|not\s+in\b|[a-z]+|[-+*/%@&|^<>=!]+)")


@dataclass(frozen=True)
class Change:
    """``text`` in place of ``span``. ``weight`` is how often such a change is the fix, up to 1."""

    kind: str
    weight: float
    span: Span
    text: str
    classic: bool = False  # one of the standard mutants


class Site:
    def __init__(self, file: SourceFile, definition: Definition) -> None:
        self.file, self.definition, self.source = file, definition, file.text
        self.starts = [0, *accumulate(map(len, file.lines))]
        self.outermost = definition.node
        around: Definition | None = definition
        while around := around and around.parent:
            if not isinstance(around.node, ast.ClassDef):
                self.outermost = around.node
        self.parents = {
            child: node for node in ast.walk(self.outermost) for child in ast.iter_child_nodes(node)
        }

    def statements(self) -> Iterator[ast.stmt | ast.ExceptHandler]:
        """All of the body, with the functions nested in it, less the docstrings."""
        for node in ast.walk(self.definition.node):
            if isinstance(node, ast.stmt | ast.ExceptHandler) and node is not self.definition.node:
                parent = self.parents[node]
                documented = isinstance(parent, Node) and has_docstring(parent)
                if not (documented and node is block_of(parent, node)[0]):
                    yield node

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def span(self, node: ast.expr | ast.stmt | ast.keyword | ast.ExceptHandler) -> Span:
        return (
            self._offset(node.lineno, node.col_offset),
            self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0),
        )

    def _offset(self, line: int, column: int) -> int:
        before = self.file.lines[line - 1].encode()[:column]
        return self.starts[line - 1] + len(before.decode(errors="ignore"))

    def outer(self, node: ast.expr | ast.keyword) -> Span:
        """The span with the parentheses that only group it."""
        spans = [self.span(node)]
        while True:
            start, end = spans[-1][0] - 1, spans[-1][1]
            while self.source[start] in " \t\n":
                start -= 1
            while end < len(self.source) and self.source[end] in " \t\n":
                end += 1
            if self.source[start] + self.source[end : end + 1] != "()":
                break
            spans.append((start, end + 1))
        parent = self.parents[node]
        if isinstance(parent, ast.Call) and spans[-1][1] == self.span(parent)[1]:
            return spans[max(len(spans) - 2, 0)]  # the last pair is the call's own
        return spans[-1]

    def text(self, node: ast.expr | ast.stmt | ast.keyword, level: int = BARE) -> str:
        """The node's source, fit for a place that asks for ``level``."""
        start, end = self.span(node)
        return fitted(self.source[start:end], level)

    def operator(self, left: ast.expr, right: ast.expr) -> Span:
        """Where the operator between two operands is written."""
        gap = _OPERATOR.finditer(self.source, self.span(left)[1], self.span(right)[0])
        return next((found.span() for found in gap if found[1]), (self.span(left)[1],) * 2)

    def spliced(self, span: Span, *parts: tuple[Span, str]) -> str:
        """The text of ``span`` with some parts of it replaced."""
        text, done = "", span[0]
        for (start, end), new in sorted(parts):
            text, done = joined(text, self.source[done:start], new), end
        return joined(text, self.source[done : span[1]])

    def within(
        self, node: ast.expr | ast.stmt, kind: str, weight: float, *parts: tuple[Span, str]
    ) -> Change:
        """Replace parts of a node, just as they are given."""
        return Change(kind, weight, self.span(node), self.spliced(self.span(node), *parts))

    def put(self, node: ast.expr, kind: str, weight: float, text: str) -> Change:
        """Replace an expression, with the parentheses that its place asks for and no more."""
        return Change(kind, weight, *self.placed(node, text))

    def placed(self, node: ast.expr, text: str) -> tuple[Span, str]:
        inner, outer, level = self.span(node), self.outer(node), self._asked(node)
        parent = self.parents[node]
        if isinstance(parent, ast.Call) and inner[1] == self.span(parent)[1]:
            return inner, f"({text})"  # a lone generator shares the call's parentheses
        if inner == outer:
            return inner, fitted(text, level)
        one_line = "\n" not in self.source[outer[0] : outer[1]]
        if one_line and level_of(self.text(node)) < level <= level_of(text):
            return outer, text
        return inner, text

    def _asked(self, node: ast.expr) -> int:
        match parent := self.parents[node]:
            case ast.BinOp(left, ast.Pow()):
                return AWAIT if node is left else SIGN
            case ast.BinOp(left, operator):
                return _LEVELS[type(operator)] + (node is not left)
            case ast.UnaryOp(operator):
                return _LEVELS[type(operator)]
            case ast.BoolOp(operator):
                return _LEVELS[type(operator)] + 1
            case ast.Compare() | ast.Starred():
                return COMPARISON + 1
            case ast.Attribute(first) | ast.Subscript(first) | ast.Call(first) | ast.Await(first):
                return ATOM if node is first else LAMBDA
            case ast.IfExp() | ast.comprehension() | ast.FormattedValue() | ast.Dict():
                return OR
        bare_tuple = isinstance(parent, ast.stmt) and isinstance(node, ast.Tuple)
        return BARE if bare_tuple else LAMBDA

    def is_condition(self, node: ast.expr) -> bool:
        match self.parents[node]:
            case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.Assert(test):
                return node is test
            case ast.comprehension(ifs=filters):
                return node in filters
            case ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return True
        return False


def block_of(parent: ast.AST, statement: ast.AST) -> list[ast.stmt]:
    """The statement and its siblings."""
    fields = (value for _, value in ast.iter_fields(parent) if isinstance(value, list))
    return next(block for block in fields if statement in block)


def fitted(text: str, level: int) -> str:
    return f"({text})" if level > BARE and level_of(text) < level else text


def joined(*parts: str) -> str:
    """The parts in a row, with a space where two words would merge, as in ``return(x)``."""
    text = ""
    for part in filter(None, parts):
        merges = re.fullmatch(r"\w[\w'\"]|['\"]\w", text[-1:] + part[0])
        text += " " + part if merges else part
    return text


@lru_cache(maxsize=4096)
def level_of(text: str) -> int:
    """How tightly the expression binds. One that spans lines outside brackets is BARE."""
    try:
        match parse(text).body:
            case [ast.Expr(ast.Tuple())]:
                # Only a tuple in its own parentheses is one item of a list.
                match parse(f"[{text}]").body:
                    case [ast.Expr(ast.List([ast.Tuple()]))] if not text.endswith(","):
                        return ATOM
            case [ast.Expr(value)] if value.col_offset or value.lineno > 1:
                return ATOM
            case [ast.Expr(value)]:
                return _LEVELS.get(type(getattr(value, "op", value)), ATOM)
    except SyntaxError:
        pass
    return BARE
