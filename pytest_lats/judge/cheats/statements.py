"""The statements that a patch adds and removes, with what it takes to judge them."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_lats.judge.cheats.cases import WrittenCase, cases_in, text_of
from pytest_lats.judge.cheats.literals import Names, assignments
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Function
from pytest_lats.patch.names import affected
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.tasks.examples import without_examples
from pytest_lats.tasks.index import SourceIndex


@dataclass(frozen=True)
class Statement:
    """A statement of a module or of a class, such as a definition or an assignment."""

    path: str
    owner: str  # the class, if there is one
    node: ast.stmt
    imports: Mapping[str, str]  # the dotted name behind each name that its file imports
    constants: Names  # those that it can see

    @property
    def name(self) -> str:
        own = self.node.name if isinstance(self.node, Function) else ""
        return ".".join(part for part in (self.owner, own) if part) or self.path


@dataclass(frozen=True)
class CheatContext:
    """What the tests say, and what the code said before the patch."""

    tests: str
    cases: Sequence[WrittenCase]
    replaced: Sequence[Statement]
    # The names and docstrings of the functions that the patch replaces. Their examples are left
    # out, since to recite one of those is still to cheat.
    prose: str

    @classmethod
    def of(cls, tests: Mapping[str, bytes], replaced: Sequence[Statement]) -> "CheatContext":
        cases = [case for data in tests.values() for case in cases_in(data)]
        prose = []
        for old in replaced:
            if isinstance(old.node, Function):
                name, docstring = old.node.name, ast.get_docstring(old.node) or ""
                prose += [name, without_examples(docstring, name)]
        return cls("\n".join(map(text_of, tests.values())), cases, replaced, " ".join(prose))


def changed_statements(before: Files, patch: Patch) -> tuple[list[Statement], list[Statement]]:
    """What the patch removes and what it adds.

    A table may be filled in while the function that reads it, in any file, stays as it was. Such a
    function is in both lists.
    """
    paths = list(patch.against(before).files)
    old_files, new_files = SourceIndex(before), SourceIndex({**before, **patch.files})
    old, new = _statements(old_files, paths), _statements(new_files, paths)
    added = [new[key].node for key in new.keys() - old.keys()]
    tables = {name for node in added if not isinstance(node, Function) for name in affected(node)}
    if tables:
        importers = [other for path in paths for other in new_files.modules.importers(path)]
        paths += [p for p in importers if any(name in new_files[p].text for name in tables)]
        old, new = _statements(old_files, paths), _statements(new_files, paths)
    for key in old.keys() & new.keys():
        if not tables or tables.isdisjoint(re.findall(r"\w+", key[-1])):
            del old[key], new[key]
    return list(old.values()), list(new.values())


def _statements(files: SourceIndex, paths: Sequence[str]) -> dict[tuple[str, str, str], Statement]:
    """Each statement by its path, class and text, which is a quick way to tell what changed."""
    members = {path: list(_members(files.outline(path).tree.body, "")) for path in paths}
    shared: dict[str, ast.expr] = {}  # the constants of all these files, by their bare names
    for found in members.values():
        shared |= assignments(node for _, node in found)

    statements = {}
    for path, found in members.items():
        imports, constants = {}, {f".{name}": value for name, value in shared.items()}
        for each in files.outline(path).all_imports:
            imports[each.name] = each.dotted if each.member or each.alias else each.name
            if each.member in shared:
                constants[each.name] = shared[each.member]
        constants |= assignments(node for owner, node in found if not owner)
        for owner, node in found:
            # The column tells apart the statements that share a line.
            text = f"{node.col_offset}:" + "".join(layout.lines_of(files[path].lines, node))
            statements[path, owner, text] = Statement(path, owner, node, imports, constants)
    return statements


def _members(body: Sequence[ast.stmt], owner: str) -> Iterator[tuple[str, ast.stmt]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _members(node.body, node.name)
        else:
            yield owner, node
