"""Smaller versions of a patch, to find the parts of it that the tests do not need."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_lats.errors import LatsError, Rejected
from pytest_lats.patch.files import SourceFile, changes, check_compiles
from pytest_lats.patch.patch import Files, Patch


@dataclass(frozen=True)
class _Undo:
    """``lines`` take the place of ``start:end`` in the patched file."""

    path: str
    start: int
    end: int
    lines: list[str]

    @property
    def size(self) -> int:
        return self.end - self.start + len(self.lines)


def smaller(before: Files, patch: Patch) -> Iterator[Patch]:
    """The patch without one file, then without one hunk, then without one line; largest first.

    Each variant has fewer changed lines, none is empty, and the file that differs compiles.
    """
    if isinstance(before, SourceFile):  # until the fill job passes patches
        path = before.path
        variants = smaller({path: before.data}, Patch({path: patch.data}))  # type: ignore[attr-defined]
        yield from (SourceFile(path, variant.files[path]) for variant in variants)  # type: ignore[misc]
        return
    files = patch.against(before).files
    sizes = {path: _distance(before.get(path, b""), data) for path, data in files.items()}
    if len(files) > 1:
        for dropped in sorted(files, key=sizes.__getitem__, reverse=True):
            yield Patch({path: data for path, data in files.items() if path != dropped})

    old = {path: SourceFile(path, before.get(path, b"")) for path in files}
    new = {path: SourceFile(path, data) for path, data in files.items()}
    seen = {(file.path, file.data) for file in (*old.values(), *new.values())}
    for undo in _undos(old, new):
        data = _undone(old[undo.path], new[undo.path], undo)
        if data is None or (undo.path, data) in seen:
            continue
        seen.add((undo.path, data))
        if _distance(old[undo.path].data, data) < sizes[undo.path]:
            yield Patch({**files, undo.path: data})


def _distance(old: bytes, new: bytes) -> int:
    found = changes(old.splitlines(keepends=True), new.splitlines(keepends=True))
    return sum(b - a + d - c for a, b, c, d in found)


def _undos(old: dict[str, SourceFile], new: dict[str, SourceFile]) -> Iterator[_Undo]:
    hunks: list[_Undo] = []
    for path in new:
        try:
            was, now = old[path].lines, new[path].lines
        except LatsError:
            continue  # A file that is no text goes whole or not at all.
        hunks += [_Undo(path, c, d, was[a:b]) for a, b, c, d in changes(was, now)]
    yield from sorted(hunks, key=lambda undo: undo.size, reverse=True)
    lines = [undo for hunk in hunks for undo in _single_lines(hunk, new[hunk.path])]
    yield from sorted(lines, key=lambda undo: undo.size, reverse=True)


def _single_lines(hunk: _Undo, file: SourceFile) -> Iterator[_Undo]:
    """Ways to undo one line: change it back, drop an added one, or restore a removed one."""
    old, new = hunk.lines, file.lines[hunk.start : hunk.end]
    for index, line in enumerate(new):
        if not line.strip():
            continue
        at = hunk.start + index
        if len(old) == len(new):
            yield _Undo(hunk.path, at, at + 1, [old[index]])
        for was in difflib.get_close_matches(line, old, n=1):
            yield _Undo(hunk.path, at, at + 1, [was])
        if len(new) > len(old):
            yield _Undo(hunk.path, at, at + 1, [])
    for index, line in enumerate(old):
        if line.strip() and len(old) > len(new):
            for place in sorted({min(index, len(new)), max(len(new) - len(old) + index + 1, 0)}):
                yield _Undo(hunk.path, hunk.start + place, hunk.start + place, [line])


def _undone(old: SourceFile, new: SourceFile, undo: _Undo) -> bytes | None:
    rows = [*new.lines[: undo.start], *undo.lines, *new.lines[undo.end :]]
    text = "".join([*(row.removesuffix("\n") + "\n" for row in rows[:-1]), *rows[-1:]])
    try:
        if new.is_python:
            check_compiles(text)
        # Restored lines get their own bytes back.
        return (old if old.data else new).with_text(text).data
    except (SyntaxError, Rejected):
        return None
