"""One module's suite, from the first measurement to the text of its file."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from pytest_lats.errors import StopReason
from pytest_lats.executors.executor import RunnerError
from pytest_lats.executors.project import Project
from pytest_lats.job import Context, node_results
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.diff import diff
from pytest_lats.patch.files import SourceFile
from pytest_lats.probes.suite.cases import Case
from pytest_lats.probes.suite.properties import CheckProperties, Property, PropertyChecked
from pytest_lats.result import NodeResult, Progress
from pytest_lats.search.loop import Search
from pytest_lats.suite.measurements import Measurements
from pytest_lats.suite.probing import Prober
from pytest_lats.suite.problem import Suite, SuiteProblem
from pytest_lats.suite.properties import properties
from pytest_lats.suite.scope import SuiteScope
from pytest_lats.suite.suggest import Suggester
from pytest_lats.suite.summary import count
from pytest_lats.suite.surroundings.neighbourhood import Neighbourhood
from pytest_lats.suite.surroundings.snippets import snippets
from pytest_lats.suite.writing.place import destinations, names_in, written
from pytest_lats.suite.writing.render import WrittenTest, render, render_property
from pytest_lats.suite.writing.style import Style, style_of


@dataclass
class ModuleSuite:
    title: str
    measured: Measurements
    project: Project
    places: Sequence[SourceFile]  # the usual test file, and then other names for it
    style: Style
    cases: Sequence[Case] = ()
    properties: Sequence[Property] = ()
    broken_properties: Sequence[PropertyChecked] = ()
    stop: StopReason = StopReason.EXHAUSTED
    nodes: tuple[NodeResult, ...] = ()
    winner: int | None = None
    notes: list[str] = field(default_factory=list)
    dropped: str = ""  # why the verification took tests away, if it did

    def test_file(
        self, cases: Sequence[Case] | None = None
    ) -> tuple[SourceFile, list[WrittenTest]]:
        """The file with the cases, and the tests that were added to it."""
        scope, address = self.measured.scope, self.measured.address
        bases = {PurePosixPath(address.base), PurePosixPath()}
        files = map(PurePosixPath, self.project.sources)
        own = {f.relative_to(b).parts[0] for f in files for b in bases if f.is_relative_to(b)}
        own = {name.removesuffix(".py") for name in own}
        for before in self.places:
            taken = names_in(before) or ()
            tests = render(scope, self.cases if cases is None else cases, taken)
            tests += map(render_property, self.properties)
            if after := written(before, tests, own, self.style):
                return after, tests
        raise AssertionError("the last place is a new file")

    @property
    def has_tests(self) -> bool:
        return bool(self.cases or self.properties)

    def diff(self, file: SourceFile) -> str:
        return diff(self.project.sources, {file.path: file.data}, self.project.root)

    def drop(self, tests: Collection[WrittenTest], reason: str) -> None:
        keys = {case.key for test in tests for case in test.cases}
        names = {test.name for test in tests}
        self.cases = [case for case in self.cases if case.key not in keys]
        self.properties = [each for each in self.properties if each.name not in names]
        self.measured.reasons |= {test.subject: reason for test in tests}
        self.dropped = reason


def begin(
    context: Context, around: Neighbourhood, scope: SuiteScope, title: str, taken: Collection[str]
) -> ModuleSuite:
    """``taken`` are the test files that other modules' suites have."""
    project, path = around.project, scope.file.path
    address = around.address(path)
    places = destinations(project, path, address.name, context.collected, taken)
    address = replace(address, fixture_files=around.fixture_files(places[0].path))
    models = [places[0].data, *(project.sources[test] for test in around.test_files[:20])]
    measured = Measurements(Prober(context.executor, context.local), scope, address)
    return ModuleSuite(title, measured, project, places, style_of([*models, scope.file.data]))


def measure_existing(suite: ModuleSuite, context: Context, budget: Budget) -> None:
    measured, project, usual = suite.measured, suite.project, suite.places[0]
    # The selected tests and the module's own file, with those that mention the module first.
    tests = [node_id(project, usual.path)] if usual.data else []
    tests += [test for test in context.collected if project.test_path(test) != usual.path]
    word = measured.address.name.rpartition(".")[2].encode()
    tests.sort(key=lambda test: word not in project.sources.get(project.test_path(test), b""))
    if tests:
        mutants = count(len(measured.mutants), "mutant")
        context.say(f"Measuring the existing tests against {mutants}.")
        measured.measure_existing(tests, budget.share(1 / 0.3))


def search(suite: ModuleSuite, context: Context, around: Neighbourhood, budget: Budget) -> None:
    measured, policy = suite.measured, context.policy()
    suggester = None
    if context.model:
        suggester = Suggester(context.model, measured, context.settings, budget, context.say)
    diffs: dict[Suite, str] = {}
    rewards = [0.0]

    def on_suite(found: Suite) -> None:
        # Now, so that the time it takes counts against the search and not against the cap.
        diffs[found] = suite.diff(suite.test_file(found.cases)[0]) if found.cases else ""
        rewards.append(measured.score(found.cases).reward)
        spent = budget.usage.tokens, budget.seconds
        context.progress(Progress(suite.title, max(rewards), len(rewards) - 1, *spent))

    def describe(state: Suite, node: NodeResult) -> NodeResult:
        note, shown = count(len(state.cases), "case"), diffs.get(state, "")
        return replace(node, origin=state.origin, note=note, tokens=state.tokens, diff=shown)

    if around.depends_on("hypothesis"):
        _check_properties(suite, budget.seconds_left / 4)
    examples = snippets(around, measured.address.path, measured.address.name)
    has_one_try = policy.strategy == "greedy" or policy.n * policy.iterations == 1
    problem = SuiteProblem(measured, examples, suggester, budget, on_suite, has_one_try=has_one_try)
    tree = Search(problem, Suite(), measured.score(()).reward, policy)
    try:
        suite.stop = tree.run().reason
    except RunnerError as error:
        if len(tree.nodes) == 1:
            raise
        suite.stop = StopReason.RUNNER_ERROR
        suite.notes.append(f"The search ended early: {error}")
    best = max(tree.nodes, key=lambda node: problem.merit(node.state))
    suite.cases, suite.nodes = best.state.cases, node_results(tree.nodes, describe)
    suite.winner = best.id if suite.cases else None
    if suggester and suggester.stop:
        suite.notes.append(f"The search went on without the model: {suggester.stop}")


def _check_properties(suite: ModuleSuite, seconds: float) -> None:
    measured = suite.measured
    present = {name for place in suite.places for name in names_in(place) or ()}
    offered = [
        p for p in properties(measured.scope, measured.address.name) if p.name not in present
    ]
    hands = measured.prober.dealt(offered, 3)
    runs = measured.prober.run(
        (CheckProperties(measured.address, h, seconds) for h in hands), seconds
    )
    checked = [event for run in runs for event in run.events_of(PropertyChecked)]
    checked.sort(key=lambda event: offered.index(event.checked))
    suite.properties = [event.checked for event in checked if not event.counterexample]
    suite.broken_properties = [event for event in checked if event.counterexample]


def node_id(project: Project, path: str) -> str:
    return Path(os.path.relpath(project.root / path, project.command.rootdir)).as_posix()
