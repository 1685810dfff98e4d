"""How much more, or less, a function looks like what its author meant after a change.

Many edits pass a few tests by accident. The real fix rarely leaves a variable unused or a
condition constant, and it tends to agree with the docstring and with the rest of the file.
"""

import ast
import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from pytest_lats.proposers.small_edits.operators.confusions import CUES
from pytest_lats.proposers.small_edits.operators.scope import Scope, is_truth_value, reads
from pytest_lats.proposers.small_edits.operators.site import Change, EditKind, Site

_TOKEN = re.compile(r"""\d+\.\d+|\w+|'[^'\n]*'|"[^"\n]*"|[<>=!]=|\*\*|//|\S""")
_MARGIN = 40  # characters on each side of a change that hold its neighbouring tokens
_NEARBY = 100_000  # characters of the file that show its habits
_MOST_TERMS = 8  # of a condition, that are compared with each other
_OFFSET = 0.5
_ADJUSTMENTS = (EditKind.OFF_BY_ONE, EditKind.NEGATE, EditKind.ADD_TERM, EditKind.CONSTANT)
_JUMPS = ast.Return | ast.Raise | ast.Break | ast.Continue


class Naturalness:
    def __init__(self, site: Site, scope: Scope) -> None:
        self._site, self._scope = site, scope
        start, end = site.lines(site.node)
        nearby = site.source[max(start - _NEARBY, 0) : min(end, start + _NEARBY) + _NEARBY]
        self._phrases = _phrases(_TOKEN.findall(nearby))
        prose = scope.prose.lower()
        self._cued = {token for token, words in CUES.items() if re.search(rf"\b({words})", prose)}
        self._cued |= {repr(number) for number in scope.stated if number not in (0, 1)}
        self._cued |= {quote + text + quote for text in scope.quoted for quote in "'\""}

    def odds(self, change: Change, old: Sequence[ast.AST], new: Sequence[ast.AST]) -> float:
        """A factor on the change's weight, from the nodes that it removes and adds."""
        oddness = sum(map(self._oddness, new)) - sum(map(self._oddness, old))
        # Tidying is weaker evidence for an edit than making a mess is against it.
        tidiness: float = 0.15**oddness if oddness > 0 else 1.8 ** min(-oddness, 2)
        factor = tidiness * self._usage(old, new) * self._agreement(change)
        return factor * _OFFSET if self._offsets_a_setting(change) else factor

    def _offsets_a_setting(self, change: Change) -> bool:
        """As ``LIMIT + 1`` does, where the fix is more likely a new value for ``LIMIT``."""
        old = self._site.source[change.span[0] : change.span[1]]
        return change.kind in _ADJUSTMENTS and self._scope.is_setting(old)

    def _oddness(self, node: ast.AST) -> float:
        match node:
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Div() | ast.FloorDiv(), right):
                if self._scope.is_boolean(left) or self._scope.is_boolean(right):
                    return 1
            case ast.UnaryOp(ast.USub(), operand) if self._scope.is_boolean(operand):
                return 1
            case ast.If(test) | ast.IfExp(test) if _is_literal(test):
                return 1
        return _oddness(node)

    def _usage(self, old: Sequence[ast.AST], new: Sequence[ast.AST]) -> float:
        scope, factor = self._scope, 1.0
        before, after = reads(old), reads(new)
        bound_before, bound_after = _bound(old), _bound(new)
        for name in scope.locals.intersection([*before, *after, *bound_before]) - {"self", "cls"}:
            uses = scope.reads[name] - before[name] + after[name]
            bindings = scope.bindings[name] - bound_before[name] + bound_after[name]
            if name in scope.unused:
                factor *= 3 if uses or not bindings else 1
            elif bool(uses) != bool(bindings) and not name.startswith("_"):
                factor *= 0.15
        return factor

    def _agreement(self, change: Change) -> float:
        source, (start, end) = self._site.source, change.span
        left = _TOKEN.findall(source[max(start - _MARGIN, 0) : start].rpartition("\n")[2])[-2:]
        right = _TOKEN.findall(source[end : end + _MARGIN].partition("\n")[0])[:2]
        old, new = _TOKEN.findall(source[start:end]), _TOKEN.findall(change.text)
        cues = len(self._cued & {*new} - {*old}) - len(self._cued & {*old} - {*new})
        before, after = _phrases(left + old + right), _phrases(left + new + right)
        gained = [self._phrases[phrase] > before[phrase] for phrase in after - before]
        lost = [self._phrases[phrase] > before[phrase] for phrase in before - after]
        familiarity = sum(gained) / (len(gained) + 1) - sum(lost) / (len(lost) + 1)
        return math.exp(0.35 * max(-2, min(cues, 2)) + 0.5 * familiarity)


