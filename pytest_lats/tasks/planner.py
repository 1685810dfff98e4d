"""The planner turns failing tests into tasks, and answers questions about what the tests ran.

All that it knows comes from the survey, which is one run of the tests with coverage.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_lats.executors.project import Project
from pytest_lats.patch.target import Target
from pytest_lats.result import Suspect, TaskKind
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.diagnosis.obstacles import find_obstacle
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.grouping import group
from pytest_lats.tasks.suspects.ranking import Ranker
from pytest_lats.tasks.suspects.spectrum import PassingTests, places_in
from pytest_lats.tasks.task import NO_SUSPECT, Task
from pytest_lats.tasks.unwritten.intent import Intent
from pytest_lats.tasks.unwritten.missing import to_create
from pytest_lats.tasks.unwritten.stubs import Stubs
from pytest_lats.tasks.unwritten.untested import Untested, untested_stubs
from pytest_lats.worker.outcomes import Lines, Outcome, Run, Status

_CLEAR_BLAME = 0.5  # a suspect with this score is likelier than all the others together
_LEFT_ALONE = (
    "All that it runs is {path}, which is not edited because {doubt}: if that is the code to "
    "change, pass --lats-target={path}."
)
_OFF_TARGET = "It uses nothing that --lats-target names: name more, or leave that option out."


@dataclass(frozen=True)
class Planner:
    project: Project
    access: Access
    sources: Sources
    survey: Run  # with coverage: the failing tests, and all or some of the passing ones
    recent: Mapping[str, Collection[int]]  # the lines that have changed lately, by path
    check_clock: Callable[[], None]

    def tasks(self, failing: Sequence[Outcome]) -> list[Task]:
        """The tasks for these failures, in the order in which to take them."""
        skipped: dict[str, list[str]] = defaultdict(list)
        waiting: dict[frozenset[Target], list[Outcome]] = defaultdict(list)
        bugs = []
        for outcome in failing:
            self.check_clock()
            if needed := self._to_write(outcome):
                waiting[needed].append(outcome)
            elif reason := find_obstacle(outcome, self.sources, self.stubs):
                skipped[reason].append(outcome.id)
            else:
                bugs.append(outcome)
        groups = group(self.sources, bugs, self._passing) if bugs else []
        return [
            *(Task(TaskKind.REPAIR, (), tuple(ids), skipped=why) for why, ids in skipped.items()),
            *self._writing_tasks(waiting),
            *self._repairs(groups),
        ]

    def repair(self, failing: Sequence[Outcome]) -> Task:
        """One task for these failures. With no place to look, it is skipped with the reason."""
        suspects = self.rank(failing)
        targets = tuple(Target.parse(suspect.target) for suspect in suspects)
        task = Task(TaskKind.REPAIR, targets, tuple(each.id for each in failing), tuple(suspects))
        if suspects:
            return task
        if self.access.named:
            return replace(task, skipped=_OFF_TARGET)
        for path in sorted(_files_in(failing, {})):
            if doubt := self.access.doubt(path):
                return replace(task, skipped=_LEFT_ALONE.format(path=path, doubt=doubt))
        if self.survey.coverage_gap or any(map(self.ranker.finder.may_touch_project, failing)):
            return task
        return replace(task, skipped=NO_SUSPECT)

    def rank(
        self,
        failing: Sequence[Outcome],
        sources: Sources | None = None,
        import_lines: Lines | None = None,
    ) -> list[Suspect]:
        """Best first. For a candidate's own run, give its sources and that run's import lines."""
        ranker = self.ranker
        if sources is not None:
            lines = self._import_lines if import_lines is None else import_lines
            loaded = self._loaded | _files_in(failing, lines)
            ranker = replace(ranker, sources=sources, loaded=loaded, import_lines=lines)
        return ranker.rank(failing, self._may_be_mended)

    def at(self, sources: Sources, trace: Run) -> "Planner":
        """For a candidate's program, given a run of it with coverage."""
        return replace(self, sources=sources, survey=trace)

    def to_write(self, failing: Iterable[Outcome]) -> list[Target]:
        """The stubs to fill and the definitions to create before these tests can pass."""
        needed = {target for outcome in failing for target in self._to_write(outcome)}
        return sorted(needed, key=self.sources.position)

    def closed_suspects(self, failing: Sequence[Outcome]) -> list[Suspect]:
        """The suspects in generated files and committed migrations, best first."""
        return self.ranker.rank(failing, lambda target: bool(self.access.doubt(target.path)))

    def unreached(
        self, scope: Collection[str] | None = None, done: Collection[Target] = ()
    ) -> Untested:
        """The stubs that no test runs, in the files of ``scope`` or among the named targets."""
        return untested_stubs(self.sources, scope, self.survey, set(done), self.check_clock)

    def reaching(self, targets: Collection[Target]) -> list[str]:
        """The survey's passing tests that run or name any of the targets, in their order."""
        tests = set().union(*map(self._passing.reaching, targets))
        return sorted(tests, key=self._positions.__getitem__)

    def uses(self, outcome: Outcome, targets: Collection[Target]) -> bool:
        """Whether a test ran or used a target, or names one that it may not have got as far as."""
        words = set(re.findall(r"\w+", self.sources.test_text(outcome)))
        used = [*self.sources.functions_in(outcome.lines), *self.ranker.finder.used_by(outcome)]
        return any(
            target.name in words or any(each.within(target) for each in used) for target in targets
        )

    @cached_property
    def _passed(self) -> list[Outcome]:
        return [self.survey.outcomes[test] for test in self.survey.having(Status.PASSED)]

    @cached_property
    def _passing(self) -> PassingTests:
        return PassingTests(self.sources, self._passed, self.check_clock)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {test: position for position, test in enumerate(self.survey.outcomes)}

    @cached_property
    def _loaded(self) -> set[str]:
        """The files that the tests imported."""
        return _files_in(self.survey.outcomes.values(), self.survey.import_lines)

    @cached_property
    def _import_lines(self) -> Lines:
        """With the lines of each test that imported a module, which the later tests then share."""
        lines = defaultdict(
            set, {path: set(each) for path, each in self.survey.import_lines.items()}
        )
        for outcome in self.survey.outcomes.values():
            self.check_clock()
            late = [path for path in outcome.lines if path not in self.survey.import_lines]
            places = list(places_in(outcome.lines, self.sources.code_paths(late)))
            if any(not self.sources.outline(path).function_at(line) for path, line in places):
                for path, line in places_in(outcome.lines):
                    lines[path].add(line)
        return {path: frozenset(each) for path, each in lines.items()}

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(
            self.sources,
            self._passing,
            self._loaded,
            self._import_lines,
            self.recent,
            self.check_clock,
        )

    @cached_property
    def stubs(self) -> Stubs:
        return Stubs(self.sources, self._loaded, self.check_clock)

    @cached_property
    def _tested_stubs(self) -> set[Target]:
        return {target for each in self._passed for target in self.stubs.reached(each.lines)}

    def _may_be_mended(self, target: Target) -> bool:
        """A function that was removed on purpose is not brought back, unless the user names it."""
        is_withdrawn = self.stubs.has_intent(target, Intent.WITHDRAWN)
        return self.access.allows(target) and (not is_withdrawn or target in self.access.named)

    def _to_write(self, outcome: Outcome) -> frozenset[Target]:
        """The stubs to fill and the definitions to create before this test can pass."""
        needed = self.stubs.needed_by(outcome, self._tested_stubs)
        if not needed and not self.sources.code_paths(outcome.lines):
            # A test that runs none of the code may check what a stub gave on import.
            for target, use in self.ranker.finder.used_by(outcome).items():
                if not use.is_only_named and self.stubs.has_intent(target, Intent.UNWRITTEN):
                    needed.add(target)
        if outcome.failure:
            needed.update(to_create(outcome.failure, self.sources))
        needed.update(each for each in self.access.named if self._asks_for(outcome, each))
        return frozenset(filter(self.access.allows, needed))

    def _asks_for(self, outcome: Outcome, named: Target) -> bool:
        """Whether a test needs a named stub, deliberate or not, or a name that does not exist."""
        if named in self.stubs.all:
            return named in self.stubs.reached(outcome.lines)
        if not named.qualname or self.sources.has(named):
            return False
        test_file = self.sources[self.project.test_path(outcome.id)]
        lacks_a_name = outcome.failure is not None and outcome.failure.missing is not None
        return lacks_a_name and named.name.encode() in test_file.data

    def _writing_tasks(self, waiting: Mapping[frozenset[Target], list[Outcome]]) -> list[Task]:
        """A test that needs two stubs waits until those that need only one have had their turn."""
        by_first = defaultdict(list)
        for needed in waiting:
            by_first[min(needed)].append(needed)
        tasks = []
        for needed in sorted(waiting, key=len):
            self.check_clock()
            parts = [
                part for target in sorted(needed) for part in by_first[target] if part <= needed
            ]
            failing = [outcome for part in parts for outcome in waiting[part]]
            kind = TaskKind.STUB if all(map(self.sources.find, needed)) else TaskKind.CREATE
            targets = tuple(sorted(needed, key=self.sources.position))
            tests = tuple(outcome.id for outcome in failing)
            tasks.append(Task(kind, targets, tests, tuple(self.rank(waiting[needed]))))
        return tasks

    def _repairs(self, groups: Sequence[list[Outcome]]) -> list[Task]:
        """Failures that blame the same function are one task, so half a fix is not `solved`."""
        tasks: dict[object, Task] = {}
        merged: dict[object, list[Outcome]] = defaultdict(list)
        for failing in groups:
            task = self.repair(failing)
            is_clear = task.suspects and task.suspects[0].score >= _CLEAR_BLAME
            blamed = task.suspects[0].target if is_clear else task.failing
            tasks.setdefault(blamed, task)
            merged[blamed] += failing
        return [
            task if len(task.failing) == len(merged[blamed]) else self.repair(merged[blamed])
            for blamed, task in tasks.items()
        ]


def _files_in(outcomes: Iterable[Outcome], import_lines: Lines) -> set[str]:
    files = set(import_lines)
    for outcome in outcomes:
        files.update(outcome.lines)
        if outcome.failure:
            files.update(frame.path for frame in outcome.failure.frames)
    return files
