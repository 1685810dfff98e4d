"""The loop of diagnosis: change one thing, and run the failing tests again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_lats.executors.executor import Executor
from pytest_lats.patch.patch import Files
from pytest_lats.result import TaskKind
from pytest_lats.tasks.diagnosis import files
from pytest_lats.tasks.diagnosis.doctests import against_doctest
from pytest_lats.tasks.diagnosis.raised_warnings import raised_warnings
from pytest_lats.tasks.diagnosis.trial import Rerun, Trial
from pytest_lats.tasks.diagnosis.variables import unset_variables
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Outcome, Status
from pytest_lats.worker.protocol import RunRequest

# A stub explains its own failure, but no code for it can pass while these stand in the way.
_FOR_ANY_TASK = (files.lfs_pointers, files.compiled_twins)
_FOR_A_REPAIR = (*_FOR_ANY_TASK, raised_warnings, unset_variables, files.leftovers)
_MOST_TRIALS = 16  # for one task: each costs a start of pytest, before the search has begun
_TRIAL_VALUE = "1"  # of a variable: it is true, a number and a name


def diagnose(
    task: Task, planner: Planner, executor: Executor, accepted: Files, timeout: float
) -> list[Task]:
    """A skipped task for each cause that lies outside the code, then one for the other tests."""
    failing = list(filter(None, map(planner.survey.outcomes.get, task.failing)))
    if task.skipped or not failing:
        return [task]
    is_repair = task.kind == TaskKind.REPAIR
    causes: dict[str, str] = {}  # by test
    for outcome in failing if is_repair else ():
        if disagreement := against_doctest(outcome, planner):
            causes[outcome.id] = disagreement
    waiting: dict[Trial, list[Outcome]] = defaultdict(list)
    for find_trials in _FOR_A_REPAIR if is_repair else _FOR_ANY_TASK:
        for trial, outcome in find_trials(failing, planner):
            waiting[trial].append(outcome)

    warnings = dict.fromkeys(task.warnings)
    runs = 0
    while waiting and runs < _MOST_TRIALS:
        planner.check_clock()
        trial = next(iter(waiting))
        tests = {each.id: each for each in waiting.pop(trial) if each.id not in causes}
        if not tests:
            continue
        runs += 1
        for rerun in _run_again([*tests.values()], trial, executor, accepted, timeout):
            found = trial.explain(rerun, planner)
            if found and found.clears_the_code:
                causes[rerun.before.id] = found.text
            elif found:
                warnings[found.text] = None
            elif further := trial.next_trial(rerun, planner):
                waiting[further].append(rerun.before)

    skipped = defaultdict(list)
    for test, cause in causes.items():
        skipped[cause].append(test)
    tasks = [Task(TaskKind.REPAIR, (), tuple(ids), skipped=why) for why, ids in skipped.items()]
    if rest := [outcome for outcome in failing if outcome.id not in causes]:
        if causes:
            ids = tuple(outcome.id for outcome in rest)
            task = planner.repair(rest) if is_repair else replace(task, failing=ids)
        tasks.append(replace(task, warnings=tuple(warnings)))
    return tasks


def _run_again(
    failing: Sequence[Outcome], trial: Trial, executor: Executor, accepted: Files, timeout: float
) -> Iterator[Rerun]:
    # Time for pytest to start, and for the tests to get much further than they did.
    enough = 30 + 10 * sum(outcome.seconds for outcome in failing)
    request = RunRequest(
        accepted,
        [outcome.id for outcome in failing],
        min(timeout, enough),
        coverage=True,
        probe=trial.probe,
        env=dict.fromkeys(trial.variables, _TRIAL_VALUE),
        removed=trial.removed,
    )
    run = executor.submit(request).result()
    for before in failing:
        after = run.outcomes.get(before.id) or run.outcomes.get(before.id.partition("::")[0])
        if after is None and not before.collected and run.outcomes:
            after = Outcome(before.id, Status.PASSED)  # the file is collected now
        if after:
            yield Rerun(before, after, run.events)
