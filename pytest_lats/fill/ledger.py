"""The results of a job's tasks. A later patch can settle an earlier task, and changes its entry."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from pytest_lats.errors import StopReason
from pytest_lats.fill.verdict import names_of
from pytest_lats.judge.reward import passes
from pytest_lats.judge.verify import COUNT_OF_TESTS
from pytest_lats.result import TaskResult, Verdict
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Run

_FINISHED = "Its tests pass in a fresh pytest, and with later changes so do all that run its code."


@dataclass
class Ledger:
    results: list[TaskResult] = field(default_factory=list)

    def skip(self, task: Task, reason: str, stop: StopReason | None = None) -> None:
        skipped = TaskResult(names_of(task), task.failing, Verdict.SKIPPED, reason)
        self.results.append(replace(skipped, kind=task.kind, stop=stop))

    def add_miss(self, result: TaskResult) -> None:
        """A second search of some tests replaces the first, unless that came closer to them all."""
        for earlier in self.open():
            others = tuple(test for test in earlier.tests if test not in result.tests)
            if others:
                self.results[self.results.index(earlier)] = replace(earlier, tests=others)
                continue
            self.results.remove(earlier)
            if len(earlier.tests) == len(result.tests) and earlier.reward > result.reward:
                earlier, result = result, earlier
            result = _with_cost_of(result, [earlier])
        self.results.append(result)

    def add_change(self, result: TaskResult, mended: Collection[str], run: Run) -> None:
        """``run`` is of the accepted change, and ``mended`` the waiting tests that pass in it."""
        tests, settled, kept = [*result.tests, *mended], [], []
        for earlier in self.results:
            if earlier.tests and not earlier.is_in_patch:
                failing = tuple(test for test in earlier.tests if not passes(test, run))
                tests += [test for test in earlier.tests if test not in failing]
                if not failing:
                    settled.append(earlier)
                    continue
                earlier = replace(earlier, tests=failing)
            elif earlier.unfinished:
                unfinished = tuple(test for test in earlier.unfinished if not passes(test, run))
                earlier = replace(earlier, unfinished=unfinished)
                if not unfinished:
                    earlier = replace(earlier, verdict=Verdict.SOLVED, reason=_FINISHED, reward=1.0)
            # The new change was verified with this one, so only its count of tests still holds.
            still_true = (each for each in earlier.evidence if not each.startswith(COUNT_OF_TESTS))
            kept.append(replace(earlier, evidence=tuple(still_true)))
        result = replace(result, tests=tuple(dict.fromkeys(tests)))
        self.results = [*kept, _with_cost_of(result, settled)]

    def open(self) -> list[TaskResult]:
        return list(filter(_is_open, self.results))


def _is_open(result: TaskResult) -> bool:
    """Whether a task's tests were searched, and still fail."""
    return bool(result.nodes and result.tests) and not result.is_in_patch


def _with_cost_of(result: TaskResult, dropped: Collection[TaskResult]) -> TaskResult:
    return replace(
        result,
        tokens=result.tokens + sum(each.tokens for each in dropped),
        seconds=result.seconds + sum(each.seconds for each in dropped),
    )
