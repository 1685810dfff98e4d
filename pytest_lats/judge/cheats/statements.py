"""The statements that a patch adds and removes, with what it takes to judge them."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_lats.judge.cheats.cases import Names, WrittenCase, assignments, cases_in
from pytest_lats.patch.definitions import Function, last_name
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.patch import Files, Patch


@dataclass(frozen=True)
class Statement:
    """A statement of a module or of a class, such as a definition or an assignment."""

    path: str
    owner: str  # the class, if there is one
    node: ast.stmt
    imports: Mapping[str, str]  # the dotted name behind each name that its file imports
    constants: Names  # that it can see; one that is read as an attribute begins with a dot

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
    prose: str  # the names and docstrings of the functions that the patch replaces

    @classmethod
    def of(cls, tests: Mapping[str, bytes], replaced: Sequence[Statement]) -> "CheatContext":
        files = (SourceFile(path, data) for path, data in tests.items())
        texts = [f.text if f.parses else f.data.decode(errors="replace") for f in files]
        cases = [case for text in texts for case in cases_in(text)]
        prose = " ".join(_prose(old.node) for old in replaced if isinstance(old.node, Function))
        return cls("\n".join(texts), cases, replaced, prose)


def changed_statements(before: Files, patch: Patch) -> tuple[list[Statement], list[Statement]]:
    """What the patch removes and what it adds.

    A table may be filled in while the function that reads it, in any file, stays as it was. Such a
    function is in both lists.
    """
    paths = [path for path in patch.against(before).files if path.endswith(".py")]
    after = {**before, **patch.files}
    old, new = _statements(before, paths), _statements(after, paths)
    added = [statement for key, statement in new.items() if key not in old]
    tables = {name for statement in added for name in _assigned(statement.node)}
    if not tables:
        return [statement for key, statement in old.items() if key not in new], added

    mention = re.compile(rf"\b(?:{'|'.join(map(re.escape, tables))})\b")
    modules = [re.sub(r"(/__init__)?\.py$", "", path).rpartition("/")[2] for path in paths]
    for path, data in before.items():
        text = data.decode(errors="replace") if path.endswith(".py") and path not in paths else ""
        if any(module in text for module in modules) and mention.search(text):
            paths.append(path)
    old, new = _statements(before, paths), _statements(after, paths)
    readers = {key for key in old.keys() & new.keys() if mention.search(key[-1])}
    return (
        [statement for key, statement in old.items() if key not in new or key in readers],
        [statement for key, statement in new.items() if key not in old or key in readers],
    )


def _statements(files: Files, paths: Sequence[str]) -> dict[tuple[str, str, str], Statement]:
    """Each statement by its path, class and text, which is a quick way to tell what changed."""
    sources = [SourceFile(path, files.get(path, b"")) for path in paths]
    members = {file: list(_members(file.tree)) for file in sources if file.parses}
    shared: dict[str, ast.expr] = {}
    for found in members.values():
        shared |= assignments(node for _, node in found)
    attributes = {f".{name}": value for name, value in shared.items()}

    statements = {}
    for file, found in members.items():
        imports = _imported_names(file.tree)
        origins = {name: dotted.rpartition(".")[2] for name, dotted in imports.items()}
        imported = {name: shared[origin] for name, origin in origins.items() if origin in shared}
        own = assignments(node for owner, node in found if not owner)
        constants = attributes | imported | own
        for owner, node in found:
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            text = f"{node.col_offset}:" + "".join(file.lines[first - 1 : node.end_lineno])
            statements[file.path, owner, text] = Statement(
                file.path, owner, node, imports, constants
            )
    return statements


def _members(tree: ast.Module) -> Iterator[tuple[str, ast.stmt]]:
    stack = [("", node) for node in reversed(tree.body)]
    while stack:
        owner, node = stack.pop()
        if isinstance(node, ast.ClassDef):
            stack += [(node.name, member) for member in reversed(node.body)]
        else:
            yield owner, node


def _assigned(node: ast.stmt) -> Iterator[str]:
    """The name that a statement sets, or whose table it adds to."""
    match node:
        case ast.Assign([target]) | ast.AnnAssign(target) | ast.AugAssign(target):
            name = last_name(target)
        case ast.Expr(ast.Call(ast.Attribute(target, "update"))):
            name = last_name(target)
        case _:
            name = ""
    if name:
        yield name


def _imported_names(tree: ast.AST) -> dict[str, str]:
    found = {}
    for each in (each for node in ast.walk(tree) for each in imports_in(node)):
        found[each.name] = each.dotted if each.member or each.alias else each.name
    return found


def _prose(function: Function) -> str:
    """The name and the docstring, less the examples: to repeat one of those is still to cheat."""
    text = re.sub(r"(?m)^\s*>>>.*(\n\s*\S.*)?", "", ast.get_docstring(function) or "")
    example = rf"\b{re.escape(function.name)} ?\(|^\W*(input|output|for \w+ ?=)"
    lines = [line for line in text.splitlines() if not re.search(example, line, re.IGNORECASE)]
    return " ".join([function.name, *lines])
