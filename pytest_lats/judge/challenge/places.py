"""What a patch changes, as places that a call can be seen to reach.

The two versions of a file are compared statement by statement, so that layout and comments make no
difference. A change in a function is reached when one of its lines runs. Any other change sets a
name, and is reached by code that reads that name, or one that the module works out from it.
"""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_lats.patch.definitions import Function, last_name
from pytest_lats.patch.files import SourceFile, changes
from pytest_lats.patch.names import mentioned, walk
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.probes.challenge.messages import ChangedPlace

# Constants of the changed functions become arguments, which takes inputs into each of their
# branches, the old ones too. Each gives a few inputs, of some forty at the edges.
_MOST_CONSTANTS = 12
_LONGEST_CONSTANT = 20  # characters; a longer string is a message
_LARGEST_CONSTANT = 10**6  # as an argument, a larger one may mean as many steps
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")

Statements = tuple[tuple[str, range], ...]  # the path and the lines of each


@dataclass(frozen=True)
class ChangedCode:
    places: tuple[ChangedPlace, ...]
    constants: tuple[int | float | str, ...]  # in the changed functions, before and after
    statements: Statements  # the new ones that run in a function
    outside_functions: Statements  # and those that run at import
    lost_decorator: frozenset[str]  # the functions that did


@dataclass(frozen=True)
class _Step:
    """A simple statement, or the head of a compound one."""

    owner: str  # the outermost function around it, or else the class
    function: Function | None
    node: ast.AST
    parts: tuple[ast.AST, ...]  # its own expressions
    depth: int

    @property
    def key(self) -> tuple[object, ...]:
        named = getattr(self.node, "name", "")
        return self.owner, self.depth, type(self.node), named, *map(ast.dump, self.parts)

    @property
    def is_traced(self) -> bool:
        """Whether it is in a function's body, and does something that a tracer can see."""
        if isinstance(self.node, ast.AnnAssign) and self.node.value is None:
            return False
        is_silent = isinstance(self.node, Function | ast.Global | ast.Nonlocal)
        return self.function is not None and not is_silent

    @property
    def lines(self) -> range:
        """Those that run when it does. A function's signature counts as its first statements."""
        node = self.node
        if isinstance(node, Function):
            return range(node.body[0].lineno, node.body[:2][-1].lineno + 1)
        placed = [n for n in walk(self.parts) if isinstance(n, ast.expr)]
        first = getattr(node, "lineno", min((n.lineno for n in placed), default=0))
        return range(first, max([first, *(n.end_lineno or 0 for n in placed)]) + 1)


def changed_code(before: Files, patch: Patch) -> ChangedCode:
    """Comments, docstrings, layout and imports are no change here."""
    places: list[ChangedPlace] = []
    statements: list[tuple[str, range]] = []
    outside: list[tuple[str, range]] = []
    changed: list[_Step] = []
    lost: set[str] = set()
    for path, data in patch.against(before).files.items():
        if not path.endswith(".py"):
            places.append(ChangedPlace(path, path))
            continue
        old, new = (_steps(SourceFile(path, each)) for each in (before.get(path, b""), data))
        added, removed = _difference(old, new)
        places += _places(path, added, removed, new)
        statements += [(path, step.lines) for step in added if step.is_traced]
        outside += [(path, step.lines) for step in added if not step.function]
        changed += [*added, *removed]
        lost.update(function for function, _ in _decorators(old) - _decorators(new))
    functions = dict.fromkeys(step.function for step in changed if step.function)
    # The changed statements first, then the rest of their functions.
    nodes = [*(part for step in changed for part in step.parts), *functions]
    constants = dict.fromkeys(value for node in nodes for value in _constants(node))
    most = tuple(constants)[:_MOST_CONSTANTS]
    return ChangedCode(tuple(places), most, tuple(statements), tuple(outside), frozenset(lost))


def _decorators(steps: Sequence[_Step]) -> set[tuple[str, str]]:
    """Each outermost function's name, with that of each of its decorators."""
    heads = ((step.owner, step.function) for step in steps if step.node is step.function)
    return {(name, last_name(it)) for name, node in heads if node for it in node.decorator_list}


def _steps(file: SourceFile) -> list[_Step]:
    steps = []
    body = file.tree.body if file.parses else []
    stack: list[tuple[ast.AST, str, Function | None, int]] = [(n, "", None, 0) for n in body[::-1]]
    while stack:
        node, owner, function, depth = stack.pop()
        if _is_docstring(node) or isinstance(node, ast.Import | ast.ImportFrom):
            continue
        if function is None and isinstance(node, Function | ast.ClassDef):
            owner = f"{owner}.{node.name}".removeprefix(".")
            if "setter" in map(last_name, node.decorator_list):
                owner += ".setter"
            function = node if isinstance(node, Function) else None
        inner = [child for block in _BLOCKS for child in getattr(node, block, ())]
        blocks = set(inner)
        parts = tuple(child for child in ast.iter_child_nodes(node) if child not in blocks)
        steps.append(_Step(owner, function, node, parts, depth))
        stack += [(child, owner, function, depth + 1) for child in reversed(inner)]
    return steps


def _difference(old: Sequence[_Step], new: Sequence[_Step]) -> tuple[list[_Step], list[_Step]]:
    """The new steps and the lost ones. The neighbours of a gap in a function count as new."""
    added: list[_Step] = []
    removed: list[_Step] = []
    for a, b, c, d in changes([step.key for step in old], [step.key for step in new]):
        removed += old[a:b]
        added += new[c:d]
        emptied = {step.owner for step in old[a:b] if step.function}
        emptied -= {step.owner for step in new[c:d]}
        added += [step for step in new[max(c - 1, 0) : d + 1] if step.owner in emptied]
    return added, removed


def _places(
    path: str, added: Sequence[_Step], removed: Sequence[_Step], whole: Sequence[_Step]
) -> Iterator[ChangedPlace]:
    lines: dict[str, set[int]] = {}
    for step in added:
        if step.function:
            lines.setdefault(step.owner, set()).update(step.lines)
    yield from (ChangedPlace(path, owner, frozenset(own)) for owner, own in lines.items())

    assignments = [step for step in whole if not step.function and _name_set_by(step.node)]
    found = {}
    for step in (*added, *removed):
        if not step.function and (name := _name_set_by(step.node)):
            found[f"{step.owner}.{name}".removeprefix(".")] = name
    for qualname, name in found.items():
        derived = {name}
        for step in assignments:  # in the order in which they run
            if derived & mentioned(step.parts):
                derived.add(_name_set_by(step.node))
        yield ChangedPlace(path, qualname, read_as=frozenset(derived))


def _name_set_by(node: ast.AST) -> str:
    match node:
        case ast.Assign([ast.Tuple([target, *_]) | target, *_]):
            return last_name(target)
        case ast.AnnAssign(target) | ast.AugAssign(target):
            return last_name(target)
        case ast.Expr(ast.Call(ast.Attribute(target) | target)):
            return last_name(target)
    return ""


def _constants(top: ast.AST) -> Iterator[int | float | str]:
    """Short numbers and strings, but no docstring or message."""
    stack = [top]
    while stack:
        node = stack.pop()
        match node:
            case ast.Constant(str(text)) if 0 < len(text) < _LONGEST_CONSTANT:
                yield text
            case ast.Constant(int(number) | float(number)) if 1 < number <= _LARGEST_CONSTANT:
                yield number
        if not isinstance(node, ast.Raise) and not _is_docstring(node):
            stack += reversed(list(ast.iter_child_nodes(node)))


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
