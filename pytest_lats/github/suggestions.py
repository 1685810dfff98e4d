"""Turn a fix into one-click suggestions, where they would give exactly the patch's bytes."""

import re
from dataclasses import dataclass

from pytest_lats.github.patch import FileChange, ProposedEdit
from pytest_lats.github.text import shown
from pytest_lats.patch.files import split_lines
from pytest_lats.patch.unified import Hunk, read_diff
from pytest_lats.tasks.diagnosis.undoing import takes_back

MAX_SIZE = 16_000  # characters: at four bytes each, still within a comment
_NEAR = 6  # edits with no more than this many lines between them take one click


@dataclass(frozen=True)
class Suggestion:
    path: str
    first: int
    last: int
    text: str  # what replaces those lines


def suggest(change: FileChange, before: bytes, pull_diff: str) -> list[Suggestion] | None:
    """Suggestions for all of ``change``, or None. ``pull_diff`` is GitHub's diff of that file."""
    # GitHub does not document what a suggestion does to other line endings or encodings.
    source = before.decode(errors="surrogateescape")
    if re.search(r"[\r\ufeff\ud800-\udfff]", source):
        return None
    lines = split_lines(source)
    hunks = _commentable(pull_diff)
    groups: list[tuple[range, ProposedEdit]] = []
    for edit in change.edits:
        hunk = next((h for h in hunks if h and h.start <= edit.start <= edit.stop <= h.stop), None)
        if hunk is None:
            return None
        if groups and groups[-1][0] == hunk and edit.start - groups[-1][1].stop <= _NEAR:
            last = groups.pop()[1]
            between = "".join(lines[last.stop : edit.start])
            edit = ProposedEdit(last.start, edit.stop, last.text + between + edit.text)
        groups.append((hunk, edit))
    found = []
    for hunk, edit in groups:
        wide = _anchored(edit, hunk, lines)
        if wide is None or not _exact(wide, lines):
            return None
        found.append(Suggestion(change.path, wide.start + 1, wide.stop, wide.text))
    return found


def undoes(pull_diff: str, before: bytes, after: bytes) -> bool:
    """Whether a fix to a file takes back some of what the pull request did to it."""
    lines = split_lines(before.decode(errors="surrogateescape"))
    for hunk in reversed(_hunks(pull_diff)):
        lines[hunk.new_start : hunk.new_start + len(hunk.new)] = hunk.old
    base = "".join(lines).encode(errors="surrogateescape")
    # In a file that the pull request adds, there is no earlier behaviour to go back to.
    return bool(base) and takes_back(before, after, base)


def _hunks(pull_diff: str) -> list[Hunk]:
    """GitHub leaves out the file's names."""
    return [hunk for file in read_diff(pull_diff, loose=True) for hunk in file.hunks]


def _commentable(pull_diff: str) -> list[range]:
    """The lines of each hunk, on the new side."""
    return [range(hunk.new_start, hunk.new_start + len(hunk.new)) for hunk in _hunks(pull_diff)]


def _anchored(edit: ProposedEdit, hunk: range, lines: list[str]) -> ProposedEdit | None:
    """Take in a neighbour where no line is replaced, or a lone blank would read as a deletion."""
    if edit.start < edit.stop and edit.text != "\n":
        return edit
    if edit.start > hunk.start:
        return ProposedEdit(edit.start - 1, edit.stop, lines[edit.start - 1] + edit.text)
    if edit.stop < hunk.stop:
        return ProposedEdit(edit.start, edit.stop + 1, edit.text + lines[edit.stop])
    return None


def _exact(edit: ProposedEdit, lines: list[str]) -> bool:
    whole_lines = lines[edit.stop - 1].endswith("\n") and edit.text[-1:] in ("", "\n")
    return whole_lines and len(edit.text) <= MAX_SIZE and shown(edit.text) == edit.text
