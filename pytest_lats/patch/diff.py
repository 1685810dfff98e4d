"""Patches that ``git apply`` takes, and their inverse."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_lats.errors import LatsError
from pytest_lats.patch.files import changes, split_lines
from pytest_lats.patch.patch import Deleted, Files, Patch, moves
from pytest_lats.patch.unified import FileDiff, Hunk, LineKind, read_diff

_CONTEXT = 3  # unchanged lines on each side of a change, as git gives


def diff(before: Files, after: Files, root: Path | None = None) -> str:
    """A patch for the paths in ``after``. Encode it as UTF-8 with ``surrogateescape`` to save it.

    Where it can, it has no ``diff --git`` lines, with which git reads paths from the top of the
    repository. Given the project's ``root``, it applies there even if that lies below the top.
    """
    files: list[FileDiff] = []
    # These come last, or git would take the next names for theirs.
    with_header: list[FileDiff] = []
    origins, top = moves(before, after), _from_top(root)
    for path, data in sorted(Patch(after).against(before).files.items()):
        origin = origins.get(path, path)
        found = tuple(hunks(_lines(before.get(origin, b"")), _lines(data)))
        new_name = f"{_side(path, root)}/{path}"
        if path in origins.values():
            continue
        if path in origins:
            with_header.append(FileDiff(f"a/{top}{origin}", f"b/{top}{path}", found))
        elif isinstance(data, Deleted) and not found:
            with_header.append(FileDiff(f"a/{top}{path}", None, ()))
        elif isinstance(data, Deleted):
            files.append(FileDiff(f"a/{path}", None, found))
        elif path in before:
            files.append(FileDiff(f"a/{path}", new_name, found))
        else:
            # An empty new file can only be written as one empty line with no end.
            files.append(FileDiff(None, new_name, found or tuple(hunks([], [""]))))
    return "".join(map(str, files + with_header))


def patched(before: Files, diff: str, root: Path | None = None) -> dict[str, bytes]:
    """The files that a patch changes, given the ``root`` that ``diff`` was given to make it.

    Raises LatsError if it does not fit.
    """
    after: dict[str, bytes] = {}
    for file in read_diff(diff):
        top = _from_top(root) if file.is_move or not file.hunks else ""  # it has git's header
        new_path = file.new_path.removeprefix(top)
        path = file.old_path.removeprefix(top) or new_path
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
        if path != new_path:
            after[path] = Deleted(new_path)
        if new_path:
            after[new_path] = "".join(result + lines[done:]).encode("utf-8", "surrogateescape")
    return after


def hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[Hunk]:
    """Where two lists of lines differ, with three lines of context."""
    groups: list[list[tuple[int, int, int, int]]] = []
    for change in changes(old, new):
        # Two changes share a hunk if their context would meet.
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


def _from_top(root: Path | None) -> str:
    """The way from the top of the repository to the project's root, such as ``lib/``."""
    if root is None:
        return ""
    for folder in (root, *root.parents):
        if (folder / ".git").exists():
            return "".join(f"{name}/" for name in root.relative_to(folder).parts)
    return ""


def _side(path: str, root: Path | None) -> str:
    # In REPO/x, git takes a/x/m.py and b/x/m.py to name x/m.py from the top of the repository.
    # It makes no such guess where the two sides disagree.
    if root and path.startswith(f"{root.name}/") and not (root / ".git").exists():
        return root.name if (root.parent / ".git").exists() else "b"
    return "b"
