"""The reward: the fraction of checks that pass, over a frozen set of tests."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pytest_lats.worker.outcomes import Outcome, Run


@dataclass(frozen=True)
class Frozen:
    """A task's tests, with the number of checks in each.

    A file that could not be collected stands for whatever tests it turns out to hold.
    """

    checks: Mapping[str, int]

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> "Frozen":
        return cls({outcome.id: len(outcome.checks) or 1 for outcome in outcomes})

    @property
    def tests(self) -> list[str]:
        return list(self.checks)

    def joined(self, outcomes: Iterable[Outcome]) -> "Frozen":
        return Frozen({**self.checks, **Frozen.of(outcomes).checks})

    def reward(self, run: Run) -> float:
        """1 only if every test ran and passed."""
        earned, total = 0.0, 0
        for test, count in self.checks.items():
            outcomes = outcomes_of(test, run)
            total += sum(len(outcome.checks) or 1 for outcome in outcomes if outcome.id != test)
            total += count if test in run.outcomes or not outcomes else 0
            earned += sum(_earned(each, count if each.id == test else 0) for each in outcomes)
        # The tests may all have passed before the run was cut short.
        total += earned == total and run.ending != "finished"
        return earned / total

    def not_passing(self, run: Run) -> list[str]:
        return [
            test
            for test in self.checks
            if {outcome.status for outcome in outcomes_of(test, run)} != {"passed"}
        ]


def outcomes_of(test: str, run: Run) -> list[Outcome]:
    """A test's outcome, or those of the tests in a file or folder, less any that a mark skips."""
    if test in run.outcomes:
        return [run.outcomes[test]]
    prefixes = ("",) if test == "." else (f"{test}::", f"{test}/")
    return [o for o in run.outcomes.values() if o.id.startswith(prefixes) and not o.marked]


def _earned(outcome: Outcome, count: int) -> float:
    count = count or len(outcome.checks) or 1
    if outcome.status == "passed":
        return count
    passed = min(count, sum(check.passed for check in outcome.checks))
    return count * passed / max(count, passed + 1)
