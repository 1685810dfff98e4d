"""What the other programs, the tests and the type hint say against a patch's results.

Nobody knows the right answer to a new input, or even that it is a fair one. So a result counts
against a patch only where one of those speaks against it.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from pytest_lats.judge.challenge import showing
from pytest_lats.judge.challenge.rows import (
    IN_DOMAIN,
    InputRow,
    by_callee,
    is_accident,
    is_small,
    simplest_first,
)
from pytest_lats.probes.challenge.messages import CallEnding, CallResult, InputKind

_NUMBERS = {"bool", "int", "float"}
_BAD_INPUT = ("ValueError", "KeyError", "OverflowError", "StatisticsError", "FileNotFoundError")
_OUTVOTED = 0.15  # of the inputs; less may be a corner that the task leaves open
_ENOUGH = 15  # inputs, to call a result constant


@dataclass(frozen=True)
class Doubt:
    sentence: str
    row: InputRow | None = None


@dataclass(frozen=True)
class Vote:
    """The patches and the witnesses are the voters, numbered in that order."""

    rows: Sequence[InputRow]
    is_repair: bool
    edits: Collection[int]  # the patches that are small edits

    def faults(self, patch: int) -> float:
        return len(self._faults(patch)) / max(len(self._drawn), 1)

    def agreement(self, patch: int) -> float | None:
        # Several small edits can spell the same wrong repair, so their number shows nothing.
        silent = {patch, *self.edits} if self.is_repair else {patch}
        agreed = voted = 0.0
        for row in self._drawn:
            results = _results(row)
            for voter, weight in self._weights.items():
                if voter not in silent and results[voter].returned and results[patch].key:
                    voted += weight
                    if not row.differ(results[voter], results[patch]):
                        agreed += weight
        return agreed / voted if voted else None

    def doubt(self, patch: int, ignored: Mapping[str, str]) -> Doubt | None:
        """The weightiest thing to say against a patch."""
        outvoted = [row for row in self._drawn if self._is_outvoted(row, patch)]
        if len(outvoted) <= _OUTVOTED * len(self._drawn):
            outvoted = []
        for rows, remark in (
            (self._faults(patch), ""),
            (self._mistyped(patch), ", which is not the type that the tests or the hint expect"),
            (outvoted, ", where other attempts agree on a different answer"),
        ):
            if rows:
                row = simplest_first(rows)[0]
                return Doubt(
                    f"{showing.call(row.input)} {showing.did(row.patches[patch])}{remark}.", row
                )
        for name, parameter in ignored.items():
            return Doubt(f"{name} never uses its argument {parameter}.")
        return self._constant(patch)

    @cached_property
    def _tested(self) -> list[InputRow]:
        return [row for row in self.rows if not row.is_generated]

    @cached_property
    def _drawn(self) -> list[InputRow]:
        # With no tested call at all, the hints are all that there is to go by.
        kinds = IN_DOMAIN if self._tested else (InputKind.UNTESTED,)
        return [row for row in self.rows if row.input.kind in kinds]

    @cached_property
    def _misses(self) -> list[set[int]]:
        """For each voter, the tested calls that it gets wrong."""
        return [
            {
                at
                for at, row in enumerate(self._tested)
                if row.differ(_results(row)[voter], _answer(row)) or not _results(row)[voter].key
            }
            for voter in range(len(_results(self.rows[0])))
        ]

    @cached_property
    def _weights(self) -> dict[int, float]:
        """A patch has a whole vote, and a witness less, by how much of the tests it gets right."""
        weights = dict.fromkeys(range(len(self.rows[0].patches)), 1.0)
        for voter in range(len(weights), len(self._misses)):
            right = 1 - len(self._misses[voter]) / max(len(self._tested), 1)
            results = (_results(row)[voter] for row in self._drawn)
            if right >= 0.5 and len({result.key for result in results if result.returned}) > 1:
                weights[voter] = right / 2
        return weights

    def _classes(self, row: InputRow) -> set[str]:
        """What the tests and the hint show that the row's function returns."""
        found = {*(row.input.callee.returns or ()), *(c[0] for c in self._tested_classes(row))}
        return found | _NUMBERS if found & _NUMBERS else found

    def _tested_classes(self, row: InputRow) -> set[tuple[str, ...]]:
        own = (each for each in self._tested if each.input.callee == row.input.callee)
        return {_answer(each).classes for each in own if _answer(each).returned}

    def _fits(self, row: InputRow, result: CallResult) -> bool:
        classes = self._classes(row)
        return not classes or not classes.isdisjoint(result.classes)

    def _faults(self, patch: int) -> list[InputRow]:
        return [row for row in self._drawn if self._is_fault(row, row.patches[patch])]

    def _is_fault(self, row: InputRow, result: CallResult) -> bool:
        if not is_accident(result) or self._is_inherited(row, result):
            return False
        if result.ending is CallEnding.HUNG and not is_small(row, self.rows):
            return False
        others = [*(_results(row)[voter] for voter in self._weights), row.old]
        if any(other.ending is CallEnding.REFUSED for other in others):
            return False
        if any(other.returned and self._fits(row, other) for other in others):
            return True
        return row.input.kind is InputKind.NEAR and result.shown not in _BAD_INPUT

    def _is_inherited(self, row: InputRow, result: CallResult) -> bool:
        """Whether the old code does the same, in a way that no test has complained of."""
        if not self.is_repair or row.differ(row.old, result):
            return False
        mended = (each.old for each in self._tested if each.differ(each.old, _answer(each)))
        return row.old.returned or all(old.key != row.old.key for old in mended)

    def _mistyped(self, patch: int) -> list[InputRow]:
        found = []
        for row in self._drawn:
            result, callee = row.patches[patch], row.input.callee
            if not result.returned or self._fits(row, result) or self._is_inherited(row, result):
                continue
            words = rf"(?i)(?<!\w){re.escape(result.shown[:50])}(?!\w)"
            shown = self._tested_classes(row)
            # With no hint, tests that show results of several types may not show them all.
            settled = len(shown) == 1 or (shown and callee.returns is not None)
            if settled and not re.search(words, callee.docstring):
                found.append(row)
        return found

    def _is_outvoted(self, row: InputRow, patch: int) -> bool:
        results = _results(row)
        voters = [voter for voter in self._weights if results[voter].returned]
        votes = Counter(results[voter].key for voter in voters)
        return results[patch].returned and any(
            results[one].key == results[other].key
            and votes[results[one].key] > votes[results[patch].key]
            and row.differ(results[one], results[patch])
            # Two that fail the same test share a mistake, and two repairs share the old code's.
            and not self._misses[one] & self._misses[other]
            and not (self.is_repair and other < len(row.patches))
            for one, other in combinations(voters, 2)
        )

    def _constant(self, patch: int) -> Doubt | None:
        """A function that runs the change and has one result, where others were to be expected."""
        for rows in by_callee([*self._tested, *self._drawn]):
            results = [row.patches[patch] for row in rows if row.patches[patch].key]
            if len(results) < _ENOUGH or len({result.key for result in results}) > 1:
                continue
            only = results[0]
            was_so = self.is_repair and len({row.old.key for row in rows if row.old.key}) == 1
            # A rare True is easily missed by chance, and None is what a procedure gives.
            is_usual = only.shown in ("None", "False", "True", "a function")
            if only.returned and only.reached and not is_usual and not was_so:
                name, count = rows[0].input.callee.qualname, len(results)
                return Doubt(f"{name} gives {only.shown[:80]} for each of {count} inputs.")
        return None


def _results(row: InputRow) -> tuple[CallResult, ...]:
    return row.patches + row.witnesses


def _answer(row: InputRow) -> CallResult:
    """The right result of a tested call: that of a patch, since the patches pass."""
    return next((result for result in row.patches if result.key), row.patches[0])
