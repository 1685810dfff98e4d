"""The edits that bring a module, its classes and its conditional blocks into line with a reply."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Function, Node, is_empty, is_placeholder
from pytest_lats.patch.files import LineEdit
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import bound, is_main_guard
from pytest_lats.patch.splicing import elisions
from pytest_lats.patch.splicing.additions import additions
from pytest_lats.patch.splicing.code import Splice, headline, own_lines, replacement
from pytest_lats.patch.splicing.made_up import without_made_up_members
from pytest_lats.patch.splicing.matching import (
    Match,
    branches,
    is_docstring,
    is_same,
    key_of,
    matched,
    members,
    names_within,
)
from pytest_lats.patch.splicing.rewriting import bodies, statements

Owner = ast.Module | Node


def scope_edits(splice: Splice, offered: dict[Owner, list[ast.stmt]]) -> list[LineEdit]:
    """``offered`` holds the reply's statements, by the part of the file that they are for."""
    waiting = defaultdict(list, offered)
    edits: list[LineEdit] = []
    while waiting:
        # Outer scopes come first, since they hand members on to their classes.
        owner = min(waiting, key=lambda owner: getattr(owner, "lineno", 0))
        theirs = waiting.pop(owner)
        if splice.small and isinstance(owner, ast.ClassDef):
            theirs = without_made_up_members(splice, owner, theirs)
        edits += _merged(splice, owner, owner.body, theirs, waiting)
    return edits


def _merged(
    splice: Splice,
    owner: Owner,
    body: Sequence[ast.stmt],
    theirs: Sequence[ast.stmt],
    waiting: dict[Owner, list[ast.stmt]],
) -> Iterator[LineEdit]:
    theirs = [new for new in theirs if _says_something(splice, owner, body, new)]
    matches = matched(splice, body, theirs)
    if isinstance(owner, ast.ClassDef) and not splice.small:
        matches = _fields_in_order(body, matches)
    taken = {old for _, old in matches}
    for index, (new, old) in enumerate(matches):
        if old is None:
            _refuse_partial(splice, new)
            if plain := [each for each in _made_conditional(body, new) if each not in taken]:
                matches[index] = new, plain[-1]
                yield from (replacement(splice.file, each, []) for each in plain[:-1])
                yield _whole(splice, plain[-1], new)
        elif _has_same_text(splice, old, new):
            continue
        elif isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
            if header := statements.rewritten_class_header(splice, old, new):
                yield header
            waiting[old] += new.body
        elif is_same(old, new):
            continue
        elif branches(old):
            yield from _block_edits(splice, owner, old, new, waiting)
        else:
            yield _replaced(splice, old, new)
    yield from additions(splice, body, matches)


def _says_something(splice: Splice, owner: Owner, body: Sequence[ast.stmt], new: ast.stmt) -> bool:
    match new:
        case ast.Expr(ast.Constant(str())):
            # Only an opening docstring has a place of its own, and a stub's is its specification.
            is_stub = isinstance(owner, ast.ClassDef) and is_empty(owner)
            opens = any(new is getattr(node, "body", [None])[0] for node in _scopes(splice))
            return opens and not splice.small and not (is_stub and ast.get_docstring(owner))
        case ast.Assign(value=ast.Constant(value)) | ast.AnnAssign(value=ast.Constant(value)):
            return value is not Ellipsis or key_of(new) not in map(key_of, members(body))
        case ast.Import() | ast.ImportFrom():
            present = {each for old in members(body) for each in imports_in(old)}
            return not present.issuperset(imports_in(new))
    return not is_placeholder(new)


def _scopes(splice: Splice) -> Iterator[ast.Module | ast.ClassDef]:
    queue: list[ast.Module | ast.ClassDef] = [splice.reply.tree]
    for scope in queue:
        yield scope
        queue += [each for each in members(scope.body) if isinstance(each, ast.ClassDef)]


def _has_same_text(splice: Splice, old: ast.stmt, new: ast.stmt) -> bool:
    return own_lines(splice.file, old) == own_lines(splice.reply, new)


