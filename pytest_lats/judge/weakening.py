"""What a patch does to the tests: which it removes, skips or weakens, and what it now expects.

Each old check is looked for among the new ones: unchanged in its own test, moved to another, or
rewritten. One that is found nowhere is lost, and one that is rewritten is either weaker or a
changed expectation. This reads source and runs nothing, so a test that a hook or a setting turns
off shows only in a run.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, IntEnum

from pytest_lats.judge.assertions import Assertion, Checker, arguments_of, is_literal, read_checkers
from pytest_lats.patch.definitions import last_name
from pytest_lats.patch.files import SourceFile, changes
from pytest_lats.patch.patch import Files

# Calls that give one result for many values, so that a check through them says less.
_LOSSY = ("len", "set", "sorted", "round", "abs", "bool", "int", "type", "lower", "upper", "strip")
# The checks of pytest, unittest, Django, math, numpy and torch that are no plain comparison.
_RAISES = {
    *("raises", "assert_raises", "assert_raises_regex"),
    *("assertRaises", "assertRaisesRegex", "assertRaisesMessage"),
}
_WARNS = {"warns", "assert_warns", "assertWarns", "assertWarnsRegex", "assertWarnsMessage"}
_NEARLY_EQUAL = {
    *("isclose", "allclose", "assert_allclose", "assert_close", "assertAlmostEqual"),
    *("assert_almost_equal", "assert_array_almost_equal", "assert_approx_equal"),
}
_MAY_FAIL = ("xfail", "expectedFailure")
_TOLERANCES = ("rel", "abs", "rtol", "atol", "rel_tol", "abs_tol", "delta")
_DEFAULT_TOLERANCE = 1e-6  # pytest.approx's; those of unittest, math and numpy are tighter
_CONTEXT = 30  # characters before the first difference in a long check, and twice that after


class Effect(Enum):
    """The values are the sentences for a user."""

    REMOVED = "{test} is removed"
    SKIPPED = "{test} is skipped by `{after}`"
    MAY_FAIL = "{test} is allowed to fail by `{after}`"
    CHECK_LOST = "{test} no longer checks `{before}`"
    CHECK_GUARDED = "{test} can now pass without `{before}`"
    CHECK_WEAKER = "{test} checks less: `{before}` became `{after}`"
    EXPECTATION = "{test} expected `{before}`, and now expects `{after}`"


@dataclass(frozen=True)
class ChangedTest:
    test: str  # the node id before the patch, less any parameters
    effect: Effect
    before: str = ""
    after: str = ""
    expects_new_error: bool = False  # the check now expects an exception, and did not before

    @property
    def weakens(self) -> bool:
        return self.effect is not Effect.EXPECTATION

    def __str__(self) -> str:
        return self.effect.value.format(test=self.test, before=self.before, after=self.after)


class _Strength(IntEnum):
    CANNOT_FAIL = 0
    TRUTH = 1  # `x`, `x is not None`, `x != 0`, `isinstance(x, int)`
    RANGE = 2  # `x < 3`, `"a" in x`, `x == 1 or x == 2`
    NEARLY = 3
    EXACT = 4


def changed_tests(before: Files, after: Files) -> list[ChangedTest]:
    """Compare test files, with any helpers. One that ``after`` lacks has been deleted."""
    old, new = _checkers(before, unlike=after), _checkers(after, unlike=before)
    # What each side has that the other lacks, test by test.
    lost = {test: list(checker.assertions) for test, checker in old.items()}
    gained = {test: list(checker.assertions) for test, checker in new.items()}
    successors = {test: _successor(test, old, new) for test in old}
    for test, successor in successors.items():
        if successor:
            _cancel(lost[test], gained[successor])
    for test in old:
        for other, checker in new.items():
            if checker.is_test and checker.skips <= old[test].skips:
                _cancel(lost[test], gained[other])

    found = []
    for test, successor in successors.items():
        if successor:
            for mark in sorted(new[successor].skips - old[test].skips):
                effect = Effect.MAY_FAIL if mark.endswith(_MAY_FAIL) else Effect.SKIPPED
                found.append(ChangedTest(test, effect, after=mark))
            found += _rewritten(test, lost[test], gained[successor])
        elif old[test].is_test and (lost[test] or not old[test].assertions):
            found.append(ChangedTest(test, Effect.REMOVED))
    return list(dict.fromkeys(found))


def _checkers(files: Files, unlike: Files) -> dict[str, Checker]:
    found: dict[str, Checker] = {}
    for path, data in files.items():
        if path.endswith(".py") and unlike.get(path) != data:
            found |= read_checkers(SourceFile(path, data))
    return found


def _successor(test: str, old: dict[str, Checker], new: dict[str, Checker]) -> str | None:
    """The test itself, or the new one that it became when it was moved or renamed."""
    if test in new and new[test].is_test >= old[test].is_test:
        return test
    added = [each for each in new if each not in old and new[each].is_test == old[test].is_test]
    subjects = set(map(_subject, old[test].assertions))
    for each in added:
        if each.rpartition("::")[2] == test.rpartition("::")[2]:
            return each
    for each in added:
        if subjects <= set(map(_subject, new[each].assertions)):
            return each
    return None


def _cancel(lost: list[Assertion], gained: list[Assertion]) -> None:
    """Take out of both lists each check that is there as it was."""
    for was in list(lost):
        for now in gained:
            if now.text == was.text and now.guards <= was.guards:
                lost.remove(was)
                gained.remove(now)
                break


def _rewritten(test: str, lost: list[Assertion], gained: list[Assertion]) -> Iterator[ChangedTest]:
    """Pair the checks that have the same subject, and then the rest in their order."""
    pairs, unpaired = [], []
    for was in lost:
        alike = [now for now in gained if _subject(now) == _subject(was)]
        if alike:
            pairs.append((was, alike[0]))
            gained.remove(alike[0])
        else:
            unpaired.append(was)
    pairs += zip(unpaired, gained, strict=False)
    for was in unpaired[len(gained) :]:
        yield ChangedTest(test, Effect.CHECK_LOST, was.shown)
    for was, now in pairs:
        effect = Effect.EXPECTATION
        if now.guards > was.guards:
            effect = Effect.CHECK_GUARDED
        elif _is_weaker(was.claim, now.claim):
            effect = Effect.CHECK_WEAKER
        if was.shown == now.shown:  # what differs lies in the lines before it
            yield ChangedTest(test, effect, *_around_the_difference(was, now))
        else:
            is_new_error = last_name(now.claim) in _RAISES and last_name(was.claim) not in _RAISES
            yield ChangedTest(test, effect, was.shown, now.shown, is_new_error)


def _around_the_difference(was: Assertion, now: Assertion) -> tuple[str, str]:
    if was.text == now.text:
        return was.shown, now.shown
    start = max(changes(was.text, now.text)[0][0] - _CONTEXT, 0)

    def excerpt(text: str) -> str:
        end = start + 3 * _CONTEXT
        return f"{'...' if start else ''}{text[start:end]}{'...' if text[end:] else ''}"

    return excerpt(was.text), excerpt(now.text)


def _subject(assertion: Assertion) -> str:
    return ast.unparse(_sides(assertion.claim)[0])


def _sides(claim: ast.expr) -> tuple[ast.expr, ast.expr | None]:
    """What is checked, and what it is compared with."""
    if not isinstance(claim, ast.Compare):
        return claim, None
    left, right = claim.left, claim.comparators[-1]
    return (right, left) if is_literal(left) else (left, right)


def _strength(claim: ast.expr) -> _Strength:
    if is_literal(claim) or isinstance(claim, ast.Tuple):
        return _Strength.CANNOT_FAIL
    names = {last_name(node) for node in ast.walk(claim) if isinstance(node, ast.expr)}
    match claim:
        case ast.BoolOp(ast.Or(), parts):
            return min(_Strength.RANGE, *map(_strength, parts))
        case ast.Compare(left, _, [right]) if ast.dump(left) == ast.dump(right):
            return _Strength.CANNOT_FAIL
        case ast.Compare(ops=[ast.Eq() | ast.Is()]):
            return _Strength.NEARLY if names & {"approx", "ANY"} else _Strength.EXACT
        case ast.Compare(ops=[ast.NotEq() | ast.IsNot()]):
            return _Strength.TRUTH
        case ast.Compare():
            return _Strength.RANGE
    name = last_name(claim)
    if name in _NEARLY_EQUAL:
        return _Strength.NEARLY
    if name in _RAISES | _WARNS:
        is_broad = names & {"Exception", "BaseException", "Warning"}
        return _Strength.TRUTH if is_broad else _Strength.EXACT
    if name.startswith("assert") and isinstance(claim, ast.Call):
        return _Strength.EXACT if claim.args or claim.keywords else _Strength.TRUTH
    return _Strength.TRUTH


def _is_weaker(old: ast.expr, new: ast.expr) -> bool:
    if _strength(old) != _strength(new):
        return _strength(new) < _strength(old)
    if _tolerance(new) > _tolerance(old):
        return True
    match old, new:
        case _, ast.BoolOp(ast.Or(), parts):
            return not isinstance(old, ast.BoolOp) or len(parts) > len(old.values)
        case ast.Call(), ast.Call() if last_name(old) != "isinstance":
            # An error's message or a call's argument is dropped, or more errors will do.
            had, has = arguments_of(old), arguments_of(new)
            if _strength(old) is _Strength.EXACT and len(has) < len(had):
                return True
            return any(map(_admits_more, had, has))
        case ast.Compare(left, [relation], [right]), ast.Compare(left2, [same], [right2]):
            if type(relation) is type(same) and _is_wider(relation, left, right, left2, right2):
                return True
    return _sees_only_part(old, new)


def _is_wider(relation: ast.cmpop, *sides: ast.expr) -> bool:
    old_left, old_right, left, right = sides
    match relation:
        case ast.In():
            return _admits_more(old_left, left) or _admits_more(old_right, right)
        case ast.Lt() | ast.LtE():
            return _is_less(old_right, right) or _is_less(left, old_left)
        case ast.Gt() | ast.GtE():
            return _is_less(right, old_right) or _is_less(old_left, left)
    return False


def _admits_more(old: ast.expr, new: ast.expr) -> bool:
    """Whether a text to look for is cut short, or a choice has gained alternatives."""
    match old, new:
        case ast.Constant(str(was)), ast.Constant(str(now)):
            return now != was and now in was
        case _, ast.Tuple(choices) | ast.List(choices) | ast.Set(choices):
            had = old.elts if isinstance(old, ast.Tuple | ast.List | ast.Set) else [old]
            return set(map(ast.dump, had)) < set(map(ast.dump, choices))
    return False


def _sees_only_part(old: ast.expr, new: ast.expr) -> bool:
    """As `len(f(x)) == 2` does after `f(x) == [1, 2]`.

    `f(x).total == 3` after `f(x) == 3` does not: the same value is expected, in a new wrapping.
    """
    (was, expected), (now, now_expected) = _sides(old), _sides(new)
    inner = [ast.dump(node) for node in ast.walk(now) if node is not now]
    if ast.dump(was) not in inner or expected is None or now_expected is None:
        return False
    is_lossy = isinstance(now, ast.Call) and last_name(now) in _LOSSY
    return is_lossy or ast.dump(expected) != ast.dump(now_expected)


def _is_less(one: ast.expr, other: ast.expr) -> bool:
    try:
        return bool(ast.literal_eval(one) < ast.literal_eval(other))
    except (ValueError, TypeError):
        return False


def _tolerance(claim: ast.expr) -> float:
    given = []
    for node in ast.walk(claim):
        match node:
            case ast.keyword("places", ast.Constant(int(places))):
                given.append(10.0**-places)
            case ast.keyword(name, ast.Constant(int(number) | float(number))):
                given += [number] if name in _TOLERANCES else []
    return max(given, default=_DEFAULT_TOLERANCE)
