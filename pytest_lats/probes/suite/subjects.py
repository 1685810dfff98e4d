"""A function, method or constructor that is to get tests, as it exists in the running module."""

import ast
import functools
import inspect
import operator
from dataclasses import dataclass
from typing import Any

from pytest_lats.patch.definitions import Function
from pytest_lats.probes.suite.running.module import ModuleUnderTest
from pytest_lats.probes.values.build.clues import InputClues, clues_in
from pytest_lats.probes.values.build.syntax import ParsedFile, parsed


@dataclass(frozen=True, eq=False)
class Subject:
    module: ModuleUnderTest
    name: str  # such as `Cart.add`; a class stands for its constructor
    lines: tuple[int, ...]  # of its `def`s: a constructor may have several

    @functools.cached_property
    def file(self) -> ParsedFile:
        file = parsed(self.module.filename)
        assert file
        return file

    @functools.cached_property
    def functions(self) -> list[Function]:
        return [self.file.functions[line] for line in self.lines]

    @property
    def path(self) -> str:
        return self.name.removesuffix(".setter").removesuffix(".deleter")

    @functools.cached_property
    def owner(self) -> type | None:
        owner = self.path.rpartition(".")[0]
        return operator.attrgetter(owner)(self.module.module) if owner else None

    @functools.cached_property
    def member(self) -> Any:
        """The function or class, or for a member of a class, what the class holds."""
        holder = self.owner or self.module.module
        return inspect.getattr_static(holder, self.path.rpartition(".")[2])

    @functools.cached_property
    def clues(self) -> InputClues:
        return clues_in(self.file, self.functions)

    @functools.cached_property
    def docstring(self) -> str:
        return "\n".join(ast.get_docstring(function) or "" for function in self.functions)

    @functools.cached_property
    def _nodes(self) -> list[ast.AST]:
        return [node for function in self.functions for node in ast.walk(function)]

    @functools.cached_property
    def returns(self) -> bool:
        """Whether any ``return`` has a value."""
        return any(isinstance(node, ast.Return) and node.value for node in self._nodes)

    @functools.cached_property
    def raise_lines(self) -> set[str]:
        return {str(node.lineno) for node in self._nodes if isinstance(node, ast.Raise)}

    @property
    def can_raise(self) -> bool:
        return bool(self.raise_lines)

    @functools.cached_property
    def parameters(self) -> list[str]:
        """Those that a call fills by place."""
        given = self.functions[0].args
        names = (each.arg for each in (*given.posonlyargs, *given.args))
        return [name for name in names if name not in ("self", "cls")]

    @property
    def lacks_hints(self) -> bool:
        parameters = (node for node in self._nodes if isinstance(node, ast.arg))
        return any(not p.annotation and p.arg not in ("self", "cls") for p in parameters)
