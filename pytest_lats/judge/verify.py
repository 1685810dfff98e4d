"""The gate: a fresh, plain pytest on this machine, on the whole suite and on the user's tests.

The user's own run says what passed before. The starting code is run again only for a test that
does not pass now and might have.

A test that fails now and then by itself must not be blamed on a patch: a model that is told so goes
on to change code that has nothing to do with its task.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from pytest_lats.executors.local import LocalExecutor
from pytest_lats.judge.reward import TaskTests, passes
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.patch import Files
from pytest_lats.phrases import some
from pytest_lats.worker.outcomes import Ending, Outcome, Run, Status
from pytest_lats.worker.protocol import RunRequest, Selection

_CLEAN = (0, 5)  # pytest's statuses for "all passed" and "nothing to run"
# Warm runs in which to see a test both pass and fail. Twenty nearly always show one that fails a
# time in five, and a patch that has really broken a test waits no longer than the seconds.
_FLAKY_RUNS, _FLAKY_SECONDS = 20, 3.0
COUNT_OF_TESTS = "A fresh pytest on"  # how the evidence of the gate begins


@dataclass(frozen=True)
class UsersCommand:
    """What the user's command runs."""

    narrowed: bool = False  # it selects less than the whole suite
    ruled_out: tuple[str, ...] = ()  # its options that keep tests out of every run


@dataclass(frozen=True)
class Verification:
    problem: str = ""  # why the change is not verified
    broken: tuple[str, ...] = ()  # tests that passed before it
    selected: Run = field(default_factory=lambda: Run(Ending.FINISHED))
    whole: Run = field(default_factory=lambda: Run(Ending.FINISHED))
    flaky: tuple[str, ...] = ()  # tests that passed only on a second chance

    @property
    def both(self) -> Run:
        return Run(Ending.FINISHED, {**self.whole.outcomes, **self.selected.outcomes})


