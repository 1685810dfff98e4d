"""The user's own pytest run, against the same tests in the private copy.

The copy has no .git, no files from around the project, no keys and no network. Where the two runs
disagree the user's is right, and a search would only bend sound code to fit the copy.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pytest_lats.fill.freezing import FLAKY
from pytest_lats.worker.outcomes import OPT_OUTS, Outcome, Run

_OF_THE_PLACE = ("FileNotFoundError", "PermissionError", "CalledProcessError")
_LACKS = "which has no model keys, no .git and no files from outside the project"


@dataclass(frozen=True)
class FirstRun:
    failed: Mapping[str, str]  # tests, and files that were not collected, with what they raised
    passed: Collection[str]
    skipped: Collection[str]
    narrowed: bool  # it selected less than the whole suite
    scope: Collection[str] | None  # the files in which to look for untested stubs; None for all

    def unrepeated(self, survey: Run) -> dict[str, list[str]]:
        """The failures that the copy does not repeat, by the reason to give."""
        found = defaultdict(list)
        for test in self.failed:
            if reason := self._difference(test, survey.outcomes.get(test)):
                found[reason].append(test)
        return found

    def blind(self, survey: Run) -> list[Outcome]:
        """The tests, or whole files, that pass for the user and not in the copy."""
        passed = {*self.passed, *(test.partition("::")[0] for test in self.passed)}
        unwell = (each for each in survey.outcomes.values() if each.status != "passed")
        return [each for each in unwell if each.id in passed]

    def unseen(self, survey: Run) -> list[str]:
        """The failures in the copy that the user's run did not have."""
        if "." in self.failed:  # a conftest.py failed, so nothing ran
            return []
        return [test for test in survey.having("failed") if test not in self.failed]

    def _difference(self, test: str, outcome: Outcome | None) -> str | None:
        if outcome is None and test.endswith("]"):
            return "Its id changes from run to run; give it a fixed one with `ids=`."
        if outcome is None:
            return f"It is not collected in the private copy, {_LACKS}." if "::" in test else None
        if outcome.status == "passed":
            return FLAKY
        if outcome.status != "failed":
            return f"It is {outcome.status} in the private copy, {_LACKS}."
        kind, raised = outcome.failure.kind if outcome.failure else "", self.failed[test]
        if kind in _OF_THE_PLACE and raised and kind not in raised:
            return f"It fails in another way ({kind}) in the private copy, {_LACKS}; {OPT_OUTS}."
        return None
