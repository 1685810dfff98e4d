"""The imports, helpers and constants of a reply that its targets really use."""

import ast
import builtins
import symtable
from collections.abc import Iterable, Iterator, Sequence

from pytest_lats.errors import Rejected
from pytest_lats.patch import imports, layout
from pytest_lats.patch.definitions import Definition, Function, Node, last_name
from pytest_lats.patch.files import SourceFile, quietly
from pytest_lats.patch.imports import Import, imports_in


def with_needs(file: SourceFile, targets: Sequence[Definition], reply: SourceFile) -> SourceFile:
    """``file``, whose ``targets`` came from ``reply``, with what they use and it lacks."""
    tops = [s for s in file.tree.body if any(_holds(s, target.last) for target in targets)]
    nodes: list[ast.AST] = [target.node for target in targets]
    used = _mentioned(nodes) & {name for top in tops for name in _globals(file, top)}
    defined = {name for statement in file.tree.body for name in bound(statement)}
    # A name imported under TYPE_CHECKING is enough for a type hint, and for nothing else.
    for statement in filter(_never_runs, file.tree.body):
        defined |= {name for s in getattr(statement, "body", []) for name in bound(s)} - _evaluated(
            nodes
        )

    theirs = [each for statement in reply.tree.body for each in imports_in(statement)]
    offered = {each.name: each for each in theirs}
    helpers: set[ast.stmt] = set()
    wanted: set[Import] = set()
    queue, seen = sorted(used), set()
    while queue:
        name = queue.pop()
        if name in seen:
            continue
        seen.add(name)
        if name in defined:
            if name in offered:
                _refuse_clash(file, offered[name])
        elif making := _making(name, reply, {target.node.name for target in targets}):
            helpers.update(making)
            nodes += making
            queue += [needed for statement in making for needed in _globals(reply, statement)]
        elif name in offered and not imports.is_of_itself(file, offered[name]):
            wanted.add(offered[name])
        elif name not in vars(builtins) and not _may_come_from_star(file, name, targets):
            meant = imports.starred(name, theirs) or imports.forgotten(
                name, _attributes(name, nodes)
            )
            wanted.update([meant] if meant else [])

    _refuse_shadows(file, targets, {each.name for each in wanted}.union(*map(bound, helpers)))
    present = {each for statement in file.tree.body for each in imports_in(statement)}
    wanted |= {each for each in _unnamed_imports(reply, nodes, seen) if each not in present}
    if helpers:
        file = _with_helpers(file, tops[0], reply, [s for s in reply.tree.body if s in helpers])
    return imports.with_imports(file, wanted)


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
        elif isinstance(node, ast.If) and _never_runs(node):
            stack += node.orelse
        elif not isinstance(node, ast.comprehension | ast.Lambda):
            names.update(each.name for each in imports_in(node))
            stack += ast.iter_child_nodes(node)
    return names


def is_main_guard(statement: ast.AST) -> bool:
    return isinstance(statement, ast.If) and "__name__" in _mentioned([statement.test])


def _never_runs(statement: ast.AST) -> bool:
    typing = isinstance(statement, ast.If) and last_name(statement.test) == "TYPE_CHECKING"
    return typing or is_main_guard(statement)


