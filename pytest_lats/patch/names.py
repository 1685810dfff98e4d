"""The names that code binds and reads. Every part of the package asks here."""

import ast
import symtable
from collections.abc import Iterable, Iterator, Sequence

from pytest_lats.patch.definitions import Function, Node, last_name
from pytest_lats.patch.files import quietly
from pytest_lats.patch.imports import imports_in

# A call such as `x.copy()` is seldom of the project's own method of that name.
BUILT_IN_METHODS = {*dir(dict), *dir(list), *dir(set), *dir(str)}


def bound(statement: ast.AST) -> set[str]:
    """The names that running a statement defines in its own scope."""
    names: set[str] = set()
    stack = [statement]
    while stack:
        node = stack.pop()
        if isinstance(node, Node):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.If) and (is_main_guard(node) or is_typing_guard(node)):
            stack += node.orelse
        elif not isinstance(node, ast.comprehension | ast.Lambda):
            names.update(each.name for each in imports_in(node))
            stack += ast.iter_child_nodes(node)
    return names


def stored(*nodes: ast.AST) -> set[str]:
    """The variables that code assigns to, in any scope within it."""
    names = (node for node in walk(nodes) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def local_variables(function: Function) -> set[str]:
    """The parameters and variables of a function, with those of the scopes within it."""
    nodes = list(ast.walk(function))
    parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return (parameters | stored(function)) - declared


def affected(statement: ast.stmt) -> set[str]:
    """The names that a statement binds, or whose values it may change, as ``T.update(x)`` may."""
    names = names_within(statement)
    for member in members([statement]):
        match member:
            case (
                ast.Expr(ast.Call(ast.Attribute(owner)))
                | ast.Assign([owner, *_])
                | ast.AugAssign(owner)
            ):
                while isinstance(owner, ast.Attribute | ast.Subscript):
                    owner = owner.value
                names |= mentioned([owner])
    return names


def names_within(*statements: ast.stmt) -> set[str]:
    """What statements define, even under ``if TYPE_CHECKING``."""
    return {name for member in members(statements) for name in bound(member)}


def members(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of a scope, with those in its blocks, less those that run only as a script."""
    stack: list[ast.AST] = list(reversed(body))
    while stack:
        node = stack.pop()
        if isinstance(node, ast.stmt):
            yield node
        if not isinstance(node, Node | ast.expr) and not is_main_guard(node):
            stack += reversed(list(ast.iter_child_nodes(node)))


def is_main_guard(statement: ast.AST) -> bool:
    return isinstance(statement, ast.If) and "__name__" in mentioned([statement.test])


def is_typing_guard(statement: ast.AST) -> bool:
    return isinstance(statement, ast.If) and last_name(statement.test) == "TYPE_CHECKING"


def takes_self(statement: ast.AST) -> bool:
    if not isinstance(statement, Function):
        return False
    positional = [*statement.args.posonlyargs, *statement.args.args]
    return bool(positional) and positional[0].arg in ("self", "cls")


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (inner for node in nodes for inner in ast.walk(node))


def mentioned(nodes: Iterable[ast.AST]) -> set[str]:
    """Every plain name in the code, whatever its scope."""
    return {node.id for node in walk(nodes) if isinstance(node, ast.Name)}


def called(code: ast.AST) -> set[str]:
    """The last name of each function, method or class that the code calls."""
    return {last_name(node) for node in ast.walk(code) if isinstance(node, ast.Call)}


def type_hints(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    hints: list[ast.AST | None] = []
    for node in walk(nodes):
        if isinstance(node, ast.arg | ast.AnnAssign):
            hints.append(node.annotation)
        elif isinstance(node, Function):
            hints.append(node.returns)
    return [hint for hint in hints if hint]


def read_on_import(statement: ast.AST) -> set[str]:
    """The names that are read when a statement runs, which leaves out the bodies of functions."""
    names: set[str] = set()
    stack = [statement]
    while stack:
        node = stack.pop()
        if isinstance(node, Function):
            stack += filter(None, [*node.decorator_list, node.args, node.returns])
        elif isinstance(node, ast.AugAssign):
            names |= mentioned([node])
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, ast.Lambda):
            stack += ast.iter_child_nodes(node)
    return names


def globals_read(code: str) -> set[str]:
    """The module's names that code reads, at any time. Raises SyntaxError."""
    with quietly():
        tables = [symtable.symtable(code, "<candidate>", "exec")]
        # The tables leave out type hints that are evaluated lazily.
        names = mentioned(type_hints([ast.parse(code)]))
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            # In a class, `date: date` reads the module's name and declares its own.
            is_field = isinstance(table, symtable.Class) and symbol.is_annotated()
            is_read = symbol.is_referenced() and (symbol.is_global() or is_field)
            if is_read or symbol.is_declared_global():
                names.add(symbol.get_name())
    return names
