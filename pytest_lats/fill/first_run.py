"""The user's own pytest run, against the same tests in the private copy.

The copy has no files from around the project, no keys and no network. Where the two runs disagree
the user's is right, and a search would only bend sound code to fit the copy.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pytest_lats.judge.verify import UsersCommand, without_parameters
from pytest_lats.worker.outcomes import OPT_OUTS, Failure, Outcome, Run, Status

FLAKY = "It failed, then passed on the same code: it is flaky, or it depends on the tests' order."

_LACKS = "which has no model keys, no network and no files from outside the project"
_ASSERT = re.compile(r"^(?:AssertionError: )?(assert .*)", re.MULTILINE)
_PATH_OR_ADDRESS = re.compile(r"[^\s'\"]*[/\\][^\s'\"]*|0x[0-9a-fA-F]+")
_MAX_ERROR = 200  # characters, since it is quoted within a sentence


@dataclass(frozen=True)
class FirstRun:
    run: Run  # how each test, or file that was not collected, ended, and how long it took
    errors: Mapping[str, str]  # what each failure raised, where pytest says
    command: UsersCommand
    last_failed: bool  # only the tests that failed last time ran
    test_files: Collection[str]  # those that test functions were collected from
    stub_files: Collection[str] | None  # where to look for untested stubs; None for everywhere

    @property
    def failed(self) -> list[str]:
        return self.run.having(Status.FAILED)

    def fails_only_in_copy(self, copy: Run) -> list[Outcome]:
        """The tests, or whole files, that pass for the user and not in the copy."""
        passed = self.run.having(Status.PASSED)
        sound = {*passed, *(test.partition("::")[0] for test in passed)}
        outcomes = copy.outcomes.values()
        return [each for each in outcomes if each.status != Status.PASSED and each.id in sound]

    def never_ran(self, copy: Run) -> list[str]:
        """The failures in the copy whose tests the user's run did not have."""
        ran = {without_parameters(test) for test in self.run.outcomes}
        failed = copy.having(Status.FAILED)
        return [test for test in failed if without_parameters(test) not in ran]

    def difference(self, test: str, outcome: Outcome | None) -> str | None:
        """Why a failure of the user's cannot be searched, given how it ends in the copy."""
        if outcome is None and test.endswith("]"):
            return "Its id changes from run to run; give it a fixed one with `ids=`."
        if outcome is None:
            return f"It is not collected in the private copy, {_LACKS}." if "::" in test else None
        if outcome.status == Status.PASSED:
            return FLAKY
        if outcome.status != Status.FAILED:
            return f"It is {outcome.status} in the private copy, {_LACKS}."
        if outcome.failure and not _is_same_kind(self.errors.get(test, ""), outcome.failure):
            return fails_differently(outcome.failure)
        return None

    def compares_other_values(self, outcome: Outcome) -> bool:
        """Whether an assert fails in both runs, but on other values."""
        ours = compared(outcome.failure.message) if outcome.failure else []
        theirs = compared(self.errors.get(outcome.id, ""))
        return bool(ours and theirs) and ours != theirs


def fails_differently(failure: Failure) -> str:
    return (
        f"It fails in another way ({error_of(failure)}) in the private copy, {_LACKS}; {OPT_OUTS}."
    )


def error_of(failure: Failure) -> str:
    return failure.message.partition("\n")[0][:_MAX_ERROR] or failure.kind


def compared(message: str) -> list[str]:
    """The words of a failed assert, less what varies by itself. Empty if pytest has cut it."""
    found = _ASSERT.search(message)
    if not found or "..." in found[1]:
        return []
    return sorted(re.findall(r"\w+", _PATH_OR_ADDRESS.sub("", found[1])))  # a set has no order


def _is_same_kind(error: str, failure: Failure) -> bool:
    if not error or failure.kind.endswith("Group"):  # pytest may name one member of a group
        return True
    if failure.kind == "AssertionError" and error.startswith("assert"):
        return True
    # A plugin such as pytest-check reports its own words, with no exception's name.
    return failure.kind in error or error.partition("\n")[0] in failure.message
