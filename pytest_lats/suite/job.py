"""Make a suite for each module: measure its tests, search for cases that add to them, verify."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_lats.errors import LatsError, Stop, StopReason, explain_fault
from pytest_lats.executors.executor import RunnerError
from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Files
from pytest_lats.phrases import count
from pytest_lats.result import TaskKind, TaskResult, Verdict
from pytest_lats.suite import module_suite, summary
from pytest_lats.suite.measurements import Unusable
from pytest_lats.suite.module_suite import ModuleSuite
from pytest_lats.suite.rounds import Rounds
from pytest_lats.suite.scope import MAX_SUBJECTS, SuiteScope
from pytest_lats.suite.spec import CHANGED, WantedModule, names_one_module, wanted_modules
from pytest_lats.suite.spec import check_spec as check_spec
from pytest_lats.suite.surroundings.neighbourhood import Neighbourhood
from pytest_lats.suite.surroundings.usage import usage_of
from pytest_lats.suite.verify import Verifier
from pytest_lats.tasks.testware import Testware

_SPARE = 1.5  # seconds for what the budget cannot see: the patch and the report
_LEAST_SECONDS = 15.0  # for one module, so that a tight cap finishes some instead of none
_SLOWEST_START = 10.0  # seconds; a survey that took longer also had to make the private copy
_FOR_EXISTING_TESTS, _FOR_PROPERTIES = 0.3, 0.15  # of a module's time
_NOTHING_TO_TEST = "It has no public function or method with a body to test."


@dataclass(frozen=True)
class Suites:
    tasks: tuple[TaskResult, ...]  # one for each module
    files: Files  # of the solved ones
    is_clean: bool  # no cap cut the work short, and not every module was skipped
    notes: tuple[str, ...] = ()


def generate_suites(context: Context, spec: str, order: Mapping[str, int] | None = None) -> Suites:
    """``order`` has sort keys for the last run's modules, so that a rerun takes others first."""
    project = context.project
    collected = {project.test_path(test) for test in context.collected}
    around = Neighbourhood(project, Testware(project, collected).is_test)
    wanted = wanted_modules(spec, project, around.is_test)
    wanted.sort(key=lambda each: (order or {}).get(each.title, 0))
    scopes = {each.title: _scope(around, each) for each in wanted}
    notes = []
    if not names_one_module(spec, project.command.folder):
        idle = [title for title, scope in scopes.items() if scope == _NOTHING_TO_TEST]
        scopes = {title: scope for title, scope in scopes.items() if title not in idle}
        notes = _notes(spec, [title for title in idle if not title.endswith("__init__.py")], scopes)
    job = _Job(context, around)
    for at, (title, scope) in enumerate(scopes.items()):
        if len(scopes) > 1 and context.budget.seconds_left:
            context.say(f"Module {at + 1} of {len(scopes)}: {title}")
        job.make(title, scope, len(scopes) - at)
    return replace(job.finish(), notes=tuple(notes))


def _scope(around: Neighbourhood, wanted: WantedModule) -> SuiteScope | str:
    """Or else why the module is skipped."""
    file = SourceFile(wanted.path, around.project.sources[wanted.path])
    module = around.address(wanted.path).name
    if not all(part.isidentifier() for part in module.split(".")):
        return f"A test cannot import it as `{module}`; rename it or its folder."
    shared = around.private_names_used_elsewhere(wanted.path, module)
    scope = SuiteScope(file, wanted.name, wanted.lines, shared)
    try:
        subjects = len(scope.subjects)
    except LatsError as error:
        return str(error)
    if subjects > MAX_SUBJECTS:
        return f"It has over {MAX_SUBJECTS:,} functions; name one part, as PATH::NAME."
    return scope if subjects else _NOTHING_TO_TEST


def _notes(spec: str, idle: Sequence[str], scopes: Mapping[str, object]) -> list[str]:
    is_changed = spec.strip() == CHANGED
    if not scopes and is_changed:
        return ["No function differs from the default branch, so no suite was made."]
    if not scopes:
        return [f"{spec} holds no public function or method outside tests, so no suite was made."]
    fault = "no changed function" if is_changed else "no public function or method"
    return [f"Left out, with {fault}: {', '.join(idle)}."] if idle else []


