"""The test file with the new tests and their imports. What it held before stays as it is."""

import ast
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from pytest_lats.patch import layout
from pytest_lats.patch.files import SourceFile, parse, split_lines
from pytest_lats.patch.imports import Import, imports_in, with_imports
from pytest_lats.patch.names import is_main_guard, mentioned
from pytest_lats.suite.writing.place import names_in
from pytest_lats.suite.writing.render import WrittenTest
from pytest_lats.suite.writing.ruff import with_sorted_imports

_NOTE = "not named for a docstring only record what the code does today."


def can_import(lines: Iterable[str], names: Mapping[str, Import | None]) -> bool:
    """Whether a file with these ``names`` gives none of the imports another meaning."""
    return all(each.name not in names or _same(each, names[each.name]) for each in _read(lines))


def _read(lines: Iterable[str]) -> set[Import]:
    return {each for line in lines for each in imports_in(parse(line).body[0])}


def with_tests(file: SourceFile, tests: Sequence[WrittenTest], own: Collection[str]) -> SourceFile:
    """``own`` are the project's top-level modules and packages."""
    helpers = dict.fromkeys(helper for test in tests for helper in test.helpers)
    text = "\n\n".join([*helpers, *(test.text for test in tests)])
    used = mentioned([parse(text)])
    wanted = _read({"import pytest", *(line for test in tests for line in test.imports)})
    wanted = {each for each in wanted if each.name in used}
    # pytest would collect an imported `test_connection` or `TestResult` as a test.
    alike = {each for each in wanted if each.name.startswith(("test", "Test")) and each.member}
    wanted = wanted - alike | {replace(each, alias=f"_{each.name}") for each in alike}
    text = _underscored(text, {each.name for each in alike})
    recorded = any(not case.documented for test in tests for case in test.cases)
    noted = recorded and _NOTE.encode() not in file.data
    if not file.data.strip():
        note = f'"""Tests {_NOTE}"""\n\n' if noted else ""
        imports = "".join(f"{each}\n" for each in wanted)
        return file.with_text(with_sorted_imports(f"{note}{imports}\n{text}", own))
    note = f"# From here on, tests {_NOTE}\n" if noted else ""
    bound = names_in(file)
    new = {each for each in wanted if each.name not in bound}
    return _sectioned(_with_names(_appended(file, note + text), new), new, own)


def _appended(file: SourceFile, text: str) -> SourceFile:
    """At the end, or before a ``__main__`` guard there, which would run the file without them."""
    place = len(file.lines)
    if guard := next(filter(is_main_guard, file.tree.body), None):
        place, text = layout.above(file.lines, guard), f"{text}\n\n"
    blank = sum(1 for _ in takewhile(str.isspace, reversed(file.lines[:place])))
    return file.with_lines(place, place, ["\n" * max(0, 2 - blank) + text])


def _underscored(text: str, names: set[str]) -> str:
    rows = [row.encode() for row in split_lines(text)]
    found = (n for n in ast.walk(parse(text)) if isinstance(n, ast.Name) and n.id in names)
    for line, column in sorted(((n.lineno - 1, n.col_offset) for n in found), reverse=True):
        rows[line] = rows[line][:column] + b"_" + rows[line][column:]
    return b"".join(rows).decode()


def _section(found: Import, own: Collection[str]) -> int:
    is_own = found.module.partition(".")[0] in (*own, "")
    return 9 if is_own and not found.is_standard else found.order[0]


def _sectioned(file: SourceFile, new: set[Import], own: Collection[str]) -> SourceFile:
    """With a blank line where a new import meets one of another section, as isort has it."""
    for above, below in reversed(list(pairwise(file.tree.body))):
        first, second = imports_in(above), imports_in(below)
        touching = first and second and above.end_lineno == below.lineno - 1
        ours = new >= set(first) or new >= set(second)
        if touching and ours and _section(first[0], own) != _section(second[0], own):
            file = file.with_lines(below.lineno - 1, below.lineno - 1, ["\n"])
    return file


def _same(wanted: Import, present: Import | None) -> bool:
    """A package often exports its modules' names, so its own imports are taken to agree."""
    if present is None or present.member != wanted.member:
        return False
    tops = {each.module.partition(".")[0] for each in (wanted, present)}
    return present == wanted or (wanted.member is not None and len(tops - {""}) == 1)


def _with_names(file: SourceFile, wanted: set[Import]) -> SourceFile:
    """Names join a plain ``from`` import of their module. The rest get a statement each."""
    for statement in reversed(file.tree.body):
        present = imports_in(statement) if isinstance(statement, ast.ImportFrom) else []
        joining = {e for e in wanted if e.member and present and e.module == present[0].module}
        first, last = statement.lineno - 1, statement.end_lineno or statement.lineno
        if joining and not set("#;*") & set("".join(file.lines[first:last])):
            lines = "".join(f"{each}\n" for each in (*present, *joining))
            file = file.with_lines(first, last, [with_sorted_imports(lines, ())])
            wanted -= joining
    return with_imports(file, wanted)
