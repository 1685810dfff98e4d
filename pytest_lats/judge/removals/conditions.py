"""How a guard's condition changed, and whether the words around it ask for a condition."""

import ast
import re
from dataclasses import dataclass
from enum import Enum

_SIGNS: dict[type[ast.cmpop], str] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Is: "==",
    ast.IsNot: "!=",
    ast.In: "in",
    ast.NotIn: "not in",
}
_PAIRS = (("<", ">="), (">", "<="), ("==", "!="), ("in", "not in"), ("true", "false"))
_OPPOSITE = dict(_PAIRS) | {second: first for first, second in _PAIRS}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}
_LIMIT = re.compile(
    r"^-?[\d.]+$|^None$|^[A-Z_.]+$|(?i:limit|max|min|capacity|balance|stock|available|funds|quota)"
)
# Words for a relation between a value and its limit. The first that matches counts.
_RELATIONS = (
    (">=", r"at least|non-?negative|or (more|greater|above|older|higher)|>="),
    ("<=", r"at most|up to|or (less|fewer|below)|<="),
    (">", r"(more|greater|larger|longer|higher|bigger) than|exceed|above|\bover\b|positive|>"),
    (">", r"too (large|many|long|big|high|much)|insufficient|not enough|overdra"),
    ("<", r"(less|fewer|smaller|shorter|lower) than|below|\bunder\b|negative|<"),
    ("<", r"too (small|few|short|low|young)"),
)
_DEMANDS = r"\b(must|should|needs?|has to|expect(s|ed)|requires?)\b(?! (not|never))"
_ABSENT = (
    r"not (set|found|given|an?\b|supported|allowed|valid)|missing|required|(?<!be )empty|unknown"
    r"|\bno \w+|invalid|unsupported|(cannot|not) be (empty|none|blank|zero)|must be (an?|one of)\b"
)
_PRESENT = r"already|duplicate"


class ConditionChange(Enum):
    SAME = "same"
    WIDENED = "widened"  # it acts whenever it did before
    BOUNDARY = "boundary"  # it is off by one from before
    INVERTED = "inverted"
    OTHER = "other"


@dataclass(frozen=True)
class _Clause:
    """A comparison with its limit on the right, or a value that is `true` or `false`."""

    left: str
    sign: str
    right: str = ""


def change_of(old: ast.expr | None, new: ast.expr | None) -> ConditionChange:
    if new is None:
        return ConditionChange.WIDENED
    if old is None:
        return ConditionChange.OTHER
    (was_any, was), (is_any, now) = _terms(old), _terms(new)
    same_joint = was_any == is_any or len(was) == 1 or len(now) == 1
    if was == now and same_joint:
        return ConditionChange.SAME
    if (was <= now and is_any) or (now <= was and not was_any):
        return ConditionChange.WIDENED
    if _terms(ast.UnaryOp(ast.Not(), old)) == (is_any, now):
        return ConditionChange.INVERTED
    if not same_joint or len(was - now) != 1 or len(now - was) != 1:
        return ConditionChange.OTHER
    [before], [after] = was - now, now - was
    if before.left != after.left:
        return ConditionChange.OTHER
    if {before.sign[0], after.sign[0]} in ({"<"}, {">"}) and _are_close(before.right, after.right):
        return ConditionChange.BOUNDARY
    reverses = {before.sign[0], after.sign[0]} == {"<", ">"} or _OPPOSITE[before.sign] == after.sign
    if reverses and before.right == after.right:
        return ConditionChange.INVERTED
    return ConditionChange.OTHER


def words_prefer(text: str, one: ast.expr, other: ast.expr) -> bool:
    """Whether a message or a docstring describes what only ``one`` of two conditions refuses."""
    ours, theirs = _terms(one)[1], _terms(other)[1]
    sentences = re.split(r"[.;]\s|\n\n", text.lower())

    def described(terms: frozenset[_Clause]) -> bool:
        return any(_describes(sentence, term) for sentence in sentences for term in terms)

    return described(ours - theirs) and not described(theirs - ours)


def _describes(sentence: str, term: _Clause) -> bool:
    if term.sign[0] not in "<>":
        compares_to_nothing = term.right in ("None", "0", "''", "[]")
        absent = term.sign in ("false", "not in", "==" if compares_to_nothing else "!=")
        return bool(re.search(_ABSENT if absent else _PRESENT, sentence))
    signs = (sign for sign, words in _RELATIONS if re.search(words, sentence))
    said = next(signs, None)
    if said is None:
        return False
    numbers = re.findall(r"-?\d+(?:\.\d+)?", sentence)
    if re.search("positive|negative|zero", sentence):
        numbers.append("0")
    if numbers and _number(term.right) is not None and term.right not in numbers:
        return False
    # "Must be positive" says what is allowed, and "too large" what is refused.
    return term.sign == (_OPPOSITE[said] if re.search(_DEMANDS, sentence) else said)


def _terms(test: ast.expr, holds: bool = True) -> tuple[bool, frozenset[_Clause]]:
    """Whether any one of the terms is enough for the test, and those terms."""
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return _terms(inner, not holds)
        case ast.BoolOp(joint, parts):
            terms = frozenset(term for part in parts for term in _terms(part, holds)[1])
            return isinstance(joint, ast.Or) == holds, terms
        case ast.Compare(first, signs, rest):
            sides = [ast.unparse(side) for side in (first, *rest)]
            links = zip(sides, signs, sides[1:], strict=False)
            terms = frozenset(_term(a, _SIGNS[type(sign)], b, holds) for a, sign, b in links)
            return len(terms) > 1 and not holds, terms
    return False, frozenset([_Clause(ast.unparse(test), "true" if holds else "false")])


def _term(left: str, sign: str, right: str, holds: bool) -> _Clause:
    if not holds:
        sign = _OPPOSITE[sign]
    if sign in _MIRRORED and _place(left) > _place(right):
        return _Clause(right, _MIRRORED[sign], left)
    return _Clause(left, sign, right)


def _place(side: str) -> tuple[bool, bool, str]:
    """Sorts a number after a named limit, and that after any other value."""
    return _number(side) is not None, bool(_LIMIT.search(side)), side


def _are_close(one: str, other: str) -> bool:
    first, second = _number(one), _number(other)
    if first is not None and second is not None:
        return abs(first - second) <= 1
    return re.sub(r" [+-] 1$", "", one) == re.sub(r" [+-] 1$", "", other)


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else None