class _Job:
    def __init__(self, context: Context, around: Neighbourhood) -> None:
        self._context, self._around, self._budget = context, around, context.budget
        self._results: dict[str, TaskResult] = {}
        self._suites: list[ModuleSuite] = []
        self._start_up = 0.0  # a fair guess at what a fresh pytest takes
        self._other_tests = 0.0  # seconds
        self._was_cut_short = False

    def make(self, title: str, scope: SuiteScope | str, modules_left: int) -> None:
        bare = TaskResult((title,), (), Verdict.SKIPPED, "", kind=TaskKind.SUITE)
        if isinstance(scope, str):
            self._results[title] = replace(bare, reason=scope)
            return
        started, tokens = self._budget.seconds, self._budget.usage.tokens
        if cap := self._reason_not_to_start():
            self._results[title] = replace(bare, reason="Not reached.", stop=cap)
            self._was_cut_short = True
            return
        try:
            self._suites.append(self._made(title, scope, modules_left))
        except (Unusable, RunnerError) as error:
            bare = replace(bare, reason=f"No suite was made: {str(error).rstrip('.')}.")
        except Stop as stop:
            bare = replace(bare, reason=_stopped(stop.reason, "a suite was ready"))
            self._was_cut_short = True
        except Exception as error:  # a fault of ours must not cost the other modules their suites
            bare = replace(bare, reason=f"No suite was made. {explain_fault(error)}")
            self._was_cut_short = True
        tokens, seconds = self._budget.usage.tokens - tokens, self._budget.seconds - started
        self._results[title] = replace(bare, tokens=tokens, seconds=seconds)

    def _reason_not_to_start(self) -> StopReason | None:
        try:
            self._budget.check_clock()
        except Stop as stop:
            return stop.reason
        # A module costs two starts before its search begins, and that needs a few seconds.
        is_too_late = self._suites and self._seconds_for_search < 2 * self._start_up + 3
        return StopReason.MAX_TIME if is_too_late else None

    def _made(self, title: str, scope: SuiteScope, modules_left: int) -> ModuleSuite:
        context, started = self._context, self._budget.seconds
        taken = {suite.place.path for suite in self._suites}
        suite = module_suite.begin(context, self._around, scope, title, taken)
        suite.measured.survey(self._share(modules_left))
        self._start_up = self._start_up or min(self._budget.seconds - started + 0.5, _SLOWEST_START)
        suite.measure_existing(context, self._share(modules_left, _FOR_EXISTING_TESTS))
        self._other_tests = max(self._other_tests, suite.measured.existing_seconds)
        has_hypothesis, address = self._around.depends_on("hypothesis"), suite.measured.address
        usage = usage_of(self._around, address.path, address.name)
        budget = self._share(modules_left)
        for_properties = _FOR_PROPERTIES * budget.seconds_left if has_hypothesis else 0
        for_rounds = budget.child(seconds=budget.seconds_left - for_properties)
        Rounds(suite, context, usage, for_rounds).run()
        if has_hypothesis and suite.stop is not StopReason.INTERRUPTED:
            try:
                suite.check_properties(max(for_properties, budget.seconds_left / 4))
            except (Stop, RunnerError) as error:  # the other tests stand
                suite.notes.append(f"No property was checked: {error}")
                suite.stop = error.reason if isinstance(error, Stop) else StopReason.RUNNER_ERROR
        return suite

    @property
    def _seconds_for_search(self) -> float:
        """What is left, less the verification: both orders, and once more after a failure."""
        runs = 3 if self._context.collected else 2
        kept_back = _SPARE + runs * (self._start_up + self._other_tests)
        return max(
            self._budget.seconds_left - kept_back,
            0.0 if self._suites else self._budget.seconds_left / 2,
        )

    def _share(self, modules_left: int, part: float = 1.0) -> Budget:
        """One module's budget. Most end early, so each may take half more than an even share."""
        available = self._seconds_for_search
        seconds = min(available, max(available / max(1, modules_left / 1.5), _LEAST_SECONDS))
        tokens = int(self._budget.tokens_left * seconds / max(available, 1e-9))
        return self._budget.child(seconds=part * seconds, tokens=tokens)

    def finish(self) -> Suites:
        context, unchecked = self._context, None
        others = count(len(context.collected), "other test")
        if context.collected and any(suite.has_tests for suite in self._suites):
            context.say(f"Running the new tests before and after {others}.")
        try:
            Verifier(context.local, context.collected, self._budget).verify(self._suites)
        except Stop as stop:
            unchecked = stop
        except RunnerError as error:
            unchecked = Stop(StopReason.RUNNER_ERROR, str(error))
        files = {}
        for suite in self._suites:
            file = suite.file_with(suite.tests()) if suite.has_tests else None
            result = _result(
                self._results[suite.title], suite, file, unchecked, len(context.collected)
            )
            self._results[suite.title] = result
            if file and result.verdict.applies:
                files[file.path] = file.data
        tasks = tuple(self._results.values())
        finished = [task for task in tasks if task.verdict in (Verdict.SOLVED, Verdict.UNSOLVED)]
        is_cut = any(task.stop for task in tasks if task not in finished) or self._was_cut_short
        return Suites(tasks, files, is_clean=not is_cut and bool(finished or not tasks))


