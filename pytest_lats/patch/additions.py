"""Where a definition or an attribute goes that the file does not have yet."""

import ast

from pytest_lats.errors import Rejected
from pytest_lats.patch import imports, layout, needs
from pytest_lats.patch.definitions import (
    Definition,
    Function,
    Node,
    find,
    has_docstring,
    is_empty,
    is_placeholder,
    signature_end,
)
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.rewrite import unfolded


def added(file: SourceFile, owner: str, reply: SourceFile, new: ast.stmt) -> SourceFile:
    """``file`` with a statement of the reply in the class ``owner``, or at the top level for ""."""
    if found := find(file, owner):
        if not isinstance(found.node, ast.ClassDef):
            raise Rejected(f"Nothing can be added inside `{found.node.name}`. Write all of it.")
        file = unfolded(file, found)
        return _in_class(file, find(file, owner) or found, reply, new)
    unit = layout.unit_of(file.lines, file.tree.body)
    rows = layout.placed(layout.lines_of(reply.lines, new), "", unit)
    for statement in file.tree.body:
        if needs.is_main_guard(statement) or needs.bound(new) & needs.read_on_import(statement):
            place = imports.above(file, statement)
            return file.with_lines(place, place, [*rows, "\n", "\n"])
    ends = len(file.text) - len(file.text.rstrip("\n"))
    gap = "\n" * (3 - ends) if file.text.strip() else ""
    return file.with_text((file.text if gap or ends else "") + gap + "".join(rows))


def with_members(
    file: SourceFile, owner: str, reply: SourceFile, method: Definition
) -> tuple[SourceFile, list[str]]:
    """Adds the helpers and attributes that a method uses and its class lacks, and names them."""
    bare = [s for s in reply.tree.body if isinstance(s, Function) and needs.takes_self(s)]
    offered = [*(method.parent.node.body if method.parent else []), *bare]
    users: list[ast.stmt] = [method.node]
    for user in users:
        for member in offered:
            found = find(file, owner)
            if found and isinstance(found.node, ast.ClassDef) and _lacks(found.node, member, user):
                file = added(file, owner, reply, member)
                users.append(member)
    return file, [f"{owner}.{each.name}" if isinstance(each, Node) else owner for each in users[1:]]


def _lacks(owner: ast.ClassDef, member: ast.stmt, user: ast.AST) -> bool:
    names = needs.bound(member)
    defined = {name for statement in owner.body for name in needs.bound(statement)}
    if names & defined or (isinstance(member, Function) and is_empty(member)):
        return False
    missing = _attributes(user, ast.Load) - _attributes(owner, ast.Store) - defined
    if names == {"__init__"}:
        # A new constructor would hide one that is inherited or generated.
        names = set() if owner.bases or owner.decorator_list else _attributes(member, ast.Store)
    return bool(names & missing)


def _attributes(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {n.attr for n in ast.walk(node) if isinstance(n, ast.Attribute) and type(n.ctx) is use}


def _in_class(file: SourceFile, owner: Definition, reply: SourceFile, new: ast.stmt) -> SourceFile:
    lines = layout.lines_of(reply.lines, new)
    body = owner.node.body
    indent = layout.indent_of(file.lines[body[0].lineno - 1])
    rows = layout.placed(lines, indent, layout.unit_of(file.lines, [owner.node]))
    code = body[has_docstring(owner.node) :]
    if len(code) == 1 and is_placeholder(code[0]):
        return file.with_lines(code[0].lineno - 1, owner.last, rows)
    methods = [statement for statement in body if isinstance(statement, Node)]
    if methods and (not isinstance(new, Node) or new.name == "__init__"):
        index = body.index(methods[0])
        if not index:
            place = signature_end(file, owner.node)
            return file.with_lines(place, place, [*rows, "\n"])
        place = layout.last_line(body[index - 1])
        apart = isinstance(new, Node) or index == has_docstring(owner.node)
    else:
        place, apart = owner.last, isinstance(new, Node) or not code
    return file.with_lines(place, place, ["\n"] * apart + rows)