def _replaced(splice: Splice, old: ast.stmt, new: ast.stmt) -> LineEdit:
    if isinstance(old, Function) and isinstance(new, Function):
        return statements.rewritten_function(splice, old, new)
    if isinstance(old, Node) and splice.small:
        kind = "function" if isinstance(old, Function) else "class"
        raise Rejected(f"`{old.name}` must stay a {kind}.")
    if isinstance(old, Node) or isinstance(new, Node):
        _refuse_partial(splice, new)
        return _whole(splice, old, new)
    if is_docstring(old) or key_of(old) != key_of(new):
        return _whole(splice, old, new)
    elisions.refuse_partial_table(splice.file, old, splice.reply, new, key_of(new))
    return statements.rewritten_statement(splice, old, new)


def _whole(splice: Splice, old: ast.stmt, new: ast.stmt) -> LineEdit:
    indent = layout.indent_of(splice.file.lines[old.lineno - 1])
    return replacement(splice.file, old, splice.rows(new, indent))


def _block_edits(
    splice: Splice, owner: Owner, old: ast.stmt, new: ast.stmt, waiting: dict[Owner, list[ast.stmt]]
) -> Iterator[LineEdit]:
    """A block that has all of the file's names replaces it. Any other is merged into it."""
    marks = elisions.marks(own_lines(splice.reply, new), own_lines(splice.file, old))
    has_all = names_within(old) <= names_within(new) and len(branches(old)) <= len(branches(new))
    if not marks and (has_all or is_main_guard(old) or isinstance(old, ast.For | ast.While)):
        yield _whole(splice, old, new)
        return
    partial = Rejected(
        f"`{headline(splice.reply, new)}` has only a part of the block at line {old.lineno} of "
        f"{splice.file.path}. Write all of it, or use a SEARCH/REPLACE block."
    )
    if not isinstance(old, ast.If) or not isinstance(new, ast.If):
        raise partial
    if is_main_guard(old) or not is_same(old.test, new.test):
        raise partial
    yield from _merged(splice, owner, old.body, new.body, waiting)
    if not new.orelse or [*map(ast.dump, old.orelse)] == [*map(ast.dump, new.orelse)]:
        return
    has_elif = _has_elif(splice.file.lines, old)
    if not old.orelse or has_elif != _has_elif(splice.reply.lines, new):
        raise partial
    if has_elif:
        yield from _block_edits(splice, owner, old.orelse[0], new.orelse[0], waiting)
    else:
        yield from _merged(splice, owner, old.orelse, new.orelse, waiting)


def _has_elif(lines: Sequence[str], block: ast.If) -> bool:
    return bool(block.orelse) and lines[block.orelse[0].lineno - 1].lstrip().startswith("elif")


def _made_conditional(body: Sequence[ast.stmt], new: ast.stmt) -> list[ast.stmt]:
    """The plain statements that a new ``if`` or ``try`` replaces in every one of its branches."""
    blocks = branches(new)
    if len(blocks) < 2 or isinstance(new, ast.For | ast.While):
        return []
    names = set.intersection(*(set[str]().union(*map(bound, block)) for block in blocks))
    return [old for old in body if not branches(old) and bound(old) and bound(old) <= names]


def _fields_in_order(body: Sequence[ast.stmt], matches: Sequence[Match]) -> list[Match]:
    """A reply that lists all of a class's fields also gives their order."""
    fields = [old for old in body if isinstance(old, ast.Assign | ast.AnnAssign)]
    listed = [old for _, old in matches if old in fields]
    if len(listed) != len(fields):
        return list(matches)
    moved: dict[ast.stmt | None, ast.stmt] = dict(zip(listed, fields, strict=True))
    return [(new, moved.get(old, old)) for new, old in matches]


def _refuse_partial(splice: Splice, new: ast.stmt) -> None:
    """Raise Rejected unless something new is written out in full."""
    if not isinstance(new, Node):
        return
    lines = layout.logical_lines(own_lines(splice.reply, new))
    # A bare `...` is the whole of an exception, an overload or an abstract method.
    if isinstance(new, ast.ClassDef) or is_empty(new):
        lines = [line for line in lines if line.text.strip() != "..."]
    bodies.refuse_elisions(new.name, [], lines, statements.comments_after(splice.reply, new))
