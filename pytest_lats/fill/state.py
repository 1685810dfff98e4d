"""What a fill has done and has still to do, and how the end of each task changes that.

Nothing here runs a test or asks a model. ``job.py`` does, and records what came of it here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pytest_lats.errors import StopReason
from pytest_lats.fill.backlog import Backlog
from pytest_lats.fill.ledger import Ledger
from pytest_lats.fill.notes import Notes
from pytest_lats.fill.patience import GaveWay
from pytest_lats.fill.solve import Solution
from pytest_lats.judge.reward import passes
from pytest_lats.judge.verify import Gate
from pytest_lats.patch.patch import Files
from pytest_lats.patch.target import Target
from pytest_lats.result import TaskKind
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Status


@dataclass
class FillState:
    backlog: Backlog
    notes: Notes
    has_one_try: bool  # at each test, as the strategy `greedy` has
    ledger: Ledger = field(default_factory=Ledger)
    gate: Gate | None = None  # which holds the accepted changes; None until there is work to do
    done: set[Target] = field(default_factory=set)  # no longer to be taken for untested stubs
    offered: dict[str, bytes] = field(default_factory=dict)  # model-written test files

    @property
    def files(self) -> Files:
        """Every accepted change."""
        return self.gate.files if self.gate else {}

    def record(self, task: Task, parts: Sequence[Task], solution: Solution) -> None:
        result, winner, backlog = solution.result, solution.winner, self.backlog
        self.offered |= solution.offer
        if winner is None:
            self.ledger.add_miss(result)
            if task.failing:  # what its best try wrote is run by those tests, and is not untested
                self.done.update(map(Target.parse, result.targets))
            comes_back = task.failing and not backlog.has_given_way(task)
            if isinstance(solution.stop, GaveWay) and comes_back:
                backlog.remove(parts)
                backlog.give_way(task, solution.tries)
            elif solution.stop.reason is StopReason.CONTRADICTION and len(parts) > 1:
                backlog.take_apart(parts)  # the model may be able to do all but one
            else:
                self.close(parts)
            return
        assert self.gate
        verification = winner.verification
        self.gate.accept({**self.files, **winner.patch.files}, verification)
        self.notes.after_verifying(verification)
        self.done.update(map(Target.parse, result.targets))
        # The patch settles every test that it mends, whether or not that has had its turn.
        mended = [test for test in backlog.waiting if passes(test, verification.selected)]
        backlog.stop_waiting_for(mended)
        self.ledger.add_change(result, mended, verification.selected)
        if self.has_one_try:  # they have had their one try
            backlog.stop_waiting_for(result.unfinished)
        if not backlog.still_waiting(parts):  # otherwise the job looks again at what a gain leaves
            self.close(parts)

    def close(self, tasks: Sequence[Task]) -> None:
        self.backlog.remove(tasks)
        for task in tasks:
            self.backlog.stop_waiting_for(task.failing)
            self.done.update(task.targets)

    def skip(self, task: Task, reason: str, stop: StopReason | None = None) -> None:
        self.backlog.stop_waiting_for(task.failing)
        self.ledger.skip(task, reason, stop)

    def list_not_reached(self, stop: StopReason) -> None:
        backlog = self.backlog
        backlog.stop_waiting_for([test for each in self.ledger.open() for test in each.tests])
        for task in [*backlog.tasks, Task(TaskKind.REPAIR, failing=tuple(backlog.waiting))]:
            failing = tuple(backlog.still_waiting([task]))
            if not failing and (task.failing or not task.targets):
                continue
            if task.kind != TaskKind.REPAIR:  # a kept gain has written some of these
                task = replace(task, targets=tuple(t for t in task.targets if t not in self.done))
            reason, why = (task.skipped, None) if task.skipped else ("Not reached.", stop)
            self.skip(replace(task, failing=failing), reason, why)

    def still_failing(self, task: Task) -> tuple[str, ...]:
        assert self.gate
        return tuple(test for test in task.failing if not passes(test, self.gate.selected))

    def final_count(self) -> str:
        """For a patch that leaves tests failing."""
        if not (self.gate and self.files):
            return ""
        passing, failing = map(self.gate.selected.having, (Status.PASSED, Status.FAILED))
        if not failing:
            return ""
        before = len(self.notes.first.run.having(Status.PASSED))
        return (
            f"Your tests with the patch: {len(passing):,} passing, up from {before:,}, and "
            f"{len(failing):,} still failing."
        )
