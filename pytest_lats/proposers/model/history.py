"""What git knows of the likeliest suspects: their latest change, and what its author said of it."""

from pytest_lats.patch.unified import read_diff
from pytest_lats.proposers.model import spans
from pytest_lats.proposers.model.view import View
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.changes import diff_since, recent_start, subjects_since
from pytest_lats.tasks.outdated import deliberate_change

_SUSPECTS = 3  # a change to a lower one is more often noise than the cause
_SUBJECTS = 3  # a merge may bring many commits
_LONGEST = 1200  # characters; a longer change is a rewrite, and its new side is shown anyway


def recent_change(view: View, access: Access) -> str:
    """Hunks of a diff under the subjects of their commits. Empty if there is no such change."""
    root = access.project.root
    # A test may be out of date for a change anywhere, such as a rename.
    if access.open_tests and (change := deliberate_change(access)):
        return change
    base, suspects = recent_start(root), view.ranked[:_SUSPECTS]
    if not base or view.unwritten:
        return ""
    parts: list[str] = []
    for path in dict.fromkeys(target.path for target in suspects):
        # git's line numbers hold only for a file that no patch of ours has changed.
        if view.is_written(path, access.project) or not access.can_read(path):
            continue
        lines: set[int] = set()
        for target in suspects:
            for span in spans.of_target(target, view.sources) if target.path == path else ():
                lines.update(span.numbers)
        hunks = [
            str(hunk)
            for file in read_diff(diff_since(root, base, [path]))
            for hunk in file.hunks
            if hunk.old and lines & {*range(hunk.new_start + 1, hunk.new_start + len(hunk.new) + 1)}
        ]
        if hunks and len("".join([*parts, *hunks])) <= _LONGEST:
            subjects = subjects_since(root, base, [path]) or ["(not committed yet)"]
            parts += [f"{path}: {'; '.join(subjects[:_SUBJECTS])}\n", *hunks]
    return "".join(parts)
