"""Before a repair, ask whether something other than the code makes its tests fail."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from pytest_lats.executors.executor import Executor
from pytest_lats.patch.patch import Files
from pytest_lats.result import TaskKind
from pytest_lats.tasks.diagnosis.doctests import against_doctests
from pytest_lats.tasks.diagnosis.experiments import Experiments, Explanation
from pytest_lats.tasks.diagnosis.leftovers import leftover_files
from pytest_lats.tasks.diagnosis.raised_warnings import raised_warnings
from pytest_lats.tasks.diagnosis.variables import unset_variables
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Outcome

# Each gives its findings by test, and runs nothing unless a failure gives it a clue.
_CHECKS: Sequence[
    Callable[[Sequence[Outcome], Planner, Experiments], Mapping[str, Explanation]]
] = (
    against_doctests,
    raised_warnings,
    unset_variables,
    leftover_files,
)


def diagnose(
    task: Task, planner: Planner, executor: Executor, accepted: Files, timeout: float
) -> list[Task]:
    """A skipped task for each cause that lies outside the code, then one for the other tests."""
    failing = list(filter(None, map(planner.survey.outcomes.get, task.failing)))
    if task.kind != TaskKind.REPAIR or task.skipped or not failing:
        return [task]
    experiments = Experiments(executor, accepted, timeout)
    skipped: dict[str, list[str]] = defaultdict(list)
    warnings = list(task.warnings)
    for check in _CHECKS:
        planner.check_clock()
        findings = check(failing, planner, experiments)
        for test, finding in findings.items():
            if finding.clears_the_code:
                skipped[finding.text].append(test)
            else:
                warnings.append(finding.text)
        cleared = {test for test, finding in findings.items() if finding.clears_the_code}
        failing = [outcome for outcome in failing if outcome.id not in cleared]
    tasks = [Task(TaskKind.REPAIR, (), tuple(ids), skipped=why) for why, ids in skipped.items()]
    if failing:
        rest = planner.repair(failing) if skipped else task
        tasks.append(replace(rest, warnings=tuple(dict.fromkeys(warnings))))
    return tasks
