"""What there is to propose in a report, which may come from a stranger's pull request."""

import re
from dataclasses import dataclass

from pytest_lats.github.patch import FileChange, parse
from pytest_lats.report.reading import wrong_field
from pytest_lats.report.wording import was_reached
from pytest_lats.result import Result, TaskResult


@dataclass(frozen=True)
class Proposal:
    result: Result
    changes: tuple[FileChange, ...]  # empty where there is no fix to offer

    @property
    def fixed(self) -> list[TaskResult]:
        return [task for task in self.result.tasks if task.is_in_patch]

    @property
    def unfixed(self) -> list[TaskResult]:
        """The tasks that were searched, or looked at, to no avail."""
        return [t for t in self.result.tasks if was_reached(t) and not t.is_in_patch]

    @property
    def prefix(self) -> str:
        return self.result.git.prefix if self.result.git else ""

    @property
    def patch(self) -> str:
        """The fix, with paths from the repository's root."""
        return "".join(change.diff for change in self.changes)


def proposal_of(result: Result) -> Proposal:
    """Raises LatsError for a diff that the bot may not propose."""
    if result.git and not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", result.git.head):
        raise wrong_field("report.git.head", "a commit's full hash")
    proposal = Proposal(result, ())
    if proposal.prefix and not proposal.prefix.endswith("/"):
        raise wrong_field("report.git.prefix", "empty, or a folder that ends with /")
    if not proposal.fixed:
        return proposal
    return Proposal(result, parse(result.diff, proposal.prefix))
