"""Patches that ``git apply`` takes, their inverse, and the joining of two changes to one file."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_lats.errors import LatsError
from pytest_lats.patch.files import changes
from pytest_lats.patch.merge import merge

__all__ = ["diff", "merge", "patched"]

_CONTEXT = 3
_NO_NEWLINE = b"\\ No newline at end of file\n"
_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")


def diff(before: Mapping[str, bytes], after: Mapping[str, bytes], root: Path | None = None) -> str:
    """A patch for the paths in ``after``. Encode it as UTF-8 with ``surrogateescape`` to save it.

    It has no ``diff --git`` lines, with which git would read its paths from the top of the
    repository. Given the project's ``root``, it also applies where that is ``REPO/x`` and holds
    a package ``x``.
    """
    patch = []
    for path, data in sorted(after.items()):
        if before.get(path) != data:
            patch += [b"--- ", _name(f"a/{path}") if path in before else b"/dev/null", b"\n"]
            patch += [b"+++ ", _name(f"{_side(path, root)}/{path}"), b"\n"]
            # An empty new file can only be written as one empty line with no end.
            new = _lines(data) or ([] if path in before else [b""])
            patch += _hunks(_lines(before.get(path, b"")), new)
    return b"".join(patch).decode("utf-8", "surrogateescape")


def patched(before: Mapping[str, bytes], diff: str) -> dict[str, bytes]:
    """The files that a patch from ``diff`` changes. Raises LatsError if it does not fit."""
    after = {}
    for path, is_new, hunks in _files(diff):
        lines, result, done = _lines(before.get(path, b"")), list[bytes](), 0
        for start, old, new in hunks:
            if is_new == (path in before) or start < done or lines[start : start + len(old)] != old:
                raise LatsError(f"The patch does not fit {path} as it is now; search again.")
            result += [*lines[done:start], *new]
            done = start + len(old)
        after[path] = b"".join(result + lines[done:])
    return after


def _lines(data: bytes) -> list[bytes]:
    # To git, only LF ends a line.
    return io.BytesIO(data).readlines()


def _side(path: str, root: Path | None) -> str:
    # In REPO/x, git takes a/x/m.py and b/x/m.py to name x/m.py from the top of the repository.
    # It makes no such guess where the two sides disagree.
    if root and path.startswith(f"{root.name}/") and not (root / ".git").exists():
        return root.name if (root.parent / ".git").exists() else "b"
    return "b"


def _name(path: str) -> bytes:
    name = os.fsencode(path)
    if re.search(rb'["\\\0-\x1f]', name):
        return b'"' + re.sub(rb'["\\\0-\x1f]', lambda m: b"\\%03o" % m[0][0], name) + b'"'
    # The tab tells where a name with spaces ends.
    return name + b"\t" * (b" " in name)


def _path(name: bytes) -> str:
    name = name.removesuffix(b"\n").partition(b"\t")[0]
    if name.startswith(b'"'):
        name = re.sub(rb"\\([0-3][0-7]{2})", lambda m: bytes([int(m[1], 8)]), name[1:-1])
    return os.fsdecode(name).partition("/")[2]


def _hunks(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[bytes]:
    groups: list[list[tuple[int, int, int, int]]] = []
    for change in changes(old, new):
        if not groups or change[0] - groups[-1][-1][1] > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(change)
    for group in groups:
        start = done = max(group[0][0] - _CONTEXT, 0)
        end = min(group[-1][1] + _CONTEXT, len(old))
        new_start, new_end = start + group[0][2] - group[0][0], end + group[-1][3] - group[-1][1]
        yield f"@@ -{_span(start, end)} +{_span(new_start, new_end)} @@\n".encode()
        for a, b, c, d in [*group, (end, end, 0, 0)]:
            for mark, lines in ((b" ", old[done:a]), (b"-", old[a:b]), (b"+", new[c:d])):
                for line in lines:
                    yield mark + line + (b"" if line.endswith(b"\n") else b"\n" + _NO_NEWLINE)
            done = b


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _files(diff: str) -> Iterator[tuple[str, bool, list[tuple[int, list[bytes], list[bytes]]]]]:
    """Each file's path, whether it is new, and each hunk's start, old lines and new lines."""
    lines = _lines(diff.encode("utf-8", "surrogateescape"))[::-1]
    while lines:
        source = lines.pop()
        if not (source.startswith(b"--- ") and lines and lines[-1].startswith(b"+++ ")):
            continue
        path, hunks = _path(lines.pop()[4:]), []
        while lines and (header := _HUNK.match(lines[-1])):
            lines.pop()
            start, removed, added = (int(number) for number in header.groups(b"1"))
            old, new = list[bytes](), list[bytes]()
            while lines and (len(old) < removed or len(new) < added) and lines[-1][:1] in b" +-":
                line = lines.pop()
                if lines and lines[-1].startswith(b"\\"):
                    line = line.removesuffix(b"\n")
                    lines.pop()
                old += [line[1:]] * (line[:1] != b"+")
                new += [line[1:]] * (line[:1] != b"-")
            if (len(old), len(new)) != (removed, added):
                raise LatsError(f"The patch for {path} is damaged; search again.")
            hunks.append((start - bool(removed), old, new))
        if not hunks:
            raise LatsError(f"The patch for {path} is damaged; search again.")
        yield path, source.startswith(b"--- /dev/null"), hunks
