"""One module's suite: what has been measured, the tests that are chosen, and their file."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from pytest_lats.errors import StopReason
from pytest_lats.executors.project import Project
from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.diff import diff
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.imports import Import
from pytest_lats.phrases import count
from pytest_lats.probes.suite.cases import Case
from pytest_lats.probes.suite.properties import CheckProperties, Property, PropertyChecked
from pytest_lats.result import NodeResult
from pytest_lats.suite.measurements import Measurements
from pytest_lats.suite.probing import Prober
from pytest_lats.suite.properties import properties
from pytest_lats.suite.scope import SuiteScope
from pytest_lats.suite.surroundings.neighbourhood import Neighbourhood
from pytest_lats.suite.writing.appending import can_import, with_tests
from pytest_lats.suite.writing.place import destinations, names_in
from pytest_lats.suite.writing.render import WrittenTest, render, render_property
from pytest_lats.suite.writing.ruff import formatted
from pytest_lats.suite.writing.style import Style, style_of

_FILES_FOR_STYLE = 20  # test files that are read until one shows its indentation and quotes


@dataclass
class ModuleSuite:
    title: str
    measured: Measurements
    project: Project
    place: SourceFile  # the test file as it is now, which may be empty
    style: Style
    written: Sequence[WrittenTest] = ()  # by the model
    cases: Sequence[Case] = ()
    properties: Sequence[Property] = ()
    broken_properties: Sequence[PropertyChecked] = ()
    stop: StopReason = StopReason.EXHAUSTED
    nodes: list[NodeResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    dropped: str = ""  # why the verification took tests away, if it did
    collected: int | None = None  # the new tests as pytest counts them, once it has

    @cached_property
    def names(self) -> dict[str, Import | None]:
        """Those that the test file has now."""
        return names_in(self.place)

    @property
    def scored(self) -> list[WrittenTest | Case]:
        return [*self.written, *self.cases]

    @property
    def has_tests(self) -> bool:
        return bool(self.scored or self.properties)

    def tests(self) -> list[WrittenTest]:
        """In the order of the file, where the tests of one function stand together."""
        taken = names_in(self.file_with(self.written))
        made = render(self.measured.scope, self.cases, taken)
        made += map(render_property, self.properties)
        made = _formatted(made, self.style)
        tests = [*self.written, *made]
        subjects = [test.subject for test in tests]
        return sorted(tests, key=lambda test: subjects.index(test.subject))

    def file_with(self, tests: Sequence[WrittenTest]) -> SourceFile:
        return with_tests(self.place, tests, self._own_modules) if tests else self.place

    @cached_property
    def _own_modules(self) -> set[str]:
        """The project's top-level modules and packages, whose imports stand apart."""
        bases = {PurePosixPath(self.measured.address.base), PurePosixPath()}
        files = map(PurePosixPath, self.project.sources)
        tops = {f.relative_to(b).parts[0] for f in files for b in bases if f.is_relative_to(b)}
        return {name.removesuffix(".py") for name in tops}

    def id_of(self, test: WrittenTest) -> str:
        return f"{node_id(self.project, self.place.path)}::{test.name}"

    def diff(self) -> str:
        file = self.file_with(self.tests())
        return diff(self.project.sources, {file.path: file.data}, self.project.root)

    def drop(self, test: WrittenTest, reason: str) -> None:
        self.written = [each for each in self.written if each.name != test.name]
        self.cases = [case for case in self.cases if case not in test.cases]
        self.properties = [each for each in self.properties if each.name != test.name]
        self.measured.reasons[test.subject] = self.dropped = reason

    def measure_existing(self, context: Context, budget: Budget) -> None:
        """The selected tests and the module's own file, with those that mention it first."""
        project, path = self.project, self.place.path
        tests = [node_id(project, path)] if self.place.data else []
        tests += [test for test in context.collected if project.test_path(test) != path]
        word = self.measured.address.name.rpartition(".")[2].encode()
        tests.sort(key=lambda test: word not in project.sources.get(project.test_path(test), b""))
        if tests:
            mutants = count(len(self.measured.mutants), "mutant")
            context.say(f"Measuring the existing tests against {mutants}.")
            self.measured.measure_existing(tests, budget)

    def check_properties(self, seconds: float) -> None:
        measured, address = self.measured, self.measured.address
        names = names_in(self.file_with(self.tests()))
        offered = [
            each
            for each in properties(measured.scope, address.name)
            if each.name not in names and can_import(render_property(each).imports, names)
        ]
        batches = measured.prober.batches(offered, 3)
        probes = (CheckProperties(address, batch, seconds) for batch in batches)
        runs = measured.prober.run(probes, seconds, stranger=True)
        checked = [event for run in runs for event in run.events_of(PropertyChecked)]
        checked.sort(key=lambda event: offered.index(event.checked))
        self.properties = [event.checked for event in checked if not event.counterexample]
        self.broken_properties = [event for event in checked if event.counterexample]


def begin(
    context: Context, around: Neighbourhood, scope: SuiteScope, title: str, taken: Collection[str]
) -> ModuleSuite:
    """``taken`` are the test files that other modules' suites have."""
    project, address = around.project, around.address(scope.file.path)
    places = destinations(project, address.path, address.name, context.collected, taken)
    imports = {f"from {address.name} import {name.partition('.')[0]}" for name in scope.subjects}
    place = _first_that_can_import(places, imports)
    address = replace(address, fixture_files=around.fixture_files(place.path))
    others = (project.sources[test] for test in around.test_files[:_FILES_FOR_STYLE])
    style = style_of([place.data, *others, scope.file.data])
    measured = Measurements(Prober(context.executor, context.local), scope, address)
    return ModuleSuite(title, measured, project, place, style)


def _formatted(tests: Sequence[WrittenTest], style: Style) -> list[WrittenTest]:
    pieces = list(dict.fromkeys(text for test in tests for text in (*test.helpers, test.text)))
    new = dict(zip(pieces, formatted(pieces, style), strict=True))
    return [replace(t, text=new[t.text], helpers=tuple(new[h] for h in t.helpers)) for t in tests]


def _first_that_can_import(places: Iterable[SourceFile], imports: Collection[str]) -> SourceFile:
    """The last of ``places`` is a new file, which always can."""
    return next(file for file in places if file.parses and can_import(imports, names_in(file)))


def node_id(project: Project, path: str) -> str:
    return Path(os.path.relpath(project.root / path, project.command.rootdir)).as_posix()


def name_in(test_id: str) -> str:
    """The function or class at the top of the file that a test's id names."""
    return test_id.partition("::")[2].partition("[")[0].partition("::")[0]
