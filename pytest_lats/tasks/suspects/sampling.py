"""Which passing tests to measure, where there is no time to measure them all."""

from collections import Counter
from collections.abc import Collection, Mapping

_OVERHEAD = 0.002  # seconds that pytest and coverage spend on any test


def sample_passing(
    failing: Collection[str], seconds_of_passing: Mapping[str, float], allowance: float
) -> list[str]:
    """The tests that tell most about the failures and take ``allowance`` seconds, in their order.

    A test clears the lines that it shares with a failing one, so the nearest are the most useful.
    The cases of one test function mostly run the same lines, so each is worth less than the last.
    """
    near = {part for test in failing for part in _parts(test)}
    cases: Counter[str] = Counter()
    worth = {}
    for test in sorted(seconds_of_passing, key=seconds_of_passing.__getitem__):
        function = test.partition("[")[0]
        cases[function] += 1
        nearness = 1 + sum(weight for part, weight in _parts(test).items() if part in near)
        worth[test] = nearness**2 / cases[function] / (seconds_of_passing[test] + _OVERHEAD)
    chosen, left = set(), allowance
    for test in sorted(worth, key=worth.__getitem__, reverse=True):
        cost = seconds_of_passing[test] + _OVERHEAD
        if cost <= left:
            chosen.add(test)
            left -= cost
    return [test for test in seconds_of_passing if test in chosen]


def _parts(test: str) -> dict[str, int]:
    """What a test may share with another. Each step closer counts for twice as much or more."""
    function = test.partition("[")[0]
    file = function.partition("::")[0]
    owner, _, name = function.rpartition("::")
    return {f"{file.rpartition('/')[0]}/": 2, name: 4, owner: 8, file: 16, function: 32}