def _result(
    bare: TaskResult,
    suite: ModuleSuite,
    file: SourceFile | None,
    unchecked: Stop | None,
    others: int,
) -> TaskResult:
    measured, cases = suite.measured, suite.scored
    bugs = summary.possible_bugs(measured, suite.broken_properties)
    evidence = [*bugs, *summary.evidence(measured, cases, len(suite.properties))]
    if file and not unchecked:
        evidence.append("Each test passed in three orders and hash seeds, and in a fresh pytest.")
        if others:
            ran = count(others, "other selected test")
            evidence.append(f"Run before and after the {ran}, they broke nothing.")
    verdict, reason = _verdict(suite, file, unchecked)
    if bugs:
        reason += f" Found {count(len(bugs), 'possible bug')}."
    is_cut = suite.stop in (StopReason.MAX_TIME, StopReason.INTERRUPTED)
    details = summary.details(measured, cases) | {"possible_bugs": bugs, "tests": _count(suite)}
    return replace(
        bare,
        verdict=verdict,
        reason=reason,
        reward=measured.score(cases).reward,
        stop=suite.stop if is_cut or verdict is not Verdict.SKIPPED else None,
        diff=suite.diff() if file else "",
        winner=suite.nodes[-1].id if file else None,
        evidence=(*evidence, *suite.notes),
        nodes=tuple(suite.nodes),
        details={"file": file and file.path, "properties": len(suite.properties), **details},
    )


def _count(suite: ModuleSuite) -> int:
    """As pytest counts them, with each row of a table. Until it has run, each function is one."""
    return (suite.collected or len(suite.tests())) if suite.has_tests else 0


def _stopped(reason: StopReason, before: str) -> str:
    if reason is StopReason.MAX_TIME:
        return f"The time ran out before {before}; raise --lats-max-time."
    return f"Stopped before {before} ({reason.value})."


def _verdict(
    suite: ModuleSuite, file: SourceFile | None, unchecked: Stop | None
) -> tuple[Verdict, str]:
    if file:
        made = count(_count(suite), "test")
        if not unchecked:
            return Verdict.SOLVED, f"Wrote {made} for {file.path}."
        why = str(unchecked).rstrip(".")
        why = f"a fresh pytest did not get to run them all: {why[0].lower()}{why[1:]}"
        return (
            Verdict.PARTIAL,
            f"Found {made} for {file.path}, but {why}.",
        )
    if suite.dropped:
        return Verdict.SKIPPED, f"No suite was written: {suite.dropped}."
    if suite.stop in (StopReason.MAX_TIME, StopReason.INTERRUPTED):
        return Verdict.SKIPPED, _stopped(suite.stop, "a case was found")
    untested = summary.untested(suite.measured, ())
    if suite.measured.covered or not untested:
        return Verdict.UNSOLVED, "No case was found that adds to the existing tests."
    name, why = next(iter(untested.items()))
    return Verdict.SKIPPED, f"No test could be written for {name}: {why}."