class Gate:
    def __init__(
        self,
        local: LocalExecutor,
        users: Run,
        command: UsersCommand,
        flaky: Collection[str],
        budget: Budget,
    ) -> None:
        """``users`` is the user's own run. A flaky test neither judges a patch nor blocks one."""
        self._local, self._command, self._flaky = local, command, flaky
        self._users = self._steady(users)
        self.start_over(budget)

    def start_over(self, budget: Budget) -> None:
        self.files: Files = {}  # the changes accepted so far
        self.selected = self._users  # how the user's selection ends with them
        self._baselines: dict[Selection, Run] = {}
        self._budget = budget

    @property
    def is_clean(self) -> bool:
        """Whether the user's command passes with the accepted changes."""
        return self.selected.exit_status in _CLEAN

    def check(self, files: Files, tests: TaskTests) -> Verification:
        """Whether, with ``files``, the tests pass and nothing that passed now fails."""
        widest = Selection.WHOLE_SUITE if self._command.narrowed else Selection.USERS
        whole, broken, flaky = self._checked(files, widest)
        selected = whole
        is_the_selection = whole.outcomes.keys() == self.selected.outcomes.keys()
        if self._command.narrowed and not is_the_selection and not broken:
            selected, broken, more_flaky = self._checked(files, Selection.USERS)
            flaky += more_flaky
        verification = Verification("", tuple(broken), selected, whole, tuple(flaky))
        return replace(verification, problem=self._problem(verification, tests, widest))

    def accept(self, files: Files, verification: Verification) -> None:
        self.files, self.selected = files, verification.selected
        self._baselines = {
            Selection.USERS: verification.selected,
            Selection.WHOLE_SUITE: verification.whole,
        }

    def evidence(self, verification: Verification) -> str:
        both = verification.both
        what = "the whole suite"
        if self._command.ruled_out:
            what = f"the tests left by {' '.join(self._command.ruled_out)}"
        counts = f"{len(both.having(Status.PASSED))} passed"
        if failed := both.having(Status.FAILED):
            counts += f", and {len(failed)} failed with or without the patch"
        sentence = f"{COUNT_OF_TESTS} {what}: {counts}."
        if flaky := list(dict.fromkeys(verification.flaky)):
            sentence += f" {some(flaky, 1)} passed on a rerun, and is flaky without the patch too."
        return sentence

    def _checked(self, files: Files, selection: Selection) -> tuple[Run, list[str], list[str]]:
        """A run, the tests that it breaks, and those that only seemed broken."""
        run = self._run(files, selection)
        broken = self._broken(run, selection)
        failed = [test for test in broken if test in run.outcomes]
        unsteady = self._repeated(self.files, failed, {Status.PASSED, Status.FAILED})
        flaky = self._repeated(files, list(unsteady), {Status.PASSED})
        if not flaky:
            return run, broken, []
        run = replace(run, outcomes={**run.outcomes, **flaky})
        if run.exit_status == 1 and not (run.having(Status.FAILED) or run.coverage_shortfall):
            run = replace(run, exit_status=0)
        return run, [test for test in broken if test not in flaky], list(flaky)

    def _repeated(self, files: Files, tests: list[str], wanted: set[Status]) -> dict[str, Outcome]:
        """A passing outcome for each test that ends in all the wanted ways, over several runs."""
        seen: dict[str, dict[Status, Outcome]] = {test: {} for test in tests}
        end = self._budget.seconds + _FLAKY_SECONDS
        for _ in range(_FLAKY_RUNS):
            is_settled = all(wanted <= each.keys() for each in seen.values())
            if is_settled or self._budget.seconds > end:
                break
            request = RunRequest(files, tests, _FLAKY_SECONDS)
            run = self._budget.result_of(self._local.submit(request))
            for test in seen.keys() & run.outcomes.keys():
                seen[test][run.outcomes[test].status] = run.outcomes[test]
        return {test: each[Status.PASSED] for test, each in seen.items() if wanted <= each.keys()}

    def _problem(self, verification: Verification, tests: TaskTests, widest: Selection) -> str:
        selected, whole = verification.selected, verification.whole
        if verification.broken:
            return f"It breaks {some(verification.broken, 1)}, which passed before."
        if failing := tests.not_passing(verification.both):
            return f"It does not pass {some(failing, 1)} in a fresh pytest."
        # A test outside the selection may cut the suite short with or without it.
        usual = self._baselines.get(widest, selected).ending
        if selected.ending != Ending.FINISHED or whole.ending not in (Ending.FINISHED, usual):
            return "With it, a fresh pytest does not run to its end."
        is_explained = selected.having(Status.FAILED) or selected.coverage_shortfall or self._flaky
        if selected.exit_status not in _CLEAN and not is_explained:
            return f"With it, a fresh pytest exits with status {selected.exit_status}."
        return ""

    def _broken(self, after: Run, selection: Selection) -> list[str]:
        if selection not in self._baselines:
            broken = self._broken_at_a_glance(after, selection)
            if broken is not None:
                return broken
            self._baselines[selection] = self._run(self.files, selection)
        before = self._baselines[selection]
        lost = _lost(before, after)
        return [
            test
            for test in before.having(Status.PASSED)
            if test in lost or (test in after.outcomes and not passes(test, after))
        ]

    def _broken_at_a_glance(self, after: Run, selection: Selection) -> list[str] | None:
        """None where only a full run of the starting code can tell."""
        known = self.selected.outcomes
        if after.ending != Ending.FINISHED:
            return None
        if selection is Selection.USERS and _lost(self.selected, after):
            return None
        doubtful = [
            test
            for test, outcome in after.outcomes.items()
            if outcome.status != Status.PASSED
            and (test not in known or known[test].status == Status.PASSED)
        ]
        if not doubtful:
            return []
        before = self._run(self.files, doubtful)
        if broken := [test for test in doubtful if test in known and passes(test, before)]:
            return broken
        if all(test not in known and _end_alike(test, before, after) for test in doubtful):
            return []
        return None

    def _run(self, files: Files, tests: Sequence[str] | Selection) -> Run:
        self._budget.check_clock()
        run = self._local.verify(files, tests, timeout=self._budget.seconds_left)
        if run.ending != Ending.FINISHED:
            self._budget.check_clock()  # the cap on time may be what ended it
        return self._steady(run)

    def _steady(self, run: Run) -> Run:
        steady = {test: each for test, each in run.outcomes.items() if test not in self._flaky}
        return replace(run, outcomes=steady)


def without_parameters(test: str) -> str:
    return test.partition("[")[0]


def _lost(before: Run, after: Run) -> set[str]:
    """The tests that passed, and are no longer there."""
    if after.ending != Ending.FINISHED:
        return set()  # the test that was cut short is to blame, and not those that never began
    gone = [test for test in before.having(Status.PASSED) if test not in after.outcomes]
    # A parameter made by chance gives its test a new id in every run.
    new = [test for test in after.having(Status.PASSED) if test not in before.outcomes]
    fewer = Counter(map(without_parameters, gone)) - Counter(map(without_parameters, new))
    return {test for test in gone if without_parameters(test) in fewer}


def _end_alike(test: str, before: Run, after: Run) -> bool:
    was, now = before.outcomes.get(test), after.outcomes[test]
    if was is None or was.status != now.status:
        return False
    return (was.failure and was.failure.message) == (now.failure and now.failure.message)
