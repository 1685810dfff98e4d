"""What the private copy could not check, as notes for the user."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pytest_lats.fill.first_run import FirstRun, error_of
from pytest_lats.judge.verify import Verification
from pytest_lats.worker.outcomes import OPT_OUTS, Outcome, Run, Status


@dataclass
class Notes:
    first: FirstRun
    lines: list[str] = field(default_factory=list)
    fails_only_in_copy: dict[str, Outcome] = field(default_factory=dict)

    def add(self, *notes: str) -> None:
        self.lines += [note for note in notes if note and note not in self.lines]

    def after_run(self, run: Run) -> None:
        """Note the tests that pass for the user and not in this run."""
        found = self.first.fails_only_in_copy(run)
        new = [outcome for outcome in found if outcome.id not in self.fails_only_in_copy]
        if not new:
            return
        self.fails_only_in_copy |= {outcome.id: outcome for outcome in new}
        error = error_of(new[0].failure) if new[0].failure else f"it is {new[0].status}"
        self._about(
            [outcome.id for outcome in new],
            f"cannot pass in the private copy ({error}), so it checks no patch; {OPT_OUTS}. "
            "Run it after applying.",
        )

    def after_first_survey(self, survey: Run) -> None:
        self.after_run(survey)
        if "." in self.first.failed:  # which is a conftest.py that failed, so nothing ran
            return
        unseen = [t for t in self.first.never_ran(survey) if t not in self.fails_only_in_copy]
        self._about(
            unseen, "fails in the private copy but was not in your run, so it is left alone."
        )

    def after_verifying(self, verification: Verification) -> None:
        self.after_run(verification.selected)
        failed = verification.whole.having(Status.FAILED)
        self._about(
            [test for test in failed if test not in verification.selected.outcomes],
            "is outside your selection, and fails in the private copy with or without the "
            "patch. If it passes for you, it has not checked the patch: run it after applying.",
        )
        self.add(verification.selected.coverage_shortfall)
        if self.first.command.ruled_out:
            self.add(
                "Tests that your options rule out were not run, so they did not check the patch."
            )

    def _about(self, tests: Sequence[str], text: str) -> None:
        if tests:
            more = f" (and {len(tests) - 1} more)" if len(tests) > 1 else ""
            self.add(f"{tests[0]}{more} {text}")
