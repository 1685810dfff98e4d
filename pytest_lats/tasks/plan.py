"""From failing tests to tasks."""

import ast
import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_lats.errors import LatsError
from pytest_lats.executors.project import Project
from pytest_lats.patch.definitions import source_of
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.names import bound
from pytest_lats.patch.target import Target
from pytest_lats.result import Suspect
from pytest_lats.tasks import missing, suspects
from pytest_lats.tasks.stubs import Stubs, runs
from pytest_lats.tasks.task import Sources, Task
from pytest_lats.worker.outcomes import Outcome, Run

MAX_SUSPECTS = 5
_MIN_DOCSTRING_WORDS = 3
_NOT_SHIPPED = ("docs/", "examples/")  # whose stubs are there to be read
_NO_SUSPECT = (
    "It runs no function that may be edited, so the fault lies in a test file, in the settings, "
    "at the top level of a module, or outside the project."
)


@dataclass(frozen=True)
class Planner:
    project: Project
    sources: Sources
    survey: Run  # of the user's selection, with coverage
    named: Sequence[Target]  # by --lats-target; empty where any function may be edited
    recent: Mapping[str, Collection[int]]

    def tasks(self, failing: Sequence[Outcome]) -> list[Task]:
        """The tasks for these failures, in the order in which to take them."""
        skipped: dict[str, list[str]] = defaultdict(list)
        wanted: dict[frozenset[Target], list[str]] = defaultdict(list)
        bugs = []
        for outcome in failing:
            try:
                targets = self._to_write(outcome)
                reason = None if targets else self._not_ours(outcome)
            except LatsError as error:
                reason = str(error)
            if reason:
                skipped[reason].append(outcome.id)
            elif targets:
                wanted[frozenset(targets)].append(outcome.id)
            else:
                bugs.append(outcome)
        tasks = [Task("repair", (), tuple(ids), skipped=why) for why, ids in skipped.items()]
        # A test that needs two stubs waits until the tests that need only one have had their turn.
        for needed in sorted(wanted, key=len):
            ids = [test for other, tests in wanted.items() if other <= needed for test in tests]
            tasks.append(self._writing(needed, ids))
        groups = suspects.group(self._suspect_files, bugs, self._passing) if bugs else []
        return tasks + [self.repair(group) for group in groups]

    def repair(self, failing: Sequence[Outcome]) -> Task:
        ids = tuple(outcome.id for outcome in failing)
        ranked = suspects.rank(
            self._suspect_files, [*map(self._with_imports, failing)], self._passing, self.recent
        )
        if self.named:
            ranked = [each for each in ranked if self._allowed(Target.parse(each.target))]
        if not ranked and self.named:
            return Task("repair", (), ids, skipped="It does not run what --lats-target names.")
        if not ranked:
            return Task("repair", (), ids, skipped=_NO_SUSPECT)
        top: list[Suspect] = ranked[:MAX_SUSPECTS]
        return Task("repair", tuple((Target.parse(each.target),) for each in top), ids, tuple(top))

    def unreached(self, paths: Collection[str] | None, done: Collection[Target]) -> list[Task]:
        """The stubs that no test runs, in ``paths`` or among the named targets."""
        stubs = Stubs(self.sources, {target.path for target in self.named} or paths)
        tested = {t for each in self.survey.outcomes.values() for t in stubs.reached(each.lines)}
        tasks = []
        for target, definition in stubs.all.items():
            aside = paths is None and not self.named and target.path.startswith(_NOT_SHIPPED)
            if aside or target in done or not self._allowed(target):
                continue
            if target not in self.named and (
                target in tested or stubs.deliberate(target, called=False)
            ):
                continue
            words = (ast.get_docstring(definition.node) or "").split()
            usable = len(words) >= _MIN_DOCSTRING_WORDS and not words[0].startswith("TODO")
            if definition.parent and not usable and not self.named:
                continue  # such a method is most often one that its class does not support
            advice = "No failing test runs it: add one, or a docstring that says what it returns."
            tasks.append(Task("docstring", ((target,),), skipped=None if usable else advice))
        return tasks + [
            Task("repair", ((target,),), skipped=self._nothing_for(target))
            for target in self.named
            if target not in stubs.all
            and not any(_within(other, target) for other in (*done, *stubs.all))
        ]

    def reaching(self, targets: Collection[Target]) -> list[Outcome]:
        """The passing tests that run any of the targets."""
        return [outcome for outcome in self._passing if self.runs(outcome, targets)]

    def uses(self, outcome: Outcome, targets: Collection[Target]) -> bool:
        """Whether a test ran a target, or names one that it may not have got as far as."""
        words = self._words(outcome)
        return self.runs(outcome, targets) or any(target.name in words for target in targets)

    def runs(self, outcome: Outcome, targets: Collection[Target]) -> bool:
        found = ((target.path, self.sources.find(target)) for target in targets)
        return any(it and runs(it, outcome.lines.get(path, ())) for path, it in found)

    @cached_property
    def _passing(self) -> list[Outcome]:
        return [outcome for outcome in self.survey.outcomes.values() if outcome.status == "passed"]

    @cached_property
    def _loaded(self) -> set[str]:
        outcomes = self.survey.outcomes.values()
        return {*self.survey.import_lines, *(path for each in outcomes for path in each.lines)}

    @cached_property
    def _suspect_files(self) -> dict[str, SourceFile]:
        return {file.path: file for file in self.sources.readable(self._loaded)}

    @cached_property
    def _stubs(self) -> Stubs:
        return Stubs(self.sources, self._loaded)

    @cached_property
    def _tested_stubs(self) -> set[Target]:
        return {target for each in self._passing for target in self._stubs.reached(each.lines)}

    def _with_imports(self, outcome: Outcome) -> Outcome:
        """A test that runs no code of the project's may check what the imports have computed."""
        if any(map(self.sources.editable, outcome.lines)):
            return outcome
        if outcome.place and not self._words(outcome) & self._globals:
            return outcome
        # Defining `def f(): ...` runs its only line, whether or not anything calls it.
        text = b" ".join(self.sources[path].data for path in self._loaded)
        lines = dict(self.survey.import_lines)
        for target, stub in self._stubs.all.items():
            if text.count(f"{target.name}(".encode()) < 2 and target.path in lines:
                lines[target.path] -= set(range(stub.first, stub.last + 1))
        return replace(outcome, lines=lines)

    @cached_property
    def _globals(self) -> set[str]:
        """The names that the project and its tests define or assign on import."""
        trees = []
        for path in self._loaded:
            with suppress(LatsError):
                trees.append(self.sources[path].tree)
        statements = (node for tree in trees for node in tree.body)
        own = (node for node in statements if not isinstance(node, ast.Import | ast.ImportFrom))
        return {name for node in own for name in bound(node) if not name.lower().startswith("test")}

    def _words(self, outcome: Outcome) -> set[str]:
        """Those of a test's own source."""
        place, text = outcome.place, ""
        for test in self.sources.definitions(place.path) if place else ():
            if place and test.first <= place.line <= test.last:
                text = source_of(self.sources[place.path], test)
        return set(re.findall(r"\w+", text))

    def _to_write(self, outcome: Outcome) -> set[Target]:
        """The stubs to fill and the definitions to create before this test can pass."""
        targets = {
            *missing.to_create(outcome, self.sources, self.project),
            *self._stubs.needed_by(self._with_imports(outcome), self._tested_stubs),
        }
        if not self.named:
            return targets
        test = self.sources[self.project.test_path(outcome.id)].data
        for target in self.named:
            if target in self._stubs.all and self.runs(outcome, [target]):
                targets.add(target)
            elif not self.sources.find(target) and target.name.encode() in test:
                targets |= {target} if outcome.failure and outcome.failure.missing else set()
        return set(filter(self._allowed, targets))

    def _writing(self, needed: Collection[Target], ids: Sequence[str]) -> Task:
        lines = {target: getattr(self.sources.find(target), "first", 0) for target in needed}
        ordered = tuple(sorted(needed, key=lambda t: (t.path, lines[t], t.qualname)))
        return Task("stub" if all(lines.values()) else "create", (ordered,), tuple(ids))

    def _not_ours(self, outcome: Outcome) -> str | None:
        """Why no edit to the project's functions can help, if that is so."""
        failure = outcome.failure
        if failure is None:
            return None
        if failure.kind == "ModuleNotFoundError" and failure.missing:
            return (
                f"The module {failure.missing[0]!r} is not installed: install it, or, if it is "
                "yours to write, name what belongs in it with --lats-target=PATH::NAME."
            )
        if failure.found_no_server:
            return (
                "It cannot reach a server: start that, and pass --lats-allow-network if it runs "
                "outside the tests."
            )
        if failure.kind == "FixtureLookupError":
            return "It asks for a fixture that does not exist, and tests are never edited."
        if failure.frames and failure.kind in ("SyntaxError", "IndentationError", "TabError"):
            last = failure.frames[-1]
            if last.path in self.sources:
                return f"{last.path} is not valid Python (line {last.line}); correct it first."
        for path in filter(self.sources.editable, outcome.lines):
            _ = self.sources[path].tree  # raises where the file is past the limit on size
        return None

    def _allowed(self, target: Target) -> bool:
        return not self.named or any(_within(target, named) for named in self.named)

    def _nothing_for(self, target: Target) -> str:
        if self.sources.find(target):
            return "It is not a stub, and no failing test runs it."
        known = [definition.qualname for definition in self.sources.definitions(target.path)]
        close = difflib.get_close_matches(target.qualname, known, n=1)
        hint = f"did you mean {close[0]}?" if close else "add a test that calls it."
        return f"It does not exist, and no failing test asks for it: {hint}"


def _within(target: Target, outer: Target) -> bool:
    return target.path == outer.path and f"{target.qualname}.".startswith(f"{outer.qualname}.")
