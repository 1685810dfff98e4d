"""Run the new tests in a fresh pytest, before the project's other tests and after them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_lats.errors import Stop, StopReason
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.definitions import definitions
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Files
from pytest_lats.suite.module_suite import ModuleSuite, name_in
from pytest_lats.suite.writing.render import WrittenTest
from pytest_lats.worker.outcomes import Ending, Frame, Run, Status

_Added = dict[str, tuple[ModuleSuite, WrittenTest]]  # by test id, less a row's


@dataclass
class Verifier:
    """Takes away each new test that fails, and the tests of any function that break another."""

    local: LocalExecutor
    others: Sequence[str]  # the tests that the user's command selected
    budget: Budget

    def __post_init__(self) -> None:
        self._failing_anyway: set[str] | None = None

    def verify(self, suites: Sequence[ModuleSuite]) -> None:
        """Raises Stop if it could not finish."""
        while left := [suite for suite in suites if suite.has_tests]:
            if self._check(left):
                return

    def _check(self, suites: Sequence[ModuleSuite]) -> bool:
        """Returns whether all passed. If not, some tests have been dropped."""
        files, added = {}, _Added()
        for suite in suites:
            tests = suite.tests()
            files[suite.place.path] = suite.file_with(tests).data
            added |= {suite.id_of(test): (suite, test) for test in tests}
        own = list(dict.fromkeys(test.partition("::")[0] for test in added))
        # A file's old tests come before its new ones, unless the new ones are named.
        is_appended = any(test.partition("::")[0] in own for test in self.others)
        new = list(added) if is_appended else own
        orders = [[*new, *self.others], [*self.others, *new]] if self.others else [new]
        for order in orders:
            run = self._run_to_any_end(files, order)
            if _drop_crashing(run, added):
                return False
            _check_finished(run)
            if _drop_unimportable(run, added, files) or _drop_failing(run, added):
                return False
            if broken := self._broken(run, added):
                self._drop_culprit(files, added, broken)
                return False
        for suite in suites:
            ours = {id for id in added if added[id][0] is suite}
            suite.collected = sum(_function(test) in ours for test in run.outcomes)
        return True

    def _run(self, files: Files, tests: Sequence[str]) -> Run:
        run = self._run_to_any_end(files, tests)
        _check_finished(run)
        return run

    def _run_to_any_end(self, files: Files, tests: Sequence[str]) -> Run:
        self.budget.check_clock()
        timeout = self.budget.seconds_left
        return self.local.verify(files, tests, timeout=timeout, env={"PYTHONHASHSEED": "7"})

    def _broken(self, run: Run, added: _Added) -> list[str]:
        failed = [test for test in run.having(Status.FAILED) if _function(test) not in added]
        if failed and self._failing_anyway is None:
            self._failing_anyway = set(self._run({}, self.others).having(Status.FAILED))
        return [test for test in failed if test not in (self._failing_anyway or ())]

    def _drop_culprit(self, files: Files, added: _Added, broken: Sequence[str]) -> None:
        """Halve the functions under test until one is left whose tests break the others."""

        def tests_of(subjects: Sequence[tuple[str, str]]) -> list[str]:
            return [id for id, (s, test) in added.items() if (s.title, test.subject) in subjects]

        def breaks(subjects: Sequence[tuple[str, str]]) -> bool:
            run = self._run(files, [*tests_of(subjects), *broken])
            return not set(broken).isdisjoint(run.having(Status.FAILED))

        suspects = list(
            dict.fromkeys((suite.title, test.subject) for suite, test in added.values())
        )
        while len(suspects) > 1:
            halves = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
            guilty = next((half for half in halves if breaks(half)), None)
            if guilty is None:  # it takes some of each
                break
            suspects = guilty
        for id in tests_of(suspects):
            suite, test = added[id]
            suite.drop(test, f"its tests would break {broken[0]}")


def _function(test_id: str) -> str:
    """The id less any row of a table or method of a class."""
    return f"{test_id.partition('::')[0]}::{name_in(test_id)}"


def _check_finished(run: Run) -> None:
    if run.ending is Ending.TIMEOUT:
        raise Stop(StopReason.MAX_TIME, "the time ran out; raise --lats-max-time")
    if run.ending is not Ending.FINISHED:
        remedy = "; raise --lats-max-memory" if run.ending is Ending.MEMORY else ""
        raise Stop(StopReason.RUNNER_ERROR, f"it ended early ({run.ending}){remedy}")


def _drop_crashing(run: Run, added: _Added) -> bool:
    """Drop the test in which pytest crashed, if it is a new one."""
    if run.ending is not Ending.CRASHED or not run.outcomes:
        return False
    last = _function(list(run.outcomes)[-1])
    if last not in added:
        return False
    suite, test = added[last]
    suite.drop(test, "its tests crash pytest")
    return True


def _drop_unimportable(run: Run, added: _Added, files: Files) -> bool:
    """Drop a test whose table raises, and so keeps its file from being collected."""
    for file, outcome in run.outcomes.items():
        if outcome.collected or outcome.failure is None:
            continue
        for name in _functions_in(outcome.failure.frames, files):
            if f"{file}::{name}" in added:
                suite, test = added[f"{file}::{name}"]
                why = outcome.failure.message.strip().partition("\n")[0]
                suite.drop(test, f"its tests cannot be collected in {file} ({why})")
                return True
    return False


def _functions_in(frames: Sequence[Frame], files: Files) -> Iterator[str]:
    """Those whose lines the frames are at, decorators included."""
    for frame in frames:
        if frame.path in files:
            for each in definitions(SourceFile(frame.path, files[frame.path])):
                if each.first <= frame.line <= each.last:
                    yield each.qualname


def _drop_failing(run: Run, added: _Added) -> bool:
    """Returns whether there was any."""
    passed = {_function(test) for test in run.having(Status.PASSED)}
    failures = {
        _function(test): outcome.failure.message if outcome.failure else ""
        for test, outcome in run.outcomes.items()
        if outcome.status is not Status.PASSED
    }
    failing = [id for id in added if id in failures or id not in passed]
    for id in failing:
        suite, test = added[id]
        file = id.partition("::")[0]
        why = (failures.get(id) or failures.get(file, "")).strip().partition("\n")[0]
        suite.drop(test, f"its tests do not pass in {file} ({why or 'pytest did not run them'})")
    return bool(failing)
