"""Before a search: fix the tests that will judge it, and make sure that they can."""

from collections.abc import Collection, Mapping, Sequence

from pytest_lats.executors.pool import Files
from pytest_lats.fill.arena import Arena, Candidate
from pytest_lats.job import Context
from pytest_lats.judge.reward import Frozen
from pytest_lats.tasks.plan import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Outcome, Run

FLAKY = "It failed, then passed on the same code: it is flaky, or it depends on the tests' order."

_MOST_PASSING, _MOST_PASSING_SECONDS = 50, 2.0  # frozen beside the failing tests; the gate has all
_FLAKY_RERUNS, _FLAKY_SECONDS = 5, 1.5
_FORCED_FAILURE = b"raise ImportError('forced by pytest-lats')\n"


class Unfit(Exception):
    """These of a task's tests cannot judge a candidate. The message says why."""

    def __init__(self, reason: str, tests: Collection[str]) -> None:
        super().__init__(reason)
        self.tests = tuple(tests)


def freeze(task: Task, planner: Planner, context: Context, accepted: Files) -> Arena:
    """The failing tests and those that reach the targets, run on the starting code."""
    runner, survey, budget = context.runner, planner.survey, context.budget
    tests = [*task.failing, *_quickest(planner.reaching(task.targets))]
    patience = context.settings.timeout or 5 + 10 * sum(survey.outcomes[t].seconds for t in tests)
    budget.check_clock()
    runs = [runner.rerun(accepted, tests, survey, timeout=budget.seconds_left, patience=patience)]
    # A stub fails for certain. A bug that shows by chance would be "fixed" by any edit at all.
    while task.kind == "repair" and len(runs) < _FLAKY_RERUNS:
        if sum(run.seconds for run in runs) > _FLAKY_SECONDS:
            break
        runs.append(runner.run(accepted, tests, timeout=budget.seconds_left, patience=patience))
    budget.check_clock()
    passes = [set(run.having("passed")) for run in runs]
    if fickle := [test for test in task.failing if any(test in passed for passed in passes)]:
        raise Unfit(FLAKY, fickle)
    if (path := task.targets[0].path) in planner.sources:
        broken = {**accepted, path: _FORCED_FAILURE}
        forced = runner.run(broken, tests, timeout=5 + 3 * runs[0].seconds)
        if _endings(forced) == _endings(runs[0]):
            reason = "The tests import another copy of this code; install the project as editable."
            raise Unfit(reason, task.failing)
    steady = [t for t in tests if t in task.failing or all(t in passed for passed in passes)]
    frozen = Frozen.of(survey.outcomes[test] for test in steady)
    start = Candidate({}, task.branches[0], "start", run=runs[0], reward=frozen.reward(runs[0]))
    return Arena(context, task, planner.sources, accepted, frozen, start)


def _quickest(passing: Sequence[Outcome]) -> list[str]:
    chosen, seconds = set(), 0.0
    for outcome in sorted(passing, key=lambda each: each.seconds)[:_MOST_PASSING]:
        seconds += outcome.seconds
        if seconds <= _MOST_PASSING_SECONDS:
            chosen.add(outcome.id)
    return [outcome.id for outcome in passing if outcome.id in chosen]


def _endings(run: Run) -> Mapping[str, object]:
    return {
        test: (outcome.status, outcome.failure and (outcome.failure.kind, outcome.failure.frames))
        for test, outcome in run.outcomes.items()
    }
