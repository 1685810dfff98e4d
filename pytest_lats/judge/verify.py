"""The last gate: a fresh, uninstrumented pytest, on the user's selection and on everything."""

from collections import Counter
from dataclasses import dataclass, field

from pytest_lats.executors.pool import Files, Runner, Tests
from pytest_lats.judge.reward import Frozen
from pytest_lats.llm.budget import Budget
from pytest_lats.worker.outcomes import Run

_OK = (0, 5)  # pytest's statuses for "all passed" and "nothing to run"


@dataclass(frozen=True)
class Verification:
    problem: str | None  # why the change is not verified
    broken: tuple[str, ...] = ()  # tests that passed before it
    selected: Run = field(default_factory=lambda: Run("finished"))
    whole: Run = field(default_factory=lambda: Run("finished"))


class Gate:
    def __init__(self, runner: Runner, start: Run, narrowed: bool, budget: Budget) -> None:
        """``start`` is the user's selection, which is less than the whole suite if ``narrowed``."""
        self._runner, self._start, self._narrowed = runner, start, narrowed
        self.start_over(budget)

    def start_over(self, budget: Budget) -> None:
        self.files: Files = {}  # the changes accepted so far
        self.selected = self._start
        self._whole = None if self._narrowed else self._start
        self._budget = budget

    def check(self, files: Files, frozen: Frozen) -> Verification:
        """Whether, with ``files``, the frozen tests pass and nothing that passed now fails."""
        selected = whole = self._run(files, "selected")
        broken = _broken(self.selected, selected)
        if self._narrowed and not broken and selected.ending == "finished":
            whole = self._run(files, None)
            # What already failed outside the selection is only worth finding out if anything does.
            unknown = whole.outcomes.keys() - self.selected.outcomes.keys()
            doubtful = any(whole.outcomes[test].status != "passed" for test in unknown)
            if self._whole is None and (doubtful or whole.ending != "finished"):
                self._whole = self._run(self.files, None)
            broken = _broken(self._whole or self.selected, whole, absent=self._whole is not None)
        both = Run("finished", {**whole.outcomes, **selected.outcomes})
        problem = None
        if broken:
            problem = f"It breaks {_listed(broken)}, which passed before."
        elif failing := frozen.not_passing(both):
            problem = f"It does not pass {_listed(failing)} in a fresh pytest."
        elif selected.ending != "finished" or whole.ending != (self._whole or selected).ending:
            problem = "A fresh pytest did not run to its end with it."
        elif selected.exit_status not in _OK and not selected.having("failed"):
            problem = f"A fresh pytest ends with status {selected.exit_status} with it."
        return Verification(problem, tuple(broken), selected, whole)

    def accept(self, files: Files, verification: Verification) -> None:
        self.files, self.selected, self._whole = files, verification.selected, verification.whole

    def _run(self, files: Files, tests: Tests) -> Run:
        self._budget.check_clock()
        run = self._runner.verify(files, tests, timeout=self._budget.seconds_left)
        self._budget.check_clock()
        return run


def _broken(before: Run, after: Run, *, absent: bool = True) -> list[str]:
    """The tests that passed and no longer do. With ``absent``, one that is gone counts too."""
    passed = before.having("passed")
    if after.ending != "finished":
        absent = False  # the test that was cut short is to blame, and not those that never began
    # A parameter made by chance gives its test a new id in every run.
    new = Counter(t.partition("[")[0] for t in after.having("passed") if t not in before.outcomes)
    gone = Counter(t.partition("[")[0] for t in passed if t not in after.outcomes)
    lost = gone - new if absent else Counter()

    def is_broken(test: str) -> bool:
        outcome = after.outcomes.get(test)
        return outcome.status != "passed" if outcome else test.partition("[")[0] in lost

    return [*filter(is_broken, passed)]


def _listed(tests: list[str]) -> str:
    return tests[0] + (f" and {len(tests) - 1} more" if len(tests) > 1 else "")
