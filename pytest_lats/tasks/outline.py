"""What each line of a Python file belongs to, and which names it uses."""

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pytest_lats.errors import LatsError
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Definition, Function, definitions, enclosing, last_name
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.imports import Import, imports_in
from pytest_lats.patch.names import local_variables
from pytest_lats.patch.touched import IMPORT, owners

TOP_LEVEL = ""  # the name of a module's statements that define nothing
_TYPE_HINTS = ("annotation", "returns")


@dataclass(frozen=True)
class Mention:
    """A name that a line reads."""

    name: str
    owner: str | None = None  # for an attribute, the name before the dot; "" if that is no name


class Outline:
    """A file that is not valid Python has an empty outline."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._locals: dict[str, set[str]] = {}
        self._mentions: dict[ast.AST, dict[int, list[Mention]]] = {}

    @cached_property
    def fault(self) -> str | None:
        """Why the file cannot be parsed, if it cannot."""
        try:
            _ = self.file.tree
        except LatsError as error:
            return str(error)
        return None

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        return {} if self.fault else {each.qualname: each for each in definitions(self.file)}

    @cached_property
    def functions(self) -> dict[str, Definition]:
        found = self.definitions.items()
        return {name: each for name, each in found if isinstance(each.node, Function)}

    @cached_property
    def tree(self) -> ast.Module:
        return ast.Module([], []) if self.fault else self.file.tree

    def function_at(self, line: int) -> Definition | None:
        """The innermost function whose body holds the line."""
        return None if self.fault else enclosing(self.file, line)

    def name_at(self, line: int) -> str | None:
        """The innermost definition, constant or field. None for an import or a blank."""
        return self._names.get(line)

    @cached_property
    def lines(self) -> dict[str, list[int]]:
        """Each name's own lines, less those of the names within it."""
        lines = defaultdict(list)
        for line, name in self._names.items():
            lines[name].append(line)
        return dict(lines)

    def mentions(self, line: int) -> Iterator[Mention]:
        """The names that a line reads, less type hints and the variables of its function."""
        function = self.function_at(line)
        for mention in self._mentions_at(line):
            if mention.owner is not None or mention.name not in self._locals_of(function):
                yield mention

    @cached_property
    def all_imports(self) -> list[Import]:
        """Those at the top of the file, and those in its blocks and functions."""
        # ast.walk would also visit every expression, which takes longer than parsing did.
        statements: list[ast.AST] = [self.tree]
        for node in statements:
            for block in ("body", "orelse", "handlers", "finalbody", "cases"):
                statements += getattr(node, block, ())
        return [each for node in statements for each in imports_in(node)]

    @cached_property
    def imports(self) -> dict[str, list[Import]]:
        """By the last name that each gives. ``*`` is such a name."""
        found = defaultdict(list)
        for each in self.all_imports:
            found[each.alias or each.dotted.rpartition(".")[2]].append(each)
        return dict(found)

    @cached_property
    def _names(self) -> dict[int, str]:
        names = enumerate(owners(self.file) if self.tree.body else (), start=1)
        return {line: name for line, name in names if name is not None and name != IMPORT}

    def _mentions_at(self, line: int) -> list[Mention]:
        """Only the function or statement that holds the line is read, since most never run."""
        function = self.function_at(line)
        if function:
            node: ast.AST = function.node
        elif self.name_at(line) is not None:
            node = self.tree.body[bisect_left(self.tree.body, line, key=layout.last_line)]
        else:
            return []
        if node not in self._mentions:
            self._mentions[node] = _mentions_by_line(node)
        return self._mentions[node].get(line, [])

    def _locals_of(self, function: Definition | None) -> set[str]:
        if function is None:
            return set()
        if function.qualname not in self._locals:
            own = local_variables(function.node) if isinstance(function.node, Function) else set()
            self._locals[function.qualname] = own | self._locals_of(function.parent)
        return self._locals[function.qualname]


def _mentions_by_line(top: ast.AST) -> dict[int, list[Mention]]:
    found = defaultdict(list)
    stack = [top]
    while stack:
        node = stack.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            found[node.lineno].append(Mention(node.id))
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            found[layout.last_line(node)].append(Mention(node.attr, last_name(node.value)))
        hints = [getattr(node, field, None) for field in _TYPE_HINTS]
        stack += (child for child in ast.iter_child_nodes(node) if child not in hints)
    return found
