"""Joining the changes that two tasks made to one file, line by line as git does.

A later task starts from the code that the earlier ones left. So this is needed only to show one
task's change alone, and to join the changes that the user picks in a review.
"""

import ast
import codecs

from pytest_lats.patch.files import SourceFile, changes
from pytest_lats.patch.imports import Import, imports_in, with_imports
from pytest_lats.patch.patch import Deleted, Files, Patch
from pytest_lats.patch.touched import IMPORT, lines_by_name

_Replacement = tuple[int, int, list[bytes]]


def merge_patches(before: Files, ours: Patch, theirs: Patch) -> Patch | None:
    """Two patches that were each made against ``before``, as one. None if they conflict."""
    files = dict(ours.files)
    for path, data in theirs.files.items():
        merged = merge(before.get(path, b""), files[path], data) if path in files else data
        if merged is None:
            return None
        files[path] = merged
    return Patch(files)


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both changes to ``base``, with an import that both add only once. None if they conflict."""
    if ours == base:
        return theirs
    if theirs in (base, ours):
        return ours
    if Deleted() in (base, ours, theirs):
        return None
    old, one, other = (SourceFile("merged.py", data) for data in (base, ours, theirs))
    if not (old.parses and one.parses and other.parses):
        return _joined(base, ours, theirs, {})
    if _new_names(old, one) & _new_names(old, other):
        return None  # One definition would hide the other.
    # Their imports are set aside and placed afresh, beside ours.
    imports = _new_imports(old, other)
    data = _joined(base, ours, theirs, imports)
    if data is None or not (file := SourceFile("merged.py", data)).parses:
        return None
    wanted = {each for line in imports.values() for each in line}
    return with_imports(file, wanted - _imports(file)).data


def _imports(file: SourceFile) -> set[Import]:
    return {each for statement in file.tree.body for each in imports_in(statement)}


def _new_imports(base: SourceFile, changed: SourceFile) -> dict[int, list[Import]]:
    """The lines that hold nothing but new imports, by index."""
    old = _imports(base)
    return {
        statement.lineno - 1: found
        for statement in changed.tree.body
        if (found := imports_in(statement)) and old.isdisjoint(found)
        if changed.lines[statement.lineno - 1].strip() == ast.unparse(statement)
    }


def _joined(
    base: bytes, ours: bytes, theirs: bytes, imports: dict[int, list[Import]]
) -> bytes | None:
    newline = SourceFile("merged.py", base or ours).newline
    old, *sides = (_ended(data, newline) for data in (base, ours, theirs))
    edits: list[_Replacement] = [(a, b, sides[0][c:d]) for a, b, c, d in changes(old, sides[0])]
    for a, b, c, d in changes(old, sides[1]):
        added = [sides[1][index] for index in range(c, d) if index not in imports]
        while len(added) < d - c and added and not added[0].strip():
            del added[0]
        if (a, b, added) not in edits:
            edits.append((a, b, added))
    lines, done = list[bytes](), 0
    for start, end, added in sorted(edits, key=lambda edit: edit[:2]):
        if start < done:
            return None
        lines += old[done:start]
        if not old and lines and added and lines[-1].strip():
            lines += [newline] * 2
        lines += added
        done = end
    data = b"".join(lines + old[done:])
    had_end, ours_ends, theirs_ends = (x.endswith((b"\n", b"\r")) for x in (base, ours, theirs))
    # The last newline is one more thing that either side may have changed.
    ends = theirs_ends if ours_ends == had_end else ours_ends
    if not ends:
        data = data.removesuffix(newline)
    return codecs.BOM_UTF8 + data if base.startswith(codecs.BOM_UTF8) else data


def _ended(data: bytes, newline: bytes) -> list[bytes]:
    """Lines that do not depend on being first or last."""
    lines = data.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    return [line if line.endswith((b"\n", b"\r")) else line + newline for line in lines]


def _new_names(base: SourceFile, changed: SourceFile) -> set[str]:
    """What a side adds to the module and to its classes, less imports."""
    return lines_by_name(changed).keys() - lines_by_name(base).keys() - {IMPORT, ""}
