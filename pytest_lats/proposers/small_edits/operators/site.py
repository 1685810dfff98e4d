"""A function's text and tree, and how to change a piece without disturbing its neighbours.

An edit replaces a span of the text, so that the user's layout and comments stay. The price is that
we must add and drop parentheses ourselves, by how tightly each expression binds.
"""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate

from pytest_lats.patch.files import SourceFile, parse

Span = tuple[int, int]  # offsets of characters in SourceFile.text
Check = Callable[[], None]  # called often during long work, which it ends by raising
Statement = ast.stmt | ast.ExceptHandler

_SHORT_LINES = 150  # to compile so many takes a few milliseconds, which is less than to try an edit

# How tightly an expression binds. One that binds less than its place asks needs parentheses.
BARE, LAMBDA, CHOICE, OR, AND, NOT, COMPARISON = range(7)
SUM, PRODUCT, SIGN, POWER, AWAIT, ATOM = range(11, 17)

_LEVELS: dict[type[ast.AST], int] = {
    **dict.fromkeys((ast.Yield, ast.YieldFrom, ast.NamedExpr, ast.Starred), BARE),
    ast.Lambda: LAMBDA,
    ast.IfExp: CHOICE,
    ast.Or: OR,
    ast.And: AND,
    ast.Not: NOT,
    ast.Compare: COMPARISON,
    ast.BitOr: 7,
    ast.BitXor: 8,
    ast.BitAnd: 9,
    **dict.fromkeys((ast.LShift, ast.RShift), 10),
    **dict.fromkeys((ast.Add, ast.Sub), SUM),
    **dict.fromkeys((ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.MatMult), PRODUCT),
    **dict.fromkeys((ast.USub, ast.UAdd, ast.Invert), SIGN),
    ast.Pow: POWER,
    ast.Await: AWAIT,
}
_OPERATOR = re.compile(r"#.*|(is\s+not\b|not\s+in\b|[a-z]+|[-+*/%@&|^<>=!]+)")


@dataclass(frozen=True)
class Change:
    """``text`` in place of ``span``. ``weight`` says how likely such a change is to be the fix."""

    weight: float
    span: Span
    text: str
    is_mutant: bool = False  # it is one of the standard mutants
    root: ast.expr | None = None  # the whole expression that it lies in, if any

    @property
    def prior(self) -> float:
        """The weight, taken as odds."""
        return self.weight / (1 + self.weight)

    def scaled(self, factor: float) -> "Change":
        return replace(self, weight=self.weight * factor)


