"""Check a stranger's diff, and write it again so that ``git apply`` can find nothing else in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from pytest_lats.errors import LatsError
from pytest_lats.patch.unified import DamagedDiff, FileDiff, Hunk, LineKind, diff_lines, read_diff
from pytest_lats.phrases import some
from pytest_lats.report.escaping import escaped

# Nobody reviews more as one fix, and each file costs requests from the repository's quota.
MAX_DIFF = 2**21
MAX_FILES = 100
_BY_HAND = "Nothing was posted: run pytest --lats-fill on your machine to get the patch."
_MALFORMED = "The report's diff is not a plain unified diff: do not apply this patch."


@dataclass(frozen=True)
class ProposedEdit:
    """``text`` replaces ``lines[start:stop]``."""

    start: int
    stop: int
    text: str


@dataclass(frozen=True)
class FileChange:
    path: str  # from the repository's root
    edits: tuple[ProposedEdit, ...]
    diff: str


def parse(diff: str, prefix: str) -> tuple[FileChange, ...]:
    """Split ``diff`` by file, and place each path under ``prefix``."""
    if len(diff) > MAX_DIFF:
        raise LatsError(f"The report's diff is over {MAX_DIFF >> 20} MiB. {_BY_HAND}")
    files = _read(diff)
    if len(files) > MAX_FILES:
        raise LatsError(f"The report's diff has over {MAX_FILES} files. {_BY_HAND}")
    changes = tuple(_change(file, prefix) for file in files)
    if len({change.path for change in changes}) < len(changes):
        raise LatsError(_MALFORMED)
    # With only Python allowed, no CI system's configuration can be changed.
    if others := [change.path for change in changes if not change.path.endswith(".py")]:
        raise LatsError(
            f"The fix changes {some(others, 3, _quoted)}. The bot proposes only Python files, "
            f"since any other could be a workflow. {_BY_HAND}"
        )
    return changes


def _read(diff: str) -> list[FileDiff]:
    # These surrogates stand for no byte.
    if re.search(r"[\0\ud800-\udc7f\udd00-\udfff]", diff) or diff[-1:] not in ("", "\n"):
        raise LatsError(_MALFORMED)
    lines = list(diff_lines(diff))
    if ("+++ /dev/null", LineKind.FILE) in lines or re.search("(?m)^(rename|deleted) ", diff):
        raise LatsError(f"The fix deletes or moves a file, which the bot never does. {_BY_HAND}")
    # Modes and binary patches are lines of this kind.
    if any(kind is LineKind.OTHER for _, kind in lines):
        raise LatsError(_MALFORMED)
    try:
        return read_diff(diff)
    except DamagedDiff:
        raise LatsError(_MALFORMED) from None


def _change(file: FileDiff, prefix: str) -> FileChange:
    old, new = _path(file.old_name), _path(file.new_name)
    if new is None or old not in (None, new):
        raise LatsError(_MALFORMED)
    path = prefix + new
    _check_path(path)
    edits = tuple(edit for hunk in file.hunks for edit in _edits(hunk))
    overlap = any(later.start < edit.stop for edit, later in pairwise(edits))
    if overlap or any(edit.start < 0 for edit in edits):
        raise LatsError(_MALFORMED)
    moved = FileDiff(None if old is None else f"a/{path}", f"b/{path}", file.hunks)
    return FileChange(path, edits, str(moved))


def _edits(hunk: Hunk) -> Iterator[ProposedEdit]:
    start = hunk.old_start
    for unchanged, group in groupby(hunk.lines, key=lambda line: line[0] is LineKind.SAME):
        lines = list(group)
        added = [text for kind, text in lines if kind is LineKind.ADD]
        stop = start + len(lines) - len(added)
        if not unchanged:
            yield ProposedEdit(start, stop, "".join(added))
        start = stop


def _path(name: str | None) -> str | None:
    if name is None:
        return None
    side, _, path = name.partition("/")
    # In a project x that holds a package x, patch.diff writes x/x/m.py for b/x/m.py.
    if side not in ("a", "b") and not (side and path.startswith(f"{side}/")):
        raise _refused(name, "is outside the repository")
    return path


def _check_path(path: str) -> None:
    if len(path) > 1000 or escaped(path) != path or re.search(r'["\t\n]', path):
        raise _refused(path, "is no ordinary file name")
    # Windows and macOS read these other spellings as the same folder.
    names = [name.rstrip(". ").casefold() for name in path.split("/")]
    if "" in names or re.search(r"[\\:]", path):
        raise _refused(path, "is outside the repository")
    if {".git", "git~1"}.intersection(names):
        raise _refused(path, "is in .git")
    if ".github" in names:
        raise _refused(path, "is among the workflow files")


def _refused(path: str, why: str) -> LatsError:
    return LatsError(
        f"The report's diff changes {_quoted(path)}, which {why}: do not apply this patch."
    )


def _quoted(path: str) -> str:
    return repr(path[:200])
