"""The one comparison of before and after, and of a patch and its rivals.

Nobody knows the right answer to a new input, so another value is only shown. It counts against a
patch where a caller would notice more than a value: a crash, another kind of result, or an
argument that is changed. It does not count if a failing test asks for the same.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from enum import Enum

from pytest_lats.judge.challenge.rows import Row, simplest_first
from pytest_lats.probes.challenge.messages import (
    ITERATOR,
    NOTHING,
    NUMBER,
    CallEnding,
    CallResult,
    InputKind,
)

_NUMBERS = {NUMBER, "a Decimal", "a Fraction"}


class Worse(Enum):
    """The ways in which a result changes for the worse, as the start of a sentence."""

    CRASH = "It turns a good result into a crash"
    KIND = "It changes the kind of result"
    ARGUMENT = "It starts to change an argument"


def regressions(rows: Sequence[Row], failing: Collection[str]) -> list[tuple[Worse, Row]]:
    """The simplest input for each function and each way."""
    mended = mended_calls(rows, failing)
    found: dict[object, tuple[Worse, Row]] = {}
    for row in simplest_first(rows):
        if row.is_changed and row.is_like_the_tests and row.old.returned:
            worse = _how_it_is_worse(row, rows, mended)
            if worse:
                found.setdefault((worse, row.input.callee), (worse, row))
    return list(found.values())


def mended_calls(rows: Sequence[Row], failing: Collection[str]) -> list[Row]:
    """The failing tests' own calls whose result the patch changes."""
    tested = (row for row in rows if not row.is_generated and row.is_changed)
    return [row for row in tested if row.input.origin and row.input.origin[0] in failing]


def broken_hints(rows: Sequence[Row], stubs: Collection[str]) -> list[Row]:
    """Results that do not fit a stub's return hint, or one that the old results all fitted."""
    never_held = {row.input.callee for row in rows if row.old.broken_hint}
    # A test that gets None has mostly asked for it, whatever the hint says.
    gives_none = {
        row.input.callee for row in rows if not row.is_generated and row.new.kind == NOTHING
    }
    found = []
    for row in simplest_first(rows):
        callee = row.input.callee
        is_promised = callee.qualname in stubs or (row.old.returned and callee not in never_held)
        is_asked_for = row.new.kind == NOTHING and callee in gives_none
        is_fair = row.is_like_the_tests and row.input.kind is not InputKind.EDGE
        if row.new.broken_hint and is_promised and is_fair and not is_asked_for:
            found.append(row)
    return found


def new_crashes(rows: Sequence[Row]) -> list[Row]:
    """Inputs next to the tests' own that fail by accident, and that the old code did not answer."""
    near = (row for row in rows if row.input.kind is InputKind.NEAR and row.is_like_the_tests)
    return simplest_first(row for row in near if _is_accident(row, rows) and not row.old.key)


def disagreements(rows: Sequence[Row], rival: int, failing: Collection[str]) -> list[Row]:
    """Those where the values differ come first, since a test of one is a single assert.

    Which error an input gets, where both programs refuse it, is no difference.
    """
    if is_unfit(rows, rival, failing):
        return []
    found = []
    for row in simplest_first(rows):
        theirs = row.rivals[rival]
        has_result = row.new.returned or theirs.returned
        if has_result and row.differs_from(theirs) and not row.new.is_outside_hints:
            found.append(row)
    return sorted(found, key=lambda row: row.new.shown == row.rivals[rival].shown)


def can_tell_apart(rows: Sequence[Row], rival: int) -> bool:
    """Whether it means anything that the patch and a rival agree on every input.

    It does not if one of them stopped early, or if the patch's own effect shows only in objects
    that a test built step by step: new inputs then get nowhere near the failure.
    """
    if any(row.new.returned and not row.rivals[rival].key for row in rows):
        return False
    return any(row.is_changed and (row.is_generated or row.input.is_source) for row in rows)


def is_unfit(rows: Sequence[Row], rival: int, failing: Collection[str]) -> bool:
    """Nobody would apply a rival that makes a result worse."""
    return bool(regressions([replace(row, new=row.rivals[rival]) for row in rows], failing))


def _how_it_is_worse(row: Row, rows: Sequence[Row], mended: Sequence[Row]) -> Worse | None:
    old, new = row.old, row.new
    if _is_accident(row, rows):
        is_asked_for = any(each.new.key == new.key for each in mended)
        return None if is_asked_for or _was_the_bug(row, mended) else Worse.CRASH
    if not new.returned:
        return None  # a refusal that somebody wrote
    # None is no good result, so anything may take its place.
    if new.kind != old.kind and old.kind != NOTHING:
        is_asked_for = any(_asks_for_kinds(each, {old.kind, new.kind}) for each in mended)
        if not is_asked_for and not _was_the_bug(row, mended):
            return Worse.KIND
    same_function = [each for each in rows if each.input.callee == row.input.callee]
    changed_before = {name for each in same_function for name in each.old.changed_arguments}
    # A test asks for it if that is all that it gets from the patch.
    is_asked_for = any(_side_effects(each.new) and _same_value(each) for each in mended)
    if _side_effects(new) - changed_before and not is_asked_for:
        return Worse.ARGUMENT
    return None


def _side_effects(result: CallResult) -> set[str]:
    """The arguments that a call changes by the way. For a procedure, that is its whole job."""
    return set() if result.kind == NOTHING else set(result.changed_arguments)


def _is_accident(row: Row, rows: Sequence[Row]) -> bool:
    if row.new.ending is CallEnding.HUNG:
        # Slow is not wrong on a larger input than any test's, and many a sound loop has no end at
        # an edge, such as a step of 0 or a base of 1.
        same_function = (each for each in rows if each.input.callee == row.input.callee)
        tested = (each.input.size for each in same_function if not each.is_generated)
        return row.input.kind is not InputKind.EDGE and row.input.size <= max(tested, default=0)
    return row.new.ending is CallEnding.CRASHED


def _was_the_bug(row: Row, mended: Sequence[Row]) -> bool:
    """Whether the old code passed this input by, as it did one that a failing test has."""
    others = (each for each in mended if each is not row and each.input.callee == row.input.callee)
    return _was_passed_by(row) and any(map(_was_passed_by, others))


def _was_passed_by(row: Row) -> bool:
    """Code that has no case for an input gives nothing, or gives an argument back."""
    is_echo = any(argument.text == row.old.source for argument in row.input.arguments)
    return row.old.kind == NOTHING or (is_echo and row.old.kind != NUMBER)


def _asks_for_kinds(mended: Row, kinds: set[str]) -> bool:
    if {mended.old.kind, mended.new.kind} != kinds:
        return False
    # A test that compares values, or lists them, does not see these kinds change.
    is_unseen = ITERATOR in kinds or kinds <= _NUMBERS
    return not is_unseen or _same_value(mended)


def _same_value(row: Row) -> bool:
    return row.old.shown == row.new.shown
