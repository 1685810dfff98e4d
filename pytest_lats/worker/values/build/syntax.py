"""A source file's tree, indexed for questions about its functions."""

import ast
import functools
from collections import defaultdict
from pathlib import Path
from types import CodeType
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef


class ParsedFile:
    def __init__(self, source: bytes) -> None:
        self.tree = ast.parse(source)
        self.parents: dict[ast.AST, ast.AST] = {}
        self._named: dict[str, list[ast.AST]] = defaultdict(list)
        self._reads: dict[ast.AST, dict[str, list[ast.AST]]] = {}
        for node in ast.walk(self.tree):
            self.parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
            if isinstance(node, Function | ast.ClassDef):
                self._named[node.name].append(node)
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                self._note_table(node)

    def _note_table(self, node: ast.Assign | ast.AnnAssign) -> None:
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        at_top = isinstance(self.parents[node], ast.Module | ast.ClassDef)
        if at_top and isinstance(target, ast.Name) and node.value:
            self._named[target.id].append(node.value)

    def named(self, name: str) -> list[ast.AST]:
        """The functions and classes of that name, and the values of such constants."""
        return self._named.get(name, [])

    def function(self, code: CodeType) -> Function | None:
        for node in self.named(code.co_name):
            if isinstance(node, Function):
                first = min(each.lineno for each in (node, *node.decorator_list))
                if first == code.co_firstlineno:
                    return node
        return None

    def around(self, node: ast.AST, kind: Any) -> ast.AST:
        """The nearest node of that kind that holds ``node``, or else the module."""
        while node in self.parents and not isinstance(node, kind):
            node = self.parents[node]
        return node

    def reads(self, scope: ast.AST) -> dict[str, list[ast.AST]]:
        """Where each ``name`` and ``self.name`` is read."""
        if scope not in self._reads:
            found = self._reads[scope] = defaultdict(list)
            for node in ast.walk(scope):
                match node:
                    case ast.Name(name, ast.Load()):
                        found[name].append(node)
                    case ast.Attribute(ast.Name("self"), name, ast.Load()):
                        found[f"self.{name}"].append(node)
        return self._reads[scope]


@functools.cache
def parsed(filename: str) -> ParsedFile | None:
    """None for code with no source, such as a dataclass's ``__init__``."""
    try:
        return ParsedFile(Path(filename).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None
