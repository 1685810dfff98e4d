"""Check a stranger's diff, line by line, so that ``git apply`` can find nothing else in it."""

import re
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

from pytest_lats.errors import LatsError
from pytest_lats.report.escaping import escaped

MAX_DIFF = 2**21
MAX_FILES = 100
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_NO_NEWLINE = "\\ No newline at end of file\n"


@dataclass(frozen=True)
class LineEdit:
    """``text`` replaces ``lines[start:stop]``."""

    start: int
    stop: int
    text: str


@dataclass(frozen=True)
class FileChange:
    path: str  # from the repository's root
    edits: tuple[LineEdit, ...]
    diff: str


def parse(diff: str, prefix: str) -> tuple[FileChange, ...]:
    """Split ``diff`` by file, and place each path under ``prefix``."""
    if len(diff) > MAX_DIFF:
        raise LatsError(f"The report's diff is over {MAX_DIFF >> 20} MiB: apply it by hand.")
    if re.search(r"[\0\ud800-\udc7f\udd00-\udfff]", diff) or diff[-1:] not in ("", "\n"):
        raise _malformed()
    lines = deque(re.findall(r"[^\n]*\n", diff))
    changes: dict[str, FileChange] = {}
    while lines:
        change = _file(lines, prefix)
        if change.path in changes:
            raise _malformed()
        changes[change.path] = change
        if len(changes) > MAX_FILES:
            raise LatsError(f"The report's diff has over {MAX_FILES} files: apply it by hand.")
    return tuple(changes.values())


def _file(lines: deque[str], prefix: str) -> FileChange:
    old, new = _name(_take(lines), "--- "), _name(_take(lines), "+++ ")
    if new is None or old not in (None, new):
        raise _malformed()
    path = _allowed(prefix + new)
    end = "\t\n" if " " in path else "\n"
    diff = ["--- /dev/null\n" if old is None else f"--- a/{path}{end}", f"+++ b/{path}{end}"]
    edits = _hunk(lines, diff)
    while lines and lines[0].startswith("@@"):
        edits += _hunk(lines, diff)
    if any(later.start < edit.stop for edit, later in pairwise(edits)):
        raise _malformed()
    return FileChange(path, tuple(edits), "".join(diff))


def _hunk(lines: deque[str], diff: list[str]) -> list[LineEdit]:
    """Move one hunk from ``lines`` to ``diff``, and return its edits."""
    if not (header := _HUNK.match(_take(lines))):
        raise _malformed()
    diff.append(f"{header[0]}\n")
    old, new = int(header[2] or 1), int(header[4] or 1)
    position = int(header[1]) - (old > 0)
    edits, start = [], position
    added: list[str] = []
    while old or new:
        diff.append(_take(lines))
        sign, text = diff[-1][0], diff[-1][1:]
        old, new = old - (sign != "+"), new - (sign != "-")
        if sign not in " +-" or min(old, new, position) < 0:
            raise _malformed()
        if lines and lines[0] == _NO_NEWLINE:
            diff.append(lines.popleft())
            text = text[:-1]
        if sign == "+":
            added.append(text)
        elif sign == "-":
            position += 1
        else:
            edits.append(LineEdit(start, position, "".join(added)))
            start = position = position + 1
            added = []
    edits.append(LineEdit(start, position, "".join(added)))
    return [edit for edit in edits if edit.start < edit.stop or edit.text]


def _take(lines: deque[str]) -> str:
    if not lines:
        raise _malformed()
    return lines.popleft()


def _name(header: str, sign: str) -> str | None:
    if not header.startswith(sign):
        raise _malformed()
    name = header.removeprefix(sign).rstrip("\t\n")
    if name == "/dev/null":
        return None
    side, _, path = name.partition("/")
    # In a project x that holds a package x, source.diff writes x/x/m.py for b/x/m.py.
    if side not in ("a", "b") and not (side and path.startswith(f"{side}/")):
        raise _refused(name, "is outside the repository, or has no ordinary name")
    return path


def _allowed(path: str) -> str:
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
    # pytest-lats writes only Python, so this shuts out every CI system's configuration.
    if not path.endswith(".py"):
        raise _refused(path, "is not Python source, and could be a workflow file")
    return path


def _refused(path: str, why: str) -> LatsError:
    return LatsError(
        f"The report's diff changes {path[:200]!r}, which {why}: do not apply this patch."
    )


def _malformed() -> LatsError:
    return LatsError("The report's diff is not a plain unified diff: do not apply this patch.")
