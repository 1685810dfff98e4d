"""The failing tests that are still to be dealt with, and the tasks that they are planned into."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Status


@dataclass
class Backlog:
    order: Mapping[str, int]  # of tests and targets, so that a rerun takes the others first
    waiting: dict[str, None] = field(default_factory=dict)  # tests, in their order
    tasks: list[Task] = field(default_factory=list)
    _tries_used: dict[str, int] = field(default_factory=dict)  # by the tests that have given way
    _alone: set[str] = field(default_factory=set)  # tests whose task is not put with others

    def add(self, tasks: Iterable[Task]) -> None:
        """These go first, unless they have given way. A plan is made for the next tasks to take."""

        def turn(task: Task) -> int:
            names = [*task.failing, *map(str, task.targets), ""]
            return self.order.get(names[0], 0)

        self.tasks = sorted([*sorted(tasks, key=turn), *self.tasks], key=self.has_given_way)

    def plan(self, tests: Collection[str], planner: Planner) -> None:
        """Make tasks of these. A file or folder that is now collected stands for its tests."""
        failures = []
        for outcome in planner.survey.outcomes.values():
            file = PurePosixPath(outcome.id.partition("::")[0])
            holders = (outcome.id, str(file), *map(str, file.parents))
            if outcome.status == Status.FAILED and any(each in tests for each in holders):
                failures.append(outcome)
        self.stop_waiting_for(list(tests))
        self.waiting.update(dict.fromkeys(outcome.id for outcome in failures))
        self.add(planner.tasks(failures))

    def still_waiting(self, tasks: Iterable[Task]) -> dict[str, None]:
        tests = (test for task in tasks for test in task.failing)
        return dict.fromkeys(test for test in tests if test in self.waiting)

    def remove(self, tasks: Iterable[Task]) -> None:
        """Their tests go on waiting."""
        gone = {id(task) for task in tasks}
        self.tasks = [task for task in self.tasks if id(task) not in gone]

    def stop_waiting_for(self, tests: Iterable[str]) -> None:
        for test in tests:
            self.waiting.pop(test, None)

    def give_way(self, task: Task, tries: int) -> None:
        self._tries_used.update(dict.fromkeys(task.failing, tries))
        self.add([part for part in task.parts or [task] if part.failing])

    def take_apart(self, tasks: Iterable[Task]) -> None:
        self._alone.update(test for task in tasks for test in task.failing)

    def may_go_together(self, tasks: Sequence[Task]) -> list[Task]:
        """The first of these, and the others that are in the same round."""
        first = tasks[0]
        if self._alone.intersection(first.failing):
            return [first]
        free = [task for task in tasks if not self._alone.intersection(task.failing)]
        return [task for task in free if self.has_given_way(task) == self.has_given_way(first)]

    def has_given_way(self, task: Task) -> bool:
        return any(test in self._tries_used for test in task.failing)

    def tries_used(self, task: Task) -> int:
        return max((self._tries_used.get(test, 0) for test in task.failing), default=0)
