"""Make calls like those that a function was really given.

Each argument is varied by ``nearby.py``. This module keeps what held between the arguments of
every example: equal lengths, an index within its list, and a low bound below a high one.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, permutations
from random import Random
from typing import Any

from pytest_lats.probes.values.nearby import variation

Arguments = Mapping[str, Any]  # by parameter
_Relation = tuple[str, Callable[[Any, Any], Any], str]

_SEQUENCES = (list, tuple, str)
_MOST_CHANGES = 10  # in a row, which leave little of a list that a person typed


class Examples:
    """The calls of one function. What holds between their arguments holds in a new call too."""

    def __init__(self, calls: Sequence[Arguments]) -> None:
        self._calls = calls
        self._seen: dict[str, list[Any]] = {}
        for call in calls:
            for name, value in call.items():
                self._seen.setdefault(name, []).append(value)
        shared = [name for name, values in self._seen.items() if len(values) == len(calls)]
        sized = [name for name in shared if all(map(_can_be_cut, self._seen[name]))]
        self._equally_long = [
            (a, b)
            for a, b in combinations(sized, 2)
            if all(len(call[a]) == len(call[b]) for call in calls)
        ]
        self._relations = [
            (a, compare, b)
            for a, b in permutations(shared, 2)
            for compare in (operator.lt, operator.le)
            if all(self._holds(call, (a, compare, b)) for call in calls)
        ]

    def near(self, call: Arguments, chance: Random) -> Arguments:
        """One of the calls, with a small change to one argument."""
        name = chance.choice(list(call))
        return self._fitted(call, {name: variation(call[name], self._seen[name], chance)})

    def like(self, call: Arguments, chance: Random) -> Arguments:
        """A call in which each argument is some example's, after several small changes."""
        new = {}
        for name in call:
            new[name] = chance.choice(self._seen[name])
            for _ in range(chance.randint(1, _MOST_CHANGES)):
                new[name] = variation(new[name], self._seen[name], chance)
        return self._fitted(call, new)

    def _fitted(self, call: Arguments, changes: Arguments) -> Arguments:
        """The changed call, or the call as it was if the changes break a relation."""
        new = {**call, **changes}
        for a, b in self._equally_long * 2:  # Twice, so that the shortest of three cuts both.
            if type(new[a]) in _SEQUENCES and type(new[b]) in _SEQUENCES:
                new[a], new[b] = new[a][: len(new[b])], new[b][: len(new[a])]
        return new if all(self._holds(new, relation) for relation in self._relations) else call

    def _holds(self, call: Arguments, relation: _Relation) -> bool:
        """Whether an index is within a list, or a low below a high."""
        a, compare, b = relation
        if type(call[a]) is int and type(call[b]) in _SEQUENCES:
            return bool(compare(call[a], len(call[b])))
        numbers = {type(call[a]), type(call[b])} <= {int, float}
        return numbers and compare is operator.le and len(self._calls) > 1 and call[a] <= call[b]


def _can_be_cut(value: Any) -> bool:
    # Text with punctuation may have a format to keep.
    return type(value) in (list, tuple) or (type(value) is str and f"{value}a".isalnum())