class Site:
    """``node`` is what gets edited. ``outermost`` is the function around it, or else itself."""

    def __init__(self, file: SourceFile, node: ast.stmt, outermost: ast.stmt, check: Check) -> None:
        self.file, self.source = file, file.text
        self.node, self.outermost, self.check = node, outermost, check
        self.starts = [0, *accumulate(map(len, file.lines))]
        self.parents: dict[ast.AST, ast.AST] = {}
        for parent in ast.walk(outermost):
            if isinstance(parent, ast.stmt):
                check()
            for child in ast.iter_child_nodes(parent):
                self.parents[child] = parent

    def statements(self) -> list[Statement]:
        """All of the body, with the functions nested in it, less docstrings and `...`."""
        found = [node for node in ast.walk(self.node) if isinstance(node, Statement)]
        return [node for node in found[1:] if not _is_remark(node)]

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statement with its siblings."""
        parent = self.parents[statement]
        blocks = (getattr(parent, name, []) for name in ("body", "orelse", "finalbody"))
        return next(block for block in blocks if statement in block)

    def lines(self, node: ast.stmt) -> Span:
        """The whole lines that the statement is on."""
        return self.starts[node.lineno - 1], self.starts[node.end_lineno or node.lineno]

    def is_elif(self, node: ast.stmt) -> bool:
        return isinstance(node, ast.If) and self.source.startswith("elif", self.span(node)[0])

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def span(self, node: ast.expr | ast.keyword | Statement) -> Span:
        return (
            self._offset(node.lineno, node.col_offset),
            self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0),
        )

    def _offset(self, line: int, column: int) -> int:
        text = self.file.lines[line - 1]
        if not text.isascii():  # the tree counts columns in bytes
            column = len(text.encode()[:column].decode(errors="ignore"))
        return self.starts[line - 1] + column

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
        return _fitted(self.source[start:end], level)

    def operator(self, left: ast.expr, right: ast.expr) -> Span:
        """Where the operator between two operands is written."""
        gap = _OPERATOR.finditer(self.source, self.span(left)[1], self.span(right)[0])
        nowhere = self.span(left)[1], self.span(left)[1]
        return next((found.span() for found in gap if found[1]), nowhere)

    def spliced(self, span: Span, *parts: tuple[Span, str]) -> str:
        """The text of ``span`` with some parts of it replaced."""
        text, done = "", span[0]
        for (start, end), new in sorted(parts):
            text, done = joined(text, self.source[done:start], new), end
        return joined(text, self.source[done : span[1]])

    def within(
        self,
        node: ast.expr | ast.stmt,
        weight: float,
        *parts: tuple[Span, str],
        is_mutant: bool = False,
    ) -> Change:
        """Replace parts of a node, just as they are given."""
        return Change(weight, self.span(node), self.spliced(self.span(node), *parts), is_mutant)

    def put(self, node: ast.expr, weight: float, text: str, *, is_mutant: bool = False) -> Change:
        """Replace an expression, with the parentheses that its place asks for and no more."""
        parent = self.parents[node]
        if isinstance(parent, ast.BinOp) and (rest := _without_neutral(parent, node, text)):
            node, text = parent, self.text(rest)
        return Change(weight, *self.placed(node, text), is_mutant)

    def placed(self, node: ast.expr, text: str) -> tuple[Span, str]:
        inner, outer, level = self.span(node), self.outer(node), self._asked(node)
        parent = self.parents[node]
        if isinstance(parent, ast.Call) and inner[1] == self.span(parent)[1]:
            return inner, f"({text})"  # a lone generator shares the call's parentheses
        if inner == outer:
            return inner, _fitted(text, level)
        one_line = "\n" not in self.source[outer[0] : outer[1]]
        if one_line and _level_of(self.text(node)) < level <= _level_of(text):
            return outer, text
        return inner, text

    def _asked(self, node: ast.expr) -> int:
        """How tightly an expression must bind to stand in this node's place."""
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

    def is_added(self, node: ast.expr) -> bool:
        """Whether it follows a `+` or a `-`. To negate it is then to change that operator."""
        match self.parents[node]:
            case ast.BinOp(_, ast.Add() | ast.Sub(), term) | ast.AugAssign(
                _, ast.Add() | ast.Sub(), term
            ):
                return node is term
        return False

    def is_callee(self, node: ast.expr) -> bool:
        return getattr(self.parents[node], "func", None) is node

    def is_condition(self, node: ast.expr) -> bool:
        match self.parents[node]:
            case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.Assert(test):
                return node is test
            case ast.comprehension(ifs=filters):
                return node in filters
            case ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return True
        return False


def roots(statement: Statement) -> list[ast.expr]:
    """The whole expressions in a statement, less its blocks, annotations and signature."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return []
        case ast.AnnAssign(value=value):
            return [value] if value else []
        case ast.With(items) | ast.AsyncWith(items):
            return [item.context_expr for item in items]
        case ast.Match(subject, cases):
            return [subject, *(case.guard for case in cases if case.guard)]
    return [child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr)]


def is_read(node: ast.expr) -> bool:
    """Whether the expression gives a value, and is not assigned to or deleted."""
    return not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def _without_neutral(term: ast.BinOp, node: ast.expr, text: str) -> ast.expr | None:
    """The other operand, if ``text`` would do nothing to it. Nobody would merge `n - 0`."""
    match term.op, text:
        case (ast.Add(), "0") | (ast.Mult(), "1"):
            return term.left if node is term.right else term.right
        case (ast.Sub(), "0") | (ast.Pow(), "1"):
            return term.left if node is term.right else None
    return None


def _is_remark(node: Statement) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_short(node: ast.stmt) -> bool:
    """Whether the statement may be copied or compiled for each edit, at a cost that stays small."""
    return (node.end_lineno or node.lineno) - node.lineno < _SHORT_LINES


def _fitted(text: str, level: int) -> str:
    return f"({text})" if level > BARE and _level_of(text) < level else text


def joined(*parts: str) -> str:
    """The parts in a row, with a space where two words would merge, as in ``return(x)``."""
    text = ""
    for part in filter(None, parts):
        merges = re.fullmatch(r"\w[\w'\"]|['\"]\w", text[-1:] + part[0])
        text += " " + part if merges else part
    return text


@lru_cache(maxsize=4096)
def _level_of(text: str) -> int:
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
