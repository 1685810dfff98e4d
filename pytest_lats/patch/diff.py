"""Patches that ``git apply`` takes, and their inverse."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_lats.errors import LatsError
from pytest_lats.patch.files import changes, split_lines
from pytest_lats.patch.patch import Files
from pytest_lats.patch.unified import FileDiff, Hunk, LineKind, read_diff

_CONTEXT = 3


def diff(before: Files, after: Files, root: Path | None = None) -> str:
    """A patch for the paths in ``after``. Encode it as UTF-8 with ``surrogateescape`` to save it.

    It has no ``diff --git`` lines, with which git would read its paths from the top of the
    repository. Given the project's ``root``, it also applies where that is ``REPO/x`` and holds
    a package ``x``.
    """
    files = []
    for path, data in sorted(after.items()):
        new_name = f"{_side(path, root)}/{path}"
        if path not in before:
            # An empty new file can only be written as one empty line with no end.
            files.append(FileDiff(None, new_name, tuple(hunks([], _lines(data) or [""]))))
        elif before[path] != data:
            found = hunks(_lines(before[path]), _lines(data))
            files.append(FileDiff(f"a/{path}", new_name, tuple(found)))
    return "".join(map(str, files))


def patched(before: Files, diff: str) -> dict[str, bytes]:
    """The files that a patch from ``diff`` changes. Raises LatsError if it does not fit."""
    after = {}
    for file in read_diff(diff):
        path = (file.new_name or "").partition("/")[2]
        misfit = LatsError(f"The patch does not fit {path} as it is now; search again.")
        if (file.old_name is None) == (path in before):
            raise misfit
        lines, result, done = _lines(before.get(path, b"")), list[str](), 0
        for hunk in file.hunks:
            start, end = hunk.old_start, hunk.old_start + len(hunk.old)
            if start < done or lines[start:end] != hunk.old:
                raise misfit
            result += [*lines[done:start], *hunk.new]
            done = end
        after[path] = "".join(result + lines[done:]).encode("utf-8", "surrogateescape")
    return after


def hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[Hunk]:
    """Where two lists of lines differ, with three lines of context."""
    groups: list[list[tuple[int, int, int, int]]] = []
    for change in changes(old, new):
        if not groups or change[0] - groups[-1][-1][1] > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(change)
    for group in groups:
        start = done = max(group[0][0] - _CONTEXT, 0)
        lines: list[tuple[LineKind, str]] = []
        for a, b, c, d in group:
            lines += [(LineKind.SAME, line) for line in old[done:a]]
            lines += [(LineKind.DROP, line) for line in old[a:b]]
            lines += [(LineKind.ADD, line) for line in new[c:d]]
            done = b
        lines += [(LineKind.SAME, line) for line in old[done : done + _CONTEXT]]
        yield Hunk(start, start + group[0][2] - group[0][0], tuple(lines))


def _lines(data: bytes) -> list[str]:
    # To git, only LF ends a line.
    return split_lines(data.decode("utf-8", "surrogateescape"))


def _side(path: str, root: Path | None) -> str:
    # In REPO/x, git takes a/x/m.py and b/x/m.py to name x/m.py from the top of the repository.
    # It makes no such guess where the two sides disagree.
    if root and path.startswith(f"{root.name}/") and not (root / ".git").exists():
        return root.name if (root.parent / ".git").exists() else "b"
    return "b"
