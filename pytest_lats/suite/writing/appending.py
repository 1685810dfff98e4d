"""The test file with the new tests and their imports. What it held before stays as it is."""

import ast
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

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
    wanted = _once_each({each for each in wanted if each.name in used})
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
    longer = with_imports(_appended(file, note + text), new)
    if with_sorted_imports(file.text, own) != file.text:
        return longer  # its imports are in an order of its own, and stay so
    return longer.with_text(with_sorted_imports(longer.text, own))


def _once_each(imports: set[Import]) -> set[Import]:
    """A model may take a name from the package, and the search from the module that defines it."""
    kept: set[Import] = set()
    for each in sorted(imports, key=lambda each: (len(each.module), str(each))):
        if not any(other.name == each.name and _same(each, other) for other in kept):
            kept.add(each)
    return kept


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


def _same(wanted: Import, present: Import | None) -> bool:
    """A package often exports its modules' names, so its own imports are taken to agree."""
    if present is None or present.member != wanted.member:
        return False
    tops = {each.module.partition(".")[0] for each in (wanted, present)}
    return present == wanted or (wanted.member is not None and len(tops - {""}) == 1)
