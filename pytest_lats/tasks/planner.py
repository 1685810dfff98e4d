"""From failing tests to tasks."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_lats.executors.project import Project
from pytest_lats.patch.names import mentioned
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

_CLEAR_BLAME = 0.5  # a suspect's score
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
    recent: Mapping[str, Collection[int]]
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
            elif reason := find_obstacle(outcome, self.sources, self._stubs, self.project):
                skipped[reason].append(outcome.id)
            else:
                bugs.append(outcome)
        groups = group(self.sources, bugs, self._passing, self.check_clock) if bugs else []
        return [
            *(Task(TaskKind.REPAIR, (), tuple(ids), skipped=why) for why, ids in skipped.items()),
            *self._writing_tasks(waiting),
            *self._repairs(groups),
        ]

    def repair(self, failing: Sequence[Outcome]) -> Task:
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
        if self.survey.coverage_gap or any(map(self._ranker.may_touch_project, failing)):
            return task
        return replace(task, skipped=NO_SUSPECT)

    def rank(
        self,
        failing: Sequence[Outcome],
        sources: Sources | None = None,
        import_lines: Lines | None = None,
    ) -> list[Suspect]:
        """Best first. For a candidate's own run, give its sources and that run's import lines."""
        ranker = self._ranker
        if sources is not None:
            lines = self._import_lines if import_lines is None else import_lines
            loaded = self._loaded | _files_in(failing, lines)
            ranker = replace(ranker, sources=sources, loaded=loaded, import_lines=lines)
        return [each for each in ranker.rank(failing) if each.target not in self._withdrawn]

    def at(self, sources: Sources, trace: Run) -> "Planner":
        """For a candidate's program, given a run of it with coverage."""
        return replace(self, sources=sources, survey=trace)

    def to_write(self, failing: Iterable[Outcome]) -> list[Target]:
        """The stubs to fill and the definitions to create before these tests can pass."""
        needed = {target for outcome in failing for target in self._to_write(outcome)}
        return sorted(needed, key=self._source_order)

    def stubs_beside(self, needed: Collection[Target], tests: Iterable[str]) -> list[Target]:
        """The further stubs that these tests will likely come to, once ``needed`` is written.

        A stub hides what its body would call, so this goes by what lies near: in the same class,
        private to the same file, used by that file, or named in the tests' files.
        """
        paths = list(dict.fromkeys(target.path for target in needed))
        used: set[str] = set()
        for path in paths:
            outline = self.sources.outline(path)
            used.update(outline.imports, mentioned([outline.tree]))
            paths += [each for each in self.sources.modules.imported_by(path) if each not in paths]
        test_files = {self.project.test_path(test) for test in tests}
        texts = (self.sources[path].data.decode(errors="replace") for path in test_files)
        named = used.union(*(re.findall(r"\w+", text) for text in texts))
        classes = {(target.path, target.qualname.rpartition(".")[0]) for target in needed}
        found = []
        for target in self._stubs.all:
            if target.path not in paths or target in needed or not self.access.allows(target):
                continue
            outermost = target.qualname.partition(".")[0]
            is_near = outermost in named or outermost.startswith("_")
            if is_near or (target.path, outermost) in classes:
                found.append(target)
        found = [target for target in found if self._stubs.intent(target) is Intent.UNWRITTEN]
        return sorted(found, key=self._source_order)

    def closed_suspects(self, failing: Sequence[Outcome]) -> list[Suspect]:
        """The suspects in generated files and committed migrations, best first."""
        return self._ranker.rank_closed(failing)

    def unreached(
        self, scope: Collection[str] | None = None, done: Collection[Target] = ()
    ) -> Untested:
        """The stubs that no test runs, in the files of ``scope`` or among the named targets."""
        found = untested_stubs(
            self.sources, self.access, scope, self.survey, set(done), self.check_clock
        )
        idle = self._idle_targets([*done, *(task.targets[0] for task in found.tasks)])
        return replace(found, tasks=found.tasks + idle)

    def reaching(self, targets: Collection[Target]) -> list[str]:
        """The survey's passing tests that run or name any of the targets, in their order."""
        tests = set().union(*map(self._passing.reaching, targets))
        return sorted(tests, key=self._positions.__getitem__)

    def runs(self, tests: Iterable[str]) -> list[Target]:
        """The functions under test that these tests ran in the survey."""
        outcomes = filter(None, map(self.survey.outcomes.get, tests))
        found = (self._ranker.functions_in(outcome.lines) for outcome in outcomes)
        return list(dict.fromkeys(target for functions in found for target in functions))

    def uses(self, outcome: Outcome, targets: Collection[Target]) -> bool:
        """Whether a test ran or used a target, or names one that it may not have got as far as."""
        words = set(re.findall(r"\w+", self.sources.test_text(outcome)))
        used = [*self._ranker.functions_in(outcome.lines), *self._ranker.used_by(outcome)]
        return any(
            target.name in words or any(each.within(target) for each in used) for target in targets
        )

    def text_used_by(self, outcome: Outcome) -> str:
        """The lines that a test ran or stopped at, and those of the constants that it used."""
        places = list(places_in(outcome.lines))
        if outcome.failure:
            places += [(frame.path, frame.line) for frame in outcome.failure.frames]
        for target in self._ranker.used_by(outcome):
            lines = self.sources.outline(target.path).lines.get(target.qualname, ())
            places += [(target.path, line) for line in lines]
        return "".join(self.sources.line(*place) for place in places)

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
    def _ranker(self) -> Ranker:
        return Ranker(
            self.access,
            self.sources,
            self._passing,
            self._loaded,
            self._import_lines,
            self.recent,
            self.check_clock,
        )

    @cached_property
    def _stubs(self) -> Stubs:
        return Stubs(self.sources, self._loaded, self.check_clock)

    @cached_property
    def _tested_stubs(self) -> set[Target]:
        return {target for each in self._passed for target in self._stubs.reached(each.lines)}

    @cached_property
    def _stubs_run_on_import(self) -> set[Target]:
        return self._stubs.reached(self.survey.import_lines)

    @cached_property
    def _withdrawn(self) -> set[str]:
        found = (t for t in self._stubs.all if self._stubs.intent(t) is Intent.WITHDRAWN)
        return {str(target) for target in found if target not in self.access.named}

    def _to_write(self, outcome: Outcome) -> frozenset[Target]:
        """The stubs to fill and the definitions to create before this test can pass."""
        needed = self._stubs.needed_by(outcome, self._tested_stubs)
        if not needed and not self.sources.code_paths(outcome.lines):
            needed = self._stubs_behind_imports(outcome)
        if outcome.failure:
            needed.update(to_create(outcome.failure, self.sources, self.access))
        needed.update(each for each in self.access.named if self._asks_for(outcome, each))
        return frozenset(filter(self.access.allows, needed))

    def _stubs_behind_imports(self, outcome: Outcome) -> set[Target]:
        """A test that runs no code of the project's may check what the imports have computed."""
        if not self._stubs_run_on_import:
            return set()
        used = self._ranker.used_by(outcome)
        reached = {t for t in self._stubs_run_on_import if t in used and not used[t].is_only_named}
        return {t for t in reached if self._stubs.intent(t) is Intent.UNWRITTEN}

    def _asks_for(self, outcome: Outcome, named: Target) -> bool:
        """Whether a test needs a named stub, deliberate or not, or a name that does not exist."""
        if named in self._stubs.all:
            return named in self._stubs.reached(outcome.lines)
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
            targets = tuple(sorted(needed, key=self._source_order))
            tests = tuple(outcome.id for outcome in failing)
            tasks.append(Task(kind, targets, tests, tuple(self.rank(waiting[needed]))))
        return tasks

    def _repairs(self, groups: Sequence[Sequence[Outcome]]) -> list[Task]:
        """Failures that blame the same function are one task, so half a fix is not `solved`."""
        tasks = [self.repair(failing) for failing in groups]
        by_blame: dict[str | int, list[int]] = defaultdict(list)
        for at, task in enumerate(tasks):
            is_clear = task.suspects and task.suspects[0].score >= _CLEAR_BLAME
            by_blame[task.suspects[0].target if is_clear else at].append(at)
        repairs = []
        for alike in by_blame.values():
            if len(alike) == 1:
                repairs.append(tasks[alike[0]])
            else:
                repairs.append(self.repair([outcome for at in alike for outcome in groups[at]]))
        return repairs

    def _source_order(self, target: Target) -> tuple[str, int, str]:
        definition = self.sources.find(target)
        return target.path, definition.first if definition else 0, target.qualname

    def _idle_targets(self, handled: Collection[Target]) -> list[Task]:
        """The named targets that no task was about. A file only opens the way to edits."""
        idle = [
            named
            for named in self.access.named
            if not any(target.within(named) for target in handled)
            and (named.qualname or not handled)
        ]
        return [Task(TaskKind.REPAIR, (each,), skipped=self._why_idle(each)) for each in idle]

    def _why_idle(self, target: Target) -> str:
        if not (self.project.root / target.path).exists():
            return "No such file exists, and no failing test asks for it: check the path."
        if not target.qualname:
            return "It holds no stub, and no failing test uses it: add a test that fails."
        if self.sources.has(target):
            return "It is not a stub, and no failing test runs it: add a test that fails."
        if fault := self.sources.fault(target.path):
            return fault
        close = difflib.get_close_matches(target.qualname, self.sources.outline(target.path).lines)
        hint = f"did you mean {close[0]}?" if close else "add a test that calls it."
        return f"It does not exist, and no failing test asks for it: {hint}"


def _files_in(outcomes: Iterable[Outcome], import_lines: Lines) -> set[str]:
    files = set(import_lines)
    for outcome in outcomes:
        files.update(outcome.lines)
        if outcome.failure:
            files.update(frame.path for frame in outcome.failure.frames)
    return files
