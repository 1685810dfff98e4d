"""Judge a patch that updates tests, as ``--lats-update-tests`` allows.

The new tests are compared with the old. The rest of the patch is then judged like any other, as
if the user had written the new tests. But nothing of the user's confirms those, so it is at best
`plausible`.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from pytest_lats.judge.evidence import Evidence
from pytest_lats.judge.gather import Rivals, cheat_in, gather
from pytest_lats.judge.trial import Trial
from pytest_lats.judge.weakening import ChangedTest, changed_tests
from pytest_lats.patch.patch import Patch, existing


@dataclass(frozen=True)
class UpdatedTests:
    """A patch in two parts: its edits to the tests, and the rest."""

    tests: Patch
    code: Patch
    trial: Trial  # with the updated tests in its starting code
    changes: list[ChangedTest]

    @classmethod
    def of(cls, trial: Trial, patch: Patch, open_tests: Collection[str]) -> "UpdatedTests":
        tests = {path: data for path, data in patch.files.items() if path in open_tests}
        code = {path: data for path, data in patch.files.items() if path not in tests}
        changes = changed_tests({path: trial.before[path] for path in tests}, existing(tests))
        updated = replace(trial, before={**trial.before, **tests})
        return cls(Patch(tests).against(trial.before), Patch(code), updated, changes)

    def cheat(self) -> str:
        if weaker := [str(change) for change in self.changes if change.weakens]:
            return f"{'; '.join(weaker)}. A test may be updated, but must check as much as it did."
        return cheat_in(self.trial, self.code)

    def evidence(self, rivals: Rivals | None) -> Evidence:
        found = gather(self.trial, self.code, rivals) if self.code.files else Evidence()
        shown = [f"{change}." for change in self.changes]
        edited = ", ".join(self.tests.files)
        warning = f"The patch edits {edited}, so no test of yours confirms it: read those edits."
        return replace(found, is_tested=False, warnings=(warning, *shown, *found.warnings))
