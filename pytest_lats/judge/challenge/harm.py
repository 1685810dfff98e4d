"""What a repair does to the results that the old code gave."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_lats.judge.challenge import showing
from pytest_lats.judge.challenge.rows import (
    InputRow,
    by_callee,
    is_accident,
    is_small,
    simplest_first,
)
from pytest_lats.probes.challenge.messages import CallEnding, InputKind
from pytest_lats.result import ChangedResult

_MOST_SHOWN = 3
_ENOUGH_INPUTS = 10  # to speak of a share of them
_ENOUGH_CALLS = 3  # to rule coincidence out
_SOME, _MANY_FOR_AN_EDIT, _MANY, _NEARLY_ALL = 0.2, 0.3, 0.5, 0.8  # shares of the inputs
_FAR_MORE = 2  # times


@dataclass(frozen=True)
class Harm:
    sentence: str
    row: InputRow


@dataclass(frozen=True)
class Comparison:
    rows: Sequence[InputRow]
    patch: int
    failing: Collection[str]
    is_strict: bool  # for a small edit, which is one of hundreds and may pass by luck

    @cached_property
    def changed(self) -> list[InputRow]:
        return [row for row in self.rows if row.is_changed_by(self.patch)]

    @cached_property
    def spread(self) -> float:
        return self._share_changed(self._near_right_calls(self.rows))

    @cached_property
    def harm(self) -> Harm | None:
        return self._crashes() or self._far_reaching() or self._dead_guard()

    def warnings(self) -> list[str]:
        found = []
        lost = [row for row in self.changed if row.old.returned and row.is_generated]
        refused = [row for row in lost if row.patches[self.patch].ending is CallEnding.REFUSED]
        if refused:
            found.append(f"The patch refuses inputs that worked: {self._example(refused)}.")
        if self._accidents and not self.harm:
            found.append(
                f"The patch fails on inputs that worked: {self._example(self._accidents)}."
            )
        return found

    def changed_results(self) -> list[ChangedResult]:
        """The harm first, then one input of each sort, with the failing tests' own last."""
        ordered = sorted(simplest_first(self.changed), key=self._is_demanded)
        by_ending: dict[object, InputRow] = {}
        by_shape: dict[object, InputRow] = {}
        for row in ordered:
            ending = row.input.callee, row.old.ending, row.patches[self.patch].ending
            by_ending.setdefault(ending, row)
            shape = (re.sub(r"\w+", "", argument.text) for argument in row.input.arguments)
            by_shape.setdefault((ending, *shape), row)
        harmful = [self.harm.row] if self.harm else []
        rows = [*harmful, *by_ending.values(), *by_shape.values(), *ordered]
        shown = (showing.change(row.input, row.old, row.patches[self.patch]) for row in rows)
        found: dict[tuple[str, str], ChangedResult] = {}
        for change in shown:
            if change.before != change.after:
                found.setdefault((change.before, change.after), change)
            if len(found) == _MOST_SHOWN:
                break
        return list(found.values())

    @cached_property
    def _accidents(self) -> list[InputRow]:
        """Inputs that gave a result and now crash or hang, in a way that no test asks for."""
        tested = [row.patches[self.patch] for row in self.rows if self._is_demanded(row)]
        demanded = {result.key for result in tested}
        found = []
        for row in self.changed:
            after = row.patches[self.patch]
            is_slow = after.ending is CallEnding.HUNG and not is_small(row, self.rows)
            if (
                row.old.returned
                and is_accident(after)
                and after.key not in demanded
                and not is_slow
            ):
                found.append(row)
        return found

    def _crashes(self) -> Harm | None:
        crashed = []
        for row in self._accidents:
            # On the faulty path, a None was no good result, and a loop may now be doing its work.
            is_unclear = (
                row.old.shown == "None" or row.patches[self.patch].ending is CallEnding.HUNG
            )
            is_excused = (
                row.input.kind is InputKind.EDGE and is_unclear and self._is_like_a_failure(row)
            )
            # Nothing shows that an input is fair if no test calls its function.
            if row.input.kind is not InputKind.UNTESTED and not is_excused:
                crashed.append(row)
        if not crashed:
            return None
        sentence = f"It turns good results into crashes: {self._example(crashed)}."
        return Harm(sentence, simplest_first(crashed)[0])

    def _far_reaching(self) -> Harm | None:
        """Many inputs change next to the calls on which the old code was right.

        The failure explains that where they take its path, since a test may pass by coincidence,
        as 4 // 2 does. It does not if hardly any result but the tested ones stays.
        """
        for rows in by_callee(self.rows):
            near = self._near_right_calls(rows)
            if len(near) < _ENOUGH_INPUTS:
                continue
            changed = [row for row in near if row.is_changed_by(self.patch)]
            unexplained = [row for row in changed if not self._is_like_a_failure(row)]
            if len({row.input.origin for row in near}) >= _ENOUGH_CALLS:
                novel = [row for row in changed if not self._changes_like_a_failure(row)]
                if len(novel) >= _NEARLY_ALL * len(near):
                    unexplained = novel
            most = _MANY_FOR_AN_EDIT if self.is_strict else _MANY
            if self.is_strict and self._outnumbers_the_failures(rows, near):
                unexplained, most = changed, _SOME
            if len(unexplained) > most * len(near):
                return Harm(
                    f"It changes far more than the failure explains: {len(changed)} of {len(near)} "
                    f"inputs near calls that were right. For one, {self._example(unexplained)}.",
                    simplest_first(unexplained)[0],
                )
        return None

    def _outnumbers_the_failures(self, rows: Sequence[InputRow], near: Sequence[InputRow]) -> bool:
        """Many tests are a fair sample: a right patch changes about as large a share as failed."""
        if len({row.input.origin for row in near}) < _ENOUGH_INPUTS:
            return False
        tested = [row for row in rows if not row.is_generated]
        return self._share_changed(near) > _FAR_MORE * self._share_changed(tested)

    def _share_changed(self, rows: Sequence[InputRow]) -> float:
        return sum(row.is_changed_by(self.patch) for row in rows) / max(len(rows), 1)

    def _dead_guard(self) -> Harm | None:
        """A small edit can defeat a guard from afar, by changing what the guard looks at."""
        for rows in by_callee(self.rows) if self.is_strict else ():
            refused = [row for row in rows if row.old.ending is CallEnding.REFUSED]
            if len(refused) < _ENOUGH_CALLS or not any(map(self._is_demanded, refused)):
                continue
            has_edges = any(row.input.kind is InputKind.EDGE for row in refused)
            if has_edges and all(row.patches[self.patch].returned for row in rows):
                generated = [row for row in refused if row.is_generated]
                return Harm(
                    f"It refuses none of the {len(refused)} inputs that the old code refused: "
                    f"{self._example(generated)}.",
                    simplest_first(generated)[0],
                )
        return None

    def _is_like_a_failure(self, row: InputRow) -> bool:
        """Whether the old code did with this input all that it did in a call that it got wrong."""
        return any(
            wrong.old.ending is row.old.ending and wrong.old.reached <= row.old.reached
            for wrong in self._wrong_calls
        )

    @cached_property
    def _wrong_calls(self) -> list[InputRow]:
        tested = [row for row in self.changed if not row.is_generated]
        return [row for row in tested if self._is_demanded(row)] or tested

    def _changes_like_a_failure(self, row: InputRow) -> bool:
        """Whether it changes just as a wrong result does, or is only rounded differently."""
        before, after = row.old.shown, row.patches[self.patch].shown
        for wrong in self._wrong_calls:
            if (wrong.old.shown, wrong.patches[self.patch].shown) == (
                before,
                after,
            ) and before != after:
                return True
        try:
            return abs(float(before) - float(after)) < 1
        except ValueError:
            return False

    def _near_right_calls(self, rows: Sequence[InputRow]) -> list[InputRow]:
        """The inputs that differ a little from a tested call whose result the patch keeps."""
        right = {
            row.input.origin
            for row in rows
            if not row.is_generated and row.old.returned and not row.is_changed_by(self.patch)
        }
        near = (row for row in rows if row.input.kind is InputKind.NEAR and row.old.returned)
        return [row for row in near if row.input.origin in right and row.patches[self.patch].key]

    def _is_demanded(self, row: InputRow) -> bool:
        origin = row.input.origin
        return not row.is_generated and origin is not None and origin[0] in self.failing

    def _example(self, rows: Sequence[InputRow]) -> str:
        row = simplest_first(rows)[0]
        change = showing.change(row.input, row.old, row.patches[self.patch])
        before = f"gave {change.before}" if row.old.returned else _past(change.before)
        after = f"gives {change.after}" if row.patches[self.patch].returned else change.after
        return f"{change.call} {before}, and now {after}"


def _past(phrase: str) -> str:
    return phrase.replace("raises", "raised", 1).replace("does not", "did not", 1)