def _running(statements: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    return (statement for statement in statements if not _never_runs(statement))


def _holds(statement: ast.stmt, line: int) -> bool:
    return statement.lineno <= line <= layout.last_line(statement)


def _walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (inner for node in nodes for inner in ast.walk(node))


def _mentioned(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in _walk(nodes) if isinstance(node, ast.Name)}


def _hints(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    hints = (getattr(n, field, None) for n in _walk(nodes) for field in ("annotation", "returns"))
    return [hint for hint in hints if hint]


def _evaluated(nodes: Sequence[ast.AST]) -> set[str]:
    hints = set(_walk(_hints(nodes)))
    return {node.id for node in _walk(nodes) if isinstance(node, ast.Name) and node not in hints}


def _attributes(name: str, nodes: Iterable[ast.AST]) -> set[str]:
    found = (node for node in _walk(nodes) if isinstance(node, ast.Attribute))
    return {n.attr for n in found if isinstance(n.value, ast.Name) and n.value.id == name}


def _globals(file: SourceFile, statement: ast.stmt) -> set[str]:
    """The module's names that a top-level statement reads."""
    with quietly():
        text = "".join(layout.lines_of(file.lines, statement))
        tables = [symtable.symtable(text, file.path, "exec")]
    # From Python 3.14, the tables leave out the type hints of local variables.
    names = _mentioned(_hints([statement]))
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            # In a class, `date: date` reads the module's name and declares its own.
            field = isinstance(table, symtable.Class) and symbol.is_annotated()
            read = symbol.is_referenced() and (symbol.is_global() or field)
            if read or symbol.is_declared_global():
                names.add(symbol.get_name())
    return names


def _making(name: str, reply: SourceFile, targets: set[str]) -> list[ast.stmt]:
    """The statements of the reply that define a helper, or build up a constant."""
    found: list[ast.stmt] = []
    for statement in _running(reply.tree.body):
        if isinstance(statement, Node):
            is_method = isinstance(statement, Function) and takes_self(statement)
            if statement.name == name and not is_method:
                found = [statement]
            elif found and any(name in _mentioned([each]) for each in statement.decorator_list):
                found += [statement] if statement.name not in targets else []
        elif not imports_in(statement):
            is_demo = bool(_mentioned([statement]) & {"print", "input", *targets})
            defines = name in bound(statement)
            if defines and _starts_afresh(statement, name) and not (found and is_demo):
                found = [statement]
            elif not is_demo and (defines or (found and _mutates(statement, name))):
                found.append(statement)
    return found


def _starts_afresh(statement: ast.stmt, name: str) -> bool:
    assigns = isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value
    return bool(assigns and name not in _mentioned([assigns]))


def takes_self(function: Function) -> bool:
    return [arg.arg for arg in function.args.args[:1]] in (["self"], ["cls"])


def _mutates(statement: ast.stmt, name: str) -> bool:
    for node in ast.walk(statement):
        match node:
            case (
                ast.Subscript(owner, ctx=ast.Store())
                | ast.Attribute(owner, ctx=ast.Store())
                | ast.Expr(ast.Call(ast.Attribute(owner)))
            ) if name in _mentioned([owner]):
                return True
    return False


def _may_come_from_star(file: SourceFile, name: str, targets: Sequence[Definition]) -> bool:
    stars = [i for s in file.tree.body for i in imports_in(s) if i.member == "*"]
    return bool(
        stars and (imports.starred(name, stars) or name in _mentioned_elsewhere(file, targets))
    )


def _mentioned_elsewhere(file: SourceFile, targets: Sequence[Definition]) -> set[str]:
    inside = set(_walk(target.node for target in targets))
    return {n.id for n in ast.walk(file.tree) if isinstance(n, ast.Name) and n not in inside}


def _unnamed_imports(
    reply: SourceFile, nodes: Sequence[ast.AST], used: set[str]
) -> Iterator[Import]:
    """Imports that no missing name calls for: submodules, and lazy type hints for a new class."""
    attributes = {node.attr for node in _walk(nodes) if isinstance(node, ast.Attribute)}
    classes = {node.name for node in nodes if isinstance(node, ast.ClassDef)}
    for each in (each for statement in reply.tree.body for each in imports_in(statement)):
        if each == Import("__future__", "annotations"):
            if classes & _mentioned(_hints(nodes)):
                yield each
        elif each == Import(each.module) and each.name in used and each.module != "os.path":
            package, _, submodule = each.module.rpartition(".")
            if package and submodule in attributes:
                yield each


def _refuse_clash(file: SourceFile, offered: Import) -> None:
    """``import datetime`` and ``from datetime import datetime`` cannot share a file."""
    rival = Import(offered.module, None if offered.member else offered.name)
    for statement in file.tree.body:
        if rival.name == offered.name and rival in imports_in(statement):
            raise Rejected(
                f"The file already has `{ast.unparse(statement)}`. "
                f"Use `{rival.name}` as that line defines it."
            )


def _refuse_shadows(file: SourceFile, targets: Sequence[Definition], added: set[str]) -> None:
    shadows = added & vars(builtins).keys()
    if shadows and (names := sorted(shadows & _mentioned_elsewhere(file, targets))):
        raise Rejected(
            f"Other code in the file uses the built-in `{names[0]}`. Do not redefine it."
        )


def _with_helpers(
    file: SourceFile, user: ast.stmt, reply: SourceFile, helpers: Sequence[ast.stmt]
) -> SourceFile:
    unit = layout.unit_of(file.lines, file.tree.body)
    rows: list[str] = []
    previous = None
    for helper in helpers:
        if previous and helper.lineno == layout.last_line(previous):
            continue
        if previous and (isinstance(helper, Node) or isinstance(previous, Node)):
            rows += ["\n", "\n"]
        rows += layout.placed(layout.lines_of(reply.lines, helper), "", unit)
        previous = helper
    # Constants, base classes and type hints are read on import, so helpers follow what they name.
    early = {n for s in helpers for n in read_on_import(s)}
    sources = [s for s in file.tree.body if s.lineno >= user.lineno and bound(s) & early]
    if sources:
        place = layout.last_line(sources[-1])
        return file.with_lines(place, place, ["\n", "\n", *rows])
    place = imports.above(file, user)
    return file.with_lines(place, place, [*rows, "\n", "\n"])


def read_on_import(statement: ast.stmt) -> set[str]:
    if isinstance(statement, Function):
        return _mentioned([*statement.decorator_list, statement.args, *_hints([statement])])
    if isinstance(statement, ast.ClassDef):
        inner = map(read_on_import, statement.body)
        return _mentioned([*statement.decorator_list, *statement.bases]).union(*inner)
    return _mentioned([statement])
