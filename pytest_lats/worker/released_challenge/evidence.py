"""What the programs' replies to the same inputs say about each candidate.

Nobody knows the right answer to a new input, or even that it is a fair one. So a reply counts
against a candidate only where the tests, the type hint or other programs speak against it.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

from pytest_lats.worker.released_challenge.programs import Reply, describe
from pytest_lats.worker.values.inputs import Call

_NUMBERS = {"bool", "int", "float"}
_BAD_INPUT = ("ValueError", "KeyError", "OverflowError", "StatisticsError", "FileNotFoundError")
_OUTVOTED = 0.15  # of the inputs; less may be a corner that the task leaves open
_ENOUGH = 15  # inputs, to call a result constant


@dataclass(frozen=True)
class Row:
    """One input, with each program's reply: the candidates, the witnesses, then the original."""

    call: Call
    replies: tuple[Reply, ...]


@dataclass(frozen=True)
class Point:
    """Something that holds on some inputs, of which the smallest is worth showing."""

    holds: Callable[[Row], bool]
    doubt: str | None = None  # with places for {call} and {reply}


@dataclass(frozen=True)
class Evidence:
    tested: Sequence[Row]  # the tests' own calls, to which the first candidate's reply is right
    drawn: Sequence[Row]
    candidates: int
    repair: bool
    hinted: frozenset[str] | None  # the classes that the return hint allows
    docstring: str

    def faults(self, at: int) -> float:
        return self._share(lambda row: self._is_fault(row, at))

    def changed(self, at: int) -> float | None:
        known = self.repair and any(row.replies[-1].key for row in self.drawn)
        return self._share(lambda row: self._is_changed(row, at)) if known else None

    def agreement(self, at: int) -> float | None:
        others = {other: weight for other, weight in self._voters.items() if other != at}
        votes = [
            (weight, row.replies[other].key == row.replies[at].key)
            for row in self.drawn
            for other, weight in others.items()
            if row.replies[other].returned and row.replies[at].key
        ]
        return sum(w for w, same in votes if same) / sum(w for w, _ in votes) if votes else None

    def point(self, at: int) -> Point | None:
        """The weightiest thing to say about a candidate."""
        for point, least in (
            (Point(lambda row: self._is_fault(row, at), "{call} {reply}."), 0.0),
            (
                Point(
                    lambda row: self._is_mistyped(row, at),
                    "{call} {reply}, which is not the type that the tests or the hint expect.",
                ),
                0.0,
            ),
            (
                Point(
                    lambda row: self._is_outvoted(row, at),
                    "{call} {reply}, where other attempts agree on a different answer.",
                ),
                _OUTVOTED,
            ),
            (Point(lambda row: self._is_disputed(row, at)), 0.0),
            (Point(lambda row: self._is_changed(row, at)), 0.0),
        ):
            if self._share(point.holds) > least:
                return point
        return None

    def constant(self, at: int) -> str | None:
        """The candidate's one result, where another was to be expected."""
        replies = [row.replies[at] for row in (*self.tested, *self.drawn) if row.replies[at].key]
        same = len({reply.key for reply in replies}) == 1 and replies[0].returned
        # A rare True is easily missed by chance, and None is what a procedure gives.
        usual = same and replies[0].shown in ("None", "False", "True", "a function")
        return replies[0].shown if same and not usual and len(replies) >= _ENOUGH else None

    def _share(self, holds: Callable[[Row], bool]) -> float:
        return sum(map(holds, self.drawn)) / len(self.drawn)

    @cached_property
    def _misses(self) -> list[set[int]]:
        """For each program, the tested calls that it gets wrong."""
        keys = [[reply.key for reply in row.replies] for row in self.tested]
        programs = range(len(self.drawn[0].replies))
        return [{n for n, row in enumerate(keys) if row[at] != row[0]} for at in programs]

    @cached_property
    def _voters(self) -> dict[int, float]:
        """Candidates, and witnesses by how much of the tests they get right."""
        weights = dict.fromkeys(range(self.candidates), 1.0)
        for at in range(self.candidates, len(self._misses) - self.repair):
            right = 1 - len(self._misses[at]) / max(len(self.tested), 1)
            varied = (
                len({row.replies[at].key for row in self.drawn if row.replies[at].returned}) > 1
            )
            if right >= 0.5 and varied:
                weights[at] = right / 2
        return weights

    @cached_property
    def _kinds(self) -> set[str]:
        kinds = {row.replies[0].kinds[0] for row in self.tested} | (self.hinted or set())
        return kinds | _NUMBERS if kinds & _NUMBERS else kinds

    def _is_fault(self, row: Row, at: int) -> bool:
        reply = row.replies[at]
        if reply.how not in ("crashed", "hung") or self._is_inherited(row, at):
            return False
        if reply.how == "hung" and not self._is_small(row.call):
            return False
        others = [row.replies[other] for other in self._voters] + [row.replies[-1]] * self.repair
        if any(other.how == "refused" for other in others):
            return False
        if any(other.returned and self._fits(other) for other in others):
            return True
        return reply.shown not in _BAD_INPUT and any(
            _is_near(row.call, known.call) for known in self.tested
        )

    def _is_inherited(self, row: Row, at: int) -> bool:
        """Whether the original does the same, in a way that no test has complained of."""
        old = row.replies[-1]
        if not self.repair or old.key != row.replies[at].key:
            return False
        return old.returned or all(
            self.tested[n].replies[-1].key != old.key for n in self._misses[-1]
        )

    def _is_small(self, call: Call) -> bool:
        # On a larger input, slow is not wrong.
        return size(call) <= max((size(row.call) for row in self.tested), default=0)

    def _fits(self, reply: Reply) -> bool:
        return not self._kinds or bool(self._kinds & set(reply.kinds))

    def _is_mistyped(self, row: Row, at: int) -> bool:
        reply = row.replies[at]
        if not reply.returned or self._fits(reply) or self._is_inherited(row, at):
            return False
        promised = re.search(rf"(?i)(?<!\w){re.escape(reply.shown[:50])}(?!\w)", self.docstring)
        # With no hint, tests that show results of several types may not show them all.
        settled = self.hinted is not None or len({r.replies[0].kinds for r in self.tested}) == 1
        return bool(self.tested) and settled and not promised

    def _is_outvoted(self, row: Row, at: int) -> bool:
        mine, voters = row.replies[at], [v for v in self._voters if row.replies[v].returned]
        votes = Counter[str]()
        for voter in voters:
            votes[row.replies[voter].key] += 1
        for one, other in combinations(voters, 2):
            key = row.replies[one].key
            if (
                mine.returned
                and key == row.replies[other].key
                and votes[key] > votes[mine.key]
                # Two that fail the same test share a mistake, and edits share the original's.
                and not self._misses[one] & self._misses[other]
                and not (self.repair and other < self.candidates)
            ):
                return True
        return False

    def _is_disputed(self, row: Row, at: int) -> bool:
        keys = {reply.key for reply in row.replies[: self.candidates] if reply.returned}
        return row.replies[at].returned and len(keys) > 1

    def _is_changed(self, row: Row, at: int) -> bool:
        old, new = row.replies[-1], row.replies[at]
        return self.repair and bool(old.key and new.key) and old.key != new.key


def size(value: Any) -> float:
    if isinstance(value, int | float):
        return abs(value)
    if isinstance(value, list | tuple | set | frozenset | dict):
        items = value.values() if isinstance(value, dict) else value
        return len(value) + sum(map(size, items))
    return len(value) if isinstance(value, str | bytes) else 0


def _is_near(call: Call, known: Call) -> bool:
    """Whether one argument differs, and by little."""
    if len(call[0]) != len(known[0]) or call[1].keys() != known[1].keys():
        return False
    pairs = [*zip(call[0], known[0], strict=True), *((call[1][k], known[1][k]) for k in call[1])]
    different = [(new, old) for new, old in pairs if describe(new) != describe(old)]
    if len(different) != 1 or type(different[0][0]) is not type(different[0][1]):
        return False
    new, old = different[0]
    if isinstance(new, int):
        return bool(abs(new - old) <= 3)
    if not isinstance(new, str | list):
        return False
    ours, theirs = Counter(map(describe, new)), Counter(map(describe, old))
    return max((ours - theirs).total(), (theirs - ours).total()) <= 1
