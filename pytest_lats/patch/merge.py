"""Joining the changes that two independent tasks made to one file."""

import ast
import codecs
from collections.abc import Sequence

from pytest_lats.errors import LatsError
from pytest_lats.patch import layout
from pytest_lats.patch.files import SourceFile, changes
from pytest_lats.patch.imports import Import, imports_in, with_imports
from pytest_lats.patch.names import bound
from pytest_lats.patch.patch import Deleted, Files, Patch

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
    """Both changes to ``base``, with what both add only once. None if they conflict."""
    if ours == base:
        return theirs
    if theirs in (base, ours):
        return ours
    if Deleted() in (base, ours, theirs):
        return None
    files = [SourceFile("merged.py", data) for data in (base, ours, theirs)]
    try:
        trees = [file.tree for file in files]
    except LatsError:
        return _joined(base, ours, theirs, {})
    # Their imports are set aside and placed afresh, beside ours.
    imports = _new_imports(files[0], files[2])
    if (data := _joined(base, ours, theirs, imports)) is None:
        return None
    try:
        file = _without_repeats(SourceFile("merged.py", data), trees)
        wanted = {each for line in imports.values() for each in line}
        return with_imports(file, wanted - _imports(file)).data if file else None
    except LatsError:
        return None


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


def _without_repeats(file: SourceFile, trees: Sequence[ast.Module]) -> SourceFile | None:
    """Drops the second copy of a helper that both sides added. None if the two differ."""
    base, ours, theirs = map(_named, trees)
    repeats: list[ast.stmt] = []
    for name, statements in _named(file.tree).items():
        if name in ours and name in theirs and name not in base:
            if [*map(ast.dump, ours[name])] != [*map(ast.dump, theirs[name])]:
                return None
            repeats += statements[len(ours[name]) :]
    dropped: set[int] = set()
    for statement in repeats:
        start, end = layout.first_line(file.lines, statement) - 1, layout.last_line(statement)
        # A helper came with the blank lines that part it from its user; a method, from the last.
        while not statement.col_offset and file.lines[end : end + 1] == ["\n"]:
            end += 1
        while end == layout.last_line(statement) and file.lines[start - 1 : start] == ["\n"]:
            start -= 1
        dropped.update(range(start, end))
    return file.with_text("".join(row for at, row in enumerate(file.lines) if at not in dropped))


def _named(tree: ast.Module) -> dict[tuple[str, str], list[ast.stmt]]:
    """The statements that define each name of the module and of its classes."""
    found: dict[tuple[str, str], list[ast.stmt]] = {}
    classes = [(each.name, each.body) for each in tree.body if isinstance(each, ast.ClassDef)]
    for scope, body in [("", tree.body), *classes]:
        for statement in body:
            if imports_in(statement):
                continue
            for name in bound(statement):
                found.setdefault((scope, name), []).append(statement)
    return found
