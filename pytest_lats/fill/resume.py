"""A rerun goes on from the patch that a run made before it was cut short, applied or not."""

from dataclasses import replace

from pytest_lats.errors import LatsError, StopReason
from pytest_lats.job import Context
from pytest_lats.judge.reward import TaskTests
from pytest_lats.judge.verify import Gate
from pytest_lats.patch.diff import patched
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import touched_existing
from pytest_lats.result import Result, TaskResult
from pytest_lats.tasks.access import Access

_CUT_SHORT = (
    StopReason.MAX_TOKENS,
    StopReason.MAX_TIME,
    StopReason.MAX_COST,
    StopReason.MODEL_ERROR,
    StopReason.RUNNER_ERROR,
    StopReason.INTERRUPTED,
)


def can_be_resumed(last: Result) -> bool:
    """A run that came to its own end cannot: whoever runs it again wants another answer."""
    is_cut_short = any(task.stop in _CUT_SHORT for task in last.tasks)
    return is_cut_short and bool(last.diff) and not last.applied


def resume(last: Result, context: Context, gate: Gate, access: Access) -> list[TaskResult]:
    """Have the gate accept the last run's patch, if it still holds. Returns the tasks in it."""
    done, start = [task for task in last.tasks if task.is_in_patch], context.project.sources
    tests = TaskTests(dict.fromkeys((test for task in done for test in task.tests), 1))
    try:
        files = patched(start, last.diff)
    except LatsError:  # it has been applied by hand, or the code has moved on
        return []
    # The options and the hooks may have changed since.
    is_allowed = all(map(access.allows, touched_existing(start, Patch(files))))
    if not (is_allowed and all(map(access.can_edit, files)) and tests.not_passing(gate.selected)):
        return []
    if any(context.adjusted(list(task.targets), task.diff, 1.0) < 1 for task in done):
        return []
    verification = gate.check(files, tests)
    if verification.problem:
        return []
    gate.accept(files, verification)
    # The earlier report has the search, and this one counts only what this run spends.
    return [
        replace(task, nodes=(), winner=None, stop=None, screened=0, tokens=0, seconds=0.0)
        for task in done
    ]