def _phrases(tokens: list[str]) -> Counter[tuple[str, str, str]]:
    return Counter(zip(tokens, tokens[1:], tokens[2:], strict=False))


def _bound(nodes: Sequence[ast.AST]) -> Counter[str]:
    return Counter(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))


def _oddness(node: ast.AST) -> float:
    """1 for code that nobody writes on purpose, and less for code that is only clumsy."""
    if isinstance(node, ast.expr):
        return _odd_expression(node)
    match node:
        case ast.AugAssign(_, operator, value):
            return _is_neutral(operator, value)
        case ast.Assign([ast.Name(target)], ast.Name(value)):
            return target == value
        case ast.Pass():
            return 0.5
    blocks = (getattr(node, field, ()) for field in ("body", "orelse"))
    dead = sum(isinstance(each, _JUMPS) for block in blocks for each in block[:-1])
    if isinstance(node, ast.For | ast.While):
        dead += isinstance(node.body[-1], _JUMPS)
    return dead


def _odd_expression(node: ast.expr) -> float:
    match node:
        case ast.BinOp(left, operator, right):
            if _is_neutral(operator, right) or _literal(left) == 0:
                return 1
            if isinstance(operator, ast.Mult | ast.Pow) and _literal(left) == 1:
                return 1
            if not isinstance(operator, ast.Add | ast.Mult) and _same(left, right):
                return 1
            offsets = isinstance(operator, ast.Add | ast.Sub)
            if offsets and (_is_signed(right) or (_is_literal(right) and _is_offset(left))):
                return 0.7
            return 0.5 * (_is_literal(left) and _is_literal(right))
        case ast.Compare(left, [operator], [right]):
            if _same(left, right) or (_is_literal(left) and _is_literal(right)):
                return 1
            equality = isinstance(operator, ast.Eq | ast.NotEq)
            if isinstance(operator, ast.Is | ast.IsNot):
                return type(_literal(right)) in (int, float, str)
            # A remainder or a piece of text is tested for equality, and seldom for order.
            remainder = isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mod)
            return 0.3 * (not equality and (remainder or isinstance(_literal(right), str)))
        case ast.BoolOp(_, values):
            repeated = any(_same(*pair) for pair in combinations(values[:_MOST_TERMS], 2))
            decided = _is_literal(values[-1]) and is_truth_value(values[-1])  # `x and False`
            return repeated or decided or any(map(_is_literal, values[:-1]))
        case ast.UnaryOp(_, ast.UnaryOp()):
            return 1
        case ast.Call(ast.Name(outer), [ast.Call(ast.Name(inner))]) if outer == inner:
            return 0.7
        case ast.Call(ast.Name("range"), [ast.Constant(0), _]) | ast.Slice(ast.Constant(0)):
            return 0.25
        case ast.Call(ast.Name("range"), [start, _]):
            return 0.4 * _is_signed(start)
        case ast.Slice(None, None, None) | ast.Slice(step=ast.Constant(1)):
            return 0.3
        case ast.Call(ast.Name("min" | "max" | "zip" | "range"), [one, other]):
            return _same(one, other)
    return 0


def _is_neutral(operator: ast.operator, right: ast.expr) -> bool:
    """Whether the operation does nothing, or always gives the same answer."""
    value = _literal(right)
    scales = isinstance(operator, ast.Mult | ast.Div | ast.FloorDiv | ast.Pow)
    return value == 0 or (scales and value == 1)


def _literal(node: ast.expr) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _is_signed(node: ast.expr) -> bool:
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)


def _is_offset(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(_, ast.Add() | ast.Sub(), ast.Constant(int())):
            return True
    return False


def _same(one: object, other: object) -> bool:
    """Unlike a comparison of ``ast.dump``, this stops at the first difference."""
    if type(one) is not type(other):
        return False
    if isinstance(one, ast.AST):
        return all(_same(value, getattr(other, name)) for name, value in ast.iter_fields(one))
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return one == other
