"""The functions, methods and classes of a file, each under a unique name."""

import ast
import tokenize
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from pytest_lats.patch import layout
from pytest_lats.patch.files import SourceFile

Function = ast.FunctionDef | ast.AsyncFunctionDef
Node = Function | ast.ClassDef

ACCESSORS = ("setter", "getter", "deleter")


@dataclass(frozen=True)
class Definition:
    """``first`` and ``last`` are line numbers, and include the decorators.

    Names look like ``f``, ``C.m``, ``outer.inner``, ``C.x.setter``, and ``f#2`` for a repeat.
    """

    qualname: str
    node: Node = field(repr=False)
    first: int
    last: int
    parent: "Definition | None" = field(repr=False)
    typing_only: bool = False


# Keyed by the tree, so that an entry lives exactly as long as its file.
_FOUND: WeakKeyDictionary[ast.Module, dict[str, Definition]] = WeakKeyDictionary()
_BODIES: WeakKeyDictionary[ast.Module, dict[int, Definition]] = WeakKeyDictionary()


def definitions(file: SourceFile) -> list[Definition]:
    """Every definition but ``@overload`` signatures, in the order of the source."""
    return list(_by_name(file).values())


def find(file: SourceFile, qualname: str) -> Definition | None:
    return _by_name(file).get(qualname)


def enclosing(file: SourceFile, line: int) -> Definition | None:
    """The innermost function whose body holds the line."""
    if file.tree not in _BODIES:
        bodies: dict[int, Definition] = {}
        for each in definitions(file):  # An inner function comes after its outer one.
            if isinstance(each.node, Function):
                first = layout.first_line(file.lines, each.node.body[0])
                bodies.update(dict.fromkeys(range(first, each.last + 1), each))
        _BODIES[file.tree] = bodies
    return _BODIES[file.tree].get(line)


def source_of(file: SourceFile, definition: Definition) -> str:
    """The definition's text, moved to the left margin."""
    return layout.at_margin(file.lines[definition.first - 1 : definition.last])


def header_of(file: SourceFile, definition: Definition) -> str:
    """The decorators, the signature and the docstring, moved to the left margin."""
    node = definition.node
    if has_docstring(node):
        return layout.at_margin(file.lines[definition.first - 1 : layout.last_line(node.body[0])])
    lines = file.lines[definition.first - 1 : signature_end(file, node)]
    if signature := layout.before(file.lines, node.body[0]).rstrip():
        lines[-1] = signature  # The body is on the same line.
    return layout.at_margin(lines)


def signature_end(file: SourceFile, node: Node) -> int:
    """The last line of the ``def`` or ``class`` statement's own logical line."""
    found = layout.tokens(file.lines[node.lineno - 1 : node.body[0].lineno])
    ends = (token.start[0] + node.lineno - 1 for token in found if token.type == tokenize.NEWLINE)
    return next(ends, node.body[0].lineno)


def has_docstring(node: Node | ast.Module) -> bool:
    return ast.get_docstring(node, clean=False) is not None


def code_of(node: Node | ast.Module) -> list[ast.stmt]:
    """The body, less any docstring."""
    return node.body[1:] if has_docstring(node) else node.body


def parameters_of(function: Function) -> list[ast.arg]:
    """Of every kind, in the order of the signature."""
    args = function.args
    every = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [arg for arg in every if arg]


def is_stub(definition: Definition) -> bool:
    """Whether this is a function left to be written, and not one that is meant to be empty."""
    node, parent = definition.node, definition.parent
    bases = parent.node.bases if parent and isinstance(parent.node, ast.ClassDef) else []
    return (
        isinstance(node, Function)
        and is_empty(node)
        and not definition.typing_only
        and not any(last_name(each).startswith("abstract") for each in node.decorator_list)
        and not any(last_name(base) == "Protocol" for base in bases)
    )


def is_empty(node: Node) -> bool:
    """Whether all after any docstring is ``...``, ``pass`` or ``raise NotImplementedError``."""
    return all(map(is_placeholder, code_of(node)))


def is_placeholder(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant(value)):
            return value is Ellipsis
        case ast.Raise(ast.expr() as raised):
            return last_name(raised) in ("NotImplementedError", "NotImplemented")
    return isinstance(statement, ast.Pass)


def last_name(expression: ast.expr) -> str:
    """``b`` for each of ``b``, ``a.b``, ``a.b()`` and ``a.b[T]``."""
    match expression:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
        case ast.Call(inner) | ast.Subscript(inner):
            return last_name(inner)
    return ""


def _by_name(file: SourceFile) -> dict[str, Definition]:
    if file.tree not in _FOUND:
        found = _walk(file, file.tree, None, Counter(), typing_only=False)
        _FOUND[file.tree] = {definition.qualname: definition for definition in found}
    return _FOUND[file.tree]


def _walk(
    file: SourceFile, top: ast.AST, parent: Definition | None, seen: Counter[str], typing_only: bool
) -> Iterator[Definition]:
    # A stack, because a long chain of elif is deeper than Python's recursion limit.
    stack = [(child, typing_only) for child in ast.iter_child_nodes(top)][::-1]
    while stack:
        node, typing = stack.pop()
        if isinstance(node, Node):
            decorators = [last_name(each) for each in node.decorator_list]
            if "overload" in decorators:
                continue
            parts = [parent.qualname] if parent else []
            name = ".".join([*parts, node.name, *(d for d in decorators if d in ACCESSORS)])
            seen[name] += 1
            qualname = name if seen[name] == 1 else f"{name}#{seen[name]}"
            first, last = layout.first_line(file.lines, node), layout.last_line(node)
            definition = Definition(qualname, node, first, last, parent, typing)
            yield definition
            yield from _walk(file, node, definition, seen, typing)
        elif isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
            guarded = []
            if isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING":
                guarded = node.body
            children = [(each, typing or each in guarded) for each in ast.iter_child_nodes(node)]
            stack += reversed(children)
