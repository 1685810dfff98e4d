"""Find the values that are set at import: constants, tables, class fields and defaults."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field

from pytest_lats.patch.definitions import Definition, Function
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.target import Target
from pytest_lats.proposers.small_edits.operators.scope import defaults
from pytest_lats.proposers.small_edits.operators.site import Check
from pytest_lats.proposers.small_edits.program import ParsedFiles

_ASSIGNED = re.compile(rb"^[ \t]*(\w+)[ \t]*[:=]", re.MULTILINE)
_NAMESAKES = 3  # files in which one name is looked up


@dataclass(frozen=True, eq=False)
class Constant:
    target: Target
    file: SourceFile
    statement: ast.stmt = field(repr=False)  # the assignment, or a function less its body
    values: tuple[ast.expr, ...] = field(repr=False)


def defaults_of(file: SourceFile, definition: Definition) -> list[Constant]:
    if not isinstance(definition.node, Function):
        return []
    signature = copy(definition.node)
    signature.body = []
    values = tuple(value for _, value in defaults(signature.args))
    target = Target(file.path, definition.qualname)
    return [Constant(target, file, signature, values)] if values else []


class Constants:
    """Looks a constant up by its name, in the file that uses it and then in ``paths``.

    No import is resolved: a namesake only costs a few runs, which then rule it out.
    """

    def __init__(self, files: ParsedFiles, paths: Sequence[str], check: Check) -> None:
        self._files, self._check = files, check
        self._by_file: dict[str, dict[str, list[Constant]]] = {}
        self._imports: dict[str, dict[str, str]] = {}
        self._paths: defaultdict[str, list[str]] = defaultdict(list)  # that may assign a name
        for path in paths:
            check()
            for name in set(_ASSIGNED.findall(files.data(path).removeprefix(b"\xef\xbb\xbf"))):
                self._paths[name.decode()].append(path)

    def within(self, target: Target) -> list[Constant]:
        found = (each for group in self._of_file(target.path).values() for each in group)
        return [each for each in found if each.target.within(target)]

    def named(self, name: str, path: str = "") -> list[Constant]:
        """The constants and fields of this name: those of ``path``, or else of other files."""
        if own := self._of_file(path).get(name):
            return own
        groups = (self._of_file(each).get(name) for each in self._paths.get(name, ()))
        return [each for group in [*filter(None, groups)][:_NAMESAKES] for each in group]

    def used_by(self, path: str, nodes: Iterable[ast.AST]) -> list[Constant]:
        """The constants that these nodes of a file read."""
        own, imported = self._of_file(path), self._imported(path)
        found: list[Constant] = []
        for node in nodes:
            match node:
                case ast.Name(name, ast.Load()) if name in own:
                    found += own[name]
                case ast.Name(name, ast.Load()) if name in imported:
                    found += self.named(imported[name])
                case ast.Name(name, ast.Load()) if "*" in imported:
                    found += self.named(name)
                case ast.Attribute(ast.Name(owner), name, ast.Load()) if owner in imported:
                    found += self.named(name)
                case ast.Attribute(_, name, ast.Load()):
                    found += self.named(name, path)
        return list(dict.fromkeys(found))

    def _of_file(self, path: str) -> dict[str, list[Constant]]:
        if path not in self._by_file:
            self._check()
            by_name = defaultdict(list)
            if file := self._files.get(path):
                for constant in _assignments(file):
                    by_name[constant.target.name].append(constant)
            self._by_file[path] = dict(by_name)
        return self._by_file[path]

    def _imported(self, path: str) -> dict[str, str]:
        """Each name that the file imports anywhere, with its name where it comes from."""
        if path not in self._imports:
            file = self._files.get(path)
            statements = _statements(file.tree, into_functions=True) if file else ()
            self._imports[path] = {
                each.name: each.member or each.module
                for statement, _ in statements
                for each in imports_in(statement)
            }
        return self._imports[path]


def _assignments(file: SourceFile) -> Iterator[Constant]:
    for statement, prefix in _statements(file.tree, into_functions=False):
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                pairs = list(zip(targets, values, strict=False))
            case ast.Assign(targets, value):
                pairs = [(target, value) for target in targets]
            case ast.AnnAssign(target, _, ast.expr() as value):
                pairs = [(target, value)]
            case _:
                continue
        for assigned, value in pairs:
            if isinstance(assigned, ast.Subscript):  # TABLE["key"] = value
                assigned = assigned.value
            if isinstance(assigned, ast.Name) and not assigned.id.startswith("__"):
                yield Constant(Target(file.path, prefix + assigned.id), file, statement, (value,))


def _statements(tree: ast.Module, *, into_functions: bool) -> Iterator[tuple[ast.stmt, str]]:
    """Each statement in the order of the source, with the classes around it, as in ``A.B.``."""
    stack: list[tuple[ast.AST, str]] = [(tree, "")]
    while stack:
        node, prefix = stack.pop()
        if isinstance(node, ast.stmt):
            yield node, prefix
        if isinstance(node, ast.ClassDef):
            prefix += f"{node.name}."
        if into_functions or not isinstance(node, Function):
            children = [
                each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr)
            ]
            stack += [(each, prefix) for each in reversed(children)]
