"""``--lats-update-tests``: which tests may be out of date, and the change that made them so.

Only the model can tell a test that is out of date from one that has caught a bug, so this opens
the failing tests' files and shows it the change. ``judge/weakening.py`` compares what it writes.
"""

from collections.abc import Iterable

from pytest_lats.tasks.access import Access
from pytest_lats.tasks.changes import diff_since, differing_files, recent_start, subjects_since

_LONGEST = 6000  # characters of diff, which is about half of a first prompt
STAY_CLOSED = (
    "--lats-update-tests opened no test. That takes a large model, a failing test module, and a "
    "recent change to the code in git or a --lats-hint that says what has changed."
)


def with_outdated_tests(access: Access, failing: Iterable[str], hint: str | None) -> Access:
    """With no change and no hint, nothing could have made a test out of date."""
    if not hint and not _recently_changed(access):
        return access
    return access.with_open_tests(map(access.project.test_path, failing))


def deliberate_change(access: Access) -> str:
    """The recent diff of all but the tests. Empty if there is none, or it is too long to show."""
    root = access.project.root
    start, paths = recent_start(root), list(filter(access.can_read, _recently_changed(access)))
    if not start or not paths:
        return ""
    log = "".join(f"Commit: {subject}\n" for subject in subjects_since(root, start, paths))
    change = log + diff_since(root, start, paths)
    return change if len(change) <= _LONGEST else ""


def _recently_changed(access: Access) -> list[str]:
    root = access.project.root
    start = recent_start(root)
    paths = differing_files(root, start) if start else ()
    return sorted(path for path in paths if not access.testware.is_test(path))
