"""A rerun goes on from the patch that a run made before it was cut short, applied or not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_lats.errors import LatsError, StopReason
from pytest_lats.executors.project import Project
from pytest_lats.job import Context
from pytest_lats.judge.reward import TaskTests
from pytest_lats.judge.verify import Gate
from pytest_lats.patch.diff import patched
from pytest_lats.patch.patch import Files, Patch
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


@dataclass(frozen=True)
class EarlierPatch:
    files: Files
    tasks: Sequence[TaskResult]  # that it is made of

    @property
    def tests(self) -> TaskTests:
        return TaskTests(dict.fromkeys((test for task in self.tasks for test in task.tests), 1))


def patch_to_resume(last: Result | None, project: Project) -> EarlierPatch | None:
    """None after a run that came to its own end: whoever runs it again wants another answer."""
    if last is None or last.applied or not last.diff:
        return None
    if not (last.error or any(task.stop in _CUT_SHORT for task in last.tasks)):
        return None
    try:
        files = patched(project.sources, last.diff, project.root)
    except LatsError:  # it has been applied by hand, or the code has moved on
        return None
    earlier = EarlierPatch(files, [task for task in last.tasks if task.is_in_patch])
    return earlier if earlier.tests.ids else None  # with no test, the gate could not vouch for it


def resume(earlier: EarlierPatch, context: Context, gate: Gate, access: Access) -> list[TaskResult]:
    """Have the gate accept the patch, if it still holds. Returns the tasks in it."""
    files, tasks = earlier.files, earlier.tasks
    if not earlier.tests.not_passing(gate.selected):
        return []
    # The options and the hooks may have changed since.
    changed = touched_existing(context.project.sources, Patch(files))
    if not (all(map(access.allows, changed)) and all(map(access.can_edit, files))):
        return []
    if any(context.adjusted(list(task.targets), task.diff, 1.0) < 1 for task in tasks):
        return []
    verification = gate.check(files, earlier.tests)
    if verification.problem:
        return []
    gate.accept(files, verification)
    # The earlier report has the search, and this one counts only what this run spends.
    return [
        replace(task, nodes=(), winner=None, stop=None, screened=0, tokens=0, seconds=0.0)
        for task in tasks
    ]
