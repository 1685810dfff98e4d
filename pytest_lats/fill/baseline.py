"""Before a search: choose the tests that will judge it, and make sure that they can."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pytest_lats.fill.first_run import FLAKY
from pytest_lats.job import Context
from pytest_lats.judge.reward import TaskTests
from pytest_lats.patch.patch import Files
from pytest_lats.result import TaskKind
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Outcome, Run, Status
from pytest_lats.worker.protocol import RunRequest

# These run with every candidate, so they are few and quick. The gate runs all the rest.
_MOST_PASSING, _MOST_PASSING_SECONDS = 50, 2.0
_GUARDED_SUSPECTS = 5  # the fault is in the first five for nineteen bugs in twenty
# Five runs show a test that fails half the time nearly always, and the first request waits on them.
_FLAKY_RUNS, _FLAKY_SECONDS = 5, 1.5
_QUICK_PASSING_SECONDS = 0.5  # up to which the passing tests are repeated too
_FORCED_FAILURE = b"raise ImportError('forced by pytest-lats')\n"


class Unfit(Exception):
    """These of a task's tests cannot judge a candidate. The message says why."""

    def __init__(self, reason: str, tests: Collection[str]) -> None:
        super().__init__(reason)
        self.tests = tuple(tests)


@dataclass(frozen=True)
class Baseline:
    tests: TaskTests
    run: Run  # of the starting code
    scaffold: Files = field(default_factory=dict)  # generated tests, never part of a patch
    unscored: tuple[str, ...] = ()  # tests that run with every candidate and earn it nothing


def take_baseline(task: Task, planner: Planner, context: Context, accepted: Files) -> Baseline:
    """The failing tests, and the quickest of those that reach the targets. Raises Unfit."""
    survey, budget = planner.survey, context.budget
    guarded = task.targets[:_GUARDED_SUSPECTS] if task.kind == TaskKind.REPAIR else task.targets
    passing = _quickest([survey.outcomes[test] for test in planner.reaching(guarded)])
    outcomes = [*(survey.outcomes[test] for test in task.failing), *passing]
    # The first request waits for these runs, so slow passing tests are taken on trust.
    is_quick = sum(each.seconds for each in passing) <= _QUICK_PASSING_SECONDS
    repeated = [each.id for each in outcomes] if is_quick else list(task.failing)
    usual = sum(each.seconds for each in outcomes if not each.hangs)
    patience = context.settings.timeout or 5 + 10 * usual
    budget.check_clock()
    request = RunRequest(accepted, repeated, budget.seconds_left, patience)
    runs = [context.local.rerun(request, survey)]
    # A stub fails for certain. A bug that shows by chance would be "fixed" by any edit at all.
    while task.kind == TaskKind.REPAIR and len(runs) < _FLAKY_RUNS:
        if sum(run.seconds for run in runs) > _FLAKY_SECONDS:
            break
        runs.append(context.local.submit(request).result())
    budget.check_clock()
    ever_passed = {test for run in runs for test in run.having(Status.PASSED)}
    if fickle := [test for test in task.failing if test in ever_passed]:
        raise Unfit(FLAKY, fickle)
    if _imports_another_copy(task, planner, context, request, runs[0]):
        reason = "The tests import another copy of this code; install the project as editable."
        raise Unfit(reason, task.failing)
    unsteady = {test for run in runs for test in {*repeated} - {*run.having(Status.PASSED)}}
    steady = [each for each in outcomes if each.id in task.failing or each.id not in unsteady]
    start = {each.id: runs[0].outcomes.get(each.id, each) for each in steady}
    trusted = sum(each.seconds for each in steady if each.id not in repeated)
    run = replace(runs[0], outcomes=start, seconds=runs[0].seconds + trusted)
    project, opened = planner.project, planner.access.open_tests
    tests = TaskTests.of(steady).by_function(lambda test: project.test_path(test) in opened)
    return Baseline(tests, run)


def _quickest(passing: Sequence[Outcome]) -> list[Outcome]:
    chosen, seconds = set(), 0.0
    for outcome in sorted(passing, key=lambda each: each.seconds)[:_MOST_PASSING]:
        seconds += outcome.seconds
        if seconds <= _MOST_PASSING_SECONDS:
            chosen.add(outcome.id)
    return [outcome for outcome in passing if outcome.id in chosen]


def _imports_another_copy(
    task: Task, planner: Planner, context: Context, request: RunRequest, run: Run
) -> bool:
    """Whether the tests end the same even when the file to be edited cannot be imported."""
    survey = planner.survey
    traced = [survey.import_lines, *(survey.outcomes[test].lines for test in task.failing)]
    if task.kind == TaskKind.REPAIR:  # its suspects are where the copy ran or was named
        return False
    path = task.targets[0].path
    if path not in planner.sources or any(path in lines for lines in traced):
        return False
    if any(f.path == path for o in run.outcomes.values() if o.failure for f in o.failure.frames):
        return False
    files = {**request.files, path: _FORCED_FAILURE}
    forced = context.local.submit(replace(request, files=files, timeout=5 + 3 * run.seconds))
    return _endings(forced.result()) == _endings(run)


def _endings(run: Run) -> Mapping[str, object]:
    return {
        test: (outcome.status, outcome.failure and (outcome.failure.kind, outcome.failure.frames))
        for test, outcome in run.outcomes.items()
    }
