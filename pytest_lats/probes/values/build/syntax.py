"""The tree of a file that has been imported, indexed for following a value through it."""

import ast
import functools
from collections import defaultdict
from pathlib import Path
from types import CodeType
from typing import Any

from pytest_lats.patch.definitions import Function


class ParsedFile:
    def __init__(self, source: bytes) -> None:
        self.tree = ast.parse(source)
        self.parents: dict[ast.AST, ast.AST] = {}
        self.functions: dict[int, Function] = {}  # by the line of their `def`
        self._named: dict[str, list[ast.AST]] = defaultdict(list)
        for node in ast.walk(self.tree):
            self.parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
            match node:
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                    self.functions[node.lineno] = node
                    self._named[name].append(node)
                case ast.Assign([ast.Name(name), *_], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ) if isinstance(self.parents[node], ast.Module | ast.ClassDef):
                    self._named[name].append(value)

    def named(self, name: str) -> list[ast.AST]:
        """The functions of that name, and the values of such constants."""
        return self._named[name]

    def function(self, code: CodeType) -> Function | None:
        """The code's first line is that of its first decorator, which the next ``def`` follows."""
        following = (line for line in self.functions if line >= code.co_firstlineno)
        node = self.functions.get(min(following, default=0))
        return node if node and node.name == code.co_name else None

    def around(self, node: ast.AST, kind: Any) -> ast.AST:
        """The nearest node of that kind that holds ``node``, or else the module."""
        while node in self.parents and not isinstance(node, kind):
            node = self.parents[node]
        return node

    @staticmethod
    @functools.cache
    def reads(scope: ast.AST) -> dict[str, list[ast.AST]]:
        """Where each ``name`` and ``self.name`` is read."""
        found: dict[str, list[ast.AST]] = defaultdict(list)
        for node in ast.walk(scope):
            match node:
                case ast.Name(name, ast.Load()):
                    found[name].append(node)
                case ast.Attribute(ast.Name("self"), name, ast.Load()):
                    found[f"self.{name}"].append(node)
        return found


@functools.cache
def parsed(filename: str) -> ParsedFile | None:
    """None for code with no source, such as a dataclass's ``__init__``."""
    try:
        return ParsedFile(Path(filename).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None


def literals(*nodes: ast.expr) -> list[Any]:
    """The values of those nodes that are constants, or lists, tuples or sets of them."""
    items = [item for node in nodes for item in getattr(node, "elts", [node])]
    return [item.value for item in items if isinstance(item, ast.Constant)]
