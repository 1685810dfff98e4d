"""The reward: the fraction of checks that pass, over a fixed set of tests."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from pytest_lats.worker.outcomes import Ending, Outcome, Run, Status

NEARLY = 0.99  # the most that a program can earn which must not be judged as passing


@dataclass(frozen=True)
class TaskTests:
    """A task's tests, with the number of checks in each.

    A file that could not be collected stands for whatever tests it turns out to hold.
    """

    checks: Mapping[str, int]
    enough: float = 1.0  # the fraction that earns the full reward, where the tests may be wrong

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> "TaskTests":
        return cls({outcome.id: len(outcome.checks) or 1 for outcome in outcomes})

    @property
    def ids(self) -> list[str]:
        return list(self.checks)

    def by_function(self, is_open: Callable[[str], bool]) -> "TaskTests":
        """Group parametrized cases under their function, where an edit may change their ids."""
        checks: dict[str, int] = {}
        for test, count in self.checks.items():
            function, _, row = test.partition("[")
            if row and is_open(test):
                checks[function] = checks.get(function, 0) + 1
            else:
                checks[test] = count
        return replace(self, checks=checks)

    def joined(self, outcomes: Iterable[Outcome]) -> "TaskTests":
        return TaskTests({**self.checks, **TaskTests.of(outcomes).checks})

    def reward(self, run: Run) -> float:
        earned, total = 0.0, 0
        for test, count in self.checks.items():
            outcomes = outcomes_of(test, run)
            if test not in run.outcomes:
                total += max(0, count - len(outcomes))
            for outcome in outcomes:
                own = count if outcome.id == test else len(outcome.checks) or 1
                total += own
                earned += _earned(outcome, own)
        if earned == total and run.ending != Ending.FINISHED:
            total += 1  # the tests all passed before the run was cut short
        return min(1.0, earned / total / self.enough)

    def not_passing(self, run: Run) -> list[str]:
        return [test for test in self.checks if not passes(test, run)]


def passes(test: str, run: Run) -> bool:
    return {outcome.status for outcome in outcomes_of(test, run)} == {Status.PASSED}


def outcomes_of(test: str, run: Run) -> list[Outcome]:
    """A test's outcome, or those in a function, file or folder, less any that a mark skips."""
    if test in run.outcomes:
        return [run.outcomes[test]]
    prefixes = ("",) if test == "." else (f"{test}::", f"{test}/", f"{test}[")
    return [o for o in run.outcomes.values() if o.id.startswith(prefixes) and not o.marked]


def _earned(outcome: Outcome, count: int) -> float:
    if outcome.status == Status.PASSED:
        return count
    passed = min(count, sum(check.passed for check in outcome.checks))
    return count * passed / max(count, passed + 1)
