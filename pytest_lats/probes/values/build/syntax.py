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
        self._reads: dict[ast.AST, dict[str, list[ast.AST]]] = {}

    @functools.cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        found, nodes = {}, list[ast.AST]([self.tree])
        for node in nodes:  # which grows
            for child in ast.iter_child_nodes(node):
                found[child] = node
                nodes.append(child)
        return found

    @functools.cached_property
    def _named(self) -> dict[str, list[ast.AST]]:
        found: dict[str, list[ast.AST]] = defaultdict(list)
        for node, parent in self.parents.items():
            if isinstance(node, Function | ast.ClassDef):
                found[node.name].append(node)
            elif isinstance(parent, ast.Module | ast.ClassDef):
                match node:
                    case ast.Assign([ast.Name(name), *_], value) | ast.AnnAssign(
                        ast.Name(name), _, ast.expr() as value
                    ):
                        found[name].append(value)
        return found

    @functools.cached_property
    def functions(self) -> dict[int, Function]:
        """By the line of their ``def``."""
        return {node.lineno: node for node in self.parents if isinstance(node, Function)}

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
def parsed(filename: str, containing: bytes = b"") -> ParsedFile | None:
    """None for code with no source, such as a dataclass's ``__init__``, or without those bytes."""
    try:
        source = Path(filename).read_bytes()
        return _parsed(source) if containing in source else None
    except (OSError, SyntaxError, ValueError):
        return None


_parsed = functools.cache(ParsedFile)
