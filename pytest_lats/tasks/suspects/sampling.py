"""Which passing tests to measure, where there is no time to measure them all."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

_OVERHEAD = 0.002  # seconds that pytest and coverage spend on any test
_COMMON_WORDS = {"test", "tests", "py"}


def sample_passing(
    failing: Collection[str], seconds_of_passing: Mapping[str, float], allowance: float
) -> list[str]:
    """The tests that tell most about the failures and take ``allowance`` seconds, in their order.

    A test clears the lines that it shares with a failing one, so the nearest are the most useful.
    The cases of one test function mostly run the same lines, so each is worth less than the last.
    """
    groups = {group for test in failing for group in _groups(test)}
    words = {word for test in failing for word in _words(test)}
    cases: Counter[str] = Counter()
    worth = {}
    for test in sorted(seconds_of_passing, key=seconds_of_passing.__getitem__):
        function = test.partition("[")[0]
        cases[function] += 1
        nearness = sum(each for group, each in _groups(test).items() if group in groups)
        nearness += 1 + 4 * len(words & _words(test))
        worth[test] = nearness**2 / cases[function] / (seconds_of_passing[test] + _OVERHEAD)
    chosen, left = set(), allowance
    for test in sorted(worth, key=worth.__getitem__, reverse=True):
        cost = seconds_of_passing[test] + _OVERHEAD
        if cost <= left:
            chosen.add(test)
            left -= cost
    return [test for test in seconds_of_passing if test in chosen]


def _groups(test: str) -> dict[str, int]:
    """A test's folder, file, class and function, each with how near it brings two tests."""
    function = test.partition("[")[0]
    file = function.partition("::")[0]
    return {
        f"{file.rpartition('/')[0]}/": 2,
        function.rpartition("::")[0]: 8,
        file: 16,
        function: 32,
    }


def _words(test: str) -> set[str]:
    names = test.partition("[")[0].rpartition("/")[2]
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}", names)} - _COMMON_WORDS
